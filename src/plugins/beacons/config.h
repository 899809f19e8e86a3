#pragma once

#include "func/registry.h"
#include "modules/beacons.h"

namespace brine::beacons {

inline constexpr Param kConfig = {"config", "The beacon's settings, as a list of mappings."};

// A setting that is a mapping, or else is empty.
inline Dict mapping(const Value& setting) { return setting.truthy() ? setting.as_dict() : Dict(); }

inline constexpr std::string_view kValidateDoc = "Whether the config has what the beacon needs, and if not, why.";

inline Value validate_settings(Context& /*context*/, const Args& args) {
  struct Need {
    std::string_view beacon, key;
    bool is_mapping;
  };
  constexpr Need kNeeds[] = {{"cert_info", "files", false},  {"inotify", "files", true},
                             {"load", "averages", true},     {"log", "file", false},
                             {"memusage", "percent", false}, {"service", "services", true}};
  for (const auto& [beacon, key, is_mapping] : kNeeds) {
    const Value value = settings_in(args["config"]).get(key);
    if (partition(args.function(), ".").before != beacon || (is_mapping ? value.is_dict() : !value.is_none())) continue;
    return Value::tuple({false, fmt::format("Configuration for {} beacon must include {}{}.", beacon, key,
                                            is_mapping ? ", as a mapping" : "")});
  }
  return Value::tuple({true, "Valid beacon configuration"});
}

// What one beacon keeps from a poll to the next.
template <typename State>
State& remembered(Context& context, const Dict& settings) {
  return context.memo.get<std::map<std::string, State>>()[str(settings.get("_beacon_name"))];
}

}  // namespace brine::beacons
