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

inline constexpr Param kFromRepo{"fromrepo=None", "The release to prefer, as for apt-get -t."};
inline constexpr Param kSkipVerify{"skip_verify=False", "Allow packages that are not signed."};
inline constexpr Param kDebconf{"debconf=None", "A file of debconf selections to load first."};
inline constexpr Param kCacheValidTime{"cache_valid_time=0",
                                       "Skip a refresh if the lists are younger than this many seconds."};

// Options of pkg.install that the states pass on.
inline constexpr Param kInstallOptions[] = {
    kFromRepo,
    {"repo=None", "An older name for `fromrepo`."},
    kSkipVerify,
    kDebconf,
    {"install_recommends=None", "Whether to install recommended packages. By default, as apt is configured."},
    {"only_upgrade=False", "Do not install what is not installed already."},
    {"force_conf_new=False", "Replace changed configuration files with the package's."},
    {"force_yes=False", "Pass --force-yes to apt-get."},
    kCacheValidTime,
    {"env=None", "Variables for the package manager."},
    {"timeout=None", "Kill the package manager after this many seconds."},
    {"verify_ssl=True", "Check the certificates of https:// sources."},
    {"resolve_capabilities=False", "Not for apt.", Support::NoEffect},
    {"enablerepo=None", "Not for apt.", Support::NoEffect},
    {"disablerepo=None", "Not for apt.", Support::NoEffect}};

}  // namespace brine::pkg
