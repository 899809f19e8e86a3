#include "host/path.h"

#include <pwd.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/inputs.h"
#include "base/regex.h"
#include "base/strings.h"
#include "host/files.h"

namespace brine::path {
namespace {

// Where the last component starts. npos + 1 is 0.
size_t name_offset(std::string_view path) { return path.rfind('/') + 1; }

std::string working_directory() {
  char buffer[PATH_MAX];
  if (!::getcwd(buffer, sizeof buffer)) fail_errno(".");
  return buffer;
}

// Walks `path` from the folder `resolved`. A loop of links ends when `links_left` runs out.
void walk(std::string& resolved, std::string_view path, int& links_left) {
  if (is_absolute(path)) resolved = "/";
  for (const std::string_view part : split(path, "/")) {
    if (part.empty() || part == ".") continue;
    std::string next = part == ".." ? dirname(resolved) : join(resolved, part);
    if (links_left > 0 && host::is_symlink(next)) {
      walk(resolved, host::read_link(next), --links_left);
    } else {
      resolved = std::move(next);
    }
  }
}

}  // namespace

std::string join(std::string_view folder, std::string_view name) {
  if (is_absolute(name) || folder.empty()) return std::string(name);
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(name);
}

std::string dirname(std::string_view path) {
  const std::string_view head = path.substr(0, name_offset(path));
  const std::string_view trimmed = trim_right(head, "/");
  return std::string(trimmed.empty() ? head : trimmed);
}

std::string basename(std::string_view path) { return std::string(path.substr(name_offset(path))); }

std::string normalize(std::string_view path) {
  Views kept;
  for (const std::string_view part : split(path, "/")) {
    if (part.empty() || part == ".") continue;
    if (part == ".." && !kept.empty() && kept.back() != "..") {
      kept.pop_back();
    } else if (part != ".." || !is_absolute(path)) {
      kept.push_back(part);
    }
  }
  // POSIX lets exactly two leading slashes mean something of their own.
  const size_t slashes = path.size() - trim_left(path, "/").size();
  const std::string normal = std::string(slashes > 2 ? 1 : slashes, '/') + brine::join(kept, "/");
  return normal.empty() ? "." : normal;
}

std::string extension(std::string_view path) {
  const std::string_view name = trim_left(path.substr(name_offset(path)), ".");
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : std::string(name.substr(dot));
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

std::string absolute(std::string_view path) {
  return is_absolute(path) ? normalize(path) : normalize(join(working_directory(), path));
}

std::string expand_user(std::string_view path) {
  if (!path.starts_with('~')) return std::string(path);
  const std::string user(partition(path.substr(1), "/").before);
  const char* home = user.empty() ? std::getenv("HOME") : nullptr;
  if (!home) {
    const passwd* entry = user.empty() ? ::getpwuid(::getuid()) : ::getpwnam(user.c_str());
    if (!entry) return std::string(path);
    home = entry->pw_dir;
  }
  const std::string expanded = std::string(trim_right(home, "/")).append(path.substr(1 + user.size()));
  return expanded.empty() ? "/" : expanded;
}

std::string expand_variables(std::string_view path) {
  std::string expanded;
  size_t copied = 0;
  Regex(R"(\$(\w+|\{[^}]*\}))", Regex::kAscii, Regex::Subject::Bytes).for_each(path, [&](const Regex::Match& match) {
    if (const char* value = std::getenv(std::string(trim(match.group(1), "{}")).c_str())) {
      expanded.append(path.substr(copied, match.begin - copied)).append(value);
      copied = match.end;
    }
    return true;
  });
  return expanded.append(path.substr(copied));
}

std::string resolve(std::string_view path) {
  Inputs::note_unrepeatable();
  std::string resolved = is_absolute(path) ? "/" : working_directory();
  int links_left = 40;  // The kernel's own limit.
  walk(resolved, path, links_left);
  return resolved;
}

}  // namespace brine::path
