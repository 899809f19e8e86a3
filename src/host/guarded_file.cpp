#include "host/guarded_file.h"

#include <fcntl.h>

#include <cerrno>

#include "base/error.h"
#include "host/atomic_file.h"
#include "host/observer.h"

namespace brine::host {
namespace {

constexpr int kMostLinks = 40;
constexpr off_t kMostBytes = 64 << 20;
constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW;

void push_names(Strings& stack, std::string_view path) {
  Views names = split(path, "/");
  std::erase(names, "");
  stack.insert(stack.end(), names.rbegin(), names.rend());
}

struct stat info_of(const Descriptor& file, std::string_view path) {
  struct stat info{};
  check(::fstat(file.get(), &info), path);
  return info;
}

}  // namespace

GuardedFile::GuardedFile(std::string path) : path_(std::move(path)) {
  push_names(remaining_, c_path(path_));
  enter(open_file("/", kFolderFlags));
  descend();
  if (remaining_.empty()) fail(Fault::Command, "{} is not a regular file", path_);
  if (remaining_.size() == 1 && lstat_of(held_path(remaining_.back()))) read();
}

std::string GuardedFile::held_path(std::string_view name) const {
  return fmt::format("/proc/self/fd/{}/{}", folder_.get(), name);
}

void GuardedFile::enter(Descriptor folder) {
  const struct stat info = info_of(folder, path_);
  is_trusted_ &= (info.st_uid == 0 || info.st_uid == ::geteuid()) && !(info.st_mode & (S_IWGRP | S_IWOTH));
  folder_ = std::move(folder);
}

void GuardedFile::descend() {
  for (int links = 0; !remaining_.empty();) {
    const std::string name = remaining_.back();
    Descriptor next(::openat(folder_.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!next && errno == ENOENT) return;
    check(next.get(), path_);
    const mode_t mode = info_of(next, path_).st_mode;
    if (S_ISDIR(mode)) {
      remaining_.pop_back();
      enter(std::move(next));
    } else if (S_ISLNK(mode)) {
      if (!is_trusted_)
        fail(Fault::Command, "Not following '{}' in {}: it is a link that a user controls", name, path_);
      if (++links > kMostLinks) fail(Fault::Command, "Too many levels of symbolic links in {}", path_);
      const std::string target = read_link(held_path(name));
      remaining_.pop_back();
      push_names(remaining_, target);
      if (target.starts_with('/')) enter(open_file("/", kFolderFlags));
    } else {
      if (remaining_.size() > 1) fail(Fault::Command, "'{}' in {} is not a directory", name, path_);
      return;
    }
  }
}

void GuardedFile::read() {
  // Without O_NONBLOCK, a named pipe would hang the run.
  const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  const Descriptor file(check(::openat(folder_.get(), remaining_.back().c_str(), flags), path_));
  const struct stat info = info_of(file, path_);
  if (!S_ISREG(info.st_mode)) fail(Fault::Command, "{} is not a regular file", path_);
  if (info.st_nlink > 1 && !is_trusted_) fail(Fault::Command, "{} is a hard link that a user controls", path_);
  if (info.st_size > kMostBytes) fail(Fault::Command, "{} is larger than {} MiB", path_, kMostBytes >> 20);
  contents_.resize(info.st_size);
  contents_.resize(read_fully(file, contents_.data(), contents_.size(), path_));
  info_ = info;
}

void GuardedFile::write(std::string_view contents, const User& owner) {
  const bool is_root = ::geteuid() == 0;
  for (; remaining_.size() > 1; remaining_.pop_back()) {
    const bool is_last = remaining_.size() == 2;
    about_to_change(held_path(remaining_.back()));
    check(::mkdirat(folder_.get(), remaining_.back().c_str(), is_last ? 0700 : 0755), path_);
    enter(open_file(held_path(remaining_.back()), O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    // The user could have renamed another folder into its place, to be given that one.
    if (!list_directory(held_path(".")).empty()) fail(Fault::Command, "The folder of {} was replaced", path_);
    if (is_last && is_root) check(::fchown(folder_.get(), owner.uid, owner.gid), path_);
  }
  Permissions permissions{.mode = info_ ? info_->st_mode & ACCESSPERMS : 0600};
  if (is_root) {
    permissions.uid = info_ ? info_->st_uid : owner.uid;
    permissions.gid = info_ ? info_->st_gid : owner.gid;
  }
  AtomicFile file(held_path(remaining_.back()), permissions,
                  is_trusted_ ? AtomicFile::HardLinks::Keep : AtomicFile::HardLinks::Break);
  file.write(contents);
  file.commit();
}

}  // namespace brine::host
