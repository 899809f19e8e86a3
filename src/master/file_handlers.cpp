// The file server. It hashes nothing, so a large file never holds up the loop: a version is made of what stat() says.
#include <fcntl.h>

#include <algorithm>
#include <ctime>

#include "base/digest.h"
#include "host/files.h"
#include "host/path.h"
#include "master/services.h"

namespace brine::master {
namespace {

constexpr size_t kPieceSize = 512 << 10;
// A file that changed this lately could change again without its times moving.
constexpr std::time_t kSettlingSeconds = 2;

// No program can set the time of the last change of status.
std::string version_of(const struct stat& info) {
  return fmt::format("{}:{}:{}:{}.{}", info.st_dev, info.st_ino, info.st_size, info.st_ctim.tv_sec,
                     info.st_ctim.tv_nsec);
}

void list(Services& services, const Request& request) {
  const FileServer::Listing listing = services.files.list(request.text("saltenv"), request.text("path"));
  Dict symlinks;
  for (const auto& [name, target] : listing.symlinks) symlinks.set(name, target);
  request.reply(Dict{{"files", Value::list_of(listing.files)},
                     {"directories", Value::list_of(listing.directories)},
                     {"empty_directories", Value::list_of(listing.empty_directories)},
                     {"symlinks", std::move(symlinks)}});
}

void versions(Services& services, const Request& request) {
  List all;
  for (const Value& name : request.list("files")) {
    if (!name.is_list() || name.as_list().size() != 2) throw net::BrokenConnection("a file has no proper name");
    const std::optional<std::string> path = services.files.find(str(name.as_list()[0]), str(name.as_list()[1]));
    const std::optional<struct stat> info = path ? host::stat_of(*path) : std::nullopt;
    all.push_back(info ? Value(version_of(*info)) : Value());
  }
  request.reply(all);
}

void piece(Services& services, const Request& request) {
  const int64_t offset = request.integer("offset");
  const std::optional<std::string> path = services.files.find(request.text("saltenv"), request.text("path"));
  if (!path) return request.reply({});
  const host::Descriptor file = host::open_file(*path, O_RDONLY | O_NONBLOCK);
  struct stat info{};
  host::check(fstat(file.get(), &info), *path);
  Dict answer{{"version", version_of(info)}};
  if (request.head.get("unless") == answer.at("version")) return request.reply(answer);
  std::string data(std::clamp<int64_t>(info.st_size - std::max<int64_t>(offset, 0), 0, kPieceSize), '\0');
  if (lseek(file.get(), offset, SEEK_SET) < 0) fail_errno(*path);
  data.resize(host::read_fully(file, data.data(), data.size(), *path));
  answer.update({{"data", Value::bytes(data)},
                 {"is_last", data.size() < kPieceSize},
                 {"mode", info.st_mode & ALLPERMS},
                 {"is_settled", std::time(nullptr) - info.st_ctime > kSettlingSeconds}});
  request.reply(answer);
}

// A file takes its place only when whole. Nothing but the master writes below this folder, so it holds no links.
void receive(Services& services, const Request& request) {
  if (!services.options.at("file_recv").truthy())
    fail(Fault::Command, "Permission denied: the master's 'file_recv' is off");
  const std::optional<std::string> name = confined(trim_left(request.text("path"), "/"));
  if (!name || name->empty()) fail(Fault::Command, "{} cannot be the path of an upload", repr(request.text("path")));
  const std::string home = fmt::format("{}/minions/{}", services.options.at("cachedir"), request.caller().name);
  const std::string partial = fmt::format("{}/uploads/{}", home, hex_digest("sha256", *name));
  const int64_t offset = request.integer("offset"), megabytes = services.options.at("file_recv_max_size").as_int();
  if (offset < 0 || offset > (megabytes << 20) - std::ssize(request.body)) {
    unlink(partial.c_str());
    fail(Fault::Command, "The file is larger than the master's 'file_recv_max_size' of {} MB", megabytes);
  }
  host::make_directories(path::dirname(partial), 0700);
  const host::Descriptor file = host::open_file(partial, O_WRONLY | (offset == 0 ? O_CREAT | O_TRUNC : 0), 0600);
  if (lseek(file.get(), offset, SEEK_SET) < 0) fail_errno(partial);
  host::write_fully(file, net::unpack(request.body).as_str(), partial);
  if (request.head.get("is_last").truthy()) {
    const std::string whole = fmt::format("{}/files/{}", home, *name);
    host::make_directories(path::dirname(whole), 0700);
    host::check(rename(partial.c_str(), whole.c_str()), whole);
  }
  request.reply(true);
}

using enum Caller::Role;

constexpr Handler kHandlers[] = {
    {"environments",
     {Minion},
     [](Services& services, const Request& request) { request.reply(Value::list_of(services.files.environments())); }},
    {"list", {Minion}, list},
    {"versions", {Minion}, versions},
    {"file", {Minion}, piece},
    {"upload", {Minion}, receive},
};

}  // namespace

std::span<const Handler> file_handlers() { return kHandlers; }

}  // namespace brine::master
