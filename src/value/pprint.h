#pragma once

#include "value/value.h"

namespace brine {

// Python's pprint.pformat.
std::string pretty_print(const Value& value, int indent = 1, int width = 80);

}  // namespace brine
