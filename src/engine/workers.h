#pragma once

#include <functional>

#include "host/descriptor.h"
#include "value/value.h"

namespace brine {

// The child processes of states with `parallel: True`.
class Workers {
 public:
  struct Finished {
    size_t job;
    std::optional<Dict> result;  // Nullopt if the child died.
  };

  void start(size_t job, const std::function<Dict()>& work);
  size_t running() const { return children_.size(); }
  // The next child to end. Without `wait`, nullopt if none has yet.
  std::optional<Finished> collect(bool wait);

 private:
  struct Child {
    size_t job;
    pid_t pid;
    host::Descriptor pipe;
    std::string output;
  };

  std::vector<Child> children_;
};

}  // namespace brine
