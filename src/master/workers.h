#pragma once

#include <csignal>
#include <deque>
#include <list>
#include <map>

#include "master/nursery.h"
#include "master/peer.h"

namespace brine::master {

// Runs the site's templates and code away from the event loop. Each task has a new process, which holds neither the
// master's key nor anything of another minion's. Once a task has needed Python, a few processes are kept waiting
// with theirs started.
class Workers {
 public:
  struct Task {
    std::string owner;  // A minion, a user or a reaction.
    net::Message request;
    Reply reply;
    std::function<void(net::Message& answer)> inspect;  // Before a successful answer is passed on.
  };

  struct Limits {
    int64_t starting;     // Tasks at once that have run for less than `slow_seconds`.
    double slow_seconds;  // A task that has run for this long is most likely waiting, and no longer holds back others.
    size_t running, running_per_owner;
    size_t waiting, waiting_per_owner;
    double seconds;  // For one task. With 0 it may take any time, and outlives the master.
  };

  Workers(Nursery& nursery, Nursery::Work work, const Limits& limits);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  // Fails with Fault::Command if too many are waiting.
  void submit(Task task);
  // A minion has connected. While many do, tasks get only the processor time that nothing else wants.
  void note_arrival();
  size_t count_running() const { return running_.size(); }
  size_t count_waiting() const { return waiting_count_; }

 private:
  struct Running {
    Task task;
    double started;
    pid_t pid = 0;
    bool has_answered = false;
    std::optional<net::Connection> connection;

    void kill() const;
  };

  struct Share {
    size_t running = 0, waiting = 0;
    std::list<Task> held;  // Those whose turn came while the owner had all the workers that it may.
  };

  host::Descriptor take_worker();
  void make_way_for_arrivals(pid_t worker) const;
  void release(const std::string& owner);
  void start_what_fits();
  void start(Task task);

  Nursery& nursery_;
  Nursery::Work work_;
  Limits limits_;
  bool needs_python_ = false;
  std::deque<double> arrivals_;  // The times of the latest.
  std::deque<host::Descriptor> spares_;
  std::deque<Task> waiting_;
  size_t waiting_count_ = 0;             // With those that are held.
  std::map<std::string, Share> shares_;  // By owner.
  std::list<Running> running_;
  net::Watcher starter_{[this] { start_what_fits(); }};
  net::Watcher trimmer_;  // Gives back the memory that a burst of requests took.
  net::Watcher reaper_;
};

Workers::Limits limits_for_minions(const Dict& options);
Workers::Limits limits_for_commands(const Dict& options);
Workers::Limits limits_for_logins(const Dict& options);
Workers::Limits limits_for_reactions(const Dict& options);

}  // namespace brine::master
