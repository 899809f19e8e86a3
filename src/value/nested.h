// Salt's ways of reaching into nested data, and of merging it.
#pragma once

#include "value/value.h"

namespace brine {

// Follows a path such as "a:b:0" through dicts, lists and lists of dicts.
std::optional<Value> traverse(const Value& data, const Value& path, std::string_view delimiter = ":");

// Merges `source` into `target`, dict by dict. Values from `source` are aliased, not copied.
// With `merge_lists`, a list gains the items that it lacks; without, it is replaced.
void update_nested(Dict& target, const Dict& source, bool merge_lists = false);

// A copy of `items`, followed by those of `more` that it lacks.
List with_missing_items(const List& items, const List& more);

// What yamlex makes of two values for one key: both together if both are aggregates, else the later.
Value aggregate(const Value& earlier, const Value& later);

// By one of Salt's strategies: smart, recurse, list, overwrite, aggregate or none. The second form makes a new dict.
void merge_into(Dict& target, const Dict& source, std::string_view strategy = "smart", bool merge_lists = false);
Dict merge(const Dict& first, const Dict& second, std::string_view strategy = "smart", bool merge_lists = false);

// Whether "key:subkey:pattern" matches the data, as in grain and pillar targets.
enum class Pattern { Glob, Regex, Exact };
bool subdict_match(const Value& data, std::string_view expression, std::string_view delimiter = ":",
                   Pattern pattern = Pattern::Glob);

}  // namespace brine
