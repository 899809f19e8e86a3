// Files that root reads and edits in folders which another user controls, such as a home.
#pragma once

#include "host/accounts.h"
#include "host/files.h"

namespace brine::host {

// It must be a regular file. Below a folder that others can write, no symbolic or hard link may lead to it. Anything
// else fails with Fault::Command.
class GuardedFile {
 public:
  // Reads it.
  explicit GuardedFile(const std::string& path);

  bool exists() const { return info_.has_value(); }
  const std::string& contents() const { return contents_; }
  // A new file, and its folder if that is new too, are private to `owner`. An old one keeps its owner and mode.
  void write(std::string_view contents, const User& owner) const;

 private:
  std::string path_;
  bool is_exposed_ = false;
  std::optional<struct stat> info_;
  std::string contents_;
};

}  // namespace brine::host
