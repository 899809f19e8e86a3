// Whole trees of files, and the links in them. Everything fails with Fault::Os.
#pragma once

#include "host/files.h"

namespace brine::host {

struct TreeEntry {
  std::string path;
  struct stat info;  // Of the link itself, for a symbolic link.
  int depth;         // 1 directly below the root.

  bool is_link() const { return S_ISLNK(info.st_mode); }
  // Python's os.walk lists a link to a folder among the folders.
  bool leads_to_folder() const { return S_ISDIR(info.st_mode) || (is_link() && is_directory(path)); }
};

struct WalkOptions {
  std::optional<int64_t> most_depth;
  bool follow_links = false;  // Each folder is still entered only once.
};

// Everything below a folder in sorted order, each folder before its contents. What vanishes on the way is left out.
void walk(const std::string& root, const std::function<void(const TreeEntry&)>& visit, const WalkOptions& options = {});
std::vector<TreeEntry> list_tree(const std::string& root, const WalkOptions& options = {});

enum class Links { Keep, Follow };
enum class Owners { Keep, Take };
// A file or a tree, with modes and times. Folders that exist are filled.
void copy_tree(const std::string& from, const std::string& to, Links links, Owners owners);
// Renames or, between file systems, copies and removes.
void move(const std::string& from, const std::string& to);

// These take the place of any file or link at `path` in one step.
void put_symlink(const std::string& target, const std::string& path);
void put_hard_link(const std::string& target, const std::string& path);

}  // namespace brine::host
