#include "modules/ini/document.h"

#include <algorithm>

#include "base/charset.h"
#include "base/regex.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/one_line.h"
#include "modules/setting.h"
#include "value/order.h"

namespace brine::ini {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

size_t indent_of(std::string_view line) { return line.size() - trim_left(line, " \t").size(); }

// The name in "[name]", which a comment may follow.
std::optional<std::string_view> heading_on(std::string_view line) {
  if (!line.starts_with('[')) return std::nullopt;
  for (size_t end = line.find(']', 2); end != line.npos; end = line.find(']', end + 1)) {
    const std::string_view rest = trim(line.substr(end + 1));
    if (rest.empty() || rest.starts_with('#') || rest.starts_with(';')) return line.substr(1, end - 1);
  }
  return std::nullopt;
}

// A value may go on over further lines only if they are indented, or they would be read as options.
void check_continuation(const std::string& key, const std::string& value) {
  if (Regex(R"(\r|\n(?![ \t]+[^\s\[]))").search(value))
    Args::reject("sections", fmt::format("The further lines of the value of '{}' must be indented", key));
}

}  // namespace

Dict sections_in(const Args& args) {
  const Value& sections = args["sections"];
  if (!sections.truthy()) return {};
  return sections.is_dict() ? sections.as_dict() : repack_dictlist(sections, "sections");
}

Document::Document(const Args& args, std::string_view path_parameter)
    : Document(args.text(path_parameter), {std::string(trim(one_line("separator", args.text("separator")))),
                                           args.optional_text("encoding"), setting(args, "no_spaces").truthy()}) {}

Document::Document(std::string path, Format format) : path_(std::move(path)), format_(std::move(format)) {
  if (!host::exists(path_)) return;
  original_ = format_.encoding ? charset::decode(host::read_file(path_), *format_.encoding) : host::read_file(path_);
  if (original_.starts_with(kByteOrderMark)) byte_order_mark_ = kByteOrderMark;
  if (contains(original_, "\r\n")) newline_ = "\r\n";
  parse(std::string_view(original_).substr(byte_order_mark_.size()));
}

std::optional<std::pair<std::string_view, std::string_view>> Document::option_on(std::string_view line) const {
  line = trim(line);
  const size_t cut = format_.separator.empty() ? line.find_first_of(" \t") : line.find(format_.separator, 1);
  if (cut == std::string_view::npos) return std::nullopt;
  return std::pair(trim(line.substr(0, cut)), trim(line.substr(cut + format_.separator.size())));
}

void Document::parse(std::string_view text) {
  const auto raw_lines = split_lines(text, true);
  lines_.reserve(raw_lines.size());
  Section section;
  for (const std::string_view raw : raw_lines) {
    const std::string_view body = trim(raw);
    Line line{std::string(raw), section};
    if (body.empty()) {
      line.kind = Line::Kind::Blank;
    } else if (const auto heading = heading_on(body)) {
      line.section = section = *heading;
      line.kind = Line::Kind::Heading;
    } else if (body.starts_with('#') || body.starts_with(';')) {
      line.kind = Line::Kind::Other;
    } else if (!lines_.empty() && lines_.back().kind == Line::Kind::Option &&
               indent_of(raw) > indent_of(lines_.back().text)) {
      lines_.back().text += raw;
      lines_.back().value.append("\n").append(trim_right(raw));
      continue;
    } else if (const auto option = option_on(body)) {
      line.kind = Line::Kind::Option;
      std::tie(line.key, line.value) = *option;
    }
    lines_.push_back(std::move(line));
  }
}

Dict Document::contents() const {
  Dict all;
  for (const Line& line : lines_) {
    if (line.kind == Line::Kind::Heading && !all.get(*line.section).is_dict()) all.set(line.section, Dict());
    if (line.kind == Line::Kind::Option)
      (line.section ? all.find(*line.section)->as_dict() : all).set(line.key, line.value);
  }
  return all;
}

std::optional<Dict> Document::options_in(const Section& section) const {
  std::optional<Dict> options = section ? std::nullopt : std::optional(Dict());
  for (const Line& line : lines_) {
    if (line.section != section) continue;
    if (!options) options.emplace();
    if (line.kind == Line::Kind::Option) options->set(line.key, line.value);
  }
  return options;
}

// Before the blank lines that part it from the next.
size_t Document::end_of(const Section& section) const {
  size_t end = lines_.size();
  while (end > 0 && (lines_[end - 1].section != section || lines_[end - 1].kind == Line::Kind::Blank)) --end;
  return end;
}

void Document::insert(size_t position, Line line) {
  if (position > 0 && !lines_[position - 1].text.ends_with('\n')) lines_[position - 1].text += newline_;
  lines_.insert(lines_.begin() + static_cast<ptrdiff_t>(position), std::move(line));
}

Value Document::set(const Section& section, const std::string& key, const std::string& value) {
  const std::string body(trim_left(trim_right(value), " \t"));
  check_continuation(one_line("sections", key), body);
  Line *current = nullptr, *commented = nullptr;
  std::string indent;
  for (Line& line : lines_) {
    if (line.section != section) continue;
    if (line.kind == Line::Kind::Option && !current) indent = line.text.substr(0, indent_of(line.text));
    if (line.kind == Line::Kind::Option && line.key == key) current = &line;
    const auto disabled = line.text.starts_with('#') ? option_on(trim_left(line.text, "#")) : std::nullopt;
    if (!commented && disabled && disabled->first == key) commented = &line;
  }
  if (current && current->value == body) return {};
  const Dict change{{"before", current ? Value(current->value) : Value()}, {"after", value}};
  const std::string glue = format_.separator.empty() ? " "
                           : format_.is_tight        ? format_.separator
                                                     : " " + format_.separator + " ";
  Line line{indent + key + glue + replace_all(body, "\n", newline_) + newline_, section, Line::Kind::Option, key, body};
  if (Line* place = current ? current : commented) {
    *place = std::move(line);
  } else {
    insert(end_of(section), std::move(line));
  }
  return change;
}

Dict Document::update(const Dict& wanted) {
  Dict changes;
  for (const auto& [key, value] : wanted) {
    if (value.is_dict()) continue;
    if (const Value change = set(std::nullopt, str(key), str(value)); change.truthy()) changes.set(key, change);
  }
  for (const auto& [name, options] : wanted) {
    if (!options.is_dict()) continue;
    const std::string section = one_line("sections", str(name));
    const bool is_new = !options_in(section);
    if (is_new && !lines_.empty() && lines_.back().kind != Line::Kind::Blank)
      insert(lines_.size(), {newline_, lines_.back().section, Line::Kind::Blank});
    if (is_new) insert(lines_.size(), {"[" + section + "]" + newline_, section, Line::Kind::Heading});
    Dict within;
    for (const auto& [key, value] : options.as_dict()) {
      if (value.is_dict())
        Args::reject("sections", fmt::format("Section '{}' cannot hold the section '{}'", name, key));
      if (const Value change = set(section, str(key), str(value)); change.truthy()) within.set(key, change);
    }
    if (is_new) within = {{"before", Value()}, {"after", options_in(section)}};
    if (!within.empty()) changes.set(name, within);
  }
  return changes;
}

Value Document::remove(const Section& section, const std::string& key) {
  Value old = options_in(section).value_or(Dict()).get(key);
  std::erase_if(lines_, [&](const Line& line) {
    return line.section == section && line.kind == Line::Kind::Option && line.key == key;
  });
  return old;
}

Value Document::remove_section(const std::string& name) {
  Value old = options_in(name);
  const bool was_last = !lines_.empty() && lines_.back().section == name;
  std::erase_if(lines_, [&](const Line& line) { return line.section == name; });
  while (was_last && !lines_.empty() && lines_.back().kind == Line::Kind::Blank) lines_.pop_back();
  return old;
}

Strings Document::comments_in(const std::string& section) const {
  Strings comments;
  for (const Line& line : lines_) {
    if (line.section == section && line.text.starts_with('#')) comments.emplace_back(trim(line.text, "# \t\r\n"));
  }
  return comments;
}

void Document::set_comments(const std::string& section, const Strings& comments) {
  if (comments == comments_in(section)) return;
  std::erase_if(lines_, [&](const Line& line) { return line.section == section && line.text.starts_with('#'); });
  for (const std::string& comment : comments)
    insert(end_of(section), {"# " + one_line("comments", comment) + newline_, section});
}

std::string Document::text() const {
  std::string all = byte_order_mark_;
  for (const Line& line : lines_) all += line.text;
  return all;
}

void Document::save() const {
  const std::string edited = text();
  try {
    if (edited != original_)
      host::write_file(path_, format_.encoding ? charset::encode(edited, *format_.encoding) : edited);
  } catch (const Error& error) {
    fail(Fault::Command, "Unable to write file '{}'. Exception: {}", path_, error.message());
  }
}

}  // namespace brine::ini
