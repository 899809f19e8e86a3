#pragma once

#include "check/findings.h"
#include "sls/graph.h"

namespace brine::check {

// Checks the function, the arguments and the sources of each state, and renders its templates. With `files`, adds to it
// what each managed file would hold, by path.
void check_states(Context& context, const Graph& graph, Findings& findings, Dict* files);

// Why the site's own module of that name did not load on this machine, where that need not hold on a minion.
std::optional<std::string> excuse_for(Context& context, Plugin kind, std::string_view module);

}  // namespace brine::check
