#pragma once

#include "func/registry.h"

namespace brine {

// Adds every built-in state.
void add_states(Registry& registry);

}  // namespace brine
