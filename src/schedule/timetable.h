// Which jobs of a schedule are due. It is told the time, and starts nothing.
#pragma once

#include <map>

#include "schedule/rules.h"

namespace brine::schedule {

struct Now {
  double clock;   // Unix time, which may jump. Dates and cron lines go by it.
  double steady;  // Seconds that only ever pass. Intervals go by them.
};

class Timetable {
 public:
  struct Run {
    std::string name, function;
    Dict entry;
  };

  // `count_running` tells how many runs of a job have yet to end.
  explicit Timetable(std::function<int64_t(const std::string& name)> count_running)
      : count_running_(std::move(count_running)) {}

  // A job that is as it was keeps its place. One that cannot be read is logged, and never runs.
  void assign(const Dict& schedule, const Dict& whens, Now now);
  std::vector<Run> take_due(Now now);
  // Out of turn, and even if it is disabled. Fails with Fault::Command if it is invalid, or at its `maxrunning`.
  Run take(const std::string& name, Now now);
  // Seconds until a job is due. Infinite if none ever is.
  double pause(Now now) const;
  // Salt's notes on a job, such as `_next_fire_time`.
  Dict status(const std::string& name, Now now, std::string_view time_format) const;

 private:
  struct Job {
    // The next time, before the splay, as Unix time.
    std::optional<double> next(Now now) const;
    std::optional<double> next_extra() const;
    void start_waiting(Now now);
    void follow_jump(Now now);

    Dict entry;
    std::optional<Rules> rules;
    std::string fault;
    double since = 0;  // The steady time from which the interval counts.
    double delay = 0;  // This turn's splay.
    time_t done_until = 0, extra_done_until = 0;
    std::optional<time_t> owed_at;  // For `run_on_start` and `run_after_skip_range`.
    std::optional<double> last_run, last_skipped;
    std::string_view why_skipped;
  };

  std::optional<Run> decide(const std::string& name, Job& job, Now now);

  std::function<int64_t(const std::string&)> count_running_;
  std::map<std::string, Job> jobs_;
  Value skip_function_;
  bool is_enabled_ = true;
};

}  // namespace brine::schedule
