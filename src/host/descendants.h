#pragma once

#include <sys/types.h>

#include <vector>

namespace brine::host {

// Stops a process and all that descend from it, so that none can start another, and lists them, the head first.
std::vector<pid_t> freeze_family(pid_t head);

}  // namespace brine::host
