#include "codec/ini.h"

#include "base/regex.h"
#include "codec/options.h"
#include "value/order.h"

namespace brine::ini {
namespace {

struct Dialect {
  explicit Dialect(const Dict& options)
      : delimiters(to_strings(options.get("delimiters", List{"=", ":"}))),
        comment_prefixes(to_strings(options.get("comment_prefixes", List{"#", ";"}))),
        default_section(str(options.get("default_section", "DEFAULT"))),
        defaults(options.get("defaults").truthy() ? options.get("defaults").as_dict() : Dict()),
        allow_no_value(options.get("allow_no_value").truthy()),
        strict(options.get("strict", true).truthy()),
        interpolate(!options.get("interpolation", true).is_none()) {
    allow_options(
        "configparser", options,
        {"defaults", "delimiters", "comment_prefixes", "default_section", "allow_no_value", "strict", "interpolation"});
    if (delimiters.empty()) fail(Fault::Value, "The configparser serializer needs a delimiter");
  }

  bool is_comment(std::string_view line) const {
    return std::any_of(comment_prefixes.begin(), comment_prefixes.end(),
                       [&](const std::string& prefix) { return line.starts_with(prefix); });
  }

  // The option `defaults`, then the default section.
  Dict all_defaults(const Value& section) const {
    Dict all;
    for (const auto& [key, value] : defaults) all.set(ascii_lower(str(key)), str(value));
    if (section.truthy()) all.update(section.as_dict());
    return all;
  }

  // At whichever delimiter comes first.
  Partition cut(std::string_view line) const {
    Partition first{line, {}, false};
    for (const std::string& delimiter : delimiters) {
      const Partition here = partition(line, delimiter);
      if (here.before.size() < first.before.size()) first = here;
    }
    return first;
  }

  Strings delimiters, comment_prefixes;
  std::string default_section;
  Dict defaults;
  bool allow_no_value, strict, interpolate;
};

class Reader {
 public:
  explicit Reader(const Dialect& dialect) : dialect_(dialect) {}

  Dict read(std::string_view text) {
    for (const std::string_view line : split_lines(text)) {
      ++line_number_;
      const std::string_view words = trim(line);
      const size_t indent = line.size() - trim_left(line).size();
      if (dialect_.is_comment(words)) continue;
      if (value_ && (words.empty() || indent > indent_)) {
        value_->append("\n").append(words);
      } else if (!words.empty()) {
        store_value();
        indent_ = indent;
        start_entry(words);
      }
    }
    store_value();
    return std::move(sections_);
  }

 private:
  void start_entry(std::string_view words) {
    if (const size_t end = words.rfind(']'); words.starts_with('[') && end != std::string_view::npos) {
      const std::string_view name = words.substr(1, end - 1);
      if (dialect_.strict && sections_.contains(name) && name != dialect_.default_section) refuse("repeats a section");
      section_ = sections_.ensure(name, Dict());
      return;
    }
    const Partition entry = dialect_.cut(words);
    key_ = ascii_lower(trim(entry.before));
    if (section_.is_none()) refuse("comes before any section header");
    if (key_.empty() || (!entry.found && !dialect_.allow_no_value)) refuse("is not a key with a value");
    if (dialect_.strict && section_.as_dict().contains(key_)) refuse("repeats a key");
    section_.as_dict().set(key_, nullptr);
    if (entry.found) value_ = trim(entry.after);
  }

  void store_value() {
    if (value_) section_.as_dict().set(key_, trim_right(*value_));
    value_.reset();
  }

  [[noreturn]] void refuse(std::string_view why) const { fail(Fault::Render, "Line {} {}", line_number_, why); }

  const Dialect& dialect_;
  Dict sections_;
  Value section_;
  std::string key_;
  std::optional<std::string> value_;  // Open while further lines may continue it.
  size_t indent_ = 0;
  size_t line_number_ = 0;
};

void append_interpolated(std::string& out, std::string_view text, const Dict& section, int depth) {
  constexpr int kMostDepth = 10;
  constexpr size_t kMostBytes = 1 << 24;
  if (depth > kMostDepth || out.size() > kMostBytes) fail(Fault::Render, "%(key)s references do not end");
  size_t copied = 0;
  Regex(R"(%(?:%|\(([^)]+)\)s)?)").for_each(text, [&](const Regex::Match& match) {
    out += text.substr(copied, match.begin - copied);
    copied = match.end;
    if (match.group(0) == "%%") {
      out += '%';
      return true;
    }
    const Value referred = section.get(ascii_lower(match.group(1)));
    if (!referred.is_str()) fail(Fault::Render, "'{}' must be '%%' or name a key of its section", match.group(0));
    append_interpolated(out, referred.as_str(), section, depth + 1);
    return true;
  });
  out += text.substr(copied);
}

void append_section(std::string& out, std::string_view name, const Value& keys, const Dialect& dialect) {
  if (!keys.is_dict()) fail(Fault::Type, "The configparser section '{}' must be a dictionary", name);
  Dict folded;
  for (const auto& [key, value] : keys.as_dict()) folded.set(ascii_lower(str(key)), value);
  out += fmt::format("[{}]\n", name);
  for (const auto& [key, value] : folded) {
    if (value.is_none() && !dialect.allow_no_value) fail(Fault::Type, "'{}' in section '{}' has no value", key, name);
    out += key.as_str();
    if (!value.is_none()) out += fmt::format(" {} {}", dialect.delimiters[0], replace_all(str(value), "\n", "\n\t"));
    out += '\n';
  }
  out += '\n';
}

}  // namespace

Value load(std::string_view text, const Dict& options) {
  const Dialect dialect(options);
  Dict sections = Reader(dialect).read(text);
  const Dict defaults = dialect.all_defaults(sections.take(dialect.default_section).value_or(Value()));
  for (auto& [name, section] : sections) {
    Dict raw = defaults;
    raw.update(section.as_dict());
    section = raw;
    for (auto& [key, value] : section.as_dict()) {
      if (!dialect.interpolate || value.is_none() || !contains(value.as_str(), "%")) continue;
      std::string filled;
      append_interpolated(filled, value.as_str(), raw, 0);
      value = filled;
    }
  }
  return sections;
}

std::string dump(const Value& sections, const Dict& options) {
  const Dialect dialect(options);
  if (!sections.is_dict()) {
    fail(Fault::Type, "configparser can only serialize dictionaries, not {}", sections.type_name());
  }
  std::string out;
  const Value defaults = dialect.all_defaults(sections.as_dict().get(dialect.default_section));
  if (defaults.truthy()) append_section(out, dialect.default_section, defaults, dialect);
  for (const auto& [name, keys] : sections.as_dict()) {
    if (name != dialect.default_section) append_section(out, str(name), keys, dialect);
  }
  return out;
}

}  // namespace brine::ini
