#pragma once

#include <string_view>

namespace brine {

inline constexpr size_t kBinarySample = 512;

// Salt's guess, from the first bytes: any NUL, or over 30% that is not text.
bool looks_binary(std::string_view contents, size_t sample_size = kBinarySample);

}  // namespace brine
