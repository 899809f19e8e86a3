#include "value/set.h"

#include <algorithm>

#include "base/error.h"
#include "value/order.h"

namespace brine {
namespace {

Value keep_where(const Value& left, const Value& right, bool is_in_right) {
  const Set others(right);
  List items = iterate(left);
  std::erase_if(items, [&](const Value& item) { return others.contains(item) != is_in_right; });
  return Value::make<Set>(std::move(items));
}

}  // namespace

Set::Set(const Value& iterable) {
  for (const Value& element : iterate(iterable)) add(element);
}

bool Set::is_subset_of(const Set& other) const {
  return std::ranges::all_of(members_, [&](const Dict::Entry& member) { return other.contains(member.key); });
}

Value Set::union_of(const Value& left, const Value& right) {
  Value result = Value::make<Set>(left);
  for (const Value& element : iterate(right)) result.as<Set>()->add(element);
  return result;
}

Value Set::intersection(const Value& left, const Value& right) { return keep_where(left, right, true); }
Value Set::difference(const Value& left, const Value& right) { return keep_where(left, right, false); }

Value Set::symmetric_difference(const Value& left, const Value& right) {
  const Value first = iterate(left), second = iterate(right);  // A generator can be read only once.
  return union_of(difference(first, second), difference(second, first));
}

std::string Set::repr() const {
  if (members_.empty()) return "set()";
  std::string text = brine::repr(*elements());
  text.front() = '{';
  text.back() = '}';
  return text;
}

bool Set::equals(const Value& other) const {
  const Set* set = other.as<Set>();
  return set && set->size() == size() && is_subset_of(*set);
}

size_t Set::hash() const { fail(Fault::Type, "unhashable type: 'set'"); }

// Small integers hash to themselves in Python, so there they come out sorted.
std::optional<List> Set::elements() const {
  List all = members_.keys();
  return std::ranges::all_of(all, &Value::is_int) ? sorted(std::move(all)) : all;
}

}  // namespace brine
