#pragma once

#include "func/context.h"

namespace brine::beacons {

// A beacon's config, which is a list of mappings, as one mapping. Fails with Fault::Config.
Dict settings_in(const Value& config);

// Fails with Fault::Config if its module is missing, or finds fault with the config.
void validate(Context& context, const std::string& name, const Value& config);

}  // namespace brine::beacons
