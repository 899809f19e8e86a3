// The npm states.
#include "func/registry.h"
#include "host/files.h"
#include "modules/setting.h"
#include "value/order.h"

namespace brine {
namespace {

std::optional<std::string> without_npm(Context& context) {
  return context.has_function("npm.list") ? std::nullopt : std::optional("'npm' binary not found on system");
}

Dict installed_packages(Context& context, const Args& args) {
  // An earlier state may be about to make the folder.
  if (args.flag("dir") && !host::exists(args.text("dir"))) return {};
  return context
      .call("npm.list", {},
            {{"dir", args["dir"]}, {"runas", args["user"]}, {"env", setting(args, "env")}, {"depth", 0}})
      .as_dict();
}

// "name@version" of what is installed, if that is exactly what is asked for.
std::optional<std::string> match_for(const std::string& wanted, const Dict& installed) {
  for (const auto& [name, details] : installed) {
    const Dict& fields = details.as_dict();
    if (!fields.contains("version")) continue;
    std::string described = fmt::format("{}@{}", name, fields.get("version"));
    const std::string_view address = partition(wanted, "://").after;
    const bool is_from_there = !address.empty() && contains(str(fields.get("resolved", fields.get("from"))), address);
    if (name == wanted || described == wanted || is_from_there) return described;
  }
  return std::nullopt;
}

Outcome install(Context& context, const Args& args, const Strings& missing, const Dict& before) {
  const std::string names = join(missing, ", ");
  try {
    context.call("npm.install", {},
                 {{"pkgs", Value::list_of(missing)},
                  {"dir", args["dir"]},
                  {"runas", args["user"]},
                  {"registry", args["registry"]},
                  {"env", args["env"]}});
  } catch (const Error& error) {
    return failed("Error installing '{}': {}", names, error.message()).blame(error.argument());
  }
  // Only npm can tell whether a range or a tag was met already.
  if (!args.flag("force_reinstall") && Value(installed_packages(context, args)) == Value(before))
    return ok("Package(s) '{}' already installed", names);
  return ok("Package(s) '{}' successfully installed", names)
      .with_changes(Dict{{"old", List()}, {"new", Value::list_of(missing)}});
}

Plan plan_installed(Context& context, const Args& args) {
  Dict installed;
  try {
    installed = installed_packages(context, args);
  } catch (const Error& error) {
    return failed("Error looking up '{}': {}", args["name"], error.message());
  }
  const Strings wanted = to_strings(args[args.flag("pkgs") ? "pkgs" : "name"]);
  Strings missing, matches;
  for (const std::string& package : wanted) {
    const auto match = args.flag("force_reinstall") ? std::nullopt : match_for(package, installed);
    (match ? matches : missing).push_back(match.value_or(package));
  }
  const std::string satisfied = fmt::format("Package(s) '{}' satisfied by {}", join(wanted, ", "), join(matches, ", "));
  if (missing.empty()) return ok("{}", satisfied);
  return {would("NPM package(s) '{}' are set to be installed{}", join(missing, ", "),
                matches.empty() ? "" : ". " + satisfied)
              .with_changes(Dict{{"old", List()}, {"new", Value::list_of(missing)}}),
          [=, &context, &args] { return install(context, args, missing, installed); }};
}

Plan plan_removed(Context& context, const Args& args) {
  const Value& name = args["name"];
  if (!installed_packages(context, args).contains(name)) return ok("Package '{}' is not installed", name);
  return {would("Package '{}' is set to be removed", name), [&]() -> Outcome {
            if (!context.call("npm.uninstall", {name, args["dir"], args["user"]}).truthy())
              return failed("Error removing package '{}'", name);
            return ok("Package '{}' was successfully removed", name).with_change(name, "Removed");
          }};
}

// Since version 7 npm counts what it did, and before it listed that.
bool reports_work(const Value& report) {
  for (const char* kind : {"added", "removed", "changed", "updated"}) {
    if (report.is_dict() && report.as_dict().get(kind).truthy()) return true;
  }
  return false;
}

Outcome bootstrap(Context& context, const Args& args, bool only_ask) {
  const Value& folder = args["name"];
  if (only_ask && !host::exists(args.text("name"))) return would("{} is set to be bootstrapped", folder);
  Value report;
  try {
    report =
        context.call("npm.install", {},
                     {{"dir", folder}, {"runas", args["user"]}, {"silent", args["silent"]}, {"dry_run", only_ask}});
  } catch (const Error& error) {
    return failed("Error Bootstrapping '{}': {}", folder, error.message());
  }
  if (!reports_work(report)) return ok("{} is already bootstrapped", only_ask ? folder : "Directory");
  if (only_ask)
    return would("{} is set to be bootstrapped", folder).with_changes(Dict{{"old", List()}, {"new", report}});
  return ok("Directory was successfully bootstrapped").with_change(folder, "Bootstrapped");
}

Plan plan_bootstrap(Context& context, const Args& args) {
  return {[&] { return bootstrap(context, args, true); }, [&] { return bootstrap(context, args, false); }};
}

Plan plan_cache_cleaned(Context& context, const Args& args) {
  const Value package = args.flag("name") ? args["name"] : Value();
  const std::string listing = str(context.call("npm.cache_list", {package, args["user"]}));
  const std::string subject = package.truthy() ? str(package) : "packages";
  if (listing.empty())
    return package.truthy() ? ok("Package {} is not in the cache", package) : ok("The cache is empty");
  return {would("Cached {} set to be removed", subject), [=, &context, &args]() -> Outcome {
            for (const Value& key : package.truthy() ? iterate(Value::list_of(split_lines(listing))) : List{Value()}) {
              if (!context.call("npm.cache_clean", {key, args["user"]}, {{"force", args["force"]}}).truthy())
                return failed("Error cleaning cached {}", subject);
            }
            return ok("Cached {} successfully removed", subject)
                .with_change(package.truthy() ? package : "cache", "Removed");
          }};
}

constexpr Param kDir{"dir=None", "The project's folder. By default, the global packages."};
constexpr Param kUser{"user=None", "Run npm as this user."};

// clang-format off
constexpr StateDef kStates[] = {
    {"npm.installed", "Install packages that are missing or at the wrong version.",
     {{"name", "A package, such as `left-pad@1.3.0`."}, {"pkgs=None", "A list of such, instead of `name`."}, kDir, kUser,
      {"force_reinstall=False", "Install them on every run."}, {"registry=None", "The registry's URL."},
      {"env=None", "Variables for npm."}},
     plan_installed, nullptr, {}, without_npm},
    {"npm.removed", "Remove a package.", {{"name", "The package."}, kDir, kUser}, plan_removed, nullptr, {}, without_npm},
    {"npm.bootstrap", "Install a project's dependencies.",
     {{"name", "Its folder."}, kUser, {"silent=True", "Have npm log only errors."}}, plan_bootstrap, nullptr, {},
     without_npm},
    {"npm.cache_cleaned", "Remove a package from the cache, or empty it.",
     {{"name=None", "The package."}, kUser, {"force=False", "npm requires this to empty all of it."}},
     plan_cache_cleaned, nullptr, {}, without_npm},
};
// clang-format on

}  // namespace

void add_npm_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
