#pragma once

#include "base/strings.h"

namespace brine::kmod {

// The first word of a line such as "nf-nat hashsize=9", as the kernel spells it: nf_nat.
std::string name_in(std::string_view line);
// The modules that are compiled into the running kernel, which never lists them as loaded.
Strings built_in();

}  // namespace brine::kmod
