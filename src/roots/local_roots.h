#pragma once

#include <unordered_map>

#include "func/file_server.h"
#include "host/file_version.h"
#include "value/value.h"

namespace brine {

// The path in its plain form, or nullopt if it leads out of the root.
std::optional<std::string> confined(std::string_view path);

// Sorts its paths, and drops those that are there twice.
void tidy(FileServer::Listing& listing);

// Serves folders on this machine. Within an environment, the first root that has a path wins.
class LocalRoots : public FileServer {
 public:
  // `roots_option` is "file_roots" or "pillar_roots".
  LocalRoots(const Dict& options, std::string_view roots_option);

  Strings environments() override;
  std::optional<std::string> find(std::string_view saltenv, std::string_view path) override;
  SourceRef read(std::string_view saltenv, std::string_view path) override;
  Listing list(std::string_view saltenv, std::string_view folder) override;

 private:
  struct Known {
    SourceRef source;
    std::optional<host::FileVersion> version;
  };

  std::optional<std::pair<std::string, struct stat>> locate(std::string_view saltenv, std::string_view path) const;

  class Walk;

  Strings roots_of(std::string_view saltenv) const;
  bool is_ignored(std::string_view path) const;

  Value roots_;
  Strings ignored_globs_;
  Strings ignored_patterns_;
  bool follow_links_;
  bool ignore_links_;
  std::unordered_map<std::string, Known> sources_;  // By environment and path.
};

}  // namespace brine
