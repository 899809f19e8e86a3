// Telling from a file's status alone that it is as it was when it was read.
#pragma once

#include <ctime>
#include <tuple>

#include "host/files.h"

namespace brine::host {

// No program can set the time of the last change of status.
using FileVersion = std::tuple<dev_t, ino_t, time_t, long>;

inline FileVersion stamp_of(const struct stat& info) {
  return {info.st_dev, info.st_ino, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
}

// A file system's clock ticks only every few milliseconds or, if it gives whole seconds, every two of those.
inline constexpr double kFineTickSeconds = 0.05, kCoarseTickSeconds = 3;

// Whether a further change would move its stamp.
inline bool has_settled(const struct stat& info, double least_age = kFineTickSeconds) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const double age = static_cast<double>(now.tv_sec - info.st_ctim.tv_sec) +
                     static_cast<double>(now.tv_nsec - info.st_ctim.tv_nsec) / 1e9;
  return age >= (info.st_ctim.tv_nsec != 0 ? least_age : kCoarseTickSeconds);
}

// A file that has just changed has none yet.
inline std::optional<FileVersion> version_of(const struct stat& info) {
  return has_settled(info) ? std::optional(stamp_of(info)) : std::nullopt;
}

// What was made of the latest file, for the many states that each look up one of its lines.
template <typename Parsed>
class ParsedFile {
 public:
  const Parsed& of(const std::string& path, const auto& parse) {
    const std::optional<struct stat> info = stat_of(path);
    // The files of /proc and /sys, which take no blocks, change without a sign.
    const std::optional<FileVersion> version = info && info->st_blocks > 0 ? version_of(*info) : std::nullopt;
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
