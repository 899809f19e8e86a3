// Where each part of a YAML document is, and how it was spelt. Built only when something has to be reported.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace brine::yaml {

struct Outline {
  size_t offset = 0;                 // Of its key, in a mapping; else of the node.
  std::string key;                   // In a mapping.
  std::optional<std::string> plain;  // The spelling of an unquoted scalar.
  std::vector<Outline> children;

  // The text must be valid YAML.
  static Outline of(std::string_view text);

  const Outline* child(const std::string& wanted) const;

 private:
  mutable std::unordered_map<std::string, size_t> by_key_;
};

}  // namespace brine::yaml
