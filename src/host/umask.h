#pragma once

#include <sys/stat.h>

#include <optional>

namespace brine::host {

// Sets the process's umask, if one is given, for as long as it lives.
class UmaskScope {
 public:
  explicit UmaskScope(std::optional<mode_t> wanted) {
    if (wanted) previous_ = umask(*wanted);
  }
  UmaskScope(const UmaskScope&) = delete;
  UmaskScope& operator=(const UmaskScope&) = delete;
  ~UmaskScope() {
    if (previous_) umask(*previous_);
  }

 private:
  std::optional<mode_t> previous_;
};

}  // namespace brine::host
