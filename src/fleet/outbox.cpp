#include "fleet/outbox.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/log.h"
#include "host/files.h"
#include "host/path.h"

namespace brine::fleet {
namespace {

constexpr std::string_view kBegun = ".job", kFinished = ".return", kStaged = "~";

std::string name_for(std::string_view job_id, std::string_view ending) { return fmt::format("{}{}", job_id, ending); }

std::string job_id_in(const std::string& path) { return std::string(partition(path::basename(path), ".").before); }

}  // namespace

Outbox::Outbox(const Dict& options)
    : folders_{path::join(str(options.at("cachedir")), "outbox"), path::join(str(options.at("sock_dir")), "outbox")} {}

Strings Outbox::paths_ending(std::string_view ending) const {
  Strings paths;
  for (const std::string& folder : folders_) {
    for (const std::string& name : host::is_directory(folder) ? host::list_directory(folder) : Strings()) {
      if (name.ends_with(ending)) paths.push_back(path::join(folder, name));
    }
  }
  return paths;
}

std::optional<std::string> Outbox::locate(const std::string& name) const {
  for (const std::string& folder : folders_) {
    if (std::string path = path::join(folder, name); host::exists(path)) return path;
  }
  return std::nullopt;
}

// The file gets its name only once it is whole and locked.
host::Descriptor Outbox::put_locked(const std::string& name, std::string_view bytes) const {
  for (const std::string* folder = folders_.begin();; ++folder) {
    const std::string path = path::join(*folder, name), staged = name_for(path, kStaged);
    try {
      host::make_directories(*folder, 0700);
      host::Descriptor file = host::open_file(staged, O_WRONLY | O_CREAT | O_TRUNC, 0600);
      host::check(flock(file.get(), LOCK_EX), staged);
      host::write_fully(file, bytes, staged);
      host::check(rename(staged.c_str(), path.c_str()), path);
      return file;
    } catch (const Error&) {
      unlink(staged.c_str());
      if (folder == &folders_.back()) throw;
    }
  }
}

host::Descriptor Outbox::begin(const Dict& job) const {
  Dict record{{"pid", getpid()}};
  record.update(job);
  return put_locked(name_for(str(job.at("jid")), kBegun), net::pack(record));
}

void Outbox::finish(const std::string& job_id, const net::Message& returned) const {
  put_locked(name_for(job_id, kFinished), net::encode(returned));
  if (const std::optional<std::string> path = locate(name_for(job_id, kBegun))) unlink(path->c_str());
}

List Outbox::begun(bool are_alive) const {
  List jobs;
  for (const std::string& path : paths_ending(kBegun)) {
    const host::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file || (flock(file.get(), LOCK_SH | LOCK_NB) != 0) != are_alive ||
        locate(name_for(job_id_in(path), kFinished)))
      continue;
    try {
      jobs.push_back(net::unpack(host::read_file(path)));
    } catch (const Error&) {
      // It has just finished, or a power cut has emptied the file.
      if (!are_alive) jobs.emplace_back(Dict{{"jid", job_id_in(path)}, {"fun", "unknown-function"}});
    }
  }
  return jobs;
}

List Outbox::running() const { return begun(true); }
List Outbox::interrupted() const { return begun(false); }

Strings Outbox::finished() const {
  Strings ids;
  for (const std::string& path : paths_ending(kFinished)) ids.push_back(job_id_in(path));
  return ids;
}

bool Outbox::knows(const std::string& job_id) const {
  return locate(name_for(job_id, kBegun)) || locate(name_for(job_id, kFinished));
}

net::Message Outbox::read_return(const std::string& job_id) const {
  const std::string bytes = host::read_file(locate(name_for(job_id, kFinished)).value());
  std::string_view rest = bytes;
  std::optional<net::Message> message = net::decode(rest);
  if (!message) throw net::BrokenConnection("it was cut short");
  return std::move(*message);
}

void Outbox::sync() const {
  for (const std::string& path : paths_ending(kFinished)) fsync(host::open_file(path, O_RDONLY).get());
}

void Outbox::remove(const std::string& job_id) const {
  for (const std::string_view ending : {kBegun, kFinished}) {
    const std::string name = name_for(job_id, ending);
    for (const std::string& each : {name, name_for(name, kStaged)}) {
      if (const std::optional<std::string> path = locate(each)) unlink(path->c_str());
    }
  }
}

void Outbox::remove_half_written() const {
  for (const std::string& path : paths_ending(kStaged)) {
    const host::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (file && flock(file.get(), LOCK_SH | LOCK_NB) == 0) unlink(path.c_str());
  }
}

}  // namespace brine::fleet
