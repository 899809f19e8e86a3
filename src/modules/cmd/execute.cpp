#include "modules/cmd/execute.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/charset.h"
#include "base/digest.h"
#include "base/log.h"
#include "base/shell.h"
#include "base/utf8.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/answers.h"
#include "modules/arguments.h"
#include "pillar/pillar.h"
#include "value/order.h"

namespace brine::cmd {
namespace {

using Variables = std::map<std::string, std::string>;

// LC_ALL is left alone, so that a site can still choose a locale for everything.
constexpr const char* kLocaleVariables[] = {
    "LC_CTYPE", "LC_NUMERIC", "LC_TIME",      "LC_COLLATE",     "LC_MONETARY",       "LC_MESSAGES", "LC_PAPER",
    "LC_NAME",  "LC_ADDRESS", "LC_TELEPHONE", "LC_MEASUREMENT", "LC_IDENTIFICATION", "LANGUAGE"};

bool is_published(const Args& args) { return args.flag("__pub_jid"); }

std::string choose_shell(const Args& args) {
  const char* inherited = std::getenv("SHELL");
  std::string shell = args.flag("shell") ? args.text("shell") : inherited && *inherited ? inherited : "/bin/sh";
  if (!host::is_file(shell) || access(shell.c_str(), X_OK) != 0) {
    fail_for("shell", fmt::format("The shell {} is not available", shell));
  }
  return shell;
}

// cmd_blacklist_glob and cmd_whitelist_glob limit what may be asked for directly.
void check_permitted(Context& context, const Value& command) {
  const std::string line = join(to_strings(command), " ");
  const auto matches = [&](const Value& globs) {
    const Strings patterns = to_strings(globs);
    return std::any_of(patterns.begin(), patterns.end(),
                       [&](const auto& pattern) { return glob_match(pattern, line); });
  };
  const Value allowed = context.call("config.get", {"cmd_whitelist_glob", List()});
  if (matches(context.call("config.get", {"cmd_blacklist_glob", List()})) || (allowed.truthy() && !matches(allowed))) {
    fail(Fault::Command, "The shell command \"{}\" is not permitted", command);
  }
}

Variables read_login_environment(const std::string& user, const std::string& shell) {
  if (geteuid() != 0) return {};  // su would ask for a password.
  // Profiles may print things of their own.
  const std::string marker = hex_encode(random_bytes(16));
  const std::string script = fmt::format("printf {0}; /usr/bin/env -0; printf {0}", marker);
  const host::Finished done = host::run(
      {.argv = {host::which("su").value_or("su"), "-s", shell, "-c", script, "-l", "--", user}, .timeout_seconds = 10});
  const Views parts = split(done.out, marker);
  if (parts.size() != 3) {
    log::error("Environment could not be retrieved for user '{}': {}", user, trim(done.err));
    return {};
  }
  Variables variables;
  for (const std::string_view entry : split(parts[1], {"\0", 1})) {
    if (const Partition variable = partition(entry, "="); variable.found)
      variables.emplace(variable.before, variable.after);
  }
  return variables;
}

struct LoginEnvironments {
  std::map<std::pair<std::string, std::string>, Variables> by_user_and_shell;
};

// A login takes far longer than most guards do, so within a state run it is repeated only after a change.
const Variables& login_environment(Context& context, const std::string& user, const std::string& shell) {
  auto& known = until_a_change<LoginEnvironments>(context);
  const auto [entry, is_new] = known.by_user_and_shell.try_emplace({user, shell});
  if (is_new) entry->second = read_login_environment(user, shell);
  return entry->second;
}

Variables environment_for(Context& context, const Args& args, const std::optional<host::User>& user,
                          const std::string& shell) {
  Variables variables = variables_in(args["env"]);
  if (user) {
    const Variables& login = login_environment(context, user->name, shell);
    variables.insert(login.begin(), login.end());
    variables["USER"] = user->name;
    variables["HOME"] = user->home;
  }
  if (args["reset_system_locale"].is_true()) {
    for (const char* name : kLocaleVariables) variables.emplace(name, "C");
  }
  if (!args.flag("clean_env")) {
    Variables inherited = host::environment();
    inherited.erase("NOTIFY_SOCKET");  // Or systemd would take the command's messages for ours.
    variables.merge(inherited);
  }
  if (args.flag("prepend_path")) {
    const std::string rest = variables.contains("PATH") ? variables["PATH"] : "/bin:/usr/bin";
    variables["PATH"] = args.text("prepend_path") + ":" + rest;
  }
  return variables;
}

std::string working_directory(Context& context, const Args& args, const std::optional<host::User>& user,
                              bool is_template) {
  if (!args.flag("cwd")) {
    const std::string home = user ? user->home : path::expand_user("~");
    return host::is_directory(home) && access(home.c_str(), R_OK) == 0 ? home : "/";
  }
  std::string folder = is_template ? render(context, args, make_source("<cwd>", args.text("cwd"))) : args.text("cwd");
  if (!path::is_absolute(folder) || !host::is_directory(folder)) {
    fail_for("cwd", fmt::format("Specified cwd '{}' either not absolute or does not exist", folder));
  }
  return folder;
}

std::optional<mode_t> parse_umask(const Args& args) {
  if (args["umask"].is_none()) return std::nullopt;
  const std::optional<int64_t> mask = parse_int(args.text("umask"), 8);
  if (!mask || *mask < 0 || *mask > 0777) fail_for("umask", fmt::format("Invalid umask: '{}'", args["umask"]));
  if (*mask == 0) fail_for("umask", "Zero umask is not allowed.");
  return *mask;
}

Strings words_of(const Invocation& invocation, const std::string& shell) {
  const Value& command = invocation.command;
  if (!invocation.through_shell) return command.is_sequence() ? to_strings(command) : shell::split(str(command));
  Strings words = to_strings(command);
  words.insert(words.begin(), {shell, "-c"});
  return words;
}

host::Command prepare(Context& context, const Args& args, const Invocation& invocation) {
  const std::string shell = choose_shell(args);
  host::Command command{.argv = words_of(invocation, shell), .inherit_env = false};
  std::optional<host::User> user;
  if (!invocation.as_caller) {
    command.user = user_to_run_as(context, args);
    if (command.user) user = host::user_named(*command.user);
    if (command.user && !user) {
      fail_for("runas", fmt::format("User '{}' is not available", *command.user));
    }
    if (args.flag("group")) command.group = args.text("group");
    if (command.group && !host::group_named(*command.group)) {
      fail_for("group", fmt::format("Group '{}' is not available", *command.group));
    }
  }
  command.cwd = working_directory(context, args, user, invocation.is_template);
  command.env = environment_for(context, args, user, shell);
  command.umask = parse_umask(args);
  if (!args["stdin"].is_none()) {
    const std::string input = str(args["stdin"]);
    command.input = args.flag("stdin_raw_newlines") ? input : replace_all(input, "\\n", "\n");
  }
  if (args.flag("timeout")) command.timeout_seconds = args.number("timeout");
  command.merge_stderr = invocation.merge_stderr;
  command.on_terminal = args.flag("use_vt");
  return command;
}

std::string decode_output(const Args& args, std::string text) {
  try {
    if (args.flag("output_encoding")) text = charset::decode(text, args.text("output_encoding"));
  } catch (const Error& error) {
    log::error("Failed to decode a command's output: {}", error.message());  // It has run, so its result must stand.
  }
  return utf8::replace_invalid(args.flag("rstrip") && !args.flag("use_vt") ? trim_right(text) : text);
}

// What else, besides a status of 0, counts as success.
class SuccessRule {
 public:
  explicit SuccessRule(const Args& args)
      : in_out_(comma_list(args["success_stdout"])), in_err_(comma_list(args["success_stderr"])) {
    for (const std::string& text : comma_list(args["success_retcodes"])) {
      const std::optional<int64_t> status = parse_int(text);
      if (!status) Args::reject("success_retcodes", "success_retcodes must be a list of integers");
      statuses_.push_back(*status);
    }
  }

  bool holds_for(const Result& result) const {
    return std::ranges::contains(statuses_, result.retcode) || has_any(result.out, in_out_) ||
           has_any(result.err, in_err_);
  }

 private:
  static bool has_any(std::string_view text, const Strings& parts) {
    return std::any_of(parts.begin(), parts.end(), [&](const std::string& part) { return contains(text, part); });
  }

  Strings in_out_, in_err_;
  std::vector<int64_t> statuses_;
};

// Only the first word is ever logged: the others may be secrets.
std::string program_name(const Value& command) {
  const std::string line = join(to_strings(command), " ");
  const std::string_view words = trim(line);
  return std::string(words.substr(0, words.find_first_of(kWhitespace)));
}

void log_result(const Args& args, const Value& command, const Result& result, log::Level level) {
  if (result.retcode != 0 && !args.flag("ignore_retcode")) {
    level = std::max(level, log::Level::Error);
    log::error("Command '{}' failed with return code: {}", program_name(command), *result.retcode);
  }
  if (!log::enabled(level)) return;
  const Value& filter = args["log_callback"];
  const auto filtered = [&](const std::string& text) {
    return filter.is_object() ? str(filter.as_object().call({{text}})) : text;
  };
  if (!result.out.empty()) log::write(level, "stdout: " + filtered(result.out));
  if (!result.err.empty()) log::write(level, "stderr: " + filtered(result.err));
  if (result.retcode != 0) log::write(level, fmt::format("retcode: {}", *result.retcode));
}

}  // namespace

std::string render(Context& context, const Args& args, SourceRef source, Dict variables, std::string_view saltenv) {
  Context scope = context;
  const Value& overrides = args[args.flag("pillar_override") ? "pillar_override" : "pillar"];
  if (overrides.truthy() && !overrides.is_dict()) Args::reject("pillar", "'pillar' must be a dict");
  if (args.flag("pillarenv")) {
    scope.opts = Dict(context.opts.as_dict());
    scope.opts.as_dict().set("pillarenv", args.text("pillarenv"));
  }
  if (args.flag("pillarenv") || overrides.truthy())
    scope.pillar = deferred_pillar(scope, overrides.truthy() ? overrides.as_dict() : Dict());
  return scope.renderer.render_text(
      scope, args.text("template"), std::move(source), std::move(variables),
      saltenv.empty() ? args.optional_text("saltenv").value_or(context.saltenv()) : std::string(saltenv));
}

bool wants_shell(const Context& context, const Args& args) {
  if (!args["python_shell"].is_none()) return args.flag("python_shell");
  return is_published(args) || context.option("cmd_safe").is_false();
}

std::optional<std::string> user_to_run_as(const Context& context, const Args& args) {
  const Value user = args["runas"].is_none() && context.state ? context.state->low().get("runas") : args["runas"];
  if (!user.truthy()) return std::nullopt;
  return str(user);
}

Result execute(Context& context, const Args& args, Invocation invocation) {
  invocation.is_template &= args.flag("template");
  invocation.through_shell |= args.flag("use_vt") && !invocation.command.is_sequence();
  if (invocation.is_template)
    invocation.command = render(context, args, make_source("<command>", str(invocation.command)));
  if (is_published(args)) check_permitted(context, invocation.command);
  const host::Command command = prepare(context, args, invocation);
  const SuccessRule success(args);
  if (args.flag("log_callback") && !args["log_callback"].is_object())
    Args::reject("log_callback", "'log_callback' must be a Python function");

  const log::Level level = log::parse_level(ascii_lower(str(args["output_loglevel"]))).value_or(log::Level::Info);
  const bool quiet = level == log::Level::Quiet;
  if (!quiet) {
    log::info("Executing command '{}' {}in directory '{}'", program_name(invocation.command),
              command.user ? fmt::format("as user '{}' ", *command.user) : "", *command.cwd);
  }
  context.retcode() = 0;
  host::Finished done;
  try {
    if (invocation.in_background) return {.pid = host::start_detached(command)};
    done = host::run(command);
  } catch (const Error& error) {
    fail(Fault::Command, "Unable to run command '{}' with the context '{{'cwd': {}, 'shell': {}}}', reason: {}",
         quiet ? "REDACTED" : repr(Value::list_of(command.argv)), repr(*command.cwd), Value(invocation.through_shell),
         error.message());
  }

  Result result{done.pid, done.status, decode_output(args, std::move(done.out)),
                decode_output(args, std::move(done.err))};
  if (done.timed_out) {
    const Value shown = invocation.through_shell ? invocation.command : Value::list_of(command.argv);
    result = {done.pid, 1, fmt::format("{} : Timed out after {} seconds", shown, args["timeout"])};
  } else if (success.holds_for(result)) {
    result.retcode = 0;
  }
  if (!args.flag("ignore_retcode")) context.retcode() = *result.retcode;
  if (args.flag("hide_output")) result.out = result.err = "";
  if (!quiet) log_result(args, invocation.command, result, level);
  return result;
}

}  // namespace brine::cmd
