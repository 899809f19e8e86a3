// Salt's options: their defaults, and which of them Brine lacks.
#pragma once

#include "value/value.h"

namespace brine {

Dict default_options();
// A master has a minion's options too, as it renders and calls functions.
Dict default_master_options();

// Some options matter only to some programs.
enum class Use { Any, WithMaster, MinionDaemon, MasterDaemon };

// Fails with Fault::Unsupported, naming each option that is set and that Brine would otherwise ignore.
void refuse_unsupported_options(const Dict& options, Use use = Use::Any);

}  // namespace brine
