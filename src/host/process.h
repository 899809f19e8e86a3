// Running other programs.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "base/strings.h"

namespace brine::host {

struct Command {
  Strings argv;  // The first is looked up on the PATH that the command will have.
  std::map<std::string, std::string> env;
  bool inherit_env = true;
  std::optional<std::string> cwd;
  std::optional<std::string> input;  // Without it, standard input is /dev/null.
  std::optional<std::string> user;
  std::optional<std::string> group;
  std::optional<mode_t> umask;
  std::optional<double> timeout_seconds;  // When it passes, the command's whole process group is killed.
  bool merge_stderr = false;
  bool on_terminal = false;  // Output goes to pseudo-terminals instead of pipes.
};

struct Finished {
  pid_t pid = 0;
  int status = 0;  // The exit status, or minus the signal that ended it.
  std::string out;
  std::string err;
  bool timed_out = false;
};

// Waits until the program has ended and its output is closed. Fails with Fault::Os only if it cannot be started.
Finished run(const Command& command);
// Starts the program in a session of its own, with no input or output, and does not wait.
pid_t start_detached(const Command& command);

// This process's variables.
std::map<std::string, std::string> environment();

// The path of a program, searching PATH and then the usual system folders.
std::optional<std::string> which(std::string_view program);

}  // namespace brine::host
