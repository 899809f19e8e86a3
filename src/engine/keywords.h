// The keys of a low chunk that belong to the engine, and those that belong to nobody.
#pragma once

#include "sls/graph.h"

namespace brine {

bool is_engine_keyword(std::string_view key);

// Warns of each key that nothing reads. One that is a near miss of a key which decides contents, permissions, a guard
// or the order is a problem instead, so that the run stops before it changes anything.
void check_stray_keys(Context& context, Graph& graph, Problems& problems);

// Whether a key says only where its state stands in a run, or what that waits for.
bool is_placement(std::string_view key);

// Whether the site has a state function of that name.
bool is_sites_own(Context& context, const std::string& function);

// Warns of two states that want different things of one path.
void check_conflicts(const Graph& graph);

}  // namespace brine
