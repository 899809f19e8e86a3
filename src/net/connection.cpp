#include "net/connection.h"

#include "net/sockets.h"

namespace brine::net {
namespace {

constexpr int kMessagesPerTurn = 32;
constexpr uint64_t kRealProgress = 64 << 10;
constexpr size_t kMostQueued = 32 << 10;
constexpr size_t kCongestion = 4 << 20;
constexpr size_t kMostUnsent = 2 * Limits().body;

}  // namespace

Connection::Connection(Stream stream, std::function<void(Message)> on_message,
                       std::function<void(const std::string&)> on_end)
    : stream_(std::move(stream)), on_message_(std::move(on_message)), on_end_(std::move(on_end)) {
  watch_socket();
}

void Connection::send(const Message& message) { put(message, 0); }
void Connection::send_soon(const Message& message) { put(message, kMostQueued); }

void Connection::put(const Message& message, size_t most_queued) {
  if (!is_open()) return;
  try {
    stream_.queue(message);
    if (stream_.unsent() < most_queued) {
      if (!worker_.is_timing()) worker_.after(0);
      return;
    }
    stream_.flush();
    watch_socket();
    if (stream_.unsent() > kMostUnsent) end("the peer does not read what it is sent");
  } catch (const BrokenConnection& error) {
    end(error.message());
  }
}

void Connection::end(std::string why) {
  if (!is_open()) return;
  why_ended_ = std::move(why);
  deadline_.stop();
  worker_.after(0);
}

void Connection::set_patience(double seconds) {
  patience_ = seconds;
  moved_at_last_progress_ = stream_.bytes_moved();
  if (seconds > 0) deadline_.after(seconds);
}

bool Connection::is_congested() const { return pushes_back_ && stream_.unsent() > kCongestion; }

void Connection::watch_socket() { worker_.on_ready(stream_.socket().get(), !is_congested(), stream_.wants_to_write()); }

void Connection::take_messages() {
  for (int count = 0; is_open() && !is_congested(); ++count) {
    // More may be waiting in a buffer, where the socket does not show it.
    if (count == kMessagesPerTurn) return worker_.after(0);
    std::optional<Message> message = stream_.receive();
    if (!message) return;
    set_patience(patience_);
    on_message_(std::move(*message));
  }
}

void Connection::work() {
  try {
    if (is_open()) stream_.flush();
    take_messages();
    if (stream_.bytes_moved() - moved_at_last_progress_ >= kRealProgress) set_patience(patience_);
  } catch (const std::exception& error) {
    end(error.what());
  }
  if (is_open()) return watch_socket();
  worker_.stop();
  deadline_.stop();
  std::exchange(on_end_, nullptr)(std::string(*why_ended_));
}

Listener::Listener(host::Descriptor socket, std::function<void(host::Descriptor)> take)
    : socket_(std::move(socket)), take_(std::move(take)) {
  watcher_.on_ready(socket_.get());
}

void Listener::accept() {
  watcher_.on_ready(socket_.get());
  try {
    if (host::Descriptor connection = accept_from(socket_)) take_(std::move(connection));
  } catch (const Error&) {
    // Out of descriptors, most likely. Without a pause the loop would spin.
    watcher_.stop();
    watcher_.after(1);
    throw;
  }
}

}  // namespace brine::net
