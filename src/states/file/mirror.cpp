#include "states/file/mirror.h"

#include <algorithm>

#include "base/regex.h"
#include "host/path.h"
#include "host/url.h"
#include "modules/file/arguments.h"
#include "value/order.h"

namespace brine::file {
namespace {

// Adds sources one after another. Where two claim a path, the earlier keeps it.
class MirrorBuilder {
 public:
  MirrorBuilder(std::string root, const std::function<Value(std::string_view)>& argument)
      : root_(std::move(root)),
        include_(argument("include_pat")),
        exclude_(argument("exclude_pat")),
        keep_symlinks_(argument("keep_symlinks").truthy()),
        include_empty_(argument("include_empty").truthy()) {
    const Value depth = argument("maxdepth");
    most_depth_ = depth.is_none() ? INT64_MAX : parse_int(str(depth)).value_or(-1);
    if (most_depth_ < 0) refuse("maxdepth", "'maxdepth' must be a number of levels, not {}", repr(depth));
  }

  void add(const SaltUrl& source, const FileServer::Listing& listing) {
    prefix_size_ = source.path.empty() ? 0 : source.path.size() + 1;
    if (keep_symlinks_) add_links(listing);
    for (const std::string& name : listing.files) {
      std::optional<std::string> place = free_place(name);
      if (!place || is_behind_kept_link(name, listing)) continue;
      add_folder(path::dirname(*place));
      mirror_.files.emplace(std::move(*place), fmt::format("salt://{}?saltenv={}", name, source.saltenv));
    }
    for (const std::string& name : include_empty_ ? listing.directories : Strings()) {
      const std::optional<std::string> place = free_place(name);
      if (place && !is_behind_kept_link(name, listing)) add_folder(*place);
    }
    if (keep_symlinks_ && !include_empty_) drop_links_to_missing_folders(listing);
  }

  Mirror finish() { return std::move(mirror_); }

 private:
  std::string place_of(std::string_view name) const { return path::join(root_, name.substr(prefix_size_)); }

  // Nullopt if it is not selected, or if the place is taken.
  std::optional<std::string> free_place(std::string_view name) const {
    const std::string_view relative = name.substr(prefix_size_);
    if (std::count(relative.begin(), relative.end(), '/') > most_depth_ || exclude_.match(relative))
      return std::nullopt;
    if (!include_.empty() && !include_.match(relative)) return std::nullopt;
    std::string place = place_of(name);
    if (all_folders_.contains(place)) return std::nullopt;
    for (std::string above = place; above.size() > root_.size() && !all_folders_.contains(above);
         above = path::dirname(above)) {
      if (mirror_.files.contains(above) || mirror_.symlinks.contains(above)) return std::nullopt;
    }
    return place;
  }

  bool is_behind_kept_link(std::string name, const FileServer::Listing& listing) const {
    for (; keep_symlinks_ && !name.empty(); name = path::dirname(name)) {
      if (listing.symlinks.contains(name)) return true;
    }
    return false;
  }

  void add_folder(const std::string& folder) {
    mirror_.folders.insert(folder);
    for (std::string above = folder; all_folders_.insert(above).second;) above = path::dirname(above);
  }

  static std::string target_of(const std::string& link, const std::string& target) {
    return path::normalize(path::join(path::dirname(link), target));
  }

  static bool is_folder(const FileServer::Listing& listing, const std::string& name) {
    return std::binary_search(listing.directories.begin(), listing.directories.end(), name);
  }

  void add_links(const FileServer::Listing& listing) {
    for (const auto& [name, target] : listing.symlinks) {
      const std::optional<std::string> place = free_place(name);
      if (!place || is_behind_kept_link(path::dirname(name), listing)) continue;
      // An earlier source may have put another kind of thing where the link leads.
      const std::string leads_to = target_of(*place, target);
      if (is_folder(listing, name) ? mirror_.files.contains(leads_to) : mirror_.folders.contains(leads_to)) continue;
      mirror_.symlinks.emplace(*place, target);
    }
  }

  // An empty folder is not copied, so a link to one would dangle.
  void drop_links_to_missing_folders(const FileServer::Listing& listing) {
    for (size_t dropped = 1; dropped > 0;) {
      dropped = 0;
      for (const auto& [name, target] : listing.symlinks) {
        const std::string leads_to = target_of(place_of(name), target);
        const bool is_there =
            all_folders_.contains(leads_to) || mirror_.files.contains(leads_to) || mirror_.symlinks.contains(leads_to);
        if (!is_there && is_folder(listing, target_of(name, target))) dropped += mirror_.symlinks.erase(place_of(name));
      }
    }
  }

  const std::string root_;
  const Patterns include_, exclude_;
  const bool keep_symlinks_, include_empty_;
  int64_t most_depth_ = 0;
  size_t prefix_size_ = 0;  // Of the names in the current source's listing.
  std::set<std::string> all_folders_;
  Mirror mirror_;
};

bool is_source_folder(Context& context, const SaltUrl& url, const FileServer::Listing& listing) {
  if (!listing.files.empty() || !listing.directories.empty()) return true;
  const Strings empty = context.files->list(url.saltenv, path::dirname(url.path)).empty_directories;
  return std::binary_search(empty.begin(), empty.end(), url.path);
}

}  // namespace

Patterns::Patterns(const Value& patterns) : patterns_(patterns.truthy() ? to_strings(patterns) : Strings()) {}

bool Patterns::match(std::string_view relative_path) const {
  return std::any_of(patterns_.begin(), patterns_.end(), [&](std::string_view pattern) {
    if (pattern.starts_with("E@")) return Regex(pattern.substr(2)).search(relative_path).has_value();
    return glob_match(pattern, relative_path);
  });
}

std::optional<Mirror> Mirror::of(Context& context, const std::string& root, const std::string& saltenv,
                                 const std::function<Value(std::string_view)>& argument) {
  MirrorBuilder builder(root, argument);
  bool found = false;
  for (const std::string& source : to_strings(argument("source"))) {
    std::optional<SaltUrl> url = SaltUrl::parse(source, saltenv);
    if (!url) refuse("source", "Recurse failed: Invalid source '{}' (must be a salt:// URI)", redact_url(source));
    if (found && !argument("merge").truthy()) continue;
    url->path = path::normalize(url->path);
    if (url->path == ".") url->path.clear();
    const FileServer::Listing listing = context.files->list(url->saltenv, url->path);
    if (!is_source_folder(context, *url, listing)) continue;
    builder.add(*url, listing);
    found = true;
  }
  return found ? std::optional(builder.finish()) : std::nullopt;
}

Strings Mirror::paths() const {
  Strings all(folders.begin(), folders.end());
  for (const auto* entries : {&files, &symlinks}) {
    for (const auto& [path, from] : *entries) all.push_back(path);
  }
  return all;
}

}  // namespace brine::file
