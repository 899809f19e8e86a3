// Reading what has been fetched.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "roots/git/remote.h"

struct git_odb;

namespace brine::git {

// A remote as one fetch left it. What is read from its objects is kept in plain files, so most jobs never load libgit2.
class Snapshot {
 public:
  struct Entry {
    enum class Kind { File, Program, Link, Folder, Submodule };

    Kind kind;
    std::string id;

    bool is_file() const { return kind == Kind::File || kind == Kind::Program; }
  };
  using Folder = std::map<std::string, Entry, std::less<>>;
  // From the top of a tree down to something in it, each with its name.
  using Trail = std::vector<const Folder::value_type*>;

  Snapshot(const Remote& remote, std::string id);

  const std::string& id() const { return id_; }
  // The names of branches and tags, as `ref_types` has them.
  Strings refs(const Value& ref_types) const;
  // By the first of those types that fits.
  std::optional<std::string> tree_of(const std::string& ref, const Value& ref_types);

  const Folder& folder(const std::string& tree);
  std::string link_target(const Entry& link) { return cached_object(link.id); }
  // Follows links. Nullopt if nothing is there, or a link leads out of the tree.
  std::optional<Trail> resolve(const std::string& tree, std::string_view path);
  // Where a file can be read. Files that are together below the trail's entry at `depth` are so there too, and are
  // taken out only once for as long as nothing below that entry changes.
  std::string extract(const Trail& trail, size_t depth);

 private:
  // Nullopt if no commit starts so.
  std::optional<std::string> tree_of_commit(const std::string& prefix);
  git_odb* objects();
  std::string object(const std::string& id);
  std::string cached_object(const std::string& id);
  std::string place_for(std::string_view key);

  std::string folder_, title_, id_;
  std::map<std::string, std::string, std::less<>> trees_;  // By the full name of a ref.
  std::unordered_map<std::string, Folder> folders_;
  std::set<std::string> used_places_;
  std::shared_ptr<git_odb> objects_;
};

// The snapshot of each remote that a job reads, from its first use of it to its end.
class Pins {
 public:
  // Fetches those that it has not seen: always if `refreshes`, and otherwise if that has never been done. Fails with
  // Fault::Command if one has nothing to serve.
  void take(const Remotes& remotes, bool refreshes);
  void set(const Remote& remote, const std::string& id);
  const std::shared_ptr<Snapshot>& of(const Remote& remote) const { return snapshots_.at(remote.folder()); }

  // Lets go of them all, for a job that has itself asked for an update.
  void release();
  int releases() const { return releases_; }

 private:
  std::map<std::string, std::shared_ptr<Snapshot>> snapshots_;
  int releases_ = 0;
};

// Whether each job fetches for itself, as there is no master to do so by the clock.
bool fetches_for_each_job(const Dict& options);

}  // namespace brine::git
