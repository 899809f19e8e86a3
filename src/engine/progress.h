#pragma once

#include <functional>

#include "base/error.h"
#include "base/time.h"

namespace brine {

// In the memo of a job that somebody is watching.
class Progress {
 public:
  struct Step {
    size_t done, total;
    std::string state;  // The function and ID of the one that is starting.

    std::string describe() const { return fmt::format("[{}/{}] {}", done + 1, total, state); }
  };

  std::function<void(const Step&)> show;

  // In a burst of quick states only some are shown, unless they run a program, and so may be the one that takes long.
  void report(const Step& step, bool may_take_long) {
    const Clock::time_point now = Clock::now();
    if (!may_take_long && now < next_) return;
    next_ = now + std::chrono::milliseconds(50);
    try {
      show(step);
    } catch (const Error&) {
      show = nullptr;  // The run matters more than the watcher.
    }
  }

 private:
  Clock::time_point next_;
};

}  // namespace brine
