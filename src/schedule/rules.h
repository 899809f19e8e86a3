// One job of a schedule, read and checked.
#pragma once

#include "schedule/calendar.h"
#include "value/value.h"

namespace brine::schedule {

inline constexpr const char* kTimeFormat = "%Y-%m-%dT%H:%M:%S";

// Whether a key of the schedule is a setting for all of its jobs.
bool is_setting(const Value& key);

// From each `start` to the next `end`, so it may pass midnight or the weekend.
struct Window {
  Times start, end;
  bool is_inverted = false;

  bool contains(time_t time) const;
};

struct Rules {
  // `whens` has times under the site's own names. Fails with Fault::Config, and blames the key.
  Rules(const Value& entry, const Dict& whens);

  // Why it must not run now, in Salt's words. Empty if it may.
  std::string_view objection(time_t now) const;

  std::string function;
  std::optional<double> interval;
  std::vector<Times> times;
  std::vector<Times> extra_times, skipped_times;  // From postponing and skipping.
  int64_t least_splay = 0, most_splay = 0;
  std::optional<Window> range, skipped_range;
  std::optional<Times> after, until;
  int64_t most_running = 1;
  bool is_enabled, runs_on_start, runs_after_skipped_range;
};

// The keys of a job that nothing reads.
List unknown_keys(const Dict& entry);

}  // namespace brine::schedule
