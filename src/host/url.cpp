#include "host/url.h"

#include <fmt/core.h>

#include <cctype>

#include "base/strings.h"

namespace brine {

Url Url::parse(std::string_view text) {
  const Partition scheme = partition(text, "://");
  if (!scheme.found || contains(scheme.before, "/")) return {.path = text};
  const Partition query = partition(scheme.after, "?");
  const std::string_view authority = partition(query.before, "/").before;
  const size_t at = authority.rfind('@');
  return {.scheme = ascii_lower(scheme.before),
          .credentials = at == std::string_view::npos ? "" : authority.substr(0, at),
          .host_and_port = authority.substr(at + 1),
          .path = query.before.substr(authority.size()),
          .query = query.after};
}

std::string_view Url::host() const {
  if (host_and_port.starts_with('[')) return partition(host_and_port.substr(1), "]").before;
  return partition(host_and_port, ":").before;
}

std::string redact_url(std::string_view text) {
  // Up to the last @ of all, since a password may hold a slash that its owner forgot to escape.
  const size_t start = text.find("://");
  const size_t at = text.rfind('@');
  const bool is_local = text.starts_with("salt://") || text.starts_with("file://");
  if (is_local || start == std::string_view::npos || at == std::string_view::npos || at < start)
    return std::string(text);
  return std::string(text.substr(0, start)).append("://<redacted>").append(text.substr(at));
}

std::string percent_encode(std::string_view text, std::string_view safe) {
  std::string encoded;
  for (const char& character : text) {
    const auto byte = static_cast<unsigned char>(character);
    const bool is_plain = std::isalnum(byte) || contains("_.-~", {&character, 1}) || contains(safe, {&character, 1});
    encoded += is_plain ? std::string(1, character) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace brine
