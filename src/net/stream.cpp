#include "net/stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cmath>
#include <cstring>

#include "net/watcher.h"

namespace brine::net {
namespace {

constexpr size_t kBlockSize = 64 << 10;
constexpr double kLongestPoll = 3600;

// Drops the part that is used up once that is most of it, and frees an empty one, as most connections are idle.
void compact(std::string& buffer, size_t& used) {
  if (used == buffer.size()) {
    std::string().swap(buffer);
    used = 0;
  } else if (used > buffer.size() / 2) {
    buffer.erase(0, std::exchange(used, 0));
  }
}

// For a read or a write. SSL_get_error() would take any error that other code left on this thread for its outcome.
SSL* afresh(const Tls::Session& session) {
  ERR_clear_error();
  return session.get();
}

}  // namespace

Stream::Stream(host::Descriptor socket, const Tls* tls) : socket_(std::move(socket)) {
  if (tls) session_ = tls->start(socket_.get());
}

Stream::Stream(host::Descriptor socket, std::unique_ptr<Framing> framing)
    : socket_(std::move(socket)), framing_(std::move(framing)), output_(framing_->greeting()), wants_to_write_(true) {}

// The bytes that a read or write moved, or 0 if it has to wait.
size_t Stream::moved(ssize_t result, bool is_write) {
  if (result > 0) {
    bytes_moved_ += result;
    return result;
  }
  const int system_error = errno;
  if (!session_ && result < 0 && (system_error == EAGAIN || system_error == EINTR)) {
    wants_to_write_ |= is_write;
    return 0;
  }
  const int status = session_     ? SSL_get_error(session_.get(), static_cast<int>(result))
                     : result < 0 ? SSL_ERROR_SYSCALL
                                  : SSL_ERROR_ZERO_RETURN;
  if (status == SSL_ERROR_WANT_READ || status == SSL_ERROR_WANT_WRITE) {
    wants_to_write_ |= status == SSL_ERROR_WANT_WRITE;
    return 0;
  }
  if (status == SSL_ERROR_SSL) throw BrokenConnection("TLS: " + openssl_reason());
  throw BrokenConnection(status == SSL_ERROR_SYSCALL && system_error ? std::strerror(system_error)
                                                                     : "the peer closed the connection");
}

void Stream::send(const Message& message) {
  queue(message);
  flush();
}

void Stream::queue(const Message& message) { output_ += framing_ ? framing_->encode(message) : encode(message); }

void Stream::flush() {
  wants_to_write_ = false;
  while (unsent() > 0) {
    const char* start = &output_[sent_];
    const int size = static_cast<int>(std::min(unsent(), kBlockSize));
    const size_t count = moved(
        session_ ? SSL_write(afresh(session_), start, size) : ::send(socket_.get(), start, size, MSG_NOSIGNAL), true);
    if (count == 0) break;
    sent_ += count;
  }
  compact(output_, sent_);
}

bool Stream::read_more() {
  std::array<char, kBlockSize> block;
  const size_t count = moved(session_ ? SSL_read(afresh(session_), block.data(), block.size())
                                      : recv(socket_.get(), block.data(), block.size(), 0),
                             false);
  input_.append(block.data(), count);
  return count > 0;
}

std::optional<Message> Stream::receive() {
  do {
    std::string_view rest = std::string_view(input_).substr(taken_);
    std::optional<Message> message = framing_ ? framing_->decode(rest, output_, limits.body) : decode(rest, limits);
    taken_ = input_.size() - rest.size();
    compact(input_, taken_);
    if (framing_ && unsent() > 0) flush();
    if (message) return message;
  } while (read_more());
  return std::nullopt;
}

std::optional<Message> Stream::wait(double seconds) {
  for (const double deadline = now() + seconds;;) {
    if (std::optional<Message> message = receive()) return message;
    flush();  // Reading may have finished the handshake.
    const double left = std::min(deadline - now(), kLongestPoll);
    pollfd wanted{socket_.get(), static_cast<short>(POLLIN | (wants_to_write_ ? POLLOUT : 0))};
    if (left <= 0 || poll(&wanted, 1, static_cast<int>(std::ceil(left * 1000))) < 0) return std::nullopt;
  }
}

Message Stream::await(double seconds) {
  for (const double deadline = now() + seconds; now() < deadline;) {
    if (std::optional<Message> message = wait(deadline - now())) return std::move(*message);
  }
  throw BrokenConnection("it did not answer in time");
}

void Stream::wait_until_sent() {
  for (pollfd wanted{socket_.get(), POLLOUT}; unsent() > 0; flush()) poll(&wanted, 1, -1);
}

Key Stream::peer_key() const {
  X509* certificate = SSL_get0_peer_certificate(session_.get());
  return Key::of_peer(certificate ? X509_get_pubkey(certificate) : nullptr);
}

}  // namespace brine::net
