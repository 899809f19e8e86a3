#include "modules/archive/extract.h"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "base/digest.h"
#include "base/error.h"
#include "host/accounts.h"
#include "host/effective_user.h"
#include "host/files.h"
#include "host/path.h"
#include "host/place.h"

namespace brine::archives {
namespace {

constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

void refuse_climbing(std::string_view name) {
  if (contains(fmt::format("/{}/", name), "/../")) {
    fail(Fault::Command, "The archive names '{}', and '..' could lead outside the destination", name);
  }
}

mode_t current_umask() {
  const mode_t mask = umask(0);
  umask(mask);
  return mask;
}

// Writes only through descriptors that were reached without following a link, so that a link which appears
// after a path was checked cannot redirect it.
class Extractor {
 public:
  Extractor(const Target& target, const ExtractOptions& options) : target_(target), options_(options) {}

  void write(const Entry& entry, Reader& reader) {
    require_extractable(entry);
    const std::string path = locate(entry.name);
    if (entry.type == Entry::Type::Folder) {
      open_folder(path);
      folders_.insert_or_assign(path, entry);
      return;
    }
    if (path == target_.root()) fail(Fault::Command, "The archive's entry '{}' is not a directory", entry.name);
    if (options_.keeps_old_files && host::lstat_of(path)) return;
    // Renaming replaces an old link instead of writing through it, and never leaves half a file under the real name.
    const host::Descriptor folder = open_folder(path::dirname(path));
    try {
      create(entry, reader, folder.get(), path);
      host::check(::renameat(folder.get(), temporary_.c_str(), folder.get(), path::basename(path).c_str()), path);
    } catch (const Error&) {
      ::unlinkat(folder.get(), temporary_.c_str(), 0);
      throw;
    }
    // Renaming does nothing if both names are the same file.
    if (entry.type == Entry::Type::HardLink) ::unlinkat(folder.get(), temporary_.c_str(), 0);
  }

  // Last and deepest first, since filling a folder changes its time and its mode may forbid filling it.
  void finish_folders() {
    for (auto folder = folders_.rbegin(); folder != folders_.rend(); ++folder) {
      restore_metadata(open_folder(folder->first), folder->second, folder->first);
    }
  }

 private:
  std::string locate(std::string_view name) const {
    const std::optional<std::string> path = target_.locate(options_.selection.stripped(name));
    if (!path) fail(Fault::Command, "The archive names '{}', which a link leads outside the destination", name);
    return *path;
  }

  // Makes what is missing. `path` is within the target.
  host::Descriptor open_folder(const std::string& path) const {
    host::Descriptor folder(host::check(host::Place(target_.root()).open(kFolderFlags), target_.root()));
    for (const std::string_view component : split(std::string_view(path).substr(target_.root().size()), "/")) {
      if (component.empty()) continue;
      const std::string name(component);
      int child = ::openat(folder.get(), name.c_str(), kFolderFlags);
      if (child < 0 && errno == ENOENT) {
        host::check(::mkdirat(folder.get(), name.c_str(), ACCESSPERMS), path);
        child = ::openat(folder.get(), name.c_str(), kFolderFlags);
      }
      folder = host::Descriptor(host::check(child, path));
    }
    return folder;
  }

  void create(const Entry& entry, Reader& reader, int folder, const std::string& path) {
    const char* const name = temporary_.c_str();
    if (entry.type == Entry::Type::Symlink) {
      host::check(::symlinkat(options_.selection.link_target(entry.link_target).c_str(), folder, name), path);
      if (!options_.keeps_owners) return;
      const auto [uid, gid] = owner_of(entry);
      host::check(::fchownat(folder, name, uid, gid, AT_SYMLINK_NOFOLLOW), path);
    } else if (entry.type == Entry::Type::HardLink) {
      const std::string original = locate(entry.link_target);
      if (original == target_.root()) fail(Fault::Command, "The hard link '{}' has no target", entry.name);
      const host::Descriptor origin = open_folder(path::dirname(original));
      host::check(::linkat(origin.get(), path::basename(original).c_str(), folder, name, 0), original);
    } else {
      const mode_t mode = mode_of(entry) ? S_IRUSR | S_IWUSR : DEFFILEMODE;
      const host::Descriptor file(
          host::check(::openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), path));
      const off_t size = reader.read_contents([&](std::string_view block, off_t offset) {
        if (::lseek(file.get(), offset, SEEK_SET) < 0) fail_errno(path);
        host::write_fully(file, block, path);
      });
      if (::lseek(file.get(), 0, SEEK_END) < size) host::check(::ftruncate(file.get(), size), path);
      restore_metadata(file, entry, path);
    }
  }

  std::optional<mode_t> mode_of(const Entry& entry) const {
    switch (options_.modes) {
      case Modes::Default: break;
      case Modes::Masked: return entry.mode & ACCESSPERMS & ~umask_;
      case Modes::Plain: return entry.mode & ACCESSPERMS;
      case Modes::Exact: return entry.mode;
    }
    return std::nullopt;
  }

  // A name that this machine knows wins over the number.
  std::pair<uid_t, gid_t> owner_of(const Entry& entry) {
    if (!options_.names_owners) return {entry.uid, entry.gid};
    const auto [user, is_new_user] = users_.try_emplace(entry.user);
    if (is_new_user) user->second = host::user_named(entry.user);
    const auto [group, is_new_group] = groups_.try_emplace(entry.group);
    if (is_new_group) group->second = host::group_named(entry.group);
    const std::optional<host::User>& known_user = user->second;
    const std::optional<host::Group>& known_group = group->second;
    return {known_user ? known_user->uid : entry.uid, known_group ? known_group->gid : entry.gid};
  }

  void restore_metadata(const host::Descriptor& file, const Entry& entry, const std::string& path) {
    if (options_.keeps_owners) {
      const auto [uid, gid] = owner_of(entry);
      host::check(::fchown(file.get(), uid, gid), path);
    }
    if (const std::optional<mode_t> mode = mode_of(entry)) host::check(::fchmod(file.get(), *mode), path);
    const timespec times[] = {{.tv_nsec = UTIME_OMIT}, entry.modified};
    if (options_.keeps_times) host::check(::futimens(file.get(), times), path);
  }

  const Target& target_;
  const ExtractOptions& options_;
  const mode_t umask_ = current_umask();
  const std::string temporary_ = ".brine-" + hex_encode(random_bytes(8));
  std::map<std::string, Entry> folders_;
  std::map<std::string, std::optional<host::User>> users_;
  std::map<std::string, std::optional<host::Group>> groups_;
};

}  // namespace

Target::Target(std::string_view folder) : root_(host::follow_links(std::string(folder))) {}

std::optional<std::string> Target::locate(std::string_view name) const {
  refuse_climbing(name);
  std::string path = path::normalize(path::join(root_, trim_left(name, "/")));
  if (path == root_) return path;
  const std::string folder = path::resolve(path::dirname(path));
  if (!path::is_within(folder, root_)) return std::nullopt;
  return path::join(folder, path::basename(path));
}

void require_extractable(const Entry& entry) {
  refuse_climbing(entry.name);
  if (entry.type == Entry::Type::HardLink) refuse_climbing(entry.link_target);
  if (entry.type == Entry::Type::Special) {
    fail(Fault::Command, "The archive's entry '{}' is a device or a pipe, which Brine does not extract", entry.name);
  }
}

Strings extract(const Archive& archive, const Target& target, const ExtractOptions& options) {
  Strings names;
  Extractor extractor(target, options);
  Reader reader(archive);
  const host::EffectiveUser user(options.user);  // Only now, as the archive may be in a private cache.
  host::make_directories(target.root());
  while (const std::optional<Entry> entry = reader.next()) {
    if (!options.selection.takes(*entry)) continue;
    extractor.write(*entry, reader);
    names.push_back(entry->name);
  }
  extractor.finish_folders();
  return names;
}

}  // namespace brine::archives
