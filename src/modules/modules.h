#pragma once

#include "func/registry.h"

namespace brine {

// Adds every built-in execution function.
void add_modules(Registry& registry);

}  // namespace brine
