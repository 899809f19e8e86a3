// What crosses every socket: a small head, which its receiver reads, and a body, which is mostly passed on unread.
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "value/value.h"

namespace brine::net {

// The peer has hung up, or does not speak the protocol. Either way the connection is over.
struct BrokenConnection : Error {
  explicit BrokenConnection(std::string why) : Error(Fault::Os, std::move(why)) {}
};

struct Limits {
  size_t head = 1 << 20;
  size_t body = 256 << 20;
};

struct Message {
  Dict head;
  std::string body;

  bool is(std::string_view operation) const { return head.get("op") == operation; }
  // These throw BrokenConnection if the field is missing or of another kind.
  std::string text(std::string_view field) const;
  int64_t integer(std::string_view field) const;
  const List& list(std::string_view field) const;
  const Dict& dict(std::string_view field) const;
  Strings texts(std::string_view field) const;
};

// Two 32-bit lengths, the head in MessagePack, then the body. Fails with Fault::Value on what a peer would refuse.
std::string encode(const Message& message);
// Takes one message off the front of `bytes`, if all of it is there. Throws BrokenConnection.
std::optional<Message> decode(std::string_view& bytes, const Limits& limits = {});

// Data as a body. Fails with Fault::Value if its receiver could not read it.
std::string pack(const Value& data);
Value unpack(std::string_view body);
// For what several minions sent. What cannot be read is logged and left out, so that one of them cannot spoil the rest.
Dict unpack_each(const Dict& bodies);

}  // namespace brine::net
