// The virtualenv execution module.
#include "base/regex.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/arguments.h"
#include "modules/pip/pip.h"
#include "modules/words.h"

namespace brine {
namespace pip {
namespace {

std::string tool_for(const Context& context, const Args& args) {
  for (const Value& choice : {args["venv_bin"], context.pillar.as_dict().get("venv_bin"), context.option("venv_bin")}) {
    if (choice.truthy()) return str(choice);
  }
  return host::which("virtualenv").value_or("venv");
}

void refuse(const Args& args, std::initializer_list<std::string_view> parameters, const std::string& tool) {
  for (const std::string_view parameter : parameters) {
    if (args[parameter].is_none() || args[parameter] == "") continue;
    fail_for(parameter, fmt::format("The `{}`(`--{}`) option is not supported by '{}'", parameter,
                                    replace_all(parameter, "_", "-"), tool));
  }
}

std::string interpreter(std::string_view parameter, const std::string& name) {
  if (!host::which(name)) fail_for(parameter, fmt::format("Cannot find requested python ({}).", name));
  return name;
}

Strings virtualenv_command(const Args& args, const std::string& tool) {
  refuse(args, {"upgrade", "symlinks"}, tool);
  Strings words = {tool};
  if (args.flag("python")) words += {"--python", interpreter("python", args.text("python"))};
  for (const std::string& folder : comma_list(args["extra_search_dir"])) words += {"--extra-search-dir", folder};
  if (args["never_download"].is_bool())
    words.emplace_back(args.flag("never_download") ? "--no-download" : "--download");
  return words;
}

Strings creation_command(const Context& context, const Args& args) {
  const std::string tool = tool_for(context, args);
  const bool is_python = Regex("(python|pypy)[0-9.]*", Regex::kIgnoreCase).full_match(path::basename(tool)).has_value();
  if (!is_python && !contains(path::basename(tool), "venv")) return virtualenv_command(args, tool);
  refuse(args, {"extra_search_dir", "never_download"}, tool);
  const Strings options =
      words_if(args.flag("upgrade"), {"--upgrade"}) + words_if(args.flag("symlinks"), {"--symlinks"});
  if (is_python && args.flag("python"))
    fail_for("python", "Pass the target interpreter either as `venv_bin` or as `python`, not both.");
  if (is_python) return Strings{interpreter("venv_bin", tool), "-m", "venv"} + options;
  if (tool != "venv") {
    refuse(args, {"python"}, tool);
    return Strings{tool} + options;
  }
  const Value python = args.flag("python") ? args["python"] : context.option("python_executable");
  return Strings{interpreter("python", str(python)), "-m", "venv"} + options;
}

Value create(Context& context, const Args& args) {
  const std::string folder = args.text("path");
  const Strings command = creation_command(context, args) + option_from(args, "prompt", "--prompt") +
                          words_if(args.flag("clear"), {"--clear"}) +
                          words_if(args.flag("system_site_packages"), {"--system-site-packages"}) +
                          Strings{operand("path", folder)};
  Dict options = user_keywords(args.extra());
  options.set("runas", args["user"]);
  const bool is_new = path::is_absolute(folder) && !host::lstat_of(folder);
  const ToolOutput done = change_with_user_tool(context, command, options);
  // Half of one would pass for a whole one in the next run.
  if (!done.ok() && is_new) host::remove_all(folder);
  if (!done.ok() || !args.flag("pip") || host::exists(path::join(folder, "bin/pip"))) return done.record;
  return change_with_user_tool(context, {path::join(folder, "bin/python"), "-m", "ensurepip", "--default-pip"}, options)
      .record;
}

// What a line of Python prints in the virtualenv, given the arguments as sys.argv.
Value evaluate(Context& context, const Args& args, const std::string& code,
               std::initializer_list<std::string_view> parameters = {}) {
  const std::string python = path::join(args.text("venv"), "bin/python");
  if (!host::exists(python))
    fail_for("venv",
             fmt::format("Path '{}' does not appear to be a virtualenv: '{}' not found.", args["venv"], python));
  Strings argv = {python, "-I", "-c", "import sys; " + code};
  for (const std::string_view parameter : parameters) argv.push_back(args.text(parameter));
  const ToolOutput done = run_user_tool(context, argv, {});
  if (!done.ok()) fail(Fault::Command, "{}\n{}", done.out, done.err);
  return done.out;
}

Value site_packages(Context& context, const Args& args) {
  return evaluate(context, args, "import sysconfig; print(sysconfig.get_path('purelib'))");
}

Value distribution_path(Context& context, const Args& args) {
  return evaluate(context, args, "import importlib.metadata as m; print(m.distribution(sys.argv[1]).locate_file(''))",
                  {"distribution"});
}

Value resource_path(Context& context, const Args& args) {
  return evaluate(context, args, "import importlib.resources as r; print(r.files(sys.argv[1]) / sys.argv[2])",
                  {"package", "resource"});
}

Value resource_content(Context& context, const Args& args) {
  return evaluate(context, args, "import pkgutil; sys.stdout.buffer.write(pkgutil.get_data(*sys.argv[1:]))",
                  {"package", "resource"});
}

Value virtualenv_version(Context& context, const Args& args) {
  const ToolOutput done = run_user_tool(context, {args.text("venv_bin"), "--version"}, {{"runas", args["user"]}});
  const std::optional<Regex::Match> match = Regex(R"(\d+(\.\d+)+)").search(done.out);
  if (!done.ok() || !match) fail_for("venv_bin", "Unable to get the virtualenv version: " + done.err);
  List parts;
  for (const std::string_view part : split(match->group(0), ".")) parts.emplace_back(parse_int(part));
  return Value::tuple(parts);
}

constexpr Param kVenv{"venv", "The virtualenv's folder."};
constexpr Param kForCmd{"**kwargs", "Options of cmd.run_all."};
constexpr Param kResource[] = {kVenv, {"package=None", "An importable package."}, {"resource=None", "A file in it."}};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"virtualenv.create", "Create a virtualenv, and return the tool's status and output.",
     {{"path", "Its folder."}, kVenvBin, kSystemSitePackages, kDistribute, kClear, kPython, kExtraSearchDir,
      kNeverDownload, kPrompt, {"pip=False", "Add pip if the tool leaves it out."},
      {"symlinks=None", "For venv: link to the interpreter."},
      {"upgrade=None", "For venv: follow an interpreter that was upgraded."}, kUser, kUseVt,
      {"saltenv='base'", "Nothing is fetched.", Support::NoEffect}, kForCmd},
     create},
    {"virtualenv.get_site_packages", "The folder that packages are installed into.", {kVenv}, site_packages},
    {"virtualenv.get_distribution_path", "The folder that one package is installed in.",
     {kVenv, {"distribution", "Its name, as pip has it."}}, distribution_path},
    {"virtualenv.get_resource_path", "The path of a package's file.", {}, resource_path, kResource},
    {"virtualenv.get_resource_content", "The text of a package's file.", {}, resource_content, kResource},
    {"virtualenv.virtualenv_ver", "The version of virtualenv, as its numbers.",
     {{"venv_bin", "The program."}, kUser, kForCmd}, virtualenv_version},
};
// clang-format on

}  // namespace
}  // namespace pip

void add_virtualenv_functions(Registry& registry) { registry.add(pip::kFunctions); }

}  // namespace brine
