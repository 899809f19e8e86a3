// dpkg's database and its order of versions, without running dpkg.
#pragma once

#include <map>

#include "func/context.h"

namespace brine::dpkg {

struct Package {
  std::string version;
  std::string selection;  // What is wanted: install, hold, deinstall, purge or unknown.
  std::string status;     // What is so: installed, config-files, half-configured and so on.

  bool is_installed() const { return status == "installed" || status.starts_with("triggers-"); }
  // Removed with its configuration kept, or stuck halfway.
  bool has_leftovers() const { return !is_installed() && status != "not-installed"; }
};

// By name, with ":architecture" after those of a foreign one.
using Packages = std::map<std::string, Package, std::less<>>;

// Read again only once dpkg has written to it. Valid until the next call.
const Packages& packages(Context& context);

// -1, 0 or 1, by Debian's policy. Nullopt if either is not a version.
std::optional<int> compare_versions(std::string_view left, std::string_view right);

}  // namespace brine::dpkg
