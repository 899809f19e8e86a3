// How the master finds out which files are a target's own: it goes through the job itself, and runs no state.
#pragma once

#include "agent/visit.h"
#include "func/context.h"
#include "ssh/allowance.h"

namespace brine::ssh {

// Allows what the job's templates read, and what its states and calls name with salt://. `job` is as the agent has it.
// Whatever depends on the machine is taken from `testimony`, or else guessed. `ask` gives pillar and the like.
// Returns what went wrong on the way.
Strings rehearse(const Context& master, const Dict& job, const Dict& testimony, const agent::Answerer& ask,
                 Allowance& allowance);

}  // namespace brine::ssh
