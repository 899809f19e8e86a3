#pragma once

#include "func/params.h"

namespace brine {

// mine.get with a master, for the arguments tgt, fun and tgt_type. `ask` sends it the request.
Dict read_mine(const Args& args, const std::function<Value(Dict)>& ask);

}  // namespace brine
