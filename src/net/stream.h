#pragma once

#include "host/descriptor.h"
#include "net/message.h"
#include "net/tls.h"

namespace brine::net {

// How another protocol than Brine's lays out its messages.
class Framing {
 public:
  virtual ~Framing() = default;

  virtual std::string greeting() const = 0;
  virtual std::string encode(const Message& message) = 0;
  // Takes what it can use off the front of `bytes`, and adds what the protocol itself has to say to `replies`.
  virtual std::optional<Message> decode(std::string_view& bytes, std::string& replies, size_t most_bytes) = 0;
};

// Messages over a non-blocking socket, with or without TLS. Whatever touches the socket may throw BrokenConnection.
class Stream {
 public:
  explicit Stream(host::Descriptor socket, const Tls* tls = nullptr);
  Stream(host::Descriptor socket, std::unique_ptr<Framing> framing);

  // Writes what the socket will take, and keeps the rest for flush().
  void send(const Message& message);
  // Keeps all of it for flush().
  void queue(const Message& message);
  void flush();
  // The next message, if all of it has arrived.
  std::optional<Message> receive();

  // For a process with nothing else to do. Nullopt if the time runs out or a signal arrives.
  std::optional<Message> wait(double seconds);
  // Throws BrokenConnection if the time runs out.
  Message await(double seconds);
  void wait_until_sent();

  const host::Descriptor& socket() const { return socket_; }
  Framing* framing() const { return framing_.get(); }
  size_t unsent() const { return output_.size() - sent_; }
  bool wants_to_write() const { return wants_to_write_; }
  // Both ways, since the start.
  uint64_t bytes_moved() const { return bytes_moved_; }
  // The key that the peer has proved to hold. There is one as soon as a message has arrived over TLS.
  Key peer_key() const;

  Limits limits;

 private:
  size_t moved(ssize_t result, bool is_write);
  bool read_more();

  host::Descriptor socket_;
  Tls::Session session_{nullptr, nullptr};
  std::unique_ptr<Framing> framing_;
  std::string input_, output_;
  size_t taken_ = 0, sent_ = 0;
  uint64_t bytes_moved_ = 0;
  bool wants_to_write_ = false;
};

}  // namespace brine::net
