// Brings one file to what is wanted of it. file.managed, file.recurse and file.serialize all end here.
#pragma once

#include "modules/file/body.h"
#include "modules/file/labels.h"
#include "modules/file/tolerance.h"
#include "states/file/common.h"

namespace brine::file {

// A command that must accept the new contents before they take the old ones' place.
struct CheckCommand {
  CheckCommand() = default;
  // From check_cmd, tmp_dir and tmp_ext.
  explicit CheckCommand(const Args& args);

  Strings commands;
  std::string folder, suffix;
};

struct FileSpec {
  std::string name;
  std::optional<Body> body;  // Without one, a file keeps its contents, and a new one is empty.
  bool is_from_source = false;
  Metadata metadata;
  std::optional<std::string> flags;
  SelinuxContext selinux;
  bool makedirs = false;
  std::optional<mode_t> dir_mode;
  bool follow_symlinks = true;
  bool show_changes = true;
  bool new_file_diff = false;
  Value backup;
  CheckCommand check;
  Tolerance tolerance;
};

Plan plan_file(Context& context, FileSpec spec);

}  // namespace brine::file
