#pragma once

#include "host/descriptor.h"
#include "value/value.h"

namespace brine::master {

// The process that workers are forked from, which is several times cheaper than starting each. It is itself a new
// program, so it holds neither the master's key nor SQLite's state, and it never sees a request.
class Nursery {
 public:
  explicit Nursery(const Dict& options);

  enum class Work : char { ForMinion, ForMinionWithPython, Errand };

  // A socket to a new worker, whose first message has its `pid`.
  host::Descriptor new_worker(Work work);
  host::Descriptor new_worker(bool starts_python) {
    return new_worker(starts_python ? Work::ForMinionWithPython : Work::ForMinion);
  }

 private:
  void start();

  std::string packed_options_;
  host::Descriptor control_;
};

// The name under which the program is the nursery, and what it then does.
inline constexpr const char* kWorkerName = "brine-master-worker";
int run_nursery();

// What each worker does. Its socket is its standard input.
void work(Dict options, bool starts_python);
// The same for one that works for the master or its users: a runner, a reaction, or the check of a password.
void run_errand(const Dict& options);

}  // namespace brine::master
