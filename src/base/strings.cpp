#include "base/strings.h"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>

namespace brine {
namespace {

template <typename Number, typename... Options>
std::optional<Number> parse_number(std::string_view text, Options... options) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, options...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string shift_letters(std::string_view text, char from, char to) {
  std::string shifted(text);
  for (char& c : shifted) {
    if (c >= from && c < from + 26) c = static_cast<char>(c - from + to);
  }
  return shifted;
}

}  // namespace

std::string_view trim(std::string_view text, std::string_view characters) {
  return trim_left(trim_right(text, characters), characters);
}

std::string_view trim_left(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

std::string_view trim_right(std::string_view text, std::string_view characters) {
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

Views split(std::string_view text, std::string_view separator, size_t most_splits) {
  Views fields;
  for (size_t at = 0; most_splits > 0 && !separator.empty() && (at = text.find(separator)) != text.npos;
       --most_splits) {
    fields.push_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  fields.push_back(text);
  return fields;
}

Views split_words(std::string_view text) {
  Views words;
  while (!(text = trim_left(text)).empty()) {
    words.push_back(text.substr(0, text.find_first_of(kWhitespace)));
    text.remove_prefix(words.back().size());
  }
  return words;
}

Views split_lines(std::string_view text, bool keep_ends) {
  Views lines;
  while (!text.empty()) {
    const size_t end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    const size_t next = std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size());
    lines.push_back(text.substr(0, keep_ends ? next : end));
    text.remove_prefix(next);
  }
  return lines;
}

Partition partition(std::string_view text, std::string_view separator) {
  const size_t at = text.find(separator);
  if (at == text.npos) return {text, {}, false};
  return {text.substr(0, at), text.substr(at + separator.size()), true};
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  return join(split(text, from), to);
}

std::string ascii_lower(std::string_view text) { return shift_letters(text, 'A', 'a'); }
std::string ascii_upper(std::string_view text) { return shift_letters(text, 'a', 'A'); }

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

std::optional<int64_t> parse_int(std::string_view text, int base) { return parse_number<int64_t>(text, base); }
std::optional<double> parse_float(std::string_view text) { return parse_number<double>(text); }

bool glob_match(std::string_view pattern, std::string_view text) {
  if (!is_glob(pattern)) return pattern == text;
  return fnmatch(std::string(pattern).c_str(), std::string(text).c_str(), FNM_NOESCAPE) == 0;
}

}  // namespace brine
