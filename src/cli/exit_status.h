// --detailed-exitcode.
#pragma once

#include <algorithm>

#include "cli/options.h"

namespace brine::cli {

inline constexpr Option kDetailedExitOption{
    "detailed_exitcode", "--detailed-exitcode", "",
    "Exit with 0 if no state changed anything, with 2 if one did or would, and with 1 on any failure."};

inline int detailed_status(bool has_failed, bool has_changes) { return has_failed ? 1 : has_changes ? 2 : 0; }

// Whether it is the results of states, of which one changed something or would.
inline bool has_changes(const Value& returned) {
  return returned.is_dict() && std::ranges::any_of(returned.as_dict(), [](const Dict::Entry& entry) {
           if (!contains(str(entry.key), "_|-") || !entry.value.is_dict()) return false;
           return entry.value.as_dict().get("changes").truthy() || entry.value.as_dict().get("result").is_none();
         });
}

}  // namespace brine::cli
