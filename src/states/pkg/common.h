// What the pkg states share. They reach the package manager only through the pkg functions.
#pragma once

#include "func/registry.h"
#include "modules/pkg/targets.h"

namespace brine::pkg {

Plan plan_installed(Context& context, const Args& args);
Plan plan_latest(Context& context, const Args& args);
Plan plan_uptodate(Context& context, const Args& args);
Plan plan_removed(Context& context, const Args& args);
Plan plan_purged(Context& context, const Args& args);
Plan plan_held(Context& context, const Args& args);
Plan plan_unheld(Context& context, const Args& args);
Plan plan_downloaded(Context& context, const Args& args);
Plan plan_patch_installed(Context& context, const Args& args);
Plan plan_patch_downloaded(Context& context, const Args& args);
Plan plan_group_installed(Context& context, const Args& args);
// Also for pkg.installed with `downloadonly`.
Plan plan_download_of(Context& context, const Args& args, const Targets& targets, bool refresh);

// From `pkgs`, or else from `name` and `version`, by the names that the package manager lists them under.
Targets wanted_targets(Context& context, const Args& args);
// As `pkgs` or `sources` has them.
List as_items(const Targets& targets);
inline bool lists_no_packages(const Args& args) { return args["pkgs"].is_list() && !args.flag("pkgs"); }
Strings names_of(const Targets& targets);
Strings sorted_names(const Dict& packages);
// Some package managers keep several. In a dry run, those that the earlier states would have left.
Strings versions_installed(Context& context, const std::string& name);
// Tells the later states of a dry run the version of each package that this one would install.
void foresee_versions(const Dict& versions);
// The names of the held packages, as keys.
Dict held_packages(Context& context);

// Whether this state should refresh the package lists before it looks at them.
bool wants_refresh(Context& context, const Args& args);
// By name: the version that could be installed, or "" if there is no newer one.
Dict newer_versions(Context& context, const Strings& names, Dict options, bool refresh);

// Calls a function that changes packages. The outcome has what it returns as its changes or, if it fails, the reason
// and whatever had changed by then.
Outcome change_packages(Context& context, std::string_view function, Dict keywords);

}  // namespace brine::pkg
