#pragma once

#include "base/error.h"
#include "value/value.h"

namespace brine {

// Limits recursion that passes through an Object or a hash, where no depth can be handed down.
class DepthGuard {
 public:
  DepthGuard() {
    if (depth_ == kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded");
    ++depth_;
  }
  DepthGuard(const DepthGuard&) = delete;
  DepthGuard& operator=(const DepthGuard&) = delete;
  ~DepthGuard() { --depth_; }

 private:
  static inline thread_local int depth_ = 0;
};

}  // namespace brine
