// Netplan's YAML and NetworkManager's key files: one file for each interface, which a daemon then puts in force.
#include <algorithm>

#include "base/digest.h"
#include "codec/yaml.h"
#include "func/params.h"
#include "host/files.h"
#include "modules/ip/backend.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::netconfig {
namespace {

// Each pair is the keys of a setting, and its name in the file.
using Renamings = std::initializer_list<std::pair<std::string_view, std::string_view>>;

Dict renamed(const Settings& settings, Renamings renamings) {
  Dict options;
  for (const auto& [keys, name] : renamings) {
    if (settings.text(keys)) options.set(name, settings.value(keys));
  }
  return options;
}

Dict bridge_options(const Settings& settings) {
  Dict options;
  if (const auto is_on = settings.flag("stp")) options.set("stp", *is_on);
  options.update(renamed(settings, {{"fd forward_delay", "forward-delay"},
                                    {"ageing", "ageing-time"},
                                    {"maxage", "max-age"},
                                    {"hello", "hello-time"},
                                    {"priority", "priority"}}));
  return options;
}

Strings members_of(const std::string& type, const Settings& settings) {
  if (type == "bond") return settings.words("slaves interfaces");
  return type == "bridge" ? settings.words("ports bridge_ports interfaces") : Strings();
}

void refuse_commands(const Settings& settings) {
  for (const std::string_view key :
       split_words("up_cmds down_cmds pre_up_cmds post_up_cmds pre_down_cmds post_down_cmds")) {
    if (settings.has(key))
      Args::reject(key, fmt::format("'{}' needs ifupdown, which does not configure this machine", key));
  }
}

Vlan complete_vlan(const Settings& settings) {
  Vlan vlan = vlan_in(settings);
  if (vlan.id.empty()) settings.required("vlan_id");
  return vlan;
}

void set_if_any(Dict& dict, std::string_view key, const Value& value) {
  if (value.truthy()) dict.set(key, value);
}

class Netplan : public Backend {
 public:
  std::string_view name() const override { return "netplan"; }
  std::string_view interface_types() const override { return "eth bond bridge slave vlan"; }

  std::string interface(const std::string& name) const override { return read_settings(interface_file(name)); }

  Draft draft_interface(const Context&, const std::string& type, bool, const Settings& settings) const override {
    refuse_commands(settings);
    Dict device = addressing(settings);
    Strings members = members_of(type, settings);
    set_if_any(device, "interfaces", Value::list_of(members));
    if (type == "bridge") set_if_any(device, "parameters", bridge_options(settings));
    if (type == "bond") set_if_any(device, "parameters", bond_parameters(settings));
    if (type == "vlan") {
      const Vlan vlan = complete_vlan(settings);
      device.update({{"id", parse_int(vlan.id)}, {"link", vlan.parent}});
      members.push_back(vlan.parent);
    }
    Dict network = {{"version", 2}, {"renderer", first_found("network:renderer").value_or("networkd")}};
    network.set(type == "eth" || type == "slave" ? "ethernets" : type + "s", Dict{{settings.interface, device}});
    for (const std::string& member : members) declare(member, network);
    return draft_of(interface_file(settings.interface), network);
  }

  std::string routes(const std::string& name) const override { return read_settings(routes_file(name)); }

  // Netplan adds them to those in the interface's other files.
  Draft draft_routes(const Settings& settings) const override {
    List routes;
    for (const Route& route : routes_in(settings)) {
      Dict entry = {{"to", route.network()}};
      route.gateway.empty() ? entry.set("scope", "link") : entry.set("via", route.gateway);
      if (!route.metric.empty()) entry.set("metric", parse_int(route.metric));
      routes.emplace_back(entry);
    }
    const Dict device = {{settings.interface, Dict{{"routes", routes}}}};
    return draft_of(routes_file(settings.interface), {{"version", 2}, {section_of(settings.interface), device}});
  }

  std::string switch_interface(Context& context, const std::string& name, bool up) const override {
    return change_with_tool(context,
                            up ? Strings{"netplan", "apply"} : Strings{"ip", "link", "set", "dev", name, "down"});
  }

  void reload(Context& context) const override { change_with_tool(context, {"netplan", "apply"}); }

 private:
  static std::string interface_file(const std::string& name) { return "/etc/netplan/90-salt-" + name + ".yaml"; }
  static std::string routes_file(const std::string& name) { return "/etc/netplan/91-salt-" + name + "-routes.yaml"; }

  static Draft draft_of(const std::string& file, const Dict& network) {
    const std::string text = yaml::dump(Dict{{"network", network}});
    return {text, {{file, text, 0600}}};
  }

  static std::optional<Value> first_found(const Value& path) {
    for (const std::string& file : host::glob("/etc/netplan/*.yaml")) {
      if (auto found = traverse(yaml::load(host::read_file(file)), path)) return found;
    }
    return std::nullopt;
  }

  static std::string_view section_of(const std::string& name) {
    for (const std::string_view section : {"bonds", "bridges", "vlans", "wifis", "tunnels"}) {
      if (first_found(List{"network", section, name})) return section;
    }
    return "ethernets";
  }

  // Netplan refuses a device that only a later file defines, and also one that is declared as two kinds of device.
  static void declare(const std::string& name, Dict& network) {
    const std::string_view section = section_of(name);
    const Value devices = network.ensure(section, Dict());
    if (devices.as_dict().contains(name)) return;
    const Value stub = devices.as_dict().ensure(name, Dict());
    if (section != "vlans") return;
    for (const char* key : {"id", "link"}) stub.as_dict().set(key, first_found(List{"network", section, name, key}));
    declare(str(stub.as_dict().get("link")), network);
  }

  static Dict addressing(const Settings& settings) {
    Dict device = {{"dhcp4", is_among(settings.text("proto").value_or(""), "dhcp dhcp4")}};
    set_if_any(device, "dhcp6", is_among(settings.text("ipv6proto").value_or(""), "dhcp dhcp6"));
    Strings addresses = settings.networks(4);
    addresses += settings.networks(6);
    set_if_any(device, "addresses", Value::list_of(addresses));
    List routes;
    for (const auto& [key, version] : {std::pair("gateway", 4), {"ipv6gateway", 6}}) {
      for (const std::string& gateway : settings.addresses(key, version))
        routes.emplace_back(Dict{{"to", "default"}, {"via", gateway}});
    }
    set_if_any(device, "routes", routes);
    Dict resolver;
    set_if_any(resolver, "addresses", Value::list_of(settings.words("dns nameservers")));
    set_if_any(resolver, "search", Value::list_of(settings.words("search dns_search domain")));
    set_if_any(device, "nameservers", resolver);
    set_if_any(device, "mtu", parse_int(settings.integer("mtu").value_or("")));
    return device;
  }

  static Dict bond_parameters(const Settings& settings) {
    Dict parameters = renamed(settings, {{"mode", "mode"},
                                         {"miimon", "mii-monitor-interval"},
                                         {"lacp_rate", "lacp-rate"},
                                         {"xmit_hash_policy hashing-algorithm", "transmit-hash-policy"},
                                         {"downdelay", "down-delay"},
                                         {"updelay", "up-delay"},
                                         {"arp_interval", "arp-interval"},
                                         {"primary", "primary"}});
    set_if_any(parameters, "arp-ip-targets", Value::list_of(settings.addresses("arp_ip_target", 4)));
    return parameters;
  }
};

// A key file is a Dict of sections, each a Dict.
std::string key_file_text(const Dict& sections) {
  std::string text;
  for (const auto& [name, keys] : sections) {
    if (!keys.truthy()) continue;
    text += fmt::format("[{}]\n", name);
    for (const auto& [key, value] : keys.as_dict())
      text += fmt::format("{}={}\n", key, value.is_bool() ? ascii_lower(str(value)) : str(value));
    text += '\n';
  }
  return text;
}

// network.managed and network.routes each own a part of one file.
struct Connection {
  Dict settings, routes;

  static std::string path(const std::string& name) {
    return "/etc/NetworkManager/system-connections/" + name + ".nmconnection";
  }

  static Connection of(const std::string& name) {
    Connection connection;
    const std::string text = read_settings(path(name));
    std::string_view section;
    for (const std::string_view line : split_lines(text)) {
      if (line.starts_with('[')) section = trim(line, "[] ");
      const auto [key, value, found] = partition(line, "=");
      if (!found || line.starts_with('#')) continue;
      const bool is_route = key.starts_with("route") && key.size() > 5 && is_digits(key.substr(5, 1));
      (is_route ? connection.routes : connection.settings).ensure(section, Dict()).as_dict().set(key, value);
    }
    return connection;
  }

  File file(const std::string& name) const {
    return {path(name), key_file_text(merge(settings, routes, "recurse")), 0600};
  }
};

class NetworkManager : public Backend {
 public:
  std::string_view name() const override { return "NetworkManager"; }
  std::string_view interface_types() const override { return "eth bond bridge slave vlan"; }

  std::string interface(const std::string& name) const override { return key_file_text(Connection::of(name).settings); }

  Draft draft_interface(const Context&, const std::string& type, bool enabled,
                        const Settings& settings) const override {
    refuse_commands(settings);
    const std::string& name = settings.interface;
    Dict sections;
    if (type == "slave") {
      sections = port(name, enabled, settings.required("master"), settings.text("slave_type").value_or("bond"));
    } else {
      sections.set("connection", identity(name, type == "eth" ? "ethernet" : type, enabled));
      const Dict link = ethernet_section(type, settings), ipv4 = ip_section(settings, 4),
                 ipv6 = ip_section(settings, 6);
      sections.update({{type, device_section(type, settings)}, {"ethernet", link}, {"ipv4", ipv4}, {"ipv6", ipv6}});
    }
    Draft draft{key_file_text(sections), {Connection{sections, Connection::of(name).routes}.file(name)}};
    for (const std::string& member : members_of(type, settings)) {
      // A member that is more than a port has a state of its own.
      Connection held = Connection::of(member);
      const Value kind = held.settings.get("connection", Dict()).as_dict().get("type", "ethernet");
      if (kind == "ethernet") held.settings = port(member, enabled, name, type);
      held.settings.at("connection").as_dict().update({{"master", name}, {"slave-type", type}});
      draft.files.push_back(held.file(member));
    }
    return draft;
  }

  std::string routes(const std::string& name) const override { return key_file_text(Connection::of(name).routes); }

  Draft draft_routes(const Settings& settings) const override {
    Connection connection = Connection::of(settings.interface);
    connection.routes = {{"ipv4", Dict()}, {"ipv6", Dict()}};
    for (const Route& route : routes_in(settings)) {
      Dict& section = connection.routes.at(route.is_ipv6() ? "ipv6" : "ipv4").as_dict();
      const std::string gateway =
          route.gateway.empty() && !route.metric.empty() ? (route.is_ipv6() ? "::" : "0.0.0.0") : route.gateway;
      section.set(fmt::format("route{}", section.size() + 1),
                  trim_right(fmt::format("{},{},{}", route.network(), gateway, route.metric), ","));
    }
    Draft draft{key_file_text(connection.routes)};
    // In a dry run, the state that makes the connection has not done so.
    if (connection.settings.empty()) draft.obstacle = "There is no connection named " + settings.interface;
    draft.files.push_back(connection.file(settings.interface));
    return draft;
  }

  std::string switch_interface(Context& context, const std::string& name, bool up) const override {
    reload(context);
    return change_with_tool(context, {"nmcli", "connection", up ? "up" : "down", "id", name});
  }

  void reload(Context& context) const override { change_with_tool(context, {"nmcli", "connection", "reload"}); }

 private:
  // The UUID is derived from the name as Salt derives it, so that NetworkManager sees the same connection.
  static Dict identity(const std::string& name, const std::string& type, bool enabled) {
    const std::string_view space = "\x6f\x7a\x2c\x1e\x3b\x4d\x5e\x6f\x8a\x9b\x0c\x1d\x2e\x3f\x4a\x5b";
    const std::string hash = hex_digest("sha1", fmt::format("{}salt-{}", space, name));
    const std::string uuid =
        fmt::format("{}-{}-5{}-{:x}{}-{}", hash.substr(0, 8), hash.substr(8, 4), hash.substr(13, 3),
                    8 + *parse_int(hash.substr(16, 1), 16) % 4, hash.substr(17, 3), hash.substr(20, 12));
    return {{"id", name}, {"uuid", uuid}, {"type", type}, {"interface-name", name}, {"autoconnect", enabled}};
  }

  static Dict port(const std::string& name, bool enabled, const std::string& master, const std::string& master_type) {
    Dict connection = identity(name, "ethernet", enabled);
    connection.update({{"master", master}, {"slave-type", master_type}});
    return {{"connection", connection}};
  }

  static Dict ip_section(const Settings& settings, int version) {
    const std::string proto = ascii_lower(settings.text(version == 4 ? "proto" : "ipv6proto").value_or(""));
    const Strings addresses = settings.networks(version);
    const bool is_off = is_among(proto, "none disabled off") && (addresses.empty() || version == 6);
    const bool is_dynamic = is_among(proto, "dhcp dhcp4 dhcp6 bootp");
    const bool is_manual = !is_off && !is_dynamic && !addresses.empty();
    Dict section = {{"method", is_off                       ? "disabled"
                               : is_manual                  ? "manual"
                               : is_dynamic && version == 6 ? "dhcp"
                                                            : "auto"}};
    const Strings gateways = settings.addresses(version == 4 ? "gateway" : "ipv6gateway", version);
    for (size_t i = 0; is_manual && i < addresses.size(); ++i) {
      section.set(fmt::format("address{}", i + 1),
                  addresses[i] + (i == 0 && !gateways.empty() ? "," + gateways[0] : ""));
    }
    Strings servers = settings.words("dns nameservers");
    std::erase_if(servers, [&](const std::string& server) { return contains(server, ":") != (version == 6); });
    const Strings domains = settings.words("dns_search domain search");
    if (!servers.empty() && !is_off) section.set("dns", join(servers, ";") + ";");
    if (!domains.empty() && !is_off) section.set("dns-search", join(domains, ";") + ";");
    return section;
  }

  static int64_t wake_on_lan(const Settings& settings) {
    if (const Value given = settings.value("wol"); given.is_number())
      return given.is_bool() ? (given.truthy() ? 64 : 32768) : given.as_int();
    constexpr std::string_view kEvents = "default phy unicast multicast broadcast arp magic";
    const Views events = split_words(kEvents);
    int64_t mask = 0;
    for (const std::string& word : settings.words("wol")) {
      if (word != "ignore" && !is_among(word, kEvents)) settings.reject("wol", replace_all(kEvents, " ", "|"));
      mask |= word == "ignore" ? 32768 : 1 << (std::ranges::find(events, word) - events.begin());
    }
    return mask;
  }

  static Dict ethernet_section(const std::string& type, const Settings& settings) {
    Dict section;
    set_if_any(section, "mtu", settings.integer("mtu"));
    if (type == "eth" || type == "vlan") set_if_any(section, "mac-address", settings.hardware_address("hwaddr"));
    if (type != "eth") return section;
    set_if_any(section, "cloned-mac-address", settings.text("macaddr"));
    if (const auto negotiates = settings.flag("autoneg")) section.set("auto-negotiate", *negotiates);
    if (settings.has("speed duplex")) {
      settings.required("speed");
      settings.required("duplex");
      section.update({{"speed", settings.integer("speed")}, {"duplex", settings.one_of("duplex", "full half")}});
    }
    if (settings.has("wol")) section.set("wake-on-lan", wake_on_lan(settings));
    return section;
  }

  static Dict device_section(const std::string& type, const Settings& settings) {
    Dict section;
    if (type == "bridge") {
      section = bridge_options(settings);
      set_if_any(section, "mac-address", settings.hardware_address("hwaddr"));
    } else if (type == "vlan") {
      const Vlan vlan = complete_vlan(settings);
      section = {{"id", vlan.id}, {"parent", vlan.parent}};
      const int flags = int{settings.flag("reorder_hdr") != false} + 2 * int{settings.flag("gvrp") == true} +
                        4 * int{settings.flag("loose_binding") == true};
      if (flags != 1) section.set("flags", flags);
    } else if (type == "bond") {
      bond_mode(settings);
      for (const std::string_view key : split_words(kBondOptions)) {
        if (settings.has(key))
          section.set(key,
                      settings.value(key).is_bool() ? Value(int{*settings.flag(key)}) : join(settings.words(key), ","));
      }
    }
    return section;
  }

  // Sorted, as they are written.
  static constexpr std::string_view kBondOptions =
      "active_slave ad_actor_sys_prio ad_actor_system ad_select ad_user_port_key all_slaves_active arp_all_targets "
      "arp_interval arp_ip_target arp_missed_max arp_validate downdelay fail_over_mac lacp_active lacp_rate "
      "lp_interval "
      "miimon min_links mode num_grat_arp num_unsol_na packets_per_slave peer_notif_delay primary primary_reselect "
      "resend_igmp tlb_dynamic_lb updelay use_carrier xmit_hash_policy";
};

}  // namespace

std::unique_ptr<Backend> netplan() { return std::make_unique<Netplan>(); }
std::unique_ptr<Backend> network_manager() { return std::make_unique<NetworkManager>(); }

}  // namespace brine::netconfig
