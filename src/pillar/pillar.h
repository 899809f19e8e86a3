#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine {

// Compiles the minion's pillar from pillar_roots and `ext_pillar`, for the context's pillarenv, and merges `overrides`
// on top. As in Salt, faults are listed under the key "_errors", and no state runs while it is there.
Dict compile_pillar(const Context& context, const Dict& overrides = {});

// The `pillar` argument of a function, decrypted with the renderer that `pillar_enc` names, if it names one.
Dict pillar_overrides(Context& context, const Args& args);

// A dict that compiles it on first use.
Value deferred_pillar(const Context& context, Dict overrides = {});

}  // namespace brine
