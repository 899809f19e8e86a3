#pragma once

#include "base/error.h"
#include "base/log.h"
#include "host/files.h"

namespace brine::host {

// An empty folder that only its owner can enter. It is removed, with its contents, along with the object.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(TemporaryFile().path() + ".d") { check(::mkdir(path_.c_str(), 0700), path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    try {
      remove_all(path_);
    } catch (const Error& error) {
      log::warning("Cannot remove {}: {}", path_, error.message());
    }
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace brine::host
