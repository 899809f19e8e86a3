// The states for the kernel, disks, network and settings of a machine.
#include "states/states.h"

namespace brine {

void add_host_states(Registry& registry);
void add_sysctl_states(Registry& registry);
void add_environ_states(Registry& registry);
void add_cron_states(Registry& registry);
void add_kmod_states(Registry& registry);
void add_locale_states(Registry& registry);
void add_grains_states(Registry& registry);
void add_mount_states(Registry& registry);
void add_lvm_states(Registry& registry);
void add_disk_states(Registry& registry);
void add_packet_filter_states(Registry& registry);
void add_firewalld_states(Registry& registry);
void add_selinux_states(Registry& registry);
void add_network_states(Registry& registry);
void add_housekeeping_states(Registry& registry);
void add_check_states(Registry& registry);

void add_system_states(Registry& registry) {
  add_host_states(registry);
  add_sysctl_states(registry);
  add_environ_states(registry);
  add_cron_states(registry);
  add_kmod_states(registry);
  add_locale_states(registry);
  add_grains_states(registry);
  add_mount_states(registry);
  add_lvm_states(registry);
  add_disk_states(registry);
  add_packet_filter_states(registry);
  add_firewalld_states(registry);
  add_selinux_states(registry);
  add_network_states(registry);
  add_housekeeping_states(registry);
  add_check_states(registry);
}

}  // namespace brine
