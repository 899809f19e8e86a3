#include "plugins/plugins.h"

namespace brine {

// Each is defined in the file that holds its records.

// What the `salt` package for Python calls.
void add_python_utils(Registry& registry);

// Sources of data.

// Returners.

void add_plugins(Registry& registry) {
  add_python_utils(registry);

  // Sources of data.

  // Returners.
}

}  // namespace brine
