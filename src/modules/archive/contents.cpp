#include "modules/archive/contents.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace brine::archives {
namespace {

bool is_under(std::string_view name, std::string_view member) {
  member = trim_right(member, "/");
  return name.starts_with(member) && (name.size() == member.size() || name[member.size()] == '/');
}

// The pattern may match any run of whole components.
bool is_excluded_by(const std::string& name, const std::string& pattern) {
  for (size_t start = 0; start < name.size(); ++start) {
    const bool starts_component = start == 0 || name[start - 1] == '/';
    if (starts_component && fnmatch(pattern.c_str(), &name[start], FNM_LEADING_DIR) == 0) return true;
  }
  return false;
}

Strings with_slashes(const Strings& names, int count) {
  Strings found;
  for (const std::string& name : names) {
    if (std::ranges::count(name, '/') == count) found.push_back(name);
  }
  return found;
}

// The folder that holds every entry, whether or not it has an entry of its own.
std::optional<std::string> common_folder(const std::vector<Entry>& entries) {
  if (entries.empty()) return std::nullopt;
  const std::string folder = std::string(partition(entries.front().name, "/").before) + '/';
  const bool holds_all =
      std::ranges::all_of(entries, [&](const Entry& entry) { return entry.name.starts_with(folder); });
  return holds_all ? std::optional(folder) : std::nullopt;
}

}  // namespace

std::string Selection::stripped(std::string_view name) const {
  for (size_t i = 0; i < strip_components && !name.empty(); ++i) name = partition(trim_left(name, "/"), "/").after;
  return std::string(name);
}

bool Selection::takes(const Entry& entry) const {
  const auto names_it = [&](const std::string& member) { return is_under(entry.name, member); };
  const auto excludes_it = [&](const std::string& pattern) { return is_excluded_by(entry.name, pattern); };
  return (members.empty() || std::ranges::any_of(members, names_it)) && std::ranges::none_of(excluded, excludes_it) &&
         !stripped(entry.name).empty();
}

std::vector<Entry> read_entries(const Archive& archive, const Selection& selection) {
  std::vector<Entry> entries;
  Strings unseen = selection.members;
  Reader reader(archive);
  while (std::optional<Entry> entry = reader.next()) {
    std::erase_if(unseen, [&](const std::string& member) { return is_under(entry->name, member); });
    if (!selection.takes(*entry)) continue;
    entry->name = selection.stripped(entry->name);
    entries.push_back(std::move(*entry));
  }
  if (!unseen.empty()) fail(Fault::Command, "Not found in archive: {}", join(unseen, ", "));
  return entries;
}

Listing::Listing(const std::vector<Entry>& entries, Format format) {
  std::set<std::string> distinct_folders;
  for (const Entry& entry : entries) {
    if (entry.type == Entry::Type::Folder) {
      distinct_folders.insert(entry.name);
    } else if (entry.type == Entry::Type::Symlink) {
      links.push_back(entry.name);
    } else {
      files.push_back(entry.name);
      // Zip files often have no entries for their folders.
      const size_t slash = entry.name.rfind('/');
      if (format == Format::Zip && slash != std::string::npos) distinct_folders.insert(entry.name.substr(0, slash + 1));
    }
  }
  folders.assign(distinct_folders.begin(), distinct_folders.end());
  std::ranges::sort(files);
  std::ranges::sort(links);
  const std::optional<std::string> common = common_folder(entries);
  top_folders = common ? Strings{*common} : with_slashes(folders, 1);
  top_files = with_slashes(files, 0);
  top_links = with_slashes(links, 0);
}

}  // namespace brine::archives
