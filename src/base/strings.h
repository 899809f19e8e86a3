// Byte-wise helpers for text. Those that return views point into their argument.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace brine {

using Strings = std::vector<std::string>;
using Views = std::vector<std::string_view>;

inline constexpr std::string_view kWhitespace = " \t\n\r\v\f";

std::string_view trim(std::string_view text, std::string_view characters = kWhitespace);
std::string_view trim_left(std::string_view text, std::string_view characters = kWhitespace);
std::string_view trim_right(std::string_view text, std::string_view characters = kWhitespace);

inline bool contains(std::string_view text, std::string_view part) { return text.contains(part); }

// At most `most_splits` cuts, from the left. Empty fields are kept.
Views split(std::string_view text, std::string_view separator, size_t most_splits = SIZE_MAX);
// The runs between whitespace.
Views split_words(std::string_view text);
// Ends lines at \n, \r\n and \r.
Views split_lines(std::string_view text, bool keep_ends = false);

struct Partition {
  std::string_view before, after;
  bool found;
};
// Cuts at the first separator. Without one, everything is `before`.
Partition partition(std::string_view text, std::string_view separator);

template <typename Range>
std::string join(const Range& parts, std::string_view separator) {
  std::string text;
  std::string_view glue;
  for (const auto& part : parts) {
    text.append(glue).append(part);
    glue = separator;
  }
  return text;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string ascii_lower(std::string_view text);
std::string ascii_upper(std::string_view text);
bool is_digits(std::string_view text);

// The whole text as a number, with an optional sign.
std::optional<int64_t> parse_int(std::string_view text, int base = 10);
std::optional<double> parse_float(std::string_view text);

// Python's fnmatch: * and ? match slashes too, and a backslash is an ordinary character.
bool glob_match(std::string_view pattern, std::string_view text);
inline bool is_glob(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

}  // namespace brine
