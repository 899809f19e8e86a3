// An INI file that is edited in place: whatever an edit does not touch stays as it was, byte for byte.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::ini {

class Document {
 public:
  // None stands for the options before the first heading.
  using Section = std::optional<std::string>;

  struct Format {
    std::string separator;  // Empty for any space.
    std::optional<std::string> encoding;
    bool is_tight = false;  // No spaces are written around the separator.
  };

  // A missing file is an empty one.
  explicit Document(const std::string& path, const Format& format = {"=", std::nullopt, true});
  // With the arguments `separator`, `encoding` and, where there is one, `no_spaces`.
  Document(const Args& args, std::string_view path_parameter);

  // For asking, and not for saving. It holds at least the headings of the sections that `names` has, the options that
  // it lists for those, and the options outside any section that go by its keys.
  static Document excerpt(const Context& context, const Args& args, std::string_view path_parameter, const Dict& names);

  // The options before the first heading, then a dict for each section. Of repeated options, the last counts.
  Dict contents() const;
  // Nullopt if there is no such section.
  std::optional<Dict> options_in(const Section& section) const;
  // None if there is no such option.
  Value option(const Section& section, const std::string& key) const;

  // Takes what contents() gives. Returns {before, after} for each option that changed, and for each new section.
  Dict update(const Dict& wanted);
  // Return what was there, or None.
  Value remove(const Section& section, const std::string& key);
  Value remove_section(const std::string& name);

  // The comments below a section's heading, without their marks. Setting them puts them at its end.
  Strings comments_in(const std::string& section) const;
  void set_comments(const std::string& section, const Strings& comments);

  // Writes only if something has changed.
  void save() const;

 private:
  struct Line {
    std::string text;  // With its ending, and with the lines that continue it. Empty once it is removed.
    enum class Kind { Other, Blank, Heading, Option } kind = Kind::Other;
    std::string key, value;
  };
  // A heading, and the lines up to the next. The first has no heading.
  struct Block {
    Section section;
    std::vector<Line> lines;
  };
  // Of a line that is not blank. New ones go after the last such, so none of these moves.
  using Place = std::pair<size_t, size_t>;
  // A section may have several blocks.
  struct Index {
    std::vector<size_t> blocks;
    std::map<std::string, std::vector<Place>> options;
    std::map<std::string, Place> commented;  // The first line on which an option is commented out.
  };

  Document(std::string path, Format format, std::string text);

  void start_block(const Section& section);
  void add(Place place, Line line);
  Line& line_at(Place place) { return blocks_[place.first].lines[place.second]; }
  const Line& line_at(Place place) const { return blocks_[place.first].lines[place.second]; }
  std::optional<Place> last_in(const Section& section, bool (*passes)(const Line&)) const;
  Line* last_line();
  void append(const Section& section, Line line);
  std::optional<std::pair<std::string_view, std::string_view>> option_on(std::string_view line) const;
  // Returns the change, or None.
  Value set(const Section& section, const std::string& key, const std::string& value);
  std::string text() const;

  std::string path_;
  Format format_;
  std::string original_, newline_ = "\n", byte_order_mark_;
  std::vector<Block> blocks_;
  std::map<Section, Index> sections_;
};

inline constexpr Param kSeparator{"separator='='", "What stands between an option and its value."};
inline constexpr Param kEncoding{"encoding=None", "The file's encoding, if not UTF-8."};
inline constexpr Param kNoSpaces{"no_spaces=False", "Write no spaces around the separator."};
inline constexpr Param kSections{"sections=None", "A dict of options for each section, and any options outside them."};

// The argument `sections`, which may be a dict or a list of dicts.
Dict sections_in(const Args& args);

}  // namespace brine::ini
