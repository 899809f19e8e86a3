#pragma once

#include "func/context.h"

namespace brine {

// The value behind "sdb://profile/key". Anything else is returned as it is.
Value resolve_sdb(Context& context, const Value& value);

// Does that for every value in the config, in place.
void resolve_sdb_options(Context& context);

}  // namespace brine
