// The process's event loop. Only the daemons run it.
#pragma once

#include <functional>
#include <memory>

namespace brine::net {

// Until stop_loop(), SIGTERM or SIGINT.
void run_loop();
void stop_loop();

// Seconds on a clock that never goes back.
double now();

// Calls its action from the loop when what it waits for happens. The action may destroy it. What the action throws is
// logged, and the loop goes on.
class Watcher {
 public:
  explicit Watcher(std::function<void()> action);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

  // Each of these replaces the last call of its own kind.
  void on_ready(int descriptor, bool reads = true, bool writes = false);
  void on_signal(int number);
  void after(double seconds);
  void every(double seconds);

  bool is_timing() const;
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace brine::net
