// Reads the entries of a tar, zip, rar or rpm file, in one pass.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace brine::archives {

enum class Format { Tar, Zip, Rar, Rpm };

// "tar", "zip" or "rar", by the ending of a source's path.
std::optional<std::string> guess_format(std::string_view source);
// Nullopt for a name that Salt does not know either.
std::optional<Format> format_named(std::string_view name);

struct Archive {
  std::string path;
  Format format;
  std::optional<std::string> password;
};

struct Entry {
  enum class Type { File, Folder, Symlink, HardLink, Special };

  std::string name;  // As stored, and so not to be trusted. A folder's ends with a slash.
  Type type = Type::File;
  std::string link_target;
  mode_t mode = 0;
  std::string user, group;
  uid_t uid = 0;
  gid_t gid = 0;
  timespec modified{};
  bool is_encrypted = false;
};

// Everything fails with Fault::Command.
class Reader {
 public:
  explicit Reader(const Archive& archive);
  ~Reader();

  std::optional<Entry> next();
  // Gives each block of the current entry with its offset; a sparse file has gaps. Returns the size of the file.
  off_t read_contents(const std::function<void(std::string_view, off_t)>& take);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace brine::archives
