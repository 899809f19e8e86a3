#include "host/place.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <cerrno>
#include <climits>
#include <cstdio>

#include "base/error.h"
#include "host/forecast.h"
#include "host/observer.h"
#include "host/path.h"

namespace brine::host {
namespace {

constexpr int kMostLinks = 40;
constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;

std::optional<struct stat> status_at(int folder, const std::string& name) {
  struct stat info{};
  return ::fstatat(folder, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0 ? std::optional(info) : std::nullopt;
}

bool is_only_ours(const struct stat& folder) {
  return (folder.st_uid == 0 || folder.st_uid == ::geteuid()) && !(folder.st_mode & (S_IWGRP | S_IWOTH));
}

bool is_in_proc(const Descriptor& folder) {
  struct statfs system{};
  return ::fstatfs(folder.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// None if there is a link on the way, or the kernel is older than 5.6.
Descriptor open_without_links(const std::string& folder) {
  open_how how{.flags = kFolderFlags, .resolve = RESOLVE_NO_SYMLINKS};
  return Descriptor(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, folder.c_str(), &how, sizeof how)));
}

}  // namespace

// Goes along a path one name at a time.
class Place::Walk {
 public:
  Walk(Place& place, bool follows_last, Suspect suspect)
      : place_(place), follows_last_(follows_last), suspect_(suspect) {
    enter_top(path::is_absolute(place.path_) ? "/" : ".");
    push(place.path_);
    while (!names_.empty() && take_step()) {
    }
  }

 private:
  // Another user's link, while its target is being walked.
  struct Loan {
    uid_t owner;
    size_t names_after;
    std::string link;
  };

  void enter_top(const char* top) {
    place_.folder_ = Descriptor(check(::open(top, kFolderFlags), place_.path_));
    place_.real_folder_ = path::absolute(top);
  }

  void push(std::string_view path) {
    Views names = split(path, "/");
    std::erase(names, "");
    if (names.empty()) names.emplace_back(".");
    names_.insert(names_.end(), names.rbegin(), names.rend());
  }

  [[noreturn]] void refuse(const Loan& loan) const {
    fail(Fault::Command,
         "Not following {}: it is a link that a user controls (uid {}), and leads to what is not theirs. Name the real "
         "path",
         loan.link, loan.owner);
  }

  // For the links whose targets end at this name, or with `are_all_due` for all.
  void settle_loans(const std::string& name, const std::optional<struct stat>& info, bool are_all_due) {
    for (; !loans_.empty() && (are_all_due || loans_.back().names_after == names_.size()); loans_.pop_back()) {
      const std::optional<struct stat> holder = name == ".." ? std::nullopt : status_at(place_.folder_.get(), ".");
      const uid_t owner = loans_.back().owner;
      if (!(info && info->st_uid == owner) && !(holder && holder->st_uid == owner)) refuse(loans_.back());
    }
  }

  void follow(const Descriptor& link, const std::string& name, uid_t owner) {
    if (++links_ > kMostLinks) {
      errno = ELOOP;
      fail_errno(place_.path_);
    }
    const std::string path = path::join(place_.real_folder_, name);
    if (place_.is_exposed_) fail(Fault::Command, "Not following {}: it is a link that a user controls", path);
    if (owner != 0 && ::geteuid() == 0 && !is_only_ours(status_at(place_.folder_.get(), ".").value()))
      loans_.push_back({owner, names_.size(), path});
    char target[PATH_MAX];
    const int size = check(static_cast<int>(::readlinkat(link.get(), "", target, sizeof target)), place_.path_);
    push({target, static_cast<size_t>(size)});
    if (target[0] == '/') enter_top("/");
  }

  // False once it has gone as far as it can.
  bool take_step() {
    const std::string name = std::move(names_.back());
    names_.pop_back();
    Descriptor next(::openat(place_.folder_.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat info{};
    if (!next || ::fstat(next.get(), &info) != 0) return stop_at(name, std::nullopt, errno);
    if (S_ISLNK(info.st_mode) && (follows_last_ || !names_.empty())) {
      if (!is_in_proc(place_.folder_)) {
        follow(next, name, info.st_uid);
        return true;
      }
      if (!loans_.empty()) refuse(loans_.back());
      place_.is_descriptor_ = names_.empty();
      next = Descriptor(::openat(place_.folder_.get(), name.c_str(), kFolderFlags));
    } else if (!S_ISDIR(info.st_mode)) {
      next = Descriptor();
    }
    if (!next || names_.empty()) return stop_at(name, info, ENOTDIR);
    settle_loans(name, info, false);
    place_.is_exposed_ |= suspect_ == Suspect::Folders && !is_only_ours(info);
    place_.folder_ = std::move(next);
    place_.real_folder_ = path::normalize(path::join(place_.real_folder_, name));
    return true;
  }

  bool stop_at(const std::string& name, const std::optional<struct stat>& info, int obstacle) {
    settle_loans(name, info, true);
    place_.obstacle_ = names_.empty() ? 0 : obstacle;
    place_.name_ = name;
    for (; !names_.empty(); names_.pop_back()) {
      // It would lead out of the folder that has just been judged.
      if (names_.back() == "..") break;
      place_.name_ += '/' + names_.back();
    }
    return false;
  }

  Place& place_;
  const bool follows_last_;
  const Suspect suspect_;
  Strings names_;  // Last first.
  std::vector<Loan> loans_;
  int links_ = 0;
};

Place::Place(std::string path, Last last, Suspect suspect)
    : path_(std::move(path)), name_(path::basename(c_path(path_))) {
  errno = ENOENT;
  if (path_.empty()) fail_errno(path_);
  real_folder_ = path::join(path::dirname(path_), ".");
  if (!name_.empty() && suspect == Suspect::Links) folder_ = open_without_links(real_folder_);
  const std::optional<struct stat> info =
      folder_ && last == Last::Target ? status_at(folder_.get(), name_) : std::nullopt;
  if (!folder_ || (info && S_ISLNK(info->st_mode)))
    const Walk walk(*this, last == Last::Target || name_.empty(), suspect);
}

int Place::folder() const {
  if (obstacle_ == 0) return folder_.get();
  errno = obstacle_;
  fail_errno(path_);
}

std::string Place::real_path() const { return path::absolute(path::join(real_folder_, name_)); }

int Place::open(int flags, mode_t mode) const {
  if (obstacle_ == 0) return ::openat(folder(), name(), flags | O_CLOEXEC | (is_descriptor_ ? 0 : O_NOFOLLOW), mode);
  errno = obstacle_;
  return -1;
}

void Place::set_owner(uid_t uid, gid_t gid) const {
  check(::fchownat(folder(), name(), uid, gid, AT_SYMLINK_NOFOLLOW), path_);
}

// The C library needs /proc for the first way.
void Place::set_mode(mode_t mode) const {
  if (::fchmodat(folder(), name(), mode, AT_SYMLINK_NOFOLLOW) == 0) return;
  if (errno != EOPNOTSUPP || exists("/proc/self/fd")) fail_errno(path_);
  check(::fchmod(Descriptor(check(open(O_RDONLY | O_NONBLOCK | O_NOCTTY), path_)).get(), mode), path_);
}

std::string follow_links(const std::string& path) {
  const Place place(path, Place::Last::Target);
  return Forecast::active() ? path::resolve(path) : place.real_path();
}

void rename(const std::string& from, const std::string& to) {
  const Place source(from), target(to);
  about_to_move(from, to);
  check(::renameat(source.folder(), source.name(), target.folder(), target.name()), from);
}

void remove_empty_folder(const std::string& path) {
  const Place place(std::string(trim_right(path, "/")));
  about_to_change(path);
  check(::unlinkat(place.folder(), place.name(), AT_REMOVEDIR), path);
}

}  // namespace brine::host
