#include "host/process.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/time.h"
#include "host/accounts.h"
#include "host/descriptor.h"

namespace brine::host {
namespace {

#ifdef BRINE_SANITIZED
constexpr int kSharedMemory = 0;  // A sanitizer's own state would be shared too.
#else
constexpr int kSharedMemory = CLONE_VM | CLONE_VFORK;
#endif

struct Pipe {
  Descriptor read_end, write_end;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// A pseudo-terminal that passes bytes through unchanged.
Pipe make_terminal() {
  int master = -1, slave = -1;
  termios raw{};
  cfmakeraw(&raw);
  raw.c_cflag |= CREAD | B38400;
  const winsize size{.ws_row = 24, .ws_col = 80};
  if (openpty(&master, &slave, nullptr, &raw, &size) != 0) fail_errno("/dev/ptmx");
  return {Descriptor(master), Descriptor(slave)};
}

Descriptor open_null() {
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  if (null < 0) fail_errno("/dev/null");
  return Descriptor(null);
}

bool is_program(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode) && access(path.c_str(), X_OK) == 0;
}

Strings candidates_on(std::string_view search_path, std::string_view program) {
  if (contains(program, "/")) return {std::string(program)};
  Strings paths;
  for (const std::string_view folder : split(search_path, ":")) {
    paths.push_back(fmt::format("{}/{}", folder.empty() ? "." : trim_right(folder, "/"), program));
  }
  return paths;
}

std::vector<char*> pointers_to(const Strings& texts) {
  std::vector<char*> pointers;
  for (const std::string& text : texts) {
    if (text.contains('\0')) fail(Fault::Value, "embedded null byte");
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

struct Identity {
  uid_t uid;
  gid_t gid;
  std::vector<gid_t> groups;
};

// Nullopt if the command can run as we are.
std::optional<Identity> identity_for(const Command& command) {
  if (!command.user && !command.group) return std::nullopt;
  const std::optional<User> user = command.user ? user_named(*command.user) : user_with_id(geteuid());
  if (!user) fail(Fault::Os, "User '{}' is not available", command.user.value_or(std::to_string(geteuid())));
  const std::optional<Group> group = command.group ? group_named(*command.group) : std::nullopt;
  if (command.group && !group) fail(Fault::Os, "Group '{}' is not available", *command.group);
  if (user->uid == geteuid() && (!group || group->gid == getegid())) return std::nullopt;
  return Identity{user->uid, group ? group->gid : user->gid, group_ids_of(*user)};
}

// Everything the child needs is made beforehand: it may share our memory, so it must not allocate.
class Launcher {
 public:
  enum class Mode { Attached, Detached };

  Launcher(const Command& command, Mode mode) : command_(command), mode_(mode), identity_(identity_for(command)) {
    if (command.argv.empty()) fail(Fault::Os, "There is no command to run");
    std::map<std::string, std::string> variables = command.env;
    if (command.inherit_env) variables.merge(environment());
    for (const auto& [name, value] : variables) {
      if (contains(name, "=")) fail(Fault::Value, "illegal environment variable name");
      assignments_.push_back(name + "=" + value);
    }
    const auto path = variables.find("PATH");
    programs_ = candidates_on(path == variables.end() ? "/bin:/usr/bin" : path->second, command.argv[0]);
    argv_ = pointers_to(command.argv);
    envp_ = pointers_to(assignments_);
  }

  pid_t start(int input, int output, int errors) {
    Pipe report = make_pipe();
    descriptors_ = {input, output, errors, report.write_end.get()};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // Sharing memory saves copying page tables, but is not safe once the child belongs to another user.
    const int sharing = identity_ ? 0 : kSharedMemory;
    alignas(16) std::array<char, 32768> stack;
    const pid_t pid = clone(&Launcher::child_main, stack.data() + stack.size(), sharing | SIGCHLD, this);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (pid < 0) fail_errno(command_.argv[0]);

    report.write_end = Descriptor();
    Failure failure{};
    if (TEMP_FAILURE_RETRY(read(report.read_end.get(), &failure, sizeof failure)) != sizeof failure) return pid;
    TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
    errno = failure.number;
    fail_errno(failure.in_chdir ? *command_.cwd : command_.argv[0]);
  }

 private:
  struct Failure {
    int number;
    int in_chdir;
  };
  static constexpr int kReportDescriptor = 3;

  static int child_main(void* self) {
    const Failure failure = static_cast<const Launcher*>(self)->become_program();
    _exit(write(kReportDescriptor, &failure, sizeof failure) < 0 ? 126 : 127);
  }

  Failure become_program() const {
    place_descriptors();
    if (mode_ == Mode::Detached) setsid();
    if (command_.umask) umask(*command_.umask);
    if (command_.cwd && chdir(command_.cwd->c_str()) != 0) return {errno, true};
    if (identity_ && !assume(*identity_)) return {errno, false};
    if (mode_ == Mode::Attached && command_.timeout_seconds) {
      setpgid(0, 0);
      prctl(PR_SET_PDEATHSIG, SIGTERM);  // In a group of its own, it no longer hears the terminal's Ctrl-C.
    }
    reset_signals();
    int reason = ENOENT;
    for (const std::string& program : programs_) {
      execve(program.c_str(), argv_.data(), envp_.data());
      if (reason == ENOENT && errno != ENOTDIR) reason = errno;
    }
    return {reason, false};
  }

  void place_descriptors() const {
    // Moved aside first, since one of them may already have the number that another needs.
    std::array<int, 4> spare = descriptors_;
    for (int& descriptor : spare) {
      if (descriptor <= kReportDescriptor) descriptor = fcntl(descriptor, F_DUPFD, kReportDescriptor + 1);
    }
    for (int i = 0; i <= kReportDescriptor; ++i) dup3(spare[i], i, i == kReportDescriptor ? O_CLOEXEC : 0);
    closefrom(kReportDescriptor + 1);
  }

  // The C library's wrappers would try to change the parent's threads too.
  static bool assume(const Identity& identity) {
    return syscall(SYS_setgroups, identity.groups.size(), identity.groups.data()) == 0 &&
           syscall(SYS_setgid, identity.gid) == 0 && syscall(SYS_setuid, identity.uid) == 0;
  }

  static void reset_signals() {
    for (int number = 1; number < SIGRTMIN; ++number) {
      struct sigaction action{};
      if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_DFL) continue;
      // Others stay ignored, so that nohup still holds.
      if (action.sa_handler != SIG_IGN || number == SIGPIPE || number == SIGXFSZ) signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
  }

  const Command& command_;
  Mode mode_;
  std::optional<Identity> identity_;
  Strings assignments_, programs_;
  std::vector<char*> argv_, envp_;
  std::array<int, 4> descriptors_{};
};

class Deadline {
 public:
  explicit Deadline(std::optional<double> seconds) : seconds_(seconds) {}

  // For poll: -1 if there is no limit.
  int milliseconds_left() const {
    if (!seconds_) return -1;
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
    return static_cast<int>(std::clamp(std::ceil((*seconds_ - spent.count()) * 1000), 0.0, 1e9));
  }
  bool has_passed() const { return milliseconds_left() == 0; }

 private:
  std::optional<double> seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// A program may stop reading its input; that must not raise SIGPIPE here.
void feed(Descriptor& pipe, std::string_view& input) {
  sigset_t broken_pipe, before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t written = write(pipe.get(), input.data(), input.size());
  const bool refused = written < 0 && errno != EAGAIN && errno != EINTR;
  const timespec at_once{};
  sigtimedwait(&broken_pipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (written > 0) input.remove_prefix(written);
  if (refused || input.empty()) pipe = Descriptor();
}

void drain(Descriptor& pipe, std::string& text) {
  std::array<char, 65536> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(read(pipe.get(), buffer.data(), buffer.size()));
  if (count > 0) {
    text.append(buffer.data(), count);
  } else {
    pipe = Descriptor();
  }
}

// False if time ran out first.
bool wait_for_exit(pid_t pid, int& status, const Deadline& deadline) {
  const int options = deadline.milliseconds_left() < 0 ? 0 : WNOHANG;
  for (double pause = 1e-4;; pause = std::min(pause * 2, 0.05)) {
    const pid_t ended = TEMP_FAILURE_RETRY(waitpid(pid, &status, options));
    if (ended < 0) fail_errno("waitpid");
    if (ended == pid) return true;
    if (deadline.has_passed()) return false;
    sleep_seconds(pause);
  }
}

}  // namespace

Finished run(const Command& command) {
  Launcher launcher(command, Launcher::Mode::Attached);
  Pipe in = command.input ? make_pipe() : Pipe{open_null(), Descriptor()};
  const auto make_output = command.on_terminal ? make_terminal : make_pipe;
  Pipe out = make_output();
  Pipe err = command.merge_stderr ? Pipe() : make_output();
  const Deadline deadline(command.timeout_seconds);
  Finished finished;
  finished.pid =
      launcher.start(in.read_end.get(), out.write_end.get(), (command.merge_stderr ? out : err).write_end.get());
  in.read_end = Descriptor();
  out.write_end = Descriptor();
  err.write_end = Descriptor();

  std::string_view input = command.input ? std::string_view(*command.input) : "";
  if (in.write_end) fcntl(in.write_end.get(), F_SETFL, O_NONBLOCK);
  const auto is_open = [&] { return in.write_end || out.read_end || err.read_end; };
  while (is_open() && !deadline.has_passed()) {
    std::array<pollfd, 3> ready = {
        {{in.write_end.get(), POLLOUT, 0}, {out.read_end.get(), POLLIN, 0}, {err.read_end.get(), POLLIN, 0}}};
    if (poll(ready.data(), ready.size(), deadline.milliseconds_left()) <= 0) continue;
    if (ready[0].revents) feed(in.write_end, input);
    if (ready[1].revents) drain(out.read_end, finished.out);
    if (ready[2].revents) drain(err.read_end, finished.err);
  }

  int status = 0;
  if (is_open() || !wait_for_exit(finished.pid, status, deadline)) {
    finished.timed_out = true;
    kill(-finished.pid, SIGKILL);
    kill(finished.pid, SIGKILL);  // It may have left the group.
    wait_for_exit(finished.pid, status, Deadline(std::nullopt));
  }
  finished.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  return finished;
}

pid_t start_detached(const Command& command) {
  const Descriptor null = open_null();
  return Launcher(command, Launcher::Mode::Detached).start(null.get(), null.get(), null.get());
}

std::map<std::string, std::string> environment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; entry && *entry; ++entry) {
    const Partition variable = partition(*entry, "=");
    if (variable.found) variables.emplace(variable.before, variable.after);
  }
  return variables;
}

std::optional<std::string> which(std::string_view program) {
  if (program.empty()) return std::nullopt;
  const char* path = std::getenv("PATH");
  const std::string folders =
      fmt::format("{}:/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin", path && *path ? path : "/sbin");
  for (std::string& candidate : candidates_on(folders, program)) {
    if (is_program(candidate)) return std::move(candidate);
  }
  return std::nullopt;
}

}  // namespace brine::host
