#include "modules/ini/document.h"

#include <algorithm>

#include "base/charset.h"
#include "base/regex.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/indexed_text.h"
#include "modules/one_line.h"
#include "modules/setting.h"
#include "modules/words.h"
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

Document::Format format_in(const Args& args) {
  return {std::string(trim(one_line("separator", args.text("separator")))), args.optional_text("encoding"),
          setting(args, "no_spaces").truthy()};
}

std::string read(const std::string& path, const Document::Format& format) {
  if (!host::exists(path)) return "";
  return format.encoding ? charset::decode(host::read_file(path), *format.encoding) : host::read_file(path);
}

// In an index of the file. A heading has no option.
std::string key_for(const Document::Section& section, std::string_view option = {}) {
  return fmt::format("{}\n{}", section.value_or(""), option);
}

}  // namespace

Dict sections_in(const Args& args) {
  const Value& sections = args["sections"];
  if (!sections.truthy()) return {};
  return sections.is_dict() ? sections.as_dict() : repack_dictlist(sections, "sections");
}

Document::Document(const Args& args, std::string_view path_parameter)
    : Document(args.text(path_parameter), format_in(args)) {}

Document::Document(const std::string& path, const Format& format) : Document(path, format, read(path, format)) {}

Document::Document(std::string path, Format format, std::string text)
    : path_(std::move(path)), format_(std::move(format)), original_(std::move(text)) {
  if (original_.starts_with(kByteOrderMark)) byte_order_mark_ = kByteOrderMark;
  if (contains(original_, "\r\n")) newline_ = "\r\n";
  start_block(std::nullopt);
  for (const std::string_view raw : split_lines(std::string_view(original_).substr(byte_order_mark_.size()), true)) {
    const std::string_view body = trim(raw);
    Line* const last = blocks_.back().lines.empty() ? nullptr : &blocks_.back().lines.back();
    Line line{std::string(raw)};
    if (body.empty()) {
      line.kind = Line::Kind::Blank;
    } else if (const auto heading = heading_on(body)) {
      start_block(std::string(*heading));
      line.kind = Line::Kind::Heading;
    } else if (body.starts_with('#') || body.starts_with(';')) {
      line.kind = Line::Kind::Other;
    } else if (last && last->kind == Line::Kind::Option && indent_of(raw) > indent_of(last->text)) {
      last->text += raw;
      last->value.append("\n").append(trim_right(raw));
      continue;
    } else if (const auto option = option_on(body)) {
      line.kind = Line::Kind::Option;
      std::tie(line.key, line.value) = *option;
    }
    add({blocks_.size() - 1, blocks_.back().lines.size()}, std::move(line));
  }
}

Document Document::excerpt(const Context& context, const Args& args, std::string_view path_parameter,
                           const Dict& names) {
  const std::string path = args.text(path_parameter);
  const Format format = format_in(args);
  Strings keys;
  for (const auto& [name, options] : names) {
    const Section section = name.truthy() ? std::optional(str(name)) : std::nullopt;
    keys += {key_for(str(name)), key_for(std::nullopt, str(name))};
    for (const Value& option : options.is_dict() || options.is_sequence() ? iterate(options) : List())
      keys += {key_for(str(name), str(option)), key_for(section, str(option))};
  }
  const auto index = [&](std::string_view text, const IndexedText::Add& add) {
    const Document whole(path, format, std::string(text));
    text.remove_prefix(whole.byte_order_mark_.size());
    for (const Block& block : whole.blocks_) {
      for (const Line& line : block.lines) {
        if (line.kind == Line::Kind::Heading || line.kind == Line::Kind::Option)
          add(key_for(block.section, line.key), text.substr(0, line.text.size()));
        text.remove_prefix(line.text.size());
      }
    }
  };
  const auto file = indexed_file(context, fmt::format("ini {} {}", format.encoding.value_or(""), format.separator),
                                 path, [&] { return read(path, format); });
  // The blank lines keep an indented option from continuing the one before it.
  return {"", format, join(file->pieces(keys, index), "\n")};
}

void Document::start_block(const Section& section) {
  sections_[section].blocks.push_back(blocks_.size());
  blocks_.push_back({section});
}

void Document::add(Place place, Line line) {
  Block& block = blocks_[place.first];
  if (line.kind == Line::Kind::Option) sections_.at(block.section).options[line.key].push_back(place);
  if (const auto option = line.text.starts_with('#') ? option_on(trim_left(line.text, "#")) : std::nullopt)
    sections_.at(block.section).commented.emplace(option->first, place);
  block.lines.insert(block.lines.begin() + static_cast<ptrdiff_t>(place.second), std::move(line));
}

std::optional<std::pair<std::string_view, std::string_view>> Document::option_on(std::string_view line) const {
  line = trim(line);
  const size_t cut = format_.separator.empty() ? line.find_first_of(" \t") : line.find(format_.separator, 1);
  if (cut == std::string_view::npos) return std::nullopt;
  return std::pair(trim(line.substr(0, cut)), trim(line.substr(cut + format_.separator.size())));
}

Dict Document::contents() const {
  Dict all;
  for (const auto& [section, lines] : blocks_) {
    for (const Line& line : lines) {
      if (line.kind == Line::Kind::Heading && !all.get(*section).is_dict()) all.set(section, Dict());
      if (line.kind == Line::Kind::Option) (section ? all.find(*section)->as_dict() : all).set(line.key, line.value);
    }
  }
  return all;
}

std::optional<Dict> Document::options_in(const Section& section) const {
  if (!sections_.contains(section)) return std::nullopt;
  Dict options;
  for (const size_t block : sections_.at(section).blocks) {
    for (const Line& line : blocks_[block].lines) {
      if (line.kind == Line::Kind::Option) options.set(line.key, line.value);
    }
  }
  return options;
}

Value Document::option(const Section& section, const std::string& key) const {
  if (!sections_.contains(section) || !sections_.at(section).options.contains(key)) return {};
  return line_at(sections_.at(section).options.at(key).back()).value;
}

std::optional<Document::Place> Document::last_in(const Section& section, bool (*passes)(const Line&)) const {
  const std::vector<size_t>& blocks = sections_.at(section).blocks;
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    for (size_t line = blocks_[*block].lines.size(); line-- > 0;) {
      if (passes(blocks_[*block].lines[line])) return Place(*block, line);
    }
  }
  return std::nullopt;
}

// Null if the file is empty.
Document::Line* Document::last_line() {
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    const auto line =
        std::find_if(block->lines.rbegin(), block->lines.rend(), [](const Line& each) { return !each.text.empty(); });
    if (line != block->lines.rend()) return &*line;
  }
  return nullptr;
}

// Before the blank lines that part the section from the next.
void Document::append(const Section& section, Line line) {
  const std::optional<Place> last = last_in(section, [](const Line& each) { return !trim(each.text).empty(); });
  add(last ? Place(last->first, last->second + 1) : Place(), std::move(line));
}

Value Document::set(const Section& section, const std::string& key, const std::string& value) {
  const std::string body(trim_left(trim_right(value), " \t"));
  check_continuation(one_line("sections", key), body);
  const Value before = option(section, key);
  if (before == body) return {};
  Index& index = sections_.at(section);
  const std::optional<Place> model =
      before.is_none() ? last_in(section, [](const Line& each) { return each.kind == Line::Kind::Option; })
                       : index.options.at(key).front();
  const std::string indent = model ? line_at(*model).text.substr(0, indent_of(line_at(*model).text)) : "";
  const std::string glue = format_.separator.empty() ? " "
                           : format_.is_tight        ? format_.separator
                                                     : " " + format_.separator + " ";
  Line line{indent + key + glue + replace_all(body, "\n", newline_) + newline_, Line::Kind::Option, key, body};
  if (before.is_none() && index.commented.contains(key)) index.options[key] = {index.commented.extract(key).mapped()};
  if (index.options.contains(key)) {
    line_at(index.options.at(key).back()) = std::move(line);
  } else {
    append(section, std::move(line));
  }
  return Dict{{"before", before}, {"after", value}};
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
    const bool is_new = !sections_.contains(section);
    if (is_new) {
      if (last_line() && last_line()->kind != Line::Kind::Blank)
        blocks_.back().lines.push_back({newline_, Line::Kind::Blank});
      start_block(section);
      blocks_.back().lines.push_back({"[" + section + "]" + newline_, Line::Kind::Heading});
    }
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
  Value old = option(section, key);
  if (old.is_none()) return old;
  for (const Place& place : sections_.at(section).options.at(key)) line_at(place) = {};
  sections_.at(section).options.erase(key);
  return old;
}

Value Document::remove_section(const std::string& name) {
  Value old = options_in(name);
  if (old.is_none()) return old;
  bool was_last = false;
  for (const size_t block : sections_.at(name).blocks) {
    const Line* const last = last_line();
    was_last |= std::ranges::any_of(blocks_[block].lines, [&](const Line& line) { return &line == last; });
    blocks_[block].lines.clear();
  }
  sections_.erase(name);
  while (was_last && last_line() && last_line()->kind == Line::Kind::Blank) *last_line() = {};
  return old;
}

Strings Document::comments_in(const std::string& section) const {
  Strings comments;
  for (const size_t block : sections_.contains(section) ? sections_.at(section).blocks : std::vector<size_t>()) {
    for (const Line& line : blocks_[block].lines) {
      if (line.text.starts_with('#')) comments.emplace_back(trim(line.text, "# \t\r\n"));
    }
  }
  return comments;
}

void Document::set_comments(const std::string& section, const Strings& comments) {
  if (comments == comments_in(section)) return;
  update({{section, Dict()}});
  sections_.at(section).commented.clear();
  for (const size_t block : sections_.at(section).blocks) {
    for (Line& line : blocks_[block].lines) {
      if (line.text.starts_with('#')) line = {};
    }
  }
  for (const std::string& comment : comments) append(section, {"# " + one_line("comments", comment) + newline_});
}

std::string Document::text() const {
  std::string all;
  for (const Block& block : blocks_) {
    for (const Line& line : block.lines) {
      if (!line.text.empty() && !all.empty() && !all.ends_with('\n')) all += newline_;
      all += line.text;
    }
  }
  return byte_order_mark_ + all;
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
