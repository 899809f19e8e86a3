#include "master/chores.h"

#include <algorithm>

#include "base/log.h"
#include "engine/run_lock.h"
#include "modules/daemon.h"
#include "roots/git/fetch.h"

namespace brine::master {

Chores::Round::Round(Chores& chores, git::Role of_role, double every)
    : role(of_role),
      seconds(every),
      is_first(role == git::Role::Files),
      timer([this, &chores] { chores.fetch(*this); }) {
  chores.first_fetches_ += is_first ? 1 : 0;
  timer.after(0);
}

Chores::Chores(const Dict& options, Cluster* cluster, Nursery& nursery, Events& events)
    : options_(options), cluster_(cluster), nursery_(nursery), events_(events) {
  scheduler_.assign(entries_in(options.get("schedule"), "schedule"), {}, options.get("schedule_returner"));
  for (const git::Role role : {git::Role::Files, git::Role::Pillar}) {
    std::set<double> intervals;
    for (const git::Remote& remote : git::configured_remotes(options, role)) intervals.insert(remote.interval());
    for (const double seconds : intervals) rounds_.emplace_back(*this, role, seconds);
  }
}

void Chores::after_start(std::function<void()> action) {
  constexpr size_t kMostWaiting = 10'000;
  if (waiting_.size() >= kMostWaiting) fail(Fault::Command, "The master is still fetching its git remotes");
  waiting_.push_back(std::move(action));
}

void Chores::start(const Value& name, Dict request, std::function<void(const net::Message& answer)> finish) {
  const auto chore = running_.emplace(running_.end(), name);
  const auto answer = std::make_shared<std::optional<net::Message>>();
  const auto heard = [chore, answer](net::Message message) {
    if (!message.is("answer")) return;
    *answer = std::move(message);
    chore->connection.value().end("done");
  };
  const auto ended = [this, chore, answer, finish = std::move(finish)](const std::string& why) {
    if (!*answer) log::error("A process of the master's ended before it had a result: {}", why);
    finish(answer->value_or(fleet::refusal(why)));
    running_.erase(chore);
  };
  request.set("minion", options_.at("id"));
  try {
    chore->connection.emplace(net::Stream(nursery_.new_worker(Nursery::Work::ForMinion)), heard, ended)
        .send({std::move(request)});
  } catch (const Error& error) {
    ended(error.message());
  }
}

void Chores::fetch(Round& round) {
  start({}, {{"op", "fetch"}, {"is_pillar", round.role == git::Role::Pillar}, {"interval", round.seconds}},
        std::bind_front(&Chores::end_round, this, std::ref(round)));
}

void Chores::end_round(Round& round, const net::Message& answer) {
  round.timer.after(round.seconds);
  if (round.role == git::Role::Files && options_.get("fileserver_events").truthy() && !answer.head.contains("error"))
    events_.fire_once(git::kUpdateTag, net::unpack(answer.body).as_dict());
  if (!std::exchange(round.is_first, false) || --first_fetches_ > 0) return;
  for (const std::function<void()>& action : std::exchange(waiting_, {})) action();
}

int64_t Chores::count_running(const std::string& name) const {
  return std::ranges::count_if(running_, [&](const Running& chore) { return chore.name == name; });
}

void Chores::run_scheduled(Dict job) {
  if (cluster_ && !cluster_->is_leader()) return;
  job.set("jid", new_job_id(options_));
  const auto announce = [this, is_wanted = job.at("return_job").truthy()](const net::Message& answer) {
    if (!is_wanted || answer.head.contains("error")) return;
    Dict record = answer.dict("record");
    record.set("cmd", "_return");
    events_.fire("__schedule_return", std::move(record), answer.body);
  };
  start(job.at("schedule"), {{"op", "scheduled"}, {"job", job}}, announce);
}

}  // namespace brine::master
