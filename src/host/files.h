// The file system. Everything fails with Fault::Os, in Python's words, unless it returns an optional or a bool.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/strings.h"

namespace brine::host {

// Nullopt if nothing can be reached at the path.
std::optional<struct stat> stat_of(const std::string& path);
std::optional<struct stat> lstat_of(const std::string& path);
bool exists(const std::string& path);
bool is_file(const std::string& path);
bool is_directory(const std::string& path);
bool is_symlink(const std::string& path);

std::string read_file(const std::string& path);
// Nullopt if it cannot be opened or read.
std::optional<std::string> try_read_file(const std::string& path);
std::string read_link(const std::string& path);
// Sorted names.
Strings list_directory(const std::string& path);
// Sorted paths.
Strings glob(const std::string& pattern);

// What is left out is kept from the old file; a new one gets the process's owner and umask.
struct Permissions {
  std::optional<uid_t> uid;
  std::optional<gid_t> gid;
  std::optional<mode_t> mode;
};

// Replaces the file in one step, so a failed or killed write leaves the old one whole.
void write_file(const std::string& path, std::string_view contents, const Permissions& permissions = {});
// With its parents. One that exists is fine.
void make_directories(const std::string& path, mode_t mode = 0777);
// A file, a link or a whole tree. Never follows links. One that is absent is fine.
void remove_all(const std::string& path);

}  // namespace brine::host
