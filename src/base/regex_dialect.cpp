#include "base/regex_dialect.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/regex.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace brine::regex_dialect {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kOctalDigits = "01234567";

// The start of `text` that consists of these characters.
std::string_view leading(std::string_view text, std::string_view characters, size_t most = std::string_view::npos) {
  return text.substr(0, std::min(text.find_first_not_of(characters), most));
}

class Translator {
 public:
  Translator(std::string_view pattern, unsigned& flags) : pattern_(pattern), rest_(pattern), flags_(flags) {}

  std::string run() {
    while (!rest_.empty()) {
      switch (rest_.front()) {
        case '\\': escape("ABDSWabdfnrstw"); break;
        case '[': character_class(); break;
        case '(': group(); break;
        case '{': brace(); break;
        case '#': copy(flags_ & Regex::kVerbose ? rest_.find('\n') : 1); break;
        default: copy(1);
      }
    }
    return std::move(out_);
  }

 private:
  [[noreturn]] void reject(std::string_view problem) const {
    fail(Fault::Value, "{} at position {}", problem, pattern_.size() - rest_.size());
  }

  void replace(size_t count, std::string_view text) {
    out_ += text;
    rest_.remove_prefix(std::min(count, rest_.size()));
  }
  void copy(size_t count) { replace(count, rest_.substr(0, count)); }

  void code_point(size_t width) {
    const std::string_view digits = leading(rest_.substr(2), "0123456789abcdefABCDEF", width);
    if (digits.size() != width) reject(fmt::format("incomplete escape {}", rest_.substr(0, 2 + digits.size())));
    replace(2 + width, fmt::format("\\x{{{}}}", digits));
  }

  // Python refuses the letters that only PCRE2 knows, so none may slip through with a new meaning.
  void escape(std::string_view shared_letters) {
    if (rest_.size() < 2) reject("bad escape (end of pattern)");
    const char letter = rest_[1];
    switch (letter) {
      case 'Z': return replace(2, "\\z");
      case 'v': return replace(2, "\\x0b");
      case 'x': return code_point(2);
      case 'u': return code_point(4);
      case 'U': return code_point(8);
      default:
        if (std::isalpha(static_cast<unsigned char>(letter)) && !shared_letters.contains(letter)) {
          reject(fmt::format("bad escape \\{}", letter));
        }
        copy(2);
    }
  }

  void character_class() {
    const std::string_view start = rest_;
    copy(rest_.starts_with("[^") ? 2 : 1);
    for (bool first = true; first || !rest_.starts_with(']'); first = false) {
      if (rest_.empty()) {
        rest_ = start;
        reject("unterminated character set");
      }
      if (rest_.front() == '\\') {
        escape("DSWabdfnrstw");
      } else {
        if ("[]:.="sv.contains(rest_.front())) out_ += '\\';  // Python has no [:alpha:].
        copy(1);
      }
    }
    copy(1);
  }

  void brace() {
    const std::string_view most = rest_.starts_with("{,") ? leading(rest_.substr(2), kDigits) : "";
    const bool lacks_least = rest_.starts_with("{,") && rest_.substr(2 + most.size()).starts_with('}');
    replace(1, lacks_least ? "{0" : "{");
  }

  void group() {
    if (rest_.starts_with("(*")) reject("nothing to repeat");
    if (rest_.starts_with("(?#")) return copy(rest_.find(')'));
    if (!rest_.starts_with("(?")) return copy(1);
    const std::string_view letters = leading(rest_.substr(2), "aiLmsux");
    if (letters.empty()) return copy(2);
    const bool is_global = rest_.substr(2 + letters.size()).starts_with(')');
    std::string scoped = "(?";
    for (const char letter : letters) {
      if (is_global) flags_ |= flag_of(letter);
      if ("imsx"sv.contains(letter)) scoped += letter;
    }
    replace(2 + letters.size() + (is_global ? 1 : 0), is_global ? "" : scoped);
  }

  static unsigned flag_of(char letter) {
    switch (letter) {
      case 'a': return Regex::kAscii;
      case 'i': return Regex::kIgnoreCase;
      case 'm': return Regex::kMultiline;
      case 's': return Regex::kDotAll;
      case 'x': return Regex::kVerbose;
      default: return 0;
    }
  }

  std::string_view pattern_, rest_;
  unsigned& flags_;
  std::string out_;
};

// Reads what follows a backslash in a replacement.
void read_escape(std::string_view& rest, Piece& piece, const std::function<int(const std::string&)>& group_named) {
  constexpr std::string_view kLetters = "abfnrtv\\", kMeanings = "\a\b\f\n\r\t\v\\";
  if (rest.empty()) fail(Fault::Value, "bad escape (end of pattern)");
  const std::string_view octal = leading(rest, kOctalDigits, 3), number = leading(rest, kDigits, 2);
  size_t used = 1;
  if (rest.front() == 'g') {
    used = rest.find('>') + 1;
    if (!rest.starts_with("g<") || used == 0) fail(Fault::Value, "missing <name> after \\g");
    const std::string name(rest.substr(2, used - 3));
    const int64_t group = is_digits(name) ? parse_int(name).value_or(-1) : group_named(name);
    if (group < 0) fail(Fault::Index, "unknown group name '{}'", name);
    piece.group = group;
  } else if (octal.starts_with('0') || octal.size() == 3) {
    utf8::append(piece.text, *parse_int(octal, 8));
    used = octal.size();
  } else if (!number.empty()) {
    piece.group = *parse_int(number);
    used = number.size();
  } else if (kLetters.contains(rest.front())) {
    piece.text += kMeanings[kLetters.find(rest.front())];
  } else if (std::isalpha(static_cast<unsigned char>(rest.front()))) {
    fail(Fault::Value, "bad escape \\{}", rest.front());
  } else {
    piece.text.append(1, '\\').append(1, rest.front());
  }
  rest.remove_prefix(used);
}

}  // namespace

std::string translate_pattern(std::string_view pattern, unsigned& flags) { return Translator(pattern, flags).run(); }

std::vector<Piece> parse_replacement(std::string_view replacement, size_t group_count,
                                     const std::function<int(const std::string&)>& group_named) {
  std::vector<Piece> pieces(1);
  while (true) {
    const auto [before, after, found] = partition(replacement, "\\");
    Piece& piece = pieces.back();
    piece.text += before;
    if (!found) return pieces;
    replacement = after;
    read_escape(replacement, piece, group_named);
    if (piece.group >= group_count) fail(Fault::Value, "invalid group reference {}", *piece.group);
    if (piece.group) pieces.emplace_back();
  }
}

}  // namespace brine::regex_dialect
