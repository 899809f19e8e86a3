// A file's contents, in memory or on disk, and the wording of the difference between two.
#pragma once

#include "base/strings.h"
#include "host/files.h"

namespace brine::file {

// Cut after each \n only, so that a lone \r stays inside its line.
Views lines_with_ends(std::string_view text);

// A unified diff. A line that is not UTF-8 is shown as Latin-1.
Strings diff_lines(const Views& before, const Views& after, std::string_view before_name = "",
                   std::string_view after_name = "");
std::string diff_texts(std::string_view before, std::string_view after);

// One on disk is streamed, so it may be of any size.
class Body {
 public:
  Body() = default;
  static Body of_bytes(std::string bytes) { return {std::move(bytes), false}; }
  static Body of_file(std::string path) { return {std::move(path), true}; }

  bool is_in(const std::string& path) const;
  // Replaces whatever file or link is at the path, in one step.
  void write_to(const std::string& path, const host::Permissions& permissions) const;
  // Tells the later states of a dry run of what write_to would do.
  void foresee_at(const std::string& path, const host::Permissions& permissions) const;
  // A unified diff, or a remark if either side is binary or over 32 MiB.
  std::string diff_from(const Body& before, bool show_paths = false) const;
  // Nullopt if it is binary or over 32 MiB.
  std::optional<std::string> text() const;

 private:
  Body(std::string data, bool on_disk) : data_(std::move(data)), on_disk_(on_disk) {}
  bool is_binary() const;

  std::string data_;  // The bytes, or the path.
  bool on_disk_ = false;
};

}  // namespace brine::file
