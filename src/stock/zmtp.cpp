#include "stock/zmtp.h"

#include "stock/fields.h"

namespace brine::stock {
namespace {

using namespace std::string_view_literals;

constexpr uint8_t kMore = 1, kLong = 2, kCommand = 4;
constexpr size_t kGreetingSize = 64, kMostShortBytes = 255, kMostCommandBytes = 1024;
// The eight bytes in the middle are padding, to which ZeroMQ gives no meaning.
constexpr std::string_view kSignature = "\xFF\0\0\0\0\0\0\0\0\x7F"sv, kBrineSignature = "\377brine/1\0\x7F"sv;
constexpr std::string_view kVersion = "\3\1", kMechanism = "NULL\0"sv;
constexpr std::string_view kSocketTypes[] = {"ROUTER", "PUB", "REQ", "SUB"};

bool listens(Zmtp::Role role) { return role == Zmtp::Role::Router || role == Zmtp::Role::Publisher; }

void append_frame(std::string& bytes, uint8_t flags, std::string_view frame) {
  const bool is_long = frame.size() > kMostShortBytes;
  bytes += static_cast<char>(is_long ? flags | kLong : flags);
  append_big_endian(bytes, frame.size(), is_long ? 8 : 1);
  bytes += frame;
}

void append_command(std::string& bytes, std::string_view name, std::string_view data) {
  append_frame(bytes, kCommand, fmt::format("{:c}{}{}", static_cast<char>(name.size()), name, data));
}

net::Message notice(std::string_view what) { return {{{"op", what}}}; }

}  // namespace

std::string Zmtp::greeting() const {
  std::string bytes = fmt::format("{}{}{}", listens(role_) ? kBrineSignature : kSignature, kVersion, kMechanism);
  bytes.resize(kGreetingSize);
  const std::string_view type = kSocketTypes[static_cast<size_t>(role_)];
  std::string property = "\x0BSocket-Type";
  append_big_endian(property, type.size(), 4);
  append_command(bytes, "READY", property.append(type));
  return bytes;
}

std::string Zmtp::encode(const net::Message& message) {
  std::string bytes;
  if (message.is("ping")) {
    append_command(bytes, "PING", "\0\0"sv);
  } else {
    if (role_ != Role::Publisher || wants_topic_) append_frame(bytes, kMore, wants_topic_ ? "broadcast" : "");
    append_frame(bytes, 0, message.body);
  }
  if (!is_ready_) held_ += std::exchange(bytes, {});
  return bytes;
}

bool Zmtp::take_greeting(std::string_view& bytes) {
  if (!bytes.empty() && bytes[0] != kFirstByte) throw net::BrokenConnection("the peer does not speak ZeroMQ");
  if (bytes.size() < kGreetingSize) return false;
  if (prefers_tls && bytes.starts_with(kBrineSignature)) throw net::BrokenConnection("the peer speaks TLS");
  const std::string_view rest = bytes.substr(kSignature.size());
  if (rest[0] < kVersion[0] || !rest.substr(kVersion.size()).starts_with(kMechanism))
    throw net::BrokenConnection("the peer speaks another kind of ZeroMQ");
  bytes.remove_prefix(kGreetingSize);
  return was_greeted_ = true;
}

// With `zmq_filtering` a minion takes only what has a topic, and `broadcast` is one that all of them take.
net::Message Zmtp::take_subscription(std::string_view topic) {
  wants_topic_ = !topic.empty();
  return notice("subscribe");
}

net::Message Zmtp::take_command(std::string_view command, std::string& replies) {
  const size_t name_size = command.empty() ? 0 : static_cast<uint8_t>(command[0]);
  if (name_size >= command.size()) throw net::BrokenConnection("a command is malformed");
  const std::string_view name = command.substr(1, name_size), data = command.substr(1 + name_size);
  if ((name == "READY") == is_ready_) throw net::BrokenConnection("the handshake is out of order");
  if (name == "READY") {
    is_ready_ = true;
    if (role_ == Role::Subscriber)
      append_frame(replies, 0, "\1");  // To everything, in the form that all versions read.
    replies += std::exchange(held_, {});
    return notice("ready");
  }
  if (name == "SUBSCRIBE" && role_ == Role::Publisher) return take_subscription(data);
  if (name == "PING" && data.size() >= 2) append_command(replies, "PONG", data.substr(2, 16));
  return notice("command");
}

std::optional<net::Message> Zmtp::decode(std::string_view& bytes, std::string& replies, size_t most_bytes) {
  if (!was_greeted_ && !take_greeting(bytes)) return std::nullopt;
  while (!bytes.empty()) {
    const auto flags = static_cast<uint8_t>(bytes[0]);
    const size_t start = flags & kLong ? 9 : 2;
    if (bytes.size() < start) break;
    const uint64_t size = big_endian(bytes.substr(1, start - 1));
    if (size > (flags & kCommand ? kMostCommandBytes : flags & kMore ? kMostShortBytes : most_bytes))
      throw net::BrokenConnection("a message is too large");
    if (!is_ready_ && !(flags & kCommand)) throw net::BrokenConnection("the handshake is out of order");
    if (on_frame && !std::exchange(is_announced_, true)) on_frame(size);
    if (bytes.size() - start < size) break;
    const std::string_view frame = bytes.substr(start, size);
    bytes.remove_prefix(start + size);
    is_announced_ = false;
    if (flags & kCommand) return take_command(frame, replies);
    if (std::exchange(has_envelope_, flags & kMore) && has_envelope_)
      throw net::BrokenConnection("a message has too many frames");
    if (has_envelope_) continue;
    if (role_ != Role::Publisher) return net::Message{.body = std::string(frame)};
    return frame.starts_with('\1') ? take_subscription(frame.substr(1)) : notice("command");
  }
  return std::nullopt;
}

}  // namespace brine::stock
