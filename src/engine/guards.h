// The conditions that any state may carry: onlyif, unless, creates and check_cmd.
#pragma once

#include "func/context.h"
#include "func/plan.h"

namespace brine {

// The state's outcome if a guard says that it has nothing to do.
std::optional<Outcome> check_guards(Context& context, const Dict& low);

// Lets the commands of `check_cmd` decide whether the state succeeded.
void apply_check_cmd(Context& context, const Value& commands, Outcome& outcome);

}  // namespace brine
