// Files that root edits in folders which another user controls, such as a home.
#pragma once

#include "host/accounts.h"
#include "host/files.h"

namespace brine::host {

// The path is walked one folder at a time, holding each open, so nothing can be swapped between a check and a use.
// A link is followed only if nobody but root and ourselves could have put it there. Others fail with Fault::Command.
class GuardedFile {
 public:
  // Reads it. The path must be absolute.
  explicit GuardedFile(std::string path);

  bool exists() const { return info_.has_value(); }
  const std::string& contents() const { return contents_; }
  // A new file, and its folder if that is new too, are private to `owner`. An old one keeps its owner and mode.
  void write(std::string_view contents, const User& owner);

 private:
  // Goes as far along the path as there are folders.
  void descend();
  void enter(Descriptor folder);
  void read();
  std::string held_path(std::string_view name) const;

  std::string path_;
  Descriptor folder_;
  Strings remaining_;  // The names below `folder_`, last first.
  bool is_trusted_ = true;
  std::optional<struct stat> info_;
  std::string contents_;
};

}  // namespace brine::host
