// pkg.downloaded, pkg.patch_installed, pkg.patch_downloaded and pkg.group_installed
#include <algorithm>

#include "modules/arguments.h"
#include "modules/words.h"
#include "states/pkg/common.h"

namespace brine::pkg {
namespace {

Outcome not_available(const Args& args) {
  return failed("The {} state is not available on this platform", args.function());
}

Targets not_downloaded(Context& context, const Args& args, Targets targets) {
  const Value cache = context.call("pkg.list_downloaded");
  const VersionRules rules = VersionRules::from(args["ignore_epoch"]);
  std::erase_if(targets, [&](const Target& target) {
    return std::ranges::any_of(cache.as_dict().get(target.name, Dict()).as_dict().keys(), [&](const Value& version) {
      return meets(context, version.as_str(), target.version, rules);
    });
  });
  return targets;
}

Outcome download(Context& context, const Args& args, const Targets& targets, bool refresh) {
  Dict keywords = given_keywords(args, kInstallOptions);
  // Without `reinstall`, nothing is fetched for a package that is installed.
  keywords.update({{"pkgs", as_items(targets)},
                   {"downloadonly", true},
                   {"reinstall", true},
                   {"refresh", refresh},
                   {"ignore_epoch", args["ignore_epoch"]}});
  Outcome outcome = change_packages(context, "pkg.install", std::move(keywords));
  if (outcome.result == false) return outcome;
  Strings missing;
  for (const Target& target : not_downloaded(context, args, targets)) missing.push_back(target.describe());
  if (!missing.empty())
    return failed("The following packages failed to download: {}", join(missing, ", ")).with_changes(outcome.changes);
  return ok("Packages downloaded: {}", join(names_of(targets), ", ")).with_changes(outcome.changes);
}

Plan plan_patches(Context& context, const Args& args, bool only_download) {
  if (!context.has_function("pkg.list_patches")) return not_available(args);
  if (args["advisory_ids"].is_list() && !args.flag("advisory_ids")) return ok("No advisory ids provided");
  Strings missing = to_strings(args[args.flag("advisory_ids") ? "advisory_ids" : "name"]);
  const Value installed = context.call("pkg.list_installed_patches", {}, repository_options(args));
  std::erase_if(missing, [&](const std::string& id) { return installed.as_dict().contains(id); });
  if (missing.empty() && args.flag("advisory_ids")) return ok("All specified advisory patches are already installed");
  if (missing.empty()) return ok("Advisory patch {} is already installed", args["name"]);
  const char* verb = only_download ? "downloaded" : "installed";
  return {would("The following advisory patches would be {}: {}", verb, join(missing, ", ")), [=, &context, &args] {
            Dict keywords = given_keywords(args, kInstallOptions);
            keywords.update({{"advisory_ids", Value::list_of(missing)}, {"downloadonly", only_download}});
            Outcome outcome = change_packages(context, "pkg.install", std::move(keywords));
            if (outcome.result == true && !outcome.changes.truthy())
              outcome.comment = fmt::format("Advisory patch is not needed or related packages are already {}", verb);
            return outcome;
          }};
}

Strings members(const Value& diff, std::string_view kind, std::string_view status) {
  return to_strings(diff.as_dict().at(kind).as_dict().at(status));
}

}  // namespace

Plan plan_download_of(Context& context, const Args& args, const Targets& targets, bool refresh) {
  if (!context.has_function("pkg.list_downloaded")) return not_available(args);
  const Targets missing = not_downloaded(context, args, targets);
  if (missing.empty()) {
    const bool has_versions =
        std::ranges::any_of(targets, [](const Target& target) { return !target.version.empty(); });
    return ok("All specified packages{} are already downloaded", has_versions ? " (matching specified versions)" : "");
  }
  return {would("The following packages would be downloaded: {}", join(names_of(missing), ", ")),
          [=, &context, &args] { return download(context, args, missing, refresh); }};
}

Plan plan_downloaded(Context& context, const Args& args) {
  if (lists_no_packages(args)) return ok("No packages to download provided");
  return plan_download_of(context, args, wanted_targets(context, args), means_true(args["refresh"]));
}

Plan plan_patch_installed(Context& context, const Args& args) {
  return plan_patches(context, args, args.flag("downloadonly"));
}
Plan plan_patch_downloaded(Context& context, const Args& args) { return plan_patches(context, args, true); }

Plan plan_group_installed(Context& context, const Args& args) {
  const Value& name = args["name"];
  if (!context.has_function("pkg.group_diff")) return failed("pkg.group_install not available for this platform");
  Value diff;
  try {
    diff = context.call("pkg.group_diff", {name}, repository_options(args));
  } catch (const Error& error) {
    return failed("An error was encountered while installing/updating group '{}': {}.", name, error.message())
        .blame("name");
  }
  const Strings skipped = comma_list(args["skip"]);
  const auto is_skipped = [&](const std::string& package) { return std::ranges::count(skipped, package) > 0; };
  Strings unskippable = members(diff, "mandatory", "installed") + members(diff, "mandatory", "not installed");
  std::erase_if(unskippable, std::not_fn(is_skipped));
  if (!unskippable.empty())
    return failed("The following mandatory packages cannot be skipped: {}", join(unskippable, ", ")).blame("skip");
  const auto absent_among = [&context](Strings packages) {
    std::erase_if(packages, [&](const std::string& package) { return !versions_installed(context, package).empty(); });
    return packages;
  };
  const Strings required = members(diff, "mandatory", "not installed") + absent_among(comma_list(args["include"]));
  Strings wanted = required + members(diff, "default", "not installed");
  std::erase_if(wanted, is_skipped);
  if (wanted.empty()) return ok("Group '{}' is already installed", name);
  const bool is_partial = !(members(diff, "mandatory", "installed") + members(diff, "default", "installed") +
                            members(diff, "optional", "installed"))
                               .empty();
  return {would("Group '{}' {}", name, is_partial ? "is partially installed and will be updated" : "will be installed"),
          [=, &context, &args]() -> Outcome {
            Dict keywords = given_keywords(args, kInstallOptions);
            keywords.set("pkgs", Value::list_of(wanted));
            Outcome outcome = change_packages(context, "pkg.install", std::move(keywords));
            if (outcome.result == false) return outcome;
            if (const Strings missing = absent_among(required); !missing.empty())
              return failed("Failed to install the following packages: {}", join(missing, ", "))
                  .with_changes(outcome.changes);
            return ok("Group '{}' was {}", name, is_partial ? "updated" : "installed").with_changes(outcome.changes);
          }};
}

}  // namespace brine::pkg
