#include "stock/port.h"

#include "net/sockets.h"

namespace brine::stock {
namespace {

constexpr double kHandshakeSeconds = 10, kHeartbeatSeconds = 10;
// A stock minion keeps several sockets, which come back after a restart and then say nothing until they are needed.
constexpr size_t kMostStrangers = 1024, kMostStrangersPerKey = 8;
// A request names its sender only after its payload, so a stranger must be allowed a large one.
constexpr size_t kSmallBytes = 64 << 10, kMostReservedBytes = 128 << 20;
constexpr size_t kMostSubscriptionBytes = 256;

}  // namespace

Port::Port(Core& core, Zmtp::Role role, Handlers handlers)
    : core_(core), role_(role), handlers_(std::move(handlers)), pulse_([this] {
        const net::Message ping{{{"op", "ping"}}};
        for (auto& [number, peer] : peers_) peer.connection->send(ping);
      }) {}

void Port::accept(host::Descriptor socket) {
  if (strangers_.size() >= kMostStrangers + kMostStrangersPerKey * core_.count_accepted()) {
    const uint64_t oldest = strangers_.begin()->first;
    end(oldest, "too many peers are waiting");
    trust(oldest);
  }
  const uint64_t number = ++last_number_;
  std::string address = net::peer_address(socket);
  net::Stream stream = zmtp_stream(std::move(socket), role_);
  zmtp_of(stream).on_frame = std::bind_front(&Port::reserve, this, number);
  if (role_ == Zmtp::Role::Publisher) stream.limits.body = kMostSubscriptionBytes;
  Peer& peer = peers_[number];
  strangers_[number] = 0;
  peer.address = std::move(address);
  peer.connection.emplace(std::move(stream), std::bind_front(&Port::take, this, number),
                          [this, number](const std::string& /*why*/) {
                            trust(number);
                            handlers_.ended(number);
                            peers_.erase(uint64_t{number});
                          });
  peer.connection->push_back();
  peer.connection->set_patience(kHandshakeSeconds);
  if (!pulse_.is_timing()) pulse_.every(kHeartbeatSeconds);
}

void Port::reserve(uint64_t number, size_t size) {
  const auto stranger = strangers_.find(number);
  if (stranger == strangers_.end()) return;
  reserved_ -= std::exchange(stranger->second, 0);
  if (size <= kSmallBytes) return;
  if (reserved_ + size > kMostReservedBytes) throw net::BrokenConnection("too many large messages are arriving");
  reserved_ += stranger->second = size;
}

void Port::take(uint64_t number, const net::Message& message) {
  reserve(number, 0);
  if (message.is("ready")) peers_.at(number).connection->set_patience(3 * kHeartbeatSeconds);
  handlers_.message(number, message);
}

void Port::trust(uint64_t number) {
  reserve(number, 0);
  strangers_.erase(number);
}

void Port::send(uint64_t number, const net::Message& message) {
  if (const auto peer = peers_.find(number); peer != peers_.end()) peer->second.connection->send(message);
}

void Port::end(uint64_t number, std::string why) {
  if (const auto peer = peers_.find(number); peer != peers_.end()) peer->second.connection->end(std::move(why));
}

}  // namespace brine::stock
