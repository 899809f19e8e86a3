#include "master/workers.h"

#include <malloc.h>
#include <poll.h>
#include <sched.h>

#include <algorithm>

#include "base/log.h"
#include "host/heap.h"
#include "minion/process.h"

namespace brine::master {
namespace {

constexpr int64_t kMostSpares = 4;
constexpr double kQuietSeconds = 0.25;
constexpr size_t kManyArrivalsASecond = 20;

}  // namespace

Workers::Limits limits_for_minions(const Dict& options) {
  return {.starting = options.at("worker_threads").as_int(),
          .slow_seconds = 0.5,
          .running = 64,
          .running_per_owner = 8,
          .waiting = SIZE_MAX,
          .waiting_per_owner = 32,
          .seconds = 600};
}

Workers::Limits limits_for_commands(const Dict& options) {
  return {.starting = options.at("worker_threads").as_int(),
          .slow_seconds = 0.1,
          .running = 128,
          .running_per_owner = 32,
          .waiting = 4096,
          .waiting_per_owner = 256,
          .seconds = 0};
}

// A wrong password keeps its worker for a second, so this is also how fast one can guess.
Workers::Limits limits_for_logins(const Dict& options) {
  return {.starting = options.at("worker_threads").as_int(),
          .slow_seconds = 0.1,
          .running = 32,
          .running_per_owner = 4,
          .waiting = 1024,
          .waiting_per_owner = 128,
          .seconds = 50};
}

// One at a time, so that quick reactions keep the order of their events.
Workers::Limits limits_for_reactions(const Dict& options) {
  const auto positive = [&](std::string_view option) {
    return static_cast<size_t>(std::max<int64_t>(options.at(option).as_int(), 1));
  };
  const size_t threads = positive("reactor_worker_threads");
  return {.starting = 1,
          .slow_seconds = 0.1,
          .running = 16 * threads,
          .running_per_owner = threads,
          .waiting = SIZE_MAX,
          .waiting_per_owner = positive("reactor_worker_hwm"),
          .seconds = 0};
}

Workers::Workers(Nursery& nursery, Nursery::Work work, const Limits& limits)
    : nursery_(nursery), work_(work), limits_(limits), trimmer_([] { malloc_trim(0); }), reaper_(reap_children) {
  limits_.starting = std::max<int64_t>(limits.starting, 1);
  reaper_.on_signal(SIGCHLD);
  host::keep_some_freed_memory();
}

Workers::~Workers() {
  if (limits_.seconds > 0) std::ranges::for_each(running_, &Running::kill);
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
  if (spares_.empty()) return nursery_.new_worker(work_);
  host::Descriptor spare = std::move(spares_.front());
  spares_.pop_front();
  return spare;
}

void Workers::note_arrival() {
  arrivals_.push_back(net::now());
  if (arrivals_.size() > kManyArrivalsASecond) arrivals_.pop_front();
}

// Niceness is not enough: the kernel wakes the loop on a worker's processor only if that counts as idle.
void Workers::make_way_for_arrivals(pid_t worker) const {
  const sched_param none{};
  if (arrivals_.size() == kManyArrivalsASecond && net::now() - arrivals_.front() < 1)
    sched_setscheduler(worker, SCHED_IDLE, &none);
}

void Workers::submit(Task task) {
  if (waiting_count_ >= limits_.waiting)
    fail(Fault::Command, "The master already has {} such requests waiting", limits_.waiting);
  Share& share = shares_[task.owner];
  if (share.waiting >= limits_.waiting_per_owner)
    fail(Fault::Command, "The master already has {} requests waiting from {}", share.waiting, task.owner);
  ++share.waiting;
  ++waiting_count_;
  waiting_.push_back(std::move(task));
  start_what_fits();
}

void Workers::start_what_fits() {
  const auto is_starting = [&](const Running& worker) { return net::now() - worker.started < limits_.slow_seconds; };
  while (!waiting_.empty() && running_.size() < limits_.running &&
         std::ranges::count_if(running_, is_starting) < limits_.starting) {
    Task next = std::move(waiting_.front());
    waiting_.pop_front();
    Share& share = shares_.at(next.owner);
    if (share.running >= limits_.running_per_owner) {
      share.held.push_back(std::move(next));
      continue;
    }
    --waiting_count_;
    --share.waiting;
    ++share.running;
    next.reply.is_wanted() ? start(std::move(next)) : release(next.owner);
  }
  if (!waiting_.empty() && !starter_.is_timing()) starter_.after(limits_.slow_seconds);
  while (needs_python_ && running_.empty() && std::ssize(spares_) < std::min(limits_.starting, kMostSpares))
    spares_.push_back(nursery_.new_worker(/*starts_python=*/true));
}

void Workers::release(const std::string& owner) {
  Share& share = shares_.at(owner);
  --share.running;
  if (!share.held.empty()) {
    waiting_.push_front(std::move(share.held.front()));
    share.held.pop_front();
  }
  if (share.running + share.waiting == 0) shares_.erase(owner);
}

void Workers::start(Task task) {
  const auto worker = running_.emplace(running_.end(), std::move(task), net::now());
  const auto answered = [this, worker](net::Message answer) {
    if (worker->pid == 0) {
      worker->pid = static_cast<pid_t>(answer.integer("pid"));
      make_way_for_arrivals(worker->pid);
      worker->task.request.head.set("minion", worker->task.owner);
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
      log::error("A worker for {} failed: {}", worker->task.owner, why);
      worker->task.reply.send(fleet::refusal("The master could not finish the request: " + why));
    }
    release(worker->task.owner);
    running_.erase(worker);
    starter_.after(0);
    trimmer_.after(kQuietSeconds);
  };
  try {
    worker->connection.emplace(net::Stream(take_worker()), answered, ended);
    worker->connection->set_patience(limits_.seconds);
  } catch (const Error& error) {
    log::error("Cannot start a worker for {}: {}", worker->task.owner, error.message());
    worker->task.reply.send(fleet::refusal("The master cannot start a worker: " + error.message()));
    release(worker->task.owner);
    running_.erase(worker);
  }
}

}  // namespace brine::master
