#include "stock/publisher.h"

#include <algorithm>

#include "base/digest.h"
#include "base/time.h"
#include "fleet/job_format.h"
#include "fleet/names.h"

namespace brine::stock {
namespace {

constexpr double kAnswerSeconds = 60;
// How long a slow pillar or mine function may keep a minion from taking jobs.
constexpr double kReportSeconds = 3;
// A stock minion confirms no job, so it is asked this often which it is running.
constexpr double kCheckSeconds = 5;
// Less than the above, as a minion drops a job that it has had before.
constexpr double kShareSeconds = 1;
// The process of a job may be slow to start.
constexpr int kMostMisses = 3;
constexpr size_t kMostListedTargets = 256;
constexpr size_t kOwnIdSize = 40;

Dict roll_call() { return {{"fun", "saltutil.running"}, {"arg", List()}}; }

// Asking for the pillar brings the grains. Neither function changes the minion.
Dict report() { return {{"fun", List{"pillar.ls", "mine.update"}}, {"arg", List{Value(List()), Value(List())}}}; }

// Longer than any other job's, and not to be guessed.
std::string own_job_id() {
  constexpr uint64_t kNineteenDigits = 10'000'000'000'000'000'000U;
  return fmt::format("{}_{:019}", format_time(Clock::now(), "%Y%m%d%H%M%S%f", Zone::Utc),
                     big_endian(random_bytes(8)) % kNineteenDigits);
}

// Nothing if the minion cannot say, as when it is blacked out.
Strings running_jobs_in(const Fields& load) {
  Strings ids;
  try {
    const Value jobs = load.get("return");
    for (const Value& job : jobs.as_list()) ids.push_back(str(job.as_dict().get("jid")));
  } catch (const Error&) {
    return {};
  }
  std::erase_if(ids, [](const std::string& id) { return !fleet::is_job_id(id) || id.size() == kOwnIdSize; });
  return ids;
}

bool asks_to_unmask(const Dict& job) {
  return job.get("unmask").truthy() || std::ranges::any_of(fleet::calls_of(job), [](const fleet::Call& call) {
           return call.function.starts_with("pillar.") && call.args.keywords.get("unmask").truthy();
         });
}

// The keywords that the gate has judged come last, so that on the minion no `key=value` overrides them.
Value arguments_of(const Dict& job) {
  List each;
  for (fleet::Call& call : fleet::calls_of(job)) each.emplace_back(fleet::job_arguments(std::move(call.args)));
  return job.at("fun").is_list() ? Value(each) : each.front();
}

}  // namespace

Publisher::Publisher(const Dict& options, const net::Key& key, Core& core, host::Descriptor listener,
                     std::function<void(const std::string&)> on_gone)
    : options_(options),
      key_(key),
      algorithm_(str(options.at("publish_signing_algorithm"))),
      core_(core),
      on_gone_(std::move(on_gone)),
      port_(core, Zmtp::Role::Publisher,
            {std::bind_front(&Publisher::take, this), std::bind_front(&Publisher::remove, this)}),
      listener_(std::move(listener), std::bind_front(&Port::accept, &port_)),
      recaller_([this] {
        for (const auto& [number, subscriber] : subscribers_) {
          if (subscriber.stage == Subscriber::Stage::Unknown) call_roll(number);
        }
      }) {
  if (!is_signing_algorithm(algorithm_)) fail(Fault::Config, "{} is no publish_signing_algorithm", repr(algorithm_));
}

const Publisher::FleetKey& Publisher::fleet_key() {
  if (!fleet_key_) {
    fleet_key_ = FleetKey();
    fleet_key_->signature = sign_text(key_, hex_digest("sha256", fleet_key_->key.text()));
  }
  return *fleet_key_;
}

// A minion learns the new key when a job will not open. One that has yet to open the roll call now never can.
void Publisher::rotate_key() {
  fleet_key_.reset();
  shared_.reset();
  if (!recaller_.is_timing()) recaller_.after(1);
}

uint64_t Publisher::number_of(const std::string& id) const {
  const auto known = by_id_.find(id);
  return known == by_id_.end() ? 0 : known->second;
}

void Publisher::take(uint64_t number, const net::Message& message) {
  if (message.is("subscribe") &&
      subscribers_.try_emplace(number, std::bind_front(&Publisher::time_out, this, number)).second)
    call_roll(number);
}

void Publisher::remove(uint64_t number) {
  const auto gone = subscribers_.extract(number);
  if (!gone) return;
  const Subscriber& subscriber = gone.mapped();
  by_question_.erase(subscriber.question);
  if (number_of(subscriber.id) == number) {
    by_id_.erase(subscriber.id);
    on_gone_(subscriber.id);
  }
  if (subscriber.inlet) subscriber.inlet->end("it no longer subscribes");
}

net::Message Publisher::seal(Dict job) {
  fleet_key();
  shared_.reset();
  job.set("serial", ++fleet_key_->serial);
  const std::string sealed = fleet_key_->key.seal(net::pack(job));
  return {.body = MapWriter({{"enc", "aes"}, {"sig_algo", algorithm_}})
                      .add_bytes("load", sealed)
                      .add_bytes("sig", sign(key_, sealed, algorithm_))
                      .packed()};
}

// A stranger's question is its own. Those who are known share one for as long as nothing with a later serial is sent.
void Publisher::ask(uint64_t number, const Dict& call, double seconds) {
  Subscriber& subscriber = subscribers_.at(number);
  const bool is_known = subscriber.stage != Subscriber::Stage::Unknown;
  if (!is_known || !shared_ || shared_->function != call.at("fun") || net::now() - shared_->made > kShareSeconds) {
    Dict job{{"jid", own_job_id()}, {"tgt", "*"}, {"tgt_type", "glob"}, {"ret", ""}, {"user", options_.at("user")}};
    job.update(call);
    shared_ = {str(job.at("jid")), call.at("fun"), seal(job), net::now()};
  }
  by_question_.erase(std::exchange(subscriber.question, shared_->job_id));
  subscriber.asked = net::now();
  subscriber.timer.after(seconds);
  port_.send(number, shared_->sealed);
  if (is_known) return;
  by_question_[subscriber.question] = number;
  shared_.reset();
}

void Publisher::call_roll(uint64_t number) { ask(number, roll_call(), kAnswerSeconds); }

void Publisher::time_out(uint64_t number) {
  Subscriber& subscriber = subscribers_.at(number);
  if (subscriber.stage == Subscriber::Stage::Reporting) return attend(subscriber);
  if (subscriber.stage == Subscriber::Stage::Unknown || !subscriber.question.empty())
    return port_.end(number, "it does not answer");
  if (!subscriber.jobs.empty()) call_roll(number);
}

bool Publisher::take_own_return(const std::string& id, const std::string& job_id, const Fields& load) {
  if (job_id.size() != kOwnIdSize) return false;
  const auto stranger = by_question_.find(job_id);
  const uint64_t number = stranger != by_question_.end() ? stranger->second : number_of(id);
  if (number == 0 || subscribers_.at(number).question != job_id) return true;
  Subscriber& subscriber = subscribers_.at(number);
  by_question_.erase(std::exchange(subscriber.question, {}));
  switch (subscriber.stage) {
    case Subscriber::Stage::Unknown: identify(number, id, running_jobs_in(load)); break;
    case Subscriber::Stage::Reporting: attend(subscriber); break;
    case Subscriber::Stage::Attending: compare(subscriber, running_jobs_in(load)); break;
  }
  return true;
}

// A stock minion sends its grains and its mine when it starts, and not when it finds a master that has restarted.
void Publisher::identify(uint64_t number, const std::string& id, const Strings& running) {
  Subscriber& subscriber = subscribers_.at(number);
  subscriber.inlet = Inlet::open(core_, id, port_.address(number), std::bind_front(&Publisher::enqueue, this, number),
                                 [this, number] { port_.end(number, "the master has cut the minion off"); });
  subscriber.id = id;
  port_.end(std::exchange(by_id_[id], number), "the minion has subscribed again");
  port_.trust(number);
  for (const std::string& job_id : running) subscriber.jobs[job_id];
  if (core_.has_pillar_of(id)) return attend(subscriber);
  subscriber.stage = Subscriber::Stage::Reporting;
  ask(number, report(), kReportSeconds);
}

void Publisher::attend(Subscriber& subscriber) {
  subscriber.stage = Subscriber::Stage::Attending;
  subscriber.question.clear();
  subscriber.timer.after(kCheckSeconds);
  List job_ids;
  for (const auto& [job_id, job] : subscriber.jobs) job_ids.emplace_back(job_id);
  const auto grains = start_event_grains_.extract(subscriber.id);
  subscriber.inlet->tell({{{"op", "attend"},
                           {"jobs", job_ids},
                           {"heartbeat", kAnswerSeconds},
                           {"start_event_grains", grains ? grains.mapped() : List()}}});
}

void Publisher::compare(Subscriber& subscriber, const Strings& running) {
  subscriber.timer.after(kCheckSeconds);
  for (auto& [job_id, job] : subscriber.jobs) {
    if (std::ranges::count(running, job_id)) {
      if (std::exchange(job.misses, 0) > 0) subscriber.inlet->tell({{{"op", "started"}, {"jid", job_id}}});
    } else if (job.sent + kCheckSeconds / 2 < subscriber.asked && ++job.misses == 1) {
      subscriber.inlet->tell({{{"op", "lost"}, {"jid", job_id}}});
    }
  }
  std::erase_if(subscriber.jobs, [](const auto& entry) { return entry.second.misses >= kMostMisses; });
}

Publisher::Delivery Publisher::note_returned(const std::string& id, const std::string& job_id) {
  const auto found = subscribers_.find(number_of(id));
  if (found == subscribers_.end()) return {};
  Subscriber& subscriber = found->second;
  const auto job = subscriber.jobs.extract(job_id);
  if (!job) return {};
  // One that is working through a backlog has not fallen silent.
  if (subscriber.stage == Subscriber::Stage::Attending && !subscriber.question.empty())
    subscriber.timer.after(kAnswerSeconds);
  return {subscriber.inlet->is_open() ? subscriber.inlet.get() : nullptr, job.mapped().is_unmask_asked};
}

// The master hands over a job once for each target. It is signed once for many.
void Publisher::enqueue(uint64_t number, const net::Message& message) {
  const Dict& job = message.dict("job");
  if (batches_.empty() || batches_.back().job.at("jid") != job.at("jid")) batches_.push_back({job});
  batches_.back().subscribers.push_back(number);
  flusher_.after(0);
}

void Publisher::flush() {
  for (Batch& batch : std::exchange(batches_, {})) {
    std::erase_if(batch.subscribers, [&](uint64_t number) { return !subscribers_.contains(number); });
    for (std::span<const uint64_t> rest = batch.subscribers; !rest.empty();) {
      const size_t count = std::min(rest.size(), kMostListedTargets);
      send(batch.job, std::exchange(rest, rest.subspan(count)).first(count));
    }
  }
}

// The minion matches the target again. It is given one that it cannot read otherwise than the master did, and that
// is no use to someone who replays the job to another minion.
void Publisher::send(const Dict& job, std::span<const uint64_t> numbers) {
  Dict load{{"arg", arguments_of(job)}};
  for (const std::string_view key : {"fun", "jid", "tgt", "tgt_type", "ret", "user", "metadata", "ret_config",
                                     "ret_kwargs", "module_executors", "executor_opts"}) {
    if (job.contains(key)) load.set(key, job.at(key));
  }
  if (job.at("tgt_type") != "glob") {
    List ids;
    for (const uint64_t number : numbers) ids.emplace_back(subscribers_.at(number).id);
    load.update({{"tgt", std::move(ids)}, {"tgt_type", "list"}});
  }
  const net::Message sealed = seal(std::move(load)), started{{{"op", "started"}, {"jid", job.at("jid")}}};
  const Job record{net::now(), asks_to_unmask(job)};
  for (const uint64_t number : numbers) {
    Subscriber& subscriber = subscribers_.at(number);
    try {
      subscriber.inlet->tell(started);
    } catch (const net::BrokenConnection& error) {
      subscriber.inlet->end(error.message());
    }
    if (!subscriber.inlet->is_open()) continue;
    port_.send(number, sealed);
    subscriber.jobs[str(job.at("jid"))] = record;
    if (!subscriber.timer.is_timing()) subscriber.timer.after(kCheckSeconds);
  }
}

}  // namespace brine::stock
