#pragma once

#include "base/error.h"
#include "host/files.h"

namespace brine::host {

// A file that is to be rendered or parsed. `name` is what templates call it.
inline SourceRef read_source(const std::string& path, std::string name, off_t size) {
  constexpr off_t kMostBytes = 256 << 20;
  if (size > kMostBytes) fail(Fault::Render, "{} is larger than 256 MiB, the most that Brine renders", path);
  return make_source(path, read_file(path), std::move(name));
}

inline SourceRef read_source(const std::string& path, std::string name = "") {
  const std::optional<struct stat> info = stat_of(path);
  return read_source(path, std::move(name), info ? info->st_size : 0);
}

}  // namespace brine::host
