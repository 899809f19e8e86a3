#pragma once

#include "states/file/clean.h"
#include "states/file/common.h"

namespace brine::file {

// Which metadata file.directory carries down the tree, and to what.
struct Recursion {
  bool user = false, group = false, mode = false;
  bool ignore_files = false, ignore_dirs = false, silent = false;
  std::optional<int64_t> most_depth;
};

struct FolderSpec {
  std::string name;
  Metadata metadata;
  bool makedirs = false;
  std::optional<mode_t> file_mode;
  Recursion recursion;
  bool clean = false;
  Value exclude_pat;
  bool follow_symlinks = false;
  bool force = false;
  bool allow_symlink = true;
  bool children_only = false;
  std::optional<std::string> backup_name;
};

Plan plan_folder(Context& context, FolderSpec spec);

}  // namespace brine::file
