// Making, touching and removing entries in the file system, for both functions and states.
#pragma once

#include "func/params.h"
#include "modules/file/metadata.h"

namespace brine::file {

// A file, a link or a tree. Fails with Fault::Command.
void remove_path(const std::string& path);

struct Pruning {
  bool succeeded = false;
  List deleted, errors;
};
// Removes a folder if it is empty and, with `recurse`, first those inside it. 0 days means whatever their age.
Pruning prune(const std::string& folder, bool recurse, int64_t older_than_days);

// The arguments atime and mtime, each of which defaults to now.
class Times {
 public:
  explicit Times(const Args& args);

  bool are_those_of(const struct stat& info) const;
  // Makes an empty file if there is none.
  void touch(const std::string& path) const;

 private:
  timespec times_[2];
};

struct NodeKind {
  // By the argument ntype: c, b or p.
  static const NodeKind& named(std::string_view letter);

  // Returns the changes to report.
  Dict create(const std::string& path, dev_t device, const Metadata& metadata) const;

  std::string_view letter, title;
  mode_t type;
};

}  // namespace brine::file
