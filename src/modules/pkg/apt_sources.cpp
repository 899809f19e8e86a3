#include "modules/pkg/apt_sources.h"

#include <algorithm>
#include <map>
#include <set>

#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"

namespace brine::apt {
namespace {

constexpr const char* kMainList = "/etc/apt/sources.list";
constexpr const char* kPartsFolder = "/etc/apt/sources.list.d";

// The options that deb822 spells differently. All but the last two hold lists.
struct Field {
  std::string_view option, name;
  bool is_list = true;
};
constexpr Field kFields[] = {
    {"arch", "Architectures"},    {"arch+", "Architectures-Add"}, {"arch-", "Architectures-Remove"},
    {"lang", "Languages"},        {"target", "Targets"},          {"signed-by", "Signed-By", false},
    {"trusted", "Trusted", false}};

bool is_deb822(std::string_view path) { return path.ends_with(".sources"); }

template <typename Items>
auto as_set(const Items& items) {
  return std::set(items.begin(), items.end());
}

Strings words_in(std::string_view text) {
  const Views words = split_words(text);
  return {words.begin(), words.end()};
}

// Takes the first word off the text. Spaces within brackets, as in options and cdrom: URIs, do not end it.
std::string_view take_word(std::string_view& text) {
  size_t end = 0;
  for (bool in_brackets = false; end < text.size(); ++end) {
    if (text[end] == '[' || text[end] == ']') in_brackets = text[end] == '[';
    if (text[end] == ']' && text[0] == '[') {
      ++end;
      break;
    }
    if (!in_brackets && (text[end] == ' ' || text[end] == '\t')) break;
  }
  const std::string_view word = text.substr(0, end);
  text = trim_left(text.substr(end));
  return word;
}

std::vector<std::pair<std::string, std::string>> fields_in(std::string_view stanza) {
  std::vector<std::pair<std::string, std::string>> fields;
  for (const std::string_view line : split_lines(stanza)) {
    if (trim(line).empty() || line.starts_with('#')) continue;
    if (line.starts_with(' ') || line.starts_with('\t')) {
      if (!fields.empty()) fields.back().second.append("\n").append(line);
    } else if (const auto [name, value, found] = partition(line, ":"); found) {
      fields.emplace_back(name, trim(value));
    }
  }
  return fields;
}

void add_field(Source& source, const std::string& name, const std::string& value) {
  const std::string key = ascii_lower(name);
  const auto* field = std::ranges::find(kFields, key, [](const Field& known) { return ascii_lower(known.name); });
  if (key == "components") {
    source.comps = words_in(value);
  } else if (key == "enabled") {
    constexpr std::string_view kNegatives[] = {"no", "false", "without", "off", "disable", "0"};
    source.disabled = std::ranges::count(kNegatives, ascii_lower(value)) > 0;
  } else if (field == std::end(kFields)) {
    source.set_option(key, value);
  } else {
    source.set_option(field->option, field->is_list ? join(split_words(value), ",") : value);
  }
}

std::vector<Source> parse_stanza(std::string_view stanza) {
  Source source;
  Strings types;
  Strings uris;
  Strings suites;
  for (const auto& [name, value] : fields_in(stanza)) {
    const std::string key = ascii_lower(name);
    if (key == "types")
      types = words_in(value);
    else if (key == "uris")
      uris = words_in(value);
    else if (key == "suites")
      suites = words_in(value);
    else
      add_field(source, name, value);
  }
  Views comments;
  for (const std::string_view line : split_lines(stanza)) {
    if (line.starts_with('#')) comments.push_back(line.substr(1));
  }
  source.comment = join(comments, "\n");
  return combinations(source, types, uris, suites);
}

std::string stanza_of(const Source& source) {
  std::string text;
  for (const std::string_view line : split_lines(source.comment)) text += fmt::format("#{}\n", line);
  text += fmt::format("Types: {}\nURIs: {}\nSuites: {}\n", source.type, source.uri, source.dist);
  if (!source.comps.empty()) text += fmt::format("Components: {}\n", join(source.comps, " "));
  for (const auto& [name, value] : source.options) {
    const auto* field = std::ranges::find(kFields, name, &Field::option);
    if (field == std::end(kFields))
      text += fmt::format("{}: {}\n", name, value);
    else
      text += fmt::format("{}: {}\n", field->name, field->is_list ? replace_all(value, ",", " ") : value);
  }
  if (source.disabled) text += "Enabled: no\n";
  return text;
}

// Each with the empty line that ends it.
Strings stanzas_in(std::string_view text) {
  Strings stanzas(1);
  for (const std::string_view line : split_lines(text, true)) {
    stanzas.back() += line;
    if (trim(line).empty()) stanzas.emplace_back();
  }
  return stanzas;
}

}  // namespace

std::vector<Source> combinations(const Source& source, const Strings& types, const Strings& uris,
                                 const Strings& suites) {
  std::vector<Source> sources;
  for (const std::string& uri : uris) {
    for (const std::string& suite : suites) {
      for (const std::string& type : types) {
        Source& added = sources.emplace_back(source);
        added.type = type;
        added.uri = uri;
        added.dist = suite;
      }
    }
  }
  return sources;
}

void Source::add_components(const Strings& more) {
  for (const std::string& component : more) {
    if (std::ranges::count(comps, component) == 0) comps.push_back(component);
  }
}

std::optional<Source> Source::parse(std::string_view line) {
  Source source;
  line = trim(line);
  source.disabled = line.starts_with('#');
  const Partition parts = partition(line.substr(source.disabled ? 1 : 0), "#");
  source.comment = parts.after;
  std::string_view rest = trim(parts.before);
  source.type = take_word(rest);
  if (source.type != "deb" && source.type != "deb-src") return std::nullopt;
  if (rest.starts_with('[')) {
    for (const std::string_view option : split_words(trim(take_word(rest), "[]"))) {
      const auto [name, value, found] = partition(option, "=");
      if (!found) return std::nullopt;
      source.set_option(name, std::string(value));
    }
  }
  source.uri = take_word(rest);
  source.dist = take_word(rest);
  source.comps = words_in(rest);
  if (!contains(source.uri, ":") || source.dist.empty()) return std::nullopt;
  return source;
}

std::string Source::option(std::string_view name) const {
  const auto found = std::ranges::find_if(options, [&](const auto& entry) { return entry.first == name; });
  return found == options.end() ? "" : found->second;
}

void Source::set_option(std::string_view name, std::string value) {
  const auto found = std::ranges::find_if(options, [&](const auto& entry) { return entry.first == name; });
  if (found == options.end()) {
    if (!value.empty()) options.emplace_back(name, std::move(value));
  } else if (value.empty()) {
    options.erase(found);
  } else {
    found->second = std::move(value);
  }
}

void Source::inherit_from(const Source& old) {
  if (file.empty()) file = old.file;
  if (file != old.file) return;
  if (comment.empty()) comment = old.comment;
  if (!is_deb822(file)) return;
  for (const auto& [name, value] : old.options) {
    if (name != "arch" && name != "signed-by" && name != "trusted" && option(name).empty()) set_option(name, value);
  }
}

Strings Source::architectures() const { return comma_list(option("arch")); }

std::string Source::line() const {
  Strings words{disabled ? "# " + type : type};
  Strings settings;
  for (const auto& [name, value] : options) settings.push_back(fmt::format("{}={}", name, value));
  if (!settings.empty()) words.push_back(fmt::format("[{}]", join(settings, " ")));
  words.insert(words.end(), {uri, dist});
  words.insert(words.end(), comps.begin(), comps.end());
  if (!comment.empty() && !is_deb822(file)) words.push_back("#" + comment);
  return join(words, " ");
}

Dict Source::describe() const {
  return {{"file", file},
          {"comps", Value::list_of(comps)},
          {"disabled", disabled},
          {"enabled", !disabled},
          {"dist", dist},
          {"suites", List{dist}},
          {"type", type},
          {"types", List{type}},
          {"uri", uri},
          {"uris", List{uri}},
          {"line", line()},
          {"architectures", Value::list_of(architectures())},
          {"signedby", option("signed-by")}};
}

bool Source::overlaps(const Source& wanted) const {
  return type == wanted.type && trim_right(uri, "/") == trim_right(wanted.uri, "/") && dist == wanted.dist &&
         (wanted.comps.empty() || std::ranges::find_first_of(comps, wanted.comps) != comps.end());
}

bool Source::has_architectures_of(const Source& other) const {
  return as_set(architectures()) == as_set(other.architectures());
}

bool Source::is_equivalent(const Source& other) const {
  const auto other_options = [](Source source) {
    source.set_option("arch", "");
    return as_set(source.options);
  };
  return overlaps(other) && uri == other.uri && disabled == other.disabled && as_set(comps) == as_set(other.comps) &&
         has_architectures_of(other) && other_options(*this) == other_options(other);
}

SourceLists::SourceLists(const std::string& extra_file) {
  load(kMainList);
  for (const std::string& path : host::glob(path::join(kPartsFolder, "*"))) {
    if (is_read_by_apt(path)) load(path);
  }
  if (!extra_file.empty()) load(extra_file);
}

bool SourceLists::is_read_by_apt(const std::string& path) {
  return path == kMainList || (path::dirname(path) == kPartsFolder && !path::basename(path).starts_with('.') &&
                               (path.ends_with(".list") || is_deb822(path)));
}

SourceLists::File& SourceLists::load(const std::string& path) {
  if (const auto known = std::ranges::find(files_, path, &File::path); known != files_.end()) return *known;
  File& file = files_.emplace_back(File{path});
  const std::string text = host::is_file(path) ? host::read_file(path) : "";
  if (is_deb822(path)) {
    for (const std::string& stanza : stanzas_in(text)) file.blocks.push_back({stanza, parse_stanza(stanza)});
  } else {
    for (const std::string_view line : split_lines(text, true)) {
      Block& block = file.blocks.emplace_back(Block{std::string(line)});
      if (std::optional<Source> source = Source::parse(line)) block.sources.push_back(std::move(*source));
    }
  }
  for (Block& block : file.blocks) {
    for (Source& source : block.sources) source.file = path;
  }
  return file;
}

std::vector<const Source*> SourceLists::all() const {
  std::vector<const Source*> sources;
  for (const File& file : files_) {
    for (const Block& block : file.blocks) {
      for (const Source& source : block.sources) sources.push_back(&source);
    }
  }
  return sources;
}

const Source* SourceLists::find(const Source& wanted) const {
  const auto nearness = [&](const Source* source) {
    // Switching a repository off must reach its live entry, even if a commented copy comes first.
    return std::tuple(!source->disabled, source->is_equivalent(wanted), source->has_architectures_of(wanted),
                      source->file == wanted.file);
  };
  std::vector<const Source*> candidates = all();
  std::erase_if(candidates, [&](const Source* source) { return !source->overlaps(wanted); });
  return candidates.empty() ? nullptr : *std::ranges::max_element(candidates, {}, nearness);
}

void SourceLists::put(Source source, const Source* old) {
  if (source.file.empty()) source.file = kMainList;
  for (File& file : files_) {
    for (Block& block : file.blocks) {
      const auto place = std::ranges::find(block.sources, old, [](const Source& entry) { return &entry; });
      if (place == block.sources.end()) continue;
      file.edited = block.edited = true;
      if (file.path == source.file) {
        *place = std::move(source);
        return;
      }
      block.sources.erase(place);
    }
  }
  File& file = load(source.file);
  file.blocks.push_back({.sources = {std::move(source)}, .edited = true});
  file.edited = true;
}

void SourceLists::clear(const std::string& path) { load(path) = {.path = path, .edited = true}; }

Strings SourceLists::remove(const Source& unwanted) {
  Strings touched;
  for (File& file : files_) {
    for (Block& block : file.blocks) {
      std::vector<Source> kept;
      for (Source& source : block.sources) {
        if (source.overlaps(unwanted) && source.has_architectures_of(unwanted) &&
            source.comps.empty() == unwanted.comps.empty()) {
          file.edited = block.edited = true;
          std::erase_if(source.comps,
                        [&](const std::string& comp) { return std::ranges::count(unwanted.comps, comp); });
          if (source.comps.empty()) continue;
        }
        kept.push_back(std::move(source));
      }
      block.sources = std::move(kept);
    }
    if (file.edited) touched.push_back(file.path);
  }
  return touched;
}

void SourceLists::consolidate() {
  struct Place {
    File* file;
    Block* block;
    size_t index;
  };
  std::map<std::string, Place> firsts;
  for (File& file : files_) {
    for (Block& block : file.blocks) {
      for (Source& source : std::exchange(block.sources, {})) {
        Source bare = source;
        bare.comps.clear();
        bare.comment.clear();
        const auto [first, is_new] = firsts.try_emplace(bare.line(), Place{&file, &block, block.sources.size()});
        if (is_new || source.disabled) {
          block.sources.push_back(std::move(source));
          continue;
        }
        const Place& place = first->second;
        place.block->sources[place.index].add_components(source.comps);
        file.edited = block.edited = place.file->edited = place.block->edited = true;
      }
    }
  }
}

std::string SourceLists::File::text() const {
  const std::string_view separator = is_deb822(path) ? "\n\n" : "\n";
  std::string out;
  const auto append = [&](std::string_view piece) {
    while (!out.empty() && !trim(piece).empty() && !out.ends_with(separator)) out += '\n';
    out += piece;
  };
  for (const Block& block : blocks) {
    if (!block.edited) {
      append(block.text);
      continue;
    }
    for (const Source& source : block.sources) append(is_deb822(path) ? stanza_of(source) : source.line() + "\n");
  }
  return out;
}

void SourceLists::save() const {
  const auto has_entries = [](const File& file) {
    return std::ranges::any_of(file.blocks, [](const Block& block) { return !block.sources.empty(); });
  };
  const auto is_spent = [&](const File& file) {
    return !has_entries(file) && path::dirname(file.path) == kPartsFolder;
  };
  for (const File& file : files_) {
    if (file.edited && !is_spent(file)) host::write_file(file.path, file.text());
  }
  // Last, so that an entry which cannot be written to its new file stays in its old one.
  for (const File& file : files_) {
    if (file.edited && is_spent(file)) host::remove_all(file.path);
  }
}

}  // namespace brine::apt
