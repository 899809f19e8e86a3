#pragma once

#include "func/registry.h"

namespace brine {

// Adds the built-in external pillars, tops, sdb drivers, renderers and returners.
void add_plugins(Registry& registry);

}  // namespace brine
