#include "pillar/history.h"

#include <algorithm>
#include <span>

#include "pillar/secrets.h"
#include "value/nested.h"

namespace brine {
namespace {

// Nullopt if the data says nothing of the path. `depth` is how far it got: short of the end, it sets a parent.
std::optional<Value> follow(Value data, std::span<const std::string> keys, size_t& depth) {
  for (depth = 0; depth < keys.size() && (data.is_dict() || data.is_list()); ++depth) {
    const std::optional<Value> inner = traverse(data, List{keys[depth]});
    if (!inner) return std::nullopt;
    data = *inner;
  }
  return data;
}

// Whether the final value still has all of this one.
bool survives(const Value& given, const Value& outcome) {
  if (given.is_list() && outcome.is_list())
    return with_missing_items(outcome.as_list(), given.as_list()).size() == outcome.as_list().size();
  if (!given.is_dict() || !outcome.is_dict())
    return given == outcome || (given.is_str() && contains(given.as_str(), "BEGIN PGP MESSAGE"));
  return std::ranges::all_of(given.as_dict(), [&](const Dict::Entry& entry) {
    return outcome.as_dict().contains(entry.key) && survives(entry.value, outcome.as_dict().at(entry.key));
  });
}

}  // namespace

void PillarHistory::add(std::string origin, const Document& document) {
  if (contributions_)
    contributions_->push_back({std::move(origin), {deep_copy(document.data), document.provenance}, nesting});
}

Dict PillarHistory::explain(const Context& context, const Value& pillar, const Strings& keys) {
  const std::optional<Value> outcome = traverse(pillar, Value::list_of(keys));
  List history;
  for (const Contribution& each : std::exchange(contributions_, std::nullopt).value_or(std::vector<Contribution>())) {
    Value data = each.document.data;
    for (auto key = each.nesting.rbegin(); key != each.nesting.rend(); ++key) data = Dict{{*key, data}};
    size_t depth = 0;
    const std::optional<Value> given = follow(data, keys, depth);
    if (!given) continue;
    // A password that was overridden is still one.
    Secrets own;
    learn_secrets(own, data, to_strings(context.option("secret_keys")));
    const auto inside = [&](size_t offset) { return keys.begin() + static_cast<ptrdiff_t>(std::min(offset, depth)); };
    const Trace place = each.document.locate(Strings(inside(each.nesting.size()), inside(depth)));
    const bool is_whole = depth == keys.size();
    history.emplace_back(
        Dict{{"from", place.empty() ? each.origin : fmt::format("{}:{}", place.front().path, place.front().line)},
             {"value", masks_secrets() ? masked(own, *given) : *given},
             {"effect", !is_whole ? fmt::format("replaces {}", join(std::span(keys).first(depth), ":"))
                        : outcome && survives(*given, *outcome)             ? "in effect"
                        : given->is_dict() && outcome && outcome->is_dict() ? "partly overridden"
                                                                            : "overridden"}});
  }
  Dict explanation{{"history", std::move(history)}};
  if (outcome) explanation.set("value", *outcome);
  if (const Value errors = pillar.as_dict().get("_errors"); errors.truthy()) explanation.set("_errors", errors);
  return explanation;
}

}  // namespace brine
