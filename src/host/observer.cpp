#include "host/observer.h"

#include <cerrno>
#include <utility>

#include "host/path.h"
#include "host/tree.h"

namespace brine::host {
namespace {

Observer* innermost = nullptr;

// With the path relative to the top, which is the empty one.
void for_tree(const std::string& top, const std::function<void(const std::string&)>& visit) {
  if (!innermost) return;
  visit("");
  if (!is_symlink(top))
    walk(top, [&](const TreeEntry& entry) { visit('/' + std::string(trim_left(entry.path.substr(top.size()), "/"))); });
}

}  // namespace

Observer::Observer() : outer_(std::exchange(innermost, this)) {}
Observer::~Observer() { innermost = outer_; }

void about_to_change(const std::string& path, Aspect aspect) {
  if (!innermost) return;
  // What the observer itself writes is not observed, and the caller may be about to read errno.
  Observer* const observer = std::exchange(innermost, nullptr);
  const int status = errno;
  observer->before_change(path, aspect);
  errno = status;
  innermost = observer;
}

void about_to_change_target(const std::string& path, Aspect aspect) {
  if (innermost) about_to_change(path::resolve(path), aspect);
}

void about_to_remove(const std::string& path) {
  for_tree(path, [&](const std::string& part) { about_to_change(path + part); });
}

void about_to_move(const std::string& from, const std::string& to) {
  for_tree(from, [&](const std::string& part) {
    about_to_change(from + part);
    about_to_change(to + part);
  });
}

}  // namespace brine::host
