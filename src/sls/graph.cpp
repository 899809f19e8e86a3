#include "sls/graph.h"

#include <cmath>
#include <queue>

#include "base/log.h"
#include "func/registry.h"
#include "value/order.h"

namespace brine {
namespace {

bool has_watch_handler(Context& context, const std::string& module) {
  return std::ranges::any_of(
      context.registry.names(context, Plugin::State, module, /*with_unavailable=*/true),
      [&](const std::string& name) { return context.registry.state(context, name)->def.on_watch; });
}

// To a module that does nothing on a change, watching is requiring.
void demote_watches(Dict& low) {
  for (const auto& [watch, require] : {std::pair("watch", "require"), std::pair("watch_any", "require_any")}) {
    const std::optional<Value> watched = low.take(watch);
    if (!watched) continue;
    List all = listify(low.get(require));
    std::ranges::copy(listify(*watched), std::back_inserter(all));
    low.set(require, std::move(all));
  }
}

// Gives each chunk a place among those that are ready to run: by its `order`, or by that of a dependant which comes
// sooner. It writes the final number into the chunk, where state.show_lowstate shows it.
class Ranking {
 public:
  struct Rank {
    std::pair<double, double> order;
    size_t node;
  };

  explicit Ranking(const Graph& graph) : graph_(graph) {
    for (const Chunk& chunk : graph.chunks()) {
      const Value order = chunk.low().get("order");
      if (order.is_int() && order.as_int() >= unordered_) unordered_ = std::min(order.as_int(), kLargest) + 100;
    }
  }

  Rank rank(size_t node) const {
    const Chunk& chunk = graph_.chunk_of(node);
    const double own = settle(chunk.value.as_dict());
    double earliest = own;
    Requisite strongest = Requisite::Onfail;
    for (const Graph::Edge& edge : graph_.nodes()[node].needed_by) {
      if (edge.kind < strongest) continue;
      strongest = edge.kind;
      if (const Value* order = graph_.chunk_of(edge.node).low().find("order")) {
        earliest = std::min(earliest, as_number(*order).as_float());
      }
    }
    return {{earliest, own}, node};
  }

  bool is_later(const Rank& left, const Rank& right) const {
    if (left.order != right.order) return left.order > right.order;
    return std::tie(name_of_node(left.node), left.node) > std::tie(name_of_node(right.node), right.node);
  }

 private:
  static constexpr int64_t kLast = 1'000'000;
  static constexpr int64_t kLargest = int64_t{1} << 53;

  // Few states share an order, so it is made only for those.
  const std::string& name_of_node(size_t node) const {
    const auto [entry, is_new] = names_.try_emplace(node);
    const Chunk& chunk = graph_.chunk_of(node);
    if (is_new)
      entry->second = chunk.module + str(chunk.low().get("name")) + str(chunk.low().get("fun")) + '\0' + chunk.tag;
    return entry->second;
  }

  Value as_number(const Value& order) const {
    return order.is_number() ? order : Value(order == "first" ? 0 : order == "last" ? unordered_ + kLast : unordered_);
  }

  double settle(Dict& low) const {
    Value order = as_number(low.get("order"));
    if (const std::optional<Value> among_names = low.take("name_order")) {
      order = order.as_float() + among_names->as_float() / 10000;
    }
    if (order.as_float() < 0) {
      order = order.is_int() ? Value(order.as_int() + unordered_ + kLast)
                             : Value(order.as_float() + static_cast<double>(unordered_ + kLast));
    }
    low.set("order", order);
    return order.as_float();
  }

  const Graph& graph_;
  mutable std::unordered_map<size_t, std::string> names_;
  int64_t unordered_ = 1;  // The order of a chunk that has none: after all that do.
};

std::string label_of(const Dict& low) {
  Dict label{{"SLS", low.get("__sls__")}, {"ID", low.get("__id__")}};
  if (low.get("name") != low.get("__id__")) label.set("NAME", low.get("name"));
  return repr(label);
}

}  // namespace

Graph::Graph(Context& context, HighData& high, std::vector<Chunk> chunks)
    : high_(high), chunks_(std::move(chunks)), index_(chunks_, high.includes) {
  std::map<std::string, bool> watchers;
  for (Chunk& chunk : chunks_) {
    Dict& low = chunk.value.as_dict();
    if (!low.contains("watch") && !low.contains("watch_any")) continue;
    const auto [known, is_new] = watchers.try_emplace(chunk.module);
    if (is_new) known->second = has_watch_handler(context, known->first);
    if (!known->second) demote_watches(low);
  }
  const Strings disabled = to_strings(context.option("disabled_requisites"));
  link(disabled);
  // In Salt 3006 an SLS stands for its own states alone, so a tree written for it may have files that include each
  // other.
  if (index_.has_followed_includes() && high_.problems.empty() && has_cycle()) {
    index_.stop_following_includes();
    link(disabled);
  }
  sort();
}

void Graph::link(const Strings& disabled) {
  edges_.clear();
  edges_.reserve(chunks_.size());
  nodes_.clear();
  nodes_.reserve(chunks_.size());
  for (size_t i = 0; i < chunks_.size(); ++i) nodes_.push_back({i});
  for (size_t i = 0; i < chunks_.size(); ++i) add_requisites(i, disabled);
}

bool Graph::has_cycle() const {
  std::vector<size_t> met(nodes_.size()), reached;
  for (size_t node = 0; node < nodes_.size(); ++node) {
    if (nodes_[node].needs.empty()) reached.push_back(node);
  }
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const Edge& edge : nodes_[reached[next]].needed_by) {
      if (++met[edge.node] == nodes_[edge.node].needs.size()) reached.push_back(edge.node);
    }
  }
  return reached.size() < nodes_.size();
}

std::optional<std::vector<size_t>> Graph::resolve(const Value& reference) {
  const Dict::Entry* typed = argument_of(reference);
  if (!typed) return index_.find("id", str(reference));
  return index_.find(partition(str(typed->key), ".").before, str(typed->value));
}

List Graph::ordered_chunks() const {
  List all;
  all.reserve(order_.size());
  for (const size_t node : order_) all.push_back(chunk_of(node).value);
  return all;
}

void Graph::add_requisites(size_t node, const Strings& disabled) {
  using enum Requisite;
  for (const Requisite kind :
       {Require, RequireAny, Watch, WatchAny, Prereq, Onfail, OnfailAny, OnfailAll, Onchanges, OnchangesAny}) {
    const Value references = chunks_[node].low().get(name_of(kind));
    if (!references.truthy()) continue;
    if (std::ranges::count(disabled, name_of(kind))) {
      log::warning("The {} requisite has been disabled, Ignoring.", name_of(kind));
      continue;
    }
    for (const Value& reference : listify(references)) {
      if (!add_reference(node, kind, reference)) return;
    }
  }
}

bool Graph::add_reference(size_t node, Requisite kind, const Value& reference) {
  const Dict& low = chunks_[node].low();
  const Dict::Entry* typed = argument_of(reference);
  const Value type = typed ? typed->key : "id";
  const Value name = typed ? typed->value : reference;
  if (name.is_none()) return true;
  const auto targets = name.is_str() ? resolve(reference) : std::nullopt;
  if (!targets) {
    const std::string where = fmt::format("in state [{}] in SLS [{}]", low.get("name"), low.get("__sls__"));
    high_.problems.add(name.is_str() ? fmt::format("Referenced state does not exist for requisite [{}: ({}: {})] {}",
                                                   name_of(kind), type, name, where)
                                     : fmt::format("Requisite [{}: {}] {} must have a string as the value",
                                                   name_of(kind), type, where),
                       origins().locate(low, {std::string(name_of(kind)), str(name)}));
    return false;
  }
  for (const size_t target : *targets) {
    if (kind == Requisite::Prereq) {
      add_prereq(node, target);
      continue;
    }
    if (nodes_[node].check) connect(target, *nodes_[node].check, kind);
    connect(target, node, kind);
  }
  return true;
}

// The target's dry run, then the state, then the target.
void Graph::add_prereq(size_t node, size_t target) {
  chunks_[node].value.as_dict().set("__prerequiring__", true);
  chunks_[target].value.as_dict().set("__prereq__", true);
  if (!nodes_[target].check) {
    nodes_[target].check = nodes_.size();
    nodes_.push_back({target});
    for (const Edge& edge : nodes_[target].needs) {
      if (edge.kind != Requisite::Prereq) connect(edge.node, nodes_.size() - 1, edge.kind);
    }
  }
  const size_t check = *nodes_[target].check;
  connect(check, node, Requisite::Prereq);
  connect(node, target, Requisite::Require);
  if (nodes_[node].check) connect(check, *nodes_[node].check, Requisite::Prereq);
}

void Graph::connect(size_t from, size_t to, Requisite kind) {
  if (!edges_.insert(from << 34 | to << 4 | static_cast<uint64_t>(kind)).second) return;
  nodes_[to].needs.push_back({from, kind});
  nodes_[from].needed_by.push_back({to, kind});
}

void Graph::sort() {
  const Ranking ranking(*this);
  const auto is_later = std::bind_front(&Ranking::is_later, &ranking);
  std::priority_queue ready(is_later, std::vector<Ranking::Rank>());
  std::vector<size_t> unmet(nodes_.size());
  for (size_t node = 0; node < nodes_.size(); ++node) {
    unmet[node] = nodes_[node].needs.size();
    if (unmet[node] == 0) ready.push(ranking.rank(node));
  }
  while (!ready.empty()) {
    order_.push_back(ready.top().node);
    ready.pop();
    for (const Edge& edge : nodes_[order_.back()].needed_by) {
      if (--unmet[edge.node] == 0) ready.push(ranking.rank(edge.node));
    }
  }
  if (order_.size() < nodes_.size()) report_cycle(unmet);
}

// Every node that was left out needs another such node, so walking back from one must come round.
void Graph::report_cycle(const std::vector<size_t>& unmet) {
  const auto unmet_need = [&](size_t node) {
    return *std::ranges::find_if(nodes_[node].needs, [&](const Edge& edge) { return unmet[edge.node] > 0; });
  };
  std::vector<bool> visited(nodes_.size());
  size_t start = std::ranges::find_if(unmet, [](size_t count) { return count > 0; }) - unmet.begin();
  for (; !visited[start]; start = unmet_need(start).node) visited[start] = true;

  Strings links;
  Trace trace;
  size_t node = start;
  do {
    const Edge edge = unmet_need(node);
    const Dict& low = chunk_of(node).low();
    const bool is_prereq = edge.kind == Requisite::Require && !low.contains("require");
    const std::string kind(name_of(is_prereq ? Requisite::Prereq : edge.kind));
    links.push_back(fmt::format("({}, '{}', {})", label_of(low), kind, label_of(chunk_of(edge.node).low())));
    if (const Trace place = origins().locate(low, {kind}); !place.empty()) trace.push_back(place.front());
    node = edge.node;
  } while (node != start);
  std::ranges::reverse(links);
  high_.problems.add("Recursive requisites were found: " + join(links, ", "), std::move(trace));
}

}  // namespace brine
