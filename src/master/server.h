#pragma once

#include "value/value.h"

namespace brine::master {

// brine-master. Calls `when_ready` once it has its port and nothing about its config can stop it any more, and returns
// when it is told to stop.
int run_master(Dict options, const std::function<void()>& when_ready);

}  // namespace brine::master
