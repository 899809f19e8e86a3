// Salt's usual shape for one change.
#pragma once

#include "value/value.h"

namespace brine {

inline Dict old_and_new(const Value& before, const Value& after) { return {{"old", before}, {"new", after}}; }

}  // namespace brine
