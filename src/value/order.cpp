#include "value/order.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"

namespace brine {

bool less(const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) {
    return left.is_float() || right.is_float() ? left.as_float() < right.as_float() : left.as_int() < right.as_int();
  }
  if (left.kind() == right.kind() && (left.is_str() || left.is_bytes())) return left.as_str() < right.as_str();
  if (left.kind() == right.kind() && left.is_sequence()) {
    const auto [in_left, in_right] = std::ranges::mismatch(left.as_list(), right.as_list());
    if (in_right == right.as_list().end()) return false;
    return in_left == left.as_list().end() || less(*in_left, *in_right);
  }
  fail_unordered("<", left, right);
}

void fail_unordered(std::string_view symbol, const Value& left, const Value& right) {
  if (left.is_object()) left.as_object().check_defined();
  if (right.is_object()) right.as_object().check_defined();
  fail(Fault::Type, "'{}' not supported between instances of '{}' and '{}'", symbol, left.type_name(),
       right.type_name());
}

List sorted(List items) {
  std::ranges::stable_sort(items, less);
  return items;
}

Dict sorted_by_key(const Dict& entries) {
  Dict result;
  result.reserve(entries.size());
  for (const Value& key : sorted(entries.keys())) result.set(key, entries.at(key));
  return result;
}

List iterate(const Value& value) {
  if (value.is_sequence()) return value.as_list();
  if (value.is_dict()) return value.as_dict().keys();
  if (value.is_str() || value.is_bytes()) {
    const std::string_view text = value.as_str();
    List items;
    for (size_t at = 0; at < text.size();) {
      const size_t start = at;
      if (value.is_bytes()) {
        items.emplace_back(static_cast<unsigned char>(text[at++]));
      } else {
        utf8::decode(text, at);
        items.emplace_back(text.substr(start, at - start));
      }
    }
    return items;
  }
  std::optional<List> items = value.is_object() ? value.as_object().elements() : std::nullopt;
  if (!items) fail(Fault::Type, "'{}' object is not iterable", value.type_name());
  return std::move(*items);
}

List listify(const Value& value) {
  if (value.is_none()) return {};
  return value.is_sequence() ? value.as_list() : List(1, value);
}

Strings to_strings(const Value& value) {
  Strings texts;
  for (const Value& item : listify(value)) texts.push_back(str(item));
  return texts;
}

}  // namespace brine
