#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "host/socket.h"
#include "net/message.h"

namespace brine::agent {

// Messages, and at first plain text, over a pair of descriptors that block: pipes, a socket or a raw terminal.
// Whatever touches them throws net::BrokenConnection once the other end has gone.
class Channel {
 public:
  Channel(host::Descriptor input, host::Descriptor output) : input_(std::move(input)), output_(std::move(output)) {}
  explicit Channel(host::Descriptor socket) : input_(std::move(socket)) {}

  void send(const net::Message& message) const { write(net::encode(message)); }

  net::Message receive() {
    for (;; read_more()) {
      std::string_view rest = unread;
      if (std::optional<net::Message> message = net::decode(rest)) {
        unread.erase(0, unread.size() - rest.size());
        return std::move(*message);
      }
    }
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = output_ ? ::write(output_.get(), bytes.data(), bytes.size())
                                    : ::send(input_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (count < 0 && errno != EINTR) throw net::BrokenConnection("the connection has ended");
      if (count > 0) bytes.remove_prefix(count);
    }
  }

  void read_more() {
    std::array<char, 64 << 10> block;
    const ssize_t count = TEMP_FAILURE_RETRY(::read(input_.get(), block.data(), block.size()));
    if (count <= 0) throw net::BrokenConnection("the connection has ended");
    unread.append(block.data(), count);
  }

  int input() const { return input_.get(); }

  std::string unread;

 private:
  host::Descriptor input_, output_;
};

// What the agent prints when it has started. From then on there are only messages.
inline constexpr std::string_view kReady = "<brine:ready>";

}  // namespace brine::agent
