// Python packages' names, versions and requirements, by PEP 503, 440 and 508.
#pragma once

#include <compare>

#include "base/strings.h"

namespace brine::pip {

std::string normalize(std::string_view name);

class Version {
 public:
  // Nullopt if it is not one.
  static std::optional<Version> parse(std::string_view text);

  // "a", "b" or "rc", or nothing.
  std::string_view phase() const;
  bool is_prerelease() const { return pre_ || dev_; }
  // For one clause of a specifier, such as ">=" and "1.0".
  bool meets(std::string_view comparison, std::string_view operand) const;

  // A local label, as in 1.0+ours, plays no part in the order.
  std::strong_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return (*this <=> other) == 0; }

 private:
  bool starts_with(const Version& prefix, size_t parts) const;
  bool has_release_of(const Version& other) const;

  int64_t epoch_ = 0;
  std::vector<int64_t> release_;
  std::optional<std::pair<size_t, int64_t>> pre_;
  std::optional<int64_t> post_, dev_;
  std::string local_;
};

struct Requirement {
  // Fails with Fault::Value if pip would refuse it.
  static Requirement parse(std::string_view line);

  bool accepts(std::string_view version) const;
  bool names_prerelease() const;

  std::string text;
  std::string name;  // Normalized. Empty for a URL or path that does not tell.
  std::vector<std::pair<std::string, std::string>> clauses;
};

}  // namespace brine::pip
