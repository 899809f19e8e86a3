#pragma once

#include <string>

namespace brine::host {

// Bytes that are kept for long and seldom read.
class Compressed {
 public:
  explicit Compressed(std::string_view bytes);

  std::string bytes() const;

 private:
  std::string packed_;
  size_t size_;
};

}  // namespace brine::host
