// Sending a job's result to returners.
#pragma once

#include "func/context.h"

namespace brine {

// In the memo while returners are being called.
struct JobBeingReturned {
  Dict job;
};

// Fails, before anything has run, if one of the returners does not exist.
void require_returners(Context& context, const Strings& names);

// Each gets its own copy. One that fails is logged, and the others still get theirs. Returns whether all did.
bool send_to_returners(Context& context, const Strings& names, const Dict& job);

// The same for a whole job, which is also kept in the cache if the option `cache_jobs` says so.
bool hand_on_job(Context& context, const Strings& returners, const Dict& job);

// A stored job, as ret.get_jids and the jobs runner show it.
Dict describe_job(const std::string& job_id, const Dict& load);

}  // namespace brine
