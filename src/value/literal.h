#pragma once

#include "value/value.h"

namespace brine {

// Reads a default in one of Brine's own records: None, a boolean, a number, a string in single quotes
// (with \n, \t, \\ and \'), or a list, tuple or dict of those.
Value parse_literal(std::string_view text);

}  // namespace brine
