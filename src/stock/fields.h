// MessagePack maps, taken apart and put together without reading their values. Salt puts a request and its payload in
// one map, and a master should no more unpack a stranger's message, or a large return, on this channel than on its own.
#pragma once

#include "codec/msgpack_scan.h"
#include "net/message.h"

namespace brine::stock {

inline constexpr std::string_view kPackedNone = "\xC0";

using msgpack::big_endian;
void append_big_endian(std::string& bytes, uint64_t number, size_t width);

// What a packed str or bin holds. Empty for any other value.
std::string_view bytes_in(std::string_view packed);
std::string pack_bytes(std::string_view bytes);

// It points into the bytes that it was made from. Everything throws net::BrokenConnection on what is malformed.
class Fields {
 public:
  using Entry = std::pair<std::string_view, std::string_view>;

  static constexpr size_t kMostEntries = 1000;

  // `most_bytes` is the size of the largest value that get() will unpack.
  explicit Fields(std::string_view packed, size_t most_bytes = net::Limits().head);

  bool has(std::string_view name) const;
  // Still packed. None if it is absent.
  std::string_view packed(std::string_view name) const;
  std::string_view bytes(std::string_view name) const { return bytes_in(packed(name)); }
  // The fallback stands for None too.
  Value get(std::string_view name, const Value& fallback = {}) const;
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
  size_t most_bytes_;
};

class MapWriter {
 public:
  explicit MapWriter(const Dict& entries = {});

  MapWriter& add(std::string_view name, const Value& value) { return add_packed(name, net::pack(value)); }
  MapWriter& add_bytes(std::string_view name, std::string_view bytes);
  // The value must be well-formed, or it could make up further entries.
  MapWriter& add_packed(std::string_view name, std::string_view packed);
  std::string packed() const;

 private:
  size_t count_ = 0;
  std::string entries_;
};

}  // namespace brine::stock
