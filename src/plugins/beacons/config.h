#pragma once

#include "func/registry.h"

namespace brine::beacons {

inline constexpr Param kConfig = {"config", "The beacon's settings, as a list of mappings."};

// That list as one mapping.
inline Dict settings_in(const Value& config) {
  if (!config.is_list()) fail(Fault::Config, "Configuration for beacon must be a list.");
  Dict settings;
  for (const Value& item : config.as_list()) settings.update(item.as_dict());
  return settings;
}

// A setting that is a mapping, or else is empty.
inline Dict mapping(const Value& setting) { return setting.truthy() ? setting.as_dict() : Dict(); }

// What one beacon keeps from a poll to the next.
template <typename State>
State& remembered(Context& context, const Dict& settings) {
  return context.memo.get<std::map<std::string, State>>()[str(settings.get("_beacon_name"))];
}

}  // namespace brine::beacons
