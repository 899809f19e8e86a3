#include "host/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <memory>

#include "base/digest.h"
#include "base/error.h"
#include "base/inputs.h"
#include "host/atomic_file.h"
#include "host/forecast.h"
#include "host/observer.h"
#include "host/path.h"
#include "host/place.h"

namespace brine::host {
namespace {

using Question = Inputs::Question;

constexpr size_t kBlockSize = 1 << 16;

// The kernel would stop reading at a NUL, and so act on some other path.
bool has_nul(const std::string& path) { return path.contains('\0'); }

std::string read_all(const Descriptor& file, std::string_view path) {
  struct stat info{};
  check(::fstat(file.get(), &info), path);
  // One byte to spare shows that the file has ended. Those in /proc report a size of 0.
  std::string contents(info.st_size > 0 ? info.st_size + 1 : 4096, '\0');
  size_t size = 0;
  while ((size += read_fully(file, contents.data() + size, contents.size() - size, path)) == contents.size()) {
    contents.resize(2 * size);
  }
  contents.resize(size);
  Inputs::note(Question::Contents, path, contents);
  return contents;
}

Strings names_in(const Descriptor& folder, std::string_view path) {
  Strings names;
  alignas(dirent64) char buffer[1 << 14];
  while (const int size = check(static_cast<int>(::getdents64(folder.get(), buffer, sizeof buffer)), path)) {
    for (int offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer + offset);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      offset += entry->d_reclen;
    }
  }
  return names;
}

// Works from descriptors, so a folder that is swapped for a link on the way cannot lead it elsewhere.
void remove_at(int parent, const char* name, const std::string& path) {
  if (::unlinkat(parent, name, 0) == 0 || errno == ENOENT || errno == ENOTDIR) return;
  const int refusal = errno;
  const Descriptor folder(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder) {
    if (refusal != EISDIR) errno = refusal;
    fail_errno(path);
  }
  for (const std::string& child : names_in(folder, path))
    remove_at(folder.get(), child.c_str(), path::join(path, child));
  check(::unlinkat(parent, name, AT_REMOVEDIR), path);
}

const Foreseen* foreseen_at(std::string& path, bool follows_link) {
  return Forecast::active() ? Forecast::active()->find(path, follows_link) : nullptr;
}

std::optional<struct stat> status_of(std::string path, bool follows_link) {
  if (const Foreseen* what = foreseen_at(path, follows_link)) {
    errno = ENOENT;
    return what->kind == Foreseen::Kind::Absent ? std::nullopt : std::optional(what->info);
  }
  struct stat info{};
  const bool is_there = !has_nul(path) && (follows_link ? ::stat : ::lstat)(path.c_str(), &info) == 0;
  const auto type = static_cast<char>(is_there ? IFTODT(info.st_mode) : 0);
  Inputs::note(follows_link ? Question::Type : Question::OwnType, path, {&type, 1});
  return is_there ? std::optional(info) : std::nullopt;
}

// As open() does, with O_CLOEXEC.
int open_path(std::string path, int flags, mode_t mode) {
  const Foreseen* what = (flags & O_ACCMODE) == O_RDONLY ? foreseen_at(path, true) : nullptr;
  if (what && what->kind == Foreseen::Kind::File) {
    const int number = check(::memfd_create("foreseen", MFD_CLOEXEC), path);
    return ::pwrite(number, what->data.data(), what->data.size(), 0) < 0 ? -1 : number;
  }
  if (what &&
      (what->kind == Foreseen::Kind::Absent || (what->kind == Foreseen::Kind::Folder && what->hides_old_contents))) {
    errno = ENOENT;
    return -1;
  }
  if ((flags & O_ACCMODE) != O_RDONLY || (flags & O_CREAT))
    return Place(path, flags & (O_NOFOLLOW | O_EXCL) ? Place::Last::Itself : Place::Last::Target).open(flags, mode);
  return ::open(c_path(what && what->kind == Foreseen::Kind::Copy ? what->data : path), flags | O_CLOEXEC, mode);
}

std::string link_target_or_self(const std::string& path) { return is_symlink(path) ? follow_links(path) : path; }

}  // namespace

std::optional<struct stat> stat_of(const std::string& path) { return status_of(path, true); }
std::optional<struct stat> lstat_of(const std::string& path) { return status_of(path, false); }

bool exists(const std::string& path) { return stat_of(path).has_value(); }

bool is_file(const std::string& path) {
  const auto info = stat_of(path);
  return info && S_ISREG(info->st_mode);
}

bool is_directory(const std::string& path) {
  const auto info = stat_of(path);
  return info && S_ISDIR(info->st_mode);
}

bool is_symlink(const std::string& path) {
  const auto info = lstat_of(path);
  return info && S_ISLNK(info->st_mode);
}

const char* c_path(const std::string& path) {
  if (has_nul(path)) fail(Fault::Value, "embedded null byte");
  return path.c_str();
}

int check(int result, std::string_view path) {
  if (result < 0) fail_errno(path);
  return result;
}

Descriptor open_file(const std::string& path, int flags, mode_t mode) {
  if ((flags & O_ACCMODE) != O_RDONLY) about_to_change_target(path);
  return Descriptor(check(open_path(path, flags, mode), path));
}

size_t read_fully(const Descriptor& file, char* buffer, size_t size, std::string_view path) {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = ::read(file.get(), buffer + done, size - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_errno(path);
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

void write_fully(const Descriptor& file, std::string_view bytes, std::string_view path) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_errno(path);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

std::string read_file(const std::string& path) { return read_all(open_file(path, O_RDONLY), path); }

std::optional<std::string> try_read_file(const std::string& path) {
  // Absence is the common case, and throwing is slow.
  const Descriptor file(has_nul(path) ? -1 : open_path(path, O_RDONLY, 0));
  if (!file) {
    Inputs::note_unrepeatable();
    return std::nullopt;
  }
  try {
    return read_all(file, path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string read_part(const std::string& path, off_t offset, size_t size) {
  const Descriptor file = open_file(path, O_RDONLY);
  if (offset != 0 && ::lseek(file.get(), offset, SEEK_SET) < 0) fail_errno(path);
  std::string bytes;
  char buffer[kBlockSize];
  while (const size_t count = read_fully(file, buffer, std::min(kBlockSize, size - bytes.size()), path)) {
    bytes.append(buffer, count);
  }
  return bytes;
}

void read_blocks(const std::string& path, const std::function<bool(std::string_view)>& take) {
  const Descriptor file = open_file(path, O_RDONLY);
  char buffer[kBlockSize];
  for (size_t count = kBlockSize; count == kBlockSize;) {
    count = read_fully(file, buffer, kBlockSize, path);
    if (count > 0 && !take({buffer, count})) return;
  }
}

std::string file_digest(const std::string& path, std::string_view algorithm) {
  Digest digest(algorithm);
  read_blocks(path, [&](std::string_view block) {
    digest.update(block);
    return true;
  });
  return hex_encode(digest.finish());
}

bool same_contents(const std::string& first_path, const std::string& second_path) {
  const Descriptor first = open_file(first_path, O_RDONLY);
  const Descriptor second = open_file(second_path, O_RDONLY);
  char first_block[kBlockSize];
  char second_block[kBlockSize];
  while (true) {
    const std::string_view left(first_block, read_fully(first, first_block, kBlockSize, first_path));
    const std::string_view right(second_block, read_fully(second, second_block, kBlockSize, second_path));
    if (left != right) return false;
    if (left.size() < kBlockSize) return true;
  }
}

bool has_contents(const std::string& path, std::string_view contents) {
  bool same = true;
  read_blocks(path, [&](std::string_view block) {
    same = contents.starts_with(block);
    if (same) contents.remove_prefix(block.size());
    return same;
  });
  return same && contents.empty();
}

std::string read_link(const std::string& path) {
  std::string place = path;
  if (const Foreseen* what = foreseen_at(place, false); what && what->kind == Foreseen::Kind::Link) return what->data;
  char buffer[PATH_MAX];
  const int size = check(static_cast<int>(::readlink(c_path(path), buffer, sizeof buffer)), path);
  std::string target(buffer, size);
  Inputs::note(Question::LinkTarget, path, target);
  return target;
}

Strings list_directory(const std::string& path) {
  std::string place = path;
  if (const Foreseen* what = foreseen_at(place, true);
      what && what->kind == Foreseen::Kind::Folder && what->hides_old_contents)
    return {};
  Strings names = names_in(open_file(path, O_RDONLY | O_DIRECTORY), path);
  std::sort(names.begin(), names.end());
  if (Inputs::is_wanted()) Inputs::note(Question::Names, path, join(names, "/"));
  return names;
}

Strings glob(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> cleanup(&found, ::globfree);
  ::glob(c_path(pattern), GLOB_NOESCAPE | GLOB_NOSORT, nullptr, &found);
  Strings paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  // Unlike Python's, the C library's ".*" matches a folder itself and its parent.
  if (is_glob(path::basename(pattern))) {
    std::erase_if(paths, [](const std::string& match) {
      const std::string name = path::basename(match);
      return name == "." || name == "..";
    });
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

void write_file(const std::string& path, std::string_view contents, const Permissions& permissions) {
  AtomicFile file(link_target_or_self(path), permissions, AtomicFile::HardLinks::Keep);
  file.write(contents);
  file.commit();
}

void copy_file(const std::string& from, const std::string& to, const Permissions& permissions) {
  AtomicFile file(link_target_or_self(to), permissions, AtomicFile::HardLinks::Keep);
  file.write_contents_of(from);
  file.commit();
}

void append_to_file(const std::string& path, std::string_view bytes) {
  const Descriptor file = open_file(path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY);
  const off_t old_size = ::lseek(file.get(), 0, SEEK_END);
  try {
    write_fully(file, bytes, path);
  } catch (const Error&) {
    std::ignore = ::ftruncate(file.get(), old_size);
    throw;
  }
}

void make_directories(const std::string& path, mode_t mode) {
  if (is_directory(path)) return;
  const std::string bare(trim_right(path, "/")), parent = path::dirname(bare);
  if (!parent.empty() && !exists(parent)) make_directories(parent);
  const Place place(bare);
  about_to_change(path);
  if (::mkdirat(place.folder(), place.name(), mode) == 0) return;
  const int refusal = errno;
  if (is_directory(path)) return;
  errno = refusal;
  fail_errno(path);
}

void remove_all(const std::string& path) {
  // With a trailing slash, the kernel would follow a link to a folder.
  const std::string bare(trim_right(path, "/"));
  const std::string name = path::basename(bare);
  if (name.empty() || name == "." || name == "..") fail(Fault::Os, "Refusing to remove '{}'", path);
  struct stat info{};
  if (::lstat(c_path(bare), &info) != 0 && (errno == ENOENT || errno == ENOTDIR)) return;
  const Place place(bare);
  about_to_remove(bare);
  remove_at(place.folder(), place.name(), bare);
}

TemporaryFile::TemporaryFile(std::string_view folder, std::string_view suffix) {
  if (folder.empty()) {
    const char* configured = std::getenv("TMPDIR");
    folder = configured && is_directory(configured) ? configured : "/tmp";
  }
  path_ = path::join(folder, "__brine.tmp.XXXXXX").append(suffix);
  ::close(check(::mkostemps(path_.data(), static_cast<int>(suffix.size()), O_CLOEXEC), folder));
}

}  // namespace brine::host
