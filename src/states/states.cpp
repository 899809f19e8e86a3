#include "states/states.h"

namespace brine {

// Each is defined in the file that holds its records.

// Control.

// Files.

// The system.

void add_states([[maybe_unused]] Registry& registry) {
  // Control.

  // Files.

  // The system.
}

}  // namespace brine
