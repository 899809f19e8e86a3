// Where a change is to be made, found in a way that no other user can redirect.
#pragma once

#include "base/strings.h"
#include "host/files.h"

namespace brine::host {

// A name in a folder that is held open, so nothing can be swapped between the checks and the change.
//
// Root follows a link that another user could have made only to something that this user owns, or that lies in a folder
// of theirs. They could have put that in the link's place anyway. Any other link of theirs fails with Fault::Command.
class Place {
 public:
  // What is meant if the path ends in a link. A final slash means its target.
  enum class Last { Itself, Target };

  // The second refuses every link below a folder that others can write, as they could have moved it there.
  enum class Suspect { Links, Folders };

  explicit Place(std::string path, Last last = Last::Itself, Suspect suspect = Suspect::Links);

  // For the *at() system calls. It fails as they would if a folder on the way is missing.
  int folder() const;
  const char* name() const { return name_.c_str(); }
  // Absolute, and without links.
  std::string real_path() const;
  // With Suspect::Folders, whether others can write to any on the way.
  bool is_exposed() const { return is_exposed_; }

  // These three never follow a link that has appeared meanwhile. As open() does, with O_CLOEXEC.
  int open(int flags, mode_t mode = 0) const;
  void set_owner(uid_t uid, gid_t gid) const;
  void set_mode(mode_t mode) const;

 private:
  class Walk;

  std::string path_;
  Descriptor folder_;
  std::string real_folder_, name_;
  bool is_exposed_ = false;
  int obstacle_ = 0;            // The errno of a walk that ended early. `name_` is then all the rest of the path.
  bool is_descriptor_ = false;  // One of the kernel's links in /proc, which only it can follow.
};

// The real path of what a change at `path` would reach. In a dry run, that takes in foreseen links.
std::string follow_links(const std::string& path);

// As rename() and rmdir() do. They tell the observer, and fail with Fault::Os.
void rename(const std::string& from, const std::string& to);
void remove_empty_folder(const std::string& path);

}  // namespace brine::host
