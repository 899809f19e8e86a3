// One job on many targets, for which this process is the master.
#pragma once

#include "agent/visit.h"
#include "ssh/roster.h"

namespace brine::ssh {

struct Report : agent::Returned {
  bool was_denied = false;  // The target took neither key nor password.
};

class Tour {
 public:
  // `context` is the master's.
  Tour(Context& context, const Roster& roster) : context_(context), roster_(roster) {}

  // `job` has `fun`, `arg` and `jid`, or for a shell command only `raw`. Each target has a process of its own, and
  // `take` gets their reports as they come.
  void run(const Targets& targets, const Dict& job, const std::function<void(const Target&, const Report&)>& take);

 private:
  class Stop;

  Context& context_;
  const Roster& roster_;
  std::optional<agent::Payload> payload_;
};

}  // namespace brine::ssh
