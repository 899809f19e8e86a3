// The methods of Python's built-in types.
#pragma once

#include "value/builtin.h"

namespace brine {

// Its first argument is the value that it belongs to.
using Method = Builtin<Call>;

// The methods that share a name, one for each type that has it, so that a call site looks the name up only once.
class MethodFamily {
 public:
  // Null if no type has such a method.
  static const MethodFamily* named(std::string_view name);
  // Null if this value's type has none.
  const Method* of(const Value& self) const;

 private:
  std::array<const Method*, static_cast<size_t>(Kind::Object) + 1> by_kind_{};  // The last is for sets.
};

inline Value call_method(const Method& method, Arguments arguments) {
  return method.run(Call(method.prototype, arguments));
}

// dict.update with one argument: a dict, or pairs of key and value.
void update_from(Dict& target, const Value& source);
// A stable sort of `items`, where `keys` holds the key of each.
List sort_by_keys(const List& items, const List& keys, bool reverse);
// dict.values() and dict.items(), as lists.
List values_of(const Dict& entries);
List pairs_of(const Dict& entries);

// For MethodFamily.
std::span<const Method> text_methods();
std::span<const Method> str_only_methods();
std::span<const Method> bytes_only_methods();

}  // namespace brine
