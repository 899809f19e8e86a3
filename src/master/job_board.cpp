#include "master/job_board.h"

#include <algorithm>
#include <ctime>

#include "base/log.h"
#include "engine/run_lock.h"
#include "fleet/job_format.h"
#include "fleet/names.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine::master {
namespace {

// Returns that arrive within this long share one flush of the disk.
constexpr double kConfirmSeconds = 0.2;
constexpr double kLeastJumpSeconds = 60;
constexpr size_t kMostListedIds = 256, kMostTargetBytes = 4096;

net::Message news(std::string_view what, const std::string& job_id, const std::string& minion) {
  return {{{"op", what}, {"jid", job_id}, {"id", minion}}};
}

net::Message news_of(const std::string& job_id, const StoredReturn& returned) {
  net::Message message = news("return", job_id, returned.minion);
  message.head.update({{"retcode", returned.retcode}, {"out", returned.outputter}});
  message.body = returned.packed.value();
  return message;
}

}  // namespace

// A job's arguments may hold secrets, as in `pillar=`.
Dict JobBoard::for_the_record(const Dict& job) const {
  Secrets secrets;
  if (masks_secrets()) learn_secrets(secrets, job, to_strings(options_.at("secret_keys")));
  return masked(secrets, job).as_dict();
}

std::string JobBoard::publish(Dict job, const Strings& minions) {
  const Value chosen = job.get("jid");
  std::string job_id;
  do {
    if (chosen.truthy() && (!job_id.empty() || !fleet::is_job_id(str(chosen))))
      fail(Fault::Command, "{} is taken, or is no job id", repr(chosen));
    job_id = chosen.truthy() ? str(chosen) : new_job_id(options_);
    job.set("jid", job_id);
    net::encode({{{"op", "job"}, {"job", job}}});  // One that is too large must fail before anything has happened.
  } while (!store_.add_job(for_the_record(job), minions));
  ++counts_.jobs;
  if (cluster_) {
    send_everywhere(job, minions);
  } else {
    for (const std::string& minion : minions) send_job(job, minion, roster_.find(minion)->blackout);
  }
  if (events_.has_subscribers()) {
    events_.fire(job_id, {{"minions", Value::list_of(minions)}});
    job.update({{"minions", Value::list_of(minions)}, {"missing", List()}});
    events_.fire(fmt::format("salt/job/{}/new", job_id), for_the_record(job));
  }
  return job_id;
}

void JobBoard::send_job(const Dict& job, const std::string& minion, const Value& blackout) {
  const std::shared_ptr<Peer> peer = roster_.attending(minion);
  if (!peer) return;
  // To send each minion the names of all would cost the square of their number.
  Dict own = job;
  if (const Value target = job.get("tgt"); (target.is_sequence() && target.as_list().size() > kMostListedIds) ||
                                           (target.is_str() && target.as_str().size() > kMostTargetBytes))
    own.update({{"tgt", List{minion}}, {"tgt_type", "list"}});
  peer->send({{{"op", "job"}, {"job", std::move(own)}, {"blackout", blackout}}});
}

// Each minion gets it from one master, even if it is connected to several.
void JobBoard::send_everywhere(const Dict& job, const Strings& minions) {
  store_.sync();
  cluster_->follow(str(job.at("jid")));  // Before any news of it can come.
  std::map<int64_t, Dict> blackouts;     // By master and minion.
  for (const auto& [minion, seat] : cluster_->seats(minions)) blackouts[seat.master].set(minion, seat.blackout);
  const auto own = blackouts.extract(cluster_->number());
  for (const auto& [master, its_own] : blackouts)
    cluster_->post_to(master, {{{"op", "job"}, {"job", job}}, net::pack(its_own)});
  cluster_->flush();
  for (const auto& [minion, blackout] : own ? own.mapped() : Dict()) send_job(job, str(minion), blackout);
}

void JobBoard::take_mail(int64_t sender, const net::Message& mail) {
  if (mail.is("job")) {
    const Value blackouts = net::unpack(mail.body);
    for (const auto& [minion, blackout] : blackouts.as_dict()) send_job(mail.dict("job"), str(minion), blackout);
    return;
  }
  const std::string job_id = mail.text("jid");
  if (mail.is("who_runs")) {
    for (const StoredReturn& each : store_.returns(job_id)) {
      if (const std::shared_ptr<Peer> peer = roster_.attending(each.minion); peer && peer->jobs.contains(job_id))
        cluster_->post(job_id, news("started", job_id, each.minion));
    }
    return;
  }
  const std::pair run(job_id, mail.text("id"));
  if (mail.is("started")) elsewhere_[run] = sender;
  if (mail.is("return")) {
    elsewhere_.erase(run);
    add_to_gathering(job_id, run.second, mail.body);
  }
  if (mail.is("gone")) {
    // Only the master that last had it can tell.
    const auto found = elsewhere_.find(run);
    if (found == elsewhere_.end() || found->second != sender) return;
    elsewhere_.erase(found);
  }
  tell_watchers(job_id, mail);
}

bool JobBoard::is_watched(const std::string& job_id) {
  const auto [first, end] = watchers_.equal_range(job_id);
  return gatherings_.contains(job_id) ||
         std::any_of(first, end, [](const auto& entry) { return !entry.second.expired(); });
}

void JobBoard::note_masters(const std::set<int64_t>& masters) {
  std::erase_if(elsewhere_, [&](const auto& entry) {
    const auto& [job_id, minion] = entry.first;
    if (masters.contains(entry.second)) return !is_watched(job_id);
    tell_watchers(job_id, news("gone", job_id, minion));
    return true;
  });
}

void JobBoard::catch_up() {
  for (const auto& [job_id, each] : watchers_) {
    if (const std::shared_ptr<Peer> watcher = each.lock()) tell_so_far(job_id, *watcher);
  }
}

void JobBoard::watch(const std::string& job_id, const std::shared_ptr<Peer>& watcher, bool from_the_start) {
  // A command that takes a fleet in batches watches a job for each minion.
  if (watchers_.size() >= watchers_to_prune_at_) {
    std::erase_if(watchers_, [](const auto& entry) { return entry.second.expired(); });
    watchers_to_prune_at_ = 2 * watchers_.size();
  }
  watchers_.emplace(job_id, watcher);
  if (!from_the_start) tell_so_far(job_id, *watcher);
}

void JobBoard::tell_so_far(const std::string& job_id, Peer& watcher) {
  if (cluster_ && fleet::is_job_id(job_id)) {
    cluster_->follow(job_id);
    cluster_->post(SharedDatabase::kEveryone, {{{"op", "who_runs"}, {"jid", job_id}}});
  }
  for (const StoredReturn& returned : store_.returns(job_id)) {
    const std::shared_ptr<Peer> minion = roster_.attending(returned.minion);
    if (returned.packed) watcher.send(news_of(job_id, returned));
    if (minion && minion->jobs.contains(job_id)) watcher.send(news("started", job_id, returned.minion));
  }
}

void JobBoard::gather(const std::string& job_id, const Strings& minions, double seconds, const Reply& reply) {
  const auto finish = [this, job_id] {
    const auto done = gatherings_.extract(job_id);
    try {
      done.mapped().reply(done.mapped().returns);
    } catch (const Error& error) {
      done.mapped().reply.send(fleet::refusal(error.message()));
    }
  };
  Strings connected = roster_.connected(minions);
  Gathering& gathering = gatherings_.try_emplace(job_id, reply, finish).first->second;
  for (std::string& minion : connected) gathering.awaited.insert(std::move(minion));
  gathering.deadline.after(gathering.awaited.empty() ? 0 : seconds);
}

void JobBoard::spread(const std::string& job_id, const net::Message& message) {
  tell_watchers(job_id, message);
  if (cluster_) cluster_->post(job_id, message);
}

void JobBoard::tell_watchers(const std::string& job_id, const net::Message& message) {
  for (auto [entry, end] = watchers_.equal_range(job_id); entry != end; ++entry) {
    if (const std::shared_ptr<Peer> watcher = entry->second.lock()) watcher->connection->send_soon(message);
  }
}

void JobBoard::attend(const std::shared_ptr<Peer>& minion, const Strings& running_jobs, const Strings& event_grains) {
  const std::string& id = minion->caller.name;
  if (const std::shared_ptr<Peer> earlier = roster_.attending(id); earlier && earlier != minion) {
    if (earlier->address != minion->address)
      log::warning("{} has moved from {} to {}. If it goes on so, two machines share its key", id, earlier->address,
                   minion->address);
    note_gone(*earlier);
    earlier->jobs.clear();
    earlier->connection->end("the minion has connected again");
  }
  if (cluster_) cluster_->seat(id, minion->address, minion->program());
  roster_.find(id)->attending = minion;
  for (const std::string& job_id : running_jobs) note_started(*minion, job_id);
  if (cluster_ && !cluster_->claim_start(id)) return;
  Dict event{{"id", id}, {"cmd", "_minion_event"}, {"pretag", Value()}, {"data", fmt::format("Minion {} started", id)}};
  for (const auto& [name, value] : event_grains.empty() ? Dict() : roster_.grains(id)) {
    if (std::ranges::count(event_grains, str(name))) event.ensure("grains", Dict()).as_dict().set(name, value);
  }
  for (const std::string& tag : {std::string("minion_start"), fmt::format("salt/minion/{}/start", id)}) {
    event.set("tag", tag);
    events_.fire(tag, event);
  }
}

// Its target may be long, and every minion's news needs it.
Value JobBoard::stored_job(const std::string& job_id) {
  if (!latest_job_.is_dict() || latest_job_.as_dict().get("jid") != job_id) latest_job_ = store_.job(job_id);
  return latest_job_;
}

void JobBoard::note_started(Peer& minion, const std::string& job_id) {
  constexpr size_t kMostJobs = 10'000;
  if (!fleet::is_job_id(job_id) || minion.jobs.size() >= kMostJobs)
    throw net::BrokenConnection("it claims a job that cannot be");
  minion.jobs.insert(job_id);
  if (cluster_) elsewhere_.erase({job_id, minion.caller.name});
  spread(job_id, news("started", job_id, minion.caller.name));
  const Value job = events_.has_subscribers() ? stored_job(job_id) : Value();
  if (!job.is_dict() || !job.as_dict().get("start_event").truthy()) return;
  Dict data{{"id", minion.caller.name}};
  for (const std::string_view key : {"jid", "fun", "tgt", "tgt_type", "user", "metadata"}) {
    if (job.as_dict().contains(key)) data.set(key, job.as_dict().at(key));
  }
  const std::string tag = fmt::format("salt/job/{}/start/{}", job_id, minion.caller.name);
  events_.fire(tag, {{"id", minion.caller.name}, {"cmd", "_minion_event"}, {"tag", tag}, {"data", std::move(data)}});
}

void JobBoard::note_progress(const Peer& minion, const net::Message& report) {
  net::Message message = news("progress", report.text("jid"), minion.caller.name);
  message.head.update(
      {{"done", report.integer("done")}, {"total", report.integer("total")}, {"state", report.text("state")}});
  if (minion.jobs.contains(report.text("jid"))) spread(report.text("jid"), message);
}

void JobBoard::note_lost(Peer& minion, const std::string& job_id) {
  if (minion.jobs.erase(job_id)) spread(job_id, news("gone", job_id, minion.caller.name));
}

void JobBoard::note_gone(const Peer& minion) {
  for (const std::string& job_id : minion.jobs) {
    // It may have come back, on another master, before this one noticed.
    if (!elsewhere_.contains({job_id, minion.caller.name})) spread(job_id, news("gone", job_id, minion.caller.name));
  }
}

void JobBoard::take_return(const std::shared_ptr<Peer>& minion, const net::Message& message) {
  const std::string job_id = message.text("jid"), &id = minion->caller.name;
  if (!fleet::is_job_id(job_id)) throw net::BrokenConnection("a return has a malformed jid");
  const auto masked_size =
      static_cast<size_t>(message.head.contains("masked_size") ? message.integer("masked_size") : 0);
  if (masked_size > message.body.size()) throw net::BrokenConnection("a return is shorter than it says");
  const StoredReturn returned{id, masked_size > 0 ? message.body.substr(0, masked_size) : message.body,
                              message.integer("retcode"), message.text("out")};
  if (message.head.contains("is_unkept")) {
    announce("nocache", message.head, returned);
  } else {
    keep_return(job_id, message, returned);
  }
  minion->jobs.erase(job_id);
  unconfirmed_.emplace_back(minion, job_id);
  if (!confirmer_.is_timing()) confirmer_.after(kConfirmSeconds);
}

void JobBoard::keep_return(const std::string& job_id, const net::Message& message, const StoredReturn& returned) {
  const std::string& id = returned.minion;
  StoredReturn kept = returned;
  if (!options_.at("job_cache").truthy())
    kept.packed = net::pack("The master keeps no returns, as its job_cache is off.");
  const bool is_new =
      store_.add_return(job_id, kept) || (adopt(job_id, id, message.head) && store_.add_return(job_id, kept));
  // The master that stored a repeat may have died before it could pass it on.
  if (is_new || (cluster_ && store_.has_return(job_id, id))) {
    const size_t masked_size = returned.packed->size() < message.body.size() ? returned.packed->size() : 0;
    hand_to_callers(job_id, {id, message.body.substr(masked_size), returned.retcode, returned.outputter},
                    message.head.get("secrets"));
  }
  if (is_new) {
    if (events_.has_subscribers()) announce(job_id, stored_job(job_id).as_dict(), returned);
    ++counts_.returns;
    counts_.failures += returned.retcode != 0;
  }
}

// A job that this master did not send was run by hand on a minion, sent by another master, or pruned since. Nothing
// says whom it was for, so any minion may add its return. Returns false for one of the master's own.
bool JobBoard::adopt(const std::string& job_id, const std::string& minion, const Dict& claimed) {
  Dict job{{"jid", job_id},     {"fun", claimed.get("fun")}, {"arg", claimed.get("arg", List())},
           {"tgt", minion},     {"tgt_type", "glob"},        {"user", "minion:" + minion},
           {"is_adopted", true}};
  for (const std::string_view key : {"metadata", "schedule"}) {
    if (claimed.contains(key)) job.set(key, claimed.at(key));
  }
  store_.add_job(job, {});
  if (!store_.job(job_id).as_dict().contains("is_adopted")) return false;
  store_.add_target(job_id, minion);
  return true;
}

void JobBoard::hand_to_callers(const std::string& job_id, const StoredReturn& returned, const Value& secrets) {
  if (cluster_ || watchers_.contains(job_id)) {
    net::Message message = news_of(job_id, returned);
    message.head.set("secrets", secrets);
    spread(job_id, message);
  }
  add_to_gathering(job_id, returned.minion, *returned.packed);
}

void JobBoard::add_to_gathering(const std::string& job_id, const std::string& minion, const std::string& packed) {
  if (const auto found = gatherings_.find(job_id); found != gatherings_.end()) {
    Gathering& gathering = found->second;
    gathering.returns.set(minion, Value::bytes(packed));
    gathering.awaited.erase(minion);
    if (gathering.awaited.empty()) gathering.deadline.after(0);
  }
}

void JobBoard::announce(const std::string& job_id, const Dict& job, const StoredReturn& returned) {
  Dict data{{"cmd", "_return"},
            {"id", returned.minion},
            {"jid", job_id},
            {"fun", job.get("fun")},
            {"fun_args", job.get("arg")},
            {"retcode", returned.retcode},
            {"success", returned.retcode == 0}};
  if (returned.outputter != "nested") data.set("out", returned.outputter);
  for (const std::string_view key : {"metadata", "schedule"}) {
    if (job.contains(key)) data.set(key, job.at(key));
  }
  events_.fire(fmt::format("salt/job/{}/ret/{}", job_id, returned.minion), std::move(data), *returned.packed);
}

// A minion forgets a return when it hears this, so the return must be on the disk first.
void JobBoard::confirm() {
  if (cluster_) cluster_->flush();
  store_.sync();
  for (const auto& [minion, job_id] : std::exchange(unconfirmed_, {})) {
    if (const std::shared_ptr<Peer> peer = minion.lock()) peer->send({{{"op", "stored"}, {"jid", job_id}}});
  }
  if (!cluster_) prune();  // Measuring a shared store takes too long for this.
}

void JobBoard::begin_runner(const std::shared_ptr<Peer>& caller, const Dict& job, bool is_kept) {
  const std::string job_id = str(job.at("jid"));
  if (!fleet::is_job_id(job_id)) fail(Fault::Command, "{} is no job id", repr(job_id));
  const Value master = options_.at("id");
  const Dict stored{{"jid", job_id},          {"fun", job.at("fun")}, {"arg", job.at("fun_args")},
                    {"user", job.at("user")}, {"tgt", master},        {"tgt_type", "list"}};
  if (is_kept && !store_.add_job(stored, {str(master)})) fail(Fault::Command, "The job id {} is taken", job_id);
  std::erase_if(runners_, [](const auto& entry) { return entry.second.first.expired(); });
  runners_[job_id] = {caller, job};
  events_.fire(fleet::tag_of_runner(job) + "/new", job);
}

void JobBoard::end_runner(const std::string& job_id, const std::string& packed_return, int64_t retcode) {
  const auto ended = runners_.extract(job_id);
  if (!ended) throw net::BrokenConnection("it ended a runner that had not begun");
  Dict& job = ended.mapped().second;
  job.set("success", retcode == 0);
  events_.fire(fleet::tag_of_runner(job) + "/ret", job, packed_return);
  if (store_.job(job_id).is_none()) return;
  job.set("return", packed_return.empty() ? Value() : net::unpack(packed_return));
  store_.add_return(job_id, {str(options_.at("id")), net::pack(job), retcode, "nested"});
}

List JobBoard::runners() {
  List jobs;
  for (const auto& [job_id, runner] : runners_) {
    if (!runner.first.expired()) jobs.emplace_back(runner.second);
  }
  return jobs;
}

double JobBoard::clock_lead() { return static_cast<double>(std::time(nullptr)) - net::now(); }

void JobBoard::prune() {
  const int64_t keep_seconds = options_.at("keep_jobs_seconds").as_int();
  // After a jump forward, jobs look older than they are. None goes for its age until all from before it are due.
  if (const double lead = clock_lead(); lead > std::exchange(clock_lead_, lead) + kLeastJumpSeconds)
    ages_unknown_until_ = net::now() + static_cast<double>(keep_seconds);
  if (cluster_ && !cluster_->is_leader()) return;
  store_.prune(net::now() < ages_unknown_until_ ? 0 : keep_seconds, options_.at("job_store_max_bytes").as_int());
}

}  // namespace brine::master
