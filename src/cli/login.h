// The options -a and -T, by which a command acts for one who logs in, and not for the user who runs it.
#pragma once

#include "cli/program.h"
#include "fleet/client.h"

namespace brine::cli {

// With -a it asks for what is missing, and logs in. Without, one who is not the master's administrator uses the token
// that -T has left. Nullopt if there is neither.
std::optional<fleet::Client> logged_in_client(const Invocation& call, const Dict& options, double timeout = 0);

}  // namespace brine::cli
