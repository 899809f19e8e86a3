// Interfaces and routes as the kernel has them, and names as the resolver has them.
#pragma once

#include "base/ip.h"
#include "base/strings.h"

namespace brine::host {

struct InterfaceAddress {
  ip::Network network;  // With its host bits.
  std::optional<ip::Address> broadcast;
  std::string label;       // "eth0:1" for an alias.
  bool secondary = false;  // A further IPv4 address in a subnet that the interface is already on.
};

struct Interface {
  std::string name;
  std::optional<std::string> hardware_address;
  bool up = false;
  std::vector<InterfaceAddress> addresses;  // IPv4 before IPv6, and secondary ones last.

  // The device that a VLAN or veth is linked to.
  std::optional<std::string> parent() const;
};

std::vector<Interface> interfaces();
// Sorted, each once.
std::vector<ip::Address> addresses_of(const std::vector<Interface>& interfaces, int version, bool with_loopback);

struct Route {
  ip::Network destination;
  ip::Address gateway;  // Unspecified if the destination is on the link.
  std::string interface;
};

// IPv4, then IPv6.
std::vector<Route> routes();

// Whether a TCP connection is made within two seconds.
bool accepts_connections(const ip::Address& address, int64_t port);

std::string host_name();

// The resolver gets two seconds for each of these. After that they warn, and answer as if the name were unknown.

// `version` is 4, 6, or 0 for both.
std::vector<ip::Address> resolve(const std::string& name, int version = 0);
std::optional<std::string> canonical_name(const std::string& name);
// Python's socket.getfqdn(): the name that this machine's name resolves back to, else that name itself.
std::string qualified_host_name();
// The sorted names that this machine's addresses, other than loopback, resolve to.
Strings names_of_own_addresses();

}  // namespace brine::host
