#include "modules/modules.h"

namespace brine {

// Each is defined in the file that holds its records.

// Data and state runs.

// Files.

// The system.
void add_group_functions(Registry& registry);
void add_service_functions(Registry& registry);
void add_shadow_functions(Registry& registry);
void add_user_functions(Registry& registry);
void add_apt_change_functions(Registry& registry);
void add_apt_query_functions(Registry& registry);
void add_cmd_functions(Registry& registry);
void add_environ_functions(Registry& registry);
void add_test_functions(Registry& registry);

void add_modules([[maybe_unused]] Registry& registry) {
  // Data and state runs.

  // Files.

  // The system.
  add_group_functions(registry);
  add_service_functions(registry);
  add_shadow_functions(registry);
  add_user_functions(registry);
  add_apt_change_functions(registry);
  add_apt_query_functions(registry);
  add_cmd_functions(registry);
  add_environ_functions(registry);
  add_test_functions(registry);
}

}  // namespace brine
