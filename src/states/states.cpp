#include "states/states.h"

namespace brine {

// Each is defined in the file that holds its records.

// Control.
void add_stateconf_states(Registry& registry);
void add_fleet_states(Registry& registry);
void add_rollback(Registry& registry);
void add_routine_states(Registry& registry);

// Files.
void add_file_states(Registry& registry);
void add_acl_states(Registry& registry);

// Commands, services and accounts.
void add_group_states(Registry& registry);
void add_alias_states(Registry& registry);
void add_service_states(Registry& registry);
void add_user_states(Registry& registry);
void add_ssh_auth_states(Registry& registry);
void add_ssh_known_hosts_states(Registry& registry);
void add_cmd_states(Registry& registry);
void add_module_states(Registry& registry);
void add_test_states(Registry& registry);

// Each lists those of one area.
void add_software_states(Registry& registry);
void add_system_states(Registry& registry);
void add_server_states(Registry& registry);

void add_states(Registry& registry) {
  // Control.
  add_stateconf_states(registry);
  add_fleet_states(registry);
  add_rollback(registry);
  add_routine_states(registry);

  // Files.
  add_file_states(registry);
  add_acl_states(registry);

  // Commands, services and accounts.
  add_group_states(registry);
  add_alias_states(registry);
  add_service_states(registry);
  add_user_states(registry);
  add_ssh_auth_states(registry);
  add_ssh_known_hosts_states(registry);
  add_cmd_states(registry);
  add_module_states(registry);
  add_test_states(registry);

  add_software_states(registry);
  add_system_states(registry);
  add_server_states(registry);
}

}  // namespace brine
