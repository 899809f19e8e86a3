// From Salt's settings for a container or network to the API's, and how those differ from what exists.
#pragma once

#include "modules/docker/engine.h"

namespace brine::docker {

inline constexpr Param kContainerSettings{
    "**kwargs",
    "The container's settings: auto_remove, binds, blkio_weight, blkio_weight_device, cap_add, cap_drop, "
    "cgroup_parent, "
    "cgroupns, command, cpu_period, cpu_quota, cpu_rt_period, cpu_rt_runtime, cpu_shares, cpuset_cpus, cpuset_mems, "
    "device_cgroup_rules, device_read_bps, device_read_iops, device_requests, device_write_bps, device_write_iops, "
    "devices, dns, dns_opt, dns_search, domainname, entrypoint, environment, extra_hosts, group_add, healthcheck, "
    "host_config, hostname, init, ipc_mode, isolation, labels, links, log_config, log_driver, log_opt, mac_address, "
    "mem_limit, mem_reservation, mem_swappiness, memswap_limit, mounts, nano_cpus, network_disabled, network_mode, "
    "oom_kill_disable, oom_score_adj, pid_mode, pids_limit, port_bindings, ports, privileged, publish_all_ports, "
    "read_only, restart_policy, runtime, security_opt, shm_size, stdin_open, stop_signal, stop_timeout, storage_opt, "
    "sysctls, tmpfs, tty, ulimits, user, userns_mode, uts_mode, volume_driver, volumes, volumes_from and working_dir, "
    "or Salt's aliases for them."};
inline constexpr Param kNetworkSettings{"**kwargs",
                                        "The network's settings: driver, driver_opts, internal, labels, enable_ipv6, "
                                        "attachable, ingress, scope, ipam_driver "
                                        "and ipam_opts; subnet, iprange, gateway and aux_addresses, or a list of those "
                                        "as ipam_pools; or the API's own ipam."};
inline constexpr Param kNetworks{"networks=None",
                                 "Its networks, each perhaps with aliases, links, ipv4_address, ipv6_address, "
                                 "link_local_ips, mac_address and driver_opt."};

// Names those of a container's settings whose absence cannot be told from the daemon's default.
inline constexpr std::string_view kGivenLabel = "brine.given";

// What a setting is when it is not given.
enum class Default { Empty, Image, Daemon };

struct Setting {
  std::string_view names;  // Its own, then its aliases.
  std::string_view path;   // In an inspection.
  Value (*convert)(const Value&);
  Default otherwise = Default::Empty;

  std::string_view name() const { return partition(names, " ").before; }
  std::string_view section() const { return partition(path, ":").before; }
  std::string_view key() const { return partition(path, ":").after; }
};

std::span<const Setting> container_settings();
std::span<const Setting> network_settings();

// Dicts, or words with the separator in them. A word without it has the value None.
Dict pairs_of(const Value& value, std::string_view separator);

// From the arguments in **kwargs. A container has `Config` and `HostConfig`, as it does when it is inspected.
Dict container_definition(const Args& args, const Value& image);
Dict network_definition(const Args& args);
Dict endpoint_definition(const Dict& settings);
// The argument `networks`, as each network's name and settings.
Dict networks_in(const Value& networks);

// These give {"old", "new"} for each setting that differs, and nothing if none does.
// `wanted` is a definition or, with None for the image, another container as it is inspected.
Dict container_differences(const Value& container, const Value& wanted, const Value& image);
Dict network_differences(const Value& network, const Value& wanted);
// Each is None if the container is not in the network.
Dict endpoint_differences(const Value& container, const Value& endpoint, const Value& wanted);

}  // namespace brine::docker
