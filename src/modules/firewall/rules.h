// What the iptables and nftables functions share with their states.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::firewall {

inline constexpr Param kTable{"table='filter'", "The table."};
inline constexpr Param kChain{"chain=None", "The chain."};
inline constexpr Param kIptablesFamily{"family='ipv4'", "ipv4 or ipv6."};
inline constexpr Param kNftablesFamily{"family='ipv4'", "ipv4, ipv6, inet, arp, bridge or netdev."};

inline constexpr Param kNftablesRuleParams[] = {
    {"if=None", "The interface that the packet came in on."},
    {"of=None", "The interface that it goes out on."},
    {"proto=None", "The protocol, such as tcp."},
    {"match=None", "nftables needs no such thing.", Support::NoEffect},
    {"connstate=None", "States of its connection, such as established,related."},
    {"icmp-type=None", "ICMP types."},
    {"icmpv6-type=None", "ICMPv6 types."},
    {"pkttype=None", "Such as broadcast."},
    {"counter=False", "Count the packets that get this far."},
    {"saddr=None", "The source address or network."},
    {"source=None", "The same as `saddr`."},
    {"daddr=None", "The destination address or network."},
    {"destination=None", "The same as `daddr`."},
    {"dport=None", "Destination ports, or a range."},
    {"sport=None", "Source ports, or a range."},
    {"dports=None", "The same as `dport`."},
    {"sports=None", "The same as `sport`."},
    {"jump=None", "The statement, such as accept or 'jump web'."},
    {"j=None", "The same as `jump`."},
    {"target=None", "The same as `jump`."},
    {"redirect-to=None", "A port of this machine to redirect to."},
    {"to-port=None", "The same as `redirect-to`."},
    {"to-ports=None", "The ports for masquerade or redirect."},
    {"to-source=None", "The address for snat."},
    {"to-destination=None", "The address for dnat."},
    {"reject-with=None", "What to answer, such as 'tcp reset'."},
};

// Whether iptables.save would leave the rules and policies in the file as they are. None is the system's own file.
bool is_iptables_saved(Context& context, const Value& file, const Value& family);

}  // namespace brine::firewall
