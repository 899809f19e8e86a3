// For arguments that are written into files with one setting to a line.
#pragma once

#include "func/params.h"

namespace brine {

// Rejects text that would spill into a line of its own, where it would be read as another setting.
inline std::string one_line(std::string_view parameter, std::string_view text) {
  if (text.find_first_of(std::string_view("\n\r\0", 3)) != std::string_view::npos) {
    Args::reject(parameter, fmt::format("'{}' must be a single line of text", parameter));
  }
  return std::string(text);
}

inline std::string one_line(const Args& args, std::string_view parameter) {
  return one_line(parameter, trim(args.text(parameter)));
}

}  // namespace brine
