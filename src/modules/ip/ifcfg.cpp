// Red Hat's files in /etc/sysconfig/network-scripts.
#include <algorithm>

#include "base/ip.h"
#include "base/shell.h"
#include "codec/json.h"
#include "host/network.h"
#include "modules/ip/backend.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"

namespace brine::netconfig {
namespace {

constexpr const char* kSystemFile = "/etc/sysconfig/network";

std::string script(std::string_view kind, const std::string& name) {
  return fmt::format("/etc/sysconfig/network-scripts/{}-{}", kind, name);
}

std::string pairs_of(const Dict& options, std::string_view glue) {
  Strings pairs;
  for (const auto& [key, value] : options) pairs.push_back(fmt::format("{}{}{}", key, glue, value));
  return join(pairs, " ");
}

std::string bond_options(const Settings& settings) {
  Dict options = {{"mode", bond_mode(settings)}};
  for (const std::string_view key : {"miimon", "downdelay", "updelay"}) {
    if (const auto value = settings.integer(key)) options.set(key, *value);
  }
  if (const int64_t interval = parse_int(str(options.get("miimon"))).value_or(0); interval > 0) {
    options.ensure("downdelay", interval * 2);
    options.set("use_carrier", settings.flag("use_carrier").value_or(false) ? 1 : 0);
  } else if (!settings.has("arp_interval")) {
    settings.reject("miimon", "nonzero integer");
  }
  if (const auto interval = settings.integer("arp_interval")) {
    settings.required("arp_ip_target");
    options.update({{"arp_interval", *interval}, {"arp_ip_target", join(settings.addresses("arp_ip_target", 4), ",")}});
  }
  options.update(bond_mode_options(settings));
  return pairs_of(options, "=");
}

std::string ethtool_options(const Settings& settings) {
  Dict link, offloads, channels;
  for (const auto& [key, value] : link_options(settings))
    (is_among(str(key), "autoneg duplex speed") ? link : offloads).set(key, value);
  if (const Value mask = settings.value("advertise"); !mask.is_none()) {
    link.set("advertise", mask.is_int() ? fmt::format("{:#05x}", mask.as_int()) : settings.required("advertise"));
  }
  if (const Value given = settings.value("channels"); given.truthy()) {
    if (!given.is_dict()) settings.reject("channels", "mapping of rx, tx, other and combined");
    const Settings counts(settings.interface, given.as_dict());
    for (const std::string_view kind : {"rx", "tx", "other", "combined"}) {
      if (const auto count = counts.integer(kind)) channels.set(kind, *count);
    }
    link.set("-L " + settings.interface, pairs_of(channels, " "));
  }
  link.update(offloads);
  return pairs_of(link, " ");
}

// Writes an ifcfg file. The order is Salt's, so that a file which it wrote is found to be right.
class Writer {
 public:
  Writer(const std::string& type, bool enabled, const Settings& settings) : type_(type), settings_(settings) {
    put("DEVICE", settings.interface);
    add_identity();
    add_kind();
    put("BOOTPROTO", type == "slave" ? "none" : settings.one_of("proto", "none static bootp dhcp"));
    put_switch("ONBOOT", enabled);
    if (const auto on_parent = settings.flag("onparent"))
      text += fmt::format("ONPARENT={}\n", *on_parent ? "yes" : "no");
    copy_switches("ipv4_failure_fatal");
    add_ipv4();
    add_ipv6();
    add_link();
  }

  std::string text;

 private:
  void put(std::string_view variable, const std::optional<std::string>& value) {
    if (value && !value->empty()) text += fmt::format("{}={}\n", variable, double_quoted(*value));
  }
  void put_switch(std::string_view variable, std::optional<bool> is_on) {
    if (is_on) put(variable, *is_on ? "yes" : "no");
  }
  // For variables that are named as their settings are.
  void copy(std::string_view keys) {
    for (const std::string_view key : split_words(keys)) put(ascii_upper(key), settings_.text(key));
  }
  void copy_switches(std::string_view keys) {
    for (const std::string_view key : split_words(keys)) put_switch(ascii_upper(key), settings_.flag(key));
  }

  std::optional<std::string> hardware_address() const {
    const bool is_physical = is_among(type_, "eth ib alias teamport");
    if (!is_physical || settings_.text("hwaddr").value_or("auto") != "auto")
      return settings_.hardware_address("hwaddr");
    for (const host::Interface& interface : host::interfaces()) {
      if (interface.name == settings_.interface && !settings_.has("macaddr")) return interface.hardware_address;
    }
    return std::nullopt;
  }

  void add_identity() {
    if (settings_.hardware_address("hwaddr") && settings_.has("macaddr"))
      settings_.reject("macaddr", "no hwaddr beside it");
    put("NAME", settings_.text("nickname"));
    put("HWADDR", hardware_address());
    put("MACADDR", settings_.hardware_address("macaddr"));
    copy("uuid");
    put_switch("USERCTL", settings_.flag("userctl").value_or(false));
    if (type_ != "teamport") put("MASTER", type_ == "slave" ? settings_.required("master") : settings_.text("master"));
    put_switch("SLAVE", type_ == "slave" ? true : settings_.flag("slave"));
  }

  void add_kind() {
    put_switch("VLAN", type_ == "vlan" ? true : settings_.flag("vlan"));
    if (type_ == "vlan") {
      copy_switches("reorder_hdr");
      put("VID", settings_.integer("vlan_id"));
      put("PHYSDEV", settings_.text("phys_dev"));
      if (settings_.has("reorder_hdr vlan_id phys_dev")) put("TYPE", "Vlan");
    }
    for (const auto& [type, name] : {std::pair("eth", "Ethernet"),
                                     {"bond", "Bond"},
                                     {"bridge", "Bridge"},
                                     {"ipip", "IPIP"},
                                     {"ib", "InfiniBand"}}) {
      if (type_ == type) put("TYPE", name);
    }
    if (!type_.starts_with("team")) return;
    put("DEVICETYPE", type_ == "team" ? "Team" : "TeamPort");
    const std::string_view key = type_ == "team" ? "team_config" : "team_port_config";
    if (settings_.has(key))
      text += fmt::format("{}={}\n", ascii_upper(key), shell::quote(json::dump(settings_.value(key))));
    if (type_ == "teamport") put("TEAM_MASTER", settings_.required("team_master master"));
  }

  void add_ipv4() {
    if (settings_.has("prefix") && settings_.has("netmask")) settings_.reject("prefix", "no netmask beside it");
    put("IPADDR", join(settings_.addresses("ipaddr", 4), " "));
    copy("ipaddr_start ipaddr_end clonenum_start netmask prefix");
    int number = 0;
    for (const std::string& address : settings_.addresses("ipaddrs", 4)) {
      if (!contains(address, "/")) settings_.reject("ipaddrs", "address/prefix");
      const ip::Network network = *ip::Network::parse(address);
      put(fmt::format("IPADDR{}", ++number), network.address.str());
      put(fmt::format("PREFIX{}", number), std::to_string(network.prefix));
    }
    put("GATEWAY", join(settings_.addresses("gateway", 4), " "));
    if (settings_.flag("arpcheck") == false) put("ARPCHECK", "no");
  }

  void add_ipv6() {
    if (settings_.flag("enable_ipv6") != true) return;
    put("IPV6INIT", "yes");
    copy_switches("ipv6_autoconf dhcpv6c");
    put("IPV6ADDR", join(settings_.addresses("ipv6addr", 6), " "));
    put("IPV6_DEFAULTGW", settings_.text("ipv6gateway"));
    put("IPV6ADDR_SECONDARIES", join(settings_.addresses("ipv6addrs", 6), " "));
    copy_switches("ipv6_peerdns ipv6_defroute ipv6_peerroutes");
  }

  void add_link() {
    copy("srcaddr");
    put_switch("PEERDNS", settings_.has("dns") ? settings_.flag("peerdns").value_or(true) : settings_.flag("peerdns"));
    copy_switches("peerroutes peerntp defroute");
    copy("bridge");
    copy_switches("stp");
    copy("delay");
    put("MTU", settings_.integer("mtu"));
    copy("zone");
    for (const std::string_view key : type_ == "ipip" ? Views{"my_inner_ipaddr", "my_outer_ipaddr"} : Views()) {
      text += fmt::format("{}={}\n", ascii_upper(key), shell::quote(settings_.required(key)));
    }
    if (type_ == "bond") put("BONDING_OPTS", bond_options(settings_));
    put("ETHTOOL_OPTS", ethtool_options(settings_));
    copy("domain");
    put_switch("NM_CONTROLLED", settings_.flag("nm_controlled").value_or(false));
    int number = 0;
    for (const std::string& server : settings_.words("dns")) put(fmt::format("DNS{}", ++number), server);
  }

  const std::string& type_;
  const Settings& settings_;
};

std::string without_variable(std::string_view text, std::string_view name) {
  std::string kept;
  for (const std::string_view line : split_lines(text, true)) {
    if (!shell_variable(line, name)) kept += line;
  }
  return kept;
}

class Ifcfg : public Backend {
 public:
  std::string_view name() const override { return "ifcfg files"; }
  std::string_view interface_types() const override { return "eth alias bond bridge slave team teamport vlan ipip ib"; }

  std::string interface(const std::string& name) const override { return read_settings(script("ifcfg", name)); }

  Draft draft_interface(const Context& context, const std::string& type, bool enabled,
                        const Settings& settings) const override {
    const std::string text = Writer(type, enabled, settings).text;
    Draft draft{text, {{script("ifcfg", settings.interface), text}}};
    if (type == "team") draft.packages = {"teamd"};
    if (type == "bridge") {
      if (is_before_eight(context)) draft.packages = {"bridge-utils"};
      for (const std::string_view filter : {"ip6tables", "iptables", "arptables"}) {
        draft.kernel_settings.set(fmt::format("net.bridge.bridge-nf-call-{}", filter),
                                  settings.flag("bypassfirewall") == false ? 1 : 0);
      }
    }
    return draft;
  }

  std::string routes(const std::string& name) const override {
    return read_settings(script("route", name)) + read_settings(script("route6", name));
  }

  Draft draft_routes(const Settings& settings) const override {
    Draft draft{.files = {{script("route", settings.interface)}, {script("route6", settings.interface)}}};
    for (const Route& route : routes_in(settings)) {
      draft.files[route.is_ipv6()].text +=
          fmt::format("{}{} {}{}\n", route.name.empty() ? "" : "# " + route.name + "\n", route.destination(),
                      route.gateway.empty() ? "dev " + settings.interface : "via " + route.gateway,
                      route.metric.empty() ? "" : " metric " + route.metric);
    }
    draft.shown = draft.files[0].text + draft.files[1].text;
    return draft;
  }

  std::string system() const override { return read_settings(kSystemFile); }

  Draft draft_system(const Settings& settings) const override {
    struct Variable {
      std::string_view name, key;
      bool is_switch = false;
    };
    constexpr Variable kVariables[] = {{"NETWORKING", "enabled", true},    {"NETWORKING_IPV6", "networking_ipv6", true},
                                       {"HOSTNAME", "hostname"},           {"GATEWAY", "gateway"},
                                       {"GATEWAYDEV", "gatewaydev"},       {"NISDOMAIN", "nisdomain"},
                                       {"NETWORKDELAY", "networkdelay"},   {"DEVTIMEOUT", "devtimeout"},
                                       {"NOZEROCONF", "nozeroconf", true}, {"IPV6INIT", "enable_ipv6", true},
                                       {"IPV6_DEFAULTGW", "ipv6gateway"}};
    const bool retains = settings.flag("retain_settings").value_or(false);
    std::string text = system();
    for (const auto& [name, key, is_switch] : kVariables) {
      std::optional<std::string> value = settings.text(key);
      if (value && is_switch) value = settings.flag(key) == true ? "yes" : "no";
      if (!value && !retains && !is_among(key, "enabled hostname")) text = without_variable(text, name);
      if (value && value != shell_variable(text, name)) text = with_shell_variable(text, name, shell::quote(*value));
    }
    return {text, {{kSystemFile, text}}};
  }

  Views lines(std::string_view text) const override {
    Views all = split_lines(text);
    std::erase(all, "");
    return all;
  }

  void reload(Context& context) const override {
    const char* service = is_before_eight(context) ? "network" : "NetworkManager";
    if (!context.call("service.restart", {service}).truthy())
      fail(Fault::Command, "{} could not be restarted", service);
  }

 private:
  static bool is_before_eight(const Context& context) {
    return parse_int(str(context.grain("osmajorrelease"))).value_or(8) < 8;
  }
};

}  // namespace

std::unique_ptr<Backend> ifcfg() { return std::make_unique<Ifcfg>(); }

}  // namespace brine::netconfig
