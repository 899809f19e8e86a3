#pragma once

#include "value/value.h"

namespace brine {

// A dict that computes each grain on first use. The static grains file, then the `grains` option, override what
// the machine says.
Value load_grains(const Value& opts);

// The file `grains` in the configuration's folder.
std::string static_grains_path(const Value& opts);

}  // namespace brine
