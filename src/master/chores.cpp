#include "master/chores.h"

#include <algorithm>

#include "base/log.h"
#include "engine/run_lock.h"
#include "modules/daemon.h"

namespace brine::master {

Chores::Chores(const Dict& options, Events& events) : options_(options), events_(events) {
  scheduler_.assign(entries_in(options.get("schedule"), "schedule"), {}, options.get("schedule_returner"));
}

void Chores::start(const Value& name, Dict request, std::function<void(const net::Message& answer)> take) {
  net::Stream stream(nursery_.new_worker(/*starts_python=*/false));
  const auto chore = running_.emplace(running_.end(), name);
  const auto heard = [chore, take = std::move(take)](const net::Message& message) {
    if (!message.is("answer")) return;
    chore->name = {};
    if (!message.head.contains("error")) take(message);
  };
  const auto ended = [this, chore](const std::string& why) {
    if (!chore->name.is_none()) log::error("The process for {} ended before it had a result: {}", chore->name, why);
    running_.erase(chore);
  };
  request.set("minion", options_.at("id"));
  chore->connection.emplace(std::move(stream), heard, ended).send({std::move(request)});
}

int64_t Chores::count_running(const std::string& name) const {
  return std::ranges::count_if(running_, [&](const Running& chore) { return chore.name == name; });
}

void Chores::run_scheduled(Dict job) {
  job.set("jid", new_job_id(options_));
  const auto announce = [this, is_wanted = job.at("return_job").truthy()](const net::Message& answer) {
    Dict record = answer.dict("record");
    record.set("cmd", "_return");
    if (is_wanted) events_.fire("__schedule_return", std::move(record), answer.body);
  };
  start(job.at("schedule"), {{"op", "scheduled"}, {"job", job}}, announce);
}

}  // namespace brine::master
