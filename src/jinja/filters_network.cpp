// Salt's filters on IP and hardware addresses.
#include <algorithm>
#include <cmath>

#include "base/digest.h"
#include "base/ip.h"
#include "host/network.h"
#include "jinja/builtins.h"
#include "jinja/objects.h"
#include "value/number.h"
#include "value/order.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

using ip::Address;
using ip::Network;

bool has_property(const Address& address, std::string_view option) {
  if (option == "global" || option == "public") return !address.is_private();
  if (option == "private") return address.is_private();
  if (option == "loopback" || option == "lo") return address.is_loopback();
  if (option == "multicast") return address.is_multicast();
  if (option == "reserved") return address.is_reserved();
  if (option == "unspecified") return address.is_unspecified();
  const std::string word = replace_all(replace_all(option, "-", ""), "_", "");
  if (word == "linklocal" || word == "ll") return address.is_link_local();
  if (word == "sitelocal" || word == "sl") return address.version == 6 && address.is_site_local();
  fail(Fault::Value, "'{}' is not a kind of IP address", option);
}

// Its usual spelling, if it is an address or interface of that version (0 for any) with all the options.
std::optional<std::string> normalized(const Value& value, int version, const Value& options) {
  check_defined(value);
  const std::optional<Network> network = value.is_str() ? Network::parse(value.as_str()) : std::nullopt;
  if (!network || (version != 0 && network->address.version != version)) return std::nullopt;
  for (const std::string_view option : options.truthy() ? split(options.as_str(), ",") : Views()) {
    if (!has_property(network->address, trim(option))) return std::nullopt;
  }
  return contains(value.as_str(), "/") ? network->str() : network->address.str();
}

// For a list, those that pass, with IPv4 first.
Value addresses_in(const Value& value, int version, const Value& options) {
  if (!value.is_sequence() && !value.as<Generator>()) return normalized(value, version, options);
  const List items = iterate(value);
  List kept;
  for (const int family : {4, 6}) {
    if (version != 0 && version != family) continue;
    for (const Value& item : items) {
      if (const auto address = normalized(item, family, options)) kept.emplace_back(*address);
    }
  }
  return kept;
}

template <int kVersion>
bool is_address(const Value& value, const Value& options) {
  return normalized(value, kVersion, options).has_value();
}

template <int kVersion>
Value addresses(const Value& value, const Value& options) {
  return addresses_in(value, kVersion, options);
}

template <Value (*kDescribe)(const Network&)>
Value for_networks(const Value& value, const Value& options, const Value& version) {
  Value found = addresses_in(value, version.truthy() ? static_cast<int>(version.as_int()) : 0, options);
  if (!found.truthy()) return {};
  if (found.is_str()) return kDescribe(*Network::parse(found.as_str()));
  for (Value& item : found.as_list()) item = kDescribe(*Network::parse(item.as_str()));
  return found;
}

Value with_prefix(const Network& network) { return network.str(); }

Value size_of(const Network& network) {
  return *read_int(fmt::format("{:.0f}", std::ldexp(1.0, network.address.width() - network.prefix)));
}

Value hosts_of(const Network& network) {
  constexpr int kMostHostBits = 20;
  const int host_bits = network.address.width() - network.prefix;
  if (host_bits > kMostHostBits) fail(Fault::Overflow, "{} has too many hosts to list", network.str());
  Address host = network.first();
  size_t count = size_t{1} << host_bits;
  if (host_bits > 1) {  // Leave out the network's own address, and IPv4's broadcast.
    ++host.bits;
    count -= host.version == 4 ? 2 : 1;
  }
  List hosts;
  for (; hosts.size() < count; ++host.bits) hosts.emplace_back(host.str());
  return hosts;
}

std::string in_brackets(const Address& address) {
  return address.version == 6 ? '[' + address.str() + ']' : address.str();
}

Value wrap_ipv6(const Value& data) {
  check_defined(data);
  const auto wrap = [](const Value& item) -> Value {
    const std::optional<Address> address = item.is_str() ? Address::parse(item.as_str()) : std::nullopt;
    return address && address->version == 6 ? in_brackets(*address) : item;
  };
  if (!data.is_sequence()) return wrap(data);
  List items = data.as_list();
  std::ranges::transform(items, items.begin(), wrap);
  return items;
}

List within_networks(const Value& values, const Value& networks) {
  List kept;
  for (const Value& value : iterate(values)) {
    const std::optional<Address> address = Address::parse(value.as_str());
    if (!address) fail(Fault::Value, "{} does not appear to be an IPv4 or IPv6 address", repr(value));
    for (const Value& spelling : networks.as_list()) {
      const std::optional<Network> network = Network::parse_strict(spelling.as_str());
      if (!network) fail(Fault::Value, "{} does not appear to be an IPv4 or IPv6 network", repr(spelling));
      if (network->contains(*address)) kept.push_back(value);
    }
  }
  return kept;
}

Value filter_by_networks(const Value& values, const Value& networks) {
  if (networks.is_none()) return values;
  const Value all = iterate(networks);
  if (!values.is_dict()) return within_networks(values, all);
  Dict by_interface;
  for (const auto& [name, held] : values.as_dict()) by_interface.set(name, within_networks(held, all));
  return by_interface;
}

std::string generate_mac(const Text& prefix) {
  std::string mac(prefix.view());
  for (const char byte : random_bytes(3)) mac += fmt::format(":{:02X}", static_cast<uint8_t>(byte));
  return mac;
}

Value mac_to_bytes(std::string_view mac) {
  const std::string digits = mac.size() == 17 ? replace_all(mac, mac.substr(2, 1), "") : std::string(mac);
  if (digits.size() != 12 || !trim(digits, "0123456789abcdefABCDEF").empty()) fail(Fault::Value, "Invalid MAC address");
  std::string bytes;
  for (size_t at = 0; at < digits.size(); at += 2) bytes += static_cast<char>(*parse_int(digits.substr(at, 2), 16));
  return Value::bytes(bytes);
}

// The first address that accepts a connection or, if none does, the first of all.
std::string check_dns(const Text& name, const Value& port, bool /*safe*/, const Value& ipv6) {
  const std::string host(name.view());
  std::vector<Address> found = host::resolve(host, ipv6.truthy() ? 6 : ipv6.is_false() ? 4 : 0);
  if (found.empty() && ipv6.truthy()) found = host::resolve(host, 4);
  if (found.empty()) fail(Fault::Os, "DNS lookup or connection check of '{}' failed.", host);
  const auto answers = [&](const Address& address) {
    return host::accepts_connections(address, to_number(port).as_int());
  };
  const auto chosen = found.size() == 1 ? found.end() : std::ranges::find_if(found, answers);
  return in_brackets(chosen == found.end() ? found.front() : *chosen);
}

constexpr Filter kFilters[] = {
    {"dns_check(addr, port, safe=False, ipv6=None)", use<check_dns>},
    {"filter_by_networks(values, networks)", use<filter_by_networks>},
    {"gen_mac(prefix='AC:DE:48')", use<generate_mac>},
    {"ip_host(value, options=None, version=None)", use<for_networks<with_prefix>>},
    {"ipaddr(value, options=None)", use<addresses<0>>},
    {"ipv4(value, options=None)", use<addresses<4>>},
    {"ipv6(value, options=None)", use<addresses<6>>},
    {"ipwrap(data)", use<wrap_ipv6>},
    {"is_ip(ip_addr, options=None)", use<is_address<0>>},
    {"is_ipv4(ip_addr, options=None)", use<is_address<4>>},
    {"is_ipv6(ip_addr, options=None)", use<is_address<6>>},
    {"mac_str_to_bytes(mac_str)", use<mac_to_bytes>},
    {"network_hosts(value, options=None, version=None)", use<for_networks<hosts_of>>},
    {"network_size(value, options=None, version=None)", use<for_networks<size_of>>},
};

}  // namespace

std::span<const Filter> network_filters() { return kFilters; }

}  // namespace brine::jinja
