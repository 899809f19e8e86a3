#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace brine::host {

struct FolderContents {
  struct Entry {
    std::string name;
    unsigned char type;  // As readdir gives it.
  };

  std::pair<dev_t, ino_t> identity;
  std::vector<Entry> entries;  // Not sorted.
};

// Nullopt if there is no folder at the path.
std::optional<FolderContents> read_folder(const std::string& path);

}  // namespace brine::host
