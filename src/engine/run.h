// Walks a graph of states.
#pragma once

#include "engine/state_call.h"
#include "sls/graph.h"

namespace brine {

struct RunOptions {
  Mode mode = Mode::Apply;
  std::optional<std::string> only_id;  // With what it needs.
  Dict journal_heading;

  std::function<void()> reload_pillar;
  // Both are given a state's low chunk. The first may wait, and returns whether the run goes on.
  std::function<bool(const Dict& low)> before_state;
  std::function<void(const Dict& low, const Dict& result)> after_state;
};

struct RunResult {
  Dict results;  // By tag.
  // A failure does not count if a state with `onfail_stop: False` has dealt with it.
  bool succeeded = true;
};

RunResult run_states(Context& context, Graph& graph, const RunOptions& options);

// Calls `visit` for each chunk in order, with a context in which that is the running state. Nothing is run.
void visit_states(Context& context, const Graph& graph, const std::function<void(Context&)>& visit);

}  // namespace brine
