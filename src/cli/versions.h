#pragma once

#include <string>

namespace brine::cli {

std::string version_line(std::string_view program);
std::string versions_report();

}  // namespace brine::cli
