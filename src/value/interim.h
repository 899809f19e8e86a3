#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine::text {
inline namespace interim {
enum class Side { Left, Right, Both };
struct WrapOptions {
  size_t width = 70;
};
inline Strings wrap(std::string_view text, const WrapOptions&) { return {std::string(text)}; }
inline std::string pad(std::string_view text, int64_t, Side) { return std::string(text); }
inline std::string repeat(std::string_view text, int64_t) { return std::string(text); }
inline std::string title(std::string_view text) { return std::string(text); }
inline std::string brace_format(std::string_view text, const List&, const Dict&) { return std::string(text); }
}  // namespace interim
}  // namespace brine::text
