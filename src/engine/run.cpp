#include "engine/run.h"

#include <numeric>

#include "base/log.h"
#include "base/log_control.h"
#include "engine/dry_run.h"
#include "engine/journal.h"
#include "engine/pending.h"
#include "engine/progress.h"
#include "engine/verdict.h"
#include "engine/workers.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr std::string_view kSkipped = "requisites were skipped by another state";

// What a state function may ask about its place in the run.
class StateInGraph : public RunningState {
 public:
  StateInGraph(const Graph& graph, const List& all, const List& results, const Dict& by_tag, size_t node,
               const Dict& low)
      : graph_(graph),
        all_(all),
        results_(results),
        by_tag_(by_tag),
        node_(graph.nodes()[graph.nodes()[node].chunk]),
        low_(low) {}

  const Dict& low() const override { return low_; }
  const List& all_chunks() const override { return all_; }
  const Dict& results() const override { return by_tag_; }
  List requisites(std::string_view kind) const override { return chunks_along(node_.needs, kind); }
  List changed_requisites(std::string_view kind) const override {
    std::vector<Graph::Edge> changed = node_.needs;
    std::erase_if(changed, [&](const Graph::Edge& edge) {
      return results_[edge.node].is_none() || !results_[edge.node].as_dict().get("changes").truthy();
    });
    return chunks_along(changed, kind);
  }
  List dependants(std::string_view kind) const override { return chunks_along(node_.needed_by, kind); }
  std::optional<std::string> spelling(std::string_view argument) const override {
    return graph_.origins().spelling(graph_.chunks()[node_.chunk].low(), std::string(argument));
  }

 private:
  List chunks_along(const std::vector<Graph::Edge>& edges, std::string_view kind) const {
    List chunks;
    for (const Graph::Edge& edge : edges) {
      if (name_of(edge.kind) == kind) chunks.push_back(graph_.chunk_of(edge.node).value);
    }
    return chunks;
  }

  const Graph& graph_;
  const List& all_;
  const List& results_;
  const Dict& by_tag_;
  const Graph::Node& node_;
  const Dict& low_;
};

class Run {
 public:
  Run(Context& context, Graph& graph, const RunOptions& options)
      : context_(context),
        graph_(graph),
        options_(options),
        all_chunks_(graph.ordered_chunks()),
        results_(graph.nodes().size()),
        disabled_(to_strings(context.grain("state_runs_disabled"))),
        aggregate_option_(context.option("state_aggregate")),
        pending_(context, options.mode != Mode::Apply),
        progress_(context.memo.get<Progress>()) {
    pending_.drop_edited(graph);
    find_listeners();
    if (options.mode == Mode::Preview) dry_run_.emplace();
    if (options.mode == Mode::Apply && context.option("journal").truthy())
      journal_.emplace(context, options.journal_heading);
  }

  RunResult run() {
    const std::vector<bool> wanted = wanted_nodes();
    for (const size_t node : graph_.order()) {
      if (!wanted[node] || has_ended(node)) continue;
      while (collect(/*wait=*/false)) {
      }
      while (!is_parallel(node) && !is_ready(node) && collect(/*wait=*/true)) {
      }
      stopped_ = stopped_ || !options_.before_state(low_of(node));
      if (stopped_) break;
      waiting_.push_back(node);
      start_waiting();
    }
    while (collect(/*wait=*/true)) {
    }
    if (stopped_ && dry_run_) report_unreached(wanted);
    if (!options_.only_id) run_listeners();
    log::show_status("");
    for (size_t node = 0; node < graph_.chunks().size(); ++node) {
      if (has_failed(node) && !is_dealt_with(node)) report_.succeeded = false;
    }
    return std::move(report_);
  }

 private:
  const Dict& low_of(size_t node) const { return graph_.chunk_of(node).low(); }
  bool has_ended(size_t node) const { return !results_[node].is_none(); }
  bool has_failed(size_t node) const { return has_ended(node) && results_[node].as_dict().get("result").is_false(); }
  bool is_parallel(size_t node) const { return !graph_.is_check(node) && low_of(node).get("parallel").truthy(); }
  bool is_ready(size_t node) const {
    return std::ranges::all_of(graph_.nodes()[node].needs,
                               [&](const Graph::Edge& edge) { return has_ended(edge.node); });
  }

  std::vector<bool> wanted_nodes() const {
    std::vector<bool> wanted(graph_.nodes().size(), !options_.only_id);
    for (auto node = graph_.order().rbegin(); options_.only_id && node != graph_.order().rend(); ++node) {
      if (low_of(*node).get("__id__") == *options_.only_id) wanted[*node] = true;
      for (const Graph::Edge& edge : graph_.nodes()[*node].needs)
        wanted[edge.node] = wanted[edge.node] || wanted[*node];
    }
    return wanted;
  }

  // Only parallel states ever stay here: for their requisites, or for a free worker.
  void start_waiting() {
    const Value limit = context_.option("state_max_parallel");
    for (size_t i = 0; i < waiting_.size() && !stopped_;) {
      const size_t node = waiting_[i];
      const bool has_room = !is_parallel(node) || !limit.truthy() || std::cmp_less(workers_.running(), limit.as_int());
      if (!has_room || !is_ready(node)) {
        ++i;
        continue;
      }
      waiting_.erase(waiting_.begin() + static_cast<ptrdiff_t>(i));
      start(node);
    }
  }

  bool collect(bool wait) {
    std::optional<Workers::Finished> finished = workers_.collect(wait);
    if (!finished) return false;
    Dict result = finished->result
                      ? std::move(*finished->result)
                      : result_without_running(low_of(finished->job), false, "Parallel process failed to return");
    result.set("__parallel__", true);
    if (!finished->result) number(result);
    ++context_.changes_made();
    finish(finished->job, std::move(result));
    start_waiting();
    return true;
  }

  // A handler that an earlier run left undone goes ahead as if it had been triggered now.
  Verdict with_pending(size_t node, Verdict verdict) const {
    const bool waits_for_trigger = verdict == Verdict::Run || verdict == Verdict::OnchangesUnmet ||
                                   verdict == Verdict::RunWithoutHandler || verdict == Verdict::ChangeDisregarded;
    if (!waits_for_trigger || !pending_.is_due(low_of(node), false)) return verdict;
    return std::ranges::any_of(graph_.nodes()[node].needs, is_watch) ? Verdict::RunTriggered : Verdict::Run;
  }

  static bool is_watch(const Graph::Edge& edge) {
    return edge.kind == Requisite::Watch || edge.kind == Requisite::WatchAny;
  }
  static bool is_onchanges(const Graph::Edge& edge) {
    return edge.kind == Requisite::Onchanges || edge.kind == Requisite::OnchangesAny;
  }

  // To a state without a handler, `watch` means no more than `require`.
  bool reacts_along(const Graph::Edge& edge, size_t node) {
    if (!is_watch(edge)) return is_onchanges(edge);
    const Registered<StateDef>* record = context_.registry.state(context_, graph_.chunk_of(node).function());
    return record && record->def.on_watch;
  }

  bool triggers_others(size_t node) const {
    return has_changes(node) && !has_failed(node) && !results_[node].as_dict().get("skip_req").truthy();
  }

  List triggers_of(size_t node) {
    List tags;
    for (const Graph::Edge& edge : graph_.nodes()[node].needs) {
      if (triggers_others(edge.node) && reacts_along(edge, node)) tags.emplace_back(graph_.chunk_of(edge.node).tag);
    }
    return tags;
  }

  void note_triggered(size_t node) {
    for (const Graph::Edge& edge : graph_.nodes()[node].needed_by) {
      if (!graph_.is_check(edge.node) && reacts_along(edge, edge.node)) pending_.add(low_of(edge.node), false);
    }
    for (auto [entry, end] = listeners_.equal_range(node); entry != end; ++entry)
      pending_.add(low_of(entry->second), true);
  }

  // The real run would stop there too.
  void report_unreached(const std::vector<bool>& wanted) {
    for (const size_t node : graph_.order()) {
      if (!wanted[node] || has_ended(node) || graph_.is_check(node)) continue;
      Dict result =
          result_without_running(low_of(node), false, "State would not be reached, as the run would stop before it");
      number(result);
      report_.results.set(graph_.chunk_of(node).tag, std::move(result));
    }
  }

  void start(size_t node) {
    const Verdict verdict = with_pending(node, judge(graph_.nodes()[node].needs, results_));
    const size_t own = graph_.nodes()[node].chunk;
    if (std::optional<Dict> skipped = result_if_skipped(node, verdict)) {
      // What keeps a prereq's dry run from running keeps the state itself from it too.
      number(*skipped);
      finish(own, *skipped);
      results_[node] = results_[own];
      // Salt reports the target of a failed prereq as not run. To the states that need it, it has still failed.
      if (verdict == Verdict::RequisiteFailed && graph_.nodes()[node].check) {
        skipped->set("result", {});
        report_.results.set(graph_.chunk_of(node).tag, std::move(*skipped));
      }
      return;
    }
    const bool is_triggered = verdict == Verdict::RunTriggered;
    if (graph_.is_check(node)) {
      results_[node] = call(node, low_of(node), options_.mode == Mode::Mock ? Mode::Mock : Mode::Preview, is_triggered);
      return;
    }
    const std::optional<Dict> joined = aggregated(node);
    const auto work = [&] {
      Dict result = call(node, joined ? *joined : low_of(node), options_.mode, is_triggered);
      if (verdict == Verdict::RunWithoutHandler) {
        result.set("comment", fmt::format("{} mod_watch was not run because {}", result.get("comment"), kSkipped));
      }
      number(result);
      return result;
    };
    if (!is_parallel(node)) return finish(node, work());
    workers_.start(node, work);
    ++next_run_number_;
  }

  bool allows_aggregation(size_t node) const {
    const Dict& low = low_of(node);
    const Value choice = low.get("aggregate", aggregate_option_);
    if (!choice.is_true() && std::ranges::count(choice.is_list() ? choice.as_list() : List(), low.get("state")) == 0)
      return false;
    // Whether a guarded state is to run at all is known only when its turn has come.
    const auto guards = {"onlyif", "unless", "creates", "__prereq__", "__agg__"};
    return std::ranges::none_of(guards, [&](const char* key) { return low.contains(key); });
  }

  // The low chunk as its module's mod_aggregate has rewritten it, given the states that could also run right now.
  std::optional<Dict> aggregated(size_t node) {
    if (options_.only_id || !allows_aggregation(node)) return std::nullopt;
    const Chunk& chunk = graph_.chunk_of(node);
    const std::string hook = chunk.module + ".mod_aggregate";
    if (!context_.has_function(hook, Plugin::State)) return std::nullopt;
    List group;
    for (const size_t other : graph_.order()) {
      if (graph_.is_check(other) || has_ended(other) || graph_.chunk_of(other).module != chunk.module) continue;
      if (!allows_aggregation(other) || !is_ready(other) || (other != node && is_parallel(other))) continue;
      if (!result_if_skipped(other, judge(graph_.nodes()[other].needs, results_)))
        group.push_back(graph_.chunk_of(other).value);
    }
    if (group.size() < 2) return std::nullopt;
    chunk.value.as_dict().set("__agg__", true);
    try {
      const Value chunks = group;
      const Value low = context_.call(Plugin::State, hook, {{deep_copy(chunk.value), chunks, report_.results}});
      // Python marks copies of the chunks that it has taken on.
      for (size_t i = 0; i < group.size(); ++i) {
        if (chunks.as_list().at(i).as_dict().contains("__agg__")) group[i].as_dict().set("__agg__", true);
      }
      return low.as_dict();
    } catch (const Error& error) {
      log::error("Failed to execute aggregate for state {}: {}", chunk.module, error.describe());
      return std::nullopt;
    }
  }

  void number(Dict& result) {
    next_run_number_ += result.get("__run_num__", 0).as_int();
    result.set("__run_num__", next_run_number_++);
  }

  std::optional<Dict> result_if_skipped(size_t node, Verdict verdict) const {
    const Dict& low = low_of(node);
    for (const std::string& pattern : disabled_) {
      if (const std::string function = graph_.chunk_of(node).function(); glob_match(pattern, function)) {
        return result_without_running(
            low, false,
            fmt::format(
                R"(The state function "{0}" is currently disabled by "{1}", to re-enable, run state.enable {1}.)",
                function, pattern));
      }
    }
    switch (verdict) {
      case Verdict::RequisiteFailed:
        return result_without_running(low, false, "One or more requisite failed: " + failed_requisites(node));
      case Verdict::PrereqUnchanged: return result_without_running(low, true, "No changes detected");
      case Verdict::OnfailUnmet:
        return result_without_running(low, true, "State was not run because onfail req did not change");
      case Verdict::OnchangesUnmet:
        return result_without_running(low, true, "State was not run because none of the onchanges reqs changed");
      case Verdict::ChangeDisregarded:
        return result_without_running(low, true, fmt::format("State was not run because {}", kSkipped));
      default: return std::nullopt;
    }
  }

  std::string failed_requisites(size_t node) const {
    Dict names;
    for (const Graph::Edge& edge : graph_.nodes()[node].needs) {
      const Dict& low = low_of(edge.node);
      if (has_failed(edge.node)) names.set(fmt::format("{}.{}", low.get("__sls__"), low.get("__id__")), true);
    }
    return join(to_strings(names.keys()), ", ");
  }

  // `listened` are the tags of the states for whose changes a listener runs.
  Dict call(size_t node, const Dict& low, Mode mode, bool is_triggered, List listened = {}) {
    const StateInGraph state(graph_, all_chunks_, results_, report_.results, node, low);
    const Chunk& chunk = graph_.chunk_of(node);
    if (progress_.show) {
      progress_.report({std::min(report_.results.size(), graph_.chunks().size() - 1), graph_.chunks().size(),
                        fmt::format("{} {}", chunk.function(), low.get("__id__"))},
                       chunk.module != "file" && chunk.module != "test");
    }
    std::optional<journal::Writer::Entry> entry;
    if (journal_ && mode == Mode::Apply) {
      const bool is_watcher = is_triggered || !listened.empty();
      entry.emplace(*journal_, low, chunk.tag, listened.empty() ? triggers_of(node) : std::move(listened), is_watcher);
    }
    Context context = context_;
    context.state = &state;
    Dict result = call_state(context, graph_.origins(), mode, is_triggered, [&](Outcome& outcome) {
      if (dry_run_) dry_run_->review(low, outcome, !graph_.is_check(node));
    });
    if (entry) entry->finish(result);
    return result;
  }

  void finish(size_t node, Dict result) {
    const bool has_run = result.get("__state_ran__", true).truthy();
    pending_.conclude(low_of(node), false, result);
    pending_.warn_if_given_up(low_of(node), result);
    const Value parts = result.take("sub_state_run").value_or(List());
    results_[node] = std::move(result);
    report_.results.set(graph_.chunk_of(node).tag, results_[node]);
    if (triggers_others(node)) note_triggered(node);
    const Dict& low = low_of(node);
    for (const Value& part : listify(parts)) add_part(low, part.as_dict());
    options_.after_state(low, results_[node].as_dict());
    const bool reloads_modules =
        low.get("force_reload_modules").truthy() || (has_changes(node) && low.get("reload_modules").truthy());
    if (has_run && reloads_modules) context_.call("saltutil.refresh_modules");
    if (has_run && low.get("reload_grains").truthy())
      context_.call("saltutil.refresh_grains", {}, {{"refresh_pillar", false}});
    if (has_run && low.get("reload_pillar").truthy()) options_.reload_pillar();
    if (has_failed(node) && low.get("failhard", context_.option("failhard")).truthy()) {
      stopped_ = true;
    }
  }

  bool is_dealt_with(size_t node) const {
    bool has_handler = false;
    for (const Graph::Edge& edge : graph_.nodes()[node].needed_by) {
      if (edge.kind != Requisite::Onfail || !low_of(edge.node).get("onfail_stop").is_false()) continue;
      if (!has_ended(edge.node) || !results_[edge.node].as_dict().get("result").is_true()) return false;
      has_handler = true;
    }
    return has_handler;
  }

  void find_listeners() {
    for (const size_t node : graph_.order()) {
      if (graph_.is_check(node)) continue;
      for (const std::string_view key : {"listen", "listen_in"}) {
        for (const Value& reference : listify(low_of(node).get(key))) {
          for (const size_t other : listened(reference)) {
            const auto [speaker, listener] = key == "listen" ? std::pair(other, node) : std::pair(node, other);
            listening_.emplace_back(speaker, listener);
            listeners_.emplace(speaker, listener);
          }
        }
      }
    }
  }

  // Handlers run once each, at the end, in the order of the states that asked for them.
  void run_listeners() {
    Dict triggered;  // The tags of those that changed, by listener.
    for (const auto& [speaker, listener] : listening_) {
      if (has_changes(speaker)) triggered.ensure(listener, List()).as_list().emplace_back(graph_.chunk_of(speaker).tag);
      if (pending_.is_due(low_of(listener), true)) triggered.ensure(listener, List());
    }
    for (const auto& [number, tags] : triggered) {
      const auto node = static_cast<size_t>(number.as_int());
      Dict low = low_of(node);
      low.update(
          {{"sfun", low.get("fun")}, {"fun", "mod_watch"}, {"__id__", fmt::format("listener_{}", low.get("__id__"))}});
      const Chunk handler(std::move(low));
      Dict result = call(node, handler.low(), options_.mode, false, tags.as_list());
      pending_.conclude(low_of(node), true, result);
      add_extra(handler.tag, std::move(result));
    }
    for (const auto& [tag, result] : unknown_listened_) add_extra(str(tag), result.as_dict());
  }

  bool has_changes(size_t node) const { return has_ended(node) && results_[node].as_dict().get("changes").truthy(); }

  std::vector<size_t> listened(const Value& reference) {
    if (std::optional<std::vector<size_t>> nodes = graph_.resolve(reference)) return std::move(*nodes);
    const Dict::Entry named = argument_of(reference) ? *argument_of(reference) : Dict::Entry{"id", reference};
    unknown_listened_.set(
        fmt::format("Listen_Error_|-listen_{}_|-listen_{}_|-Listen_Error", named.value, named.key),
        Dict{{"comment", fmt::format("Referenced state {}: {} does not exist", named.key, named.value)},
             {"name", fmt::format("listen_{}:{}", named.key, named.value)},
             {"result", false},
             {"changes", Dict()}});
    return {};
  }

  // A state that has run another reports that one's result beside its own.
  void add_part(const Dict& low, const Dict& part) {
    const Dict own = part.at("low").as_dict();
    Dict result = result_without_running(low, true, str(part.get("comment", "")));
    result.update({{"changes", part.at("changes")}, {"result", part.at("result")}, {"__state_ran__", true}});
    add_extra(fmt::format("{}_|-{}_|-{}_|-{}", own.get("state"), own.get("__id__"), own.get("name"), own.get("fun")),
              std::move(result));
  }

  void add_extra(const std::string& tag, Dict result) {
    if (result.get("result").is_false()) report_.succeeded = false;
    number(result);
    report_.results.set(tag, std::move(result));
  }

  Context& context_;
  Graph& graph_;
  const RunOptions& options_;
  const List all_chunks_;
  List results_;  // By node; None until it has ended.

  Strings disabled_;
  Value aggregate_option_;
  PendingHandlers pending_;
  Progress& progress_;
  std::optional<DryRun> dry_run_;
  std::optional<journal::Writer> journal_;
  std::vector<std::pair<size_t, size_t>> listening_;  // A state, and one that listens to it.
  std::multimap<size_t, size_t> listeners_;           // The same, by the first.
  Workers workers_;
  std::vector<size_t> waiting_;
  Dict unknown_listened_;
  RunResult report_;
  int64_t next_run_number_ = 0;
  bool stopped_ = false;
};

}  // namespace

RunResult run_states(Context& context, Graph& graph, const RunOptions& options) {
  return Run(context, graph, options).run();
}

void visit_states(Context& context, const Graph& graph, const std::function<void(Context&)>& visit) {
  const List all = graph.ordered_chunks(), results(graph.nodes().size());
  const Dict by_tag;
  std::vector<size_t> nodes = graph.order();
  if (nodes.size() < graph.nodes().size()) {  // There is a cycle.
    nodes.resize(graph.chunks().size());
    std::iota(nodes.begin(), nodes.end(), 0);
  }
  for (const size_t node : nodes) {
    if (graph.is_check(node)) continue;
    const StateInGraph state(graph, all, results, by_tag, node, graph.chunk_of(node).low());
    Context own = context;
    own.state = &state;
    visit(own);
  }
}

}  // namespace brine
