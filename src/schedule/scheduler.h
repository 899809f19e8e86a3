#pragma once

#include "net/watcher.h"
#include "schedule/timetable.h"

namespace brine::schedule {

// Keeps a daemon's timetable on its event loop.
class Scheduler {
 public:
  // `start` is given a job with `fun`, `arg`, the name as `schedule`, and what else its return needs, but no `jid`.
  Scheduler(std::function<void(Dict job)> start, std::function<int64_t(const std::string& name)> count_running)
      : start_(std::move(start)), timetable_(std::move(count_running)) {}

  // `returners` are for every job.
  void assign(const Dict& schedule, const Dict& whens, const Value& returners);
  // See Timetable for these.
  void run(const std::string& name);
  Dict status(const std::string& name, std::string_view time_format) const;

 private:
  void tick();
  void start(const Timetable::Run& run);

  std::function<void(Dict)> start_;
  Timetable timetable_;
  Value returners_;
  net::Watcher timer_{[this] { tick(); }};
};

}  // namespace brine::schedule
