// IPv4 and IPv6 addresses and networks, by the rules of Python's ipaddress module.
#pragma once

#include <optional>
#include <string>
#include <string_view>

struct sockaddr;

namespace brine::ip {

__extension__ using Bits = unsigned __int128;

struct Address {
  int version = 4;
  Bits bits = 0;
  std::string scope;  // IPv6 only: "eth0" in fe80::1%eth0.

  static std::optional<Address> parse(std::string_view text);
  // Nullopt for null, and for families other than IPv4 and IPv6.
  static std::optional<Address> from(const sockaddr* socket_address);

  int width() const { return version == 4 ? 32 : 128; }
  // The shortest form.
  std::string str() const;
  // The name of its PTR record.
  std::string reverse_pointer() const;

  bool is_private() const;
  bool is_global() const;
  bool is_loopback() const;
  bool is_link_local() const;
  bool is_site_local() const;
  bool is_multicast() const;
  bool is_reserved() const;
  bool is_unspecified() const { return bits == 0; }

  auto operator<=>(const Address&) const = default;
};

// An address with a prefix length. It is both Python's network and its interface, which may have host bits set.
struct Network {
  Address address;
  int prefix = 0;

  // "10.0.0.0/8", with a netmask or host mask after the slash, or a lone address. Like ip_interface, it allows
  // host bits; parse_strict, like ip_network, does not.
  static std::optional<Network> parse(std::string_view text);
  static std::optional<Network> parse_strict(std::string_view text);

  Address first() const;  // The network address.
  Address last() const;   // The broadcast address.
  Address netmask() const;
  Address hostmask() const;
  Network without_host_bits() const { return {first(), prefix}; }
  // False for an address of the other version.
  bool contains(const Address& other) const;
  // "address/prefix"
  std::string str() const;

  auto operator<=>(const Network&) const = default;
};

// The prefix length of a netmask, or nullopt if its ones are not all at the front.
std::optional<int> prefix_of(const Address& netmask);

}  // namespace brine::ip
