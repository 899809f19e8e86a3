// The methods of str and bytes.
#include <algorithm>

#include "base/charset.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/utf8.h"
#include "value/format.h"
#include "value/methods.h"
#include "value/operators.h"
#include "value/order.h"
#include "value/text.h"

namespace brine {
namespace {

using text::like;
using text::Side;

List all_like(const Value& self, const Views& parts) {
  List items;
  items.reserve(parts.size());
  for (const std::string_view part : parts) items.push_back(like(self, part));
  return items;
}

template <std::string (*kConvert)(std::string_view)>
Value recased(const Value& self) {
  return like(self, kConvert(self.as_str()));
}

template <Side kSide>
Value stripped(const Value& self, const Value& characters) {
  const auto set = characters.is_none() ? std::nullopt : std::optional(characters.as_str());
  const std::string_view kept = text::strip(self.as_str(), kSide, set);
  return kept.size() == self.as_str().size() ? self : like(self, kept);
}

template <Side kSide>
Value padded(const Value& self, int64_t width, const Value& fill) {
  if (text::length(fill) != 1) fail(Fault::Type, "The fill character must be exactly one character long");
  return like(self, text::pad(self.as_str(), width, kSide, fill.as_str()));
}

Value zero_fill(const Value& self, int64_t width) {
  const std::string_view all = self.as_str();
  const int64_t sign = (all.starts_with('-') || all.starts_with('+')) && width > 0 ? 1 : 0;
  return like(self, std::string(all.substr(0, sign)) + text::pad(all.substr(sign), width - sign, Side::Left, "0"));
}

// self[start:end], or nullopt if it starts after it ends.
std::optional<std::string_view> window(const Value& self, const Value& start, const Value& end) {
  if (start.is_none() && end.is_none()) return self.as_str();
  const size_t size = text::length(self);
  const size_t first = op::clamp_index(start, size, 0), last = op::clamp_index(end, size, size);
  if (first > last || (start.is_int() && start.as_int() > static_cast<int64_t>(size))) return std::nullopt;
  return self.as_str().substr(0, text::offset_of(self, last)).substr(text::offset_of(self, first));
}

template <Side kFrom>
int64_t find(const Value& self, std::string_view part, const Value& start, const Value& end) {
  const std::optional<std::string_view> within = window(self, start, end);
  const size_t at = !within ? part.npos : kFrom == Side::Left ? within->find(part) : within->rfind(part);
  if (at == part.npos) return -1;
  const std::string_view before(self.as_str().begin(), within->begin() + at);
  return static_cast<int64_t>(self.is_bytes() ? before.size() : utf8::length(before));
}

template <Side kFrom>
int64_t index(const Value& self, std::string_view part, const Value& start, const Value& end) {
  const int64_t found = find<kFrom>(self, part, start, end);
  if (found < 0) fail(Fault::Value, "substring not found");
  return found;
}

size_t count(const Value& self, std::string_view part, const Value& start, const Value& end) {
  const std::optional<std::string_view> within = window(self, start, end);
  if (!within) return 0;
  return part.empty() ? utf8::length(*within) + 1 : split(*within, part).size() - 1;
}

template <Side kSide>
bool has_affix(const Value& self, const Value& affixes, const Value& start, const Value& end) {
  const std::optional<std::string_view> within = window(self, start, end);
  const auto fits = [&](const Value& affix) {
    return within && (kSide == Side::Left ? within->starts_with(affix.as_str()) : within->ends_with(affix.as_str()));
  };
  return affixes.is_tuple() ? std::ranges::any_of(affixes.as_list(), fits) : fits(affixes);
}

Value remove_prefix(const Value& self, std::string_view prefix) {
  return self.as_str().starts_with(prefix) ? like(self, self.as_str().substr(prefix.size())) : self;
}

Value remove_suffix(const Value& self, std::string_view suffix) {
  const std::string_view all = self.as_str();
  return all.ends_with(suffix) ? like(self, all.substr(0, all.size() - suffix.size())) : self;
}

template <Side kFrom>
Value partitioned(const Value& self, std::string_view separator) {
  if (separator.empty()) fail(Fault::Value, "empty separator");
  const std::string_view all = self.as_str();
  const size_t at = kFrom == Side::Left ? all.find(separator) : all.rfind(separator);
  if (at == all.npos)
    return Value::tuple(all_like(self, kFrom == Side::Left ? Views{all, "", ""} : Views{"", "", all}));
  return Value::tuple(all_like(self, {all.substr(0, at), separator, all.substr(at + separator.size())}));
}

Views words_of(std::string_view all) {
  Views words;
  while (!(all = text::strip(all, Side::Left)).empty()) {
    size_t size = 0;
    for (size_t next = 0; size < all.size() && !text::is_space(utf8::decode(all, next));) size = next;
    words.push_back(all.substr(0, size));
    all.remove_prefix(size);
  }
  return words;
}

List split_left(const Value& self, const Value& separator, int64_t most_splits) {
  const auto most = static_cast<size_t>(most_splits);
  if (!separator.is_none()) {
    if (separator.as_str().empty()) fail(Fault::Value, "empty separator");
    return all_like(self, split(self.as_str(), separator.as_str(), most));
  }
  Views words = words_of(self.as_str());
  if (most < words.size()) {
    words.resize(most + 1);
    words.back() = {words.back().begin(), self.as_str().end()};
  }
  return all_like(self, words);
}

List split_right(const Value& self, const Value& separator, int64_t most_splits) {
  auto most = static_cast<size_t>(most_splits);
  std::string_view rest = self.as_str();
  Views parts;
  if (separator.is_none()) {
    parts = words_of(rest);
    if (most < parts.size()) {
      parts.erase(parts.begin(), parts.end() - most_splits - 1);
      parts.front() = {rest.begin(), parts.front().end()};
    }
    return all_like(self, parts);
  }
  const std::string_view cut = separator.as_str();
  if (cut.empty()) fail(Fault::Value, "empty separator");
  for (size_t at = 0; most > 0 && (at = rest.rfind(cut)) != rest.npos; --most) {
    parts.push_back(std::exchange(rest, rest.substr(0, at)).substr(at + cut.size()));
  }
  parts.push_back(rest);
  std::ranges::reverse(parts);
  return all_like(self, parts);
}

Value join_items(const Value& self, const Value& iterable) {
  std::string joined;
  size_t position = 0;
  for (const Value& item : iterate(iterable)) {
    if (item.kind() != self.kind() && !self.is_markup()) {
      if (item.is_object()) item.as_object().check_defined();
      fail(Fault::Type, "sequence item {}: expected {} instance, {} found", position, self.type_name(),
           item.type_name());
    }
    if (position++ != 0) joined += self.as_str();
    joined += (self.is_markup() ? text::escape_html(item) : item).as_str();
    text::check_size(joined.size());
  }
  return like(self, joined);
}

Value replace(const Value& self, std::string_view from, const Value& to, int64_t limit) {
  return like(self,
              text::replace(self.as_str(), from, (self.is_markup() ? text::escape_html(to) : to).as_str(), limit));
}

Value expand_tabs(const Value& self, int64_t tab_size) {
  std::string out;
  int64_t column = 0;
  for (const char c : self.as_str()) {
    if (c == '\t') {
      if (tab_size > 0) out += text::repeat(" ", tab_size - column % tab_size);
      column = 0;
    } else {
      out += c;
      column = c == '\n' || c == '\r' ? 0 : column + ((c & 0xC0) != 0x80 ? 1 : 0);
    }
  }
  return like(self, out);
}

bool is_decimal(char32_t c) { return text::category(c) == "Nd"; }
bool is_digit(char32_t c) { return is_decimal(c) || c == U'²' || c == U'³' || c == U'¹'; }
bool is_numeric(char32_t c) { return text::category(c)[0] == 'N'; }
bool is_alphanumeric(char32_t c) { return text::is_letter(c) || is_numeric(c); }
bool is_word_character(char32_t c) { return text::is_letter(c) || is_decimal(c) || c == '_'; }

template <bool (*kTest)(char32_t)>
bool consists_of(std::string_view self) {
  for (size_t at = 0; at < self.size();) {
    if (!kTest(utf8::decode(self, at))) return false;
  }
  return !self.empty();
}

bool is_identifier(std::string_view self) {
  size_t at = 0;
  return consists_of<is_word_character>(self) && !is_decimal(utf8::decode(self, at));
}

constexpr Method kTextMethods[] = {
    {"capitalize(self)", use<recased<text::capitalize>>},
    {"center(self, width, fillchar=' ')", use<padded<Side::Both>>},
    {"count(self, sub, start=None, end=None)", use<count>},
    {"endswith(self, suffix, start=None, end=None)", use<has_affix<Side::Right>>},
    {"expandtabs(self, tabsize=8)", use<expand_tabs>},
    {"find(self, sub, start=None, end=None)", use<find<Side::Left>>},
    {"index(self, sub, start=None, end=None)", use<index<Side::Left>>},
    {"isalnum(self)", use<consists_of<is_alphanumeric>>},
    {"isalpha(self)", use<consists_of<text::is_letter>>},
    {"isascii(self)", use<utf8::is_ascii>},
    {"isdigit(self)", use<consists_of<is_digit>>},
    {"islower(self)", [](std::string_view self) { return text::is_lower(self); }},
    {"isspace(self)", use<consists_of<text::is_space>>},
    {"istitle(self)", [](std::string_view self) { return self == text::title(self) && self != text::lower(self); }},
    {"isupper(self)", [](std::string_view self) { return text::is_upper(self); }},
    {"join(self, iterable)", use<join_items>},
    {"ljust(self, width, fillchar=' ')", use<padded<Side::Right>>},
    {"lower(self)", use<recased<text::lower>>},
    {"lstrip(self, chars=None)", use<stripped<Side::Left>>},
    {"partition(self, sep)", use<partitioned<Side::Left>>},
    {"removeprefix(self, prefix)", use<remove_prefix>},
    {"removesuffix(self, suffix)", use<remove_suffix>},
    {"replace(self, old, new, count=-1)", use<replace>},
    {"rfind(self, sub, start=None, end=None)", use<find<Side::Right>>},
    {"rindex(self, sub, start=None, end=None)", use<index<Side::Right>>},
    {"rjust(self, width, fillchar=' ')", use<padded<Side::Left>>},
    {"rpartition(self, sep)", use<partitioned<Side::Right>>},
    {"rsplit(self, sep=None, maxsplit=-1)", use<split_right>},
    {"rstrip(self, chars=None)", use<stripped<Side::Right>>},
    {"split(self, sep=None, maxsplit=-1)", use<split_left>},
    {"splitlines(self, keepends=False)",
     [](const Value& self, bool keep_ends) { return all_like(self, text::lines(self.as_str(), keep_ends)); }},
    {"startswith(self, prefix, start=None, end=None)", use<has_affix<Side::Left>>},
    {"strip(self, chars=None)", use<stripped<Side::Both>>},
    {"swapcase(self)", use<recased<text::swap_case>>},
    {"title(self)", use<recased<text::title>>},
    {"upper(self)", use<recased<text::upper>>},
    {"zfill(self, width)", use<zero_fill>},
};

Value code_point_of(const Value& character) {
  if (!character.is_str()) return character;
  if (text::length(character) != 1) fail(Fault::Value, "string keys in translate table must be of length 1");
  size_t at = 0;
  return static_cast<uint32_t>(utf8::decode(character.as_str(), at));
}

Dict make_translation(const Value& /*self*/, const Value& from, const Value& to, const Value& deleted) {
  Dict table;
  if (to.is_none()) {
    for (const auto& [key, value] : from.as_dict()) table.set(code_point_of(key), value);
    return table;
  }
  const List keys = iterate(from), values = iterate(to);
  if (keys.size() != values.size()) fail(Fault::Value, "the first two maketrans arguments must have equal length");
  for (size_t i = 0; i < keys.size(); ++i) table.set(code_point_of(keys[i]), code_point_of(values[i]));
  for (const Value& key : iterate(deleted)) table.set(code_point_of(key), {});
  return table;
}

std::string translate(const Value& self, const Value& table) {
  std::string out;
  for (const Value& character : iterate(self)) {
    const Value mapped = op::subscript(table, code_point_of(character)).value_or(character);
    if (!mapped.is_none()) out += (mapped.is_int() ? percent_format("%c", mapped) : mapped).as_str();
  }
  return out;
}

Value encode(std::string_view self, std::string_view encoding, std::string_view errors) {
  return Value::bytes(charset::encode(self, encoding, errors));
}

constexpr Method kStrMethods[] = {
    {"casefold(self)", [](std::string_view self) { return text::lower(text::upper(self)); }},
    {"encode(self, encoding='utf-8', errors='strict')", use<encode>},
    {"format(self, *args, **kwargs)",
     [](std::string_view self, const Call& call) { return brace_format(self, call.rest(), call.extra()); }},
    {"format_map(self, mapping)",
     [](std::string_view self, const Dict& names) { return brace_format(self, {}, names); }},
    {"isdecimal(self)", use<consists_of<is_decimal>>},
    {"isidentifier(self)", use<is_identifier>},
    {"isnumeric(self)", use<consists_of<is_numeric>>},
    {"isprintable(self)", [](std::string_view self) { return self.empty() || consists_of<utf8::is_printable>(self); }},
    {"maketrans(self, x, y=None, z='')", use<make_translation>},
    {"translate(self, table)", use<translate>},
};

std::string to_hex(std::string_view self, std::string_view separator) {
  Strings pairs;
  for (const char& byte : self) pairs.push_back(hex_encode({&byte, 1}));
  return join(pairs, separator);
}

std::string decode(std::string_view self, std::string_view encoding, std::string_view errors) {
  const bool is_utf8 = replace_all(ascii_lower(encoding), "-", "") == "utf8";
  if (!is_utf8 || (errors != "replace" && errors != "ignore")) return charset::decode(self, encoding);
  return replace_all(utf8::replace_invalid(self), "\uFFFD", errors == "ignore" ? "" : "\uFFFD");
}

constexpr Method kBytesMethods[] = {
    {"decode(self, encoding='utf-8', errors='strict')", use<decode>},
    {"hex(self, sep='')", use<to_hex>},
};

}  // namespace

std::span<const Method> text_methods() { return kTextMethods; }
std::span<const Method> str_only_methods() { return kStrMethods; }
std::span<const Method> bytes_only_methods() { return kBytesMethods; }

}  // namespace brine
