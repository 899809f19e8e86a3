#pragma once

#include "base/error.h"
#include "func/context.h"

namespace brine {

// A job's way to its master. docs/protocol.md lists the operations.
class Master {
 public:
  virtual ~Master() = default;

  // Waits for the answer. `data` is what may be large. Fails with Fault::Command if the master refuses or is out of
  // reach.
  virtual Value ask(std::string_view operation, Dict fields = {}, const Value& data = {}) = 0;
};

inline Master& master_of(const Context& context) {
  if (!context.master) fail(Fault::Command, "This needs a master, and the job runs without one");
  return *context.master;
}

// Whether the job is a master's own: a runner, or the compiling of a minion's pillar.
inline bool is_on_master(const Context& context) { return context.option("__role") == "master"; }

}  // namespace brine
