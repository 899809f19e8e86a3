#include "sls/origins.h"

#include <algorithm>

namespace brine {
namespace {

constexpr size_t kArgumentDepth = 3;  // ID, module, argument.

const yaml::Outline* find_module(const yaml::Outline& body, std::string_view module) {
  const auto found = std::ranges::find_if(
      body.children, [&](const yaml::Outline& entry) { return partition(entry.key, ".").before == module; });
  return found == body.children.end() ? nullptr : &*found;
}

}  // namespace

void Origins::declare(const Value& id, std::shared_ptr<const Provenance> file) {
  if (file) unsorted_.push_back({id, std::move(file), false});
}

void Origins::extend(const Value& id, std::shared_ptr<const Provenance> file) {
  if (file) unsorted_.push_back({id, std::move(file), true});
}

const std::vector<Origins::Site>& Origins::sites_of(const std::string& id) const {
  for (const Site& site : std::exchange(unsorted_, {})) sites_[str(site.id)].push_back(site);
  return sites_[id];
}

// The site that has most of the path. Between equals, an extension has the last word on an argument.
Origins::Found Origins::find(const std::string& id, std::string_view module, const Strings& keys) const {
  Found best;
  for (const Site& site : sites_of(id)) {
    const yaml::Outline* root = site.is_extension ? site.file->outline().child("extend") : &site.file->outline();
    Found found{site.file.get(), root ? root : &site.file->outline()};
    const auto descend = [&](const yaml::Outline* part) { return part && (found.node = part, ++found.depth); };
    if (descend(found.node->child(id)) && descend(find_module(*found.node, module))) {
      for (const std::string& key : keys) {
        if (key.empty() || !descend(find_part(*found.node, key))) break;
      }
    }
    const bool wins_tie = site.is_extension == (found.depth >= kArgumentDepth);
    if (!best.file || found.depth > best.depth || (found.depth == best.depth && wins_tie)) best = found;
  }
  return best;
}

Trace Origins::locate(const Value& id, std::string_view module, const Strings& keys) const {
  const Found found = find(str(id), module, keys);
  return found.file ? found.file->locate(*found.node) : Trace();
}

Trace Origins::locate(const Dict& low, const Strings& keys) const {
  return locate(low.get("__id__"), str(low.get("state")), keys);
}

std::vector<Trace> Origins::extensions_of(const Value& id) const {
  std::vector<Trace> places;
  for (const Site& site : sites_of(str(id))) {
    if (site.is_extension) places.push_back(site.file->locate(Strings{"extend", str(id)}));
  }
  return places;
}

std::optional<std::string> Origins::spelling(const Dict& low, const std::string& argument) const {
  const Found found = find(str(low.get("__id__")), str(low.get("state")), {argument});
  return found.depth == kArgumentDepth ? found.node->plain : std::nullopt;
}

}  // namespace brine
