#pragma once

#include <algorithm>

#include "base/error.h"
#include "net/watcher.h"

namespace brine::master {

// The request is refused, and the connection goes on.
struct TooFast : Error {
  explicit TooFast(std::string why) : Error(Fault::Command, std::move(why)) {}
};

// A rate that may be exceeded in bursts: a bucket that holds `kBurst` tokens, and gains `kPerSecond`.
template <int kPerSecond, int kBurst>
class Allowance {
 public:
  bool take() {
    const double now = net::now(), full_at = std::max(full_at_, now) + 1.0 / kPerSecond;
    if (full_at > now + 1.0 * kBurst / kPerSecond) return false;
    full_at_ = full_at;
    return true;
  }

  std::string describe(std::string_view what) const {
    return fmt::format("A minion may send at most {} {} a second, after a burst of {}", kPerSecond, what, kBurst);
  }

 private:
  double full_at_ = 0;
};

// One minion's, over all of its connections.
struct Allowances {
  Allowance<10'000, 100'000> requests;
  Allowance<500, 20'000> events;
  Allowance<1, 1> warnings;  // In the log, about the other two.
};

}  // namespace brine::master
