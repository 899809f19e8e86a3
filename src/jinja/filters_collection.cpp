// Salt's filters on lists and dicts.
#include <algorithm>

#include "jinja/builtins.h"
#include "jinja/objects.h"
#include "value/members.h"
#include "value/methods.h"
#include "value/nested.h"
#include "value/operators.h"
#include "value/order.h"
#include "value/set.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

// The set filters give a list if they are given a list, dict or set, and otherwise a set.
bool is_mutable(const Value& value) { return value.is_list() || value.is_dict() || value.as<Set>(); }

List without_repeats(const List& items) {
  Members seen;
  List kept;
  for (const Value& item : items) {
    if (!seen.has(item)) seen.add(kept.emplace_back(item));
  }
  return kept;
}

// The items of `left` that are, or are not, in `right`.
List sift(const Value& left, const Value& right, bool is_in_right) {
  const Members members(right.is_str() ? List() : right);
  List items = iterate(left);
  std::erase_if(items, [&](const Value& item) {
    return (right.is_str() ? op::is_in(item, right) : members.has(item)) != is_in_right;
  });
  return items;
}

List both(const Value& left, const Value& right) { return op::add(iterate(left), iterate(right)).as_list(); }
List common(const Value& left, const Value& right) { return sift(left, right, true); }
List only_left(const Value& left, const Value& right) { return sift(left, right, false); }
List only_one(const Value& left, const Value& right) { return both(only_left(left, right), only_left(right, left)); }

template <Value (*kOnSets)(const Value&, const Value&), List (*kOnLists)(const Value&, const Value&)>
Value combine(const Value& left, const Value& right) {
  return is_mutable(left) || is_mutable(right) ? without_repeats(kOnLists(left, right)) : kOnSets(left, right);
}

Value unique(const Value& values) {
  return is_mutable(values) ? without_repeats(iterate(values)) : Value::make<Set>(values);
}

template <bool kLargest>
Value extreme(const Value& iterable) {
  const List items = iterate(iterable);
  if (items.empty()) fail(Fault::Value, "{}() arg is an empty sequence", kLargest ? "max" : "min");
  return kLargest ? std::ranges::max(items, less) : std::ranges::min(items, less);
}

Dict compare_dicts(const Value& old_value, const Value& new_value) {
  const Dict none;
  const Dict &before = old_value.truthy() ? old_value.as_dict() : none,
             &after = new_value.truthy() ? new_value.as_dict() : none;
  Dict changes;
  for (const auto& [key, value] : after) {
    if (!before.contains(key) || before.at(key) != value)
      changes.set(key, Dict{{"old", before.get(key, "")}, {"new", value}});
  }
  for (const auto& [key, value] : before) {
    if (!after.contains(key)) changes.set(key, Dict{{"new", ""}, {"old", value}});
  }
  return changes;
}

Dict compare_lists(const Value& before, const Value& after) {
  Dict changes;
  if (List added = only_left(after, before); !added.empty()) changes.set("new", std::move(added));
  if (List removed = only_left(before, after); !removed.empty()) changes.set("old", std::move(removed));
  return changes;
}

bool exactly_true(const Value& iterable, int64_t amount) {
  return std::ranges::count_if(iterate(iterable), &Value::truthy) == amount;
}

bool is_nested(const Value& value) { return !value.is_str() && is_iterable(value); }

void flatten_into(List& out, const Value& data, int64_t levels, bool keeps_nulls, int depth) {
  if (depth > kMostNesting) fail(Fault::Recursion, "Reference cycle detected. Check input list.");
  for (const Value& item : iterate(data)) {
    if (!keeps_nulls && (item.is_none() || item == "None" || item == "null")) continue;
    is_nested(item) && depth < levels ? flatten_into(out, item, levels, keeps_nulls, depth + 1) : out.push_back(item);
    text::check_size(out.size(), sizeof(Value));
  }
}

List flatten(const Value& data, const Value& levels, bool keeps_nulls) {
  List out;
  flatten_into(out, data, levels.is_none() ? INT64_MAX : levels.as_int(), keeps_nulls, 0);
  return out;
}

Value traverse_data(const Value& data, const Value& key, const Value& fallback, std::string_view delimiter) {
  check_defined(data);
  check_defined(key);
  return traverse(data, key, delimiter).value_or(fallback);
}

bool has_substring(const Value& part, const Value& texts) {
  return std::ranges::any_of(iterate(texts), [&](const Value& text) { return op::is_in(part, text); });
}

List sorted_ignoring_case(const Value& iterable) {
  const List items = iterate(iterable);
  List keys;
  for (const Value& item : items) keys.emplace_back(text::lower(item.as_str()));
  return sort_by_keys(items, keys, false);
}

// From the lines of a table as the mysql client draws it.
Dict mysql_to_dict(const Value& lines, const Value& key) {
  Dict rows;
  Views headers;
  const List all = iterate(lines);
  for (const Value& line : all) {
    if (!line.truthy() || line.as_str().starts_with('+')) continue;
    const Views cells = split(line.as_str(), "|");
    if (headers.size() < 2) {
      headers = cells;
      continue;
    }
    if (cells.size() + 1 < headers.size()) fail(Fault::Value, "the row {} has too few columns", repr(line));
    Dict row;
    for (size_t i = 1; i + 1 < headers.size(); ++i) row.set(trim(headers[i]), to_number(trim(cells[i])));
    rows.set(row.at(key), row);
  }
  return rows;
}

List to_entries(const Value& data) {
  List entries;
  if (data.is_list()) {
    for (const Value& item : data.as_list()) entries.emplace_back(Dict{{"key", entries.size()}, {"value", item}});
  } else {
    for (const auto& [key, value] : data.as_dict()) entries.emplace_back(Dict{{"key", key}, {"value", value}});
  }
  return entries;
}

Dict from_entries(const Value& entries) {
  Dict result;
  for (const Value& entry : iterate(entries)) {
    Dict fields;
    for (const auto& [key, value] : entry.as_dict()) fields.set(ascii_lower(str(key)), value);
    const Value key = fields.get("key").truthy() ? fields.get("key") : fields.get("name");
    if (key.truthy()) result.set(key, fields.get("value"));
  }
  return result;
}

Value empty_dict(bool is_ordered) {
  Dict entries;
  entries.set_ordered(is_ordered);
  return entries;
}

enum class Edit { Set, Update, Append, Extend };

// Changes the value at a path such as "a:b:c" in place, making dicts on the way.
template <Edit kEdit>
Value edit_at_path(const Value& root, std::string_view path, const Value& value, std::string_view delimiter,
                   bool is_ordered) {
  const Views keys = split(path, delimiter);
  Value parent = root;
  for (const std::string_view key : std::span(keys).first(keys.size() - 1)) {
    Value& child = parent.as_dict().ensure(key, {});
    if (!child.is_dict()) child = empty_dict(is_ordered);
    parent = Value(child);
  }
  Value& slot = parent.as_dict().ensure(keys.back(), {});
  if (kEdit == Edit::Set || slot.is_none())
    slot = kEdit == Edit::Set ? value : kEdit == Edit::Update ? empty_dict(is_ordered) : List();
  if (kEdit == Edit::Set) return root;
  const Value target = slot;
  const std::string_view verb = kEdit == Edit::Update ? "update" : kEdit == Edit::Append ? "append" : "extend";
  const Method* method = MethodFamily::named(verb)->of(target);
  if (!method)
    fail(Fault::Invocation, "The last key contains a <class '{}'>, which cannot {}.", target.type_name(), verb);
  call_method(*method, {std::array{target, value}});
  return root;
}

using Positions = std::vector<size_t>;

// The tuples that take one item from each pool, for those choices of positions that are allowed.
Value tuples_from(const List& pools, const std::function<bool(const Positions& chosen, size_t next)>& allows) {
  if (pools.size() > kMostNesting) fail(Fault::Overflow, "cannot combine more than {} items", kMostNesting);
  List tuples;
  Positions chosen;
  const std::function<void()> extend = [&] {
    if (chosen.size() == pools.size()) {
      text::check_size(tuples.size(), (pools.size() + 4) * sizeof(Value));
      List& items = tuples.emplace_back(Value::tuple({})).as_list();
      for (const size_t position : chosen) items.push_back(pools[items.size()].as_list()[position]);
      return;
    }
    for (size_t next = 0; next < pools[chosen.size()].as_list().size(); ++next) {
      if (!allows(chosen, next)) continue;
      chosen.push_back(next);
      extend();
      chosen.pop_back();
    }
  };
  extend();
  return Generator::of(std::move(tuples));
}

List repeated(const List& pools, int64_t count) {
  if (count < 0) fail(Fault::Value, "the count must be non-negative");
  return op::multiply(pools, count).as_list();
}

Value combinations(const Value& iterable, int64_t size) {
  const Value pool = iterate(iterable);
  return tuples_from(repeated({pool}, size), [&](const Positions& chosen, size_t next) {
    return (chosen.empty() || next > chosen.back()) && next + size - chosen.size() <= pool.as_list().size();
  });
}

Value combinations_with_replacement(const Value& iterable, int64_t size) {
  return tuples_from(repeated({Value(iterate(iterable))}, size),
                     [](const Positions& chosen, size_t next) { return chosen.empty() || next >= chosen.back(); });
}

Value permutations(const Value& iterable, const Value& size) {
  const Value pool = iterate(iterable);
  const int64_t available = std::ssize(pool.as_list()), wanted = size.is_none() ? available : size.as_int();
  return tuples_from(repeated({pool}, wanted), [&](const Positions& chosen, size_t next) {
    return wanted <= available && !std::ranges::contains(chosen, next);
  });
}

// The lists that a filter is given, and its one keyword.
std::pair<List, Value> lists_and_option(const TemplateCall& call, std::string_view option, const Value& usual) {
  Dict keywords = call.extra();
  const Value chosen = keywords.take(option).value_or(usual);
  if (!keywords.empty()) fail(Fault::Type, "unexpected keyword argument '{}'", keywords.begin()->key);
  List lists;
  for (const Value& iterable : call.rest()) lists.emplace_back(iterate(iterable));
  return {lists, chosen};
}

Value product(const TemplateCall& call) {
  const auto [pools, repeat] = lists_and_option(call, "repeat", 1);
  const bool has_tuples = std::ranges::all_of(pools, &Value::truthy);
  return tuples_from(repeated(pools, repeat.as_int()), [&](const Positions&, size_t) { return has_tuples; });
}

template <bool kLongest>
Value zip(const TemplateCall& call) {
  const auto [columns, option] = lists_and_option(call, kLongest ? "fillvalue" : "strict", {});
  const auto [shortest, longest] = std::ranges::minmax(columns, {}, op::length);
  if (!kLongest && option.truthy() && op::length(shortest) != op::length(longest)) {
    fail(Fault::Value, "zip() arguments differ in length");
  }
  List rows(op::length(kLongest ? longest : shortest));
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i] = Value::tuple({});
    for (const Value& column : columns) rows[i].as_list().push_back(op::subscript(column, i).value_or(option));
  }
  return Generator::of(std::move(rows));
}

Value compress(const Value& data, const Value& selectors) {
  const List items = iterate(data), flags = iterate(selectors);
  List kept;
  for (size_t i = 0; i < std::min(items.size(), flags.size()); ++i) {
    if (flags[i].truthy()) kept.push_back(items[i]);
  }
  return Generator::of(std::move(kept));
}

constexpr Filter kFilters[] = {
    {"append_dict_key_value(in_dict, keys, value, delimiter=':', ordered_dict=False)", use<edit_at_path<Edit::Append>>},
    {"combinations(iterable, r)", use<combinations>},
    {"combinations_with_replacement(iterable, r)", use<combinations_with_replacement>},
    {"compare_dicts(old=None, new=None)", use<compare_dicts>},
    {"compare_lists(old=None, new=None)", use<compare_lists>},
    {"compress(data, selectors)", use<compress>},
    {"difference(lst1, lst2)", use<combine<Set::difference, only_left>>},
    {"exactly_n_true(iterable, amount=1)", use<exactly_true>},
    {"exactly_one_true(iterable)", [](const Value& iterable) { return exactly_true(iterable, 1); }},
    {"extend_dict_key_value(in_dict, keys, value, delimiter=':', ordered_dict=False)", use<edit_at_path<Edit::Extend>>},
    {"flatten(data, levels=None, preserve_nulls=False)", use<flatten>},
    {"from_entries(entries)", use<from_entries>},
    {"intersect(lst1, lst2)", use<combine<Set::intersection, common>>},
    {"is_iter(thing)", use<is_nested>},
    {"is_list(value)", [](const Value& value) { return value.is_list(); }},
    {"max(obj)", use<extreme<true>>},
    {"min(obj)", use<extreme<false>>},
    {"mysql_to_dict(data, key)", use<mysql_to_dict>},
    {"permutations(iterable, r=None)", use<permutations>},
    {"product(*iterables, **kwargs)", use<product>},
    {"sequence(data)", [](const Value& data) { return is_mutable(data) || data.is_tuple() ? data : List{data}; }},
    {"set_dict_key_value(in_dict, keys, value, delimiter=':', ordered_dict=False)", use<edit_at_path<Edit::Set>>},
    {"sorted_ignorecase(to_sort)", use<sorted_ignoring_case>},
    {"substring_in_list(string_to_search_for, list_to_search)", use<has_substring>},
    {"symmetric_difference(lst1, lst2)", use<combine<Set::symmetric_difference, only_one>>},
    {"to_entries(data)", use<to_entries>},
    {"traverse(data, key, default=None, delimiter=':')", use<traverse_data>},
    {"union(lst1, lst2)", use<combine<Set::union_of, both>>},
    {"unique(values)", use<unique>},
    {"update_dict_key_value(in_dict, keys, value, delimiter=':', ordered_dict=False)", use<edit_at_path<Edit::Update>>},
    {"zip(*iterables, **kwargs)", use<zip<false>>},
    {"zip_longest(*iterables, **kwargs)", use<zip<true>>},
};

}  // namespace

std::span<const Filter> collection_filters() { return kFilters; }

}  // namespace brine::jinja
