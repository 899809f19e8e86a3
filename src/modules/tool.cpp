#include "modules/tool.h"

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "host/files.h"

namespace brine {

host::Finished ask_tool(host::Command command) {
  const std::optional<std::string> program = host::which(command.argv[0]);
  if (!program) fail(Fault::Command, "Command '{}' cannot be found", command.argv[0]);
  log::info("Executing command '{}'", command.argv[0]);
  command.argv[0] = *program;
  if (!command.cwd) command.cwd = "/";
  command.env.insert({{"LC_MESSAGES", "C"}, {"LANGUAGE", "C"}});
  host::Finished done = host::run(command);
  done.out = utf8::replace_invalid(trim_right(done.out));
  done.err = utf8::replace_invalid(trim_right(done.err));
  return done;
}

host::Finished run_tool(Context& context, host::Command command) {
  const std::string program = command.argv[0];
  host::Finished done = ask_tool(std::move(command));
  context.retcode() = done.status;
  if (done.status != 0) {
    log::error("Command '{}' failed with return code {}: {}", program, done.status,
               done.err.empty() ? done.out : done.err);
  }
  return done;
}

bool is_booted_with_systemd() { return host::exists("/run/systemd/system"); }

Strings in_own_scope(Context& context, Strings argv) {
  const bool in_service =
      is_booted_with_systemd() && contains(host::try_read_file("/proc/self/cgroup").value_or(""), ".service");
  if (in_service && context.call("config.get", {"systemd.scope", true}).truthy()) {
    argv.insert(argv.begin(), {"systemd-run", "--quiet", "--scope", "--"});
  }
  return argv;
}

}  // namespace brine
