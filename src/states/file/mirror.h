// What file.recurse copies: the files, folders and links of its sources, at their places on this machine.
#pragma once

#include <set>

#include "func/context.h"

namespace brine::file {

// Salt's include_pat and exclude_pat: a glob, a regular expression after "E@", or a list of those.
class Patterns {
 public:
  explicit Patterns(const Value& patterns);

  bool empty() const { return patterns_.empty(); }
  bool match(std::string_view relative_path) const;

 private:
  Strings patterns_;
};

struct Mirror {
  // `argument` gives those of a file.recurse state by name. Nullopt if none of its sources exists.
  static std::optional<Mirror> of(Context& context, const std::string& root, const std::string& saltenv,
                                  const std::function<Value(std::string_view)>& argument);

  Strings paths() const;

  std::map<std::string, std::string> files;     // To their salt:// URLs.
  std::map<std::string, std::string> symlinks;  // To their targets.
  std::set<std::string> folders;                // Those that hold files, and with `include_empty` the rest.
};

}  // namespace brine::file
