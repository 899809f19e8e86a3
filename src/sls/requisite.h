#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace brine {

// In Salt's order of precedence, which decides how a dependant pulls its requisite forward in a run.
enum class Requisite {
  Onfail,
  OnfailAny,
  OnfailAll,
  Require,
  RequireAny,
  Onchanges,
  OnchangesAny,
  Watch,
  WatchAny,
  Prereq,
  Listen,
};

inline constexpr std::array<std::string_view, 11> kRequisiteNames = {
    "onfail",        "onfail_any", "onfail_all", "require", "require_any", "onchanges",
    "onchanges_any", "watch",      "watch_any",  "prereq",  "listen"};

inline std::string_view name_of(Requisite kind) { return kRequisiteNames.at(static_cast<size_t>(kind)); }

inline std::optional<Requisite> requisite_named(std::string_view name) {
  const auto* found = std::ranges::find(kRequisiteNames, name);
  if (found == kRequisiteNames.end()) return std::nullopt;
  return static_cast<Requisite>(found - kRequisiteNames.begin());
}

}  // namespace brine
