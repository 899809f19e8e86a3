// What the daemon's child processes do. `origin` is the master that each works for, if it is a certain one.
#pragma once

#include "minion/job.h"
#include "net/message.h"

namespace brine {

// Runs a job, and leaves its return in the outbox. `blackout` is None, or the functions that the pillar's
// minion_blackout still allows.
void run_remote_job(const Dict& options, const std::optional<std::string>& origin, const Dict& job,
                    const Value& blackout);

// Before that, while no master can be reached: the job is to use the modules that have been synced and, unless it is
// empty, this pillar.
void do_without_master(Dict& options, std::string_view packed_pillar);

// Runs a job of a master's schedule, and gives what its returners were given.
Dict run_scheduled_runner(Context& context, const Dict& job);

// The job's functions alone. A failure is worded as a minion's return has it.
Result run_calls(Context& context, const Dict& job, const Value& blackout);

// Brings the master's copies of the grains, the pillar and the mine up to date, and the daemon's of the pillar.
void report_to_master(const Dict& options, const std::optional<std::string>& origin);

// The return of a job that could not give its own.
net::Message failed_return(const Dict& job, std::string_view why);

}  // namespace brine
