#pragma once

#include "fleet/client.h"
#include "func/context.h"
#include "func/params.h"

namespace brine {

// Subscribes to the bus of the `node` argument: the master or the minion on this machine.
fleet::Client listen_to_node(const Context& context, const Args& args, const std::optional<std::string>& sock_dir = {});

// The function and the runner state.event.
Value show_events(Context& context, const Args& args);

inline constexpr Param kEventParams[] = {{"tagmatch='*'", "A glob or a regular expression for the tag."},
                                         {"count=-1", "Stop after this many."},
                                         {"quiet=False", "Print nothing."},
                                         {"sock_dir=None", "The daemon's `sock_dir`, if it is not the configured one."},
                                         {"pretty=False", "Indent the data."}};

}  // namespace brine
