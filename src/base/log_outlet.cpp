#include "base/log_outlet.h"

#include <netdb.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <utility>

namespace brine::log {
namespace {

constexpr double kPeriodSeconds = 5, kPatienceSeconds = 0.1;
constexpr double kReconnectSeconds = 1, kLookupSeconds = 60;
constexpr size_t kMostUnsent = 256 << 10;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

Outlet::Outlet(Kind kind, std::string host, std::string port, Level least, Encoder encode)
    : kind_(kind), host_(std::move(host)), port_(std::move(port)), least_(least), encode_(std::move(encode)) {}

bool Outlet::resolve() {
  if (address_size_ > 0 || now() < next_lookup_) return address_size_ > 0;
  if (kind_ == Kind::Local) {
    sockaddr_un local{.sun_family = AF_UNIX};
    host_.copy(local.sun_path, sizeof local.sun_path - 1);
    std::memcpy(&address_, &local, address_size_ = sizeof local);
    return true;
  }
  const addrinfo wanted{.ai_socktype = kind_ == Kind::Tcp ? SOCK_STREAM : SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host_.c_str(), port_.c_str(), &wanted, &found) != 0) {
    next_lookup_ = now() + kLookupSeconds;
    return false;
  }
  // A datagram to the wrong one of two addresses is lost without a word, and IPv4 is where listeners usually are.
  const addrinfo* chosen = found;
  while (chosen->ai_family != AF_INET && chosen->ai_next) chosen = chosen->ai_next;
  std::memcpy(&address_, chosen->ai_addr, address_size_ = chosen->ai_addrlen);
  freeaddrinfo(found);
  return true;
}

void Outlet::write(Level level, std::string_view message) {
  if (level < least_) return;
  // The parent's descriptor may have been closed, and its number given to another.
  if (std::exchange(owner_, getpid()) != getpid()) {
    socket_ = -1;
    unsent_.clear();
    dropped_ = 0;
  }
  if (dropped_ > 0 && deliver(encode_(Level::Warning, fmt::format("{} log messages were lost", dropped_))))
    dropped_ = 0;
  if (dropped_ > 0 || !deliver(encode_(level, message))) ++dropped_;
}

bool Outlet::deliver(const std::string& record) {
  char ignored = 0;
  if (kind_ == Kind::Tcp && socket_ >= 0 && recv(socket_, &ignored, 1, 0) == 0) disconnect();
  if ((socket_ < 0 && !connect()) || !flush() || unsent_.size() > kMostUnsent) return false;
  unsent_ += record;
  const bool is_open = flush();
  if (kind_ == Kind::Tcp) return is_open;
  // A datagram is sent whole or not at all, and the next may find a new listener.
  const bool is_sent = is_open && unsent_.empty();
  disconnect();
  return is_sent;
}

// Returns whether the connection is still there.
bool Outlet::flush() {
  while (!unsent_.empty()) {
    const ssize_t sent = send(socket_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      unsent_.erase(0, sent);
    } else if (errno != EAGAIN) {
      disconnect();
      if (kind_ == Kind::Tcp) next_connect_ = now() + kReconnectSeconds;
      return false;
    } else if (!wait()) {
      break;
    }
  }
  return true;
}

bool Outlet::connect() {
  if (now() < next_connect_ || !resolve()) return false;
  socket_ =
      socket(address_.ss_family, (kind_ == Kind::Tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (::connect(socket_, reinterpret_cast<const sockaddr*>(&address_), address_size_) == 0 || errno == EINPROGRESS)
    return true;
  disconnect();
  return false;
}

bool Outlet::wait() {
  const double start = now();
  if (start >= period_end_) {
    period_end_ = start + kPeriodSeconds;
    patience_ = kPatienceSeconds;
  }
  pollfd room{socket_, POLLOUT};
  const bool has_room = patience_ > 0 && poll(&room, 1, static_cast<int>(1000 * patience_) + 1) > 0;
  patience_ -= now() - start;
  return has_room;
}

void Outlet::disconnect() {
  if (socket_ >= 0) close(std::exchange(socket_, -1));
  unsent_.clear();
}

}  // namespace brine::log
