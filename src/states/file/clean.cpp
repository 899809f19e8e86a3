#include "states/file/clean.h"

#include <algorithm>

#include "host/path.h"
#include "host/tree.h"
#include "states/file/mirror.h"

namespace brine::file {
namespace {

// The states that would only put their path back on the next run.
constexpr std::string_view kCreators[] = {"managed", "directory", "recurse", "serialize", "symlink", "hardlink", "copy",
                                          "rename",  "touch",     "append",  "prepend",   "decode",  "mknod"};

class Keep {
 public:
  Keep(Context& context, std::string root) : context_(context), root_(std::move(root)) {}

  // With the folders above it.
  void add(std::string path) {
    while (path::is_within(path, root_) && paths_.insert(path).second) path = path::dirname(path);
  }

  void add_chunk(const Dict& low, bool is_required) {
    if (low.get("state") != "file" || !low.get("name").is_str()) return;
    const Value function = low.get("fun");
    if (!is_required && !std::ranges::contains(kCreators, function)) return;
    const std::string name = path::normalize(path::expand_user(low.get("name").as_str()));
    const bool is_inside = path::is_within(name, root_);
    add(name);
    if (function == "recurse" && (is_inside || path::is_within(root_, name))) {
      add_mirror(name, low);
    } else if (is_inside && (is_required || function == "copy" || function == "rename")) {
      trees_.push_back(name);
    }
  }

  bool is_in_kept_tree(const std::string& path) const {
    return std::any_of(trees_.begin(), trees_.end(),
                       [&](const std::string& tree) { return path::is_within(path, tree); });
  }
  bool has(const std::string& path) const { return paths_.contains(path); }

 private:
  void add_mirror(const std::string& name, const Dict& low) {
    const std::string saltenv = str(low.get("saltenv", low.get("__env__", "base")));
    const auto mirror = Mirror::of(context_, name, saltenv, [&](std::string_view key) { return low.get(key); });
    // With its source gone, there is no telling which files are that state's.
    if (!mirror) return trees_.push_back(name);
    for (std::string& path : mirror->paths()) add(std::move(path));
  }

  Context& context_;
  const std::string root_;
  std::set<std::string> paths_;
  Strings trees_;
};

}  // namespace

Strays Strays::find(Context& context, const std::string& root, const Strings& own, const Value& exclude_pat) {
  Keep keep(context, root);
  for (const std::string& path : own) keep.add(path);
  const Dict& self = context.state->low();
  for (const Value& chunk : context.state->all_chunks()) {
    const Dict& low = chunk.as_dict();
    const bool is_self = low.get("__id__") == self.get("__id__") && low.get("name") == self.get("name");
    if (!is_self) keep.add_chunk(low, false);
  }
  for (const Value& chunk : context.state->requisites("require")) keep.add_chunk(chunk.as_dict(), true);

  const Patterns excluded(exclude_pat);
  const size_t prefix_size = path::join(root, "").size();
  Strays strays;
  host::walk(root, [&](const host::TreeEntry& entry) {
    if (excluded.match(std::string_view(entry.path).substr(prefix_size))) keep.add(entry.path);
    if (!keep.is_in_kept_tree(entry.path)) strays.all.push_back(entry.path);
  });
  std::erase_if(strays.all, [&](const std::string& path) { return keep.has(path); });
  for (const std::string& path : strays.all) {
    if (strays.outermost.empty() || !path::is_within(path, strays.outermost.back())) strays.outermost.push_back(path);
  }
  return strays;
}

void Strays::remove() const {
  for (const std::string& path : outermost) host::remove_all(path);
}

}  // namespace brine::file
