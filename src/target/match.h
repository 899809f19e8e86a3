// Whether a minion is among the targets of an expression.
#pragma once

#include <set>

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

// The same for many minions, with the expression read once.
using Matcher = std::function<bool(const Minion&)>;
Matcher matcher_for(std::string_view type, const Value& expression, std::string_view delimiter,
                    const Value& nodegroups);

// Those that a target of the type `list` names.
std::set<std::string> listed_ids(const Value& expression);

}  // namespace brine::target
