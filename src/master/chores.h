#pragma once

#include <list>

#include "master/events.h"
#include "master/nursery.h"
#include "schedule/scheduler.h"

namespace brine::master {

// What the master does by the clock: the runners of its schedule. Each has a process of its own, for as long as it
// takes, and none takes a place from the minions' requests.
class Chores {
 public:
  Chores(const Dict& options, Events& events);

 private:
  struct Running {
    Value name;
    std::optional<net::Connection> connection;
  };

  void start(const Value& name, Dict request, std::function<void(const net::Message& answer)> take);
  int64_t count_running(const std::string& name) const;
  void run_scheduled(Dict job);

  const Dict& options_;
  Events& events_;
  Nursery nursery_{options_};
  std::list<Running> running_;
  schedule::Scheduler scheduler_{std::bind_front(&Chores::run_scheduled, this),
                                 std::bind_front(&Chores::count_running, this)};
};

}  // namespace brine::master
