#pragma once

#include "func/context.h"

namespace brine {

// Gives the grains of the site's own code, from the machine's.
using CustomGrains = std::function<Dict(const Value& core)>;

// Those of the functions in _grains. Null if there are none.
CustomGrains custom_grains(const Context& context);

// A dict that computes each grain on first use. Custom grains, the static grains file, then the `grains` option,
// override what the machine says.
Value load_grains(const Value& opts, CustomGrains custom = {});

// The file `grains` in the configuration's folder.
std::string static_grains_path(const Value& opts);

}  // namespace brine
