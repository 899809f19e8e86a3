#include "roots/local_roots.h"

#include <dirent.h>

#include <algorithm>

#include "base/error.h"
#include "base/regex.h"
#include "host/files.h"
#include "host/folder.h"
#include "host/path.h"
#include "host/source_file.h"
#include "value/order.h"

namespace brine {

void tidy(FileServer::Listing& listing) {
  for (Strings* paths : {&listing.files, &listing.directories, &listing.empty_directories}) {
    std::ranges::sort(*paths);
    paths->erase(std::unique(paths->begin(), paths->end()), paths->end());
  }
}

std::optional<std::string> confined(std::string_view path) {
  std::string plain = path::normalize(path);
  if (path::is_absolute(plain) || plain == ".." || plain.starts_with("../") || contains(plain, {"\0", 1})) {
    return std::nullopt;
  }
  return plain == "." ? "" : plain;
}

// Lists one root.
class LocalRoots::Walk {
 public:
  Walk(const LocalRoots& server, const std::string& root, Listing& listing)
      : server_(server), root_(root), listing_(listing) {}

  // Returns whether the folder has anything in it.
  bool descend(const std::string& folder) {
    const std::optional<host::FolderContents> found = host::read_folder(path::join(root_, folder));
    if (!found) return false;
    if (std::ranges::contains(ancestors_, found->identity)) return true;  // A link back up.
    ancestors_.push_back(found->identity);
    for (const auto& [name, type] : found->entries) add(path::join(folder, name), type);
    ancestors_.pop_back();
    return !found->entries.empty();
  }

 private:
  void add(const std::string& name, unsigned char type) {
    const bool is_link = type == DT_LNK || (type == DT_UNKNOWN && host::is_symlink(path::join(root_, name)));
    if (is_link && server_.ignore_links_) return;
    const bool is_folder = type == DT_DIR || (type != DT_REG && host::is_directory(path::join(root_, name)));
    const bool is_empty = is_folder && (!is_link || server_.follow_links_) && !descend(name);
    if (server_.is_ignored(name)) return;
    (is_folder ? listing_.directories : listing_.files).push_back(name);
    if (is_empty) listing_.empty_directories.push_back(name);
    if (is_link) add_link(name);
  }

  // A link that is followed out of the root is served as what it leads to.
  void add_link(const std::string& name) {
    const std::string path = path::join(root_, name);
    if (!server_.follow_links_ || path::is_within(path::resolve(path), path::resolve(root_))) {
      listing_.symlinks.emplace(name, host::read_link(path));
    }
  }

  const LocalRoots& server_;
  const std::string& root_;
  Listing& listing_;
  std::vector<std::pair<dev_t, ino_t>> ancestors_;
};

LocalRoots::LocalRoots(const Dict& options, std::string_view roots_option)
    : roots_(options.at(roots_option)),
      ignored_globs_(to_strings(options.get("file_ignore_glob"))),
      ignored_patterns_(to_strings(options.get("file_ignore_regex"))),
      follow_links_(options.get("fileserver_followsymlinks").truthy()),
      ignore_links_(options.get("fileserver_ignoresymlinks").truthy()) {}

Strings LocalRoots::environments() { return to_strings(roots_.as_dict().keys()); }

Strings LocalRoots::roots_of(std::string_view saltenv) const {
  if (const Value* roots = roots_.as_dict().find(saltenv)) return to_strings(*roots);
  // The name of an environment becomes part of a path here.
  if (!confined(saltenv)) return {};
  Strings roots = to_strings(roots_.as_dict().get("__env__"));
  for (std::string& root : roots) root = replace_all(root, "__env__", saltenv);
  return roots;
}

bool LocalRoots::is_ignored(std::string_view path) const {
  return std::ranges::any_of(ignored_globs_, [&](const std::string& glob) { return glob_match(glob, path); }) ||
         std::ranges::any_of(ignored_patterns_,
                             [&](const std::string& p) { return Regex(p).search(path).has_value(); });
}

std::optional<std::pair<std::string, struct stat>> LocalRoots::locate(std::string_view saltenv,
                                                                      std::string_view path) const {
  const std::optional<std::string> name = confined(path);
  if (!name) return std::nullopt;
  for (const std::string& root : roots_of(saltenv)) {
    std::string found = path::join(root, *name);
    const std::optional<struct stat> info = host::stat_of(found);
    if (!info || !S_ISREG(info->st_mode) || is_ignored(found)) continue;
    if (follow_links_ || path::is_within(path::resolve(found), path::resolve(root))) return {{std::move(found), *info}};
  }
  return std::nullopt;
}

std::optional<std::string> LocalRoots::find(std::string_view saltenv, std::string_view path) {
  auto found = locate(saltenv, path);
  return found ? std::optional(std::move(found->first)) : std::nullopt;
}

SourceRef LocalRoots::read(std::string_view saltenv, std::string_view path) {
  const auto found = locate(saltenv, path);
  if (!found) return nullptr;
  const auto& [location, info] = *found;
  Known& known = sources_[fmt::format("{}:{}", saltenv, path)];
  const std::optional<host::FileVersion> version = host::version_of(info);
  if (version && known.version == version && known.source->path == location) return known.source;
  SourceRef source = host::read_source(location, *confined(path), info.st_size);
  if (!known.source || known.source->path != location || known.source->text != source->text)
    known.source = std::move(source);
  known.version = version;
  return known.source;
}

FileServer::Listing LocalRoots::list(std::string_view saltenv, std::string_view folder) {
  Listing listing;
  const std::optional<std::string> start = confined(folder);
  if (!start) return listing;
  for (const std::string& root : roots_of(saltenv)) Walk(*this, root, listing).descend(*start);
  tidy(listing);
  return listing;
}

}  // namespace brine
