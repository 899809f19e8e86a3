// The wheel: functions that manage the master itself, and above all its keys. brine-key is a front for them.
#pragma once

#include "value/value.h"

namespace brine {

// `options` are the master's. Fails with Fault::Command if there is no such function.
Value call_wheel(const Dict& options, std::string_view function, CallArgs args);

}  // namespace brine
