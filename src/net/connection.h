#pragma once

#include "net/stream.h"
#include "net/watcher.h"

namespace brine::net {

// One end of a conversation in Brine's messages, whatever carries them.
class Link {
 public:
  virtual ~Link() = default;

  // A broken link shows when it ends, not here.
  virtual void send(const Message& message) = 0;
  // For one of many small messages. It keeps its place, but may wait for the loop's next turn, to share a write.
  virtual void send_soon(const Message& message) { send(message); }
  // Nothing more is read or sent.
  virtual void end(std::string why) = 0;
  virtual bool is_open() const = 0;
  // Ends it when this long passes with neither a whole message from the peer nor real progress on a large one.
  virtual void set_patience(double seconds) = 0;
};

// A stream that the event loop drives.
class Connection final : public Link {
 public:
  // If `on_message` throws, the connection ends. `on_end` is called once, straight from the loop and never from
  // inside a call to the connection, and only it may destroy the connection from within.
  Connection(Stream stream, std::function<void(Message)> on_message,
             std::function<void(const std::string& why)> on_end);

  void send(const Message& message) override;
  void send_soon(const Message& message) override;
  void end(std::string why) override;
  bool is_open() const override { return !why_ended_; }
  void set_patience(double seconds) override;
  // Leaves the peer's messages unread while it is behind with ours. Only one side of a connection may do so.
  void push_back() { pushes_back_ = true; }

  Stream& stream() { return stream_; }

 private:
  void put(const Message& message, size_t most_queued);
  void work();
  void take_messages();
  void watch_socket();
  bool is_congested() const;

  Stream stream_;
  std::function<void(Message)> on_message_;
  std::function<void(const std::string&)> on_end_;
  Watcher worker_{[this] { work(); }};
  Watcher deadline_{[this] { end("the peer was silent for too long"); }};
  std::optional<std::string> why_ended_;
  double patience_ = 0;
  uint64_t moved_at_last_progress_ = 0;
  bool pushes_back_ = false;
};

// Calls `take` with each connection that arrives.
class Listener {
 public:
  Listener(host::Descriptor socket, std::function<void(host::Descriptor)> take);

 private:
  void accept();

  host::Descriptor socket_;
  std::function<void(host::Descriptor)> take_;
  Watcher watcher_{[this] { accept(); }};
};

}  // namespace brine::net
