#pragma once

#include "func/context.h"

namespace brine {

// Replaces each "__slot__:salt:module.function(arguments)" with what the call returns just now: in the argument itself,
// in its items, and in the mappings among those. The argument is not changed in place.
Value fill_slots(Context& context, const Value& argument);

}  // namespace brine
