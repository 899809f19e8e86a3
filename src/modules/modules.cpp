#include "modules/modules.h"

namespace brine {

// Each is defined in the file that holds its records.

// Data and state runs.

// Files.

// The system.
void add_cmd_functions(Registry& registry);
void add_environ_functions(Registry& registry);
void add_test_functions(Registry& registry);

void add_modules([[maybe_unused]] Registry& registry) {
  // Data and state runs.

  // Files.

  // The system.
  add_cmd_functions(registry);
  add_environ_functions(registry);
  add_test_functions(registry);
}

}  // namespace brine
