// Python's two ways of formatting text.
#pragma once

#include <span>

#include "value/value.h"

namespace brine {

// `format % arguments`
Value percent_format(const Value& format, const Value& arguments);
// `format.format(*positional, **keywords)`
std::string brace_format(std::string_view format, std::span<const Value> positional, const Dict& keywords);

}  // namespace brine
