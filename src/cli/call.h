#pragma once

#include "base/strings.h"

namespace brine::cli {

// brine-call. Returns the exit status.
int run_call(std::string_view program, const Strings& arguments);

}  // namespace brine::cli
