// Handlers that were triggered and have not yet succeeded. They are on disk from the moment of the change, so neither a
// failure nor a kill loses a restart.
#pragma once

#include "func/context.h"
#include "sls/graph.h"

namespace brine {

class PendingHandlers {
 public:
  // With `is_dry`, nothing is written.
  PendingHandlers(const Context& context, bool is_dry);
  PendingHandlers(const PendingHandlers&) = delete;
  PendingHandlers& operator=(const PendingHandlers&) = delete;
  ~PendingHandlers();

  // Drops those whose state is in this run, but has been edited.
  void drop_edited(const Graph& graph);

  // Whether an earlier run left it to be tried again. `is_listener` tells the handler of a `listen` from the state.
  bool is_due(const Dict& low, bool is_listener) const;
  void add(const Dict& low, bool is_listener);
  // Settles the entry of a state that has ended, if it has one, and says so in the result.
  void conclude(const Dict& low, bool is_listener, Dict& result);

  void warn_if_given_up(const Dict& low, Dict& result) const;

  // Each has its `id`, its `function`, the `jid` that triggered it, and whether it `was_retried`.
  List all() const;
  // Those whose ID matches. Returns their IDs.
  List clear(std::string_view glob);

 private:
  void read();
  void record(const std::string& digest, const Value& entry);

  std::string path_, job_id_;
  bool is_enabled_, is_dry_;
  bool has_written_ = false;
  Dict entries_;  // By the digest of their state.
};

}  // namespace brine
