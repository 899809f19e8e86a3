// The files behind salt://, on the machine that serves them.
#pragma once

#include "roots/git/trees.h"

namespace brine {

// Several backends. The first that has a path wins.
class FileRoots : public FileServer {
 public:
  // `backends` has names as `fileserver_backend` does. The pins must outlive it.
  FileRoots(const Dict& options, const Strings& backends, git::Pins& pins);

  Strings environments() override;
  std::optional<std::string> find(std::string_view saltenv, std::string_view path) override;
  SourceRef read(std::string_view saltenv, std::string_view path) override;
  Listing list(std::string_view saltenv, std::string_view folder) override;

  // That of git::Trees, if the file comes from git.
  std::optional<std::string> git_version(std::string_view saltenv, std::string_view path);

 private:
  std::vector<std::unique_ptr<FileServer>> backends_;
};

// Those that the options ask for.
std::shared_ptr<FileServer> open_file_roots(const Dict& options, git::Pins& pins);

// A master's files. Each job of a minion's goes on reading the commits that were in service when it first asked.
class ServedRoots {
 public:
  explicit ServedRoots(const Dict& options);

  // Whether every remote has been fetched.
  bool is_ready() const;
  // Names the commits that are in service. Empty without gitfs. Fails unless it is ready.
  std::string revision() const;
  // It never fetches. The result is valid until the next call.
  FileServer& files_at(const std::string& revision);

 private:
  struct View {
    git::Pins pins;
    std::shared_ptr<FileServer> files;
  };

  const Dict& options_;
  git::Remotes remotes_;
  std::map<std::string, std::unique_ptr<View>> views_;
};

}  // namespace brine
