#pragma once

#include <optional>
#include <string_view>

namespace brine {

// The number behind a name in <syslog.h>, in either case: a level, a facility or an option, such as LOG_LOCAL0.
std::optional<int> syslog_code(std::string_view name);

}  // namespace brine
