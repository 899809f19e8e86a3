#include "func/registry.h"

namespace brine {
namespace file {

void add_accumulated_state(Registry& registry);
void add_append_states(Registry& registry);
void add_cache_states(Registry& registry);
void add_directory_state(Registry& registry);
void add_edit_states(Registry& registry);
void add_keyvalue_state(Registry& registry);
void add_link_states(Registry& registry);
void add_manage_functions(Registry& registry);
void add_managed_state(Registry& registry);
void add_patch_state(Registry& registry);
void add_placement_states(Registry& registry);
void add_recurse_state(Registry& registry);
void add_removal_states(Registry& registry);
void add_retention_state(Registry& registry);
void add_serialize_states(Registry& registry);

}  // namespace file

void add_file_states(Registry& registry) {
  file::add_accumulated_state(registry);
  file::add_append_states(registry);
  file::add_cache_states(registry);
  file::add_directory_state(registry);
  file::add_edit_states(registry);
  file::add_keyvalue_state(registry);
  file::add_link_states(registry);
  file::add_manage_functions(registry);
  file::add_managed_state(registry);
  file::add_patch_state(registry);
  file::add_placement_states(registry);
  file::add_recurse_state(registry);
  file::add_removal_states(registry);
  file::add_retention_state(registry);
  file::add_serialize_states(registry);
}

}  // namespace brine
