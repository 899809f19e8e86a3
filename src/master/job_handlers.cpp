// Requests that start jobs, follow them and end them, and those about events.
#include <algorithm>

#include "master/gate.h"
#include "master/services.h"
#include "modules/arguments.h"
#include "value/order.h"

namespace brine::master {
namespace {

using enum Caller::Role;

struct Authorized {
  Dict job;
  Strings minions, undecided;
};

// Every job passes through here. Only the fields that are listed reach a minion.
Authorized authorize(Services& services, const Request& request) {
  const Dict& asked = request.dict("job");
  const Caller& caller = request.caller();
  const Target target = safe_target(caller, Target::in(asked));
  Dict job{{"fun", asked.get("fun")},
           {"arg", asked.get("arg", List())},
           {"tgt", target.expression},
           {"tgt_type", target.type},
           {"ret", asked.get("ret", "")},
           {"user", caller.role == Admin    ? str(asked.get("user", caller.name))
                    : caller.role == Minion ? "minion:" + caller.name
                                            : caller.name}};
  for (const std::string_view key :
       {"metadata", "start_event", "progress", "unmask", "ret_config", "module_executors", "executor_opts"}) {
    if (asked.contains(key)) job.set(key, asked.at(key));
  }
  // A returner's settings say where it writes, so they are worth as much as any function.
  for (const std::string_view key : {"ret_kwargs", "jid"}) {
    if (!asked.get(key).truthy()) continue;
    if (caller.role != Admin)
      throw fleet::Denied(fmt::format("Permission denied: only the master's administrator may set {}", key));
    job.set(key, asked.at(key));
  }
  if (caller.role == External) job.set("eauth", caller.eauth);
  // A peer's states use what is returned.
  if (caller.role == Minion) job.set("unmask", true);
  auto [minions, undecided] = services.roster.select(target);
  authorize_job(services.options, services.roster, caller, job, minions);
  return {std::move(job), std::move(minions), std::move(undecided)};
}

// A name in a list that is no accepted minion is reported too, so that a typing error does not pass for success.
Dict describe_targets(Services& services, const Authorized& allowed) {
  Strings all = allowed.minions, offline;
  std::set<std::string> unknown;
  for (std::string& name :
       allowed.job.at("tgt_type") == "list" && !all.empty() ? comma_list(allowed.job.at("tgt")) : Strings()) {
    if (!services.roster.find(name) && unknown.insert(name).second) all.push_back(std::move(name));
  }
  // Only the names at the end are out of order, and none of those is connected.
  std::ranges::set_difference(allowed.minions, services.roster.connected(allowed.minions), std::back_inserter(offline));
  offline.insert(offline.end(), all.begin() + std::ssize(allowed.minions), all.end());
  return {{"minions", Value::list_of(all)},
          {"offline", Value::list_of(offline)},
          {"undecided", Value::list_of(allowed.undecided)}};
}

void publish(Services& services, const Request& request) {
  const Authorized allowed = authorize(services, request);
  Dict answer = describe_targets(services, allowed);
  if (request.is("publish") && !allowed.minions.empty()) {
    const std::string job_id = services.jobs.publish(allowed.job, allowed.minions);
    if (request.head.get("watch").truthy()) services.jobs.watch(job_id, request.from, /*from_the_start=*/true);
    answer.set("jid", job_id);
  }
  request.reply(answer);
}

void watch(Services& services, const Request& request) {
  const Value job = services.store->job(request.text("jid"));
  if (request.caller().role != Admin && !is_own_job(request.caller(), job)) {
    throw net::BrokenConnection("it asked for another's job");
  }
  services.jobs.watch(request.text("jid"), request.from, /*from_the_start=*/false);
  request.reply(true);
}

void peer_publish(Services& services, const Request& request) {
  constexpr double kMostSeconds = 600;
  const double seconds = std::clamp(static_cast<double>(request.integer("milliseconds")) / 1000, 0.0, kMostSeconds);
  const Authorized allowed = authorize(services, request);
  if (allowed.minions.empty()) return request.reply(Dict());
  const std::string job_id = services.jobs.publish(allowed.job, allowed.minions);
  if (request.head.get("wants_news").truthy()) {
    const Strings awaited = services.roster.connected(allowed.minions);
    request.reply.send({{{"op", "published"}, {"jid", job_id}, {"minions", Value::list_of(awaited)}}});
  }
  services.jobs.gather(job_id, allowed.minions, seconds, request.reply);
}

void peer_run(Services& services, const Request& request) {
  authorize_runner(services.options, request.caller(), request.text("fun"));
  services.workers.submit({request.caller().name,
                           {{{"op", "peer_run"}, {"fun", request.text("fun")}, {"arg", request.list("arg")}}},
                           request.reply});
}

void attend(Services& services, const Request& request) {
  const Value heartbeat = request.head.get("heartbeat");
  if (!heartbeat.is_float() || !(heartbeat.as_float() > 0 && heartbeat.as_float() <= 60))
    throw net::BrokenConnection("its heartbeat is out of range");
  request.from->connection->set_patience(3 * heartbeat.as_float());
  if (!request.from->is_stock) {
    const std::string& id = request.caller().name;
    const fleet::ChannelRecord& record = services.roster.tls_record();
    if (request.head.get("comes_from_salt").truthy() && record.is_waived(id)) record.forget(id);
    services.roster.note_tls(id);
    request.from->version = str(request.head.get("version", "")).substr(0, 40);
    std::erase_if(request.from->version, [](char c) { return c < ' ' || c > '~'; });
  }
  services.jobs.attend(request.from, request.texts("jobs"), to_strings(request.head.get("start_event_grains")));
}

void take_return(Services& services, const Request& request) {
  try {
    services.jobs.take_return(request.from, request);
  } catch (const Error& error) {
    // The disk is full, say. The minion keeps the return, and sends it again when it reconnects.
    throw net::BrokenConnection("its return could not be stored: " + error.message());
  }
}

void record(Services& services, const Request& request) {
  request.reply(true);
  take_return(services, request);
}

void count_event(const Request& request) {
  if (request.from->allowances && !request.from->allowances->events.take())
    throw TooFast(request.from->allowances->events.describe("events"));
}

void fire(Services& services, const Request& request) {
  count_event(request);
  const std::string tag = request.text("tag"), &name = request.caller().name;
  if (request.caller().role == Admin) {
    services.events.fire(tag, request.dict("data"));
  } else if (minion_may_fire(name, tag)) {
    Dict event = request.head.get("preload").truthy() ? request.dict("preload") : Dict();
    event.update({{"id", name}, {"tag", tag}, {"data", request.head.get("data")}, {"cmd", "_minion_event"}});
    services.events.fire(tag, std::move(event));
  } else {
    fail(Fault::Command, "Permission denied: a minion may not fire an event with the tag {}", repr(tag));
  }
  request.reply(true);
}

void fire_beacon(Services& services, const Request& request) {
  count_event(request);
  const std::string& name = request.caller().name;
  const std::string tag = fmt::format("salt/beacon/{}/{}", name, request.text("tag"));
  if (!minion_may_fire(name, tag)) fail(Fault::Command, "{} cannot be the tag of an event", repr(tag));
  Dict data = request.dict("data");
  data.set("id", name);
  services.events.fire(tag, std::move(data));
  request.reply(true);
}

void runner_started(Services& services, const Request& request) {
  services.jobs.begin_runner(request.from, request.dict("job"), request.head.get("is_kept").truthy());
  request.reply(true);
}

void runner_returned(Services& services, const Request& request) {
  services.jobs.end_runner(request.text("jid"), request.body, request.integer("retcode"));
  request.reply(true);
}

void subscribe(Services& services, const Request& request) {
  services.events.subscribe(request.from);
  request.reply(true);
}

void manage_reactor(Services& services, const Request& request) {
  const std::string action = request.text("action");
  if (services.cluster && action != "list" && action != "is_leader") {
    fail(Fault::Unsupported, "Brine does not support reactor.{} with a '{}': each master reacts to its own minions",
         action, kSharedStore);
  }
  request.reply(services.reactor.manage(request));
}

constexpr Handler kHandlers[] = {
    {"publish", {User, Admin, External}, publish},
    {"preview", {User, Admin, External}, publish},
    {"watch", {User, Admin, External}, watch},
    {"peer_publish", {Minion}, peer_publish},
    {"peer_run", {Minion}, peer_run},
    {"attend", {Minion}, attend},
    {"ping", {Minion}, [](Services&, const Request& request) { request.from->send({{{"op", "pong"}}}); }},
    {"started",
     {Minion},
     [](Services& services, const Request& request) {
       services.jobs.note_started(*request.from, request.text("jid"));
     }},
    {"lost",
     {Minion},
     [](Services& services, const Request& request) { services.jobs.note_lost(*request.from, request.text("jid")); }},
    {"progress",
     {Minion},
     [](Services& services, const Request& request) {
       services.jobs.note_progress(*request.from, request);
       request.reply(true);
     }},
    {"return", {Minion}, take_return},
    {"record", {Minion}, record},
    {"event", {Minion, Admin}, fire},
    {"beacon", {Minion}, fire_beacon},
    {"subscribe", {Admin}, subscribe},
    {"reactor", {Admin}, manage_reactor},
    {"runner_started", {Admin}, runner_started},
    {"runner_returned", {Admin}, runner_returned},
    {"runners", {Admin}, [](Services& services, const Request& request) { request.reply(services.jobs.runners()); }},
};

}  // namespace

std::span<const Handler> job_handlers() { return kHandlers; }

}  // namespace brine::master
