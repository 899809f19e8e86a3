// Functions that run on the master: what brine-run calls.
#pragma once

#include "fleet/client.h"
#include "func/registry.h"

namespace brine {

void add_runners(Registry& registry);

// A connection to the running master. `timeout` may be None, for the configured one.
fleet::Client client_for(const Context& context, const Value& timeout = {});

inline constexpr Param kTargetType = {"tgt_type='glob'", "The matcher."};

// The arguments tgt and tgt_type, as fields of a job or a request.
Dict target_fields(const Args& args, Dict more = {});

// What the minions that answered returned, by minion.
Dict returns_of(const std::vector<fleet::Outcome>& outcomes);

}  // namespace brine
