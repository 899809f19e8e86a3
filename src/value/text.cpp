#include "value/text.h"

#include <utf8proc.h>

#include "base/error.h"
#include "base/utf8.h"

namespace brine::text {
namespace {

enum class Case { Lower, Upper, Title };

void append_in_case(std::string& out, char32_t c, Case wanted) {
  if (c < 0x80) {
    const bool flips = wanted == Case::Lower ? c >= 'A' && c <= 'Z' : c >= 'a' && c <= 'z';
    out += static_cast<char>(flips ? c ^ 0x20 : c);
  } else if (c == U'ß' && wanted != Case::Lower) {
    out += wanted == Case::Upper ? "SS" : "Ss";
  } else {
    const auto convert = wanted == Case::Lower   ? utf8proc_tolower
                         : wanted == Case::Upper ? utf8proc_toupper
                                                 : utf8proc_totitle;
    utf8::append(out, convert(static_cast<utf8proc_int32_t>(c)));
  }
}

// `choose` is given each character and the one before it, which for the first is nullopt.
template <typename Choose>
std::string recase(std::string_view text, Choose choose) {
  std::string out;
  out.reserve(text.size());
  std::optional<char32_t> previous;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const char32_t c = (text[at] & 0x80) ? utf8::decode(text, at) : text[at++];
    if (c == U'\uFFFD') {
      out.append(text, start, at - start);
    } else {
      append_in_case(out, c, choose(c, previous));
    }
    previous = c;
  }
  return out;
}

bool has_only_case(std::string_view text, bool (*wanted)(char32_t), bool (*other)(char32_t)) {
  bool found = false;
  for (size_t at = 0; at < text.size();) {
    const char32_t c = utf8::decode(text, at);
    if (other(c)) return false;
    found = found || wanted(c);
  }
  return found;
}

bool ends_line(char32_t c) {
  return (c >= '\n' && c <= '\r') || (c >= 0x1C && c <= 0x1E) || c == 0x85 || c == 0x2028 || c == 0x2029;
}

}  // namespace

void check_size(uint64_t count, uint64_t bytes_each) {
  constexpr uint64_t kMostBytes = 256 << 20;
  if (bytes_each != 0 && count > kMostBytes / bytes_each) fail(Fault::Overflow, "the result would exceed 256 MiB");
}

Value like(const Value& model, std::string_view text) {
  return model.is_bytes() ? Value::bytes(text) : model.is_markup() ? Value::markup(text) : Value(text);
}

size_t length(const Value& text) {
  return text.is_bytes() || text.is_ascii() ? text.as_str().size() : utf8::length(text.as_str());
}

size_t offset_of(const Value& text, size_t index) {
  if (text.is_bytes() || text.is_ascii()) return std::min(index, text.as_str().size());
  return utf8::offset_of(text.as_str(), index);
}

std::string_view category(char32_t c) { return utf8proc_category_string(static_cast<utf8proc_int32_t>(c)); }

bool is_space(char32_t c) {
  if (c < 0x80) return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ');
  return c == 0x85 || category(c)[0] == 'Z';
}

bool is_upper(char32_t c) { return c < 0x80 ? c >= 'A' && c <= 'Z' : category(c) == "Lu"; }
bool is_lower(char32_t c) { return c < 0x80 ? c >= 'a' && c <= 'z' : category(c) == "Ll"; }
bool is_letter(char32_t c) { return category(c)[0] == 'L'; }
bool is_upper(std::string_view text) { return has_only_case(text, is_upper, is_lower); }
bool is_lower(std::string_view text) { return has_only_case(text, is_lower, is_upper); }

std::string upper(std::string_view text) {
  return utf8::is_ascii(text) ? ascii_upper(text) : recase(text, [](auto, auto) { return Case::Upper; });
}

std::string lower(std::string_view text) {
  return utf8::is_ascii(text) ? ascii_lower(text) : recase(text, [](auto, auto) { return Case::Lower; });
}

std::string capitalize(std::string_view text) {
  return recase(text, [](auto, auto previous) { return previous ? Case::Lower : Case::Title; });
}

std::string title(std::string_view text) {
  return recase(text, [](auto, auto previous) {
    return previous && (is_upper(*previous) || is_lower(*previous)) ? Case::Lower : Case::Title;
  });
}

std::string swap_case(std::string_view text) {
  return recase(text, [](char32_t c, auto) { return is_upper(c) ? Case::Lower : Case::Upper; });
}

std::string_view strip(std::string_view text, Side side, std::optional<std::string_view> characters) {
  // The size of the character at `start`, or 0 if it stays.
  const auto strippable = [&](size_t start) -> size_t {
    size_t end = start;
    const char32_t c = utf8::decode(text, end);
    return (characters ? contains(*characters, text.substr(start, end - start)) : is_space(c)) ? end - start : 0;
  };
  for (size_t size = 0; side != Side::Right && !text.empty() && (size = strippable(0)) != 0;) text.remove_prefix(size);
  while (side != Side::Left && !text.empty()) {
    size_t start = text.size() - 1;
    while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
    if (start + strippable(start) != text.size()) break;
    text = text.substr(0, start);
  }
  return text;
}

std::string pad(std::string_view text, int64_t width, Side side, std::string_view fill) {
  const auto size = static_cast<int64_t>(utf8::length(text));
  if (width <= size) return std::string(text);
  const int64_t spare = width - size;
  const int64_t left = side == Side::Left ? spare : side == Side::Right ? 0 : spare / 2 + (spare & width & 1);
  return repeat(fill, left).append(text).append(repeat(fill, spare - left));
}

std::string repeat(std::string_view text, int64_t count) {
  std::string out;
  if (count <= 0 || text.empty()) return out;
  check_size(count, text.size());
  if (text.size() == 1) return out.append(count, text.front());
  out.reserve(count * text.size());
  for (; count > 0; --count) out += text;
  return out;
}

std::string replace(std::string_view text, std::string_view from, std::string_view to, int64_t limit) {
  std::string out;
  size_t copied = 0;
  for (size_t at = text.find(from); at != text.npos && limit != 0; at = text.find(from, at), --limit) {
    out.append(text, copied, at - copied).append(to);
    check_size(out.size());
    copied = at += from.size();
    if (from.empty() && at == text.size()) break;
    if (from.empty()) utf8::decode(text, at);
  }
  return out.append(text, copied);
}

Views lines(std::string_view text, bool keep_ends) {
  Views all;
  size_t start = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t end = at;
    const char32_t c = (text[at] & 0x80) ? utf8::decode(text, at) : text[at++];
    if (!ends_line(c)) continue;
    if (c == '\r' && text.substr(at).starts_with('\n')) ++at;
    all.push_back(text.substr(start, (keep_ends ? at : end) - start));
    start = at;
  }
  if (start < text.size()) all.push_back(text.substr(start));
  return all;
}

Value escape_html(const Value& value) {
  if (value.is_markup()) return value;
  std::string out;
  for (const char c : str(value)) {
    switch (c) {
      case '&': out += "&amp;"; break;
      case '<': out += "&lt;"; break;
      case '>': out += "&gt;"; break;
      case '"': out += "&#34;"; break;
      case '\'': out += "&#39;"; break;
      default: out += c;
    }
  }
  return Value::markup(out);
}

}  // namespace brine::text
