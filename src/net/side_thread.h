#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "host/descriptor.h"
#include "net/watcher.h"

namespace brine::net {

// Does arithmetic, such as RSA, while the event loop serves others. The thread starts with the first task.
class SideThread {
 public:
  using Work = std::function<std::string()>;
  // The future gives what the work returned or threw.
  using Sequel = std::function<void(std::future<std::string>)>;
  // Dropping it cancels the task.
  using Ticket = std::shared_ptr<void>;

  SideThread();

  // Tasks run in order, and the loop calls their sequels. Neither function may hold a Value.
  [[nodiscard]] Ticket submit(Work work, Sequel sequel);

 private:
  struct Task;
  using Queue = std::deque<std::weak_ptr<Task>>;

  void work(const std::stop_token& stop);
  void call_sequels();

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  Queue waiting_, done_;
  host::Descriptor bell_;
  Watcher listener_{[this] { call_sequels(); }};
  std::jthread thread_;
};

}  // namespace brine::net
