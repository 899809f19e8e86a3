// Requests on the login socket, other than jobs for minions: those of brine-api, and of commands that are given -a.
#include <algorithm>

#include "base/digest.h"
#include "base/log.h"
#include "engine/run_lock.h"
#include "master/gate.h"
#include "master/services.h"
#include "value/order.h"

namespace brine::master {
namespace {

using enum Caller::Role;

constexpr size_t kTokenBytes = 20;

double lifetime_for(const Dict& options, const Request& request) {
  const Value choosers = options.get("token_expire_user_override"), asked = request.head.get("token_expire");
  const bool may_choose =
      choosers.is_dict()
          ? std::ranges::count(to_strings(choosers.as_dict().get(request.text("eauth"))), request.text("username")) > 0
          : choosers.is_true();
  const std::optional<double> seconds =
      parse_float(str(may_choose && asked.truthy() ? asked : options.at("token_expire")));
  if (!(seconds > 0 && seconds < 1e12)) fail(Fault::Command, "'token_expire' must be a positive number of seconds");
  return *seconds;
}

net::Message issue_token(Services& services, Dict login, double lifetime) {
  const std::string token = hex_encode(random_bytes(kTokenBytes));
  const double now = seconds_since_1970();
  login.update({{"start", now}, {"expire", now + lifetime}});
  services.store->add_login(digest_of_token(token), login);
  login.update({{"token", token}, {"perms", rules_of_login(services.options, login)}});
  return fleet::answer_with(login);
}

void log_in(Services& services, const Request& request) {
  constexpr size_t kMostShown = 100;
  const std::string user = repr(request.text("username").substr(0, kMostShown));
  Dict claim{{"op", "login"}};
  for (const std::string_view key : {"eauth", "username", "password"}) claim.set(key, request.text(key));
  const auto conclude = [&services, user, lifetime = lifetime_for(services.options, request)](net::Message& answer) {
    if (const Value login = fleet::open_answer(answer); login.is_dict()) {
      answer = issue_token(services, login.as_dict(), lifetime);
      return log::info("{} has logged in", user);
    }
    ++services.refused_logins;
    log::warning("Authentication failure of type \"eauth\" occurred for user {}", user);
    answer = fleet::refusal(fleet::Denied("Could not authenticate using provided credentials"));
  };
  services.logins.submit({user, {claim}, request.reply, conclude});
}

void log_out(Services& services, const Request& request) {
  services.store->delete_login(request.caller().token_digest);
  request.reply(true);
}

// A runner or a wheel function.
void run(Services& services, const Request& request) {
  const Caller& caller = request.caller();
  Dict job{{"fun", request.text("fun")}, {"arg", request.list("arg")}};
  authorize_on_master(caller, request.text("client"), fleet::calls_of(job).at(0));
  job.update({{"fun", fmt::format("{}.{}", request.text("client"), request.text("fun"))},
              {"jid", new_job_id(services.options)},
              {"user", caller.name},
              {"eauth", caller.eauth}});
  const bool is_async = request.head.get("is_async").truthy();
  services.commands.submit(
      {caller.name, {{{"op", "run"}, {"job", job}, {"is_async", is_async}}}, is_async ? Reply::none() : request.reply});
  if (is_async) request.reply(Dict{{"tag", fleet::tag_of_runner(job)}, {"jid", job.at("jid")}});
}

// The token is looked up again for each event, as it may have ended since.
void subscribe(Services& services, const Request& request) {
  if (std::exchange(request.from->is_subscriber, true)) throw net::BrokenConnection("it has subscribed twice");
  request.reply(true);
  services.events.subscribe(
      request.from, [&services, peer = PeerRef(request.from), digest = request.caller().token_digest](
                        std::string_view tag, const Dict& data) {
        const Caller caller = holder_of_token(services.options, *services.store, digest);
        if (caller.role == External) return may_see_event(*services.store, caller, tag, data);
        peer.lock()->send(fleet::refusal(fleet::Denied("Permission denied: the token has ended")));
        peer.lock()->connection->end("its token has ended");
        return false;
      });
}

void fire_hook(Services& services, const Request& request) {
  authorize_hook(services.options, request.caller());
  const std::string tag = "salt/netapi/hook" + request.text("path");
  if (std::ranges::any_of(tag, [](unsigned char c) { return c < ' '; }))
    fail(Fault::Command, "{} cannot be the tag of an event", repr(tag));
  services.events.fire(
      tag, {{"body", request.text("body")}, {"post", request.head.get("post")}, {"headers", request.dict("headers")}});
  request.reply(true);
}

// Each is its name, its meaning and its value.
void metrics(Services& services, const Request& request) {
  authorize_metrics(services.options, request.caller(),
                    request.is("stats") ? "stats_disable_auth" : "metrics_disable_auth");
  const JobBoard::Counts& counts = services.jobs.counts();
  const size_t pending = fleet::KeyFolder(services.options).ids(fleet::kPending).size();
  request.reply(List{
      List{"minions_accepted", "Minions whose key is accepted.", services.roster.count_accepted()},
      List{"minions_connected", "Minions that are taking jobs.", services.roster.count_attending()},
      List{"minions_pending", "Keys that wait to be accepted.", pending},
      List{"jobs_total", "Jobs sent to minions.", counts.jobs},
      List{"returns_total", "Returns from minions.", counts.returns},
      List{"failed_returns_total", "Returns that report a failure.", counts.failures},
      List{"minion_requests_running", "Pillars and runners that minions have asked for.",
           services.workers.count_running()},
      List{"minion_requests_waiting", "Those that wait for a worker.", services.workers.count_waiting()},
      List{"reactions_total", "Events that have matched a reactor.", services.reactor.count_matched()},
      List{"reactions_dropped_total", "Those that found the queue full.", services.reactor.count_dropped()},
      List{"reactions_running", "Events that are being reacted to.", services.reactions.count_running()},
      List{"reactions_waiting", "Those that wait for a worker.", services.reactions.count_waiting()},
      List{"refused_logins_total", "Logins that were refused.", services.refused_logins},
  });
}

void agree(Services& /*services*/, const Request& request) { request.reply(true); }

constexpr Handler kHandlers[] = {
    {"health", {Guest, External}, agree},   {"login", {Guest, External}, log_in},
    {"hook", {Guest, External}, fire_hook}, {"metrics", {Guest, External}, metrics},
    {"stats", {Guest, External}, metrics},  {"check_token", {External}, agree},
    {"logout", {External}, log_out},        {"run", {External}, run},
    {"subscribe", {External}, subscribe},
};

}  // namespace

std::span<const Handler> login_handlers() { return kHandlers; }

}  // namespace brine::master
