#pragma once

#include "func/params.h"

namespace brine {

// Those of a module's mod_aggregate.
inline constexpr Param kAggregateParams[] = {{"low", "The state that is about to run."},
                                             {"chunks", "Those that it may take on, in the order of the run."},
                                             {"running", "The results so far."}};

}  // namespace brine
