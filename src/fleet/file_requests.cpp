// Nothing here hashes, so a large file never holds up a master's loop: a version is made of what stat() says.
#include "fleet/file_requests.h"

#include <fcntl.h>

#include <algorithm>
#include <ctime>

#include "host/files.h"

namespace brine::fleet {
namespace {

constexpr size_t kPieceSize = 512 << 10;
// A file that changed this lately could change again without its times moving.
constexpr std::time_t kSettlingSeconds = 2;

// No program can set the time of the last change of status.
std::string version_of(const struct stat& info) {
  return fmt::format("{}:{}:{}:{}.{}", info.st_dev, info.st_ino, info.st_size, info.st_ctim.tv_sec,
                     info.st_ctim.tv_nsec);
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
    const std::optional<std::string> path = files.find(str(name.as_list()[0]), str(name.as_list()[1]));
    const std::optional<struct stat> info = path ? host::stat_of(*path) : std::nullopt;
    all.push_back(info ? Value(version_of(*info)) : Value());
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
  Dict answer{{"version", version_of(info)}};
  if (request.head.get("unless") == answer.at("version")) return answer;
  std::string data(std::clamp<int64_t>(info.st_size - std::max<int64_t>(offset, 0), 0, kPieceSize), '\0');
  if (lseek(file.get(), offset, SEEK_SET) < 0) fail_errno(*path);
  data.resize(host::read_fully(file, data.data(), data.size(), *path));
  answer.update({{"data", Value::bytes(data)},
                 {"is_last", data.size() < kPieceSize},
                 {"mode", info.st_mode & ALLPERMS},
                 {"is_settled", std::time(nullptr) - info.st_ctime > kSettlingSeconds}});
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
