// Python's algorithms on text, which count code points and know Unicode.
#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine::text {

// Fails with Fault::Overflow if one operation would build more than 256 MiB, so that a slip cannot exhaust memory.
void check_size(uint64_t count, uint64_t bytes_each = 1);

// New text of the same type as the model: str, bytes or Markup.
Value like(const Value& model, std::string_view text);
// Of a Str in code points, and of Bytes in bytes.
size_t length(const Value& text);
size_t offset_of(const Value& text, size_t index);

bool is_space(char32_t c);
bool is_upper(char32_t c);
bool is_lower(char32_t c);
bool is_letter(char32_t c);
// Its Unicode general category, such as "Lu".
std::string_view category(char32_t c);

std::string upper(std::string_view text);
std::string lower(std::string_view text);
std::string capitalize(std::string_view text);
std::string title(std::string_view text);
std::string swap_case(std::string_view text);
// As str.isupper and str.islower.
bool is_upper(std::string_view text);
bool is_lower(std::string_view text);

enum class Side { Left, Right, Both };
// Without `characters`, strips whitespace.
std::string_view strip(std::string_view text, Side side = Side::Both, std::optional<std::string_view> characters = {});
// Side::Both centres the text.
std::string pad(std::string_view text, int64_t width, Side side, std::string_view fill = " ");
std::string repeat(std::string_view text, int64_t count);
// A negative limit is none.
std::string replace(std::string_view text, std::string_view from, std::string_view to, int64_t limit = -1);
// As str.splitlines, which knows more line ends than brine::split_lines.
Views lines(std::string_view text, bool keep_ends = false);

// Markup that shows the value in HTML. Markup is returned as it is.
Value escape_html(const Value& value);

}  // namespace brine::text
