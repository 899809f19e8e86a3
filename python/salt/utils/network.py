"""Addresses and interfaces."""

from __future__ import annotations

from typing import Any

from brine_host.dunders import builtin, jinja_filter, native


def _function(name: str) -> Any:
    return native("modules", f"network.{name}", pass_over_site=True)


calc_net = _function("calc_net")
get_fqhostname = _function("get_fqdn")
hw_addr = _function("hw_addr")
interface = _function("interface")
interface_ip = _function("interface_ip")
interfaces = _function("interfaces")
ip_addrs = _function("ip_addrs")
ip_addrs6 = _function("ip_addrs6")
subnets = _function("subnets")
subnets6 = _function("subnets6")

filter_by_networks = jinja_filter("filter_by_networks")
gen_mac = jinja_filter("gen_mac")
ip_host = jinja_filter("ip_host")
ipaddr = jinja_filter("ipaddr")
is_ip = jinja_filter("is_ip")
is_ipv4 = jinja_filter("is_ipv4")
is_ipv6 = jinja_filter("is_ipv6")
mac_str_to_bytes = jinja_filter("mac_str_to_bytes")
network_hosts = jinja_filter("network_hosts")
network_size = jinja_filter("network_size")


def in_subnet(cidr: str, addr: str | list[str] | None = None) -> bool:
    """Whether any of the addresses is, or else any of this machine's."""
    if addr is None:
        return bool(builtin("network.in_subnet", cidr))
    return any(builtin("network.ip_in_subnet", each, cidr) for each in ([addr] if isinstance(addr, str) else addr))


def get_net_size(mask: str) -> int:
    return sum(bin(int(octet)).count("1") for octet in mask.split("."))


def host_to_ips(host: str) -> list[str] | None:
    import socket

    try:
        return [str(entry[4][0]) for entry in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)]
    except OSError:
        return None
