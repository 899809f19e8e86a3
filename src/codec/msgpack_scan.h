// Steps over MessagePack without unpacking it, and so without allocating.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace brine::msgpack {

// What a value starts with.
struct Header {
  enum class Type { Other, Bytes, Map };

  Type type = Type::Other;
  uint64_t bytes = 0;   // Those that follow it.
  uint64_t values = 0;  // Those inside it.
};

// Each takes its bytes off the front of `rest`, and gives nullopt if they are malformed or cut short.
std::optional<Header> take_header(std::string_view& rest);
std::optional<std::string_view> take_value(std::string_view& rest);

inline bool is_one_value(std::string_view packed) { return take_value(packed) && packed.empty(); }

uint64_t big_endian(std::string_view bytes);

}  // namespace brine::msgpack
