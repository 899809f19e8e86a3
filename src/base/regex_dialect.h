// Where Python's regular expressions are spelt differently from PCRE2's.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace brine::regex_dialect {

// The same pattern for PCRE2. Flags that it sets for the whole of itself, as (?i) does, are added to `flags`.
std::string translate_pattern(std::string_view pattern, unsigned& flags);

// Literal text, then perhaps a group.
struct Piece {
  std::string text;
  std::optional<size_t> group;
};

// `group_named` gives a negative number for an unknown name.
std::vector<Piece> parse_replacement(std::string_view replacement, size_t group_count,
                                     const std::function<int(const std::string&)>& group_named);

}  // namespace brine::regex_dialect
