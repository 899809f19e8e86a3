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
    std::string minion;
    net::Message request;
    Reply reply;
    std::function<void(net::Message& answer)> inspect;  // Before a successful answer is passed on.
  };

  explicit Workers(const Dict& options);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  // Fails with Fault::Command if that minion already has too many.
  void submit(Task task);

 private:
  struct Running {
    Task task;
    double started;
    pid_t pid = 0;
    bool has_answered = false;
    std::optional<net::Connection> connection;

    void kill() const;
  };

  host::Descriptor take_worker();
  void start_what_fits();
  void start(Task task);

  Nursery nursery_;
  size_t most_busy_;
  bool needs_python_ = false;
  std::deque<host::Descriptor> spares_;
  std::deque<Task> waiting_;
  std::map<std::string, ptrdiff_t> waiting_counts_;  // By minion.
  std::list<Running> running_;
  net::Watcher starter_{[this] { start_what_fits(); }};
  net::Watcher trimmer_;  // Gives back the memory that a burst of requests took.
  net::Watcher reaper_;
};

}  // namespace brine::master
