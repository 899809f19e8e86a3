#pragma once

#include "base/time.h"
#include "func/context.h"

namespace brine::state {

// What state.pause and state.soft_kill have asked of one run.
class Pauses {
 public:
  Pauses(const Context& context, const std::string& job_id);
  Pauses(const Pauses&) = delete;
  Pauses& operator=(const Pauses&) = delete;
  ~Pauses();

  // Waits while the state is paused. False if the run is to end before it.
  bool let_through(const Dict& low);
  bool has_stopped() const { return has_stopped_; }

 private:
  std::string path_;
  Dict requests_;
  Clock::time_point next_look_;
  bool has_stopped_ = false;
};

}  // namespace brine::state
