#include "base/binary.h"

#include <algorithm>

#include "base/strings.h"
#include "base/utf8.h"

namespace brine {

bool looks_binary(std::string_view contents, size_t sample_size) {
  const std::string_view sample = contents.substr(0, sample_size);
  if (sample.contains('\0')) return true;
  // The sample may end in the middle of a character.
  const size_t invalid = utf8::find_invalid(sample);
  const bool is_utf8 = invalid == std::string_view::npos || invalid + 4 > sample_size;
  const size_t odd = std::count_if(sample.begin(), sample.end(), [&](unsigned char byte) {
    if (byte > 127) return !is_utf8;
    return byte == 127 || (byte < ' ' && !contains("\n\r\t\f\b", std::string(1, static_cast<char>(byte))));
  });
  return odd * 10 > sample.size() * 3;
}

}  // namespace brine
