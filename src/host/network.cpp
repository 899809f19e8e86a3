#include "host/network.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <net/route.h>

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "host/files.h"

namespace brine::host {
namespace {

std::optional<std::string> format_hardware_address(const sockaddr_ll& link) {
  if (link.sll_halen == 0) return std::nullopt;
  // The C library leaves room for addresses longer than the declared array, such as InfiniBand's.
  const auto* bytes = reinterpret_cast<const unsigned char*>(&link) + offsetof(sockaddr_ll, sll_addr);
  Strings octets;
  for (int i = 0; i < link.sll_halen; ++i) octets.push_back(fmt::format("{:02x}", bytes[i]));
  return join(octets, ":");
}

void add_address(Interface& interface, const ifaddrs& entry, const ip::Address& address) {
  const ip::Address netmask = ip::Address::from(entry.ifa_netmask).value_or(address);
  InterfaceAddress added{{address, ip::prefix_of(netmask).value_or(address.width())}, std::nullopt, entry.ifa_name};
  if (address.version == 4) {
    const std::optional<ip::Address> broadcast = ip::Address::from(entry.ifa_broadaddr);
    if (entry.ifa_flags & IFF_BROADCAST && broadcast != address) added.broadcast = broadcast;
    const ip::Network subnet = added.network.without_host_bits();
    added.secondary = std::any_of(interface.addresses.begin(), interface.addresses.end(),
                                  [&](const auto& earlier) { return earlier.network.without_host_bits() == subnet; });
  }
  const auto place = std::find_if(interface.addresses.begin(), interface.addresses.end(),
                                  [&](const auto& other) { return other.secondary && !added.secondary; });
  interface.addresses.insert(place, std::move(added));
}

uint32_t hex_field(std::string_view text) { return parse_int(text, 16).value_or(0); }

// /proc/net/route prints each address as a number in the machine's byte order.
ip::Address v4_field(std::string_view text) { return {4, ntohl(hex_field(text))}; }

ip::Address v6_field(std::string_view text) {
  ip::Address address{6};
  for (size_t i = 0; i < text.size(); i += 8) address.bits = address.bits << 32 | hex_field(text.substr(i, 8));
  return address;
}

}  // namespace

std::optional<std::string> Interface::parent() const {
  const std::optional<std::string> link = try_read_file("/sys/class/net/" + name + "/iflink");
  const int64_t index = link ? parse_int(trim(*link)).value_or(0) : 0;
  if (index == 0 || index == if_nametoindex(name.c_str())) return std::nullopt;
  std::array<char, IF_NAMESIZE> found{};
  return if_indextoname(index, found.data()) ? found.data() : fmt::format("if{}", index);
}

std::vector<Interface> interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail_errno("getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<Interface> all;
  std::map<std::string_view, size_t> positions;
  for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
    const std::string_view name = partition(entry->ifa_name, ":").before;
    const auto [position, is_new] = positions.emplace(name, all.size());
    if (is_new) all.push_back({std::string(name), std::nullopt, (entry->ifa_flags & IFF_UP) != 0});
    Interface& interface = all[position->second];
    if (const std::optional<ip::Address> address = ip::Address::from(entry->ifa_addr)) {
      add_address(interface, *entry, *address);
    } else if (entry->ifa_addr && entry->ifa_addr->sa_family == AF_PACKET) {
      interface.hardware_address = format_hardware_address(*reinterpret_cast<const sockaddr_ll*>(entry->ifa_addr));
    }
  }
  return all;
}

std::vector<ip::Address> addresses_of(const std::vector<Interface>& interfaces, int version, bool with_loopback) {
  std::set<ip::Address> found;
  for (const Interface& interface : interfaces) {
    for (const InterfaceAddress& entry : interface.addresses) {
      const ip::Address& address = entry.network.address;
      if (address.version == version && (with_loopback || !address.is_loopback())) found.insert(address);
    }
  }
  return {found.begin(), found.end()};
}

std::vector<Route> routes() {
  std::vector<Route> all;
  const auto is_usable = [](std::string_view flags) { return (hex_field(flags) & (RTF_UP | RTF_REJECT)) == RTF_UP; };
  const std::string v4_table = try_read_file("/proc/net/route").value_or("");
  for (const std::string_view line : split_lines(v4_table)) {
    const Views fields = split_words(line);
    if (fields.size() < 8 || !is_usable(fields[3])) continue;
    const int prefix = ip::prefix_of(v4_field(fields[7])).value_or(32);
    all.push_back({{v4_field(fields[1]), prefix}, v4_field(fields[2]), std::string(fields[0])});
  }
  const std::string v6_table = try_read_file("/proc/net/ipv6_route").value_or("");
  for (const std::string_view line : split_lines(v6_table)) {
    const Views fields = split_words(line);
    if (fields.size() < 10 || !is_usable(fields[8])) continue;
    const ip::Network destination{v6_field(fields[0]), static_cast<int>(hex_field(fields[1]))};
    if (!destination.address.is_multicast()) all.push_back({destination, v6_field(fields[4]), std::string(fields[9])});
  }
  return all;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace brine::host
