// Returners that write each job as one line: to standard output, to a file, or to syslog.
#include <fcntl.h>
#include <sys/file.h>
#include <syslog.h>

#include <cstdio>

#include "base/syslog.h"
#include "codec/json.h"
#include "host/files.h"
#include "plugins/returners/settings.h"
#include "value/order.h"

namespace brine {
namespace {

Value to_output(Context& /*context*/, const Args& args) {
  std::puts(repr(args["ret"]).c_str());
  return {};
}

Value to_file(Context& context, const Args& args) {
  const std::string path = ReturnerSettings(context, "rawfile_json").text("filename", "/var/log/salt/events");
  const host::Descriptor file = host::open_file(path, O_WRONLY | O_APPEND | O_CREAT, 0640);
  host::check(flock(file.get(), LOCK_EX), path);
  host::write_fully(file, json::dump(args["ret"]) + '\n', path);
  return {};
}

int code_of(const Value& name) {
  const std::optional<int> code = syslog_code(str(name));
  if (!code) fail(Fault::Config, "syslog has no level, facility or option named {}", name);
  return *code;
}

Value to_syslog(Context& context, const Args& args) {
  const ReturnerSettings settings(context, "syslog");
  int options = 0;
  for (const Value& name : listify(settings.get("options"))) options |= code_of(name);
  const int priority = code_of(settings.get("facility", "LOG_USER")) | code_of(settings.get("level", "LOG_INFO"));
  const std::string tag = settings.text("tag", "salt-call");
  const std::string line = json::dump(args["ret"]);
  openlog(tag.c_str(), options, LOG_USER);
  syslog(priority, "%s", line.c_str());
  closelog();
  return {};
}

constexpr FunctionDef kReturners[] = {
    {"local.returner", "Print the job.", {kReturn}, to_output},
    {"rawfile_json.returner", "Append the job to a file, as JSON.", {kReturn}, to_file},
    {"syslog.returner", "Log the job, as JSON.", {kReturn}, to_syslog},
};

}  // namespace

void add_stream_returners(Registry& registry) { registry.add(kReturners, Plugin::Returner); }

}  // namespace brine
