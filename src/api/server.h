#pragma once

#include "value/value.h"

namespace brine::api {

// brine-api. Calls `when_ready` once it has its port, and returns when it is told to stop.
int run_api(Dict options, const std::function<void()>& when_ready);

}  // namespace brine::api
