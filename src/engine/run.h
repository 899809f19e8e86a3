// Walks a graph of states.
#pragma once

#include "engine/state_call.h"
#include "sls/graph.h"

namespace brine {

struct RunOptions {
  Mode mode = Mode::Apply;
  std::optional<std::string> only_id;  // With what it needs.

  std::function<void()> reload_pillar;
};

struct RunResult {
  Dict results;  // By tag.
  // A failure does not count if a state with `onfail_stop: False` has dealt with it.
  bool succeeded = true;
};

RunResult run_states(Context& context, Graph& graph, const RunOptions& options);

}  // namespace brine
