#include "cli/call_setup.h"

#include <grp.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "codec/yaml.h"
#include "config/minion_config.h"
#include "config/options.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/minion_id.h"
#include "host/path.h"
#include "value/order.h"

namespace brine::cli {
namespace {

constexpr std::string_view kNoEffect = "Accepted, and has no effect.";
constexpr std::string_view kLacking = "Not supported.";

constexpr Option kOptions[] = {
    {"help", "-h --help", "", "Show this text."},
    {"version", "--version", "", "Show the version."},
    {"versions_report", "-V --versions-report", "", "Show the versions of Brine, its libraries and the system."},
    {"doc", "-d --doc --documentation", "", "Describe the named function or module, or all of them."},
    {"grains_run", "-g --grains", "", "Show the grains."},
    {"local", "--local", "", "Use this machine's file roots and pillar roots, with no master."},
    {"config_dir", "-c --config-dir", "DIR", "Read the config from DIR/minion. Default: /etc/salt."},
    {"saltfile", "--saltfile", "FILE", "Read options from FILE. Default: ./Saltfile, then ~/.salt/Saltfile."},
    {"file_root", "--file-root", "DIR", "Use DIR as a root of the base environment's states.", true},
    {"pillar_root", "--pillar-root", "DIR", "Use DIR as a root of the base environment's pillar.", true},
    {"module_dirs", "-m --module-dirs", "DIR", "Also load Python modules from DIR.", true},
    {"states_dirs", "--states-dir", "DIR", "Also load Python states from DIR.", true},
    {"cachedir", "--cachedir", "DIR", "Use DIR as the cache."},
    {"id", "--id", "ID", "Use this minion id."},
    {"user", "--priv", "USER", "Run as this user."},
    {"skip_grains", "--skip-grains", "", "Run without grains."},
    {"args_stdin", "--args-stdin", "", "Read more options and arguments from standard input, one on each line."},
    {"no_parse", "--no-parse", "KEY,...", "Keep the values of these keyword arguments as text."},
    {"return", "--return", "RETURNER,...", "Also send the job to these returners."},
    {"retcode_passthrough", "--retcode-passthrough", "", "Exit with the function's own status instead of 0 or 1."},
    {"print_metadata", "--metadata", "", "Show the job id, the status and the arguments with the return."},
    {"metadata", "--set-metadata", "DATA", "Attach data to the job."},
    {"output", "--out --output", "NAME",
     "Format the return with highstate, nested, json, yaml, pprint, raw, txt, table, key, quiet or "
     "newline_values_only."},
    {"output_indent", "--out-indent --output-indent", "SPACES", "Indent by this much. Below 0, use one line."},
    {"output_file", "--out-file --output-file", "FILE", "Write the return to FILE."},
    {"output_file_append", "--out-file-append --output-file-append", "", "Add to that file instead of replacing it."},
    {"no_color", "--no-color --no-colour", "", "Never use colour."},
    {"force_color", "--force-color --force-colour", "", "Use colour even in a pipe."},
    {"state_output", "--state-output --state_output", "MODE",
     "full, terse, mixed, changes or filter, each also with _id."},
    {"state_verbose", "--state-verbose --state_verbose", "BOOL", "Whether to show states that had nothing to do."},
    {"state_output_diff", "--output-diff", "", "Show only states that changed or failed."},
    {"log_level", "-l --log-level", "LEVEL",
     "What to log to standard error: quiet, critical, error, warning, info, profile, debug, trace, garbage or all. "
     "From debug on, the log shows rendered files and so may hold secrets."},
    {"log_file", "--log-file", "FILE", "Log to FILE. Default: /var/log/salt/minion."},
    {"log_level_logfile", "--log-file-level", "LEVEL", "What to log to that file."},
    {"master", "--master", "HOST", kNoEffect},
    {"auth_timeout", "-t --timeout", "SECONDS", kNoEffect},
    {"refresh_grains_cache", "--refresh-grains-cache", "", kNoEffect},
    {"no_return_event", "--no-return-event", "", kNoEffect},
    {"hard_crash", "--hard-crash", "", kNoEffect},

    {"module_executors", "--module-executors", "LIST", kLacking},
    {"executor_opts", "--executor-opts", "DATA", kLacking},
    {"proxyid", "--proxyid", "ID", kLacking},
    {"resources_dispatch", "-r --resources", "", kLacking},
    {"resources_tgt", "--tgt", "TARGET", kLacking},
    {"resources_tgt_type", "--tgt-type", "TYPE", kLacking},
    {"profiling_enabled", "--enable-profiling", "", kLacking},
    {"profiling_path", "--profiling-path", "DIR", kLacking},
};

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value && *value ? std::optional<std::string>(value) : std::nullopt;
}

Dict saltfile_settings(const Dict& settings) {
  std::optional<std::string> path =
      settings.contains("saltfile") ? str(settings.at("saltfile")) : environment_variable("SALT_SALTFILE");
  for (const std::string& candidate : {std::string("Saltfile"), path::expand_user("~/.salt/Saltfile")}) {
    if (!path && host::is_file(candidate)) path = candidate;
  }
  const Value section = path ? read_config_file(*path).get("salt-call") : Value();
  return section.is_dict() ? section.as_dict() : Dict();
}

std::string config_path(const Dict& settings) {
  if (settings.contains("config_dir")) return path::absolute(path::join(str(settings.at("config_dir")), "minion"));
  return environment_variable("SALT_MINION_CONFIG")
      .value_or(path::join(environment_variable("SALT_CONFIG_DIR").value_or("/etc/salt"), "minion"));
}

Dict config_overrides(const Dict& settings) {
  Dict overrides = settings;
  for (const Option& option : kOptions) {
    if (option.help == kLacking && settings.contains(option.key)) {
      fail(Fault::Unsupported, "Brine does not support the option {}", split_words(option.flags).back());
    }
  }
  for (const std::string_view key : {"output_indent", "state_verbose", "metadata"}) {
    if (Value* value = overrides.find(key); value && value->is_str()) *value = yaml::load_argument(value->as_str());
  }
  for (const std::string_view key : {"cachedir", "log_file"}) {
    if (Value* value = overrides.find(key); value && !contains(str(*value), "://"))
      *value = path::absolute(str(*value));
  }
  for (const std::string_view key : {"file_root", "pillar_root"}) {
    List roots = listify(overrides.take(key));
    for (Value& root : roots) root = path::absolute(str(root));
    if (!roots.empty()) overrides.set(fmt::format("{}s", key), Dict{{"base", std::move(roots)}});
  }
  if (settings.get("local").truthy()) overrides.set("file_client", "local");
  overrides.set("__cli", "salt-call");
  return overrides;
}

log::Level level_of(const Value& name) {
  const std::optional<log::Level> level = log::parse_level(str(name));
  if (!level) fail(Fault::Config, "invalid log level: {}", repr(name));
  return *level;
}

void start_logging(const Dict& options) {
  const auto text = [&](std::string_view key) { return str(options.get(key)); };
  log::set_console({level_of(options.get("log_level")), text("log_fmt_console"), text("log_datefmt")});
  // -l debug can show secrets, so it does not carry over to the file unless that is asked for.
  const Value file_level = options.get("log_level_logfile");
  log::set_file({file_level.is_none() ? log::Level::Warning : level_of(file_level), text("log_fmt_logfile"),
                 text("log_datefmt_logfile")},
                text("log_file"));
}

void become_user(Dict& options) {
  const std::string name = str(options.get("user"));
  if (name == "root" && geteuid() == 0) return;
  const std::optional<host::User> user = name == "root" ? host::user_with_id(geteuid()) : host::user_named(name);
  if (!user) fail(Fault::Config, "User not found: \"{}\"", name);
  options.set("user", user->name);
  if (user->uid == geteuid()) return;
  if (initgroups(name.c_str(), user->gid) != 0 || setgid(user->gid) != 0 || setuid(user->uid) != 0) {
    fail(Fault::Config, "Salt configured to run as user \"{}\" but unable to switch.", name);
  }
  setenv("HOME", user->home.c_str(), 1);
  setenv("SHELL", user->shell.c_str(), 1);
  for (const char* variable : {"USER", "LOGNAME"}) setenv(variable, name.c_str(), 1);
}

}  // namespace

CommandLine read_call_command_line(const Strings& arguments) {
  CommandLine line = parse_command_line(kOptions, arguments);
  if (line.settings.contains("args_stdin")) {
    Strings all = arguments;
    const std::string input = host::read_file("/dev/stdin");
    for (const std::string_view word : split_lines(input)) all.emplace_back(word);
    line = parse_command_line(kOptions, all);
  }
  for (const auto& [key, value] : saltfile_settings(line.settings)) line.settings.ensure(key, value);
  return line;
}

std::string call_help(std::string_view program) {
  return fmt::format(
      "Usage: {0} [options] <function> [arguments]\n\n"
      "Runs one function on this machine, such as state.apply or grains.items.\n"
      "`{0} --doc MODULE` describes a module's functions, and `{0} FUNCTION --help` one of them.\n\n"
      "Options:\n{1}",
      program, describe_options(kOptions));
}

Dict prepare_call(const Dict& settings) {
  if (settings.contains("log_level")) log::set_console({level_of(settings.at("log_level"))});
  Dict options = load_minion_config(config_path(settings), config_overrides(settings), host::generate_minion_id);
  start_logging(options);
  refuse_unsupported_options(options);
  become_user(options);
  options.set("color",
              settings.get("force_color").truthy() ||
                  (!settings.get("no_color").truthy() &&
                   options.get("color", isatty(STDOUT_FILENO) == 1 && !options.contains("output_file")).truthy()));
  return options;
}

}  // namespace brine::cli
