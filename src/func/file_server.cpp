#include "func/file_server.h"

namespace brine {

std::optional<SaltUrl> SaltUrl::parse(std::string_view url, std::string_view default_saltenv) {
  constexpr std::string_view kScheme = "salt://";
  if (!url.starts_with(kScheme)) return std::nullopt;
  const Partition parts = partition(url.substr(kScheme.size()), "?saltenv=");
  // Salt marks a path as literal with a leading bar, and drops the long-gone "?env=".
  const std::string_view path = trim_left(partition(parts.before, "?env=").before, "|/");
  return SaltUrl{std::string(path), std::string(parts.after.empty() ? default_saltenv : parts.after)};
}

}  // namespace brine
