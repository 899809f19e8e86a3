#pragma once

#include "minion/sentry.h"
#include "net/message.h"
#include "schedule/scheduler.h"

namespace brine {

// What the daemon does unasked: its schedule and its beacons. Their entries come from the options, which jobs can
// change, and from the latest pillar that a job has handed in.
class Routine {
 public:
  // The functions are a Scheduler's. Changes go into `options`, so that later jobs see them.
  Routine(Dict& options, std::function<void(Dict job)> start, std::function<int64_t(const std::string&)> count_running);

  void start_schedule();
  // Nullopt if the request is about something else.
  std::optional<Value> obey(const net::Message& request);
  void note_ended(pid_t child) { sentry_.note_ended(child); }
  // See blackout_in.
  Value blackout() const { return from_pillar_.get("blackout"); }
  // The latest sound one that a master has given. Empty if none has.
  std::string packed_pillar() const { return std::string(from_pillar_.get("packed", "").as_str()); }

 private:
  Dict entries(std::string_view option) const;
  void set_entry(const net::Message& request);
  void update_schedule();
  void update_beacons(bool reload);

  Dict& options_;
  Dict from_pillar_;
  bool is_scheduling_ = false;
  Sentry sentry_{options_};
  schedule::Scheduler scheduler_;
};

}  // namespace brine
