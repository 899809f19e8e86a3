// The modules for the kernel, disks, network and settings of a machine.
#include "modules/modules.h"

namespace brine {

void add_dns_functions(Registry& registry);
void add_locale_functions(Registry& registry);
void add_network_functions(Registry& registry);
void add_status_functions(Registry& registry);
void add_hosts_functions(Registry& registry);
void add_sysctl_functions(Registry& registry);
void add_environ_functions(Registry& registry);
void add_cron_functions(Registry& registry);
void add_kmod_functions(Registry& registry);
void add_mount_functions(Registry& registry);
void add_lvm_functions(Registry& registry);
void add_disk_functions(Registry& registry);
void add_partition_functions(Registry& registry);
void add_iptables_functions(Registry& registry);
void add_nftables_functions(Registry& registry);
void add_firewalld_functions(Registry& registry);
void add_selinux_functions(Registry& registry);
void add_ip_functions(Registry& registry);
void add_network_tool_functions(Registry& registry);
void add_ps_functions(Registry& registry);
void add_power_and_clock_functions(Registry& registry);
void add_logrotate_functions(Registry& registry);
void add_at_functions(Registry& registry);

void add_system_modules(Registry& registry) {
  add_dns_functions(registry);
  add_locale_functions(registry);
  add_network_functions(registry);
  add_status_functions(registry);
  add_hosts_functions(registry);
  add_sysctl_functions(registry);
  add_environ_functions(registry);
  add_cron_functions(registry);
  add_kmod_functions(registry);
  add_mount_functions(registry);
  add_lvm_functions(registry);
  add_disk_functions(registry);
  add_partition_functions(registry);
  add_iptables_functions(registry);
  add_nftables_functions(registry);
  add_firewalld_functions(registry);
  add_selinux_functions(registry);
  add_ip_functions(registry);
  add_network_tool_functions(registry);
  add_ps_functions(registry);
  add_power_and_clock_functions(registry);
  add_logrotate_functions(registry);
  add_at_functions(registry);
}

}  // namespace brine
