#include "cli/program.h"

#include <sysexits.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "cli/manual.h"
#include "cli/printer.h"
#include "codec/yaml.h"
#include "config/config_files.h"
#include "config/options.h"
#include "host/files.h"
#include "host/minion_id.h"
#include "host/path.h"
#include "minion/process.h"
#include "modules/versions.h"
#include "value/order.h"

namespace brine::cli {
namespace {

constexpr Option kCommon[] = {
    {"help", "-h --help", "", "Show this text."},
    {"help_as", "--help-as", "FORM", "Print a manual page (man), or the completion for a shell (bash or zsh)."},
    {"version", "--version", "", "Show the version."},
    {"versions_report", "-V --versions-report", "", "Show the versions of Brine, its libraries and the system."},
    {"config_dir", "-c --config-dir", "DIR", "Read the config from DIR. Default: /etc/salt."},
    {"saltfile", "--saltfile", "FILE", "Read options from FILE. Default: ./Saltfile, then ~/.salt/Saltfile."},
    {"hard_crash", "--hard-crash", "", kNoEffect},
};

constexpr Option kOutput[] = {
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
};

constexpr Option kLog[] = {
    {"log_level", "-l --log-level", "LEVEL",
     "What to log to standard error: quiet, critical, error, warning, info, profile, debug, trace, garbage or all. "
     "From debug on, the log shows rendered files and so may hold secrets."},
    {"log_file", "--log-file", "FILE", "Log to FILE, instead of one in /var/log/salt."},
    {"log_level_logfile", "--log-file-level", "LEVEL", "What to log to that file."},
};

constexpr Option kArguments[] = {
    {"args_stdin", "--args-stdin", "", "Read more options and arguments from standard input, one on each line."},
    {"no_parse", "--no-parse", "KEY,...", "Keep the values of these keyword arguments as text."},
};

constexpr Option kTargets[] = {
    {"pcre", "-E --pcre", "", "The target is a regular expression for the id."},
    {"list", "-L --list", "", "The target is a list of ids, with commas."},
    {"grain", "-G --grain", "", "The target is a grain and a glob, such as os:Debian."},
    {"grain_pcre", "-P --grain-pcre", "", "The target is a grain and a regular expression."},
    {"nodegroup", "-N --nodegroup", "", "The target is a nodegroup."},
    {"compound", "-C --compound", "", "The target is a compound one, such as 'web* and G@os:Debian'."},
    {"pillar", "-I --pillar", "", "The target is a pillar key and a glob."},
    {"pillar_pcre", "-J --pillar-pcre", "", "The target is a pillar key and a regular expression."},
    {"ipcidr", "-S --ipcidr", "", "The target is a subnet or an address."},
    {"delimiter", "--delimiter", "TEXT", "What separates the levels of a grain or a pillar key. Default: a colon."},
    {"timeout", "-t --timeout", "SECONDS",
     "How long a minion may be out of reach before it counts as lost. One that is running the job is always waited "
     "for."},
    {"range", "-R --range", "", kLacking},
    {"hosts", "-H --hosts", "", kLacking},
};

constexpr Option kLogin[] = {
    {"eauth", "-a --auth --eauth --external-auth", "NAME",
     "Log in by pam or file, and do only what `external_auth` allows."},
    {"mktoken", "-T --make-token", "", "Keep the token in `token_file`, so that later commands need no password."},
    {"username", "--username", "NAME", "Log in under this name, without being asked."},
    {"password", "--password", "TEXT", "Likewise the password. Other users can see it in the list of processes."},
};

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value && *value ? std::optional<std::string>(value) : std::nullopt;
}

std::vector<Option> options_of(const Program& program) {
  std::vector<Option> all(std::begin(kCommon), std::end(kCommon));
  for (const std::span<const Option> group : program.options) {
    for (Option option : group) {
      const std::string_view first_flag = partition(option.flags, " ").before;
      const auto has_that_flag = [&](const Option& other) { return partition(other.flags, " ").before == first_flag; };
      if (std::ranges::any_of(all, has_that_flag)) option.flags = partition(option.flags, " ").after;
      all.push_back(option);
    }
  }
  return all;
}

Dict saltfile_settings(const Program& program, const Dict& settings) {
  std::optional<std::string> path =
      settings.contains("saltfile") ? str(settings.at("saltfile")) : environment_variable("SALT_SALTFILE");
  for (const std::string& candidate : {std::string("Saltfile"), path::expand_user("~/.salt/Saltfile")}) {
    if (!path && host::is_file(candidate)) path = candidate;
  }
  const Value section = path ? read_config_file(*path).get(fmt::format("salt{}", program.suffix)) : Value();
  return section.is_dict() ? section.as_dict() : Dict();
}

// With the Saltfile's settings under those of the command line.
CommandLine read_command_line(const Program& program, Strings arguments) {
  const std::vector<Option> options = options_of(program);
  try {
    CommandLine line = parse_command_line(options, arguments);
    if (line.settings.contains("args_stdin")) {
      const std::string input = host::read_file("/dev/stdin");
      for (const std::string_view word : split_lines(input)) arguments.emplace_back(word);
      line = parse_command_line(options, arguments);
    }
    for (const auto& [key, value] : saltfile_settings(program, line.settings)) line.settings.ensure(key, value);
    return line;
  } catch (const Error& error) {
    throw UsageError(error.describe());
  }
}

int dispatch(const Invocation& call) {
  if (call.has("help") && (call.words.empty() || call.program.suffix != "-call")) return print(call.help());
  if (call.has("help_as"))
    return print(help_as(str(call.settings.at("help_as")), call.name, call.program, options_of(call.program)) + '\n');
  if (call.has("version")) return print(version_line(call.name));
  if (call.has("versions_report")) return print(versions_report());
  for (const Option& option : options_of(call.program)) {
    if (option.help == kLacking && call.settings.contains(option.key)) {
      fail(Fault::Unsupported, "Brine does not support the option {}", split_words(option.flags).back());
    }
  }
  return call.program.run(call);
}

}  // namespace

std::span<const Option> output_options() { return kOutput; }
std::span<const Option> log_options() { return kLog; }
std::span<const Option> argument_options() { return kArguments; }
std::span<const Option> target_options() { return kTargets; }
std::span<const Option> login_options() { return kLogin; }

double Invocation::number(std::string_view key, double fallback) const {
  const std::optional<double> value = settings.contains(key) ? parse_float(str(settings.at(key))) : fallback;
  if (!(value >= 0))
    throw UsageError(fmt::format("--{} needs a number that is not negative", replace_all(key, "_", "-")));
  return *value;
}

std::string Invocation::help() const {
  return fmt::format("Usage: {} {}\n\n{}\n\nOptions:\n{}", name, program.usage, program.summary,
                     describe_options(options_of(program)));
}

std::string Invocation::config_path(std::string_view role) const {
  if (has("config_dir")) return path::absolute(path::join(str(settings.at("config_dir")), role));
  return environment_variable(fmt::format("SALT_{}_CONFIG", ascii_upper(role)))
      .value_or(path::join(environment_variable("SALT_CONFIG_DIR").value_or("/etc/salt"), role));
}

Dict root_overrides(const Dict& settings) {
  Dict overrides;
  for (const std::string_view key : {"file_root", "pillar_root"}) {
    List roots = listify(settings.get(key));
    for (Value& root : roots) root = path::absolute(str(root));
    if (!roots.empty()) overrides.set(fmt::format("{}s", key), Dict{{"base", std::move(roots)}});
  }
  return overrides;
}

Dict Invocation::load_config(Dict overrides) const {
  for (const std::span<const Option> group : {output_options(), log_options(), argument_options()}) {
    for (const Option& option : group) {
      if (settings.contains(option.key)) overrides.set(option.key, settings.at(option.key));
    }
  }
  for (const std::string_view key : {"output_indent", "state_verbose"}) {
    if (Value* value = overrides.find(key); value && value->is_str()) *value = yaml::load_argument(value->as_str());
  }
  for (const std::string_view key : {"cachedir", "log_file", "pidfile"}) {
    if (Value* value = overrides.find(key); value && !contains(str(*value), "://"))
      *value = path::absolute(str(*value));
  }
  overrides.set("__cli", fmt::format("salt{}", program.suffix));
  if (const std::optional<log::Level> level = log::parse_level(str(settings.get("log_level"))))
    log::set_console({*level});

  Dict options = program.config == "master"
                     ? load_master_config(config_path(program.config), overrides)
                     : load_minion_config(config_path(program.config), overrides, host::generate_minion_id);
  start_logging(options);
  refuse_unsupported_options(options);
  options.set("color",
              has("force_color") ||
                  (!has("no_color") &&
                   options.get("color", isatty(STDOUT_FILENO) == 1 && !options.contains("output_file")).truthy()));
  return options;
}

int run_program(const Program& program, std::string_view name, const Strings& arguments) {
  try {
    return dispatch({read_command_line(program, arguments), program, std::string(name)});
  } catch (const UsageError& error) {
    return complain(fmt::format("Usage: {0} {1}\n\n{0}: error: {2}", name, program.usage, error.message()), EX_USAGE);
  } catch (const Error& error) {
    return complain(fmt::format("{}: error: {}", name, error.describe()));
  } catch (const std::exception& error) {
    return complain(fmt::format("{}: internal error: {}", name, error.what()), EX_SOFTWARE);
  }
}

}  // namespace brine::cli
