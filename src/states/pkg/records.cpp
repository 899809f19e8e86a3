#include "engine/keywords.h"
#include "states/aggregate.h"
#include "states/pkg/common.h"
#include "value/order.h"

namespace brine {
namespace pkg {
namespace {

std::optional<std::string> unavailable(Context& context) {
  if (context.has_function("pkg.install")) return std::nullopt;
  return "pkg module could not be loaded: " + context.registry.describe_missing(context, Plugin::Module, "pkg.install");
}

// All but what says which packages, and what is for the engine.
Dict options_of(const Dict& low) {
  Dict options{{"fun", low.get("fun")}, {"has_sources", low.get("sources").truthy()}};
  for (const auto& [key, value] : low) {
    const bool names_packages = key == "name" || key == "version" || key == "pkgs" || key == "sources";
    if (!names_packages && (!is_engine_keyword(str(key)) || key == "provider" || key == "__env__"))
      options.set(key, value);
  }
  return options;
}

// Nullopt if they cannot be put into one list with others: YAML has lost the spelling of a version such as 1.10.
std::optional<List> packages_of(const Dict& low) {
  if (low.get("version").is_float()) return std::nullopt;
  const Value listed = low.get(low.get("sources").truthy() ? "sources" : "pkgs");
  if (listed.is_none()) return List{Dict{{low.get("name"), low.get("version")}}};
  return listed.is_list() ? std::optional(listed.as_list()) : std::nullopt;
}

// The first of several states that differ only in their packages takes on those of the rest.
Value aggregate(Context&, const Args& args) {
  Dict low = args["low"].as_dict();
  const Value function = low.get("fun");
  std::optional<List> packages = packages_of(low);
  if (!packages || (function != "installed" && function != "latest" && function != "removed" && function != "purged"))
    return low;
  const Value options = options_of(low);
  for (const Value& chunk : args["chunks"].as_list()) {
    Dict& other = chunk.as_dict();
    const std::optional<List> more = packages_of(other);
    if (other.contains("__agg__") || !more || options != Value(options_of(other))) continue;
    other.set("__agg__", true);
    packages->insert(packages->end(), more->begin(), more->end());
    low.set(low.get("sources").truthy() ? "sources" : "pkgs", *packages);
  }
  return low;
}

constexpr FunctionDef kHooks[] = {
    {"pkg.mod_aggregate", "Join package states into one.", {}, aggregate, kAggregateParams}};

constexpr Param kName{"name", "The package, unless `pkgs` or `sources` is given."};
constexpr Param kPkgs{"pkgs=None", "A list of packages, each a name or `name: version`."};
constexpr Param kRefresh{"refresh=None", "Whether to refresh the package lists. By default, once in a run."};
constexpr Param kIgnoreEpoch{
    "ignore_epoch=None",
    "Compare versions without their epochs. By default, only an exact version that has none does."};
constexpr Param kUnusedVersion{"version=None", "Only the name counts here.", Support::NoEffect};
constexpr Param kAdvisory{"name", "The advisory's id, unless `advisory_ids` is given."};
constexpr Param kAdvisories{"advisory_ids=None", "A list of such."};
constexpr Param kAlwaysDownloads{"downloadonly=True", "This state never installs.", Support::NoEffect};
constexpr std::initializer_list<Param> kRemovalParams = {
    kName, {"version=None", "Only if its version meets this."}, kPkgs, kNormalize, kIgnoreEpoch};

constexpr StateDef kStates[] = {
    {"pkg.installed",
     "Install packages that are missing or at the wrong version.",
     {kName,
      {"version=None", "Exact, a glob, conditions such as `>=1.0,<2`, or `latest`."},
      kRefresh,
      kFromRepo,
      kSkipVerify,
      {"skip_suggestions=False", "Only for Gentoo.", Support::NoEffect},
      kPkgs,
      {"sources=None", "A list of package files, each as `name: URL or path`."},
      {"allow_updates=False", "Accept a version later than the one given."},
      {"pkg_verify=False",
       "For dnf and zypper: reinstall altered packages. It may be a list of the options of pkg.verify."},
      kNormalize,
      kIgnoreEpoch,
      {"reinstall=False", "Install them again on every run."},
      kUpdateHolds,
      {"hold=None", "Whether to keep them at their versions."},
      {"downloadonly=False", "Only download those that would be installed."}},
     plan_installed,
     plan_installed,
     kInstallOptions,
     unavailable},
    {"pkg.latest",
     "Install or upgrade packages to the newest version on offer.",
     {kName,
      kRefresh,
      kFromRepo,
      kSkipVerify,
      kPkgs,
      {"watch_flags=True", "Only for Gentoo.", Support::NoEffect},
      kUnusedVersion,
      {"sources=None", "Not allowed here."}},
     plan_latest,
     plan_latest,
     kInstallOptions,
     unavailable},
    {"pkg.uptodate",
     "Upgrade the installed packages.",
     {{"name", "Any text."},
      {"refresh=False", "Refresh the package lists first."},
      {"pkgs=None", "Upgrade only these."},
      {"dist_upgrade=False", "Add and remove packages as upgrades need."},
      {"allow_downgrades=False", "Follow pins to older versions."},
      {"downloadonly=False", "Download the upgrades without installing them."},
      {"download_only=False", "The same as `downloadonly`."},
      {"**kwargs", "Further options of pkg.upgrade."}},
     plan_uptodate,
     nullptr,
     kInstallOptions,
     unavailable},
    {"pkg.removed", "Remove packages, and keep their configuration.", kRemovalParams, plan_removed, plan_removed,
     kInstallOptions, unavailable},
    {"pkg.purged", "Remove packages with their configuration.", kRemovalParams, plan_purged, plan_purged,
     kInstallOptions, unavailable},
    {"pkg.downloaded",
     "Download packages into the manager's cache, without installing them. Not for pacman or apk.",
     {kName,
      {"version=None", "Exact, a glob, or conditions such as `>=1.0,<2`."},
      kPkgs,
      kFromRepo,
      kIgnoreEpoch,
      {"refresh=False", "Refresh the package lists first."},
      kAlwaysDownloads},
     plan_downloaded,
     nullptr,
     kInstallOptions,
     unavailable},
    {"pkg.patch_installed",
     "Install the fixes of advisories. Only for dnf and zypper.",
     {kAdvisory, kAdvisories, {"downloadonly=None", "Only download them."}},
     plan_patch_installed,
     nullptr,
     kInstallOptions,
     unavailable},
    {"pkg.patch_downloaded",
     "Download the fixes of advisories. Only for dnf and zypper.",
     {kAdvisory, kAdvisories, kAlwaysDownloads},
     plan_patch_downloaded,
     nullptr,
     kInstallOptions,
     unavailable},
    {"pkg.group_installed",
     "Install the mandatory and default members of a group. Only for dnf and pacman.",
     {{"name", "The group."},
      {"skip=None", "Default members to leave out."},
      {"include=None", "Further packages to install."}},
     plan_group_installed,
     nullptr,
     kInstallOptions,
     unavailable},
    {"pkg.held",
     "Keep packages at their versions.",
     {kName, kUnusedVersion, kPkgs, {"replace=False", "Release every other hold."}},
     plan_held,
     nullptr,
     {},
     unavailable},
    {"pkg.unheld",
     "Let held packages be upgraded again.",
     {kName, kUnusedVersion, kPkgs, {"all=False", "Release every hold."}},
     plan_unheld,
     nullptr,
     {},
     unavailable},
};

}  // namespace
}  // namespace pkg

void add_pkg_states(Registry& registry) {
  registry.add(pkg::kStates);
  registry.add(pkg::kHooks, Plugin::State);
}

}  // namespace brine
