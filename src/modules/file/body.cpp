#include "modules/file/body.h"

#include <algorithm>

#include "base/binary.h"
#include "base/charset.h"
#include "base/diff.h"
#include "base/utf8.h"
#include "host/atomic_file.h"
#include "host/forecast.h"

namespace brine::file {
namespace {

constexpr size_t kMostBytesShown = 32 << 20;

}  // namespace

Views lines_with_ends(std::string_view text) {
  Views lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

Strings diff_lines(const Views& before, const Views& after, std::string_view before_name, std::string_view after_name) {
  Strings lines = unified_diff(before, after, before_name, after_name);
  for (std::string& line : lines) {
    if (!utf8::is_valid(line)) line = charset::decode(line, "latin-1");
  }
  return lines;
}

std::string diff_texts(std::string_view before, std::string_view after) {
  return join(diff_lines(lines_with_ends(before), lines_with_ends(after)), "");
}

bool Body::is_in(const std::string& path) const {
  return on_disk_ ? host::same_contents(data_, path) : host::has_contents(path, data_);
}

void Body::write_to(const std::string& path, const host::Permissions& permissions) const {
  host::AtomicFile file(path, permissions);
  if (on_disk_) {
    file.write_contents_of(data_);
  } else {
    file.write(data_);
  }
  file.commit();
}

void Body::foresee_at(const std::string& path, const host::Permissions& permissions) const {
  host::foresee(path, on_disk_ ? host::Foreseen::Kind::Copy : host::Foreseen::Kind::File, data_, permissions);
}

bool Body::is_binary() const {
  return on_disk_ ? looks_binary(host::read_part(data_, 0, kBinarySample)) : looks_binary(data_);
}

std::optional<std::string> Body::text() const {
  const auto info = on_disk_ ? host::stat_of(data_) : std::nullopt;
  if ((info ? static_cast<size_t>(info->st_size) : data_.size()) > kMostBytesShown || is_binary()) return std::nullopt;
  return on_disk_ ? host::read_file(data_) : data_;
}

std::string Body::diff_from(const Body& before, bool show_paths) const {
  const bool was_binary = before.is_binary();
  if (is_binary()) return was_binary ? "Replace binary file" : "Replace text file with binary file";
  if (was_binary) return "Replace binary file with text file";
  const std::optional<std::string> old_text = before.text();
  const std::optional<std::string> new_text = old_text ? text() : std::nullopt;
  if (!new_text) return "Replace text file (too large to show: over 32 MiB)";
  if (!show_paths) return diff_texts(*old_text, *new_text);
  return join(diff_lines(lines_with_ends(*old_text), lines_with_ends(*new_text), before.data_, data_), "");
}

}  // namespace brine::file
