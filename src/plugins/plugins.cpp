#include "plugins/plugins.h"

namespace brine {

// Each is defined in the file that holds its records.

// Sources of data.

// Returners.

void add_plugins([[maybe_unused]] Registry& registry) {
  // Sources of data.

  // Returners.
}

}  // namespace brine
