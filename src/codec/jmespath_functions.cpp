// The functions of JMESPath.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "codec/jmespath.h"
#include "codec/json.h"
#include "value/methods.h"
#include "value/number.h"
#include "value/operators.h"
#include "value/order.h"

namespace brine::jmespath {
namespace {

std::string_view type_of(const Value& value) {
  constexpr std::string_view kNames[] = {"null",   "boolean", "number", "number", "string",
                                         "string", "array",   "array",  "object"};
  return value.is_object() ? value.type_name() : kNames[static_cast<size_t>(value.kind())];
}

List map_items(const Value& expression, const List& items) {
  List results;
  for (const Value& item : items) results.push_back(expression.as_object().call({.positional = {item}}));
  return results;
}

// Only numbers, or only strings, have an order.
List sort_by(const List& items, const List& keys, bool reverse) {
  for (const Value& key : keys) {
    if (!key.is_str() && type_of(key) != "number")
      fail(Fault::Type, "expected a number or string, not {}", type_of(key));
  }
  return sort_by_keys(items, keys, reverse);
}

template <bool kLargest>
Value extreme(const List& items) {
  return items.empty() ? Value() : sort_by(items, items, kLargest).front();
}

template <bool kLargest>
Value extreme_by(const List& items, const Value& key) {
  return items.empty() ? Value() : sort_by(items, map_items(key, items), kLargest).front();
}

Value sum(const List& numbers) {
  Value total = 0;
  for (const Value& number : numbers) total = op::add(total, number);
  return total;
}

std::string join_strings(std::string_view glue, const List& items) {
  Views parts;
  for (const Value& item : items) parts.push_back(item.as_str());
  return join(parts, glue);
}

Dict merge_objects(const Call& call) {
  Dict merged;
  for (const Value& object : call.rest()) merged.update(object.as_dict());
  return merged;
}

Value first_not_null(const Call& call) {
  const std::span<const Value> all = call.rest();
  const auto found = std::ranges::find(all, false, &Value::is_none);
  return found == all.end() ? Value() : *found;
}

Value to_number(const Value& value) {
  if (!value.is_str()) return type_of(value) == "number" ? value : Value();
  return read_int(value.as_str()).value_or(read_float(value.as_str()));
}

Value to_string(const Value& value) {
  return value.is_str() ? value
                        : json::dump(value, {.ensure_ascii = true, .item_separator = ",", .key_separator = ":"});
}

constexpr Builtin<Call> kFunctions[] = {
    {"abs(number)", [](const Value& number) { return number.as_float() < 0 ? op::negate(number) : number; }},
    {"avg(numbers)",
     [](const List& numbers) { return numbers.empty() ? Value() : op::divide(sum(numbers), numbers.size()); }},
    {"ceil(number)", [](double number) { return truncate(std::ceil(number)); }},
    {"contains(subject, search)", [](const Value& subject, const Value& part) { return op::is_in(part, subject); }},
    {"ends_with(subject, suffix)",
     [](std::string_view subject, std::string_view end) { return subject.ends_with(end); }},
    {"floor(number)", [](double number) { return truncate(std::floor(number)); }},
    {"join(glue, strings)", use<join_strings>},
    {"keys(object)", [](const Dict& object) { return object.keys(); }},
    {"length(subject)", use<op::length>},
    {"map(expression, items)", use<map_items>},
    {"max(items)", use<extreme<true>>},
    {"max_by(items, expression)", use<extreme_by<true>>},
    {"merge(*objects)", use<merge_objects>},
    {"min(items)", use<extreme<false>>},
    {"min_by(items, expression)", use<extreme_by<false>>},
    {"not_null(*values)", use<first_not_null>},
    {"reverse(subject)", [](const Value& subject) { return op::slice(subject, {}, {}, -1); }},
    {"sort(items)", [](const List& items) { return sort_by(items, items, false); }},
    {"sort_by(items, expression)",
     [](const List& items, const Value& key) { return sort_by(items, map_items(key, items), false); }},
    {"starts_with(subject, prefix)",
     [](std::string_view subject, std::string_view start) { return subject.starts_with(start); }},
    {"sum(numbers)", use<sum>},
    {"to_array(value)", [](const Value& value) { return value.is_list() ? value : List{value}; }},
    {"to_number(value)", use<to_number>},
    {"to_string(value)", use<to_string>},
    {"type(value)", use<type_of>},
    {"values(object)", use<values_of>},
};

}  // namespace

Value call_function(std::string_view name, std::span<const Value> arguments) {
  const auto* function =
      std::ranges::find(kFunctions, name, [](const auto& record) { return record.prototype.name(); });
  if (function == std::end(kFunctions)) fail(Fault::Value, "Unknown function: {}()", name);
  try {
    return function->run(Call(function->prototype, {arguments}));
  } catch (Error& error) {
    error.reword(fmt::format("In function {}(): {}", name, error.message()));
    throw;
  }
}

}  // namespace brine::jmespath
