// Telling from a file's status alone that it is as it was when it was read.
#pragma once

#include <ctime>
#include <tuple>

#include "host/files.h"

namespace brine::host {

using FileVersion = std::tuple<dev_t, ino_t, time_t, long>;

// No program can set the time of the last change of status. But a file system's clock ticks only every few milliseconds
// or, if it gives whole seconds, every two of those. So a file that has just changed has no version yet.
inline std::optional<FileVersion> version_of(const struct stat& info) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const double age = static_cast<double>(now.tv_sec - info.st_ctim.tv_sec) +
                     static_cast<double>(now.tv_nsec - info.st_ctim.tv_nsec) / 1e9;
  if (age < (info.st_ctim.tv_nsec != 0 ? 0.05 : 3)) return std::nullopt;
  return FileVersion{info.st_dev, info.st_ino, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
}

// What was made of the latest file, for the many states that each look up one of its lines.
template <typename Parsed>
class ParsedFile {
 public:
  const Parsed& of(const std::string& path, const auto& parse) {
    const std::optional<struct stat> info = stat_of(path);
    const std::optional<FileVersion> version = info ? version_of(*info) : std::nullopt;
    if (!version || version != version_ || path != path_) {
      parsed_ = parse();
      path_ = path;
      version_ = version;
    }
    return parsed_;
  }

 private:
  std::string path_;
  std::optional<FileVersion> version_;
  Parsed parsed_;
};

}  // namespace brine::host
