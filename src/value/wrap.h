#pragma once

#include "base/strings.h"

namespace brine::text {

struct WrapOptions {
  size_t width = 70;
  bool break_long_words = true;
  bool break_on_hyphens = true;
};

// Python's textwrap.wrap, except that whitespace inside a line stays as it is.
Strings wrap(std::string_view text, const WrapOptions& options);

}  // namespace brine::text
