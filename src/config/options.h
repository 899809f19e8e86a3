// Salt's minion options: their defaults, and which of them Brine lacks.
#pragma once

#include "value/value.h"

namespace brine {

Dict default_options();

// Fails with Fault::Unsupported, naming the first option that is set and that Brine would otherwise ignore.
void refuse_unsupported_options(const Dict& options);

}  // namespace brine
