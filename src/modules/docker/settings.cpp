#include "modules/docker/settings.h"

#include "base/log.h"
#include "base/regex.h"
#include "base/shell.h"
#include "modules/arguments.h"
#include "value/order.h"

namespace brine::docker {
namespace {

[[noreturn]] void invalid(const Value& value, std::string_view what) {
  fail(Fault::Value, "'{}' is not {}", value, what);
}

// A list, or text with commas.
List items_of(const Value& value) {
  if (!value.is_str()) return listify(value);
  List items;
  for (const std::string_view item : split(value.as_str(), ",")) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

template <Value (*kConvert)(const Value&)>
Value each(const Value& value) {
  List converted;
  for (const Value& item : items_of(value)) converted.push_back(kConvert(item));
  return converted;
}

Value as_is(const Value& value) { return value; }
Value flag(const Value& value) { return value.truthy(); }
Value text(const Value& value) { return str(value); }
Value words(const Value& value) {
  return Value::list_of(value.is_sequence() ? to_strings(value) : shell::split(str(value)));
}

Value integer(const Value& value) {
  const std::optional<int64_t> number = parse_int(trim(str(value)));
  if (!number) invalid(value, "an integer");
  return *number;
}

Value size(const Value& value) {
  const std::string written = ascii_lower(str(value));
  const std::optional<Regex::Match> match = Regex(R"((-?\d+(?:\.\d+)?)([kmgt]?)b?)").full_match(written);
  if (!match) invalid(value, "a size such as 512m");
  const size_t steps = match->group(2).empty() ? 0 : std::string_view("kmgt").find(match->group(2)) + 1;
  return static_cast<int64_t>(*parse_float(match->group(1)) * static_cast<double>(int64_t{1} << 10 * steps));
}

Value absolute(const Value& value) {
  if (!str(value).starts_with('/')) invalid(value, "an absolute path");
  return str(value);
}

Value mapping(const Value& value) {
  Dict texts;
  for (const auto& [key, entry] : pairs_of(value, "=")) texts.set(str(key), entry.is_none() ? "" : str(entry));
  return texts;
}

template <char kSeparator>
Value joined(const Value& value) {
  List texts;
  for (const auto& [key, entry] : pairs_of(value, std::string(1, kSeparator))) {
    texts.emplace_back(entry.is_none() ? str(key) : fmt::format("{}{}{}", key, kSeparator, entry));
  }
  return texts;
}

// The API's names are those of Python's client in another case: start_period is StartPeriod.
Value record(const Value& value) {
  Dict fields;
  for (const auto& [key, entry] : pairs_of(value, "=")) {
    const std::string given = str(key);
    std::string name;
    for (const std::string_view part : split(given, "_"))
      name.append(ascii_upper(part.substr(0, 1))).append(part.substr(!part.empty()));
    fields.set(name, entry);
  }
  return fields;
}

Value healthcheck(const Value& value) {
  Value check = record(value);
  if (Value* test = check.as_dict().find("Test"); test && test->is_str()) *test = List{"CMD-SHELL", *test};
  return check;
}

Value log_config(const Value& value) {
  Value config = record(value);
  config.as_dict().set("Config", mapping(config.as_dict().get("Config")));
  return config;
}

Value binds(const Value& value) {
  List all;
  for (const Value& item : items_of(value)) {
    if (!item.is_dict()) all.emplace_back(str(item));
    for (const auto& [source, target] : entries(item)) {
      const Dict mount = target.is_dict() ? target.as_dict() : Dict{{"bind", target}};
      all.emplace_back(fmt::format("{}:{}:{}", source, mount.get("bind"),
                                   mount.get("ro").truthy() ? "ro" : mount.get("mode", "rw")));
    }
  }
  return all;
}

Value volumes(const Value& value) {
  Dict paths;
  for (const Value& path : items_of(value)) paths.set(absolute(path), Dict());
  return paths;
}

Value device(const Value& value) {
  if (value.is_dict()) return value;
  const Strings parts = to_strings(Value::list_of(split(text(value).as_str(), ":")));
  return Dict{{"PathOnHost", parts[0]},
              {"PathInContainer", parts[parts.size() > 1]},
              {"CgroupPermissions", parts.size() > 2 ? parts[2] : "rwm"}};
}

template <bool kIsWeight>
Value device_limits(const Value& value) {
  List limits;
  for (const Value& item : items_of(value)) {
    if (field(item, "Path").truthy()) {
      limits.push_back(item);
      continue;
    }
    for (const auto& [path, limit] : pairs_of(item, ":"))
      limits.emplace_back(Dict{{"Path", absolute(path)}, {kIsWeight ? "Weight" : "Rate", size(limit)}});
  }
  return limits;
}

Value ulimit(const Value& value) {
  if (value.is_dict()) return record(value);
  const std::string written = str(value);
  const std::optional<Regex::Match> match = Regex(R"((\w+)=(-?\d+)(?::(-?\d+))?)").full_match(written);
  if (!match) invalid(value, "in the format type=soft_limit[:hard_limit]");
  return Dict{{"Name", match->group(1)},
              {"Soft", integer(match->group(2))},
              {"Hard", integer(match->group(match->groups[3] ? 3 : 2))}};
}

// YAML reads the policy `no` as False.
Value restart_policy(const Value& value) {
  if (value.is_dict()) return value;
  const std::string written = value.is_false() ? "no" : join(to_strings(value), ",");
  const auto [name, tries, found] = partition(written, ":");
  return Dict{{"Name", name}, {"MaximumRetryCount", found ? integer(tries) : 0}};
}

// "80-81/udp" gives 80/udp and 81/udp.
Strings port_range(std::string_view written) {
  const std::optional<Regex::Match> match = Regex(R"((\d{1,5})(?:-(\d{1,5}))?(?:/(\w+))?)").full_match(written);
  const int64_t first = match ? *parse_int(match->group(1)) : 0,
                last = match ? parse_int(match->group(2)).value_or(first) : 0;
  if (!match || last < first || last > UINT16_MAX) invalid(written, "a port or a range of ports");
  Strings ports;
  for (int64_t port = first; port <= last; ++port)
    ports.push_back(fmt::format("{}/{}", port, ascii_lower(match->groups[3].value_or("tcp"))));
  return ports;
}

Value exposed_ports(const Value& value) {
  Dict ports;
  for (const Value& item : items_of(value)) {
    for (const std::string& port : port_range(join(to_strings(item), "/"))) ports.set(port, Dict());
  }
  return ports;
}

// Python's client maps a port to another, to an address and a port, or to a list of those.
void spell_out_bindings(const Value& port, const Value& host, Strings& written) {
  const List parts = listify(host);
  if (host.is_sequence() && (parts.empty() || !parts[0].is_str() || is_digits(parts[0].as_str()))) {
    for (const Value& part : parts) spell_out_bindings(port, part, written);
    return;
  }
  const Strings outer = host.is_dict()
                            ? Strings{str(host.as_dict().get("HostIp", "")), str(host.as_dict().get("HostPort", ""))}
                            : to_strings(host);
  written.push_back(fmt::format("{}{}:{}", join(outer, ":"), host.is_sequence() && outer.size() == 1 ? ":" : "", port));
}

Value port_bindings(const Value& value) {
  Strings written;
  for (const Value& item : items_of(value)) {
    if (!item.is_dict()) written.push_back(str(item));
    for (const auto& [port, host] : entries(item)) spell_out_bindings(port, host, written);
  }
  Dict bindings;
  for (const std::string& binding : written) {
    const std::optional<Regex::Match> match = Regex(R"((?:(?:\[?(.*?)\]?:)?([^:]*):)?([^:]+))").full_match(binding);
    if (!match) invalid(binding, "a port binding");
    const Strings inner = port_range(match->group(3)),
                  outer = match->group(2).empty() ? Strings(inner.size()) : port_range(match->group(2));
    if (inner.size() != outer.size()) invalid(binding, "a binding of two ranges with as many ports");
    for (size_t i = 0; i < inner.size(); ++i) {
      bindings.ensure(inner[i], List())
          .as_list()
          .emplace_back(Dict{{"HostIp", match->group(1)}, {"HostPort", partition(outer[i], "/").before}});
    }
  }
  return bindings;
}

using enum Default;

constexpr Setting kForContainers[] = {
    {"command cmd", "Config:Cmd", words, Image},
    {"domainname", "Config:Domainname", text},
    {"entrypoint", "Config:Entrypoint", words, Image},
    {"environment env", "Config:Env", joined<'='>, Image},
    {"healthcheck", "Config:Healthcheck", healthcheck, Daemon},
    {"hostname", "Config:Hostname", text, Daemon},
    {"labels label", "Config:Labels", mapping, Image},
    {"mac_address", "Config:MacAddress", text, Daemon},
    {"network_disabled", "Config:NetworkDisabled", flag},
    {"ports expose", "Config:ExposedPorts", exposed_ports, Image},
    {"stdin_open interactive", "Config:OpenStdin", flag},
    {"stop_signal", "Config:StopSignal", text, Daemon},
    {"stop_timeout", "Config:StopTimeout", integer, Daemon},
    {"tty", "Config:Tty", flag},
    {"user", "Config:User", text, Image},
    {"volumes volume", "Config:Volumes", volumes, Image},
    {"working_dir workdir", "Config:WorkingDir", absolute, Image},
    {"auto_remove rm", "HostConfig:AutoRemove", flag},
    {"binds", "HostConfig:Binds", binds},
    {"blkio_weight", "HostConfig:BlkioWeight", integer},
    {"blkio_weight_device", "HostConfig:BlkioWeightDevice", device_limits<true>},
    {"cap_add", "HostConfig:CapAdd", each<text>},
    {"cap_drop", "HostConfig:CapDrop", each<text>, Daemon},
    {"cgroup_parent", "HostConfig:CgroupParent", text, Daemon},
    {"cgroupns", "HostConfig:CgroupnsMode", text, Daemon},
    {"cpu_period", "HostConfig:CpuPeriod", integer},
    {"cpu_quota", "HostConfig:CpuQuota", integer},
    {"cpu_rt_period", "HostConfig:CpuRealtimePeriod", integer},
    {"cpu_rt_runtime", "HostConfig:CpuRealtimeRuntime", integer},
    {"cpu_shares", "HostConfig:CpuShares", integer},
    {"cpuset_cpus cpuset", "HostConfig:CpusetCpus", text},
    {"cpuset_mems", "HostConfig:CpusetMems", text},
    {"device_cgroup_rules", "HostConfig:DeviceCgroupRules", each<text>},
    {"device_read_bps", "HostConfig:BlkioDeviceReadBps", device_limits<false>},
    {"device_read_iops", "HostConfig:BlkioDeviceReadIOps", device_limits<false>},
    {"device_requests", "HostConfig:DeviceRequests", each<record>},
    {"device_write_bps", "HostConfig:BlkioDeviceWriteBps", device_limits<false>},
    {"device_write_iops", "HostConfig:BlkioDeviceWriteIOps", device_limits<false>},
    {"devices", "HostConfig:Devices", each<device>},
    {"dns", "HostConfig:Dns", each<text>},
    {"dns_opt dns_option", "HostConfig:DnsOptions", each<text>},
    {"dns_search", "HostConfig:DnsSearch", each<text>},
    {"extra_hosts", "HostConfig:ExtraHosts", joined<':'>},
    {"group_add", "HostConfig:GroupAdd", each<text>},
    {"init", "HostConfig:Init", flag},
    {"ipc_mode ipc", "HostConfig:IpcMode", text, Daemon},
    {"isolation", "HostConfig:Isolation", text, Daemon},
    {"links", "HostConfig:Links", joined<':'>},
    {"log_config", "HostConfig:LogConfig", log_config, Daemon},
    {"mem_limit memory", "HostConfig:Memory", size},
    {"mem_reservation", "HostConfig:MemoryReservation", size},
    {"mem_swappiness", "HostConfig:MemorySwappiness", integer, Daemon},
    {"memswap_limit memory_swap", "HostConfig:MemorySwap", size, Daemon},
    {"mounts", "HostConfig:Mounts", each<record>},
    {"nano_cpus", "HostConfig:NanoCpus", integer},
    {"network_mode", "HostConfig:NetworkMode", text},
    {"oom_kill_disable", "HostConfig:OomKillDisable", flag, Daemon},
    {"oom_score_adj", "HostConfig:OomScoreAdj", integer},
    {"pid_mode", "HostConfig:PidMode", text, Daemon},
    {"pids_limit", "HostConfig:PidsLimit", integer, Daemon},
    {"port_bindings publish", "HostConfig:PortBindings", port_bindings},
    {"privileged", "HostConfig:Privileged", flag},
    {"publish_all_ports publish_all", "HostConfig:PublishAllPorts", flag},
    {"read_only", "HostConfig:ReadonlyRootfs", flag},
    {"restart_policy restart", "HostConfig:RestartPolicy", restart_policy},
    {"runtime", "HostConfig:Runtime", text, Daemon},
    {"security_opt security_opts", "HostConfig:SecurityOpt", each<text>, Daemon},
    {"shm_size", "HostConfig:ShmSize", size, Daemon},
    {"storage_opt", "HostConfig:StorageOpt", mapping},
    {"sysctls sysctl", "HostConfig:Sysctls", mapping},
    {"tmpfs", "HostConfig:Tmpfs", mapping, Daemon},
    {"ulimits ulimit", "HostConfig:Ulimits", each<ulimit>, Daemon},
    {"userns_mode user_ns_mode", "HostConfig:UsernsMode", text},
    {"uts_mode", "HostConfig:UTSMode", text, Daemon},
    {"volume_driver", "HostConfig:VolumeDriver", text},
    {"volumes_from", "HostConfig:VolumesFrom", each<text>},
};

constexpr Setting kForPools[] = {{"subnet", ":Subnet", text},
                                 {"iprange ip_range", ":IPRange", text},
                                 {"gateway", ":Gateway", text},
                                 {"aux_addresses aux_address", ":AuxiliaryAddresses", mapping}};

constexpr Setting kForNetworks[] = {{"driver", ":Driver", text},
                                    {"options driver_opts driver_opt", ":Options", mapping},
                                    {"internal", ":Internal", flag},
                                    {"labels", ":Labels", mapping},
                                    {"enable_ipv6 ipv6", ":EnableIPv6", flag},
                                    {"attachable", ":Attachable", flag},
                                    {"ingress", ":Ingress", flag},
                                    {"scope", ":Scope", text, Daemon},
                                    {"check_duplicate", ":CheckDuplicate", flag},
                                    {"ipam", ":IPAM", as_is},
                                    {"ipam_driver", "IPAM:Driver", text},
                                    {"ipam_opts", "IPAM:Options", mapping}};

constexpr Setting kForEndpoints[] = {{"aliases", ":Aliases", each<text>},
                                     {"links", ":Links", joined<':'>},
                                     {"driver_opt", ":DriverOpts", mapping},
                                     {"mac_address", ":MacAddress", text},
                                     {"ipv4_address", "IPAMConfig:IPv4Address", text},
                                     {"ipv6_address", "IPAMConfig:IPv6Address", text},
                                     {"link_local_ips", "IPAMConfig:LinkLocalIPs", each<text>}};

// Takes what the table knows out of `given`.
Dict translate(std::span<const Setting> table, Dict& given, bool ignores_collisions = false) {
  Dict body;
  for (const Setting& setting : table) {
    bool is_set = false;
    for (const std::string_view name : split_words(setting.names)) {
      const Value value = deep_copy(given.take(name).value_or(Value()));
      if (value.is_none() || (is_set && ignores_collisions)) continue;
      if (std::exchange(is_set, true))
        Args::reject(name, fmt::format("'{}' is an alias for '{}', they cannot both be used", name, setting.name()));
      try {
        (setting.section().empty() ? body : body.ensure(setting.section(), Dict()).as_dict())
            .set(setting.key(), setting.convert(value));
      } catch (const Error& error) {
        Args::reject(name, fmt::format("Invalid {}: {}", name, error.message()));
      }
    }
  }
  return body;
}

void warn_of_unknown(const Dict& left_over) {
  for (const auto& [name, value] : left_over)
    log::warning("'{}' is not a setting of Docker's, and has no effect", name);
}

}  // namespace

std::span<const Setting> container_settings() { return kForContainers; }
std::span<const Setting> network_settings() { return kForNetworks; }

Dict pairs_of(const Value& value, std::string_view separator) {
  Dict pairs;
  for (const Value& item : items_of(value)) {
    const std::string text = item.is_dict() ? "" : str(item);
    const auto [key, rest, found] = partition(text, separator);
    pairs.update(item.is_dict() ? item.as_dict() : Dict{{trim(key), found ? Value(trim(rest)) : Value()}});
  }
  return pairs;
}

Dict container_definition(const Args& args, const Value& image) {
  Dict given = user_keywords(args.extra());
  given.erase("detach");  // Nothing is ever attached.
  const Value driver = given.take("log_driver").value_or(Value()), options = given.take("log_opt").value_or(Value());
  if (driver.truthy() || options.truthy()) {
    Dict log = {{"Config", options}};
    if (driver.truthy()) log.set("Type", driver);
    given.ensure("log_config", log);
  }
  const Value raw = given.take("host_config").value_or(Value());
  Dict body = translate(kForContainers, given, args.flag("ignore_collisions"));
  warn_of_unknown(given);
  body.ensure("HostConfig", Dict()).as_dict().update(entries(raw));
  Dict& config = body.ensure("Config", Dict()).as_dict();
  config.set("Image", str(image));
  for (const auto& [port, hosts] : entries(field(body, "HostConfig:PortBindings")))
    config.ensure("ExposedPorts", Dict()).as_dict().set(port, Dict());
  Strings marked;
  for (const Setting& setting : kForContainers) {
    if (setting.otherwise == Daemon && !field(body, setting.path).is_none()) marked.emplace_back(setting.key());
  }
  if (!marked.empty()) config.ensure("Labels", Dict()).as_dict().set(kGivenLabel, join(marked, ","));
  return body;
}

Dict network_definition(const Args& args) {
  Dict given = user_keywords(args.extra());
  const bool ignores_collisions = args.flag("ignore_collisions");
  Dict body = translate(kForNetworks, given, ignores_collisions);
  List pools;
  if (Dict pool = translate(kForPools, given, ignores_collisions); !pool.empty()) pools.emplace_back(std::move(pool));
  for (const Value& item : listify(given.take("ipam_pools").value_or(Value()))) {
    if (!item.is_dict()) Args::reject("ipam_pools", "ipam_pools must be a list of dictionaries");
    Dict pool = item.as_dict();
    pools.emplace_back(translate(kForPools, pool, ignores_collisions));
    warn_of_unknown(pool);
  }
  warn_of_unknown(given);
  if (!pools.empty()) body.ensure("IPAM", Dict()).as_dict().set("Config", pools);
  if (Value* ipam = body.find("IPAM")) ipam->as_dict().ensure("Driver", "default");
  body.ensure("CheckDuplicate", true);
  body.set("Name", args.text("name"));
  return body;
}

Dict endpoint_definition(const Dict& settings) {
  Dict given = user_keywords(settings);
  Dict body = translate(kForEndpoints, given);
  if (!given.empty())
    Args::reject("networks", fmt::format("'{}' is not a setting of a container's network", given.begin()->key));
  return body;
}

Dict networks_in(const Value& networks) {
  Dict by_name = repack_dictlist(items_of(networks), "networks");
  for (auto& [name, settings] : by_name)
    settings = settings.is_dict() ? settings : repack_dictlist(listify(settings), "networks");
  return by_name;
}

}  // namespace brine::docker
