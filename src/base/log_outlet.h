// Sending the log to a listener, which may be down or slow.
#pragma once

#include <sys/socket.h>

#include <functional>

#include "base/log.h"

namespace brine::log {

// It waits for the listener for at most a tenth of a second in every five. What does not get through is dropped, and
// later counted in a warning.
class Outlet {
 public:
  enum class Kind { Local, Udp, Tcp };
  // The bytes for one message, which has its secrets masked.
  using Encoder = std::function<std::string(Level, std::string_view message)>;

  // For a local socket, `host` is its path.
  Outlet(Kind kind, std::string host, std::string port, Level least, Encoder encode);

  Level least() const { return least_; }
  // Looks the host up. Returns whether it has an address.
  bool resolve();
  void write(Level level, std::string_view message);

 private:
  bool deliver(const std::string& record);
  bool flush();
  bool connect();
  bool wait();
  void disconnect();

  Kind kind_;
  std::string host_, port_;
  Level least_;
  Encoder encode_;
  sockaddr_storage address_{};
  socklen_t address_size_ = 0;
  int socket_ = -1;
  pid_t owner_ = 0;  // A child has its own connection.
  std::string unsent_;
  size_t dropped_ = 0;
  double next_lookup_ = 0, next_connect_ = 0, period_end_ = 0, patience_ = 0;
};

// As Python has it: "WARNING".
std::string name_of(Level level);

// The rest of this is for setting up the process's log, beside log.h.

// Replaces the last one.
void set_extra_outlet(Outlet outlet);
// So that a daemon need not do so while it serves.
void resolve_outlets();
// When a message would make the file this large, it is renamed to end in .1, and so on up to `backups`.
void set_rotation(int64_t most_bytes, int64_t backups);
// The further lines of a message are always indented in the file, so that none can pass for a message of its own.
void indent_on_console();

}  // namespace brine::log
