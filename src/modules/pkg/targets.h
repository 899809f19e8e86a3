// What a caller wants installed, and whether a version meets that. Nothing here depends on the package manager.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::pkg {

struct Target {
  std::string name;
  std::string version;  // Conditions such as "1.2*" or ">=1.0,<2". Empty if any version will do.
  std::string source;   // The URL or path of a package file, if it does not come from a repository.

  // "name", "name=1.0" or "name>=1.0".
  std::string describe() const;
};
using Targets = std::vector<Target>;

// These reject what is malformed as the fault of `pkgs` or `sources`.
Targets parse_pkgs(const Value& pkgs);
Targets parse_sources(const Value& sources);
// From `pkgs`, or else from `name` and `version`.
Targets named_targets(const Context& context, const Args& args);
// Drops an architecture that goes without saying, and then any repeats.
Targets normalized(Context& context, Targets targets);

struct VersionRules {
  std::optional<bool> ignore_epoch;  // By default, only an exact version that has no epoch ignores it.
  bool allow_updates = false;        // A later version also meets an exact one.

  static VersionRules from(const Value& ignore_epoch) {
    return {ignore_epoch.is_none() ? std::nullopt : std::optional(ignore_epoch.truthy())};
  }
};

// Compares through pkg.version_cmp. Empty conditions always hold.
bool meets(Context& context, std::string_view version, std::string_view conditions, const VersionRules& rules);

// {name: {old: version, new: version}} between two results of pkg.list_pkgs, with "" for absence.
Dict changes_between(const Dict& before, const Dict& after);

// A state run refreshes the package lists once, when it first needs to. pkg.refresh_db takes that need away.
struct RefreshStatus {
  bool run_has_begun = false;
  bool is_due = false;
};

// Those of the arguments that say which repositories to use and how fresh they must be, as keywords for another call.
Dict repository_options(const Args& args);

inline constexpr Param kFromRepo{"fromrepo=None",
                                 "For apt, the release to prefer. For dnf and zypper, the repository."};
inline constexpr Param kSkipVerify{"skip_verify=False", "Allow packages that are not signed."};
inline constexpr Param kDebconf{"debconf=None", "For apt: a file of debconf selections to load first."};
inline constexpr Param kCacheValidTime{"cache_valid_time=0",
                                       "For apt: skip a refresh if the lists are younger than this many seconds."};
inline constexpr Param kDownloadOnly{"downloadonly=False", "Download the packages without installing them."};
inline constexpr Param kUpdateHolds{"update_holds=False", "Update held packages that are named. apt always does."};
inline constexpr Param kNormalize{"normalize=True", "A name may always have its architecture.", Support::NoEffect};
inline constexpr Param kRoot{"root=None", "For dnf and zypper: work on the system below this folder."};

// Options of pkg.install that the states pass on.
inline constexpr Param kInstallOptions[] = {
    kFromRepo,
    {"repo=None", "An older name for `fromrepo`."},
    kSkipVerify,
    kDebconf,
    {"install_recommends=None", "Whether to install recommended packages. By default, as the manager is configured."},
    {"only_upgrade=False", "For apt: do not install what is not installed already."},
    {"force_conf_new=False", "For apt: replace changed configuration files with the package's."},
    {"force_yes=False", "For apt: pass --force-yes."},
    kCacheValidTime,
    {"env=None", "Variables for the package manager."},
    {"timeout=None", "Kill the package manager after this many seconds."},
    {"verify_ssl=True", "Check the certificates of https:// sources."},
    kUpdateHolds,
    {"enablerepo=None", "For dnf: repositories to use although they are disabled."},
    {"disablerepo=None", "For dnf: repositories to leave out."},
    {"disableexcludes=None", "For dnf: whose excludes to disregard, as `main`, `all` or a repository."},
    {"setopt=None", "For dnf: settings, each as `name=value`."},
    {"resolve_capabilities=False", "For zypper: let a name stand for the one package that provides it."},
    {"no_recommends=False", "For zypper: leave recommended packages out."},
    {"novendorchange=False", "For zypper: keep each package's vendor."},
    {"ignore_repo_failure=False", "For zypper: go on if a repository cannot be read."},
    {"sysupgrade=None", "For pacman: upgrade everything too. By default, after a refresh."},
    kRoot};

}  // namespace brine::pkg
