#pragma once

#include "func/params.h"

namespace brine {

// Every external pillar is called with these two first.
inline constexpr Param kMinionId = {"minion_id", "The minion."};
inline constexpr Param kPillarSoFar = {"pillar", "What earlier sources gave."};

}  // namespace brine
