// ZMTP 3.1 without security, for the four kinds of ZeroMQ socket that Salt uses. libzmq cannot take over a connection
// that has been accepted, which sharing a port with TLS needs, nor send to one subscriber alone.
#pragma once

#include "net/stream.h"

namespace brine::stock {

// A message's body is its last frame. A command becomes a message without a body, whose `op` is `ready`, `subscribe`
// or `command`. One with the `op` `ping` is sent as a heartbeat.
class Zmtp : public net::Framing {
 public:
  enum class Role { Router, Publisher, Requester, Subscriber };

  static constexpr char kFirstByte = '\xFF';

  explicit Zmtp(Role role) : role_(role) {}

  std::string greeting() const override;
  std::string encode(const net::Message& message) override;
  std::optional<net::Message> decode(std::string_view& bytes, std::string& replies, size_t most_bytes) override;

  bool was_greeted() const { return was_greeted_; }

  // Hangs up on a Brine master's greeting, which then does not count as one.
  bool prefers_tls = true;
  // Told the size of each frame before it is read. It may throw net::BrokenConnection.
  std::function<void(size_t)> on_frame;

 private:
  bool take_greeting(std::string_view& bytes);
  net::Message take_command(std::string_view command, std::string& replies);
  net::Message take_subscription(std::string_view topic);

  Role role_;
  bool was_greeted_ = false, is_ready_ = false;
  bool has_envelope_ = false;  // The frame before this one said that more would follow.
  bool is_announced_ = false;
  bool wants_topic_ = false;
  std::string held_;  // libzmq hangs up on a message that overtakes its own READY.
};

inline net::Stream zmtp_stream(host::Descriptor socket, Zmtp::Role role) {
  return {std::move(socket), std::make_unique<Zmtp>(role)};
}

inline Zmtp& zmtp_of(const net::Stream& stream) { return static_cast<Zmtp&>(*stream.framing()); }

// After a stream that we opened has broken: whether something listens there that is not Salt.
inline bool may_speak_tls(const net::Stream& stream) {
  return stream.bytes_moved() > 0 && !zmtp_of(stream).was_greeted();
}

}  // namespace brine::stock
