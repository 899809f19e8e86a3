#include "master/workers.h"

#include <spawn.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "host/files.h"
#include "minion/process.h"

namespace brine::master {
namespace {

// A task that has run for this long is most likely waiting for something, and no longer holds back others.
constexpr double kSlowSeconds = 0.5;
constexpr size_t kMostRunning = 64, kMostSpares = 4;
constexpr ptrdiff_t kMostRunningPerMinion = 8, kMostWaitingPerMinion = 32;
constexpr double kMostSeconds = 600;

// The socket becomes its standard input. It is not a fork, as SQLite's state must not be copied.
pid_t spawn_worker(const host::Descriptor& socket, const char* python) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket.get(), STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const std::array<char*, 3> argv{const_cast<char*>(kWorkerName), const_cast<char*>(python)};
  pid_t pid = 0;
  const int status = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = status;
  if (status != 0) fail_errno(kWorkerName);
  return pid;
}

}  // namespace

Workers::Workers(const Dict& options)
    : packed_options_(net::pack(options)),
      python_(str(options.at("python_executable"))),
      most_busy_(std::max<int64_t>(options.at("worker_threads").as_int(), 1)),
      reaper_(reap_children) {
  reaper_.on_signal(SIGCHLD);
}

Workers::~Workers() {
  for (const Running& worker : running_) kill(-worker.pid, SIGKILL);
}

Workers::Process Workers::spawn(bool with_python) const {
  std::array<int, 2> ends{};
  host::check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()), "socketpair");
  host::Descriptor ours(ends[0]);
  return {spawn_worker(host::Descriptor(ends[1]), with_python ? python_.c_str() : nullptr), std::move(ours)};
}

Workers::Process Workers::take_process() {
  std::erase_if(spares_, [](const Process& spare) { return kill(spare.pid, 0) != 0; });
  if (spares_.empty()) return spawn(false);
  Process spare = std::move(spares_.front());
  spares_.pop_front();
  return spare;
}

void Workers::submit(Task task) {
  if (std::ranges::count(waiting_, task.minion, &Task::minion) >= kMostWaitingPerMinion) {
    fail(Fault::Command, "The master already has {} requests waiting from this minion", kMostWaitingPerMinion);
  }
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
    if (next.reply.is_wanted()) start(std::move(next));
  }
  if (!waiting_.empty() && !starter_.is_timing()) starter_.after(kSlowSeconds);
  while (needs_python_ && running_.empty() && spares_.size() < std::min(most_busy_, kMostSpares))
    spares_.push_back(spawn(true));
}

void Workers::start(Task task) {
  const auto worker = running_.emplace(running_.end(), std::move(task), net::now());
  const auto answered = [this, worker](net::Message answer) {
    needs_python_ |= answer.head.get("needed_python").truthy();
    if (worker->task.inspect && !answer.head.contains("error")) worker->task.inspect(answer);
    worker->task.reply.send(std::move(answer));
    worker->pid = 0;
    worker->connection->end("done");
  };
  const auto ended = [this, worker](const std::string& why) {
    if (worker->pid != 0) {
      kill(-worker->pid, SIGKILL);
      log::error("A worker for {} failed: {}", worker->task.minion, why);
      worker->task.reply.send(fleet::refusal("The master could not finish the request: " + why));
    }
    running_.erase(worker);
    starter_.after(0);
  };
  try {
    Process process = take_process();
    worker->pid = process.pid;
    worker->connection.emplace(net::Stream(std::move(process.socket)), answered, ended);
    worker->connection->set_patience(kMostSeconds);
    worker->connection->send({{{"minion", worker->task.minion}}, packed_options_});
    worker->connection->send(worker->task.request);
  } catch (const Error& error) {
    worker->task.reply.send(fleet::refusal("The master cannot start a worker: " + error.message()));
    running_.erase(worker);
  }
}

}  // namespace brine::master
