#include "engine/run.h"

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

        disabled_(to_strings(context.grain("state_runs_disabled"))) {}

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
    if (!options_.only_id) run_listeners();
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

  void start(size_t node) {
    const Verdict verdict = judge(graph_.nodes()[node].needs, results_);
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
    const auto work = [&] {
      Dict result = call(node, low_of(node), options_.mode, is_triggered);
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

  Dict call(size_t node, const Dict& low, Mode mode, bool is_triggered) {
    const StateInGraph state(graph_, all_chunks_, results_, report_.results, node, low);
    Context context = context_;
    context.state = &state;
    return call_state(context, graph_.origins(), mode, is_triggered);
  }

  void finish(size_t node, Dict result) {
    const bool has_run = result.get("__state_ran__", true).truthy();
    results_[node] = std::move(result);
    report_.results.set(graph_.chunk_of(node).tag, results_[node]);
    const Dict& low = low_of(node);
    options_.after_state(low, results_[node].as_dict());
    const bool reloads_modules =
        low.get("force_reload_modules").truthy() || (has_changes(node) && low.get("reload_modules").truthy());
    if (has_run && reloads_modules) context_.call("saltutil.refresh_modules");
    if (has_run && low.get("reload_grains").truthy())
      context_.call("saltutil.refresh_grains", {}, {{"refresh_pillar", false}});
    if (has_run && low.get("reload_pillar").truthy()) options_.reload_pillar();
    if (has_failed(node) && options_.mode != Mode::Preview &&
        low.get("failhard", context_.option("failhard")).truthy()) {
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

  // Handlers run once each, at the end, in the order of the states that asked for them.
  void run_listeners() {
    std::vector<size_t> triggered;
    for (const size_t node : graph_.order()) {
      if (graph_.is_check(node)) continue;
      for (const Value& reference : listify(low_of(node).get("listen"))) {
        if (std::ranges::any_of(listened(reference), [&](size_t other) { return has_changes(other); }))
          triggered.push_back(node);
      }
      for (const Value& reference : has_changes(node) ? listify(low_of(node).get("listen_in")) : List()) {
        std::ranges::copy(listened(reference), std::back_inserter(triggered));
      }
    }
    for (const size_t node : triggered) {
      Dict low = low_of(node);
      low.set("sfun", low.get("fun"));
      low.set("fun", "mod_watch");
      low.set("__id__", fmt::format("listener_{}", low.get("__id__")));
      const Chunk handler(std::move(low));
      if (!report_.results.contains(handler.tag))
        add_extra(handler.tag, call(node, handler.low(), options_.mode, false));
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

}  // namespace brine
