#include "net/side_thread.h"

#include <sys/eventfd.h>

#include "host/files.h"

namespace brine::net {

struct SideThread::Task {
  std::packaged_task<std::string()> work;
  Sequel sequel;
};

SideThread::SideThread() : bell_(host::check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE), "eventfd")) {
  listener_.on_ready(bell_.get());
}

SideThread::Ticket SideThread::submit(Work work, Sequel sequel) {
  if (!thread_.joinable()) thread_ = std::jthread(std::bind_front(&SideThread::work, this));
  auto task = std::make_shared<Task>(std::packaged_task(std::move(work)), std::move(sequel));
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(task);
  has_work_.notify_one();
  return task;
}

void SideThread::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [this] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    const std::weak_ptr<Task> next = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    if (const std::shared_ptr<Task> task = next.lock()) task->work();
    lock.lock();
    done_.push_back(next);
    eventfd_write(bell_.get(), 1);
  }
}

// The bell counts the tasks that are done, so a sequel that throws loses no other.
void SideThread::call_sequels() {
  for (eventfd_t one = 0; eventfd_read(bell_.get(), &one) == 0;) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Task> task = done_.front().lock();
    done_.pop_front();
    lock.unlock();
    if (task) task->sequel(task->work.get_future());
  }
}

}  // namespace brine::net
