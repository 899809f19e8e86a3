// The states that install software and fetch sources.
#include "states/states.h"

namespace brine {

void add_archive_states(Registry& registry);
void add_pkg_states(Registry& registry);
void add_pkgrepo_states(Registry& registry);
void add_debconf_states(Registry& registry);
void add_alternatives_states(Registry& registry);
void add_git_states(Registry& registry);
void add_pip_states(Registry& registry);
void add_ini_states(Registry& registry);
void add_npm_states(Registry& registry);
void add_gem_states(Registry& registry);
void add_rvm_states(Registry& registry);
void add_hg_states(Registry& registry);
void add_acme_states(Registry& registry);
void add_nfs_export_states(Registry& registry);
void add_rsync_states(Registry& registry);
void add_gpg_states(Registry& registry);

void add_software_states(Registry& registry) {
  add_archive_states(registry);
  add_pkg_states(registry);
  add_pkgrepo_states(registry);
  add_debconf_states(registry);
  add_alternatives_states(registry);
  add_git_states(registry);
  add_pip_states(registry);
  add_ini_states(registry);
  add_npm_states(registry);
  add_gem_states(registry);
  add_rvm_states(registry);
  add_hg_states(registry);
  add_acme_states(registry);
  add_nfs_export_states(registry);
  add_rsync_states(registry);
  add_gpg_states(registry);
}

}  // namespace brine
