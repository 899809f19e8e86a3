#pragma once

#include <span>

#include "sls/graph.h"

namespace brine {

// What the results of a state's requisites mean for it.
enum class Verdict {
  Run,
  RunTriggered,  // Something that it watches has changed.
  // These two are for changes that their own state marks with skip_req as not worth reacting to.
  RunWithoutHandler,
  ChangeDisregarded,
  RequisiteFailed,
  PrereqUnchanged,
  OnfailUnmet,
  OnchangesUnmet,
};

// `results` is by node, and has every node that `needs` names.
Verdict judge(std::span<const Graph::Edge> needs, std::span<const Value> results);

}  // namespace brine
