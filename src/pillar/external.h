// The parts of a pillar that do not come from its SLS files.
#pragma once

#include "func/context.h"
#include "sls/diagnostic.h"

namespace brine {

// Merges by the configured strategy.
void merge_pillar(const Context& context, Dict& pillar, const Dict& more);

// Asks each source of the `ext_pillar` option in turn, and merges its data into the context's pillar.
void add_external_pillar(Context& context, Problems& problems);

// Passes data through one of `decrypt_pillar_renderers`.
Value decrypt_pillar_data(Context& context, const Value& data, const std::string& renderer, Dict options = {});

// Decrypts the parts of the context's pillar that the `decrypt_pillar` option names.
void decrypt_pillar_keys(Context& context, Problems& problems);

}  // namespace brine
