#include "master/nursery.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/log.h"
#include "host/files.h"
#include "host/heap.h"
#include "host/socket.h"
#include "jinja/jinja.h"
#include "minion/process.h"
#include "net/message.h"
#include "python/module_files.h"
#include "value/withheld.h"

namespace brine::master {
namespace {

// The request for a worker: one byte, and its socket.
struct Order {
  Order() = default;
  Order(const Order&) = delete;
  Order& operator=(const Order&) = delete;
  ~Order() = default;

  Nursery::Work work{};
  iovec part{&work, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = rights.data(), .msg_controllen = rights.size()};
};

bool send_order(const host::Descriptor& control, const host::Descriptor& socket, Nursery::Work work) {
  Order order;
  order.work = work;
  cmsghdr* header = CMSG_FIRSTHDR(&order.message);
  *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int number = socket.get();
  std::memcpy(CMSG_DATA(header), &number, sizeof number);
  return sendmsg(control.get(), &order.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

}  // namespace

Nursery::Nursery(const Dict& options) : packed_options_(net::pack(List{options, withheld_options()})) {}

// It gets the options as its standard input, and the control socket as its standard output.
void Nursery::start() {
  auto [ours, theirs] = host::socket_pair(SOCK_SEQPACKET);
  const host::Descriptor options(host::check(memfd_create("options", MFD_CLOEXEC), "memfd_create"));
  host::write_fully(options, packed_options_, "memfd");
  lseek(options.get(), 0, SEEK_SET);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, options.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
  const std::array<char*, 2> argv{const_cast<char*>(kWorkerName)};
  const int status = posix_spawn(nullptr, "/proc/self/exe", &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = status;
  if (status != 0) fail_errno(kWorkerName);
  control_ = std::move(ours);
}

host::Descriptor Nursery::new_worker(Work work) {
  auto [ours, theirs] = host::socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
  if (control_ && send_order(control_, theirs, work)) return std::move(ours);
  start();  // For the first time, or it has been killed.
  if (!send_order(control_, theirs, work)) fail_errno(kWorkerName);
  return std::move(ours);
}

int run_nursery() {
  std::string packed(lseek(STDIN_FILENO, 0, SEEK_END), '\0');
  if (pread(STDIN_FILENO, packed.data(), packed.size(), 0) < 0) return 1;
  const Value both = net::unpack(packed);
  Dict options = std::move(both.as_list()[0].as_dict());
  withheld_options() = both.as_list()[1].as_dict();
  start_logging(options);
  // A program that a worker runs must fail to ask for a password, and not wait for one.
  if (const host::Descriptor terminal(open("/dev/tty", O_RDWR | O_CLOEXEC)); terminal) ioctl(terminal.get(), TIOCNOTTY);
  // Done once, for all the workers.
  python::own_renderers();
  jinja::build_tables();
  host::keep_freed_memory();
  const host::Descriptor control(dup(STDOUT_FILENO));
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::signal(SIGCHLD, [](int) {
    const int earlier = errno;
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    errno = earlier;
  });
  for (;;) {
    Order order;
    if (TEMP_FAILURE_RETRY(recvmsg(control.get(), &order.message, 0)) <= 0) return 0;  // The master has stopped.
    const cmsghdr* header = CMSG_FIRSTHDR(&order.message);
    if (!header) continue;
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    dup2(host::Descriptor(number).get(), STDIN_FILENO);
    try {
      run_in_child(
          [&] {
            if (order.work == Nursery::Work::Errand) return run_errand(options);
            work(std::move(options), order.work == Nursery::Work::ForMinionWithPython);
          },
          Apart::Group);
    } catch (const Error& error) {
      log::error("Cannot start a worker: {}", error.message());
    }
    dup2(control.get(), STDIN_FILENO);  // Only to let go of the worker's socket.
  }
}

}  // namespace brine::master
