#include "master/workers.h"

#include <malloc.h>
#include <poll.h>

#include <algorithm>

#include "base/log.h"
#include "minion/process.h"

namespace brine::master {
namespace {

// A task that has run for this long is most likely waiting for something, and no longer holds back others.
constexpr double kSlowSeconds = 0.5;
constexpr size_t kMostRunning = 64, kMostSpares = 4;
constexpr ptrdiff_t kMostRunningPerMinion = 8, kMostWaitingPerMinion = 32;
constexpr double kMostSeconds = 600, kQuietSeconds = 0.25;

}  // namespace

Workers::Workers(const Dict& options)
    : nursery_(options),
      most_busy_(std::max<int64_t>(options.at("worker_threads").as_int(), 1)),
      trimmer_([] { malloc_trim(0); }),
      reaper_(reap_children) {
  reaper_.on_signal(SIGCHLD);
}

Workers::~Workers() {
  for (const Running& worker : running_) worker.kill();
}

// Before it has given its pid, it has no task either.
void Workers::Running::kill() const {
  if (pid > 0) ::kill(-pid, SIGKILL);
}

host::Descriptor Workers::take_worker() {
  std::erase_if(spares_, [](const host::Descriptor& spare) {
    pollfd hung_up{spare.get()};
    return poll(&hung_up, 1, 0) > 0;
  });
  if (spares_.empty()) return nursery_.new_worker(false);
  host::Descriptor spare = std::move(spares_.front());
  spares_.pop_front();
  return spare;
}

void Workers::submit(Task task) {
  if (waiting_counts_[task.minion] >= kMostWaitingPerMinion) {
    fail(Fault::Command, "The master already has {} requests waiting from this minion", kMostWaitingPerMinion);
  }
  ++waiting_counts_[task.minion];
  waiting_.push_back(std::move(task));
  start_what_fits();
}

void Workers::start_what_fits() {
  const auto has_room = [&] {
    const auto is_busy = [](const Running& worker) { return net::now() - worker.started < kSlowSeconds; };
    return running_.size() < kMostRunning && std::cmp_less(std::ranges::count_if(running_, is_busy), most_busy_);
  };
  for (auto task = waiting_.begin(); task != waiting_.end() && has_room();) {
    if (std::ranges::count_if(running_, [&](const Running& worker) { return worker.task.minion == task->minion; }) >=
        kMostRunningPerMinion) {
      ++task;
      continue;
    }
    Task next = std::move(*task);
    task = waiting_.erase(task);
    if (--waiting_counts_[next.minion] == 0) waiting_counts_.erase(next.minion);
    if (next.reply.is_wanted()) start(std::move(next));
  }
  if (!waiting_.empty() && !starter_.is_timing()) starter_.after(kSlowSeconds);
  while (needs_python_ && running_.empty() && spares_.size() < std::min(most_busy_, kMostSpares))
    spares_.push_back(nursery_.new_worker(true));
}

void Workers::start(Task task) {
  const auto worker = running_.emplace(running_.end(), std::move(task), net::now());
  const auto answered = [this, worker](net::Message answer) {
    if (worker->pid == 0) {
      worker->pid = static_cast<pid_t>(answer.integer("pid"));
      worker->task.request.head.set("minion", worker->task.minion);
      return worker->connection->send(std::exchange(worker->task.request, {}));
    }
    needs_python_ |= answer.head.get("needed_python").truthy();
    if (worker->task.inspect && !answer.head.contains("error")) worker->task.inspect(answer);
    worker->task.reply.send(std::move(answer));
    worker->has_answered = true;
    worker->connection->end("done");
  };
  const auto ended = [this, worker](const std::string& why) {
    if (!worker->has_answered) {
      worker->kill();
      log::error("A worker for {} failed: {}", worker->task.minion, why);
      worker->task.reply.send(fleet::refusal("The master could not finish the request: " + why));
    }
    running_.erase(worker);
    starter_.after(0);
    trimmer_.after(kQuietSeconds);
  };
  try {
    worker->connection.emplace(net::Stream(take_worker()), answered, ended);
    worker->connection->set_patience(kMostSeconds);
  } catch (const Error& error) {
    worker->task.reply.send(fleet::refusal("The master cannot start a worker: " + error.message()));
    running_.erase(worker);
  }
}

}  // namespace brine::master
