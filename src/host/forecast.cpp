#include "host/forecast.h"

#include <ctime>

#include "host/path.h"

namespace brine::host {
namespace {

using enum Foreseen::Kind;

constexpr int kMostLinks = 40;

Forecast* innermost = nullptr;
uint64_t edits = 0;

struct stat status_after(const Foreseen& what, const std::optional<struct stat>& old) {
  const mode_t type = what.kind == Folder ? S_IFDIR : what.kind == Link ? S_IFLNK : S_IFREG;
  struct stat info{};
  if (old && (old->st_mode & S_IFMT) == type) {
    info = *old;
  } else {
    const mode_t mask = ::umask(0);
    ::umask(mask);
    info.st_mode = (type == S_IFREG ? DEFFILEMODE : ACCESSPERMS) & ~mask;
    info.st_uid = ::geteuid();
    info.st_gid = ::getegid();
    info.st_nlink = 1;
  }
  info.st_mode = type | what.permissions.mode.value_or(info.st_mode & ALLPERMS);
  info.st_uid = what.permissions.uid.value_or(info.st_uid);
  info.st_gid = what.permissions.gid.value_or(info.st_gid);
  info.st_size = what.kind == Copy ? stat_of(what.data).value_or(info).st_size : std::ssize(what.data);
  info.st_mtime = std::time(nullptr);
  info.st_blocks = 0;  // It is not on disk, so what was parsed of the real file does not hold for it.
  return info;
}

}  // namespace

Forecast::Forecast() : outer_(std::exchange(innermost, this)) {}
Forecast::~Forecast() {
  innermost = outer_;
  ++edits;
}
Forecast* Forecast::active() { return innermost; }

void Forecast::commit() {
  for (auto& [path, what] : staged_) add(path::normalize(path), std::move(what));
  for (auto& [key, record] : staged_records_) records_[key] = std::move(record);
  discard();
}

void Forecast::discard() {
  staged_.clear();
  staged_records_.clear();
}

void Forecast::add(const std::string& path, Foreseen what) {
  // A copy is of the original as that would be now, whatever happens to it later.
  if (const Foreseen* original = what.kind == Copy ? find(what.data, true) : nullptr) {
    what.kind = original->kind;
    what.data = original->data;
  }
  const std::string parent = path::dirname(path);
  if (what.kind != Absent && !parent.empty() && !exists(parent)) add(parent, {.kind = Folder, .is_implied = true});
  const std::optional<struct stat> old = lstat_of(path);
  what.info = status_after(what, old);
  what.hides_old_contents = !old || (paths_.contains(path) && paths_.at(path).hides_old_contents);
  if (what.kind != Folder) paths_.erase(paths_.lower_bound(path + '/'), paths_.lower_bound(path + char{'/' + 1}));
  paths_[path] = std::move(what);
  ++edits;
}

const Foreseen* Forecast::find(std::string& path, bool follows_link, int depth) const {
  static const Foreseen nothing;
  if (paths_.empty() || !path::is_absolute(path)) return nullptr;
  const std::string plain = path::normalize(path);
  for (size_t end = plain.size(); end > 0; end = plain.rfind('/', end - 1)) {
    const auto found = paths_.find(std::string_view(plain).substr(0, end));
    if (found == paths_.end()) continue;
    const Foreseen& what = found->second;
    const bool is_itself = end == plain.size();
    if (what.kind == Link && (follows_link || !is_itself)) {
      path = path::join(path::dirname(found->first), what.data) + plain.substr(end);
      return depth < kMostLinks ? find(path, follows_link, depth + 1) : &nothing;
    }
    if (is_itself) return &what;
    if (what.kind != Folder || what.hides_old_contents) return &nothing;
  }
  return nullptr;
}

const Value* Forecast::find(Subject subject, const std::string& name) const {
  const auto found = records_.find({subject, name});
  return found == records_.end() ? nullptr : &found->second;
}

const Foreseen* only_foreseen(std::string path) {
  const Foreseen* what = Forecast::active() ? Forecast::active()->find(path, true) : nullptr;
  struct stat info{};
  return what && what->kind != Absent && ::lstat(path.c_str(), &info) != 0 ? what : nullptr;
}

uint64_t foreseen_edits() { return edits; }

void foresee_edit(const std::string& path, std::string_view contents) {
  if (Forecast::active()) foresee(is_symlink(path) ? path::resolve(path) : path, File, contents);
}

}  // namespace brine::host
