#pragma once

#include "base/strings.h"
#include "func/context.h"

namespace brine::nfs {

// A file in the format of exports(5). Lines that are not about a changed path stay as they are.
class Exports {
 public:
  explicit Exports(std::string file);

  // A list of {hosts, options} for each path.
  Dict clients_by_path() const;
  // Puts one line in the place of those for the path. Without clients, it only removes them.
  void replace(const std::string& path, const List& clients);

 private:
  struct Entry {
    std::string text;  // With its continuation lines and its newline.
    std::string path;  // Empty for a comment.
    List clients;
  };

  std::string file_;
  std::vector<Entry> entries_;
};

// Those that the file has for one path, or None. The file is only read again once it has changed.
Value clients_of(const Context& context, const std::string& file, const Value& path);

// As Exports gives it. `options` is a list, text with commas, or None. Rejects what would not be read back the same.
Dict client(const Value& hosts, const Value& options);

}  // namespace brine::nfs
