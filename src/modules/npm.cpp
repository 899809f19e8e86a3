// The npm execution module.
#include "codec/json.h"
#include "func/registry.h"
#include "host/process.h"
#include "modules/arguments.h"
#include "modules/setting.h"
#include "modules/user_tool.h"
#include "modules/words.h"

namespace brine {
namespace {

std::optional<std::string> without_npm(Context&) {
  if (host::which("npm")) return std::nullopt;
  return "npm execution module could not be loaded because the npm binary could not be located";
}

Dict options_for(const Args& args) {
  Dict variables{{"npm_config_update_notifier", "false"}};
  for (const auto& [name, value] : variables_in(args["env"])) variables.set(name, value);
  // It may hold a password, which other users could read in an argument.
  if (const Value registry = setting(args, "registry"); registry.truthy())
    variables.set("npm_config_registry", registry);
  return {{"runas", args["runas"]}, {"cwd", setting(args, "dir")}, {"env", variables}};
}

Strings npm(const Args& args, const char* command) {
  return Strings{"npm", command} + words_if(!args.flag("dir"), {"--global"});
}

// With --json, npm tells of an error on its standard output.
[[noreturn]] void fail_with(const ToolOutput& done) {
  fail(Fault::Command, "{}", done.err.empty() ? done.out : done.err);
}

Value install(Context& context, const Args& args) {
  const ToolOutput done = change_with_user_tool(context,
                                                npm(args, "install") + Strings{"--json"} +
                                                    words_if(args.flag("silent"), {"--loglevel=error"}) +
                                                    words_if(args.flag("dry_run"), {"--dry-run"}) + Strings{"--"} +
                                                    to_strings(args[args.flag("pkg") ? "pkg" : "pkgs"]),
                                                options_for(args));
  if (!done.ok()) fail_with(done);
  // Packages' own scripts print before it.
  const size_t start = ("\n" + done.out).rfind("\n{");
  return start == std::string::npos ? done.out : json::load(done.out.substr(start));
}

Value uninstall(Context& context, const Args& args) {
  return change_with_user_tool(context, npm(args, "uninstall") + Strings{"--", args.text("pkg")}, options_for(args))
      .ok();
}

Value list(Context& context, const Args& args) {
  Strings argv = npm(args, "list") + Strings{"--json", "--silent"};
  if (!args["depth"].is_none()) argv.push_back(fmt::format("--depth={}", args.integer("depth")));
  Dict options = options_for(args);
  options.set("ignore_retcode", true);  // It also fails if a dependency is missing.
  const ToolOutput done = ask_user_tool(context, argv + option_from(args, "pkg", "--"), options);
  if (!done.out.starts_with('{')) fail_with(done);
  return deep_copy(json::load(done.out).as_dict().get("dependencies", Dict()));
}

Value cache_clean(Context& context, const Args& args) {
  const Strings argv = Strings{"npm", "cache", "clean"} + words_if(args.flag("force"), {"--force"});
  return change_with_user_tool(context, argv + option_from(args, "path", "--"), options_for(args)).ok();
}

Value cache_list(Context& context, const Args& args) {
  const ToolOutput done =
      run_user_tool(context, Strings{"npm", "cache", "ls"} + option_from(args, "path", "--"), options_for(args));
  if (!done.ok()) fail_with(done);
  return done.out;
}

Value cache_path(Context& context, const Args& args) {
  const ToolOutput done = ask_user_tool(context, {"npm", "config", "get", "cache"}, options_for(args));
  if (!done.ok()) fail_with(done);
  return done.out;
}

constexpr Param kDir{"dir=None", "The project's folder. By default, the global packages."};
constexpr Param kRunas{"runas=None", "Run npm as this user."};
constexpr Param kEnv{"env=None", "Variables for npm."};
constexpr Param kPath{"path=None", "Only this package or key."};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"npm.install", "Install packages, or a project's dependencies, and return npm's report.",
     {{"pkg=None", "A package, in any form that npm takes."}, {"pkgs=None", "A list of such."}, kDir, kRunas,
      {"registry=None", "The registry's URL."}, kEnv, {"dry_run=False", "Only report."},
      {"silent=True", "Have npm log only errors."}},
     install, {}, without_npm},
    {"npm.uninstall", "Remove a package, and say whether that worked.", {{"pkg", "The package."}, kDir, kRunas, kEnv},
     uninstall, {}, without_npm},
    {"npm.list", "The installed packages, each with its version.",
     {{"pkg=None", "Only this one."}, kDir, kRunas, kEnv, {"depth=None", "How many levels of dependencies to show."}},
     list, {}, without_npm},
    {"npm.cache_clean", "Empty the cache, and say whether that worked.",
     {kPath, kRunas, kEnv, {"force=False", "npm requires this to empty all of it."}}, cache_clean, {}, without_npm},
    {"npm.cache_list", "The keys in the cache, one to a line.", {kPath, kRunas, kEnv}, cache_list, {}, without_npm},
    {"npm.cache_path", "The cache's folder.", {kRunas, kEnv}, cache_path, {}, without_npm},
};
// clang-format on

}  // namespace

void add_npm_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
