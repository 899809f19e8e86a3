// The state.* functions that compile without running anything.
#include "modules/arguments.h"
#include "modules/state/session.h"
#include "sls/catalogue.h"
#include "sls/top.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace state;

enum class From { Named, Top };
using View = Value (*)(Session&, HighData&);

template <From kFrom, View kView>
Value show(Context& context, const Args& args) {
  Session session(context, args);
  if (const std::optional<List> errors = session.pillar_errors()) {
    fail(Fault::Command, "{}", join(to_strings(*errors), "\n"));
  }
  Dict matches;
  HighData high = kFrom == From::Top ? session.render_top(matches) : session.render_named(args["mods"]);
  Value shown = kView(session, high);
  return high.problems.empty() ? shown : session.failure(high.problems);
}

Value as_high_data(Session& /*session*/, HighData& high) {
  verify(high);
  return high.to_dict();
}

// As in Salt, this view leaves extend, exclude and the reverse requisites unapplied.
Value as_declared_chunks(Session& session, HighData& high) {
  verify(high);
  const std::unique_ptr<Graph> graph = session.order(high);
  return graph ? graph->ordered_chunks() : List();
}

Value as_chunks(Session& session, HighData& high) {
  const std::unique_ptr<Graph> graph = session.compile(high);
  return graph ? graph->ordered_chunks() : List();
}

Value as_sls_names(Session& session, HighData& high) {
  Dict names;
  for (const Value& chunk : listify(as_chunks(session, high))) names.set(chunk.as_dict().get("__sls__"), true);
  return names.keys();
}

Value as_dot(Session& session, HighData& high) {
  const std::unique_ptr<Graph> graph = session.compile(high);
  if (!graph) return {};
  const auto escaped = [](const Value& text) {
    return replace_all(replace_all(str(text), "\\", "\\\\"), "\"", "\\\"");
  };
  const auto node_name = [&](size_t node) {
    return escaped(graph->chunk_of(node).tag) + (graph->is_check(node) ? "_|-__prereq_test__" : "");
  };
  std::string nodes;
  std::string edges;
  for (size_t node = 0; node < graph->nodes().size(); ++node) {
    const Dict& low = graph->chunk_of(node).low();
    const std::string name =
        low.get("name") == low.get("__id__") ? "" : fmt::format("\\n({})", escaped(low.get("name")));
    nodes += fmt::format("  \"{}\" [label=\"{}\\n{}{}\"];\n", node_name(node), graph->chunk_of(node).function(),
                         escaped(low.get("__id__")), name);
    for (const Graph::Edge& edge : graph->nodes()[node].needed_by) {
      edges += fmt::format("  \"{}\" -> \"{}\" [label=\"{}\"];\n", node_name(node), node_name(edge.node),
                           name_of(edge.kind));
    }
  }
  return "digraph G {\n" + nodes + edges + "}";
}

Value show_top(Context& context, const Args& args) {
  Session session(context, args);
  Problems problems;
  Dict matches = match_state_top(session.context(), problems);
  matches.set_ordered(true);
  return problems.empty() ? matches : session.failure(problems);
}

Value show_state_usage(Context& context, const Args& args) {
  Value matches = show_top(context, args);
  if (!matches.is_dict()) return matches;
  Dict usage;
  for (const std::string& saltenv : environments_from_base(context)) {
    const List listed = listify(matches.as_dict().get(saltenv));
    List used;
    List unused;
    for (const std::string& sls : list_sls(*context.files, saltenv)) {
      (std::ranges::count(listed, Value(sls)) ? used : unused).emplace_back(sls);
    }
    usage.set(saltenv, Dict{{"used", used},
                            {"unused", unused},
                            {"count_all", used.size() + unused.size()},
                            {"count_used", used.size()},
                            {"count_unused", unused.size()}});
  }
  return usage;
}

Value sls_exists(Context& context, const Args& args) {
  const int retcode = context.retcode();
  const bool exists = show<From::Named, as_high_data>(context, args).is_dict();
  context.retcode() = retcode;
  return exists;
}

Value id_exists(Context& context, const Args& args) {
  const Value high = show<From::Named, as_high_data>(context, args);
  if (!high.is_dict()) fail(Fault::Command, "{}", join(to_strings(high), "\n"));
  return std::ranges::all_of(comma_list(args["ids"]),
                             [&](const std::string& id) { return high.as_dict().contains(id); });
}

constexpr Param kMods = {"mods", "SLS names or globs, as a list or separated by commas."};

constexpr FunctionDef kFunctions[] = {
    {"state.show_sls",
     "The high data of the named SLS files.",
     {kMods},
     show<From::Named, as_high_data>,
     kCommonParams},
    {"state.show_low_sls",
     "The low chunks of the named SLS files, before extend and the _in requisites.",
     {kMods},
     show<From::Named, as_declared_chunks>,
     kCommonParams},
    {"state.show_highstate",
     "The high data of the highstate.",
     {kQueue, kOthers},
     show<From::Top, as_high_data>,
     kCommonParams},
    {"state.show_lowstate",
     "The low chunks of the highstate, in order.",
     {kQueue, kOthers},
     show<From::Top, as_chunks>,
     kCommonParams},
    {"state.show_states",
     "The SLS files of the highstate, in order.",
     {kQueue, kOthers},
     show<From::Top, as_sls_names>,
     kCommonParams},
    {"state.graph",
     "The requisites of the named SLS files, for Graphviz.",
     {kMods},
     show<From::Named, as_dot>,
     kCommonParams},
    {"state.graph_highstate",
     "The requisites of the highstate, for Graphviz.",
     {kQueue, kOthers},
     show<From::Top, as_dot>,
     kCommonParams},
    {"state.show_top",
     "The SLS names that the top file gives this minion.",
     {kQueue, kOthers},
     show_top,
     kCommonParams},
    {"state.show_state_usage",
     "Which SLS files the top file does and does not name.",
     {kQueue, kOthers},
     show_state_usage,
     kCommonParams},
    {"state.sls_exists", "Whether the named SLS files exist and compile.", {kMods}, sls_exists, kCommonParams},
    {"state.id_exists",
     "Whether the named SLS files declare all of the IDs.",
     {{"ids", "As a list or separated by commas."}, kMods},
     id_exists,
     kCommonParams},
};

}  // namespace

void add_state_show_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
