// Trees of git remotes, served as files.
#pragma once

#include "func/file_server.h"
#include "roots/git/snapshot.h"

namespace brine::git {

// The folder `root` of a tree, which appears at `mountpoint`.
struct Mount {
  std::shared_ptr<Snapshot> snapshot;
  std::string tree, root, mountpoint;
};
using Mounts = std::vector<Mount>;

// Within an environment, the first mount that has a path wins.
class Trees : public FileServer {
 public:
  std::optional<std::string> find(std::string_view saltenv, std::string_view path) override;
  SourceRef read(std::string_view saltenv, std::string_view path) override;
  Listing list(std::string_view saltenv, std::string_view folder) override;

  // Text that changes when the file's contents or mode do, and only then. Nullopt if there is no such file.
  std::optional<std::string> version(std::string_view saltenv, std::string_view path);

 private:
  struct Located {
    const Mount& mount;
    Snapshot::Trail trail;
  };

  virtual const Mounts& mounts(std::string_view saltenv) = 0;
  std::optional<Located> locate(std::string_view saltenv, std::string_view path);

  std::unordered_map<std::string, SourceRef> sources_;
};

// Salt's gitfs.
class Backend final : public Trees {
 public:
  // See Pins::take.
  Backend(Remotes remotes, Pins& pins, bool refreshes)
      : remotes_(std::move(remotes)), pins_(pins), refreshes_(refreshes) {}

  Strings environments() override;

 private:
  const Mounts& mounts(std::string_view saltenv) override;
  void catch_up();

  Remotes remotes_;
  Pins& pins_;
  bool refreshes_;
  std::optional<int> releases_;  // Of the pins, when the rest was worked out.
  Strings environments_;
  std::map<std::string, Mounts, std::less<>> mounts_;
};

// Mounts that make up one environment.
class Environment final : public Trees {
 public:
  Environment(std::string name, Mounts mounts) : name_(std::move(name)), mounts_(std::move(mounts)) {}

  Strings environments() override { return {name_}; }

 private:
  const Mounts& mounts(std::string_view saltenv) override { return saltenv == name_ ? mounts_ : none_; }

  std::string name_;
  Mounts mounts_, none_;
};

}  // namespace brine::git
