// Python's ordering and iteration.
#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine {

// Python's <. Fails with Fault::Type on kinds that have no order between them.
bool less(const Value& left, const Value& right);
[[noreturn]] void fail_unordered(std::string_view symbol, const Value& left, const Value& right);

List sorted(List items);
// The same entries in the order of their keys.
Dict sorted_by_key(const Dict& entries);

// Python's list(value): the items of a list, the keys of a dict, the characters of a string.
List iterate(const Value& value);

// For parameters that take one thing or many: None gives none, a list its items, and anything else itself.
List listify(const Value& value);
// str() of each item of listify().
Strings to_strings(const Value& value);

}  // namespace brine
