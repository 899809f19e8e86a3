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

  [[noreturn]] void fail_at(size_t position, std::string message) const;

 private:
  [[noreturn]] void report_syntax_error() const;

  std::string_view text_;
  const SourceMap* map_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

// The byte offset in the text of a position from Events.
size_t byte_offset(std::string_view text, size_t position);

}  // namespace brine::yaml
