#pragma once

#include <csignal>
#include <deque>
#include <list>

#include "master/peer.h"

namespace brine::master {

// Runs the site's templates and code away from the event loop. Each task has a new process, which holds neither the
// master's key nor anything of another minion's.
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
    std::optional<net::Connection> connection;
  };

  void start_what_fits();
  void start(Task task);

  std::string packed_options_;
  size_t most_busy_;
  std::deque<Task> waiting_;
  std::list<Running> running_;
  net::Watcher starter_{[this] { start_what_fits(); }};
  net::Watcher reaper_;
};

// The name under which the program is a worker, and what it then does.
inline constexpr const char* kWorkerName = "brine-master-worker";
int run_worker();

}  // namespace brine::master
