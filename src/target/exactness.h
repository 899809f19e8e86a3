#pragma once

#include <algorithm>

#include "base/regex.h"
#include "value/order.h"

namespace brine::target {

// Whether a compound target has a glob or a pattern for the pillar. With those, a minion could find another's secrets
// letter by letter.
inline bool guesses_at_pillar(const Value& compound) {
  const Strings words = to_strings(compound.is_str() ? Value::list_of(split_words(compound.as_str())) : compound);
  return std::ranges::any_of(words, [](const std::string& word) {
    return Regex(R"((?:^|[\s(])(?:J.?@|I.?@[^\n]*[*?\[]))").search(word).has_value();
  });
}

}  // namespace brine::target
