#include "engine/workers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>

#include "base/error.h"
#include "base/log.h"
#include "codec/msgpack.h"
#include "host/files.h"

namespace brine {

void Workers::start(size_t job, const std::function<Dict()>& work) {
  std::array<int, 2> ends{};
  host::check(pipe2(ends.data(), O_CLOEXEC), "pipe");
  host::Descriptor reading(ends[0]);
  const host::Descriptor writing(ends[1]);
  const pid_t pid = host::check(fork(), "fork");
  if (pid != 0) return children_.push_back({job, pid, std::move(reading)});
  // The child must not unwind into the parent's run, whatever goes wrong.
  try {
    host::write_fully(writing, msgpack::dump(work()), "pipe");
    _exit(0);
  } catch (const std::exception& error) {
    log::error("A parallel state failed: {}", error.what());
    _exit(1);
  }
}

std::optional<Workers::Finished> Workers::collect(bool wait) {
  while (!children_.empty()) {
    std::vector<pollfd> pipes;
    pipes.reserve(children_.size());
    for (const Child& child : children_) pipes.push_back({.fd = child.pipe.get(), .events = POLLIN});
    const int ready = poll(pipes.data(), pipes.size(), wait ? -1 : 0);
    if (ready < 0 && errno == EINTR) continue;
    if (host::check(ready, "poll") == 0) break;
    for (size_t i = 0; i < pipes.size(); ++i) {
      if (pipes[i].revents == 0) continue;
      std::array<char, 65536> block{};
      const ssize_t size = read(pipes[i].fd, block.data(), block.size());
      if (size > 0) {
        children_[i].output.append(block.data(), size);
        continue;
      }
      const Child child = std::move(children_[i]);
      children_.erase(children_.begin() + static_cast<ptrdiff_t>(i));
      int status = 0;
      if (waitpid(child.pid, &status, 0) < 0 || status != 0) return Finished{child.job};
      return Finished{child.job, msgpack::load(child.output).as_dict()};
    }
  }
  return std::nullopt;
}

}  // namespace brine
