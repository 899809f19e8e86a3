// The states that administer servers, and their keys and certificates.
#include "states/states.h"

namespace brine {

void add_server_states([[maybe_unused]] Registry& registry) {}

}  // namespace brine
