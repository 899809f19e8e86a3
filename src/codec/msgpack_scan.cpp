#include "codec/msgpack_scan.h"

namespace brine::msgpack {
namespace {

// `read` gives the number in the next so many bytes.
Header header_for(unsigned code, const auto& read) {
  using enum Header::Type;
  // The codes of a family come in a row, each for twice the width of the one before.
  const auto width = [&](unsigned first_code) { return uint64_t{1} << (code - first_code); };
  const auto length = [&](unsigned first_code) { return read(width(first_code)); };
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

}  // namespace

uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

std::optional<Header> take_header(std::string_view& rest) {
  bool is_whole = true;
  const auto read = [&](size_t size) {
    is_whole &= size <= rest.size();
    const std::string_view bytes = rest.substr(0, size);
    rest.remove_prefix(bytes.size());
    return big_endian(bytes);
  };
  const unsigned code = read(1);
  const Header header = header_for(code, read);
  return is_whole && code != 0xC1 && header.bytes <= rest.size() ? std::optional(header) : std::nullopt;
}

std::optional<std::string_view> take_value(std::string_view& rest) {
  const std::string_view all = rest;
  for (uint64_t values = 1; values > 0; --values) {
    const std::optional<Header> header = take_header(rest);
    if (!header) return std::nullopt;
    rest.remove_prefix(header->bytes);
    values += header->values;
    if (values - 1 > rest.size()) return std::nullopt;
  }
  return all.substr(0, all.size() - rest.size());
}

}  // namespace brine::msgpack
