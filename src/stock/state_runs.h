#pragma once

#include "stock/inlet.h"

namespace brine::stock {

// Holds a stock minion to one commit of gitfs while it runs states. Each run asks for the master's options on a
// connection of its own, and closes that when it ends.
class StateRuns {
 public:
  void begin(Inlet& inlet, uint64_t line) {
    inlet.standing_fields = {};
    const Value answer = inlet.call("environments", {{"revision", {}}});
    if (answer.is_dict()) revisions_[line] = answer.as_dict().at("revision");
    hold_to_newest(inlet);
  }

  void end(Inlet& inlet, uint64_t line) {
    if (revisions_.erase(line) > 0) hold_to_newest(inlet);
  }

  // A machine that has lost power closes nothing.
  void end_all(Inlet& inlet) {
    revisions_.clear();
    hold_to_newest(inlet);
  }

 private:
  void hold_to_newest(Inlet& inlet) const {
    inlet.standing_fields = revisions_.empty() ? Dict() : Dict{{"revision_of_run", revisions_.rbegin()->second}};
  }

  std::map<uint64_t, Value> revisions_;  // By connection.
};

}  // namespace brine::stock
