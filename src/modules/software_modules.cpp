// The modules that install software and fetch sources.
#include "modules/modules.h"

namespace brine {

void add_archive_functions(Registry& registry);
void add_alternatives_functions(Registry& registry);
void add_git_functions(Registry& registry);
void add_pkg_change_functions(Registry& registry);
void add_pkg_query_functions(Registry& registry);
void add_pkg_repo_functions(Registry& registry);
void add_debconf_functions(Registry& registry);
void add_pip_functions(Registry& registry);
void add_virtualenv_functions(Registry& registry);
void add_ini_functions(Registry& registry);
void add_npm_functions(Registry& registry);
void add_gem_functions(Registry& registry);
void add_rvm_functions(Registry& registry);
void add_hg_functions(Registry& registry);
void add_acme_functions(Registry& registry);
void add_nfs_functions(Registry& registry);
void add_cloud_functions(Registry& registry);
void add_rsync_functions(Registry& registry);
void add_apt_functions(Registry& registry);
void add_rpm_functions(Registry& registry);
void add_zypper_functions(Registry& registry);
void add_gpg_functions(Registry& registry);
void add_archive_packing_functions(Registry& registry);

void add_software_modules(Registry& registry) {
  add_archive_functions(registry);
  add_alternatives_functions(registry);
  add_git_functions(registry);
  add_pkg_change_functions(registry);
  add_pkg_query_functions(registry);
  add_pkg_repo_functions(registry);
  add_debconf_functions(registry);
  add_pip_functions(registry);
  add_virtualenv_functions(registry);
  add_ini_functions(registry);
  add_npm_functions(registry);
  add_gem_functions(registry);
  add_rvm_functions(registry);
  add_hg_functions(registry);
  add_acme_functions(registry);
  add_nfs_functions(registry);
  add_cloud_functions(registry);
  add_rsync_functions(registry);
  add_apt_functions(registry);
  add_rpm_functions(registry);
  add_zypper_functions(registry);
  add_gpg_functions(registry);
  add_archive_packing_functions(registry);
}

}  // namespace brine
