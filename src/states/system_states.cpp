// The states for the kernel, disks, network and settings of a machine.
#include "states/states.h"

namespace brine {

void add_host_states(Registry& registry);
void add_sysctl_states(Registry& registry);
void add_environ_states(Registry& registry);
void add_cron_states(Registry& registry);

void add_system_states(Registry& registry) {
  add_host_states(registry);
  add_sysctl_states(registry);
  add_environ_states(registry);
  add_cron_states(registry);
}

}  // namespace brine
