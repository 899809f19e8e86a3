// A file that is edited where it lies.
#pragma once

#include "func/params.h"

namespace brine::file {

// What an edit would do. Nothing is written until commit().
struct Edit {
  // Reads the file, following links. Fails with Fault::Invocation if it is missing, or binary and of no named encoding.
  static Edit open(const std::string& path, std::optional<std::string> encoding = std::nullopt);

  bool changes() const { return before != after; }
  std::string diff() const;
  // A backup, if a suffix is given, goes beside the file.
  void commit(const std::optional<std::string>& backup_suffix) const;

  std::string given_path, path;
  std::optional<std::string> encoding;
  std::string before, after;
};

// The argument `flags`: a number, or names such as MULTILINE.
unsigned regex_flags(const Value& flags);

// Adds a newline unless the text is empty or has one.
void end_line(std::string& text);

}  // namespace brine::file
