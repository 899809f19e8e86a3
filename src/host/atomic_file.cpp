#include "host/atomic_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "base/error.h"
#include "host/observer.h"
#include "host/path.h"

namespace brine::host {
namespace {

constexpr const char* kAcl = "system.posix_acl_access";

std::string proc_path(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

// Runs one of the xattr calls that report the size they need when given no buffer.
template <typename Call>
std::string read_sized(Call call) {
  std::string bytes(std::max<ssize_t>(call(nullptr, 0), 0), '\0');
  if (!bytes.empty()) bytes.resize(std::max<ssize_t>(call(bytes.data(), bytes.size()), 0));
  return bytes;
}

// These vouch for the old contents, and the kernel drops or recomputes them on any write.
bool is_tied_to_contents(std::string_view attribute) {
  return attribute == "security.capability" || attribute == "security.ima" || attribute == "security.evm";
}

// Runs the work in a process of its own, which finishes it even if this one is killed meanwhile.
void see_through(const std::function<void()>& work, std::string_view path) {
  const pid_t child = check(::fork(), path);
  if (child == 0) {
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_BLOCK, &all, nullptr);
    ::setsid();
    try {
      work();
    } catch (const Error&) {
      ::_exit(errno != 0 ? errno : EIO);
    }
    ::_exit(0);
  }
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
  if (errno != 0) fail_errno(path);
}

}  // namespace

std::string staging_name(const std::string& beside) {
  uint64_t random = 0;
  check(static_cast<int>(::getrandom(&random, sizeof random, 0)), beside);
  return path::join(path::dirname(beside), fmt::format(".brine-{:016x}~", random));
}

AtomicFile::AtomicFile(std::string path, const Permissions& permissions, HardLinks hard_links)
    : path_(std::move(path)), place_(path_), permissions_(permissions) {
  struct stat info{};
  if (::fstatat(place_.folder(), place_.name(), &info, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISLNK(info.st_mode)) old_ = info;
  if (old_ && S_ISDIR(old_->st_mode)) {
    errno = EISDIR;
    fail_errno(path_);
  }
  if (!old_ || (S_ISREG(old_->st_mode) && (old_->st_nlink == 1 || hard_links == HardLinks::Break))) {
    if (open_staging_file()) return;
    const bool folder_is_closed = errno == EACCES || errno == EPERM || errno == EROFS || errno == ENOENT;
    if (!old_ || !folder_is_closed) fail_errno(path_);
  }
  replaceable_ = false;
  staging_ = Descriptor(check(::memfd_create("brine", MFD_CLOEXEC), path_));
}

AtomicFile::~AtomicFile() {
  if (!staging_name_.empty()) ::unlinkat(place_.folder(), staging_name_.c_str(), 0);
}

bool AtomicFile::open_staging_file() {
  // A new file with no mode asked for is left to the umask and the folder's default ACL.
  const mode_t mode = old_ || permissions_.mode ? 0600 : 0666;
  static const bool can_name_later = exists("/proc/self/fd");
  if (can_name_later) {
    staging_ = Descriptor(::openat(place_.folder(), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
    if (staging_) return true;
  }
  std::string name = staging_name(place_.name());
  const int number = ::openat(place_.folder(), name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
  if (number < 0) return false;
  staging_ = Descriptor(number);
  staging_name_ = std::move(name);
  return true;
}

void AtomicFile::write(std::string_view bytes) { write_fully(staging_, bytes, path_); }

void AtomicFile::write_contents_of(const std::string& source) {
  read_blocks(source, [this](std::string_view block) {
    write(block);
    return true;
  });
}

void AtomicFile::commit() {
  about_to_change(path_);
  if (replaceable_) {
    if (old_) keep_attributes();
    set_permissions(staging_);
    // Without this, a power cut could swap good contents for an empty file. A new file has nothing to lose, and
    // waiting for the disk would be most of the cost of a first run.
    if (old_) check(::fdatasync(staging_.get()), path_);
    if (rename_into_place()) return;
  }
  overwrite();
}

void AtomicFile::set_permissions(const Descriptor& file) const {
  // Only root can give a file away, so keeping another user's ownership is best effort.
  if (old_ && !permissions_.gid) std::ignore = ::fchown(file.get(), -1, old_->st_gid);
  if (old_ && !permissions_.uid) std::ignore = ::fchown(file.get(), old_->st_uid, -1);
  if (permissions_.uid || permissions_.gid) {
    check(::fchown(file.get(), permissions_.uid.value_or(-1), permissions_.gid.value_or(-1)), path_);
  }
  // Last, since changing the owner clears the set-user-ID bit.
  if (permissions_.mode) {
    check(::fchmod(file.get(), *permissions_.mode), path_);
  } else if (old_) {
    check(::fchmod(file.get(), old_->st_mode & ALLPERMS), path_);
  }
}

void AtomicFile::keep_attributes() const {
  ::fremovexattr(staging_.get(), kAcl);  // One inherited from the folder, which the old file may not have had.
  const std::string names = read_sized([&](char* out, size_t size) { return ::llistxattr(path_.c_str(), out, size); });
  for (const std::string_view name : split(names, std::string_view("\0", 1))) {
    if (name.empty() || is_tied_to_contents(name)) continue;
    const std::string key(name);
    const std::string value =
        read_sized([&](char* out, size_t size) { return ::lgetxattr(path_.c_str(), key.c_str(), out, size); });
    const int result = ::fsetxattr(staging_.get(), key.c_str(), value.data(), value.size(), 0);
    // Without its ACL the file would be open to others. The rest may be beyond an ordinary user.
    if (key == kAcl) check(result, path_);
  }
}

// False if the path is a mount point.
bool AtomicFile::rename_into_place() {
  const int folder = place_.folder();
  if (staging_name_.empty()) {
    const std::string self = proc_path(staging_);
    if (!old_ && ::linkat(AT_FDCWD, self.c_str(), folder, place_.name(), AT_SYMLINK_FOLLOW) == 0) return true;
    std::string name = staging_name(place_.name());
    check(::linkat(AT_FDCWD, self.c_str(), folder, name.c_str(), AT_SYMLINK_FOLLOW), path_);
    staging_name_ = std::move(name);
  }
  const int result = ::renameat(folder, staging_name_.c_str(), folder, place_.name());
  if (result != 0 && errno == EBUSY && old_) return false;
  check(result, path_);
  staging_name_.clear();
  return true;
}

void AtomicFile::overwrite() const {
  const Descriptor target(check(place_.open(O_WRONLY | O_NOCTTY), path_));
  const off_t size = ::lseek(staging_.get(), 0, SEEK_END);
  // Finds a full disk before the first old byte is lost.
  if (::fallocate(target.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 && (errno == ENOSPC || errno == EDQUOT)) {
    fail_errno(path_);
  }
  if (permissions_.uid || permissions_.gid || permissions_.mode) set_permissions(target);
  ::lseek(staging_.get(), 0, SEEK_SET);
  const bool has_old_contents = S_ISREG(old_->st_mode) && old_->st_size > 0;
  const auto copy = [&] {
    char buffer[1 << 16];
    while (const size_t count = read_fully(staging_, buffer, sizeof buffer, path_)) {
      write_fully(target, {buffer, count}, path_);
    }
    if (has_old_contents && old_->st_size > size) check(::ftruncate(target.get(), size), path_);
  };
  has_old_contents ? see_through(copy, path_) : copy();
}

}  // namespace brine::host
