#pragma once

#include "func/context.h"

namespace brine {

// Tells the minion's daemon, if it is running, which beacons the config and the job's pillar ask for.
void hand_beacons_to_daemon(Context& context, bool reload);

}  // namespace brine
