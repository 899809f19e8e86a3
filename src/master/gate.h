// The one place that decides who may run what. It throws fleet::Denied, in words fit for the caller.
#pragma once

#include "fleet/job_format.h"
#include "master/roster.h"

namespace brine::master {

// What `external_auth` grants to one who has logged in with this `eauth`, `name` and `groups`.
List rules_of_login(const Dict& options, const Dict& login);
std::string digest_of_token(std::string_view token);
// An External if the store has a login under that digest, or else a Guest.
Caller holder_of_token(const Dict& options, FleetStore& store, const std::string& digest);

// A minion is judged by `peer`, a user by `publisher_acl` and an External by `external_auth`. All but minions are
// also judged by `publisher_acl_blacklist`.
// Every function of a compound job must be allowed, on every one of `minions`.
void authorize_job(const Dict& options, Roster& roster, const Caller& caller, const Dict& job, const Strings& minions);

// By `peer_run`.
void authorize_runner(const Dict& options, const Caller& caller, const std::string& function);

// For an External. The client is "runner" or "wheel".
void authorize_on_master(const Caller& caller, std::string_view client, const fleet::Call& call);

// These two are open to a Guest too, if the master's `rest_cherrypy` option says so.
void authorize_hook(const Dict& options, const Caller& caller);
void authorize_metrics(const Dict& options, const Caller& caller, std::string_view waiver);

bool is_own_job(const Caller& caller, const Value& job);
// An event shows an External no more than the functions that it may run.
bool may_see_event(FleetStore& store, const Caller& caller, std::string_view tag, const Dict& data);

// A minion may match others' pillar only exactly, or it could read a secret letter by letter.
Target safe_target(const Caller& caller, Target target);

}  // namespace brine::master
