// The steps that the docker module's container functions share with the states.
#pragma once

#include "modules/docker/settings.h"

namespace brine::docker {

// Connected to the networks, and with `exclusively` to no others. Returns the daemon's answer, with its Id.
Dict create_container(const Engine& engine, const Value& name, const Dict& definition, const Dict& networks,
                      bool exclusively = false);

inline constexpr Param kBackground{"bg=False", "Do not wait for it to end."};
inline constexpr Param kReplace{"replace=False", "Remove a stopped container of the same name."};
inline constexpr Param kReplaceRunning{"force=False", "With `replace`, also one that runs."};

}  // namespace brine::docker
