#include "jinja/lexer.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/utf8.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

using Kind = Token::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool is_newline(char c) { return c == '\n' || c == '\r'; }
bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }

enum class Tag { Variable, Block, Comment, LineStatement, LineComment };

struct Opener {
  std::string_view text;
  Tag tag;
};

class Lexer {
 public:
  Lexer(std::string_view source, const Syntax& syntax) : source_(source), syntax_(syntax) {
    if (!syntax.keep_trailing_newline && !source.empty() && is_newline(source.back())) {
      source_.remove_suffix(source.ends_with("\r\n") ? 2 : 1);
    }
    openers_ = {{syntax.variable_start, Tag::Variable},
                {syntax.block_start, Tag::Block},
                {syntax.comment_start, Tag::Comment},
                {syntax.line_statement_prefix, Tag::LineStatement},
                {syntax.line_comment_prefix, Tag::LineComment}};
    std::erase_if(openers_, [](const Opener& opener) { return opener.text.empty(); });
    std::ranges::sort(openers_, std::greater(), [](const Opener& opener) { return opener.text.size(); });
    for (const Opener& opener : openers_) may_open_[static_cast<uint8_t>(opener.text.front())] = true;
    tokens_.all.reserve(source.size() / 4 + 1);
  }

  Tokens run(const Header& header) {
    add_data(0, header.begin);
    at_ = std::min(header.end, source_.size());
    while (at_ < source_.size() && !has_failed()) data_then_tag();
    if (!has_failed()) add(Kind::End, 0);
    return std::move(tokens_);
  }

 private:
  bool has_failed() const { return !tokens_.problem.empty(); }
  char peek(size_t ahead = 0) const { return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0'; }
  std::string_view rest() const { return source_.substr(at_); }

  bool skip(std::string_view expected) {
    if (peek() != expected.front() || !rest().starts_with(expected)) return false;
    at_ += expected.size();
    return true;
  }

  void skip_space() {
    while (peek() == ' ') ++at_;
    if (peek() < ' ' || (peek() & 0x80)) at_ = source_.size() - text::strip(rest(), text::Side::Left).size();
  }

  void add(Kind kind, size_t size) {
    tokens_.all.push_back({kind, static_cast<uint32_t>(at_), source_.substr(at_, size)});
    at_ += size;
  }

  void reject(size_t offset, std::string problem) {
    at_ = offset;
    add(Kind::Invalid, 0);
    tokens_.problem = std::move(problem);
  }

  // Line ends that must be rewritten get tokens of their own, so that the rest still maps to the source.
  void add_data(size_t begin, size_t end) {
    const std::string_view upto = source_.substr(0, end);
    while (begin < upto.size()) {
      const size_t found = syntax_.newline == "\n" ? upto.find('\r', begin) : upto.find_first_of("\r\n", begin);
      const size_t cut = std::min(found, upto.size());
      if (cut > begin)
        tokens_.all.push_back({Kind::Data, static_cast<uint32_t>(begin), upto.substr(begin, cut - begin)});
      if (found == upto.npos) break;
      tokens_.all.push_back({Kind::Data, static_cast<uint32_t>(cut), syntax_.newline});
      begin = cut + (upto.substr(cut).starts_with("\r\n") ? 2 : 1);
    }
  }

  // Where the blanks before `offset` begin, but not before `floor`.
  size_t before_blanks(size_t offset, size_t floor) const {
    while (offset > floor && is_blank(source_[offset - 1])) --offset;
    return offset;
  }
  bool starts_line(size_t offset) const { return offset == 0 || is_newline(source_[offset - 1]); }

  const Opener* find_opener(size_t data_begin) {
    for (; at_ < source_.size(); ++at_) {
      if (!may_open_[static_cast<uint8_t>(source_[at_])]) continue;
      for (const Opener& opener : openers_) {
        if (!rest().starts_with(opener.text)) continue;
        if (opener.tag != Tag::LineStatement || starts_line(before_blanks(at_, data_begin))) return &opener;
      }
    }
    return nullptr;
  }

  // Adds the data up to the opener that is here, less what the tag strips, and moves past the opener and its sign.
  void open(size_t data_begin, const Opener& opener) {
    size_t end = at_;
    at_ += opener.text.size();
    const size_t indentation = before_blanks(end, data_begin);
    const bool is_kept = skip("+");
    if (!is_kept && skip("-")) {
      end = data_begin + text::strip(source_.substr(data_begin, end - data_begin), text::Side::Right).size();
    } else if (opener.tag >= Tag::LineStatement ||
               (syntax_.lstrip_blocks && !is_kept && opener.tag != Tag::Variable && starts_line(indentation))) {
      end = indentation;
    }
    add_data(data_begin, end);
  }

  // Moves past the closer, if it is here, and past the whitespace that it strips.
  bool close(std::string_view closer, bool trims_newline) {
    const char sign = peek();
    if ((sign == '-' || sign == '+') && rest().substr(1).starts_with(closer)) {
      at_ += 1 + closer.size();
      if (sign == '-') skip_space();
      return true;
    }
    if (!skip(closer)) return false;
    if (trims_newline && !skip("\r\n") && is_newline(peek())) ++at_;
    return true;
  }

  // A line statement also takes the blank lines after it.
  bool close_line() {
    const size_t start = at_;
    skip_space();
    if (at_ == source_.size()) return true;
    const size_t last_newline = source_.substr(start, at_ - start).find_last_of("\r\n");
    at_ = last_newline == source_.npos ? start : start + last_newline + 1;
    return at_ != start;
  }

  void data_then_tag() {
    const size_t data_begin = at_;
    const Opener* opener = find_opener(data_begin);
    if (!opener) return add_data(data_begin, at_);
    const size_t start = at_;
    open(data_begin, *opener);
    if (opener->tag == Tag::Comment) {
      comment(start);
    } else if (opener->tag == Tag::LineComment) {
      at_ = std::min(source_.find_first_of("\r\n", at_), source_.size());
    } else if (opener->tag == Tag::Block && skip_lone_word("raw", false)) {
      raw(start);
    } else {
      code(start, opener->tag);
    }
  }

  void comment(size_t start) {
    const size_t end = source_.find(syntax_.comment_end, at_);
    if (end == source_.npos) return reject(start, "Missing end of comment tag");
    at_ = end > at_ && (source_[end - 1] == '-' || source_[end - 1] == '+') ? end - 1 : end;
    close(syntax_.comment_end, syntax_.trim_blocks);
  }

  // Moves past the rest of a block tag, if it holds only this word.
  bool skip_lone_word(std::string_view word, bool trims_newline) {
    const size_t start = at_;
    skip_space();
    if (skip(word)) {
      skip_space();
      if (close(syntax_.block_end, trims_newline)) return true;
    }
    at_ = start;
    return false;
  }

  void raw(size_t start) {
    const size_t data_begin = at_;
    for (size_t tag = at_; (tag = source_.find(syntax_.block_start, tag)) != source_.npos; ++tag) {
      at_ = tag + syntax_.block_start.size();
      if (peek() == '-' || peek() == '+') ++at_;
      if (!skip_lone_word("endraw", syntax_.trim_blocks)) continue;
      const size_t after = std::exchange(at_, tag);
      open(data_begin, {syntax_.block_start, Tag::Block});
      at_ = after;
      return;
    }
    reject(start, "Missing end of raw directive");
  }

  void code(size_t start, Tag tag) {
    const bool is_variable = tag == Tag::Variable;
    tokens_.all.push_back({is_variable ? Kind::VariableBegin : Kind::BlockBegin, static_cast<uint32_t>(start), {}});
    while (!has_failed()) {
      const bool ends_at_newline = tag == Tag::LineStatement && closers_.empty();
      if (!ends_at_newline) skip_space();
      const auto offset = static_cast<uint32_t>(at_);
      if (ends_at_newline ? close_line()
                          : closers_.empty() && close(is_variable ? syntax_.variable_end : syntax_.block_end,
                                                      !is_variable && syntax_.trim_blocks)) {
        return tokens_.all.push_back({is_variable ? Kind::VariableEnd : Kind::BlockEnd, offset, {}});
      }
      skip_space();
      if (at_ == source_.size()) return;
      token();
    }
  }

  void token() {
    const char first = peek();
    if (is_digit(first)) return number();
    if (first == '"' || first == '\'') return string();
    if (const size_t size = name_size()) return add(Kind::Name, size);
    const bool is_double =
        peek(1) == '=' ? contains("=!<>", {&first, 1}) : peek(1) == first && contains("*/", {&first, 1});
    if (is_double) return add(Kind::Operator, 2);
    if (const size_t bracket = std::string_view("([{)]}").find(first); bracket < 3) {
      closers_ += ")]}"[bracket];
    } else if (bracket < 6) {
      if (closers_.empty()) return reject(at_, fmt::format("unexpected '{}'", first));
      if (closers_.back() != first)
        return reject(at_, fmt::format("unexpected '{}', expected '{}'", first, closers_.back()));
      closers_.pop_back();
    } else if (!contains("+-*/%~=<>.:|,;", {&first, 1})) {
      return reject(at_,
                    fmt::format("unexpected char {} at {}", repr(rest().substr(0, utf8::offset_of(rest(), 1))), at_));
    }
    add(Kind::Operator, 1);
  }

  size_t name_size() const {
    size_t end = at_;
    while (end < source_.size()) {
      const char c = source_[end];
      size_t next = end + 1;
      const bool belongs = (c & 0x80) ? contains("LMN", text::category(utf8::decode(source_, next = end)).substr(0, 1))
                                      : is_ascii_letter(c) || is_digit(c) || c == '_';
      if (!belongs) break;
      end = next;
    }
    return end - at_;
  }

  void string() {
    size_t size = 1;
    while (at_ + size < source_.size() && peek(size) != peek()) size += peek(size) == '\\' ? 2 : 1;
    if (at_ + size >= source_.size())
      return reject(at_, fmt::format("unexpected char {} at {}", repr(rest().substr(0, 1)), at_));
    add(Kind::String, size + 1);
  }

  // The size after more of these digits, which single underscores may separate.
  size_t after_digits(size_t size, std::string_view digits = "0123456789") const {
    while (digits.contains(peek(peek(size) == '_' ? size + 1 : size))) ++size;
    return size;
  }

  void number() {
    const size_t whole = after_digits(0);
    size_t size = peek(whole) == '.' && is_digit(peek(whole + 1)) ? after_digits(whole + 1) : whole;
    const size_t exponent = size + (peek(size + 1) == '+' || peek(size + 1) == '-' ? 2 : 1);
    if ((peek(size) | 0x20) == 'e' && is_digit(peek(exponent))) size = after_digits(exponent);
    if (size != whole && source_[at_ - 1] != '.') return add(Kind::Float, size);  // In items.0.1 there is no float.
    if (peek() != '0') return add(Kind::Integer, whole);
    const int base = peek(1) | 0x20;
    size = after_digits(2, base == 'x' ? "0123456789abcdefABCDEF" : base == 'o' ? "01234567" : base == 'b' ? "01" : "");
    add(Kind::Integer, size > 2 ? size : after_digits(0, "0"));
  }

  std::string_view source_;
  const Syntax& syntax_;
  std::vector<Opener> openers_;  // Longest first.
  std::array<bool, 256> may_open_{};
  size_t at_ = 0;
  std::string closers_;  // Of the brackets that are open.
  Tokens tokens_;
};

// Reads what follows a backslash. Like Python, it keeps an escape that it does not know.
void unescape(std::string_view& rest, std::string& out) {
  constexpr std::string_view kLetters = "abfnrtv\\'\"", kMeanings = "\a\b\f\n\r\t\v\\'\"";
  const char letter = rest.front();
  size_t used = 1;
  if (const size_t known = kLetters.find(letter); known != kLetters.npos) {
    out += kMeanings[known];
  } else if (const size_t width = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0) {
    const std::string_view digits = rest.substr(1, width);
    if (digits.size() < width || !trim(digits, "0123456789abcdefABCDEF").empty() || parse_int(digits, 16) > 0x10FFFF) {
      fail(Fault::TemplateSyntax, "truncated \\{}{} escape", letter, std::string(width, 'X'));
    }
    utf8::append(out, *parse_int(digits, 16));
    used += width;
  } else if (letter >= '0' && letter <= '7') {
    used = std::min({rest.find_first_not_of("01234567"), rest.size(), size_t{3}});
    utf8::append(out, *parse_int(rest.substr(0, used), 8));
  } else if (rest.starts_with("N{")) {
    fail(Fault::Unsupported, R"(Brine does not support \N{{...}} in strings; write \uXXXX)");
  } else if (is_newline(letter)) {
    used = rest.starts_with("\r\n") ? 2 : 1;
  } else {
    out += '\\';
    used = 0;
  }
  rest.remove_prefix(used);
}

}  // namespace

Tokens tokenize(std::string_view source, const Syntax& syntax, const Header& header) {
  return Lexer(source, syntax).run(header);
}

std::string unquote(std::string_view literal, const Syntax& syntax) {
  std::string_view rest = literal.substr(1, literal.size() - 2);
  std::string out;
  while (!rest.empty()) {
    const char c = rest.front();
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
    if (c == '\\') {
      unescape(rest, out);
    } else if (is_newline(c)) {
      out += syntax.newline;
    } else {
      out += c;
    }
  }
  return out;
}

}  // namespace brine::jinja
