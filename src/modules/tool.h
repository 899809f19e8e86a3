// Running the system's own programs, such as apt-get and useradd, for the modules that wrap them.
#pragma once

#include "func/context.h"
#include "host/process.h"

namespace brine {

// Runs it with messages in English, and trims its output. Fails with Fault::Command if there is no such program.
host::Finished ask_tool(host::Command command);
// The same for one that changes the machine: a failure is logged and becomes the job's retcode.
host::Finished run_tool(Context& context, host::Command command);
inline bool tool_succeeds(Context& context, Strings argv) { return run_tool(context, {std::move(argv)}).status == 0; }

bool is_booted_with_systemd();
// A program that we start as a service would die with that service, which it may be about to restart or upgrade.
// This moves it to a scope of its own, unless the `systemd.scope` option is off.
Strings in_own_scope(Context& context, Strings argv);

}  // namespace brine
