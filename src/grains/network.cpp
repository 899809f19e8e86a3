// Grains about names, addresses and routes.
#include "host/network.h"

#include <algorithm>

#include "grains/groups.h"

namespace brine::grains {
namespace {

List texts_of(const std::vector<ip::Address>& addresses) {
  List texts;
  for (const ip::Address& address : addresses) texts.emplace_back(address.str());
  return texts;
}

Dict names(Machine&) {
  std::optional<std::string> fqdn = host::canonical_name(host::host_name());
  if (!fqdn) fqdn = host::qualified_host_name();
  const Partition parts = partition(*fqdn, ".");
  return {{"fqdn", *fqdn}, {"host", parts.before}, {"domain", parts.after}};
}

Dict addresses_of_fqdn(Machine& machine, int version) {
  const bool has_any = machine.find(fmt::format("ipv{}", version))->truthy();
  return {
      {fmt::format("fqdn_ip{}", version), has_any ? texts_of(host::resolve(machine.text("fqdn"), version)) : List()}};
}

Dict fqdns(Machine& machine) {
  const bool wanted = machine.option("enable_fqdns_grains", true).truthy();
  return {{"fqdns", Value::list_of(wanted ? host::names_of_own_addresses() : Strings())}};
}

Dict interfaces(Machine&) {
  const std::vector<host::Interface> all = host::interfaces();
  Dict hardware, any_version, v4_only, v6_only;
  for (const host::Interface& interface : all) {
    if (interface.hardware_address) hardware.set(interface.name, *interface.hardware_address);
    List any, v4, v6;
    for (const host::InterfaceAddress& entry : interface.addresses) {
      any.emplace_back(entry.network.address.str());
      (entry.network.address.version == 4 ? v4 : v6).push_back(any.back());
    }
    any_version.set(interface.name, std::move(any));
    v4_only.set(interface.name, std::move(v4));
    v6_only.set(interface.name, std::move(v6));
  }
  return {{"hwaddr_interfaces", hardware},
          {"ip_interfaces", any_version},
          {"ip4_interfaces", v4_only},
          {"ip6_interfaces", v6_only},
          {"ipv4", texts_of(host::addresses_of(all, 4, true))},
          {"ipv6", texts_of(host::addresses_of(all, 6, true))}};
}

Dict gateways(Machine&) {
  Dict grains = {{"ip_gw", false}, {"ip4_gw", false}, {"ip6_gw", false}};
  for (const host::Route& route : host::routes()) {
    const std::string key = fmt::format("ip{}_gw", route.gateway.version);
    if (route.destination.prefix != 0 || grains.get(key).truthy()) continue;
    grains.set("ip_gw", true);
    grains.set(key, route.gateway.is_unspecified() ? Value(true) : Value(route.gateway.str()));
  }
  return grains;
}

// Without a netmask, resolv.conf means that of the address's class.
std::optional<std::string> sortlist_entry(std::string_view text) {
  std::optional<ip::Network> network = ip::Network::parse(text);
  if (!network) return std::nullopt;
  if (!contains(text, "/") && network->address.version == 4) {
    const auto first_octet = static_cast<int>(network->address.bits >> 24);
    network->prefix = first_octet < 128 ? 8 : first_octet < 192 ? 16 : 24;
  }
  return network->first().str() + "/" + network->netmask().str();
}

Dict dns(Machine&) {
  std::optional<std::string> text = read_text("/run/systemd/resolve/resolv.conf");
  if (!text) text = read_text("/etc/resolv.conf");
  if (!text) return {};
  Dict settings = {
      {"nameservers", List()}, {"ip4_nameservers", List()}, {"ip6_nameservers", List()}, {"sortlist", List()},
      {"domain", ""},          {"search", List()},          {"options", List()}};
  const auto add = [&](std::string_view key, const Value& item) {
    List& items = settings.find(key)->as_list();
    if (!item.is_none() && !std::ranges::contains(items, item)) items.push_back(item);
  };
  for (const std::string_view line : split_lines(*text)) {
    Views words = split_words(line.substr(0, line.find_first_of("#;")));
    if (words.size() < 2) continue;
    const std::string keyword = ascii_lower(words[0]);
    words.erase(words.begin());
    if (keyword == "domain") settings.set("domain", words[0]);
    if (keyword == "search") settings.set("search", Value::list_of(words));
    if (keyword == "options") add("options", words[0]);
    for (const std::string_view word : keyword == "sortlist" ? words : Views()) add("sortlist", sortlist_entry(word));
    if (const auto address = ip::Address::parse(words[0]); address && keyword == "nameserver") {
      add("nameservers", address->str());
      add(fmt::format("ip{}_nameservers", address->version), address->str());
    }
  }
  return {{"dns", settings}};
}

constexpr Group kGroups[] = {
    {"localhost", [](Machine&) { return Dict{{"localhost", host::host_name()}}; }},
    {"fqdn host domain", names},
    {"fqdn_ip4", [](Machine& machine) { return addresses_of_fqdn(machine, 4); }},
    {"fqdn_ip6", [](Machine& machine) { return addresses_of_fqdn(machine, 6); }},
    {"fqdns", fqdns},
    {"hwaddr_interfaces ip_interfaces ip4_interfaces ip6_interfaces ipv4 ipv6", interfaces},
    {"ip_gw ip4_gw ip6_gw", gateways},
    {"dns", dns},
};

}  // namespace

std::span<const Group> network_groups() { return kGroups; }

}  // namespace brine::grains
