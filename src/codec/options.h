#pragma once

#include <algorithm>

#include "base/error.h"
#include "value/value.h"

namespace brine {

// Fails by name on any option that is not among those known.
inline void allow_options(std::string_view format, const Dict& options, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : options) {
    if (!std::ranges::contains(known, str(key))) {
      fail(Fault::Unsupported, "Brine does not support the '{}' option of the {} serializer", key, format);
    }
  }
}

}  // namespace brine
