// Filters on text, from both Jinja and Salt.
#include <algorithm>

#include "base/charset.h"
#include "base/regex.h"
#include "base/shell.h"
#include "base/utf8.h"
#include "jinja/builtins.h"
#include "jinja/objects.h"
#include "value/format.h"
#include "value/operators.h"
#include "value/order.h"
#include "value/pprint.h"
#include "value/text.h"
#include "value/wrap.h"

namespace brine::jinja {
namespace {

using text::like;

template <std::string (*kConvert)(std::string_view)>
Value recased(const Text& s) {
  return like(s.value, kConvert(s));
}

// Unlike str.title, it starts no word after an apostrophe or a digit.
std::string title(const Text& s) {
  const std::string_view all = s;
  std::string out;
  bool starts_word = true;
  for (size_t at = 0; at < all.size();) {
    const size_t start = at;
    const char32_t c = utf8::decode(all, at);
    const std::string_view character = all.substr(start, at - start);
    out += starts_word ? text::upper(character) : text::lower(character);
    starts_word = text::is_space(c) || contains("-({[<", character);
  }
  return out;
}

Value trim_text(const Text& s, const Value& characters) {
  const auto set = characters.is_none() ? std::nullopt : std::optional(characters.as_str());
  const std::string_view kept = text::strip(s, text::Side::Both, set);
  return kept.size() == s.view().size() ? s.value : like(s.value, kept);
}

Value indent(const Value& s, const Value& width, bool first, bool blank) {
  const std::string margin = width.is_str() ? std::string(width.as_str()) : text::repeat(" ", width.as_int());
  const std::string ended = std::string(s.as_str()) + '\n';
  const Views lines = text::lines(ended);
  text::check_size(lines.size(), margin.size());
  std::string out = first ? margin : "";
  for (const std::string_view& line : lines) {
    if (&line != lines.data()) out.append("\n").append(blank || !line.empty() ? std::string_view(margin) : "");
    out += line;
  }
  return like(s, out);
}

Value replace(const Text& s, const Text& from, const Text& to, const Value& count, const TemplateCall& call) {
  const int64_t limit = count.is_none() ? -1 : count.as_int();
  if (!call.autoescape() || !(s.value.is_markup() || from.value.is_markup() || to.value.is_markup())) {
    return text::replace(s, from, to, limit);
  }
  return Value::markup(
      text::replace(text::escape_html(s.value).as_str(), from, text::escape_html(to.value).as_str(), limit));
}

Value format(const Text& value, const TemplateCall& call) {
  Dict keywords = call.extra();
  if (keywords.empty()) return percent_format(value.value, Value::tuple(List(call.rest().begin(), call.rest().end())));
  if (!call.rest().empty())
    fail(Fault::TemplateRuntime, "can't handle positional and keyword arguments at the same time");
  return percent_format(value.value, std::move(keywords));
}

Value truncate(const Value& s, int64_t length, bool kill_words, std::string_view end, const Value& leeway) {
  const auto end_size = static_cast<int64_t>(utf8::length(end));
  if (length < end_size) fail(Fault::Value, "expected length >= {}, got {}", end_size, length);
  if (op::at_most(op::length(s), op::add(length, leeway.is_none() ? 5 : leeway))) return s;
  const std::string_view head = s.as_str().substr(0, text::offset_of(s, length - end_size));
  return like(s, std::string(kill_words ? head : head.substr(0, head.rfind(' '))).append(end));
}

std::string word_wrap(std::string_view s, int64_t width, bool break_long_words, const Value& separator,
                      bool break_on_hyphens) {
  const std::string_view glue = separator.is_none() ? "\n" : separator.as_str();
  const text::WrapOptions options{static_cast<size_t>(std::max<int64_t>(width, 0)), break_long_words, break_on_hyphens};
  Strings paragraphs;
  for (const std::string_view line : text::lines(s)) paragraphs.push_back(join(text::wrap(line, options), glue));
  return join(paragraphs, glue);
}

// The groups or, if the pattern has none, the whole match.
Value groups_of(const std::optional<Regex::Match>& match) {
  if (!match) return {};
  return Value::tuple(List(match->groups.begin() + (match->groups.size() > 1 ? 1 : 0), match->groups.end()));
}

Value regex_search(std::string_view subject, std::string_view pattern, bool ignore_case, bool multiline) {
  return groups_of(compile_pattern(pattern, ignore_case, multiline).search(subject));
}

Value regex_match(std::string_view subject, std::string_view pattern, bool ignore_case, bool multiline) {
  return groups_of(compile_pattern(pattern, ignore_case, multiline).match(subject));
}

std::string regex_replace(std::string_view subject, std::string_view pattern, std::string_view replacement,
                          bool ignore_case, bool multiline) {
  return compile_pattern(pattern, ignore_case, multiline).substitute(subject, replacement).text;
}

std::string to_snake_case(const Value& camel) {
  const List letters = iterate(camel.as_str());
  const auto is_lower = [&](size_t at) { return at < letters.size() && text::is_lower(letters[at].as_str()); };
  std::string out;
  for (size_t at = 0; at < letters.size(); ++at) {
    if (at != 0 && text::is_upper(letters[at].as_str()) && (is_lower(at - 1) || is_lower(at + 1))) out += '_';
    out += text::lower(letters[at].as_str());
  }
  return out;
}

std::string to_camel_case(std::string_view snake, bool upper_first) {
  std::string out;
  for (const std::string_view word : split(snake, "_")) {
    out += std::exchange(upper_first, true) ? text::capitalize(word) : word;
  }
  return out;
}

// Each expression is a glob or a regular expression.
bool matches_any(std::string_view value, const Value& expressions) {
  return std::ranges::any_of(expressions.is_str() ? List{expressions} : iterate(expressions),
                             [&](const Value& expression) {
                               if (glob_match(expression.as_str(), value)) return true;
                               try {
                                 return Regex(fmt::format("\\A{}\\Z", expression)).match(value).has_value();
                               } catch (const Error&) {
                                 return false;  // Such as *.conf, which is only a glob.
                               }
                             });
}

bool is_allowed(const Text& value, const Value& allowed, const Value& denied) {
  return !(denied.truthy() && matches_any(value, denied)) && (!allowed.truthy() || matches_any(value, allowed));
}

Value to_bytes(const Value& s, const Value& encoding, const Value& errors) {
  if (s.is_bytes()) return s;
  const Value codec = encoding.is_none() ? "utf-8" : listify(encoding).at(0);
  return Value::bytes(charset::encode(s.as_str(), codec.as_str(), errors.as_str()));
}

constexpr Filter kFilters[] = {
    {"capitalize(s)", use<recased<text::capitalize>>},
    {"center(value, width=80)",
     [](const Text& value, int64_t width) { return like(value.value, text::pad(value, width, text::Side::Both)); }},
    {"format(value, *args, **kwargs)", use<format>},
    {"indent(s, width=4, first=False, blank=False)", use<indent>},
    {"lower(s)", use<recased<text::lower>>},
    {"pprint(value)", [](const Value& value) { return pretty_print(value); }},
    {"replace(s, old, new, count=None)", use<replace>},
    {"string(value)", [](const Text& value) { return value.value; }},
    {"title(s)", use<title>},
    {"trim(value, chars=None)", use<trim_text>},
    {"truncate(s, length=255, killwords=False, end='...', leeway=None)", use<truncate>},
    {"upper(s)", use<recased<text::upper>>},
    {"wordcount(s)", [](const Text& s) { return Regex("\\w+").substitute(s, "").count; }},
    {"wordwrap(s, width=79, break_long_words=True, wrapstring=None, break_on_hyphens=True)", use<word_wrap>},

    {"check_whitelist_blacklist(value, whitelist=None, blacklist=None)", use<is_allowed>},
    {"contains_whitespace(text)", [](std::string_view text) { return Regex("\\s").search(text).has_value(); }},
    {"quote(txt)", [](const Value& word) { return shell::quote(word.truthy() ? word.as_str() : ""); }},
    {"regex_escape(value)", use<Regex::escape>},
    {"regex_match(txt, rgx, ignorecase=False, multiline=False)", use<regex_match>},
    {"regex_replace(txt, rgx, val, ignorecase=False, multiline=False)", use<regex_replace>},
    {"regex_search(txt, rgx, ignorecase=False, multiline=False)", use<regex_search>},
    {"skip(data)", [] { return ""; }},
    {"to_bytes(s, encoding=None, errors='strict')", use<to_bytes>},
    {"to_camelcase(snake_input, uppercamel=False)", use<to_camel_case>},
    {"to_snake_case(camel_input)", use<to_snake_case>},
};

}  // namespace

Regex compile_pattern(std::string_view pattern, bool ignore_case, bool multiline) {
  return Regex(pattern, (ignore_case ? Regex::kIgnoreCase : 0U) | (multiline ? Regex::kMultiline : 0U));
}

std::span<const Filter> text_filters() { return kFilters; }

}  // namespace brine::jinja
