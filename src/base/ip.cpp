#include "base/ip.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/strings.h"

namespace brine::ip {
namespace {

// From IANA's special-purpose address registries.
constexpr std::string_view kPrivate[] = {"0.0.0.0/8",      "10.0.0.0/8",    "127.0.0.0/8",     "169.254.0.0/16",
                                         "172.16.0.0/12",  "192.0.0.0/29",  "192.0.0.170/31",  "192.0.2.0/24",
                                         "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
                                         "240.0.0.0/4",    "::/127",        "100::/64",        "2001::/23",
                                         "2001:db8::/32",  "fc00::/7",      "fe80::/10"};
constexpr std::string_view kReserved[] = {"240.0.0.0/4", "::/3",     "4000::/2", "8000::/2", "c000::/3",
                                          "e000::/4",    "f000::/5", "f800::/6", "fe00::/9"};

bool lies_in(const Address& address, std::span<const std::string_view> networks) {
  return std::any_of(networks.begin(), networks.end(),
                     [&](std::string_view network) { return Network::parse(network)->contains(address); });
}

bool lies_in(const Address& address, std::string_view v4, std::string_view v6) {
  return Network::parse(address.version == 4 ? v4 : v6)->contains(address);
}

Address from_bytes(int version, const void* bytes) {
  Address address{version};
  for (int i = 0; i < address.width() / 8; ++i)
    address.bits = address.bits << 8 | static_cast<const uint8_t*>(bytes)[i];
  return address;
}

Bits low_ones(int count) { return count == 128 ? ~Bits(0) : (Bits(1) << count) - 1; }

// Field number `index`, from the right, of `size` bits each.
unsigned field(Bits bits, int index, int size) { return static_cast<unsigned>(bits >> index * size & low_ones(size)); }

std::string format_v6(Bits bits) {
  // The first of the longest runs of two or more zero groups becomes "::".
  int gap_start = -1, gap_size = 1;
  for (int i = 0, run = 0; i < 8; ++i) {
    run = field(bits, 7 - i, 16) == 0 ? run + 1 : 0;
    if (run > gap_size) gap_start = i + 1 - run, gap_size = run;
  }
  std::string text;
  for (int i = 0; i < 8; ++i) {
    if (i == gap_start) {
      text += "::";
      i += gap_size - 1;
    } else {
      text += fmt::format("{}{:x}", text.empty() || text.back() == ':' ? "" : ":", field(bits, 7 - i, 16));
    }
  }
  return text;
}

std::optional<int> parse_prefix(std::string_view text, const Address& address) {
  if (is_digits(text)) {
    const std::optional<int64_t> length = parse_int(text);
    return length && *length <= address.width() ? std::optional<int>(*length) : std::nullopt;
  }
  const std::optional<Address> mask = Address::parse(text);
  if (!mask || mask->version != 4 || address.version != 4) return std::nullopt;
  if (const std::optional<int> length = prefix_of(*mask)) return length;
  return prefix_of({4, mask->bits ^ low_ones(32)});
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  if (text.contains('\0')) return std::nullopt;
  std::array<uint8_t, 16> bytes{};
  if (inet_pton(AF_INET, std::string(text).c_str(), bytes.data()) == 1) return from_bytes(4, bytes.data());
  const auto [number, scope, scoped] = partition(text, "%");
  if (scoped && (scope.empty() || scope.find_first_of("%/") != std::string_view::npos)) return std::nullopt;
  if (inet_pton(AF_INET6, std::string(number).c_str(), bytes.data()) != 1) return std::nullopt;
  return Address{6, from_bytes(6, bytes.data()).bits, std::string(scope)};
}

std::optional<Address> Address::from(const sockaddr* socket_address) {
  switch (socket_address ? socket_address->sa_family : AF_UNSPEC) {
    case AF_INET: return from_bytes(4, &reinterpret_cast<const sockaddr_in*>(socket_address)->sin_addr);
    case AF_INET6: return from_bytes(6, &reinterpret_cast<const sockaddr_in6*>(socket_address)->sin6_addr);
    default: return std::nullopt;
  }
}

std::string Address::str() const {
  if (version == 6) return format_v6(bits) + (scope.empty() ? "" : "%" + scope);
  return fmt::format("{}.{}.{}.{}", field(bits, 3, 8), field(bits, 2, 8), field(bits, 1, 8), field(bits, 0, 8));
}

std::string Address::reverse_pointer() const {
  std::string name;
  if (version == 4) {
    for (int i = 0; i < 4; ++i) name += fmt::format("{}.", field(bits, i, 8));
    return name + "in-addr.arpa";
  }
  for (int i = 0; i < 32; ++i) name += fmt::format("{:x}.", field(bits, i, 4));
  return name + "ip6.arpa";
}

bool Address::is_private() const {
  const bool maps_v4 = version == 6 && bits >> 32 == 0xffff;
  return lies_in(maps_v4 ? Address{4, bits & low_ones(32)} : *this, kPrivate);
}

bool Address::is_global() const { return !is_private() && !Network::parse("100.64.0.0/10")->contains(*this); }
bool Address::is_loopback() const { return lies_in(*this, "127.0.0.0/8", "::1"); }
bool Address::is_link_local() const { return lies_in(*this, "169.254.0.0/16", "fe80::/10"); }
bool Address::is_site_local() const { return Network::parse("fec0::/10")->contains(*this); }
bool Address::is_multicast() const { return lies_in(*this, "224.0.0.0/4", "ff00::/8"); }
bool Address::is_reserved() const { return lies_in(*this, kReserved); }

std::optional<Network> Network::parse(std::string_view text) {
  const Partition parts = partition(text, "/");
  std::optional<Address> address = Address::parse(parts.before);
  if (!address) return std::nullopt;
  const std::optional<int> prefix = parts.found ? parse_prefix(parts.after, *address) : address->width();
  if (!prefix) return std::nullopt;
  return Network{std::move(*address), *prefix};
}

std::optional<Network> Network::parse_strict(std::string_view text) {
  std::optional<Network> network = parse(text);
  if (network && network->address.bits != network->first().bits) return std::nullopt;
  return network;
}

Address Network::first() const { return {address.version, address.bits & ~hostmask().bits}; }
Address Network::last() const { return {address.version, address.bits | hostmask().bits}; }
Address Network::netmask() const { return {address.version, low_ones(address.width()) ^ hostmask().bits}; }
Address Network::hostmask() const { return {address.version, low_ones(address.width() - prefix)}; }

bool Network::contains(const Address& other) const {
  return other.version == address.version && (other.bits & ~hostmask().bits) == first().bits;
}

std::string Network::str() const { return fmt::format("{}/{}", address.str(), prefix); }

std::optional<int> prefix_of(const Address& netmask) {
  for (int prefix = 0; prefix <= netmask.width(); ++prefix) {
    if (Network{{netmask.version}, prefix}.netmask().bits == netmask.bits) return prefix;
  }
  return std::nullopt;
}

}  // namespace brine::ip
