// state.explain: where a state came from, and what it waits for.
#include <algorithm>

#include "engine/keywords.h"
#include "modules/state/session.h"
#include "sls/top.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace state;

// Macros and Jinja's includes add further places.
std::string places_in(const Trace& trace) {
  Strings places;
  for (const Location& place : trace) places.push_back(fmt::format("{}:{}", place.path, place.line));
  return join(places, ", from ");
}

List top_matches(Context& context, const std::string& saltenv, const std::string& sls) {
  Problems problems;
  List matches;
  for (const std::string& file_saltenv : environments_from_base(context)) {
    for (const TopEntry& entry : read_top(context, file_saltenv, problems).value_or(std::vector<TopEntry>())) {
      const bool lists_it = std::ranges::any_of(
          entry.items, [&](const Value& item) { return item.is_str() && glob_match(item.as_str(), sls); });
      if (entry.saltenv == saltenv && lists_it && targets_minion(context, entry, problems))
        matches.emplace_back(fmt::format("{} gives {} ({})", repr(entry.target), sls, places_in(entry.locate())));
    }
  }
  return matches;
}

List neighbours(const Graph& graph, const std::vector<Graph::Edge>& edges) {
  List lines;
  for (const Graph::Edge& edge : edges) {
    const Chunk& other = graph.chunk_of(edge.node);
    lines.emplace_back(fmt::format("{}: {} {} ({})", name_of(edge.kind), other.function(), other.low().get("__id__"),
                                   places_in(graph.origins().locate(other.low()))));
  }
  return lines;
}

Dict describe_chunk(const Graph& graph, size_t node) {
  const Dict& low = graph.chunk_of(node).low();
  Dict arguments;
  for (const auto& [key, value] : low) {
    if (key != "state" && key != "fun" && key != "__env__" &&
        (!is_placement(str(key)) || str(key).starts_with("listen")))
      arguments.set(key, value);
  }
  const auto position = std::ranges::find(graph.order(), node) - graph.order().begin();
  return {{"function", graph.chunk_of(node).function()},
          {"arguments", std::move(arguments)},
          {"runs", fmt::format("{} of {}", position + 1, graph.order().size())},
          {"waits_for", neighbours(graph, graph.nodes()[node].needs)},
          {"needed_by", neighbours(graph, graph.nodes()[node].needed_by)}};
}

Value explain(Context& context, const Args& args) {
  Session session(context, args);
  if (const auto errors = session.pillar_errors()) return *errors;
  Dict matches;
  HighData high = args.flag("mods") ? session.render_named(args["mods"]) : session.render_top(matches);
  const std::unique_ptr<Graph> graph = session.compile(high);
  if (!graph) return session.failure(high.problems);
  List chunks;
  for (size_t node = 0; node < graph->chunks().size(); ++node) {
    if (str(graph->chunk_of(node).low().get("__id__")) == args.text("id_"))
      chunks.emplace_back(describe_chunk(*graph, node));
  }
  if (chunks.empty())
    fail(Fault::Command, "There is no state '{}' in {}", args["id_"],
         args.flag("mods") ? args["mods"] : "the highstate");
  const Dict body = high.states.get(args["id_"], high.states.get(args.text("id_"))).as_dict();
  Strings chain = to_strings(body.get("__sls_included_from__"));
  std::ranges::reverse(chain);
  chain.push_back(str(body.get("__sls__")));
  List extensions;
  for (const Trace& place : high.origins.extensions_of(args["id_"])) extensions.emplace_back(places_in(place));
  return Dict{
      {"top", args.flag("mods") ? List() : top_matches(session.context(), str(body.get("__env__")), chain.front())},
      {"includes", join(chain, " -> ")},
      {"declared_at", places_in(high.origins.locate(args["id_"]))},
      {"extended_at", std::move(extensions)},
      {"states", std::move(chunks)}};
}

constexpr FunctionDef kFunctions[] = {
    {"state.explain",
     "Where a state came from, and what it waits for.",
     {{"id_", "Its ID."}, {"mods=None", "Look in these SLS files, instead of the highstate."}},
     explain,
     kCommonParams},
};

}  // namespace

void add_state_explain_function(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
