#include "stock/fields.h"

#include <algorithm>

namespace brine::stock {
namespace {

using msgpack::Header;

[[noreturn]] void malformed() { throw net::BrokenConnection("a message is malformed"); }

template <typename Part>
Part well_formed(const std::optional<Part>& part) {
  if (!part) malformed();
  return *part;
}

void append_bytes(std::string& packed, std::string_view bytes) {
  packed += '\xC6';
  append_big_endian(packed, bytes.size(), 4);
  packed += bytes;
}

}  // namespace

void append_big_endian(std::string& bytes, uint64_t number, size_t width) {
  while (width-- > 0) bytes += static_cast<char>(number >> 8 * width);
}

std::string_view bytes_in(std::string_view packed) {
  const Header header = well_formed(msgpack::take_header(packed));
  return header.type == Header::Type::Bytes ? packed.substr(0, header.bytes) : "";
}

std::string pack_bytes(std::string_view bytes) {
  std::string packed;
  append_bytes(packed, bytes);
  return packed;
}

Fields::Fields(std::string_view packed, size_t most_bytes) : most_bytes_(most_bytes) {
  const Header header = well_formed(msgpack::take_header(packed));
  if (header.type != Header::Type::Map || header.values > 2 * kMostEntries) malformed();
  while (2 * entries_.size() < header.values) {
    const std::string_view name = bytes_in(well_formed(msgpack::take_value(packed)));
    entries_.emplace_back(name, well_formed(msgpack::take_value(packed)));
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
