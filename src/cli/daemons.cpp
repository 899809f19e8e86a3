// brine-master, brine-minion and brine-api.
#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "api/server.h"
#include "cli/program.h"
#include "host/files.h"
#include "host/path.h"
#include "master/server.h"
#include "minion/daemon.h"

namespace brine::cli {
namespace {

constexpr Option kOptions[] = {
    {"user", "-u --user", "USER", "Run as this user."},
    {"daemon", "-d --daemon", "", "Go into the background, once it is ready."},
    {"pidfile", "--pid-file", "FILE", "Write the process id to FILE."},
    {"disable_keepalive", "--disable-keepalive", "", kNoEffect},
};

// Returns in a child. The parent exits when that writes to the result, or with a failure if it dies first.
host::Descriptor detach() {
  std::array<int, 2> ends{};
  host::check(pipe2(ends.data(), O_CLOEXEC), "pipe");
  const host::Descriptor reading(ends[0]);
  if (host::check(fork(), "fork") == 0) {
    setsid();
    return host::Descriptor(ends[1]);
  }
  close(ends[1]);
  char sign = 0;
  _exit(read(reading.get(), &sign, 1) == 1 ? 0 : 1);
}

template <int (*kServe)(Dict, const std::function<void()>&)>
int run(const Invocation& call) {
  if (!call.words.empty()) throw UsageError("it takes no arguments");
  // Whatever started it, the folders of its keys, cache and sockets must not be open to every user.
  umask(umask(0) | S_IWOTH);
  Dict overrides;
  for (const std::string_view key : {"user", "pidfile"}) {
    if (call.has(key)) overrides.set(key, call.settings.at(key));
  }
  const Dict options = call.load_config(overrides);
  host::Descriptor parent = call.has("daemon") ? detach() : host::Descriptor();
  // Opened while still root, and written only once it is certain that no other instance is running.
  const std::string pid_path = str(options.at("pidfile"));
  host::make_directories(path::dirname(pid_path));
  const host::Descriptor pid_file(open(pid_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644));
  if (!pid_file && call.has("pidfile")) fail_errno(pid_path);
  const int status = kServe(options, [&] {
    if (pid_file && ftruncate(pid_file.get(), 0) == 0) host::write_fully(pid_file, std::to_string(getpid()), pid_path);
    if (!parent) return;
    const host::Descriptor nothing = host::open_file("/dev/null", O_RDWR);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
    host::write_fully(std::exchange(parent, host::Descriptor()), "!", "pipe");
  });
  // Emptied first, as a master that is no longer root cannot remove it.
  if (pid_file && ftruncate(pid_file.get(), 0) == 0) unlink(pid_path.c_str());
  return status;
}

}  // namespace

Program api_program() {
  return {"-api",
          "master",
          "[options]",
          "Serves the master's functions over HTTP, to those who log in.",
          {kOptions, log_options()},
          run<api::run_api>};
}

Program master_program() {
  return {"-master",
          "master",
          "[options]",
          "Serves jobs, files and pillar to minions.",
          {kOptions, log_options()},
          run<master::run_master>};
}

Program minion_program() {
  return {"-minion",
          "minion",
          "[options]",
          "Connects to a master, and runs the jobs that it sends.",
          {kOptions, log_options()},
          run<run_minion>};
}

}  // namespace brine::cli
