#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine {

// The function and the runner state.event.
Value show_events(Context& context, const Args& args);

inline constexpr Param kEventParams[] = {{"tagmatch='*'", "A glob or a regular expression for the tag."},
                                         {"count=-1", "Stop after this many."},
                                         {"quiet=False", "Print nothing."},
                                         {"sock_dir=None", "The daemon's `sock_dir`, if it is not the configured one."},
                                         {"pretty=False", "Indent the data."}};

}  // namespace brine
