#pragma once

#include <string>
#include <string_view>

namespace brine {

// The parts of scheme://credentials@host:port/path?query, as written. They point into the text.
struct Url {
  std::string scheme;  // In lower case; empty for a plain path.
  std::string_view credentials, host_and_port, path, query;

  static Url parse(std::string_view text);
  std::string_view host() const;
};

// The text without the user name and password of a URL, fit for messages.
std::string redact_url(std::string_view text);

// Python's urllib.parse.quote: %XX for every byte but letters, digits, "_.-~" and those in `safe`.
std::string percent_encode(std::string_view text, std::string_view safe = "");

}  // namespace brine
