// Whether a minion is among the targets of an expression.
#pragma once

#include "value/value.h"

namespace brine::target {

// What there is to match on.
struct Minion {
  std::string id;
  Value grains;
  Value pillar;
  Value nodegroups;  // The option of that name, or None.
  // The site's own matchers, which come first. It gives nullopt for a type that the site lacks.
  std::function<std::optional<bool>(const Minion&, std::string_view type, const Value& expression,
                                    std::string_view delimiter)>
      custom;
};

// `type` is glob, pcre, list, grain, grain_pcre, pillar, pillar_pcre, pillar_exact, ipcidr, nodegroup or compound.
// Fails with Fault::Value on any other, and on a malformed expression.
bool matches(const Minion& minion, std::string_view type, const Value& expression, std::string_view delimiter = ":");

}  // namespace brine::target
