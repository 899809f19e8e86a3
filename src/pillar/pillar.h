#pragma once

#include "func/context.h"

namespace brine {

// Compiles the minion's pillar from pillar_roots, for the context's pillarenv, and merges `overrides` on top.
// As in Salt, faults are listed under the key "_errors", and no state runs while it is there.
Dict compile_pillar(const Context& context, const Dict& overrides = {});

// A dict that compiles it on first use.
Value deferred_pillar(const Context& context, Dict overrides = {});

}  // namespace brine
