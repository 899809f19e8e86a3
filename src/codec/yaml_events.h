// libyaml's parser, one event at a time. For this folder only.
#pragma once

#include <yaml.h>

#include <string>
#include <string_view>

#include "base/source.h"

namespace brine::yaml {

class Events {
 public:
  // With a map, errors name the place in the user's file.
  explicit Events(std::string_view text, const SourceMap* map = nullptr);
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;
  ~Events();

  yaml_event_type_t next();
  const yaml_event_t& current() const { return event_; }
  std::string_view scalar() const {
    return {reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length};
  }
  // In characters, as libyaml counts.
  size_t position() const { return event_.start_mark.index; }

  // The same in bytes.
  size_t offset() const { return offset_of(position()); }

  bool has_map() const { return map_ != nullptr; }
  // Whether the current scalar has line breaks that one expression put there.
  bool folds_computed_lines() const;

  // Needs the map.
  void warn(const std::string& message) const;
  [[noreturn]] void fail_at(size_t position, std::string message) const;

 private:
  size_t offset_of(size_t position) const;
  [[noreturn]] void report_syntax_error() const;

  std::string_view text_;
  const SourceMap* map_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  // Where the last conversion to bytes ended, since the next usually starts there.
  mutable size_t known_position_ = 0;
  mutable size_t known_offset_ = 0;
};

}  // namespace brine::yaml
