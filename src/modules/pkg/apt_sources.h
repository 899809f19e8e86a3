// apt's lists of repositories, in the one-line format and in deb822.
#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine::apt {

// One type, URI and suite. A deb822 stanza stands for every combination of those that it lists.
struct Source {
  std::string type, uri, dist;
  Strings comps;
  std::vector<std::pair<std::string, std::string>> options;  // As the one-line format spells them.
  std::string comment;
  bool disabled = false;
  std::string file;

  // Nullopt unless it is an entry of the one-line format, which may be commented out.
  static std::optional<Source> parse(std::string_view line);

  std::string option(std::string_view name) const;
  void set_option(std::string_view name, std::string value);
  // Keeps what an entry that stays in its file has, and this one is silent on: its comment, and in deb822 any fields
  // besides those for architectures and trust.
  void inherit_from(const Source& old);
  void add_components(const Strings& more);
  Strings architectures() const;
  std::string line() const;
  // As pkg.get_repo gives it.
  Dict describe() const;

  // Whether it is the same suite, with at least one of the components, if `wanted` names any.
  bool overlaps(const Source& wanted) const;
  bool has_architectures_of(const Source& other) const;
  // Whether it means the same to apt.
  bool is_equivalent(const Source& other) const;
};

// A copy of the entry for each combination.
std::vector<Source> combinations(const Source& source, const Strings& types, const Strings& uris,
                                 const Strings& suites);

// Every list, as it is on disk. Only the lines and stanzas that are edited are written anew.
class SourceLists {
 public:
  // `extra_file` is read as well, even if apt would not look at it.
  explicit SourceLists(const std::string& extra_file = {});

  static bool is_read_by_apt(const std::string& path);

  // The pointers are valid until the next edit.
  std::vector<const Source*> all() const;
  // An equivalent entry, or else the nearest that overlaps, or else null.
  const Source* find(const Source& wanted) const;

  // Takes the place of `old`, if that is not null.
  void put(Source source, const Source* old);
  void clear(const std::string& path);
  // Takes the components out of each entry that has them. Returns the files that this touches.
  Strings remove(const Source& unwanted);
  // Of entries that differ only in their components, the first takes those of the others, which go.
  void consolidate();
  // A file in sources.list.d that is left without entries is deleted.
  void save() const;

 private:
  // A line or a stanza.
  struct Block {
    std::string text;
    std::vector<Source> sources;
    bool edited = false;
  };
  struct File {
    std::string path;
    std::vector<Block> blocks;
    bool edited = false;

    std::string text() const;
  };

  File& load(const std::string& path);

  std::vector<File> files_;
};

}  // namespace brine::apt
