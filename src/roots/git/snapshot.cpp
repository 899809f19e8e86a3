#include "roots/git/snapshot.h"

#include <fcntl.h>

#include <algorithm>

#include "base/digest.h"
#include "host/files.h"
#include "host/path.h"
#include "roots/git/fetch.h"
#include "roots/git/library.h"
#include "value/order.h"

namespace brine::git {
namespace {

using Kind = Snapshot::Entry::Kind;
using Object = std::unique_ptr<git_odb_object, void (*)(git_odb_object*)>;

constexpr int kMostLinks = 40;

std::string_view prefix_of(const Value& ref_type) { return ref_type == "tag" ? "refs/tags/" : "refs/remotes/origin/"; }

// Null if there is none whose ID starts so, or more than one.
Object read_object(git_odb* objects, const std::string& prefix) {
  const Library& git = libgit2();
  git_oid id{};
  git.check(git.git_oid_fromstrn(&id, prefix.data(), prefix.size()));
  git_odb_object* object = nullptr;
  const int status = git.git_odb_read_prefix(&object, objects, &id, prefix.size());
  if (status != GIT_ENOTFOUND && status != GIT_EAMBIGUOUS) git.check(status);
  return {object, git.git_odb_object_free};
}

std::string_view data_of(const Object& object) {
  return {static_cast<const char*>(libgit2().git_odb_object_data(object.get())),
          libgit2().git_odb_object_size(object.get())};
}

Kind kind_of(std::string_view mode) {
  const int64_t bits = parse_int(mode, 8).value_or(0);
  if (S_ISREG(bits)) return bits & S_IXUSR ? Kind::Program : Kind::File;
  return S_ISDIR(bits) ? Kind::Folder : S_ISLNK(bits) ? Kind::Link : Kind::Submodule;
}

// Each entry is a mode, a space, a name, a NUL and the bytes of an ID.
Snapshot::Folder parse_tree(std::string_view data) {
  Snapshot::Folder entries;
  while (!data.empty()) {
    const Partition head = partition(data, {"\0", 1}), named = partition(head.before, " ");
    const std::string_view name = named.after, id = head.after.substr(0, GIT_OID_RAWSZ);
    // Git makes no such names, but a server could send them.
    if (!name.empty() && name != "." && name != ".." && !contains(name, "/"))
      entries.emplace(name, Snapshot::Entry{kind_of(named.before), hex_encode(id)});
    data = head.after.substr(id.size());
  }
  return entries;
}

void store(const std::string& path, std::string_view contents, mode_t mode) {
  host::make_directories(path::dirname(path), 0700);
  host::write_file(path, contents, {.mode = mode});
}

}  // namespace

Snapshot::Snapshot(const Remote& remote, std::string id)
    : folder_(remote.folder()), title_(remote.title()), id_(std::move(id)) {
  const std::optional<std::string> state =
      is_hash(id_) ? host::try_read_file(fmt::format("{}/states/{}", folder_, id_)) : std::nullopt;
  if (!state) fail(Fault::Command, "The commits of the git remote {} with which this job began are gone", title_);
  for (const std::string_view line : split_lines(*state))
    trees_.emplace(partition(line, " ").after, partition(line, " ").before);
}

Strings Snapshot::refs(const Value& ref_types) const {
  Strings names;
  for (const Value& type : ref_types.as_list()) {
    for (const auto& [name, tree] : trees_) {
      if (type != "sha" && name.starts_with(prefix_of(type))) names.push_back(name.substr(prefix_of(type).size()));
    }
  }
  return names;
}

std::optional<std::string> Snapshot::tree_of(const std::string& ref, const Value& ref_types) {
  for (const Value& type : ref_types.as_list()) {
    if (type == "sha") {
      if (std::optional<std::string> tree = tree_of_commit(ref)) return tree;
    } else if (const auto found = trees_.find(fmt::format("{}{}", prefix_of(type), ref)); found != trees_.end()) {
      return found->second;
    }
  }
  return std::nullopt;
}

std::optional<std::string> Snapshot::tree_of_commit(const std::string& prefix) {
  constexpr std::string_view kFirstField = "tree ";
  if (prefix.size() < GIT_OID_MINPREFIXLEN || prefix.size() > GIT_OID_HEXSZ || !is_hash(prefix)) return std::nullopt;
  const Object commit = read_object(objects(), prefix);
  if (!commit || libgit2().git_odb_object_type(commit.get()) != GIT_OBJECT_COMMIT) return std::nullopt;
  const std::string_view tree = partition(partition(data_of(commit), "\n").before, kFirstField).after;
  return tree.size() == GIT_OID_HEXSZ && is_hash(tree) ? std::optional<std::string>(tree) : std::nullopt;
}

git_odb* Snapshot::objects() {
  if (objects_) return objects_.get();
  git_odb* opened = nullptr;
  libgit2().check(libgit2().git_odb_open(&opened, (folder_ + "/repository/objects").c_str()));
  objects_.reset(opened, libgit2().git_odb_free);
  return opened;
}

std::string Snapshot::object(const std::string& id) {
  const Object found = read_object(objects(), id);
  if (!found) fail(Fault::Command, "The cache of the git remote {} lacks the object {}", title_, id);
  return std::string(data_of(found));
}

// Nothing here is flushed to disk, so nothing from before a boot is trusted. What has been unused for long is removed.
std::string Snapshot::place_for(std::string_view key) {
  static const std::string boot = host::try_read_file("/proc/sys/kernel/random/boot_id").value_or("").substr(0, 8);
  std::string place = fmt::format("{}/files/{}-{}", folder_, boot, key);
  if (used_places_.insert(place).second) utimensat(AT_FDCWD, place.c_str(), nullptr, 0);
  return place;
}

std::string Snapshot::cached_object(const std::string& id) {
  const std::string path = place_for(id + ".object");
  if (std::optional<std::string> known = host::try_read_file(path)) return std::move(*known);
  std::string contents = object(id);
  store(path, contents, 0600);
  return contents;
}

const Snapshot::Folder& Snapshot::folder(const std::string& tree) {
  const auto known = folders_.find(tree);
  return known != folders_.end() ? known->second
                                 : folders_.emplace(tree, parse_tree(cached_object(tree))).first->second;
}

std::optional<Snapshot::Trail> Snapshot::resolve(const std::string& tree, std::string_view path) {
  Trail trail;
  std::string rest(path);
  for (int links = 0; !rest.empty();) {
    const std::string name(partition(rest, "/").before);
    rest.erase(0, name.size() + 1);
    if (name.empty() || name == ".") continue;
    if (trail.empty() ? name == ".." : trail.back()->second.kind != Kind::Folder) return std::nullopt;
    if (name == "..") {
      trail.pop_back();
      continue;
    }
    const Folder& here = folder(trail.empty() ? tree : trail.back()->second.id);
    const auto found = here.find(name);
    if (found == here.end()) return std::nullopt;
    if (found->second.kind != Kind::Link) {
      trail.push_back(&*found);
      continue;
    }
    const std::string target = link_target(found->second);
    if (++links > kMostLinks || path::is_absolute(target)) return std::nullopt;
    rest = fmt::format("{}/{}", target, rest);
  }
  return trail;
}

std::string Snapshot::extract(const Trail& trail, size_t depth) {
  depth = std::min(depth, trail.size() - 1);
  const Entry &group = trail[depth]->second, &file = trail.back()->second;
  std::string path = place_for(fmt::format("{}-{}{}", group.id, depth, group.kind == Kind::Program ? "x" : ""));
  for (const Folder::value_type* step : trail) path.append("/").append(step->first);
  if (!host::is_file(path)) store(path, object(file.id), file.kind == Kind::Program ? 0755 : 0644);
  return path;
}

void Pins::take(const Remotes& remotes, bool refreshes) {
  Remotes due;
  std::ranges::copy_if(remotes, std::back_inserter(due), [&](const Remote& remote) {
    return !snapshots_.contains(remote.folder()) && (refreshes || current_state(remote).empty());
  });
  fetch(due, refreshes ? When::Always : When::IfNever);
  for (const Remote& remote : remotes) {
    if (!snapshots_.contains(remote.folder())) set(remote, required_state(remote));
  }
}

void Pins::set(const Remote& remote, const std::string& id) {
  snapshots_[remote.folder()] = std::make_shared<Snapshot>(remote, id);
}

void Pins::release() {
  snapshots_.clear();
  ++releases_;
}

bool fetches_for_each_job(const Dict& options) {
  return options.get("__role") != "master" && !options.get("__fs_update").truthy();
}

}  // namespace brine::git
