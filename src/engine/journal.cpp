#include "engine/journal.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/digest.h"
#include "base/error.h"
#include "base/log.h"
#include "base/one_of.h"
#include "codec/msgpack.h"
#include "engine/run_lock.h"
#include "host/files.h"
#include "host/path.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine::journal {
namespace {

constexpr int64_t kFormat = 1;
constexpr size_t kMostRuns = 1000;
// Old contents wait in memory until it is known whether the new ones hold a secret.
constexpr size_t kMostHeldBytes = 16 << 20;
constexpr std::string_view kHashed = "sha256:";

using FrameSizes = std::array<uint32_t, 2>;  // Of the head and the body, little-endian.

std::string folder_of(const Context& context) { return path::join(str(context.option("cachedir")), "journal"); }

Snapshot without_stamp(const std::optional<struct stat>& info) {
  if (!info) return {};
  const mode_t mode = info->st_mode;
  return {S_ISREG(mode)   ? "file"
          : S_ISDIR(mode) ? "folder"
          : S_ISLNK(mode) ? "link"
                          : "other",
          mode & ALLPERMS, info->st_uid, info->st_gid};
}

std::string stamp_of(std::string_view contents) { return std::string(kHashed) + hex_digest("sha256", contents); }
std::string stamp_of(const struct stat& info) {
  return fmt::format("{}:{}.{}", info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

// With the contents of a file that is neither too large nor secret. A hash would let a weak secret be guessed.
std::pair<Snapshot, std::optional<std::string>> inspect(const std::string& path, int64_t most_bytes) {
  const std::optional<struct stat> info = host::lstat_of(path);
  Snapshot snapshot = without_stamp(info);
  snapshot.stamp = snapshot.kind == "link" ? host::read_link(path) : "";
  if (snapshot.kind != "file") return {snapshot, std::nullopt};
  std::optional<std::string> contents = info->st_size <= most_bytes ? host::try_read_file(path) : std::nullopt;
  if (contents && known_secrets().occur_in(*contents)) contents.reset();
  snapshot.stamp = contents ? stamp_of(*contents) : stamp_of(*info);
  return {snapshot, std::move(contents)};
}

// Its states change nothing but files, and do so themselves.
bool is_all_files(std::string_view module) {
  return is_one_of(module, {"file", "archive", "ini", "host", "ssh_auth", "ssh_known_hosts", "journal", "test"});
}

}  // namespace

Snapshot Snapshot::of(const std::string& path, const Snapshot& model) {
  const std::optional<struct stat> info = host::lstat_of(path);
  Snapshot snapshot = without_stamp(info);
  if (!model.stamp) return snapshot;
  snapshot.stamp = snapshot.kind == "link"             ? host::read_link(path)
                   : snapshot.kind != "file"           ? ""
                   : model.stamp->starts_with(kHashed) ? std::string(kHashed) + host::file_digest(path, "sha256")
                                                       : stamp_of(*info);
  return snapshot;
}

Snapshot Snapshot::from(const Value& stored) {
  const List& fields = stored.as_list();
  return {str(fields.at(0)), fields.at(1).as_int(), fields.at(2).as_int(), fields.at(3).as_int(),
          fields.at(4).is_none() ? std::nullopt : std::optional<std::string>(fields[4].as_str())};
}

Value Snapshot::stored() const { return List{kind, mode, uid, gid, stamp ? Value::bytes(*stamp) : Value()}; }

Writer::Writer(const Context& context, Dict heading)
    : cache_(str(context.option("cachedir"))),
      path_(path::join(folder_of(context), job_id_of(context))),
      heading_(std::move(heading)),
      most_bytes_(context.option("journal_max_bytes").as_int()),
      most_file_bytes_(std::min<int64_t>(context.option("journal_max_file_bytes").as_int(), 1 << 30)) {
  heading_.set("format", kFormat);
}

Writer::~Writer() {
  try {
    if (host::exists(path_)) prune();
  } catch (const Error& error) {
    log::warning("Cannot prune the journal: {}", error.message());
  }
}

void Writer::prune() const {
  const std::string folder = path::dirname(path_);
  const Strings ids = host::list_directory(folder);
  int64_t bytes = 0;
  for (size_t age = 0; age < ids.size(); ++age) {
    const std::string path = path::join(folder, ids[ids.size() - 1 - age]);
    if (const std::optional<struct stat> info = host::stat_of(path)) bytes += info->st_size;
    if (path != path_ && (bytes > most_bytes_ || age >= kMostRuns)) unlink(path.c_str());
  }
}

// In one write, as parallel states share the file.
void Writer::append(const Dict& head, std::string_view body) {
  if (!file_) {
    host::make_directories(path::dirname(path_), 0700);
    file_ = host::open_file(path_, O_WRONLY | O_APPEND | O_CREAT, 0600);
    append(heading_, "");
  }
  const std::string packed = msgpack::dump(head);
  const FrameSizes sizes{static_cast<uint32_t>(packed.size()), static_cast<uint32_t>(body.size())};
  const std::string frame =
      std::string(reinterpret_cast<const char*>(sizes.data()), sizeof sizes).append(packed).append(body);
  host::write_fully(file_, frame, path_);
  written_bytes_ += std::ssize(frame);
}

Writer::Entry::Entry(Writer& writer, const Dict& low, std::string tag, List triggers, bool is_watcher)
    : writer_(writer), low_(low), tag_(std::move(tag)), triggers_(std::move(triggers)), is_watcher_(is_watcher) {}

// A machine whose disk is full must still be able to clean it up, so nothing here fails a state.
void Writer::Entry::before_change(const std::string& path, host::Aspect aspect) noexcept {
  try {
    if (!is_finished_) keep(path, aspect);
  } catch (const std::exception& error) {
    log::warning("The change to {} is not in the journal: {}", path, error.what());
  }
}

void Writer::Entry::keep(const std::string& given, host::Aspect aspect) {
  const std::string plain(path::is_absolute(given) ? trim_right(given, "/") : path::absolute(given));
  const std::string path = path::join(path::resolve(path::dirname(plain)), path::basename(plain));
  const bool is_own = path::is_within(plain, writer_.cache_) || contains(path, "/__brine.tmp.");
  if (is_own || path::is_within(path, "/proc") || path::is_within(path, "/sys")) return;
  if (held_bytes_ > kMostHeldBytes && !touched_.contains(path)) flush({});
  const auto [entry, is_new] = touched_.try_emplace(path);
  Touched& touched = entry->second;
  if (is_new) touched.before = without_stamp(host::lstat_of(path));
  if (aspect == host::Aspect::Permissions || touched.before.stamp) return;
  auto [snapshot, contents] = inspect(path, writer_.most_file_bytes_);
  touched.before.stamp = snapshot.stamp;
  touched.contents = std::move(contents);
  held_bytes_ += path.size() + (touched.contents ? touched.contents->size() : 0);
}

// Empty if the path is as it was. Adds its old contents to `copies`.
Dict Writer::Entry::describe(const std::string& path, Touched& touched, std::string& copies) const {
  Snapshot& before = touched.before;
  const bool is_private = low_.get("no_log").truthy() || low_.get("show_changes").is_false();
  Snapshot after = before.stamp ? inspect(path, is_private ? -1 : writer_.most_file_bytes_).first
                                : without_stamp(host::lstat_of(path));
  if (after == before) return {};
  const bool gets_secret = is_private || (after.kind == "file" && after.stamp && !after.stamp->starts_with(kHashed));
  Dict change{{"path", Value::bytes(path)}, {"after", after.stored()}};
  if (before.kind == "file" && before.stamp && before.stamp != after.stamp) {
    if (!touched.contents || gets_secret) {
      before.stamp = "";
      change.set("obstacle", "it is too large, or holds a secret");
    } else if (writer_.written_bytes_ + std::ssize(copies) + std::ssize(*touched.contents) > writer_.most_bytes_) {
      change.set("obstacle", "the journal was full");
    } else {
      change.set("copy", List{copies.size(), touched.contents->size()});
      copies += *touched.contents;
    }
  }
  change.set("before", before.stored());
  return change;
}

void Writer::Entry::flush(Dict head) {
  List files;
  std::string copies;
  for (auto& [path, touched] : std::exchange(touched_, {})) {
    if (Dict change = describe(path, touched, copies); !change.empty()) files.emplace_back(std::move(change));
  }
  held_bytes_ = 0;
  if (files.empty() && head.empty()) return;
  head.update({{"id", low_.get("__id__")},
               {"function", fmt::format("{}.{}", low_.get("state"), low_.get("sfun", low_.get("fun")))},
               {"tag", known_secrets().masked(tag_)},
               {"files", std::move(files)}});
  writer_.append(head, copies);
}

void Writer::Entry::finish(const Dict& result) {
  is_finished_ = true;
  Dict head;
  const bool is_files = is_all_files(str(low_.get("state")));
  if (!triggers_.empty() && !(is_files && low_.get("state") != "test")) {
    const Value low = low_;
    const bool is_secret = low_.get("no_log").truthy() || !masked(known_secrets(), low).is_same(low);
    head = {{"triggers", masked(known_secrets(), triggers_)},
            {"is_watcher", is_watcher_},
            {"low", is_secret ? Value() : low}};
  } else if (!is_files && result.get("changes").truthy()) {
    head = {{"has_other_changes", true}};
  }
  try {
    flush(std::move(head));
  } catch (const Error& error) {
    log::warning("The changes of the state '{}' are not in the journal: {}", low_.get("__id__"), error.message());
  }
}

Strings Run::ids(const Context& context) {
  return host::is_directory(folder_of(context)) ? host::list_directory(folder_of(context)) : Strings();
}

Run::Run(const Context& context, const std::string& job_id) : path_(path::join(folder_of(context), job_id)) {
  const std::optional<struct stat> info = contains(job_id, "/") ? std::nullopt : host::stat_of(path_);
  if (!info || !S_ISREG(info->st_mode)) fail(Fault::Command, "The journal has no run {}", job_id);
  FrameSizes sizes{};
  for (off_t offset = 0; offset + std::ssize(sizes) * 4 <= info->st_size;) {
    std::memcpy(sizes.data(), host::read_part(path_, offset, sizeof sizes).data(), sizeof sizes);
    const off_t head = offset + static_cast<off_t>(sizeof sizes), body = head + sizes[0];
    offset = body + sizes[1];
    if (offset > info->st_size || sizes[0] == 0) break;  // The run was killed, or the disk filled up, in mid-write.
    take(msgpack::load(host::read_part(path_, head, sizes[0])).as_dict(), body);
  }
}

void Run::take(const Dict& head, off_t body_offset) {
  if (head.contains("format")) {
    if (head.at("format").as_int() > kFormat) fail(Fault::Command, "{} was written by a later Brine", path_);
    if (heading.empty()) heading = head;
    return;
  }
  if (head.contains("has_other_changes")) others.emplace_back(head);
  if (head.contains("triggers")) handlers.emplace_back(head);
  for (const Value& each : iterate(head.at("files"))) {
    const Dict& file = each.as_dict();
    const Snapshot before = Snapshot::from(file.at("before"));
    Snapshot after = Snapshot::from(file.at("after"));
    Change& change = changes.try_emplace(std::string(file.at("path").as_str()), Change{before}).first->second;
    // Until then only its permissions had changed.
    if (!change.before.stamp) change.before.stamp = before.stamp;
    if (!after.stamp) after.stamp = change.after.stamp;
    change.after = after;
    if (change.obstacle.empty()) change.obstacle = str(file.get("obstacle", ""));
    change.tags.push_back(str(head.at("tag")));
    if (const Value copy = file.get("copy"); copy.is_list())
      copies_[before.stamp.value()] = {body_offset + copy.as_list().at(0).as_int(), copy.as_list().at(1).as_int()};
  }
}

std::optional<std::string> Run::contents(const std::string& stamp) const {
  const auto found = copies_.find(stamp);
  if (found == copies_.end()) return std::nullopt;
  std::string bytes = host::read_part(path_, found->second.first, found->second.second);
  return stamp_of(bytes) == stamp ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace brine::journal
