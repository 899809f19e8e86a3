#include "net/message.h"

#include <algorithm>

#include "base/log.h"
#include "codec/msgpack.h"

namespace brine::net {
namespace {

constexpr size_t kLengthSize = 4;
constexpr int kMostDepth = 32;  // msgpack-c reads no deeper.

const Value& field_of(const Dict& head, std::string_view name, Kind kind) {
  const Value* value = head.find(name);
  if (!value || value->kind() != kind) throw BrokenConnection(fmt::format("a message has no proper '{}'", name));
  return *value;
}

void append_length(std::string& bytes, size_t length) {
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(length >> shift);
}

size_t length_at(std::string_view bytes, size_t offset) {
  size_t length = 0;
  for (const unsigned char byte : bytes.substr(offset, kLengthSize)) length = length << 8 | byte;
  return length;
}

void require_shallow(const Value& data, int depth) {
  if (!data.is_dict() && !data.is_sequence()) return;
  if (depth == kMostDepth)
    fail(Fault::Value, "Data that is nested more than {} levels deep cannot be sent", kMostDepth);
  if (data.is_dict()) {
    for (const Dict::Entry& entry : data.as_dict()) require_shallow(entry.value, depth + 1);
  } else {
    for (const Value& item : data.as_list()) require_shallow(item, depth + 1);
  }
}

void require_within(size_t size, size_t limit) {
  if (size > limit) fail(Fault::Value, "{} bytes cannot be sent at once. The limit is {}", size, limit);
}

}  // namespace

std::string Message::text(std::string_view field) const { return str(field_of(head, field, Kind::Str)); }
int64_t Message::integer(std::string_view field) const { return field_of(head, field, Kind::Int).as_int(); }
const List& Message::list(std::string_view field) const { return field_of(head, field, Kind::List).as_list(); }
const Dict& Message::dict(std::string_view field) const { return field_of(head, field, Kind::Dict).as_dict(); }

Strings Message::texts(std::string_view field) const {
  Strings all;
  for (const Value& item : list(field)) {
    if (!item.is_str()) throw BrokenConnection(fmt::format("a message has no proper '{}'", field));
    all.push_back(str(item));
  }
  return all;
}

std::string encode(const Message& message) {
  const std::string head = message.head.empty() ? "" : pack(message.head);
  require_within(head.size(), Limits().head);
  require_within(message.body.size(), Limits().body);
  std::string bytes;
  append_length(bytes, head.size());
  append_length(bytes, message.body.size());
  bytes.append(head).append(message.body);
  return bytes;
}

std::optional<Message> decode(std::string_view& bytes, const Limits& limits) {
  constexpr size_t kStart = 2 * kLengthSize;
  if (bytes.size() < kStart) return std::nullopt;
  const size_t head_size = length_at(bytes, 0), body_size = length_at(bytes, kLengthSize);
  if (head_size > limits.head || body_size > limits.body) throw BrokenConnection("a message is too large");
  if (bytes.size() < kStart + head_size + body_size) return std::nullopt;
  Message message{.body = std::string(bytes.substr(kStart + head_size, body_size))};
  try {
    if (head_size > 0) message.head = std::move(unpack(bytes.substr(kStart, head_size)).as_dict());
  } catch (const Error&) {
    throw BrokenConnection("a message is malformed");
  }
  bytes.remove_prefix(kStart + head_size + body_size);
  return message;
}

std::string pack(const Value& data) {
  require_shallow(data, 0);
  std::string body = msgpack::dump(data);
  require_within(body.size(), Limits().body);
  return body;
}

Value unpack(std::string_view body) { return body.empty() ? Value() : msgpack::load(body); }

Dict unpack_each(const Dict& bodies) {
  Dict all;
  for (const auto& [sender, body] : bodies) {
    try {
      all.set(sender, unpack(body.as_str()));
    } catch (const Error& error) {
      log::error("Leaving out what {} sent: {}", sender, error.message());
    }
  }
  return all;
}

}  // namespace brine::net
