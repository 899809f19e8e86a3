// What apt has beyond what every package manager has.
#pragma once

#include "modules/pkg/manager.h"

namespace brine::apt {

inline constexpr Availability unavailable = pkg::needs<pkg::kApt>;

// Versions by name, of the packages that are removed but not purged.
Dict leftover_versions(Context& context);
// What a package is selected for: install, hold, deinstall or purge. Empty if dpkg does not know it.
std::string selection_of(Context& context, const std::string& name);
void select(Context& context, const Strings& names, std::string_view selection);
// A dict for each installed package, as lowpkg.info gives it.
List describe_packages(const Strings& names, bool must_exist);

}  // namespace brine::apt
