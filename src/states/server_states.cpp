// The states that administer servers, and their keys and certificates.
#include "states/states.h"

namespace brine {

void add_http_states(Registry& registry);

namespace mysql {
void add_states(Registry& registry);
}
namespace postgres {
void add_states(Registry& registry);
}

namespace x509 {
void add_states(Registry& registry);
}  // namespace x509

namespace apache {
void add_states(Registry& registry);
}  // namespace apache

namespace rabbitmq {
void add_states(Registry& registry);
}  // namespace rabbitmq

namespace supervisord {
void add_states(Registry& registry);
}  // namespace supervisord

namespace docker {
void add_container_states(Registry& registry);
void add_states(Registry& registry);
}  // namespace docker

void add_server_states(Registry& registry) {
  apache::add_states(registry);
  docker::add_container_states(registry);
  docker::add_states(registry);
  add_http_states(registry);
  mysql::add_states(registry);
  postgres::add_states(registry);
  rabbitmq::add_states(registry);
  supervisord::add_states(registry);
  x509::add_states(registry);
}

}  // namespace brine
