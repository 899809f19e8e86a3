#include "stock/fields.h"

#include <algorithm>

namespace brine::stock {
namespace {

// What a value starts with.
struct Header {
  enum class Type { Other, Bytes, Map };

  Type type = Type::Other;
  uint64_t bytes = 0;   // Those that follow it.
  uint64_t values = 0;  // Those inside it.
};

[[noreturn]] void malformed() { throw net::BrokenConnection("a message is malformed"); }

std::string_view take(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) malformed();
  return std::exchange(rest, rest.substr(size)).substr(0, size);
}

Header take_header(std::string_view& rest) {
  using enum Header::Type;
  const unsigned code = static_cast<uint8_t>(take(rest, 1)[0]);
  // The codes of a family come in a row, each for twice the width of the one before.
  const auto width = [&](unsigned first_code) { return uint64_t{1} << (code - first_code); };
  const auto length = [&](unsigned first_code) { return big_endian(take(rest, width(first_code))); };
  if (code == 0xC1) malformed();
  if (code < 0x80 || code >= 0xE0) return {};
  if (code < 0x90) return {Map, 0, uint64_t{2} * (code - 0x80)};
  if (code < 0xA0) return {Other, 0, code - 0x90};
  if (code < 0xC0) return {Bytes, code - 0xA0};
  if (code < 0xC4) return {};
  if (code < 0xC7) return {Bytes, length(0xC4)};
  if (code < 0xCA) return {Other, 1 + length(0xC7)};  // Extensions.
  if (code < 0xCC) return {Other, 4 * width(0xCA)};   // Floats.
  if (code < 0xD0) return {Other, width(0xCC)};       // Unsigned integers.
  if (code < 0xD4) return {Other, width(0xD0)};       // Signed ones.
  if (code < 0xD9) return {Other, 1 + width(0xD4)};   // Extensions of a fixed size.
  if (code < 0xDC) return {Bytes, length(0xD9)};
  if (code < 0xDE) return {Other, 0, length(0xDB)};  // Arrays.
  return {Map, 0, 2 * length(0xDD)};
}

std::string_view take_value(std::string_view& rest) {
  const std::string_view all = rest;
  for (uint64_t values = 1; values > 0; --values) {
    const Header header = take_header(rest);
    take(rest, header.bytes);
    values += header.values;
    if (values - 1 > rest.size()) malformed();
  }
  return all.substr(0, all.size() - rest.size());
}

void append_bytes(std::string& packed, std::string_view bytes) {
  packed += '\xC6';
  append_big_endian(packed, bytes.size(), 4);
  packed += bytes;
}

}  // namespace

uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

void append_big_endian(std::string& bytes, uint64_t number, size_t width) {
  while (width-- > 0) bytes += static_cast<char>(number >> 8 * width);
}

bool is_one_value(std::string_view packed) {
  try {
    take_value(packed);
    return packed.empty();
  } catch (const net::BrokenConnection&) {
    return false;
  }
}

std::string_view bytes_in(std::string_view packed) {
  const Header header = take_header(packed);
  return header.type == Header::Type::Bytes ? take(packed, header.bytes) : "";
}

std::string pack_bytes(std::string_view bytes) {
  std::string packed;
  append_bytes(packed, bytes);
  return packed;
}

// msgpack-c makes room for as many items as an array claims to have.
Value unpack_checked(std::string_view packed) {
  if (!is_one_value(packed)) malformed();
  return net::unpack(packed);
}

Fields::Fields(std::string_view packed, size_t most_bytes) : most_bytes_(most_bytes) {
  const Header header = take_header(packed);
  if (header.type != Header::Type::Map || header.values > 2 * kMostEntries) malformed();
  while (2 * entries_.size() < header.values) {
    const std::string_view name = bytes_in(take_value(packed));
    entries_.emplace_back(name, take_value(packed));
  }
  if (!packed.empty()) malformed();
}

bool Fields::has(std::string_view name) const { return std::ranges::count(entries_, name, &Entry::first) > 0; }

std::string_view Fields::packed(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? kPackedNone : found->second;
}

Value Fields::get(std::string_view name, const Value& fallback) const {
  const std::string_view value = packed(name);
  if (value.size() > most_bytes_)
    throw net::BrokenConnection(fmt::format("its {} is larger than {} bytes", repr(name), most_bytes_));
  return value == kPackedNone ? fallback : net::unpack(value);
}

MapWriter::MapWriter(const Dict& entries) {
  for (const auto& [name, value] : entries) add(str(name), value);
}

MapWriter& MapWriter::add_bytes(std::string_view name, std::string_view bytes) {
  append_bytes(add_packed(name, "").entries_, bytes);
  return *this;
}

MapWriter& MapWriter::add_packed(std::string_view name, std::string_view packed) {
  ++count_;
  entries_.append(net::pack(name)).append(packed);
  return *this;
}

// In the shortest form, as Salt packs a message again to check its signature.
std::string MapWriter::packed() const {
  const size_t width = count_ < 16 ? 0 : count_ <= UINT16_MAX ? 2 : 4;
  std::string bytes(1, static_cast<char>(width == 0 ? 0x80 + count_ : width == 2 ? 0xDE : 0xDF));
  append_big_endian(bytes, count_, width);
  return bytes += entries_;
}

}  // namespace brine::stock
