#include "base/syslog.h"

#include "base/strings.h"

#define SYSLOG_NAMES
#include <syslog.h>

namespace brine {

std::optional<int> syslog_code(std::string_view name) {
  constexpr std::pair<std::string_view, int> kOptions[] = {{"pid", LOG_PID},       {"cons", LOG_CONS},
                                                           {"odelay", LOG_ODELAY}, {"ndelay", LOG_NDELAY},
                                                           {"nowait", LOG_NOWAIT}, {"perror", LOG_PERROR}};
  const std::string lower = ascii_lower(name);
  const std::string_view wanted = partition(lower, "log_").after;
  for (const CODE* table : {facilitynames, prioritynames}) {
    for (const CODE* code = table; code->c_name; ++code) {
      if (wanted == code->c_name) return code->c_val;
    }
  }
  for (const auto& [option, code] : kOptions) {
    if (wanted == option) return code;
  }
  return std::nullopt;
}

}  // namespace brine
