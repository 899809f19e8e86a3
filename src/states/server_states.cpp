// The states that administer servers, and their keys and certificates.
#include "states/states.h"

namespace brine {

namespace mysql {
void add_states(Registry& registry);
}
namespace postgres {
void add_states(Registry& registry);
}

namespace x509 {
void add_states(Registry& registry);
}  // namespace x509

void add_server_states(Registry& registry) {
  mysql::add_states(registry);
  postgres::add_states(registry);
  x509::add_states(registry);
}

}  // namespace brine
