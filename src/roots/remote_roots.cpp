#include "roots/remote_roots.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/log.h"
#include "codec/msgpack.h"
#include "host/atomic_file.h"
#include "host/path.h"
#include "host/source_file.h"
#include "host/url.h"
#include "roots/local_roots.h"
#include "value/order.h"

namespace brine {
namespace {

// A job that needs no more files than this is quicker to ask for each.
constexpr size_t kFewFiles = 4;
constexpr size_t kNamesPerRequest = 2000;

Value part(const Value& name, size_t position) { return name.as_list().at(position); }

Dict fields_for(const Value& name) { return {{"saltenv", part(name, 0)}, {"path", part(name, 1)}}; }

// What was a file on the master may now be a folder, or the reverse.
void make_room_for(const std::string& path) {
  std::string ancestor = path::dirname(path);
  while (!host::exists(ancestor)) ancestor = path::dirname(ancestor);
  if (!host::is_directory(ancestor)) host::remove_all(ancestor);
  if (host::is_directory(path)) host::remove_all(path);
  host::make_directories(path::dirname(path), 0700);
}

}  // namespace

RemoteRoots::RemoteRoots(Master& master, const std::string& cachedir)
    : master_(master), folder_(path::join(cachedir, "files")) {}

// A master with gitfs wraps its answers, with the revision that the rest of the job is to ask for.
Value RemoteRoots::ask(std::string_view operation, Dict fields) {
  fields.set("revision", revision_);
  Value answer = master_.ask(operation, std::move(fields));
  if (!answer.is_dict() || !answer.as_dict().contains("revision")) return answer;
  revision_ = answer.as_dict().at("revision");
  return answer.as_dict().at("answer");
}

Strings RemoteRoots::environments() {
  if (!environments_) environments_ = to_strings(ask("environments"));
  return *environments_;
}

FileServer::Listing RemoteRoots::list(std::string_view saltenv, std::string_view folder) {
  const std::pair<std::string, std::string> key(saltenv, folder);
  if (const auto known = listings_.find(key); known != listings_.end()) return known->second;
  const Dict answer = ask("list", {{"saltenv", saltenv}, {"path", folder}}).as_dict();
  Listing listing{to_strings(answer.at("files")), to_strings(answer.at("directories")),
                  to_strings(answer.at("empty_directories"))};
  for (const auto& [name, target] : answer.at("symlinks").as_dict()) listing.symlinks.emplace(str(name), str(target));
  return listings_[key] = std::move(listing);
}

std::string RemoteRoots::cache_path(const Name& name) const {
  return path::join(path::join(folder_, percent_encode(str(part(name, 0)))), str(part(name, 1)));
}

Dict& RemoteRoots::index() {
  if (index_) return *index_;
  index_.emplace();
  try {
    const Value rows = msgpack::load(host::read_file(folder_ + ".index"));
    for (const Value& row : rows.as_list()) index_->set(Value::tuple(part(row, 0).as_list()), part(row, 1));
  } catch (const Error& error) {
    log::debug("Starting with an empty file cache: {}", error.message());
  }
  return *index_;
}

void RemoteRoots::save_index() {
  if (!has_news_) return;
  List rows;
  for (const auto& [name, copy] : index()) {
    if (!copy.is_none() || found_.contains(name)) rows.emplace_back(List{name, copy});
  }
  host::make_directories(path::dirname(folder_));
  host::write_file(folder_ + ".index", msgpack::dump(rows), {.mode = 0600});
}

void RemoteRoots::ask_about_all_known_files() {
  const List names = index().keys();
  for (size_t first = 0; first < names.size(); first += kNamesPerRequest) {
    const List some(names.begin() + first, names.begin() + std::min(first + kNamesPerRequest, names.size()));
    const Value versions = ask("versions", {{"files", some}});
    for (size_t i = 0; i < some.size(); ++i) versions_.set(some[i], part(versions, i));
  }
}

std::optional<std::string> RemoteRoots::find(std::string_view saltenv, std::string_view path) {
  const std::optional<std::string> plain = confined(path);
  if (!plain || plain->empty() || trim(saltenv, ".").empty()) return std::nullopt;
  const Name name = Value::tuple({saltenv, *plain});
  if (!found_.contains(name)) {
    if (found_.size() == kFewFiles) ask_about_all_known_files();
    found_.set(name, refresh(name));
  }
  return found_.at(name).truthy() ? std::optional(cache_path(name)) : std::nullopt;
}

// Returns whether the master has the file.
bool RemoteRoots::refresh(const Name& name) {
  const std::string path = cache_path(name);
  const Value copy = index().get(name);
  const bool is_intact = copy.truthy() && host::is_file(path) && part(copy, 1) == host::file_digest(path, "sha256");
  const Value version = is_intact ? part(copy, 0) : Value();
  if (versions_.contains(name) && versions_.at(name) == version && (is_intact || copy.is_none())) return is_intact;

  Dict request = fields_for(name);
  request.update({{"offset", 0}, {"unless", version}});
  const Value piece = ask("file", std::move(request));
  if (piece.is_none()) {
    has_news_ |= !copy.is_none() || !index().contains(name);
    index().set(name, {});
    if (host::is_file(path)) host::remove_all(path);
    return false;
  }
  if (piece.as_dict().contains("data")) download(name, piece.as_dict());
  return true;
}

void RemoteRoots::download(const Name& name, Dict piece) {
  const std::string path = cache_path(name);
  host::make_directories(path::dirname(folder_));
  host::make_directories(folder_, 0700);
  make_room_for(path);
  // The mode is there for `mode: keep`. The folder keeps other users out.
  host::AtomicFile file(path, {.mode = static_cast<mode_t>(piece.at("mode").as_int())});
  const Value version = piece.at("version");
  const bool is_settled = piece.at("is_settled").truthy();
  Digest digest("sha256");
  for (size_t offset = 0;;) {
    const Value data = piece.at("data");
    file.write(data.as_str());
    digest.update(data.as_str());
    offset += data.as_str().size();
    if (piece.at("is_last").truthy()) break;
    Dict request = fields_for(name);
    request.set("offset", offset);
    const Value next = ask("file", std::move(request));
    if (next.is_none() || next.as_dict().at("version") != version) {
      fail(Fault::Command, "salt://{} changed on the master while it was being fetched", part(name, 1));
    }
    piece = next.as_dict();
  }
  file.commit();
  index().set(name, List{is_settled ? version : "", hex_encode(digest.finish())});
  has_news_ = true;
}

SourceRef RemoteRoots::read(std::string_view saltenv, std::string_view path) {
  const std::optional<std::string> found = find(saltenv, path);
  if (!found) return nullptr;
  SourceRef& known = sources_[*found];
  if (!known) known = host::read_source(*found, *confined(path));
  return known;
}

}  // namespace brine
