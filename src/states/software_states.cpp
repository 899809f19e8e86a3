// The states that install software and fetch sources.
#include "states/states.h"

namespace brine {

void add_archive_states(Registry& registry);
void add_pkg_states(Registry& registry);
void add_pkgrepo_states(Registry& registry);
void add_debconf_states(Registry& registry);
void add_alternatives_states(Registry& registry);

void add_software_states(Registry& registry) {
  add_archive_states(registry);
  add_pkg_states(registry);
  add_pkgrepo_states(registry);
  add_debconf_states(registry);
  add_alternatives_states(registry);
}

}  // namespace brine
