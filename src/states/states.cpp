#include "states/states.h"

namespace brine {

// Each is defined in the file that holds its records.

// Control.
void add_stateconf_states(Registry& registry);

// Files.
void add_archive_states(Registry& registry);
void add_file_states(Registry& registry);

// The system.
void add_group_states(Registry& registry);
void add_service_states(Registry& registry);
void add_user_states(Registry& registry);
void add_pkg_states(Registry& registry);
void add_pkgrepo_states(Registry& registry);
void add_debconf_states(Registry& registry);
void add_alternatives_states(Registry& registry);
void add_cron_states(Registry& registry);
void add_host_states(Registry& registry);
void add_ssh_auth_states(Registry& registry);
void add_sysctl_states(Registry& registry);
void add_cmd_states(Registry& registry);
void add_environ_states(Registry& registry);
void add_module_states(Registry& registry);
void add_test_states(Registry& registry);

void add_states([[maybe_unused]] Registry& registry) {
  // Control.
  add_stateconf_states(registry);

  // Files.
  add_archive_states(registry);
  add_file_states(registry);

  // The system.
  add_group_states(registry);
  add_service_states(registry);
  add_user_states(registry);
  add_pkg_states(registry);
  add_pkgrepo_states(registry);
  add_debconf_states(registry);
  add_alternatives_states(registry);
  add_cron_states(registry);
  add_host_states(registry);
  add_ssh_auth_states(registry);
  add_sysctl_states(registry);
  add_cmd_states(registry);
  add_environ_states(registry);
  add_module_states(registry);
  add_test_states(registry);
}

}  // namespace brine
