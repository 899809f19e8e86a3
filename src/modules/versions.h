#pragma once

#include "value/value.h"

namespace brine {

std::string version_line(std::string_view program);

// Those of Brine, its libraries and the system, by section.
Dict all_versions();
std::string versions_report();

}  // namespace brine
