#pragma once

#include <map>
#include <optional>

#include "base/source.h"
#include "base/strings.h"

namespace brine {

// The files behind salt:// URLs, or behind pillar. Paths are relative to an environment's roots, and cannot leave them.
class FileServer {
 public:
  // Sorted paths from the root.
  struct Listing {
    Strings files;
    Strings directories;
    Strings empty_directories;
    std::map<std::string, std::string> symlinks;  // To their targets. A link to a file is also in `files`.
  };

  virtual ~FileServer() = default;

  virtual Strings environments() = 0;
  // Where on this machine the file can be read.
  virtual std::optional<std::string> find(std::string_view saltenv, std::string_view path) = 0;
  // The file as it is now, or null if there is none. While it stays unchanged, so does the pointer.
  virtual SourceRef read(std::string_view saltenv, std::string_view path) = 0;
  // Everything below a folder; "" is the root.
  virtual Listing list(std::string_view saltenv, std::string_view folder) = 0;
};

// "salt://path?saltenv=dev", taken apart.
struct SaltUrl {
  std::string path;
  std::string saltenv;

  // Nullopt for any other scheme.
  static std::optional<SaltUrl> parse(std::string_view url, std::string_view default_saltenv);
};

}  // namespace brine
