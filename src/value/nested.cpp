#include "value/nested.h"

#include <algorithm>

#include "base/error.h"
#include "base/regex.h"
#include "base/strings.h"
#include "value/members.h"
#include "value/order.h"

namespace brine {
namespace {

// A path is text, but the YAML that it leads through may have numbers and booleans for keys.
std::optional<Value> typed_key(const Value& key) {
  if (!key.is_str()) return std::nullopt;
  if (const auto integer = parse_int(key.as_str())) return Value(*integer);
  const std::string word = ascii_lower(key.as_str());
  if (word == "true" || word == "yes" || word == "on") return Value(true);
  if (word == "false" || word == "no" || word == "off") return Value(false);
  if (const auto real = contains(word, ".") ? parse_float(word) : std::nullopt) return Value(*real);
  return std::nullopt;
}

const Value* step_into_list(const List& items, const Value& step) {
  const std::optional<int64_t> index = step.is_int() ? step.as_int() : parse_int(str(step));
  const Value key = index ? Value(*index) : step;
  for (const Value& item : items) {
    if (const Value* found = item.is_dict() ? item.as_dict().find(key) : nullptr) return found;
  }
  const auto size = std::ssize(items);
  return index && *index >= -size && *index < size ? &items[*index < 0 ? *index + size : *index] : nullptr;
}

const Value* step_into(const Value& data, const Value& step) {
  if (data.is_list()) return step_into_list(data.as_list(), step);
  if (!data.is_dict()) return nullptr;
  if (const Value* found = data.as_dict().find(step)) return found;
  const std::optional<Value> key = typed_key(step);
  return key ? data.as_dict().find(*key) : nullptr;
}

void update_at(Dict& target, const Dict& source, bool merge_lists, int depth) {
  if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded while merging");
  if (&target == &source) return;
  for (const auto& [key, value] : source) {
    const Value held = target.get(key);
    if (held.is_dict() && value.is_dict()) {
      update_at(held.as_dict(), value.as_dict(), merge_lists, depth + 1);
    } else if (merge_lists && held.is_list() && value.is_list()) {
      target.set(key, with_missing_items(held.as_list(), value.as_list()));
    } else {
      target.set(key, value);
    }
  }
}

class SubdictMatcher {
 public:
  explicit SubdictMatcher(Pattern kind) : kind_(kind) {}

  // Any delimiter may be the one between the path and the pattern, so each is tried, the last first.
  bool matches(const Value& data, std::string_view expression, std::string_view delimiter) const {
    for (size_t cut = expression.rfind(delimiter); cut != 0 && cut != expression.npos;
         cut = expression.rfind(delimiter, cut - 1)) {
      const std::string_view path = expression.substr(0, cut);
      const std::optional<Value> found = path == "*" ? std::optional(data) : traverse(data, path, delimiter);
      if (found && matches_found(*found, path == "*" ? expression : expression.substr(cut + delimiter.size())))
        return true;
    }
    return false;
  }

 private:
  bool matches_found(const Value& found, std::string_view pattern) const {
    if (found.is_dict()) return found.truthy() && matches_dict(found, pattern);
    if (!found.is_sequence()) return matches_text(found, pattern);
    return std::ranges::any_of(found.as_list(), [&](const Value& item) {
      return (item.is_dict() && matches_dict(item, pattern)) || matches_text(item, pattern);
    });
  }

  bool matches_dict(const Value& dict, std::string_view pattern) const {
    const bool any_key = pattern.starts_with("*:");
    if (any_key) pattern.remove_prefix(2);
    return pattern == "*" || dict.as_dict().contains(pattern) || matches(dict, pattern, ":") ||
           std::ranges::any_of(dict.as_dict(), [&](const Dict::Entry& entry) {
             return matches_text(entry.key, pattern) || (any_key && matches_found(entry.value, pattern));
           });
  }

  bool matches_text(const Value& value, std::string_view pattern) const {
    const std::string text = ascii_lower(str(value));
    if (kind_ == Pattern::Regex) return Regex(pattern, Regex::kIgnoreCase).match(text).has_value();
    return kind_ == Pattern::Exact ? text == ascii_lower(pattern) : glob_match(ascii_lower(pattern), text);
  }

  Pattern kind_;
};

}  // namespace

std::optional<Value> traverse(const Value& data, const Value& path, std::string_view delimiter) {
  const List steps = path.is_str() ? Value::list_of(split(path.as_str(), delimiter)).as_list() : listify(path);
  if (path.is_none()) return std::nullopt;
  Value current = data;
  for (const Value& step : steps) {
    const Value* next = step_into(current, step);
    if (!next) return std::nullopt;
    current = *next;
  }
  return current;
}

List with_missing_items(const List& items, const List& more) {
  List all = deep_copy(items).as_list();
  const Members held(items);
  for (const Value& item : more) {
    if (!held.has(item)) all.push_back(item);
  }
  return all;
}

Value aggregate(const Value& earlier, const Value& later) {
  const bool joins = earlier.is_aggregate() && later.is_aggregate();
  if (joins && earlier.is_list() && later.is_list())
    return Value(with_missing_items(earlier.as_list(), later.as_list())).mark_aggregate();
  if (!earlier.is_dict() || !later.is_dict()) return later;
  const Value result = Dict((joins ? earlier : later).as_dict());
  for (const auto& [key, value] : later.as_dict())
    result.as_dict().set(key, aggregate(earlier.as_dict().get(key), value));
  return later.is_aggregate() ? result.mark_aggregate() : result;
}

void update_nested(Dict& target, const Dict& source, bool merge_lists) { update_at(target, source, merge_lists, 0); }

void merge_into(Dict& target, const Dict& source, std::string_view strategy, bool merge_lists) {
  if (strategy == "list") {
    for (auto& [key, value] : target) {
      if (const Value* other = source.find(key)) value = List{value, *other};
    }
  } else if (strategy == "overwrite") {
    target.update(source);
  } else if (strategy == "smart" || strategy == "recurse" || strategy == "none") {
    update_nested(target, source, merge_lists && strategy != "none");
  } else if (strategy == "aggregate") {
    for (const auto& [key, value] : source) target.set(key, aggregate(target.get(key), value));
  } else {
    fail(Fault::Value, "Unknown merging strategy '{}'", strategy);
  }
}

Dict merge(const Dict& first, const Dict& second, std::string_view strategy, bool merge_lists) {
  Dict merged = std::move(deep_copy(first).as_dict());
  merge_into(merged, second, strategy, merge_lists);
  return merged;
}

bool subdict_match(const Value& data, std::string_view expression, std::string_view delimiter, Pattern pattern) {
  return SubdictMatcher(pattern).matches(data, expression, delimiter);
}

}  // namespace brine
