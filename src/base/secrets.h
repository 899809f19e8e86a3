// Text that must not be shown, logged or stored. It is masked on its way out, and never in the data that states use.
#pragma once

#include <bitset>
#include <set>
#include <unordered_map>

#include "base/strings.h"

namespace brine {

inline constexpr std::string_view kMask = "**********";

class Secrets {
 public:
  // A shorter one is masked only where it stands as a word of its own.
  static constexpr size_t kDistinctSize = 8;

  // Also covers each of its lines, which a diff shows apart, and its spelling between quotes.
  void add(std::string_view secret);
  bool empty() const { return all_.empty(); }

  // Adds those that occur in the text to `found`.
  bool occur_in(std::string_view text, std::set<std::string>* found = nullptr) const;
  std::string masked(std::string_view text) const;

 private:
  static constexpr size_t kSieveBits = 16;

  void index(std::string_view form);
  // Calls `visit(offset, secret)` for each occurrence, from the left.
  void scan(std::string_view text, const auto& visit) const;

  std::set<std::string, std::less<>> all_;
  Views short_;
  std::unordered_multimap<uint64_t, std::string_view> by_start_;
  std::bitset<1 << kSieveBits> sieve_;  // Most places are ruled out here, whatever the number of secrets.
};

// Those that this process has come across. They are collected even while masking is off, as the journal heeds them.
Secrets& known_secrets();
bool& masks_secrets();
std::string for_output(std::string_view text);

}  // namespace brine
