#pragma once

#include "value/value.h"

namespace brine {

// brine-minion. Calls `when_ready` once nothing about its config can stop it any more, and returns the exit status
// when it is told to stop. Jobs that are running go on, and the next daemon delivers their returns.
int run_minion(Dict options, const std::function<void()>& when_ready);

}  // namespace brine
