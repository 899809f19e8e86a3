#include "value/wrap.h"

#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace brine::text {
namespace {

bool is_blank(char c) { return contains(kWhitespace, {&c, 1}); }
bool is_letter(char c) { return std::isalpha(c & 0xFF) || c == '_' || (c & 0x80); }
bool is_word_character(char c) { return is_letter(c) || std::isdigit(c & 0xFF); }

// Whether a line may break before text[at]: after the hyphen of a compound word, or on either side of a dash.
bool breaks_at_hyphen(std::string_view text, size_t at) {
  const auto character = [&](size_t index) { return index < text.size() ? text[index] : ' '; };
  const auto is_dash = [&](size_t from) {
    const size_t end = text.find_first_not_of('-', from);
    const bool follows_word =
        is_word_character(character(from - 1)) || contains("!\"'&.,?", std::string(1, character(from - 1)));
    return end != text.npos && end >= from + 2 && follows_word && is_word_character(text[end]);
  };
  if (text[at] == '-') return text[at - 1] != '-' && is_dash(at);
  if (text[at - 1] != '-') return false;
  const auto has_two_letters = [&](size_t first, ptrdiff_t step) {
    const size_t second = first + step;
    return is_letter(character(first)) && is_letter(character(character(second) == '-' ? second + step : second));
  };
  return is_dash(text.find_last_not_of('-', at - 1) + 1) || (has_two_letters(at - 2, -1) && has_two_letters(at, 1));
}

// Words, parts of words and runs of whitespace, the last first.
Views pieces_of(std::string_view text, bool break_on_hyphens) {
  Views pieces;
  for (size_t end = text.size(), at = end; at-- > 0;) {
    if (at == 0 || is_blank(text[at]) != is_blank(text[at - 1]) || (break_on_hyphens && breaks_at_hyphen(text, at))) {
      pieces.push_back(text.substr(at, std::exchange(end, at) - at));
    }
  }
  return pieces;
}

}  // namespace

Strings wrap(std::string_view text, const WrapOptions& options) {
  if (options.width == 0) fail(Fault::Value, "invalid width 0 (must be > 0)");
  const auto fits = [](std::string_view piece, size_t room) { return utf8::offset_of(piece, room) == piece.size(); };
  Strings lines;
  for (Views pieces = pieces_of(text, options.break_on_hyphens); !pieces.empty();) {
    if (!lines.empty() && is_blank(pieces.back().front())) pieces.pop_back();
    Views line;
    size_t room = options.width;
    for (; !pieces.empty() && fits(pieces.back(), room); pieces.pop_back())
      room -= utf8::length(line.emplace_back(pieces.back()));
    if (!pieces.empty() && !fits(pieces.back(), options.width) && (options.break_long_words || line.empty())) {
      std::string_view& word = pieces.back();
      size_t cut = options.break_long_words ? utf8::offset_of(word, room) : word.size();
      const size_t hyphen =
          options.break_long_words && options.break_on_hyphens ? word.substr(0, cut).rfind('-') : word.npos;
      if (hyphen != word.npos && word.find_first_not_of('-') < hyphen) cut = hyphen + 1;
      line.push_back(word.substr(0, cut));
      word.remove_prefix(cut);
      if (word.empty()) pieces.pop_back();
    }
    if (!line.empty() && trim(line.back()).empty()) line.pop_back();
    if (!line.empty()) lines.push_back(join(line, ""));
  }
  return lines;
}

}  // namespace brine::text
