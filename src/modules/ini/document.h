// An INI file that is edited in place: whatever an edit does not touch stays as it was, byte for byte.
#pragma once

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
  explicit Document(std::string path, Format format = {"=", std::nullopt, true});
  // With the arguments `separator`, `encoding` and, where there is one, `no_spaces`.
  Document(const Args& args, std::string_view path_parameter);

  // The options before the first heading, then a dict for each section. Of repeated options, the last counts.
  Dict contents() const;
  // Nullopt if there is no such section.
  std::optional<Dict> options_in(const Section& section) const;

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
    std::string text;  // With its ending, and with the lines that continue it.
    Section section;
    enum class Kind { Other, Blank, Heading, Option } kind = Kind::Other;
    std::string key, value;
  };

  void parse(std::string_view text);
  std::optional<std::pair<std::string_view, std::string_view>> option_on(std::string_view line) const;
  // Returns the change, or None.
  Value set(const Section& section, const std::string& key, const std::string& value);
  size_t end_of(const Section& section) const;
  void insert(size_t position, Line line);
  std::string text() const;

  std::string path_;
  Format format_;
  std::string original_, newline_ = "\n", byte_order_mark_;
  std::vector<Line> lines_;
};

inline constexpr Param kSeparator{"separator='='", "What stands between an option and its value."};
inline constexpr Param kEncoding{"encoding=None", "The file's encoding, if not UTF-8."};
inline constexpr Param kNoSpaces{"no_spaces=False", "Write no spaces around the separator."};
inline constexpr Param kSections{"sections=None", "A dict of options for each section, and any options outside them."};

// The argument `sections`, which may be a dict or a list of dicts.
Dict sections_in(const Args& args);

}  // namespace brine::ini
