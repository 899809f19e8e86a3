#include "python/interpreter.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <cstring>

#include "base/error.h"
#include "base/regex.h"
#include "host/descendants.h"
#include "host/files.h"
#include "host/path.h"
#include "host/socket.h"

namespace brine::python {
namespace {

// As python/brine_host/link.py expects them.
constexpr int kSocketNumber = 3;
constexpr int kLastWordsNumber = 4;

constexpr int kExitPatienceMs = 2000;
constexpr std::chrono::microseconds kSpinTime(200);
constexpr int kMostSpinPenalty = 255;

// The frames of a faulthandler dump that lie outside Brine's package and the interpreter's libraries.
Trace frames_in(std::string_view dump) {
  Trace trace;
  const std::string own = package_folder();
  Regex(R"re(File "(/[^"\n]+)", line (\d+))re").for_each(dump, [&](const Regex::Match& match) {
    Location location{.path = std::string(match.group(1)), .line = static_cast<size_t>(*parse_int(match.group(2)))};
    const std::string text = host::try_read_file(location.path).value_or("");
    const Views lines = split_lines(text);
    if (location.line - 1 < lines.size()) location.line_text = lines[location.line - 1];
    location.column = location.line_text.size() - trim_left(location.line_text).size() + 1;
    if (!path::is_within(location.path, own) && !contains(location.path, "/lib/python3"))
      trace.push_back(std::move(location));
    return true;
  });
  return trace;
}

struct Starts {
  std::shared_ptr<Interpreter> ahead;
  bool was_needed = false;
};

Starts& starts() {
  static Starts instance;
  return instance;
}

}  // namespace

void start_ahead(const std::string& executable) { starts().ahead = std::make_shared<Interpreter>(executable); }

std::shared_ptr<Interpreter> start_interpreter(const std::string& executable) {
  starts().was_needed = true;
  return starts().ahead ? std::move(starts().ahead) : std::make_shared<Interpreter>(executable);
}

bool was_needed() { return starts().was_needed; }

std::string package_folder() {
  static const std::string folder =
      path::resolve(path::join(path::dirname(host::read_link("/proc/self/exe")), "../share/brine/python"));
  return folder;
}

Interpreter::Interpreter(const std::string& executable) : owner_(getpid()) {
  auto [near, far] = host::socket_pair(SOCK_STREAM);
  socket_ = std::move(near);
  // Both are moved clear of the numbers that they are about to be given.
  const auto raised = [](const host::Descriptor& low) {
    return host::Descriptor(host::check(fcntl(low.get(), F_DUPFD_CLOEXEC, kLastWordsNumber + 1), "fcntl"));
  };
  const host::Descriptor theirs = raised(far);
  last_words_ = raised(host::Descriptor(memfd_create("python-stack", MFD_CLOEXEC)));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), kSocketNumber);
  posix_spawn_file_actions_adddup2(&actions, last_words_.get(), kLastWordsNumber);
  std::string program = executable;
  std::string script = path::join(package_folder(), "start.py");
  const std::array<char*, 3> argv = {program.data(), script.data(), nullptr};
  const int failure = posix_spawnp(&pid_, program.c_str(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    fail(Fault::Command, "Cannot start Python as {} ({}). Install it, or set `python_executable`", executable,
         std::strerror(failure));
  }
}

Interpreter::~Interpreter() {
  if (!is_usable()) return;
  shutdown(socket_.get(), SHUT_RDWR);
  reap(kExitPatienceMs);
}

bool Interpreter::is_usable() const { return pid_ != 0 && owner_ == getpid(); }

void Interpreter::send(std::string message) {
  if (pid_ == 0) report_end(false);
  const auto size = static_cast<uint32_t>(message.size() - kHeaderSize);
  std::memcpy(message.data(), &size, kHeaderSize);
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) report_end(false);
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

std::string Interpreter::receive(double& seconds_left) {
  fill(kHeaderSize, seconds_left);
  uint32_t size = 0;
  std::memcpy(&size, received_.data(), kHeaderSize);
  fill(kHeaderSize + size, seconds_left);
  std::string message = received_.substr(kHeaderSize, size);
  received_.erase(0, kHeaderSize + size);
  return message;
}

void Interpreter::fill(size_t wanted, double& seconds_left) {
  std::array<char, 65536> block;
  while (received_.size() < wanted) {
    if (seconds_left <= 0) report_end(true);
    const auto start = std::chrono::steady_clock::now();
    pollfd readable{.fd = socket_.get(), .events = POLLIN};
    const int patience_ms = static_cast<int>(std::min(seconds_left, 3600.0) * 1000) + 1;
    const bool is_ready = is_readable_soon() || poll(&readable, 1, patience_ms) > 0;
    seconds_left -= std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (!is_ready) continue;
    const ssize_t size = read(socket_.get(), block.data(), block.size());
    if (size == 0 || (size < 0 && errno != EINTR)) report_end(false);
    received_.append(block.data(), std::max<ssize_t>(size, 0));
  }
}

// Waking a process on another core takes several times as long as a small call, so both ends first wait without
// sleeping. Each time that is in vain, as when the two share a core, they try it half as often.
bool Interpreter::is_readable_soon() {
  if (spins_to_skip_ > 0) {
    --spins_to_skip_;
    return false;
  }
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  pollfd readable{.fd = socket_.get(), .events = POLLIN};
  bool is_ready = false;
  while (!is_ready && std::chrono::steady_clock::now() < deadline) is_ready = poll(&readable, 1, 0) > 0;
  spins_to_skip_ = spin_penalty_ = is_ready ? 0 : std::min(2 * spin_penalty_ + 1, kMostSpinPenalty);
  return is_ready;
}

// Kills it if it has not ended by then. Returns its wait status.
int Interpreter::reap(int patience_ms) {
  const host::Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  pollfd ended{.fd = process.get(), .events = POLLIN};
  if (poll(&ended, 1, process ? patience_ms : 100) <= 0) kill(pid_, SIGKILL);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

void Interpreter::report_end(bool has_timed_out) {
  if (pid_ == 0) fail(Fault::Command, "Python ended during an inner call");
  if (has_timed_out) {
    // What the module had started would go on working, and hold the job's output open.
    for (const pid_t process : host::freeze_family(pid_)) {
      if (process != pid_) kill(process, SIGKILL);
    }
    kill(pid_, SIGTERM);  // It writes its stack first.
    kill(pid_, SIGCONT);
  }
  const int status = reap(kExitPatienceMs);
  const std::string message = has_timed_out         ? "Python took longer than `python_timeout` allows, and was stopped"
                              : WIFSIGNALED(status) ? fmt::format("Python crashed: {}", strsignal(WTERMSIG(status)))
                                                    : fmt::format("Python exited with status {}", WEXITSTATUS(status));
  const std::string dump = host::try_read_file(fmt::format("/proc/self/fd/{}", last_words_.get())).value_or("");
  throw Error(Error(Fault::Command, message).at(frames_in(dump)));
}

}  // namespace brine::python
