#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace brine {

inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::contains(words, text);
}

}  // namespace brine
