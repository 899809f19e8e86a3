// The file system. Everything fails with Fault::Os, in Python's words, unless it returns an optional or a bool.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>

#include "base/strings.h"
#include "host/descriptor.h"

namespace brine::host {

// Nullopt if nothing can be reached at the path.
std::optional<struct stat> stat_of(const std::string& path);
std::optional<struct stat> lstat_of(const std::string& path);
bool exists(const std::string& path);
bool is_file(const std::string& path);
bool is_directory(const std::string& path);
bool is_symlink(const std::string& path);

// For a system call. Fails with Fault::Value if the path holds a NUL.
const char* c_path(const std::string& path);
// Fails unless the result of a system call on `path` is a success, and returns it.
int check(int result, std::string_view path);
// With O_CLOEXEC added.
Descriptor open_file(const std::string& path, int flags, mode_t mode = 0666);
// Fills the buffer unless the file ends first. Returns the bytes read. `path` is for the error.
size_t read_fully(const Descriptor& file, char* buffer, size_t size, std::string_view path);
void write_fully(const Descriptor& file, std::string_view bytes, std::string_view path);

std::string read_file(const std::string& path);
// Nullopt if it cannot be opened or read.
std::optional<std::string> try_read_file(const std::string& path);
// Shorter than `size` only if the file ends first.
std::string read_part(const std::string& path, off_t offset, size_t size);
// For files of any size. `take` returns whether to go on.
void read_blocks(const std::string& path, const std::function<bool(std::string_view)>& take);
// By one of hashlib's names, in hexadecimal.
std::string file_digest(const std::string& path, std::string_view algorithm);
// These two compare bytes, and never trust a time stamp.
bool same_contents(const std::string& first_path, const std::string& second_path);
bool has_contents(const std::string& path, std::string_view contents);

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

// These two replace the file in one step, so a failed or killed write leaves the old one whole: see AtomicFile.
// They write through symbolic and hard links, as open() would.
void write_file(const std::string& path, std::string_view contents, const Permissions& permissions = {});
void copy_file(const std::string& from, const std::string& to, const Permissions& permissions = {});
// In place, so that a program which has the file open goes on writing to it. A failed write is taken back.
void append_to_file(const std::string& path, std::string_view bytes);
// With its parents. One that exists is fine.
void make_directories(const std::string& path, mode_t mode = 0777);
// A file, a link or a whole tree. Never follows links. One that is absent is fine.
void remove_all(const std::string& path);

// An empty file that only its owner can read, under a name that nobody can predict. It is removed with the object.
class TemporaryFile {
 public:
  // An empty `folder` means $TMPDIR, or else /tmp.
  explicit TemporaryFile(std::string_view folder = {}, std::string_view suffix = {});
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { ::unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace brine::host
