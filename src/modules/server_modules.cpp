// The modules that administer servers, and their keys and certificates.
#include "modules/modules.h"

namespace brine {

void add_django_functions(Registry& registry);
void add_http_functions(Registry& registry);

namespace postgres {
void add_cluster_functions(Registry& registry);
void add_object_functions(Registry& registry);
void add_privilege_functions(Registry& registry);
void add_role_functions(Registry& registry);
}  // namespace postgres

namespace mysql {
void add_account_functions(Registry& registry);
void add_database_functions(Registry& registry);
}  // namespace mysql

namespace x509 {
void add_authority_functions(Registry& registry);
void add_functions(Registry& registry);
}  // namespace x509

namespace apache {
void add_functions(Registry& registry);
}  // namespace apache

namespace rabbitmq {
void add_functions(Registry& registry);
}  // namespace rabbitmq

namespace supervisord {
void add_functions(Registry& registry);
}  // namespace supervisord

namespace docker {
void add_command_functions(Registry& registry);
void add_inside_functions(Registry& registry);
void add_container_functions(Registry& registry);
void add_image_functions(Registry& registry);
void add_system_functions(Registry& registry);
}  // namespace docker

void add_server_modules(Registry& registry) {
  apache::add_functions(registry);
  add_django_functions(registry);
  docker::add_command_functions(registry);
  docker::add_inside_functions(registry);
  docker::add_container_functions(registry);
  docker::add_image_functions(registry);
  docker::add_system_functions(registry);
  add_http_functions(registry);
  mysql::add_account_functions(registry);
  mysql::add_database_functions(registry);
  postgres::add_cluster_functions(registry);
  postgres::add_object_functions(registry);
  postgres::add_privilege_functions(registry);
  postgres::add_role_functions(registry);
  rabbitmq::add_functions(registry);
  supervisord::add_functions(registry);
  x509::add_authority_functions(registry);
  x509::add_functions(registry);
}

}  // namespace brine
