// The outputters that have files of their own, and what they share.
#pragma once

#include "output/output.h"

namespace brine::output {

// Escape sequences by Salt's names ("LIGHT_RED"), all empty when colour is off.
class Palette {
 public:
  explicit Palette(const Dict& options);

  std::string_view operator[](std::string_view name) const;
  std::string paint(std::string_view name, std::string_view text) const;
  // Unless `strip_colors` is off, text from a minion cannot send escape sequences to the terminal.
  std::string defused(std::string_view text) const;

 private:
  Dict codes_;
  bool strips_;
};

void append_nested(std::string& out, const Value& data, const Palette& palette, size_t indent, bool has_failed);

std::string highstate(const Request& request);
std::string table(const Request& request);

}  // namespace brine::output
