#pragma once

#include "func/plan.h"
#include "host/forecast.h"

namespace brine {

// What the earlier states of a dry run would have done.
class DryRun {
 public:
  // Takes in a state's outcome. A failure for want of something that an earlier state may provide becomes an unknown.
  // The dry run of a prereq's target is not `for_real`: that state is still to come.
  void review(const Dict& low, Outcome& outcome, bool is_for_real);

 private:
  std::optional<std::string> provider_of(const std::string& complaint) const;

  host::Forecast forecast_;
  Dict names_;                              // IDs of states, by the user or group that each would add.
  std::optional<std::string> last_opaque_;  // The ID of a state whose effects cannot be foreseen.
};

}  // namespace brine
