#include "modules/archive/contents.h"

#include <fnmatch.h>
#include <regex.h>

#include <algorithm>
#include <array>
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

std::string Transform::apply(const std::string& name) const {
  regex_t compiled;
  if (regcomp(&compiled, pattern.c_str(),
              (contains(flags, "x") ? REG_EXTENDED : 0) | (contains(flags, "i") ? REG_ICASE : 0)) != 0)
    fail(Fault::Invocation, "Invalid transform expression: {}", pattern);
  const std::unique_ptr<regex_t, decltype(&regfree)> owner(&compiled, regfree);
  std::array<regmatch_t, 10> groups{};
  std::string result;
  std::string_view rest = name;
  for (int options = 0;
       regexec(&compiled, name.c_str() + (name.size() - rest.size()), groups.size(), groups.data(), options) == 0;
       options = REG_NOTBOL) {
    const auto group = [&](size_t number) {
      const regmatch_t& span = groups.at(number);
      return span.rm_so < 0 ? "" : rest.substr(span.rm_so, span.rm_eo - span.rm_so);
    };
    result += rest.substr(0, groups[0].rm_so);
    for (size_t i = 0; i < replacement.size(); ++i) {
      const bool is_escaped = replacement[i] == '\\' && i + 1 < replacement.size();
      const std::string_view letter(&replacement[is_escaped ? ++i : i], 1);
      result += is_escaped && is_digits(letter) ? group(letter[0] - '0')
                : !is_escaped && letter == "&"  ? group(0)
                                                : letter;
    }
    rest.remove_prefix(groups[0].rm_eo);
    if (!contains(flags, "g") || groups[0].rm_eo == 0) break;
  }
  return result.append(rest);
}

std::string Selection::link_target(std::string target) const {
  for (const Transform& transform : transforms) {
    if (!contains(transform.flags, "S")) target = transform.apply(target);
  }
  return target;
}

bool Selection::is_member(const std::string& name, const std::string& member) const {
  return is_under(name, member) || (has_wildcards && fnmatch(member.c_str(), name.c_str(), FNM_LEADING_DIR) == 0);
}

std::string Selection::stripped(std::string_view name) const {
  std::string renamed(name);
  if (!transforms.empty()) {
    renamed = trim_right(name, "/");
    for (const Transform& transform : transforms) renamed = transform.apply(renamed);
    if (name.ends_with('/') && !renamed.empty() && !renamed.ends_with('/')) renamed += '/';
  }
  std::string_view rest = renamed;
  if (drops_folders) rest.remove_prefix(rest.rfind('/') + 1);
  for (size_t i = 0; i < strip_components && !rest.empty(); ++i) rest = partition(trim_left(rest, "/"), "/").after;
  return std::string(rest);
}

bool Selection::takes(const Entry& entry) const {
  const auto names_it = [&](const std::string& member) { return is_member(entry.name, member); };
  const auto excludes_it = [&](const std::string& pattern) { return is_excluded_by(entry.name, pattern); };
  return (members.empty() || std::ranges::any_of(members, names_it)) && std::ranges::none_of(excluded, excludes_it) &&
         !stripped(entry.name).empty();
}

std::vector<Entry> read_entries(const Archive& archive, const Selection& selection) {
  std::vector<Entry> entries;
  Strings unseen = selection.members;
  Reader reader(archive);
  while (std::optional<Entry> entry = reader.next()) {
    std::erase_if(unseen, [&](const std::string& member) { return selection.is_member(entry->name, member); });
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
