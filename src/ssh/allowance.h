#pragma once

#include <set>

#include "func/file_server.h"
#include "net/message.h"

namespace brine::ssh {

// The part of the file roots that one target may have during one job. It starts with the site's modules.
class Allowance {
 public:
  explicit Allowance(FileServer& files) : files_(files) {}

  void allow_file(std::string_view saltenv, std::string_view path) { add(Extent::File, saltenv, path); }
  // The names of what is below a folder, and not the contents.
  void allow_listing(std::string_view saltenv, std::string_view folder) { add(Extent::Names, saltenv, folder); }
  // A file, or a folder with all that is in it. An empty `saltenv` stands for any.
  void allow_all_at(std::string_view saltenv, std::string_view path) { add(Extent::All, saltenv, path); }

  // Nullopt if the file request is for something that exists, and is not allowed.
  std::optional<Value> answer(const net::Message& request) const;

 private:
  enum class Extent { File, Names, All };

  void add(Extent extent, std::string_view saltenv, std::string_view path);
  bool allows(Extent extent, std::string_view saltenv, std::string_view path) const;

  FileServer& files_;
  std::set<std::tuple<Extent, std::string, std::string>> allowed_;  // With an environment and a path.
};

}  // namespace brine::ssh
