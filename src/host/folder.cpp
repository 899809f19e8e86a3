#include "host/folder.h"

#include <dirent.h>

#include "base/error.h"
#include "base/inputs.h"
#include "host/files.h"

namespace brine::host {

std::optional<FolderContents> read_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(c_path(path)), closedir);
  if (!stream && errno != ENOENT && errno != ENOTDIR) fail_errno(path);
  if (!stream) {
    Inputs::note(Inputs::Question::Entries, path, "");
    return std::nullopt;
  }
  struct stat info{};
  check(::fstat(dirfd(stream.get()), &info), path);
  FolderContents folder{.identity = {info.st_dev, info.st_ino}};
  std::string summary = fmt::format("{} {}", info.st_dev, info.st_ino);
  while (const dirent* entry = readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    folder.entries.push_back({std::string(name), entry->d_type});
    if (Inputs::is_wanted()) summary += fmt::format("/{} {}", entry->d_type, name);
  }
  Inputs::note(Inputs::Question::Entries, path, summary);
  return folder;
}

}  // namespace brine::host
