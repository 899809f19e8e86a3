#include "func/registry.h"

namespace brine {
namespace file {

void add_backup_functions(Registry& registry);
void add_edit_functions(Registry& registry);
void add_find_function(Registry& registry);
void add_node_functions(Registry& registry);
void add_permission_functions(Registry& registry);
void add_query_functions(Registry& registry);
void add_source_functions(Registry& registry);

}  // namespace file

void add_file_functions(Registry& registry) {
  file::add_backup_functions(registry);
  file::add_edit_functions(registry);
  file::add_find_function(registry);
  file::add_node_functions(registry);
  file::add_permission_functions(registry);
  file::add_query_functions(registry);
  file::add_source_functions(registry);
}

}  // namespace brine
