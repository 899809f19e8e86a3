#include "schedule/timetable.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/time.h"

namespace brine::schedule {
namespace {

// As in cron. After a smaller jump of the clock, what was passed over runs once and what is repeated does not run
// again. A larger one is a correction, and only the new time counts.
constexpr time_t kMostJump = time_t{3} * 3600;
constexpr time_t kMostHourlyJump = 60;

time_t whole(double seconds) { return static_cast<time_t>(std::floor(seconds)); }

std::optional<double> earliest_after(const std::vector<Times>& all, time_t time) {
  std::optional<double> earliest;
  for (const Times& times : all) {
    if (const std::optional<time_t> next = times.next_after(time))
      earliest = std::min(earliest.value_or(INFINITY), static_cast<double>(*next));
  }
  return earliest;
}

// Without what can change while the job keeps its place.
Value essence_of(Dict entry) {
  for (const std::string_view key : {"enabled", "skip_explicit", "run_explicit"}) entry.erase(key);
  return entry;
}

}  // namespace

std::optional<double> Timetable::Job::next(Now now) const {
  if (!rules) return std::nullopt;
  return rules->interval ? now.clock + (since + *rules->interval - now.steady)
                         : earliest_after(rules->times, done_until);
}

std::optional<double> Timetable::Job::next_extra() const {
  const std::optional<double> asked = rules ? earliest_after(rules->extra_times, extra_done_until) : std::nullopt;
  return owed_at ? std::min(asked.value_or(INFINITY), static_cast<double>(*owed_at)) : asked;
}

void Timetable::Job::start_waiting(Now now) {
  since = now.steady;
  done_until = whole(now.clock);
  const auto choices = static_cast<uint64_t>(rules.value().most_splay - rules->least_splay + 1);
  delay = static_cast<double>(rules->least_splay) + static_cast<double>(Random().below(choices));
}

void Timetable::Job::follow_jump(Now now) {
  const time_t time = whole(now.clock);
  const bool is_hourly = std::ranges::any_of(rules.value().times, &Times::is_hourly);
  if (done_until - time > (is_hourly ? kMostHourlyJump : kMostJump)) done_until = time;
  done_until = std::max(done_until, time - kMostJump - whole(delay));
  extra_done_until = std::clamp(extra_done_until, time - kMostJump, time + kMostJump);
}

void Timetable::assign(const Dict& schedule, const Dict& whens, Now now) {
  is_enabled_ = schedule.get("enabled", true).truthy();
  skip_function_ = schedule.get("skip_function");
  std::map<std::string, Job> earlier = std::exchange(jobs_, {});
  for (const auto& [key, given] : schedule) {
    const std::string name = str(key);
    // Those with two underscores are Salt's own chores, which the daemons do without a schedule.
    if (is_setting(key) || name.starts_with("__")) continue;
    Dict entry = given.is_dict() ? deep_copy(given).as_dict() : Dict();
    for (const std::string_view shared : {"splay", "skip_during_range"}) {
      if (entry.get(shared).is_none() && schedule.contains(shared)) entry.set(shared, schedule.at(shared));
    }
    const bool is_known = earlier.contains(name) && essence_of(earlier.at(name).entry) == essence_of(entry);
    Job& job = jobs_[name] = is_known ? std::move(earlier.at(name)) : Job();
    job.entry = entry;
    const bool was_valid = job.rules.has_value();
    try {
      job.rules.emplace(given.is_dict() ? Value(entry) : given, whens);
    } catch (const Error& error) {
      job.owed_at.reset();
      if (std::exchange(job.fault, error.message()) != error.message())
        log::error("The scheduled job {} cannot run: {}", name, job.fault);
      continue;
    }
    job.fault.clear();
    if (was_valid) continue;
    for (const Value& unknown : unknown_keys(entry))
      log::warning("The scheduled job {} has the key {}, which means nothing", name, repr(unknown));
    job.start_waiting(now);
    job.extra_done_until = job.done_until;
    if (job.rules->runs_on_start) job.owed_at = 0;
  }
}

std::optional<Timetable::Run> Timetable::decide(const std::string& name, Job& job, Now now) {
  const Rules& rules = job.rules.value();
  const time_t time = whole(now.clock);
  job.follow_jump(now);
  const double turn = job.next(now).value_or(INFINITY);
  const bool is_turn = turn + job.delay <= now.clock, is_extra = job.next_extra().value_or(INFINITY) <= now.clock;
  if (!is_turn && !is_extra) return std::nullopt;
  if (is_turn) job.start_waiting(now);
  if (is_extra) job.extra_done_until = time;
  if (job.owed_at <= time) job.owed_at.reset();

  std::string_view why = is_enabled_ ? rules.objection(time) : "disabled";
  if (why.empty() && !is_extra && earliest_after(rules.skipped_times, whole(turn) - 1).value_or(INFINITY) <= turn)
    why = "skip_explicit";
  if (why == "in_skip_range" && rules.runs_after_skipped_range && rules.skipped_range) {
    if (const std::optional<time_t> end = rules.skipped_range->end.next_after(time - 1)) job.owed_at = *end + 1;
  }
  const bool is_replaced = skip_function_.truthy() && (why.ends_with("_range") || why == "skip_explicit");
  if (is_replaced) why = "";
  if (why.empty() && count_running_(name) >= rules.most_running) why = "maxrunning";
  job.why_skipped = why;
  (why.empty() ? job.last_run : job.last_skipped) = now.clock;
  if (!why.empty()) log::info("The scheduled job {} is skipped: {}", name, why);
  if (!why.empty() || job.entry.get("dry_run").truthy()) return std::nullopt;
  return Run{name, is_replaced ? str(skip_function_) : rules.function, job.entry};
}

std::vector<Timetable::Run> Timetable::take_due(Now now) {
  std::vector<Run> runs;
  for (auto& [name, job] : jobs_) {
    if (std::optional<Run> run = job.rules ? decide(name, job, now) : std::nullopt) runs.push_back(std::move(*run));
  }
  return runs;
}

Timetable::Run Timetable::take(const std::string& name, Now now) {
  const auto found = jobs_.find(name);
  if (found == jobs_.end()) fail(Fault::Command, "Job {} does not exist.", name);
  Job& job = found->second;
  if (!job.rules) fail(Fault::Command, "Job {} cannot run: {}", name, job.fault);
  if (job.entry.get("dry_run").truthy()) fail(Fault::Command, "Job {} has dry_run set.", name);
  if (count_running_(name) >= job.rules->most_running) fail(Fault::Command, "Job {} is already running.", name);
  job.last_run = now.clock;
  return {name, job.rules->function, job.entry};
}

double Timetable::pause(Now now) const {
  double soonest = INFINITY;
  for (const auto& [name, job] : jobs_)
    soonest = std::min({soonest, job.next(now).value_or(INFINITY) + job.delay, job.next_extra().value_or(INFINITY)});
  return std::max(soonest - now.clock, 0.0);
}

Dict Timetable::status(const std::string& name, Now now, std::string_view time_format) const {
  const auto found = jobs_.find(name);
  if (found == jobs_.end()) return {};
  const Job& job = found->second;
  const auto shown = [&](std::optional<double> time, double later = 0) {
    return time ? Value(format_time(Clock::from_time_t(whole(*time + later)), time_format)) : Value();
  };
  Dict notes{{"_next_fire_time", shown(job.next(now))},
             {"_splay", job.delay > 0 ? shown(job.next(now), job.delay) : Value()}};
  if (job.rules && job.rules->interval) notes.set("_seconds", whole(*job.rules->interval));
  if (job.last_run) notes.set("_last_run", shown(job.last_run));
  if (!job.why_skipped.empty())
    notes.update({{"_skipped", true}, {"_skip_reason", job.why_skipped}, {"_skipped_time", shown(job.last_skipped)}});
  if (!job.fault.empty()) notes.set("_error", job.fault);
  return notes;
}

}  // namespace brine::schedule
