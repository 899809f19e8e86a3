#include "states/pkg/common.h"

namespace brine {
namespace pkg {
namespace {

std::optional<std::string> unavailable(Context& context) {
  if (context.has_function("pkg.install")) return std::nullopt;
  return "pkg module could not be loaded: " + context.registry.describe_missing(context, Plugin::Module, "pkg.install");
}

constexpr Param kName{"name", "The package, unless `pkgs` or `sources` is given."};
constexpr Param kPkgs{"pkgs=None", "A list of packages, each a name or `name: version`."};
constexpr Param kRefresh{"refresh=None", "Whether to refresh the package lists. By default, once in a run."};
constexpr Param kNormalize{"normalize=True", "apt takes a name with or without its architecture.", Support::NoEffect};
constexpr Param kIgnoreEpoch{
    "ignore_epoch=None",
    "Compare versions without their epochs. By default, only an exact version that has none does."};
constexpr Param kUnusedVersion{"version=None", "Not for apt.", Support::NoEffect};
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
      {"skip_suggestions=False", "Not for apt.", Support::NoEffect},
      kPkgs,
      {"sources=None", "A list of package files, each as `name: URL or path`."},
      {"allow_updates=False", "Accept a version later than the one given."},
      {"pkg_verify=False", "Reinstall altered packages. As in Salt, it fails on apt."},
      kNormalize,
      kIgnoreEpoch,
      {"reinstall=False", "Install them again on every run."},
      {"update_holds=False", "On apt a held package that is named is always updated.", Support::NoEffect},
      {"hold=None", "Whether to keep them at their versions."},
      {"downloadonly=False", "Download them without installing.", Support::Refused}},
     plan_installed,
     nullptr,
     kInstallOptions,
     unavailable},
    {"pkg.latest",
     "Install or upgrade packages to the newest version on offer.",
     {kName,
      kRefresh,
      kFromRepo,
      kSkipVerify,
      kPkgs,
      {"watch_flags=True", "Not for apt.", Support::NoEffect},
      kUnusedVersion,
      {"sources=None", "Not allowed here."}},
     plan_latest,
     nullptr,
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
      {"download_only=False", "The same as `downloadonly`."}},
     plan_uptodate,
     nullptr,
     kInstallOptions,
     unavailable},
    {"pkg.removed", "Remove packages, and keep their configuration.", kRemovalParams, plan_removed, nullptr,
     kInstallOptions, unavailable},
    {"pkg.purged", "Remove packages with their configuration.", kRemovalParams, plan_purged, nullptr, kInstallOptions,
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

void add_pkg_states(Registry& registry) { registry.add(pkg::kStates); }

}  // namespace brine
