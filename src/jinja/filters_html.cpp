// Filters for HTML, XML and URLs.
#include <algorithm>
#include <cctype>

#include "base/regex.h"
#include "base/utf8.h"
#include "host/url.h"
#include "jinja/builtins.h"
#include "jinja/objects.h"
#include "value/methods.h"
#include "value/order.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

std::string escaped(const Value& value) { return str(text::escape_html(value)); }

Value markup_if_escaping(std::string_view html, const TemplateCall& call) {
  return call.autoescape() ? Value::markup(html) : Value(html);
}

std::optional<int64_t> entity_code(std::string_view name) {
  constexpr std::pair<std::string_view, char32_t> kNamed[] = {
      {"amp", '&'},    {"lt", '<'},     {"gt", '>'},      {"quot", '"'},   {"apos", '\''},
      {"nbsp", 0xA0},  {"copy", U'©'},  {"reg", U'®'},    {"laquo", U'«'}, {"raquo", U'»'},
      {"ndash", U'–'}, {"mdash", U'—'}, {"hellip", U'…'}, {"euro", U'€'}};
  if (name.starts_with("#x") || name.starts_with("#X")) return parse_int(name.substr(2), 16);
  if (name.starts_with('#')) return parse_int(name.substr(1));
  const auto* found = std::ranges::find(kNamed, name, [](const auto& entity) { return entity.first; });
  return found == std::end(kNamed) ? std::nullopt : std::optional<int64_t>(found->second);
}

std::string strip_tags(const Text& value) {
  const std::string bare = Regex("<!--.*?-->|<[^>]*>", Regex::kDotAll).substitute(value, "").text;
  const std::string spaced = join(split_words(bare), " ");
  std::string out;
  size_t copied = 0;
  Regex("&(#?\\w+);").for_each(spaced, [&](const Regex::Match& entity) {
    if (const std::optional<int64_t> code = entity_code(entity.group(1)); code > 0 && code <= 0x10FFFF) {
      out.append(spaced, copied, entity.begin - copied);
      utf8::append(out, *code);
      copied = entity.end;
    }
    return true;
  });
  return out.append(spaced, copied);
}

std::string url_quote(const Value& value, bool in_query) {
  const std::string encoded =
      percent_encode(value.is_bytes() ? std::string(value.as_str()) : str(value), in_query ? "" : "/");
  return in_query ? replace_all(encoded, "%20", "+") : encoded;
}

std::string url_encode(const Value& value) {
  if (value.kind() <= Kind::Bytes) return url_quote(value, false);
  Strings fields;
  for (const Value& item : value.is_dict() ? pairs_of(value.as_dict()) : iterate(value)) {
    const List pair = iterate(item);
    if (pair.size() != 2) fail(Fault::Value, "urlencode takes pairs of key and value, not {}", repr(item));
    fields.push_back(url_quote(pair[0], true) + '=' + url_quote(pair[1], true));
  }
  return join(fields, "&");
}

Value xml_attributes(const Dict& attributes, bool leading_space, const TemplateCall& call) {
  std::string out;
  for (const auto& [key, value] : attributes) {
    if (value.is_none() || is_undefined(value)) continue;
    if (key.as_str().find_first_of(" \t\n\r\f\v/>=") != std::string_view::npos) {
      fail(Fault::Value, "Invalid character in attribute name: {}", repr(key));
    }
    out += fmt::format("{}{}=\"{}\"", leading_space || !out.empty() ? " " : "", escaped(key), escaped(value));
  }
  return markup_if_escaping(out, call);
}

// Turns the addresses in escaped text into links.
struct Linker {
  std::string link(std::string_view word) const {
    constexpr std::string_view kEmail = R"((?:mailto:)?((?!www\.)[^\s:@]+@\w[\w.-]*\.\w+))";
    constexpr std::string_view kWebAddress =
        R"((?:(https?://)(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]+\]|(?:[\w%-]+\.)*[a-z][\w%-]+))"
        R"(|www\.(?:[\w%-]+\.)*[a-z][\w%-]+|(?:[\w%-]{2,63}\.)+(?:com|net|int|edu|gov|org|info|mil)))"
        R"((?::\d{1,5})?(?:[/?#]\S*)?)";
    if (const auto web = Regex(kWebAddress, Regex::kIgnoreCase).full_match(word)) {
      const std::string_view shown = word.substr(0, utf8::offset_of(word, most_shown));
      return fmt::format("<a href=\"{}{}\"{}>{}{}</a>", web->groups[1] ? "" : "https://", word, attributes, shown,
                         shown == word ? "" : "...");
    }
    if (const auto email = Regex(kEmail).full_match(word))
      return fmt::format("<a href=\"mailto:{0}\">{0}</a>", email->group(1));
    const bool has_scheme =
        std::ranges::any_of(schemes, [&](const auto& scheme) { return word.starts_with(scheme) && word != scheme; });
    return has_scheme ? fmt::format("<a href=\"{0}\"{1}>{0}</a>", word, attributes) : std::string(word);
  }

  std::string link_all(std::string_view html) const {
    std::string out;
    // Punctuation around a word is not part of it, except for brackets that pair up inside.
    const Regex words(R"((\s*(?:\(|&lt;)*)((?:\([^\s()]*\)|\S)*?)((?:[).,]|&gt;)*)(?!\S))");
    words.for_each(html, [&](const Regex::Match& word) {
      out.append(word.group(1)).append(link(word.group(2))).append(word.group(3));
      return true;
    });
    return out;
  }

  size_t most_shown;
  std::string attributes;
  Strings schemes;
};

Value urlize(const Value& value, const Value& limit, bool no_follow, const Value& target, const Value& rel,
             const Value& schemes, const TemplateCall& call) {
  const std::string given = (rel.truthy() ? str(rel) : "") + (no_follow ? " nofollow noopener" : " noopener");
  Views relations = split_words(given);
  std::ranges::sort(relations);
  relations.erase(std::unique(relations.begin(), relations.end()), relations.end());
  std::string attributes = fmt::format(" rel=\"{}\"", escaped(join(relations, " ")));
  if (target.truthy()) attributes += fmt::format(" target=\"{}\"", escaped(target));
  const Linker linker{limit.is_none() ? SIZE_MAX : limit.as_int(), attributes, to_strings(schemes)};
  return markup_if_escaping(linker.link_all(escaped(value)), call);
}

std::string xml_text(const Value& value) {
  return replace_all(replace_all(escaped(str(value)), "&#39;", "'"), "&#34;", "&quot;");
}

// A list repeats the element. In a dict, containers are children and the rest attributes.
void write_element(std::string& out, const Value& tag, const Value& content, int depth) {
  if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded");
  if (content.is_list()) {
    for (const Value& item : content.as_list()) write_element(out, tag, item, depth + (item.is_list() ? 1 : 0));
    return;
  }
  if (content.is_none()) fail(Fault::TemplateRuntime, "Value is not a dict or list. Cannot render as XML");
  out.append(depth, ' ').append("<").append(tag.as_str());
  std::string inside = content.is_dict() ? "" : xml_text(content);
  if (content.is_dict()) {
    for (const auto& [key, value] : content.as_dict()) {
      if (value.is_dict() || value.is_list()) {
        write_element(inside, key, value, depth + 1);
      } else {
        out += fmt::format(" {}=\"{}\"", key, xml_text(value));
      }
    }
    if (!inside.empty()) inside = '\n' + inside + std::string(depth, ' ');
  }
  out += inside.empty() ? "/>\n" : fmt::format(">{}</{}>\n", inside, tag);
}

Value to_xml(const Value& value) {
  check_defined(value);
  if (!value.is_dict() || value.as_dict().size() != 1 || value.as_dict().begin()->value.is_list()) {
    fail(Fault::TemplateRuntime, "Cannot render as XML: the value must be a dict with one key, for the root element");
  }
  std::string out = "<?xml version=\"1.0\" ?>\n";
  write_element(out, value.as_dict().begin()->key, value.as_dict().begin()->value, 0);
  return Value::markup(out);
}

constexpr Filter kFilters[] = {
    {"e(s)", use<text::escape_html>},
    {"escape(s)", use<text::escape_html>},
    {"forceescape(value)", [](const Value& value) { return text::escape_html(str(value)); }},
    {"safe(value)", [](const Text& value) { return Value::markup(value); }},
    {"striptags(value)", use<strip_tags>},
    {"urlencode(value)", use<url_encode>},
    {"urlize(value, trim_url_limit=None, nofollow=False, target=None, rel=None, extra_schemes=None)", use<urlize>},
    {"xmlattr(d, autospace=True)", use<xml_attributes>},

    {"xml(value)", use<to_xml>},
};

}  // namespace

std::span<const Filter> html_filters() { return kFilters; }

}  // namespace brine::jinja
