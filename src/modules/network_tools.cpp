// The functions of the network execution module that reach out, list connections or change the machine.
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "base/regex.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/network.h"
#include "modules/arguments.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

struct Peer {
  sockaddr_storage address{};
  socklen_t size = 0;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

std::optional<Peer> peer_at(const std::string& name, int64_t port, int family) {
  const addrinfo hints{.ai_family = family};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) return std::nullopt;
  Peer peer{.size = found->ai_addrlen};
  std::memcpy(&peer.address, found->ai_addr, peer.size);
  freeaddrinfo(found);
  return peer;
}

Value wake(Context&, const Args& args) {
  const std::string digits = Regex("[:.-]").substitute(args.text("mac"), "").text;
  if (!Regex("[0-9A-Fa-f]{12}").full_match(digits)) Args::reject("mac", "Invalid MAC address");
  std::string packet(6, '\xff');
  for (size_t i = 0; i < 16 * 6; ++i) packet += static_cast<char>(*parse_int(digits.substr(i % 6 * 2, 2), 16));
  const std::string target = args.text("bcast");
  const std::optional<Peer> peer = peer_at(target, args.integer("destport"), AF_INET);
  if (!peer) fail_for("bcast", "Unable to resolve " + target);
  const host::Descriptor channel(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(channel.get(), SOL_SOCKET, SO_BROADCAST, &on, sizeof on);
  if (sendto(channel.get(), packet.data(), packet.size(), 0, peer->get(), peer->size) < 0) fail_errno(target);
  return true;
}

// Over UDP, only an answer shows that something is there.
bool answers(const Peer& peer, bool is_udp, double seconds) {
  const host::Descriptor channel(socket(peer.address.ss_family, (is_udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC, 0));
  const auto microseconds = static_cast<int64_t>(seconds * 1e6);
  const timeval limit{microseconds / 1'000'000, microseconds % 1'000'000};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(channel.get(), SOL_SOCKET, option, &limit, sizeof limit);
  if (connect(channel.get(), peer.get(), peer.size) != 0) return false;
  char byte = '\n';
  return !is_udp || (send(channel.get(), &byte, 1, 0) == 1 && recv(channel.get(), &byte, 1, 0) >= 0);
}

Value try_connecting(Context&, const Args& args) {
  const auto report = [](bool result, const std::string& comment) {
    return Dict{{"result", result}, {"comment", comment}};
  };
  for (const std::string_view parameter : {"host", "port"}) {
    if (!args.flag(parameter)) return report(false, fmt::format("Required argument, {}, is missing.", parameter));
  }
  const std::string service = fmt::format("on {} port {}", choice(args, "proto", "tcp udp"), args["port"]);
  const int family = !args.flag("family")                            ? AF_UNSPEC
                     : choice(args, "family", "ipv4 ipv6") == "ipv4" ? AF_INET
                                                                     : AF_INET6;
  const std::optional<Peer> peer = peer_at(args.text("host"), args.integer("port"), family);
  if (!peer) return report(false, fmt::format("Unable to resolve host {} {}", args["host"], service));
  const bool connected = answers(*peer, args["proto"] == "udp", args.number("timeout"));
  return report(connected, fmt::format("{} to {} ({}) {}", connected ? "Successfully connected" : "Unable to connect",
                                       args["host"], ip::Address::from(peer->get())->str(), service));
}

Value ping(Context& context, const Args& args) {
  Strings argv = {"ping", "-c", "4", operand(args, "host")};
  if (args.flag("timeout")) argv.insert(argv.begin() + 1, {"-W", args.text("timeout")});
  const host::Command command{.argv = argv, .merge_stderr = true};
  return args.flag("return_boolean") ? Value(ask_tool(command).status == 0) : Value(run_tool(context, command).out);
}

Value trace_route(Context&, const Args& args) {
  const std::string report = ask_tool({.argv = {"traceroute", operand(args, "host")}, .timeout_seconds = 120}).out;
  List hops;
  for (const std::string_view line : split_lines(report)) {
    const auto hop = Regex(R"( *(\d+) [ *]*(?:(\S+) \((\S+)\))?)").match(line);
    if (!hop) continue;
    Dict fields = {{"count", parse_int(hop->group(1))}, {"hostname", hop->groups[2].value_or("*")}};
    if (hop->groups[3]) fields.set("ip", hop->group(3));
    int number = 0;
    Regex(R"( ([\d.]+) ms)").for_each(line, [&](const Regex::Match& delay) {
      fields.set(fmt::format("ms{}", ++number), parse_float(delay.group(1)));
      return true;
    });
    hops.emplace_back(fields);
  }
  return hops;
}

// "0100007F:0016", in which each four bytes of the address are a number in the machine's own order.
std::pair<std::string, int64_t> endpoint_in(std::string_view field) {
  const auto [digits, port, found] = partition(field, ":");
  ip::Address address{.version = digits.size() == 8 ? 4 : 6};
  for (size_t i = 0; i < digits.size(); i += 8) {
    address.bits = address.bits << 32 | ntohl(static_cast<uint32_t>(parse_int(digits.substr(i, 8), 16).value_or(0)));
  }
  return {address.str(), parse_int(port, 16).value_or(0)};
}

// Calls `visit` with the protocol and the fields of each line of the kernel's tables.
void for_each_socket(std::string_view protocols, const std::function<void(std::string_view, const Views&)>& visit) {
  for (const std::string_view protocol : split_words(protocols)) {
    const std::string table = read_settings(fmt::format("/proc/net/{}", protocol));
    for (const std::string_view line : split_lines(table)) {
      if (const Views fields = split_words(line); fields.size() > 9 && fields[0].ends_with(':'))
        visit(protocol, fields);
    }
  }
}

Value established(Context&, const Args&) {
  Dict connections;
  for_each_socket("tcp tcp6", [&](std::string_view, const Views& fields) {
    if (fields[3] != "01") return;
    const auto local = endpoint_in(fields[1]), remote = endpoint_in(fields[2]);
    connections.set(connections.size(), Dict{{"local_addr", local.first},
                                             {"local_port", local.second},
                                             {"remote_addr", remote.first},
                                             {"remote_port", remote.second}});
  });
  return connections;
}

// As "PID/name", by "socket:[INODE]".
Dict socket_owners() {
  Dict owners;
  for (const std::string& link : host::glob("/proc/[0-9]*/fd/*")) {
    char target[64] = {};
    if (readlink(link.c_str(), target, sizeof target - 1) < 0 || !std::string_view(target).starts_with("socket:"))
      continue;
    const std::string_view pid = split(link, "/")[2];
    owners.set(target,
               fmt::format("{}/{}", pid, trim(host::try_read_file(fmt::format("/proc/{}/comm", pid)).value_or(""))));
  }
  return owners;
}

Value sockets(Context&, const Args&) {
  const Views states = split_words(
      "UNKNOWN ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING");
  const auto spelt = [](std::string_view field) {
    const auto [address, port] = endpoint_in(field);
    return port == 0 ? address + ":*" : fmt::format("{}:{}", address, port);
  };
  const Dict owners = socket_owners();
  List all;
  for_each_socket("tcp tcp6 udp udp6", [&](std::string_view protocol, const Views& fields) {
    const Partition queues = partition(fields[4], ":");
    Dict entry = {{"proto", protocol},
                  {"recv-q", str(parse_int(queues.after, 16))},
                  {"send-q", str(parse_int(queues.before, 16))},
                  {"local-address", spelt(fields[1])},
                  {"remote-address", spelt(fields[2])}};
    const int64_t state = parse_int(fields[3], 16).value_or(0);
    if (protocol.starts_with("tcp")) entry.set("state", states[state < std::ssize(states) ? state : 0]);
    entry.update({{"user", fields[7]},
                  {"inode", fields[9]},
                  {"program", owners.get(fmt::format("socket:[{}]", fields[9]), "-")}});
    all.emplace_back(entry);
  });
  return all;
}

template <int kVersion>
Value neighbours(Context&, const Args&) {
  Dict addresses;
  Regex(R"(^(\S+) .*\blladdr (\S+))", Regex::kMultiline)
      .for_each(read_tool({"ip", fmt::format("-{}", kVersion), "neigh", "show"}), [&](const Regex::Match& entry) {
        addresses.set(entry.group(2), entry.group(1));
        return true;
      });
  return addresses;
}

Value labels_by_address(Context&, const Args& args) {
  List labels;
  for (const host::Interface& interface : host::interfaces()) {
    for (const host::InterfaceAddress& entry : interface.addresses) {
      const ip::Address& address = entry.network.address;
      if (address.version == 4 && address.str().starts_with(args.text("cidr"))) labels.emplace_back(entry.label);
    }
  }
  return labels;
}

Value ring_sizes(Context&, const Args& args) {
  const host::Finished done = ask_tool({{"ethtool", "-g", operand(args, "iface")}});
  if (done.status != 0) return Dict{{"result", false}, {"comment", complaint(done)}};
  Dict sizes = {{"result", true}};
  std::string_view suffix;
  for (const std::string_view line : split_lines(done.out)) {
    const auto [name, value, found] = partition(line, ":");
    if (found && trim(value).empty()) suffix = name.ends_with("maximums") ? "-max" : "";
    if (const auto size = parse_int(trim(value)))
      sizes.set(replace_all(ascii_lower(name), " ", "-").append(suffix), *size);
  }
  return sizes;
}

Value set_ring_sizes(Context& context, const Args& args) {
  reject_other_keywords(args);
  Strings sizes;
  for (const std::string ring : {"rx", "tx", "rx-mini", "rx-jumbo"}) {
    if (!args[ring].is_none()) sizes += {ring, std::to_string(args.integer(ring))};
  }
  if (sizes.empty() || !args.rest().empty()) {
    return Dict{{"result", false}, {"comment", "Requires rx=<val> tx=<val> rx-mini=<val> and/or rx-jumbo=<val>"}};
  }
  Strings argv = {"ethtool", "-G", operand(args, "iface")};
  argv += sizes;
  const host::Finished done = run_tool(context, {argv});
  return Dict{{"result", done.status == 0}, {"comment", done.status == 0 ? join(sizes, " ") : complaint(done)}};
}

Value rename_machine(Context& context, const Args& args) {
  if (args["hostname"].is_none()) return false;
  const std::string name = args.text("hostname");
  if (!Regex(R"(\w[\w.-]{0,63})", Regex::kAscii).full_match(name))
    Args::reject("hostname", fmt::format("'{}' is not a host name", name));
  const std::string old = host::host_name();
  ++context.changes_made();
  if (is_booted_with_systemd() && host::which("hostnamectl")) {
    if (!tool_succeeds(context, {"hostnamectl", "set-hostname", name})) return false;
  } else {
    host::check(sethostname(name.data(), name.size()), name);
    host::write_file("/etc/hostname", name + "\n");
  }
  // localhost must go on resolving, whatever the machine was called.
  if (!old.starts_with("localhost") && host::exists("/etc/hosts")) {
    const Regex mention(R"(^([^#\n]*?[ \t]))" + Regex::escape(old) + R"((?=\s|$))", Regex::kMultiline);
    host::write_file("/etc/hosts", mention.substitute(host::read_file("/etc/hosts"), "\\g<1>" + name).text);
  }
  if (const std::string settings = read_settings("/etc/sysconfig/network");
      shell_variable(settings, "HOSTNAME").value_or(name) != name) {
    host::write_file("/etc/sysconfig/network", with_shell_variable(settings, "HOSTNAME", name));
  }
  return true;
}

constexpr Param kHost{"host", "A name or an address."};
constexpr Param kInterface{"iface", "The interface."};

constexpr FunctionDef kFunctions[] = {
    {"network.connect",
     "Try to connect to a port.",
     {kHost,
      {"port=None", "The port."},
      {"**kwargs", ""},
      {"proto='tcp'", "tcp or udp."},
      {"timeout=5", "In seconds."},
      {"family=None", "ipv4 or ipv6."}},
     try_connecting},
    {"network.ping",
     "Ping a machine four times.",
     {kHost,
      {"timeout=False", "The seconds to wait for an answer."},
      {"return_boolean=False", "Only say whether it answered."}},
     ping},
    {"network.traceroute",
     "The hops to a machine. Not tried on the real thing.",
     {kHost},
     trace_route,
     {},
     needs<"traceroute">},
    {"network.dig",
     "What dig prints for a name.",
     {kHost},
     [](Context& context, const Args& args) -> Value {
       return run_tool(context, {{"dig", "-q", operand(args, "host")}}).out;
     },
     {},
     needs<"dig">},
    {"network.wol",
     "Send a Wake-on-LAN packet.",
     {{"mac", "The hardware address to wake."},
      {"bcast='255.255.255.255'", "Where to send it."},
      {"destport=9", "The port."}},
     wake},
    {"network.netstat", "The TCP and UDP sockets.", {}, sockets},
    {"network.active_tcp", "The established TCP connections.", {}, established},
    {"network.arp", "The IPv4 neighbours, by hardware address.", {}, neighbours<4>},
    {"network.ip_neighs", "The same as network.arp.", {}, neighbours<4>},
    {"network.ipneighs", "The same as network.arp.", {}, neighbours<4>},
    {"network.ip_neighs6", "The IPv6 neighbours, by hardware address.", {}, neighbours<6>},
    {"network.ipneighs6", "The same as network.ip_neighs6.", {}, neighbours<6>},
    {"network.ifacestartswith",
     "The interfaces whose IPv4 address starts with a text.",
     {{"cidr", "Such as 10.0."}},
     labels_by_address},
    {"network.get_bufsize",
     "The sizes of an interface's ring buffers. Not tried on the real thing.",
     {kInterface},
     ring_sizes},
    {"network.mod_bufsize",
     "Set the sizes of an interface's ring buffers. Not tried on the real thing.",
     {kInterface,
      {"*args", "None are taken."},
      {"**kwargs", ""},
      {"rx=None", "For receiving."},
      {"tx=None", "For sending."},
      {"rx-mini=None", "For small frames."},
      {"rx-jumbo=None", "For jumbo frames."}},
     set_ring_sizes},
    {"network.mod_hostname",
     "Rename the machine, now, for later boots and in /etc/hosts.",
     {{"hostname", "Its new name."}},
     rename_machine},
};

}  // namespace

void add_network_tool_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
