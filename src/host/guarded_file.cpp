#include "host/guarded_file.h"

#include <fcntl.h>

#include <cerrno>

#include "base/error.h"
#include "host/atomic_file.h"
#include "host/forecast.h"
#include "host/observer.h"
#include "host/path.h"

namespace brine::host {
namespace {

constexpr off_t kMostBytes = 64 << 20;

void make_private_folder(const std::string& path, const User& owner) {
  make_directories(path::dirname(path), 0755);
  const Place place(path);
  about_to_change(path);
  check(::mkdirat(place.folder(), place.name(), 0700), path);
  const Descriptor folder(check(place.open(O_RDONLY | O_DIRECTORY), path));
  // The user could have renamed another folder into its place, to be given that one.
  if (!list_directory(fmt::format("/proc/self/fd/{}", folder.get())).empty())
    fail(Fault::Command, "The folder {} was replaced", path);
  if (::geteuid() == 0) check(::fchown(folder.get(), owner.uid, owner.gid), path);
}

}  // namespace

GuardedFile::GuardedFile(const std::string& path) {
  if (std::string target = path; Forecast::active() && Forecast::active()->find(target, true)) {
    path_ = path;
    info_ = stat_of(path);
    contents_ = try_read_file(path).value_or("");
    return;
  }
  const Place place(path, Place::Last::Target, Place::Suspect::Folders);
  path_ = place.real_path();
  is_exposed_ = place.is_exposed();
  // Without O_NONBLOCK, a named pipe would hang the run.
  const Descriptor file(place.open(O_RDONLY | O_NONBLOCK | O_NOCTTY));
  if (!file && errno == ENOENT) return;
  struct stat info{};
  check(::fstat(check(file.get(), path), &info), path);
  if (!S_ISREG(info.st_mode)) fail(Fault::Command, "{} is not a regular file", path);
  if (info.st_nlink > 1 && is_exposed_) fail(Fault::Command, "{} is a hard link that a user controls", path);
  if (info.st_size > kMostBytes) fail(Fault::Command, "{} is larger than {} MiB", path, kMostBytes >> 20);
  contents_.resize(info.st_size);
  contents_.resize(read_fully(file, contents_.data(), contents_.size(), path));
  info_ = info;
}

void GuardedFile::write(std::string_view contents, const User& owner) const {
  if (!is_directory(path::dirname(path_))) make_private_folder(path::dirname(path_), owner);
  Permissions permissions{.mode = info_ ? info_->st_mode & ACCESSPERMS : 0600};
  if (::geteuid() == 0) {
    permissions.uid = info_ ? info_->st_uid : owner.uid;
    permissions.gid = info_ ? info_->st_gid : owner.gid;
  }
  AtomicFile file(path_, permissions, is_exposed_ ? AtomicFile::HardLinks::Break : AtomicFile::HardLinks::Keep);
  file.write(contents);
  file.commit();
}

}  // namespace brine::host
