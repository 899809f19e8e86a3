#include "base/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace brine::utf8 {
namespace {

bool starts_code_point(char byte) { return (byte & 0xC0) != 0x80; }

// The length of the sequence at `offset`, or a negative number if it is malformed.
utf8proc_ssize_t read(std::string_view text, size_t offset, utf8proc_int32_t& code_point) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()) + offset,
                          static_cast<utf8proc_ssize_t>(text.size() - offset), &code_point);
}

}  // namespace

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char byte : text) bits |= byte;
  return bits < 0x80;
}

size_t find_invalid(std::string_view text) {
  for (size_t offset = 0; offset < text.size();) {
    utf8proc_int32_t code_point = 0;
    const utf8proc_ssize_t size = (text[offset] & 0x80) ? read(text, offset, code_point) : 1;
    if (size < 0) return offset;
    offset += size;
  }
  return std::string_view::npos;
}

size_t length(std::string_view text) { return std::ranges::count_if(text, starts_code_point); }

size_t offset_of(std::string_view text, size_t index) {
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (starts_code_point(text[offset]) && index-- == 0) return offset;
  }
  return text.size();
}

char32_t decode(std::string_view text, size_t& offset) {
  if (!(text[offset] & 0x80)) return text[offset++];
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t size = read(text, offset, code_point);
  offset += size < 0 ? 1 : size;
  return size < 0 ? U'\uFFFD' : static_cast<char32_t>(code_point);
}

void append(std::string& text, char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const utf8proc_ssize_t size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

std::string replace_invalid(std::string_view text) {
  std::string clean;
  for (size_t bad = 0; (bad = find_invalid(text)) != std::string_view::npos; text.remove_prefix(bad + 1))
    clean.append(text, 0, bad).append("\uFFFD");
  clean += text;
  return clean;
}

bool is_printable(char32_t code_point) {
  if (code_point < 0x80) return code_point >= ' ' && code_point != 0x7F;
  const std::string_view category = utf8proc_category_string(static_cast<utf8proc_int32_t>(code_point));
  return category[0] != 'C' && category[0] != 'Z';
}

}  // namespace brine::utf8
