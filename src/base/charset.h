// Text in encodings other than UTF-8, by Python's names for them: "latin-1", "utf-16-le", "cp1252".
#pragma once

#include <string>
#include <string_view>

namespace brine::charset {

// `errors` is Python's: strict, ignore, replace, xmlcharrefreplace or backslashreplace. Both fail with Fault::Value.
std::string encode(std::string_view text, std::string_view encoding, std::string_view errors = "strict");
std::string decode(std::string_view bytes, std::string_view encoding);

}  // namespace brine::charset
