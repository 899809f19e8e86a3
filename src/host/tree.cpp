#include "host/tree.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <set>

#include "base/error.h"
#include "host/atomic_file.h"
#include "host/observer.h"
#include "host/path.h"

namespace brine::host {
namespace {

struct Walker {
  void enter(const std::string& folder, int depth) {
    if (options.most_depth && depth > *options.most_depth) return;
    const auto info = stat_of(folder);
    if (!info || !S_ISDIR(info->st_mode)) return;
    if (options.follow_links && !entered.emplace(info->st_dev, info->st_ino).second) return;
    // As os.walk does, pass by a folder that an ordinary user may not read.
    if (::faccessat(AT_FDCWD, folder.c_str(), R_OK, AT_EACCESS) != 0) return;
    for (const std::string& name : list_directory(folder)) {
      TreeEntry entry{path::join(folder, name), {}, depth};
      if (::lstat(entry.path.c_str(), &entry.info) != 0) continue;
      visit(entry);
      if (S_ISDIR(entry.info.st_mode) || (options.follow_links && entry.is_link())) enter(entry.path, depth + 1);
    }
  }

  const std::function<void(const TreeEntry&)>& visit;
  const WalkOptions& options;
  std::set<std::pair<dev_t, ino_t>> entered;
};

void copy_entry(const std::string& from, const std::string& to, Links links, Owners owners) {
  struct stat info{};
  check((links == Links::Follow ? ::stat : ::lstat)(from.c_str(), &info), from);
  const mode_t mode = info.st_mode & ALLPERMS;
  about_to_change(to);
  if (S_ISDIR(info.st_mode)) {
    make_directories(to, 0700);
    for (const std::string& name : list_directory(from)) {
      copy_entry(path::join(from, name), path::join(to, name), links, owners);
    }
  } else if (S_ISREG(info.st_mode)) {
    AtomicFile file(to, {.mode = 0600});
    file.write_contents_of(from);
    file.commit();
  } else if (S_ISLNK(info.st_mode)) {
    put_symlink(read_link(from), to);
  } else {
    const Place node(to);
    check(::mknodat(node.folder(), node.name(), info.st_mode, info.st_rdev), to);
  }
  const Place place(to, S_ISDIR(info.st_mode) ? Place::Last::Target : Place::Last::Itself);
  if (owners == Owners::Keep &&
      ::fchownat(place.folder(), place.name(), info.st_uid, info.st_gid, AT_SYMLINK_NOFOLLOW) != 0 && errno != EPERM)
    fail_errno(to);
  if (!S_ISLNK(info.st_mode)) place.set_mode(mode);
  const timespec times[] = {info.st_atim, info.st_mtim};
  check(::utimensat(place.folder(), place.name(), times, AT_SYMLINK_NOFOLLOW), to);
}

// `make` is given a folder and a name in it.
void put_link(const std::string& path, const std::function<int(int, const char*)>& make) {
  const Place place(path);
  const int folder = place.folder();
  about_to_change(path);
  if (make(folder, place.name()) == 0) return;
  if (errno != EEXIST) fail_errno(path);
  const std::string staged = staging_name(place.name());
  check(make(folder, staged.c_str()), path);
  const int result = ::renameat(folder, staged.c_str(), folder, place.name());
  const int refusal = errno;
  ::unlinkat(folder, staged.c_str(), 0);
  errno = refusal;
  check(result, path);
}

}  // namespace

void walk(const std::string& root, const std::function<void(const TreeEntry&)>& visit, const WalkOptions& options) {
  Walker{visit, options}.enter(root, 1);
}

std::vector<TreeEntry> list_tree(const std::string& root, const WalkOptions& options) {
  std::vector<TreeEntry> entries;
  walk(root, [&](const TreeEntry& entry) { entries.push_back(entry); }, options);
  return entries;
}

void copy_tree(const std::string& from, const std::string& to, Links links, Owners owners) {
  if (is_directory(from) && path::is_within(path::resolve(to), path::resolve(from))) {
    fail(Fault::Os, "Cannot copy '{}' into itself", from);
  }
  copy_entry(from, to, links, owners);
}

void move(const std::string& from, const std::string& to) {
  const Place source(from), target(to);
  about_to_move(from, to);
  if (::renameat(source.folder(), source.name(), target.folder(), target.name()) == 0) return;
  if (errno != EXDEV) fail_errno(from);
  copy_tree(from, to, Links::Keep, Owners::Keep);
  // The copy must be on the disk before the only other one goes.
  check(::syncfs(open_file(path::dirname(path::absolute(to)), O_RDONLY).get()), to);
  remove_all(from);
}

void put_symlink(const std::string& target, const std::string& path) {
  put_link(path, [&](int folder, const char* name) { return ::symlinkat(c_path(target), folder, name); });
}

void put_hard_link(const std::string& target, const std::string& path) {
  const Place original(target);
  put_link(path,
           [&](int folder, const char* name) { return ::linkat(original.folder(), original.name(), folder, name, 0); });
}

}  // namespace brine::host
