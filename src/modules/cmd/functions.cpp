// The cmd execution module.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/regex.h"
#include "base/shell.h"
#include "func/registry.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/arguments.h"
#include "modules/cmd/execute.h"
#include "modules/cmd/params.h"
#include "modules/file/fetch.h"
#include "value/order.h"

namespace brine {
namespace cmd {
namespace {

Invocation invocation_of(const Context& context, const Args& args) {
  return {.command = args["cmd"],
          .through_shell = wants_shell(context, args),
          .merge_stderr = args.flag("redirect_stderr"),
          .in_background = args.flag("bg"),
          .is_template = true};
}

Result run_command(Context& context, const Args& args) { return execute(context, args, invocation_of(context, args)); }

Value output_or_failure(const Args& args, const Result& result) {
  if (result.retcode.value_or(0) != 0 && args.flag("raise_err") && !args.flag("ignore_retcode")) {
    fail(Fault::Command, "{}", result.out);
  }
  return result.out;
}

Value run_in_shell(Context& context, const Args& args) {
  Invocation invocation = invocation_of(context, args);
  invocation.through_shell |= args["python_shell"].is_none();
  return output_or_failure(args, execute(context, args, invocation));
}

Value run_in_background(Context& context, const Args& args) {
  Invocation invocation = invocation_of(context, args);
  invocation.in_background = true;
  return Dict{{"pid", execute(context, args, invocation).pid}};
}

// Takes the root, the folders to bind, "--", and then chroot's own arguments. The mounts end with their namespace.
constexpr std::string_view kEnterRoot = R"(root=$1; shift
while [ "$1" != -- ]; do mkdir -p -- "$root/$1" && mount --rbind -- "$1" "$root/$1" || exit; shift; done
shift; exec chroot "$@")";

Value run_in_root(Context& context, const Args& args) {
  const std::string root = args.text("root");
  if (!host::is_directory(root)) Args::reject("root", fmt::format("The root '{}' is not a directory", root));
  List words = {"unshare", "--mount", "/bin/sh", "-c", kEnterRoot, "sh", root, "/dev", "/proc", "/sys"};
  for (const std::string& folder : to_strings(args["binds"])) words.emplace_back(path::absolute(folder));
  words.emplace_back("--");
  if (const std::optional<std::string> user = user_to_run_as(context, args)) {
    words.emplace_back(fmt::format("--userspec={}:{}", *user, args.optional_text("group").value_or("")));
  }
  std::string line = join(to_strings(args["cmd"]), " ");
  if (args.flag("template")) line = render(context, args, make_source("<command>", line));
  words.insert(words.end(), {"--", root, host::is_file(root + "/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", line});
  return execute(context, args, {.command = words, .in_background = args.flag("bg"), .as_caller = true}).to_value();
}

void write_program(Context& context, const Args& args, const host::TemporaryFile& file, std::string_view text) {
  host::Permissions permissions{.mode = 0500};
  if (const std::optional<std::string> name = user_to_run_as(context, args)) {
    if (const std::optional<host::User> user = host::user_named(*name)) permissions.uid = user->uid;
  }
  host::write_file(file.path(), text, permissions);
}

std::optional<std::string> script_text(Context& context, const Args& args) {
  const std::string source = args.text("source");
  const std::string saltenv = args.optional_text("saltenv").value_or(context.saltenv());
  const std::optional<std::string> fetched = file::fetch(context, source, saltenv);
  if (!fetched) return std::nullopt;
  std::string text = host::read_file(*fetched);
  if (!args.flag("template")) return text;
  Dict variables = user_keywords(args.extra());
  if (const Value more = variables.take("context").value_or(Value()); more.is_dict()) variables.update(more.as_dict());
  const std::optional<SaltUrl> url = SaltUrl::parse(source, saltenv);
  return render(context, args, make_source(*fetched, std::move(text), url ? url->path : ""), std::move(variables),
                url ? url->saltenv : saltenv);
}

Value script(Context& context, const Args& args) {
  const std::optional<std::string> text = script_text(context, args);
  if (!text) {
    context.retcode() = 1;
    return Dict{{"pid", 0}, {"retcode", 1}, {"stdout", ""}, {"stderr", ""}, {"cache_error", true}};
  }
  const std::string name = path::basename(partition(args.text("source"), "?").before);
  const size_t dot = name.rfind('.');
  const host::TemporaryFile file(args.optional_text("cwd").value_or(""),
                                 dot == std::string::npos ? "" : name.substr(dot));
  write_program(context, args, file, *text);

  const Value& given = args["args"];
  Strings words = given.is_str() ? shell::split(given.as_str()) : to_strings(given);
  // The shell never sees arguments. It is only there for a script that has no #! line.
  const bool through_shell = words.empty() && wants_shell(context, args);
  words.insert(words.begin(), through_shell ? shell::quote(file.path()) : file.path());
  const Invocation invocation{Value::list_of(words), through_shell, args.flag("redirect_stderr"), args.flag("bg")};
  if (!invocation.in_background) return execute(context, args, invocation).to_value();
  // The file must outlive this call, so the background job takes it over under another name.
  const std::string kept = file.path() + ".bg";
  if (link(file.path().c_str(), kept.c_str()) != 0) fail_errno(kept);
  words[0] = kept;
  words.insert(words.begin(), {"/bin/sh", "-c", R"("$0" "$@"; rm -f -- "$0")"});
  return execute(context, args, {.command = Value::list_of(words), .in_background = true}).to_value();
}

Value write_to_terminal(Context&, const Args& args) {
  const std::string device = args.text("device");
  if (!Regex(R"(tty\w*|pts\d+)").full_match(device)) return Dict{{"Error", "The specified device is not a valid TTY"}};
  const std::string path = "/dev/" + replace_all(device, "pts", "pts/");
  try {
    host::write_fully(host::open_file(path, O_WRONLY | O_NOCTTY), args.text("echo"), path);
  } catch (const Error&) {
    return Dict{{"Error", fmt::format("Echoing to {} returned error", path)}};
  }
  return Dict{{"Success", fmt::format("Message was successfully echoed to {}", path)}};
}

Value describe_interpreter(Context&, const Args& args) {
  const std::string name = args.text("shell");
  if (!std::ranges::count(split_words("bash zsh tcsh perl python ruby php"), name))
    return Dict{{"error", fmt::format("Brine does not know how to get the version number for {}", name)},
                {"installed", {}}};
  const std::optional<std::string> path = host::which(name);
  if (!path) return Dict{{"error", fmt::format("Unable to run command '{}'", name)}, {"installed", false}};
  const std::string banner = host::run({.argv = {*path, "--version"}, .timeout_seconds = 10, .merge_stderr = true}).out;
  const std::optional<Regex::Match> version = Regex(R"((\d+\.\d+(?:\.\d+)?)(?:\(\d+\))?[^\s)]*)").search(banner);
  if (!version) return Dict{{"error", "It printed no version"}, {"installed", {}}, {"stdout", banner}};
  return Dict{{"installed", true}, {"path", *path}, {"version_raw", version->group(0)}, {"version", version->group(1)}};
}

Result run_code(Context& context, const Args& args) {
  const host::TemporaryFile file;
  write_program(context, args, file, args.text("code"));
  List words = listify(args["args"]);
  words.insert(words.begin(), {args["lang"], file.path()});
  return execute(context, args, {.command = words, .merge_stderr = args.flag("redirect_stderr")});
}

Value first_program(Context&, const Args& args) {
  for (const std::string& name : to_strings(args["cmds"])) {
    if (const std::optional<std::string> path = host::which(name)) return *path;
  }
  return {};
}

Value login_shells(Context&, const Args&) {
  List shells;
  const std::string text = host::try_read_file("/etc/shells").value_or("");
  for (const std::string_view line : split_lines(text)) {
    if (!trim(line).empty() && !trim(line).starts_with('#')) shells.emplace_back(trim(line));
  }
  return shells;
}

constexpr Param kMore{"**kwargs", "Any option of the other cmd functions."};
constexpr Param kMerged{"redirect_stderr=True", "Merge its standard error into its output."};
constexpr Param kSource{"source", "The script: a salt://, http(s):// or ftp:// URL, or a path."};
constexpr Param kScriptArgs{"args=None", "Its arguments, as a list or a line that is split as a shell would."};
constexpr Param kScriptMore{"**kwargs", "Further options, and variables for the template."};
constexpr Param kLang{"lang", "The interpreter."};
constexpr Param kCode{"code", "The program's text."};
constexpr Param kCodeArgs{"args=None", "One argument for the program, or a list of them."};

// Salt gives each function the same parameters in a slightly different order, and callers pass them by position.
// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"cmd.run",
     "Run a command and return its output.",
     {kCmd, kCwd, kStdin, kRunas, kGroup, kShell, kPythonShell, kEnv, kCleanEnv, kTemplate, kRstrip, kUmask,
      kOutputEncoding, kOutputLoglevel, kLogCallback, kHideOutput, kTimeout, kResetLocale, kIgnoreRetcode, kSaltenv,
      kUseVt, kMerged, kBg, kPassword, kEncodedCmd, kRaiseErr, kPrependPath, kSuccessRetcodes, kSuccessStdout,
      kSuccessStderr, kMore},
     [](Context& context, const Args& args) { return output_or_failure(args, run_command(context, args)); },
     kOptions},
    {"cmd.shell",
     "Run a command through the shell and return its output.",
     {kCmd, kCwd, kStdin, kRunas, kGroup, kShell, kEnv, kCleanEnv, kTemplate, kRstrip, kUmask, kOutputEncoding,
      kOutputLoglevel, kLogCallback, kHideOutput, kTimeout, kResetLocale, kIgnoreRetcode, kSaltenv, kUseVt, kBg,
      kPassword, kPrependPath, kSuccessRetcodes, kSuccessStdout, kSuccessStderr, kMore, kMerged, kRaiseErr},
     run_in_shell,
     kOptions},
    {"cmd.run_stdout",
     "Run a command and return only its standard output.",
     {kCmd, kCwd, kStdin, kRunas, kGroup, kShell, kPythonShell, kEnv, kCleanEnv, kTemplate, kRstrip, kUmask,
      kOutputEncoding, kOutputLoglevel, kLogCallback, kHideOutput, kTimeout, kResetLocale, kIgnoreRetcode, kSaltenv,
      kUseVt, kPassword, kPrependPath, kSuccessRetcodes, kSuccessStdout, kSuccessStderr, kMore},
     [](Context& context, const Args& args) -> Value { return run_command(context, args).out; },
     kOptions},
    {"cmd.run_stderr",
     "Run a command and return only its standard error.",
     {kCmd, kCwd, kStdin, kRunas, kGroup, kShell, kPythonShell, kEnv, kCleanEnv, kTemplate, kRstrip, kUmask,
      kOutputEncoding, kOutputLoglevel, kLogCallback, kHideOutput, kTimeout, kResetLocale, kIgnoreRetcode, kSaltenv,
      kUseVt, kPassword, kPrependPath, kSuccessRetcodes, kSuccessStdout, kSuccessStderr, kMore},
     [](Context& context, const Args& args) -> Value { return run_command(context, args).err; },
     kOptions},
    {"cmd.run_all",
     "Run a command and return its pid, retcode, stdout and stderr.",
     {kCmd, kCwd, kStdin, kRunas, kGroup, kShell, kPythonShell, kEnv, kCleanEnv, kTemplate, kRstrip, kUmask,
      kOutputEncoding, kOutputLoglevel, kLogCallback, kHideOutput, kTimeout, kResetLocale, kIgnoreRetcode, kSaltenv,
      kUseVt, kRedirectStderr, kPassword, kEncodedCmd, kPrependPath, kSuccessRetcodes, kSuccessStdout, kSuccessStderr,
      kMore},
     [](Context& context, const Args& args) { return run_command(context, args).to_value(); },
     kOptions},
    {"cmd.retcode",
     "Run a command and return its exit status.",
     {kCmd, kCwd, kStdin, kRunas, kGroup, kShell, kPythonShell, kEnv, kCleanEnv, kTemplate, kUmask, kOutputEncoding,
      kOutputLoglevel, kLogCallback, kTimeout, kResetLocale, kIgnoreRetcode, kSaltenv, kUseVt, kPassword,
      kSuccessRetcodes, kSuccessStdout, kSuccessStderr, kMore, kMerged},
     [](Context& context, const Args& args) -> Value { return run_command(context, args).retcode; },
     kOptions},
    {"cmd.run_bg",
     "Start a command and return its pid without waiting.",
     {kCmd, kCwd, kRunas, kGroup, kShell, kPythonShell, kEnv, kCleanEnv, kTemplate, kUmask, kTimeout, kOutputEncoding,
      kOutputLoglevel, kLogCallback, kResetLocale, kIgnoreRetcode, kSaltenv, kPassword, kPrependPath, kSuccessRetcodes,
      kSuccessStdout, kSuccessStderr, kMore},
     run_in_background,
     kOptions},
    {"cmd.run_chroot",
     "Run a command in another root, with /dev, /proc and /sys mounted, as cmd.run_all does.",
     {{"root", "The folder to run it in."}, kCmd, kCwd, kStdin, kRunas, kGroup, kShell,
      {"python_shell=True", "The root's shell is always used.", Support::NoEffect}, kBinds, kEnv, kCleanEnv, kTemplate,
      kRstrip, kUmask, kOutputEncoding, {"output_loglevel='quiet'", "The level to log its output at."}, kLogCallback,
      kHideOutput, kTimeout, kResetLocale, kIgnoreRetcode, kSaltenv, kUseVt, kBg, kSuccessRetcodes, kSuccessStdout,
      kSuccessStderr, kMore},
     run_in_root,
     kOptions},
    {"cmd.script",
     "Fetch a script and run it, as cmd.run_all does.",
     {kSource, kScriptArgs, kCwd, kStdin, kRunas, kGroup, kShell, kPythonShell, kEnv, kTemplate, kUmask,
      kOutputEncoding, kOutputLoglevel, kLogCallback, kHideOutput, kTimeout, kResetLocale, kSaltenv, kUseVt, kBg,
      kPassword, kSuccessRetcodes, kSuccessStdout, kSuccessStderr, kScriptMore},
     script,
     kOptions},
    {"cmd.script_retcode",
     "Fetch a script, run it and return its exit status.",
     {kSource, kScriptArgs, kCwd, kStdin, kRunas, kGroup, kShell, kPythonShell, kEnv,
      {"template='jinja'", "Render the script with this engine first."}, kUmask, kTimeout, kResetLocale, kSaltenv,
      kOutputEncoding, kOutputLoglevel, kLogCallback, kUseVt, kPassword, kSuccessRetcodes, kSuccessStdout,
      kSuccessStderr, kScriptMore},
     [](Context& context, const Args& args) { return script(context, args).as_dict().get("retcode"); },
     kOptions},
    {"cmd.exec_code",
     "Run a program's text with an interpreter and return its standard output.",
     {kLang, kCode, kCwd, kCodeArgs, kMore},
     [](Context& context, const Args& args) -> Value { return run_code(context, args).out; },
     kOptions},
    {"cmd.exec_code_all",
     "Run a program's text with an interpreter, as cmd.run_all does.",
     {kLang, kCode, kCwd, kCodeArgs, kMore},
     [](Context& context, const Args& args) { return run_code(context, args).to_value(); },
     kOptions},
    {"cmd.which",
     "The path of a program, or None.",
     {{"cmd", "The program's name."}},
     [](Context&, const Args& args) -> Value { return host::which(args.optional_text("cmd").value_or("")); }},
    {"cmd.which_bin",
     "The path of the first of several programs that exists, or None.",
     {{"cmds", "Their names."}},
     first_program},
    {"cmd.has_exec",
     "Whether a program exists.",
     {{"cmd", "The program's name."}},
     [](Context&, const Args& args) -> Value {
       return host::which(args.optional_text("cmd").value_or("")).has_value();
     }},
    {"cmd.tty",
     "Write text to a terminal.",
     {{"device", "Such as tty1 or pts3."}, {"echo=''", "The text."}},
     write_to_terminal},
    {"cmd.shell_info",
     "The path and version of a shell or interpreter.",
     {{"shell", "bash, zsh, tcsh, perl, python, ruby or php."}, {"list_modules=False", "Windows only.", Support::NoEffect}},
     describe_interpreter},
    {"cmd.shells", "The login shells in /etc/shells.", {}, login_shells},
};
// clang-format on

}  // namespace
}  // namespace cmd

void add_cmd_functions(Registry& registry) { registry.add(cmd::kFunctions); }

}  // namespace brine
