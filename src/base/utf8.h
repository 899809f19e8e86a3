// Code points in UTF-8 text.
#pragma once

#include <string>
#include <string_view>

namespace brine::utf8 {

bool is_ascii(std::string_view text);
// The offset of the first byte that is not well-formed UTF-8, or npos.
size_t find_invalid(std::string_view text);
inline bool is_valid(std::string_view text) { return find_invalid(text) == std::string_view::npos; }

// In code points.
size_t length(std::string_view text);
// The byte offset of code point number `index`, or the size of the text if there are fewer.
size_t offset_of(std::string_view text, size_t index);

// Reads the code point at `offset` and moves past it. A malformed byte reads as U+FFFD.
char32_t decode(std::string_view text, size_t& offset);
void append(std::string& text, char32_t code_point);
// Python's decode(errors="replace").
std::string replace_invalid(std::string_view text);

// Python's str.isprintable, for one character.
bool is_printable(char32_t code_point);

}  // namespace brine::utf8
