#pragma once

#include "base/strings.h"

namespace brine {

// The lines of Python's difflib.unified_diff: headers end in a newline, and the others as they were given.
// Input so repetitive that the search would take seconds gets a diff that is still true, but longer than Python's.
Strings unified_diff(const Views& before, const Views& after, std::string_view before_name = "",
                     std::string_view after_name = "");

}  // namespace brine
