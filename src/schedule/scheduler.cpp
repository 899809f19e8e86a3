#include "schedule/scheduler.h"

#include <algorithm>

#include "base/log.h"
#include "base/time.h"
#include "fleet/job_format.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::schedule {
namespace {

// A jump of the clock, or a new time zone, is noticed within this long.
constexpr double kMostPause = 10;

Now now() { return {std::chrono::duration<double>(Clock::now().time_since_epoch()).count(), net::now()}; }

Dict with_time_stamps(Dict metadata) {
  const Clock::time_point time = Clock::now();
  metadata.update({{"_TOS", format_time(time, "%z")},
                   {"_TS", format_time(time, "%a %b %e %T %Y")},
                   {"_TT", format_time(time, "%Y %B %d %a %H %m", Zone::Utc)}});
  return metadata;
}

}  // namespace

void Scheduler::assign(const Dict& schedule, const Dict& whens, const Value& returners) {
  returners_ = returners.truthy() ? returners : Value();
  timetable_.assign(schedule, whens, now());
  if (!schedule.empty()) timer_.after(0);
}

void Scheduler::run(const std::string& name) { start(timetable_.take(name, now())); }

Dict Scheduler::status(const std::string& name, std::string_view time_format) const {
  return timetable_.status(name, now(), time_format);
}

void Scheduler::tick() {
  timer_.after(kMostPause);
  tzset();
  for (const Timetable::Run& run : timetable_.take_due(now())) {
    try {
      start(run);
    } catch (const Error& error) {
      log::error("The scheduled job {} could not be started: {}", run.name, error.message());
    }
  }
  timer_.after(std::min(timetable_.pause(now()), kMostPause));
}

void Scheduler::start(const Timetable::Run& run) {
  const Dict& entry = run.entry;
  const Value keywords = entry.get("kwargs");
  List shown = listify(entry.get("args"));
  Dict job{{"fun", run.function},
           {"arg", fleet::job_arguments({shown, keywords.is_dict() ? keywords.as_dict() : Dict()})},
           {"schedule", run.name},
           {"ret", with_missing_items(listify(entry.get("returner")), listify(returners_))},
           {"return_job", entry.get("return_job", true)}};
  if (keywords.is_dict()) shown.push_back(keywords);
  job.set("fun_args", std::move(shown));
  if (entry.get("metadata").is_dict()) job.set("metadata", with_time_stamps(entry.at("metadata").as_dict()));
  if (entry.contains("return_config")) job.set("ret_config", entry.at("return_config"));
  if (entry.contains("return_kwargs")) job.set("ret_kwargs", entry.at("return_kwargs"));
  log::info("Running scheduled job: {}", run.name);
  start_(std::move(job));
}

}  // namespace brine::schedule
