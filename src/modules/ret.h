// Sending a job's result to returners.
#pragma once

#include "func/context.h"

namespace brine {

// Fails, before anything has run, if one of the returners does not exist.
void require_returners(Context& context, const Strings& names);

// Each gets its own copy. One that fails is logged, and the others still get theirs. Returns whether all did.
bool send_to_returners(Context& context, const Strings& names, const Dict& job);

}  // namespace brine
