#include "sls/document.h"

#include "base/error.h"

namespace brine {

const yaml::Outline* find_part(const yaml::Outline& parent, const std::string& key) {
  if (const yaml::Outline* entry = parent.child(key)) return entry;
  for (const yaml::Outline& item : parent.children) {
    if (!item.key.empty()) continue;
    if (item.plain == key) return &item;
    if (const yaml::Outline* entry = item.child(key)) return entry;
    if (item.children.size() == 1 && item.children.front().plain == key) return &item;
  }
  return nullptr;
}

const yaml::Outline& Provenance::outline() const {
  try {
    if (!outline_) outline_ = yaml::Outline::of(rendered_.text);
  } catch (const Error&) {
    outline_.emplace();  // A little of JSON is not YAML. The file's start then stands for any place in it.
  }
  return *outline_;
}

Trace Provenance::locate(const yaml::Outline& node) const { return rendered_.map.locate(node.offset); }

Trace Provenance::locate(const Strings& keys) const {
  const yaml::Outline* node = &outline();
  for (const std::string& key : keys) {
    const yaml::Outline* part = find_part(*node, key);
    if (!part) break;
    node = part;
  }
  return locate(*node);
}

}  // namespace brine
