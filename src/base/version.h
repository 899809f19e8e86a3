#pragma once

#include <string_view>

namespace brine {

// The Salt release whose behaviour Brine follows, and which the `saltversion` grain reports.
inline constexpr int kSaltMajor = 3008;
inline constexpr int kSaltMinor = 4;
inline constexpr std::string_view kSaltVersion = "3008.4";

std::string_view brine_version();

}  // namespace brine
