// Nothing here hashes, so a large file never holds up a master's loop: a version is made of what stat() says.
#include "fleet/file_requests.h"

#include <fcntl.h>

#include <algorithm>

#include "host/file_version.h"
#include "roots/file_roots.h"

namespace brine::fleet {
namespace {

constexpr size_t kPieceSize = 512 << 10;

// With the size, which also tells most changes to a file that has not settled.
std::string version_text(const struct stat& info) {
  const auto [device, inode, seconds, nanoseconds] = host::stamp_of(info);
  return fmt::format("{}:{}:{}:{}.{}", device, inode, info.st_size, seconds, nanoseconds);
}

// It stays the same from one commit to the next, so a push makes minions fetch only what it has changed.
std::optional<std::string> git_version(FileServer& files, std::string_view saltenv, std::string_view path) {
  auto* const roots = dynamic_cast<FileRoots*>(&files);
  return roots ? roots->git_version(saltenv, path) : std::nullopt;
}

// None if there is no such file.
Value version_of(FileServer& files, std::string_view saltenv, std::string_view path) {
  if (const std::optional<std::string> version = git_version(files, saltenv, path)) return *version;
  const std::optional<std::string> found = files.find(saltenv, path);
  const std::optional<struct stat> info = found ? host::stat_of(*found) : std::nullopt;
  return info ? Value(version_text(*info)) : Value();
}

Value list(FileServer& files, const net::Message& request) {
  const FileServer::Listing listing = files.list(request.text("saltenv"), request.text("path"));
  Dict symlinks;
  for (const auto& [name, target] : listing.symlinks) symlinks.set(name, target);
  return Dict{{"files", Value::list_of(listing.files)},
              {"directories", Value::list_of(listing.directories)},
              {"empty_directories", Value::list_of(listing.empty_directories)},
              {"symlinks", std::move(symlinks)}};
}

Value versions(FileServer& files, const net::Message& request) {
  List all;
  for (const Value& name : request.list("files")) {
    if (!name.is_list() || name.as_list().size() != 2) throw net::BrokenConnection("a file has no proper name");
    all.push_back(version_of(files, str(name.as_list()[0]), str(name.as_list()[1])));
  }
  return all;
}

Value piece(FileServer& files, const net::Message& request) {
  const int64_t offset = request.integer("offset");
  const std::optional<std::string> path = files.find(request.text("saltenv"), request.text("path"));
  if (!path) return {};
  const host::Descriptor file = host::open_file(*path, O_RDONLY | O_NONBLOCK);
  struct stat info{};
  host::check(fstat(file.get(), &info), *path);
  const std::optional<std::string> in_git = git_version(files, request.text("saltenv"), request.text("path"));
  Dict answer{{"version", in_git.value_or(version_text(info))}};
  if (request.head.get("unless") == answer.at("version")) return answer;
  std::string data(std::clamp<int64_t>(info.st_size - std::max<int64_t>(offset, 0), 0, kPieceSize), '\0');
  if (lseek(file.get(), offset, SEEK_SET) < 0) fail_errno(*path);
  data.resize(host::read_fully(file, data.data(), data.size(), *path));
  // A copy is kept for long, and the roots may be on a file server with another clock, so this takes the wider margin.
  answer.update({{"data", Value::bytes(data)},
                 {"is_last", data.size() < kPieceSize},
                 {"mode", info.st_mode & ALLPERMS},
                 {"is_settled", in_git || host::has_settled(info, host::kCoarseTickSeconds)}});
  return answer;
}

}  // namespace

bool is_file_request(const net::Message& request) {
  return request.is("environments") || request.is("list") || request.is("versions") || request.is("file");
}

Value answer_file_request(FileServer& files, const net::Message& request) {
  if (request.is("environments")) return Value::list_of(files.environments());
  return (request.is("list") ? list : request.is("versions") ? versions : piece)(files, request);
}

}  // namespace brine::fleet
