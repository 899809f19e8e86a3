#include "value/literal.h"

#include "base/error.h"
#include "base/strings.h"

namespace brine {
namespace {

bool skip(std::string_view& text, char expected) {
  text = trim_left(text, ", ");
  if (!text.starts_with(expected)) return false;
  text.remove_prefix(1);
  return true;
}

Value read_string(std::string_view& text) {
  std::string result;
  size_t at = 0;
  for (; text.at(at) != '\''; ++at) {
    const bool escaped = text[at] == '\\';
    const char c = text.at(escaped ? ++at : at);
    result += escaped && c == 'n' ? '\n' : escaped && c == 't' ? '\t' : c;
  }
  text.remove_prefix(at + 1);
  return result;
}

Value read_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(",:)]}"));
  text.remove_prefix(word.size());
  if (word == "None") return {};
  if (word == "True" || word == "False") return word == "True";
  if (const auto integer = parse_int(word)) return *integer;
  if (const auto real = parse_float(word)) return *real;
  fail(Fault::Value, "malformed literal '{}'", word);
}

Value read(std::string_view& text);

List read_items(std::string_view& text, char closer) {
  List items;
  while (!skip(text, closer)) items.push_back(read(text));
  return items;
}

Value read(std::string_view& text) {
  if (skip(text, '\'')) return read_string(text);
  if (skip(text, '[')) return read_items(text, ']');
  if (skip(text, '(')) return Value::tuple(read_items(text, ')'));
  if (!skip(text, '{')) return read_word(text);
  Dict entries;
  while (!skip(text, '}')) {
    Value key = read(text);
    skip(text, ':');
    entries.set(std::move(key), read(text));
  }
  return entries;
}

}  // namespace

Value parse_literal(std::string_view text) { return read(text); }

}  // namespace brine
