// A runner or a wheel function as a job: the master fires its events, and may store it.
#pragma once

#include "fleet/client.h"
#include "minion/job.h"

namespace brine {

class RunnerJob {
 public:
  // The job has a `fun` ("runner.NAME" or "wheel.NAME"), its `arg`, a `jid` and a `user`. Many runners work while the
  // master is stopped, and then nothing is told or stored. That will not do for one that nobody waits for.
  RunnerJob(const Dict& options, Dict job, bool is_async);

  // What it throws has been recorded as the return.
  Result run(Context& context);
  // As its events have it.
  const Dict& description() const { return job_; }

 private:
  void finish(const Value& returned, int retcode);

  Dict job_;
  std::string function_;
  CallArgs args_;
  bool is_wheel_;
  std::optional<fleet::Client> master_;
};

// The job's description, with its `return`, its `success` and its `retcode`. A failure is a return like any other.
Dict run_and_report(const Dict& options, const Dict& job, bool is_async);

}  // namespace brine
