#include "plugins/plugins.h"

namespace brine {

// Each is defined in the file that holds its records.

// What the `salt` package for Python calls.
void add_python_utils(Registry& registry);

// Sources of data.
void add_command_sources(Registry& registry);
void add_file_tree_sources(Registry& registry);
void add_git_source(Registry& registry);
void add_gpg_renderer(Registry& registry);
void add_http_sources(Registry& registry);
void add_sdb_drivers(Registry& registry);
void add_sql_sources(Registry& registry);
void add_stack_source(Registry& registry);

// Beacons.
void add_certificate_beacons(Registry& registry);
void add_file_beacons(Registry& registry);
void add_machine_beacons(Registry& registry);

// Returners.
void add_carbon_returner(Registry& registry);
void add_couchdb_returner(Registry& registry);
void add_highstate_returner(Registry& registry);
void add_sql_returners(Registry& registry);
void add_stream_returners(Registry& registry);

void add_plugins(Registry& registry) {
  add_python_utils(registry);

  // Sources of data.
  add_command_sources(registry);
  add_file_tree_sources(registry);
  add_git_source(registry);
  add_gpg_renderer(registry);
  add_http_sources(registry);
  add_sdb_drivers(registry);
  add_sql_sources(registry);
  add_stack_source(registry);

  // Beacons.
  add_certificate_beacons(registry);
  add_file_beacons(registry);
  add_machine_beacons(registry);

  // Returners.
  add_carbon_returner(registry);
  add_couchdb_returner(registry);
  add_highstate_returner(registry);
  add_sql_returners(registry);
  add_stream_returners(registry);
}

}  // namespace brine
