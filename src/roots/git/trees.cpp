#include "roots/git/trees.h"

#include <algorithm>

#include "host/files.h"
#include "host/path.h"
#include "host/source_file.h"
#include "roots/local_roots.h"

namespace brine::git {
namespace {

using Kind = Snapshot::Entry::Kind;

// Minions choose the names, so a master must not remember them all.
constexpr size_t kMostKnownEnvironments = 1000;

// What is left of a path below a folder, if it is there. "" is the top.
std::optional<std::string_view> below(std::string_view path, std::string_view folder) {
  if (folder.empty()) return path;
  return path::is_within(path, folder) ? std::optional(trim_left(path.substr(folder.size()), "/")) : std::nullopt;
}

// Lists one mount.
class Walk {
 public:
  Walk(const Mount& mount, FileServer::Listing& listing) : mount_(mount), listing_(listing) {}

  void start(const std::string& folder) {
    const bool is_above = below(mount_.mountpoint, folder).has_value();
    const std::optional<std::string_view> inner = is_above ? "" : below(folder, mount_.mountpoint);
    const std::string source = path::join(mount_.root, inner.value_or(""));
    const std::optional<std::string> tree = inner ? folder_at(source) : std::nullopt;
    if (!tree) return;
    for (std::string name = mount_.mountpoint; is_above && name != folder; name = path::dirname(name))
      listing_.directories.push_back(name);
    descend(*tree, source, is_above ? mount_.mountpoint : folder);
  }

 private:
  std::optional<std::string> folder_at(const std::string& source) const {
    const std::optional<Snapshot::Trail> trail = mount_.snapshot->resolve(mount_.tree, source);
    if (!trail || (!trail->empty() && trail->back()->second.kind != Kind::Folder)) return std::nullopt;
    return trail->empty() ? mount_.tree : trail->back()->second.id;
  }

  // `source` is the folder's path in the repository, and `shown` that in the listing.
  void descend(const std::string& tree, const std::string& source, const std::string& shown) {
    if (std::ranges::count(ancestors_, tree)) return;  // A link back up.
    ancestors_.push_back(tree);
    for (const auto& [name, entry] : mount_.snapshot->folder(tree)) {
      if (entry.kind == Kind::Submodule) continue;
      std::string path = path::join(shown, name);
      std::optional<std::string> inner = entry.kind == Kind::Folder ? std::optional(entry.id) : std::nullopt;
      if (entry.kind == Kind::Link) {
        listing_.symlinks.emplace(path, mount_.snapshot->link_target(entry));
        inner = folder_at(path::join(source, name));
      }
      if (inner) descend(*inner, path::join(source, name), path);
      (inner ? listing_.directories : listing_.files).push_back(std::move(path));
    }
    ancestors_.pop_back();
  }

  const Mount& mount_;
  FileServer::Listing& listing_;
  Strings ancestors_;
};

}  // namespace

std::optional<Trees::Located> Trees::locate(std::string_view saltenv, std::string_view path) {
  const std::optional<std::string> plain = confined(path);
  if (!plain) return std::nullopt;
  for (const Mount& mount : mounts(saltenv)) {
    const std::optional<std::string_view> inner = below(*plain, mount.mountpoint);
    if (!inner) continue;
    std::optional<Snapshot::Trail> trail = mount.snapshot->resolve(mount.tree, path::join(mount.root, *inner));
    if (trail && !trail->empty() && trail->back()->second.is_file()) return Located{mount, std::move(*trail)};
  }
  return std::nullopt;
}

std::optional<std::string> Trees::find(std::string_view saltenv, std::string_view path) {
  const std::optional<Located> file = locate(saltenv, path);
  if (!file) return std::nullopt;
  const std::string& root = file->mount.root;
  return file->mount.snapshot->extract(file->trail, root.empty() ? 0 : split(root, "/").size());
}

SourceRef Trees::read(std::string_view saltenv, std::string_view path) {
  const std::optional<std::string> found = find(saltenv, path);
  if (!found) return nullptr;
  SourceRef& known = sources_[fmt::format("{}:{}:{}", saltenv, path, *found)];
  if (!known) known = host::read_source(*found, confined(path).value());
  return known;
}

std::optional<std::string> Trees::version(std::string_view saltenv, std::string_view path) {
  const std::optional<Located> file = locate(saltenv, path);
  if (!file) return std::nullopt;
  const Snapshot::Entry& entry = file->trail.back()->second;
  return entry.id + (entry.kind == Kind::Program ? "x" : "");
}

FileServer::Listing Trees::list(std::string_view saltenv, std::string_view folder) {
  Listing listing;
  const std::optional<std::string> start = confined(folder);
  if (!start) return listing;
  for (const Mount& mount : mounts(saltenv)) Walk(mount, listing).start(*start);
  tidy(listing);
  return listing;
}

void Backend::catch_up() {
  if (releases_ == pins_.releases()) return;
  pins_.take(remotes_, refreshes_);
  releases_ = pins_.releases();
  mounts_.clear();
  std::set<std::string> names;
  for (const Remote& remote : remotes_) {
    for (std::string& name : remote.environments(pins_.of(remote)->refs(remote.setting("ref_types"))))
      names.insert(std::move(name));
  }
  environments_.assign(names.begin(), names.end());
}

Strings Backend::environments() {
  catch_up();
  return environments_;
}

const Mounts& Backend::mounts(std::string_view saltenv) {
  catch_up();
  if (const auto known = mounts_.find(saltenv); known != mounts_.end()) return known->second;
  if (mounts_.size() >= kMostKnownEnvironments) mounts_.clear();
  const std::string name(saltenv);
  const bool is_known = std::ranges::binary_search(environments_, name) || is_hash(name);
  Mounts found;
  for (const Remote& remote : remotes_) {
    const std::string ref = remote.text_for(name, "ref"), fallback = remote.text("fallback");
    if (ref.empty() || (!is_known && fallback.empty()) || !remote.exposes(name)) continue;
    const std::shared_ptr<Snapshot>& snapshot = pins_.of(remote);
    std::optional<std::string> tree = snapshot->tree_of(ref, remote.setting("ref_types"));
    if (!tree) tree = snapshot->tree_of(fallback, remote.setting("ref_types"));
    if (tree) found.push_back({snapshot, *tree, remote.text_for(name, "root"), remote.text_for(name, "mountpoint")});
  }
  return mounts_[name] = std::move(found);
}

}  // namespace brine::git
