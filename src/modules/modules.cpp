#include "modules/modules.h"

namespace brine {

// Each is defined in the file that holds its records.

// Data and state runs.
void add_beacon_functions(Registry& registry);
void add_config_functions(Registry& registry);
void add_cp_functions(Registry& registry);
void add_daemon_functions(Registry& registry);
void add_data_functions(Registry& registry);
void add_defaults_functions(Registry& registry);
void add_event_functions(Registry& registry);
void add_mine_functions(Registry& registry);
void add_publish_functions(Registry& registry);
void add_ret_functions(Registry& registry);
void add_running_job_functions(Registry& registry);
void add_schedule_functions(Registry& registry);
void add_sdb_functions(Registry& registry);
void add_grains_functions(Registry& registry);
void add_key_functions(Registry& registry);
void add_log_functions(Registry& registry);
void add_match_functions(Registry& registry);
void add_pillar_functions(Registry& registry);
void add_saltcheck_functions(Registry& registry);
void add_saltutil_functions(Registry& registry);
void add_sync_functions(Registry& registry);
void add_slsutil_functions(Registry& registry);
void add_state_request_functions(Registry& registry);
void add_state_pause_functions(Registry& registry);
void add_state_explain_function(Registry& registry);
void add_state_run_functions(Registry& registry);
void add_state_show_functions(Registry& registry);
void add_sys_functions(Registry& registry);

// Files.
void add_file_functions(Registry& registry);
void add_acl_functions(Registry& registry);

// Commands, services and accounts.
void add_hashutil_functions(Registry& registry);
void add_random_functions(Registry& registry);
void add_known_host_functions(Registry& registry);
void add_group_functions(Registry& registry);
void add_aliases_functions(Registry& registry);
void add_service_functions(Registry& registry);
void add_shadow_functions(Registry& registry);
void add_user_functions(Registry& registry);
void add_ssh_auth_functions(Registry& registry);
void add_cmd_functions(Registry& registry);
void add_test_functions(Registry& registry);

// Each lists those of one area.
void add_software_modules(Registry& registry);
void add_system_modules(Registry& registry);
void add_server_modules(Registry& registry);

void add_modules(Registry& registry) {
  // Data and state runs.
  add_beacon_functions(registry);
  add_config_functions(registry);
  add_cp_functions(registry);
  add_daemon_functions(registry);
  add_data_functions(registry);
  add_defaults_functions(registry);
  add_event_functions(registry);
  add_mine_functions(registry);
  add_publish_functions(registry);
  add_ret_functions(registry);
  add_running_job_functions(registry);
  add_schedule_functions(registry);
  add_sdb_functions(registry);
  add_grains_functions(registry);
  add_key_functions(registry);
  add_log_functions(registry);
  add_match_functions(registry);
  add_pillar_functions(registry);
  add_saltcheck_functions(registry);
  add_saltutil_functions(registry);
  add_sync_functions(registry);
  add_slsutil_functions(registry);
  add_state_request_functions(registry);
  add_state_pause_functions(registry);
  add_state_explain_function(registry);
  add_state_run_functions(registry);
  add_state_show_functions(registry);
  add_sys_functions(registry);

  // Files.
  add_file_functions(registry);
  add_acl_functions(registry);

  // Commands, services and accounts.
  add_hashutil_functions(registry);
  add_random_functions(registry);
  add_known_host_functions(registry);
  add_group_functions(registry);
  add_aliases_functions(registry);
  add_service_functions(registry);
  add_shadow_functions(registry);
  add_user_functions(registry);
  add_ssh_auth_functions(registry);
  add_cmd_functions(registry);
  add_test_functions(registry);

  add_software_modules(registry);
  add_system_modules(registry);
  add_server_modules(registry);
}

}  // namespace brine
