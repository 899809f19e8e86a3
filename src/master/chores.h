#pragma once

#include <list>

#include "master/events.h"
#include "master/nursery.h"
#include "roots/git/remote.h"
#include "schedule/scheduler.h"

namespace brine::master {

// What the master does by the clock: the runners of its schedule, and fetching git remotes. Each has a process of its
// own, for as long as it takes, and none takes a place from the minions' requests.
class Chores {
 public:
  Chores(const Dict& options, Cluster* cluster, Nursery& nursery, Events& events);

  // Until the first fetches for gitfs have ended, in whatever way.
  bool is_starting() const { return first_fetches_ > 0; }
  // Fails with Fault::Command if too many are waiting.
  void after_start(std::function<void()> action);

 private:
  struct Running {
    Value name;  // That in the schedule.
    std::optional<net::Connection> connection;
  };

  // The remotes that are fetched together, as they have one role and one interval.
  struct Round {
    Round(Chores& chores, git::Role role, double seconds);

    git::Role role;
    double seconds;
    bool is_first;
    net::Watcher timer;
  };

  // `finish` is given the answer, which has an `error` if the process has failed.
  void start(const Value& name, Dict request, std::function<void(const net::Message& answer)> finish);
  void fetch(Round& round);
  void end_round(Round& round, const net::Message& answer);
  int64_t count_running(const std::string& name) const;
  void run_scheduled(Dict job);

  const Dict& options_;
  Cluster* cluster_;  // Of several masters, only the leader runs the schedule.
  Nursery& nursery_;
  Events& events_;
  std::list<Running> running_;
  std::list<Round> rounds_;
  int first_fetches_ = 0;
  std::vector<std::function<void()>> waiting_;
  schedule::Scheduler scheduler_{std::bind_front(&Chores::run_scheduled, this),
                                 std::bind_front(&Chores::count_running, this)};
};

}  // namespace brine::master
