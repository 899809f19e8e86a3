#pragma once

#include <csignal>
#include <deque>
#include <list>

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
    std::optional<net::Connection> connection;
  };

  struct Process {
    pid_t pid = 0;
    host::Descriptor socket;
  };

  Process spawn(bool with_python) const;
  Process take_process();
  void start_what_fits();
  void start(Task task);

  std::string packed_options_;
  std::string python_;
  size_t most_busy_;
  bool needs_python_ = false;
  std::deque<Process> spares_;
  std::deque<Task> waiting_;
  std::list<Running> running_;
  net::Watcher starter_{[this] { start_what_fits(); }};
  net::Watcher reaper_;
};

// The name under which the program is a worker, and what it then does. `python` is null, or one to start at once.
inline constexpr const char* kWorkerName = "brine-master-worker";
int run_worker(const char* python);

}  // namespace brine::master
