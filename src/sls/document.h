#pragma once

#include "base/source.h"
#include "base/strings.h"
#include "codec/yaml_outline.h"
#include "value/value.h"

namespace brine {

// The text that a file's data was read from, kept so that any part of the data can be traced to what the user wrote.
// The text is parsed for positions only when somebody asks.
class Provenance {
 public:
  explicit Provenance(Rendered rendered) : rendered_(std::move(rendered)) {}

  const Rendered& rendered() const { return rendered_; }
  const yaml::Outline& outline() const;
  Trace locate(const yaml::Outline& node) const;
  // The deepest part of a path of keys that is there. In a list, a key also finds the item that is, or holds, it.
  Trace locate(const Strings& keys) const;

 private:
  Rendered rendered_;
  mutable std::optional<yaml::Outline> outline_;
};

// In a list, the item that is `key`, or maps it or to it; in a mapping, the entry. Null if there is none.
const yaml::Outline* find_part(const yaml::Outline& parent, const std::string& key);

struct Document {
  Value data;
  std::shared_ptr<const Provenance> provenance;  // Null unless the data came from YAML or JSON text.

  Trace locate(const Strings& keys) const { return provenance ? provenance->locate(keys) : Trace(); }
};

}  // namespace brine
