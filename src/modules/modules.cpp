#include "modules/modules.h"

namespace brine {

// Each is defined in the file that holds its records.

// Data and state runs.

// Files.

// The system.

void add_modules([[maybe_unused]] Registry& registry) {
  // Data and state runs.

  // Files.

  // The system.
}

}  // namespace brine
