// One state run at a time. Runs announce themselves as Salt's do, in `cachedir`/proc, so each program sees the other's.
#pragma once

#include "func/context.h"

namespace brine {

// In the memo of a job that came with its id.
struct CurrentJob {
  std::optional<std::string> id;
};

// A new job id: the time in UTC, down to microseconds.
std::string new_job_id(const Dict& options);

// That of this job, which gets one now if it came without.
const std::string& job_id_of(const Context& context);

// That time, as Salt shows it. Empty for an id that holds none.
std::string start_time_of(const std::string& job_id);

// The jobs of other live processes whose function matches a glob, each with its fun, pid and jid.
List running_jobs(const Context& context, std::string_view function_glob);

// Salt's message for each of those.
Strings describe_jobs(const List& jobs);

class RunLock {
 public:
  // `queue` is True to wait for a turn, or a number to wait unless that many are ahead. With `concurrent` the run
  // goes ahead regardless, though it still holds back others.
  RunLock(Context& context, std::string_view function, const Value& queue, bool concurrent);
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;
  ~RunLock();

  // The runs that are in the way. Empty if this one may go ahead.
  const Strings& conflicts() const { return conflicts_; }

 private:
  void announce(const std::string& folder);

  std::string job_id_;
  std::string function_;
  std::string announcement_;  // Its path, once there is one.
  Strings conflicts_;
  bool& held_;  // A state may start a run of its own.
  bool is_outermost_;
};

}  // namespace brine
