// Runs a user's command as the parameters in params.h ask.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::cmd {

struct Invocation {
  Value command;  // A line, or a list of words.
  bool through_shell = false;
  bool merge_stderr = false;
  bool in_background = false;
  bool is_template = false;  // Whether `template` applies to the command and to `cwd`.
  bool as_caller = false;    // The command itself changes to `runas` and `group`.
};

struct Result {
  int pid = 0;
  std::optional<int> retcode;  // None while it runs in the background.
  std::string out, err;

  Value to_value() const { return Dict{{"pid", pid}, {"retcode", retcode}, {"stdout", out}, {"stderr", err}}; }
};

// Fails with Fault::Command if it cannot be started. Sets the job's retcode.
Result execute(Context& context, const Args& args, Invocation invocation);

// With the engine `template`, and the pillar and environment that the arguments choose, unless `saltenv` is given.
std::string render(Context& context, const Args& args, SourceRef source, Dict variables = {},
                   std::string_view saltenv = {});

// What `python_shell` means for this call.
bool wants_shell(const Context& context, const Args& args);
// `runas`, or else that of the running state.
std::optional<std::string> user_to_run_as(const Context& context, const Args& args);

}  // namespace brine::cmd
