// The one place that decides who may run what. Each function fails with Fault::Command, in words fit for the caller.
#pragma once

#include "master/roster.h"

namespace brine::master {

// A minion is judged by `peer`, a user by `publisher_acl`, and both users and root by `publisher_acl_blacklist`.
// Every function of a compound job must be allowed, on every one of `minions`.
void authorize_job(const Dict& options, Roster& roster, const Caller& caller, const Dict& job, const Strings& minions);

// By `peer_run`.
void authorize_runner(const Dict& options, const Caller& caller, const std::string& function);

// A minion may match others' pillar only exactly, or it could read a secret letter by letter.
Target safe_target(const Caller& caller, Target target);

}  // namespace brine::master
