// The network execution module.
#include "host/network.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/log.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/tool.h"
#include "value/big_int.h"
#include "value/order.h"

namespace brine {
namespace {

using Interfaces = std::vector<host::Interface>;

ip::Address address_in(const Value& text) {
  const std::optional<ip::Address> address = ip::Address::parse(str(text));
  if (!address) fail(Fault::Value, "{} does not appear to be an IPv4 or IPv6 address", repr(text));
  return *address;
}

ip::Network network_in(const std::string& text) {
  const std::optional<ip::Network> network = ip::Network::parse(text);
  if (!network) fail(Fault::Value, "{} does not appear to be an IPv4 or IPv6 network", repr(text));
  return network->without_host_bits();
}

Dict describe(const host::InterfaceAddress& entry) {
  const ip::Address& address = entry.network.address;
  Dict fields = entry.secondary ? Dict{{"type", "inet"}} : Dict();
  fields.set("address", address.str());
  if (address.version == 6) {
    const char* scope = address.is_loopback()     ? "host"
                        : address.is_link_local() ? "link"
                        : address.is_site_local() ? "site"
                                                  : "global";
    fields.update({{"prefixlen", std::to_string(entry.network.prefix)}, {"scope", scope}});
  } else {
    fields.update({{"netmask", entry.network.netmask().str()},
                   {"broadcast", entry.broadcast ? Value(entry.broadcast->str()) : Value()},
                   {"label", entry.label}});
  }
  return fields;
}

Dict describe(const host::Interface& interface) {
  Dict fields = {{"up", interface.up}};
  if (const std::optional<std::string> parent = interface.parent()) fields.set("parent", *parent);
  if (interface.hardware_address) fields.set("hwaddr", *interface.hardware_address);
  for (const host::InterfaceAddress& entry : interface.addresses) {
    const char* kind = entry.secondary ? "secondary" : entry.network.address.version == 4 ? "inet" : "inet6";
    fields.ensure(kind, List()).as_list().emplace_back(describe(entry));
  }
  return fields;
}

Value all_interfaces(Context&, const Args&) {
  Dict all;
  for (const host::Interface& interface : host::interfaces()) all.set(interface.name, describe(interface));
  return all;
}

// As in Salt, the answer for an unknown interface is a complaint: trees test for its words.
Value field_of_interface(const Args& args, std::string_view field) {
  Strings names;
  for (const host::Interface& interface : host::interfaces()) {
    if (args["iface"] == interface.name) return describe(interface).get(field, "");
    names.push_back(interface.name);
  }
  const std::string complaint =
      fmt::format(R"(Interface "{}" not in available interfaces: "{}")", args["iface"], join(names, "\", \""));
  log::error("{}", complaint);
  return complaint;
}

Value first_address(Context&, const Args& args) {
  const Value addresses = field_of_interface(args, "inet");
  return addresses.is_list() ? addresses.as_list()[0].as_dict().get("address") : addresses;
}

Interfaces interfaces_matching(const Value& globs) {
  Interfaces all = host::interfaces();
  if (globs.is_none()) return all;
  const Strings patterns = comma_list(globs);
  std::erase_if(all, [&](const host::Interface& interface) {
    return std::none_of(patterns.begin(), patterns.end(),
                        [&](const auto& pattern) { return glob_match(pattern, interface.name); });
  });
  return all;
}

bool any_lies_in(const Value& cidr, const std::vector<ip::Address>& addresses) {
  const std::optional<ip::Network> network = ip::Network::parse_strict(str(cidr));
  if (!network) log::error("Invalid CIDR '{}'", cidr);
  return network && std::any_of(addresses.begin(), addresses.end(),
                                [&](const auto& address) { return network->contains(address); });
}

template <int kVersion>
Value addresses(Context&, const Args& args) {
  const Value type = kVersion == 4 && !args.flag("cidr") ? args["type"] : Value();
  List found;
  for (const ip::Address& address :
       host::addresses_of(interfaces_matching(args["interface"]), kVersion, args.flag("include_loopback"))) {
    if (args.flag("cidr") && !any_lies_in(args["cidr"], {address})) continue;
    if (type != (address.is_private() ? "public" : "private")) found.emplace_back(address.str());
  }
  return found;
}

Value networks_of(const Value& globs, int version, bool with_loopback, bool in_detail) {
  std::set<ip::Network> networks;
  for (const host::Interface& interface : interfaces_matching(globs)) {
    for (const host::InterfaceAddress& entry : interface.addresses) {
      const ip::Address& address = entry.network.address;
      if (address.version == version && (with_loopback || !address.is_loopback()))
        networks.insert(entry.network.without_host_bits());
    }
  }
  Dict details;
  for (const ip::Network& network : networks) {
    const int host_bits = network.address.width() - network.prefix;
    const Value size = host_bits < 63 ? Value(int64_t{1} << host_bits)
                                      : Value::make<BigInt>(fmt::format("{:.0f}", std::ldexp(1.0, host_bits)));
    details.set(network.str(), Dict{{"address", network.first().str()},
                                    {"netmask", network.netmask().str()},
                                    {"num_addresses", size},
                                    {"prefixlen", network.prefix}});
  }
  return in_detail ? Value(details) : details.keys();
}

template <int kVersion>
Value networks(Context&, const Args& args) {
  return networks_of(args["interface"], kVersion, args.flag("include_loopback"), args.flag("verbose"));
}

Value is_in_subnet(Context&, const Args& args) {
  const Interfaces all = host::interfaces();
  return any_lies_in(args["cidr"], host::addresses_of(all, 4, false)) ||
         any_lies_in(args["cidr"], host::addresses_of(all, 6, false));
}

Value address_is_in_subnet(Context&, const Args& args) {
  std::vector<ip::Address> given;
  for (const Value& text : listify(args["ip_addr"])) given.push_back(address_in(text));
  return any_lies_in(args["cidr"], given);
}

Value calculate_network(Context&, const Args& args) {
  return network_in(args.text("ip_addr") + (args["netmask"].is_none() ? "" : "/" + args.text("netmask"))).str();
}

Value convert_cidr(Context&, const Args& args) {
  const ip::Network network = network_in(args.text("cidr"));
  return Dict{
      {"network", network.first().str()}, {"netmask", network.netmask().str()}, {"broadcast", network.last().str()}};
}

template <bool kOnlyDefault>
Value routes(Context&, const Args& args) {
  const Value& wanted = args["family"];
  if (!wanted.is_none() && wanted != "inet" && wanted != "inet6")
    fail(Fault::Command, "Invalid address family {}", wanted);
  List found;
  for (const host::Route& route : host::routes()) {
    const bool is_v4 = route.gateway.version == 4;
    const char* family = is_v4 ? "inet" : "inet6";
    if ((!wanted.is_none() && wanted != family) || (kOnlyDefault && route.destination.prefix != 0)) continue;
    found.emplace_back(Dict{{"addr_family", family},
                            {"destination", is_v4 ? route.destination.address.str() : route.destination.str()},
                            {"gateway", route.gateway.str()},
                            {"netmask", is_v4 ? route.destination.netmask().str() : ""},
                            {"flags", route.gateway.is_unspecified() ? "U" : "UG"},
                            {"interface", route.interface}});
  }
  return found;
}

Value route_to(Context&, const Args& args) {
  const host::Finished done = ask_tool({{"ip", "route", "get", address_in(args["ip"]).str()}});
  if (done.status != 0) fail(Fault::Command, "{}", done.err);
  const Views words = split_words(done.out);
  const auto after = [&](std::string_view keyword) {
    const auto found = std::find(words.begin(), words.end(), keyword);
    return words.end() - found > 1 ? Value(found[1]) : Value();
  };
  return Dict{
      {"destination", args["ip"]}, {"gateway", after("via")}, {"interface", after("dev")}, {"source", after("src")}};
}

Value in_hexadecimal(Context&, const Args& args) {
  const ip::Address address = address_in(args["ip"]);
  if (address.version != 4) Args::reject("ip", "Only an IPv4 address can be given");
  return fmt::format("{:08X}", static_cast<uint32_t>(address.bits));
}

constexpr Param kIface{"iface", "The interface's name."};
constexpr Param kGlobs{"interface=None", "Only interfaces that match these globs."};
constexpr Param kLoopback{"include_loopback=False", "Include loopback addresses."};
constexpr Param kWithin{"cidr=None", "Only addresses in this network."};
constexpr Param kCidr{"cidr", "A network, such as 10.0.0.0/8."};
constexpr Param kAddress{"ip_addr", "An address."};
constexpr Param kFamily{"family=None", "inet or inet6."};
constexpr std::initializer_list<Param> kAddressParams = {
    kGlobs, kLoopback, kWithin, {"type=None", "public or private."}};
constexpr std::initializer_list<Param> kAddress6Params = {kGlobs, kLoopback, kWithin};
constexpr std::initializer_list<Param> kNetworkParams = {
    kGlobs, kLoopback, {"verbose=False", "Give each network's details."}};

Value hardware_address(Context&, const Args& args) { return field_of_interface(args, "hwaddr"); }

constexpr FunctionDef kFunctions[] = {
    {"network.interfaces", "Every interface, with its addresses.", {}, all_interfaces},
    {"network.interface",
     "An interface's IPv4 addresses, with their details.",
     {kIface},
     [](Context&, const Args& args) { return field_of_interface(args, "inet"); }},
    {"network.interface_ip", "An interface's first IPv4 address.", {kIface}, first_address},
    {"network.hw_addr", "An interface's hardware address.", {kIface}, hardware_address},
    {"network.hwaddr", "The same as network.hw_addr.", {kIface}, hardware_address},
    {"network.ip_addrs", "This machine's IPv4 addresses.", kAddressParams, addresses<4>},
    {"network.ipaddrs", "The same as network.ip_addrs.", kAddressParams, addresses<4>},
    {"network.ip_addrs6", "This machine's IPv6 addresses.", kAddress6Params, addresses<6>},
    {"network.ipaddrs6", "The same as network.ip_addrs6.", kAddress6Params, addresses<6>},
    {"network.ip_networks", "The IPv4 networks that this machine is on.", kNetworkParams, networks<4>},
    {"network.ip_networks6", "The IPv6 networks that this machine is on.", kNetworkParams, networks<6>},
    {"network.subnets",
     "The IPv4 networks that this machine is on, without loopback.",
     {{"interfaces=None", "Only these interfaces."}},
     [](Context&, const Args& args) { return networks_of(args["interfaces"], 4, false, false); }},
    {"network.subnets6",
     "The IPv6 networks that this machine is on, without loopback.",
     {},
     [](Context&, const Args&) { return networks_of({}, 6, false, false); }},
    {"network.in_subnet", "Whether this machine has an address in a network.", {kCidr}, is_in_subnet},
    {"network.ip_in_subnet", "Whether an address lies in a network.", {kAddress, kCidr}, address_is_in_subnet},
    {"network.calc_net",
     "The network that an address lies in.",
     {{"ip_addr", "An address, perhaps with a prefix length."}, {"netmask=None", "Its netmask or prefix length."}},
     calculate_network},
    {"network.convert_cidr", "A network's address, netmask and broadcast address.", {kCidr}, convert_cidr},
    {"network.is_private",
     "Whether an address is a private one.",
     {kAddress},
     [](Context&, const Args& args) -> Value { return address_in(args["ip_addr"]).is_private(); }},
    {"network.is_loopback",
     "Whether an address is a loopback one.",
     {kAddress},
     [](Context&, const Args& args) -> Value { return address_in(args["ip_addr"]).is_loopback(); }},
    {"network.reverse_ip",
     "The name of an address's PTR record.",
     {kAddress},
     [](Context&, const Args& args) -> Value { return address_in(args["ip_addr"]).reverse_pointer(); }},
    {"network.iphexval", "An IPv4 address in hexadecimal.", {{"ip", "The address."}}, in_hexadecimal},
    {"network.routes", "The routing table.", {kFamily}, routes<false>},
    {"network.default_route", "The default routes.", {kFamily}, routes<true>},
    {"network.get_route",
     "The gateway, interface and source address for a destination.",
     {{"ip", "The destination."}},
     route_to},
    {"network.get_hostname",
     "This machine's name.",
     {},
     [](Context&, const Args&) -> Value { return host::host_name(); }},
    {"network.get_fqdn",
     "This machine's name with its domain.",
     {},
     [](Context&, const Args&) -> Value { return host::qualified_host_name(); }},
    {"network.fqdns",
     "The names that this machine's addresses resolve to.",
     {},
     [](Context&, const Args&) -> Value { return Dict{{"fqdns", Value::list_of(host::names_of_own_addresses())}}; }},
};

}  // namespace

void add_network_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
