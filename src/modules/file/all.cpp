#include "func/registry.h"

namespace brine {
namespace file {

void add_backup_functions(Registry& registry);
void add_node_functions(Registry& registry);

}  // namespace file

void add_file_functions(Registry& registry) {
  file::add_backup_functions(registry);
  file::add_node_functions(registry);
}

}  // namespace brine
