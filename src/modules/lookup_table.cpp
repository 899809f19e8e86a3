#include "modules/lookup_table.h"

#include <algorithm>

#include "value/nested.h"

namespace brine {
namespace {

Value matching_entry(const Dict& table, const std::optional<Value>& found) {
  for (const Value& candidate : !found ? List() : found->is_list() ? found->as_list() : List(1, *found)) {
    const std::string text = str(candidate);
    const auto* entry =
        std::ranges::find_if(table, [&](const Dict::Entry& each) { return glob_match(str(each.key), text); });
    if (entry != table.end() && !entry->value.is_none()) return entry->value;
  }
  return {};
}

}  // namespace

Value filter_by(const Value& data, const Value& key, const Args& args) {
  // An empty YAML file loads as None, and formulas pass those.
  const Value lookup = args["lookup_dict"].is_none() ? Dict() : args["lookup_dict"];
  const Dict& table = lookup.as_dict();
  Value chosen = matching_entry(table, traverse(data, key));
  if (chosen.is_none()) chosen = table.get(args["default"]);

  if (const Value* base = args.flag("base") ? table.find(args["base"]) : nullptr) {
    if (base->is_dict() && !chosen.is_none() && !chosen.is_dict()) {
      fail(Fault::Invocation, "filter_by default and look-up values must both be dictionaries.");
    }
    chosen = chosen.is_none() ? *base : base->is_dict() ? merge(base->as_dict(), chosen.as_dict()) : chosen;
  }
  if (!args.flag("merge")) return chosen;
  if (!args["merge"].is_dict()) Args::reject("merge", "filter_by merge argument must be a dictionary.");
  if (chosen.is_none()) return args["merge"];
  update_nested(chosen.as_dict(), deep_copy(args["merge"]).as_dict());
  return chosen;
}

}  // namespace brine
