#pragma once

#include <string>

namespace brine::host {

// The id that Salt gives a minion whose config names none: the machine's first name, or else address, that is not
// a loopback one. It asks the resolver. append_domain, minion_id_lowercase and the cached id are the caller's.
std::string generate_minion_id();

}  // namespace brine::host
