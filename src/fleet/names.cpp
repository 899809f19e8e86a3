#include "fleet/names.h"

#include <algorithm>

#include "base/error.h"
#include "base/regex.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace brine::fleet {

bool is_minion_id(std::string_view text) {
  const auto is_forbidden = [](unsigned char c) { return c < ' ' || c == 0x7F || c == '/' || c == '\\'; };
  return !text.empty() && text.size() <= 255 && !text.starts_with('.') && utf8::is_valid(text) &&
         std::ranges::none_of(text, is_forbidden);
}

bool is_job_id(std::string_view text) {
  return text.size() >= 20 && text.size() <= 40 && text.find_first_not_of("0123456789_") == text.npos;
}

bool name_matches(std::string_view pattern, std::string_view name) {
  if (pattern == name || glob_match(pattern, name)) return true;
  try {
    return Regex(pattern).full_match(name).has_value();
  } catch (const Error&) {
    return false;  // It was meant as a glob.
  }
}

}  // namespace brine::fleet
