// The dig and dnsutil execution modules.
#include "base/log.h"
#include "base/time.h"
#include "func/registry.h"
#include "host/network.h"
#include "modules/tool.h"

namespace brine {
namespace {

std::optional<std::string> without_dig(Context&) {
  if (host::which("dig")) return std::nullopt;
  return "The dig execution module cannot be loaded: the dig binary is not in the path.";
}

// The answers, a line each. `question` is dig's way of naming what is asked about.
List dig(const Args& args, const Strings& question) {
  Strings argv = {"dig", "+short"};
  argv.insert(argv.end(), question.begin(), question.end());
  if (args.flag("nameserver")) argv.push_back("@" + args.text("nameserver"));
  const host::Finished done = ask_tool({argv});
  if (done.status == 0) return Value::list_of(split_lines(done.out)).as_list();
  log::warning("dig returned exit code '{}'. Returning empty list as fallback.", done.status);
  return {};
}

List records(const Args& args, const Value& name, const std::string& type) {
  return dig(args, {"-q", str(name), "-t", type});
}

// Without the aliases that led to them.
List addresses(const Args& args, const Value& name, int version) {
  List found = records(args, name, version == 4 ? "A" : "AAAA");
  std::erase_if(found, [](const Value& line) { return !ip::Address::parse(line.as_str()); });
  return found;
}

template <int kVersion>
Value dig_addresses(Context&, const Args& args) {
  return addresses(args, args["host"], kVersion);
}

Value canonical_name(Context&, const Args& args) {
  const List names = records(args, args["host"], "CNAME");
  return names.empty() ? "" : names[0];
}

Value name_servers(Context&, const Args& args) {
  const List names = records(args, args["domain"], "NS");
  if (!args.flag("resolve")) return names;
  List found;
  for (const Value& name : names) {
    for (Value& address : addresses(args, name, 4)) found.push_back(std::move(address));
  }
  return found;
}

Value mail_servers(Context&, const Args& args) {
  List found;
  for (const Value& line : records(args, args["domain"], "MX")) {
    const Partition record = partition(line.as_str(), " ");
    const List servers = args.flag("resolve") ? addresses(args, record.after, 4) : List{record.after};
    if (!servers.empty()) found.emplace_back(List{record.before, servers[0]});
  }
  return found;
}

Value is_address(Context&, const Args& args) {
  const std::optional<ip::Network> network = ip::Network::parse(str(args.at(0)));
  return network && network->prefix >= (network->address.version == 4 ? 1 : 8);
}

template <int kVersion>
Value resolve(Context& context, const Args& args) {
  if (!without_dig(context)) return addresses(args, args["host"], kVersion);
  if (args.flag("nameserver")) fail(Fault::Command, "This function requires dig, which is not currently available");
  List found;
  for (const ip::Address& address : host::resolve(args.text("host"), kVersion)) found.emplace_back(address.str());
  return found.empty() ? Value(fmt::format("Unable to resolve {}", args["host"])) : found;
}

Value zone_serial(Context& context, const Args& args) {
  const std::string grain = args.flag("zone") ? "dnsserial_" + args.text("zone") : "dnsserial";
  const Value stored = context.grain(grain);
  const std::string first_of_today = format_time(Clock::now(), "%Y%m%d01");
  if (!args.flag("update")) return stored.truthy() ? stored : first_of_today;
  const std::string next = std::to_string(std::max(parse_int(str(stored)).value_or(0) + 1, *parse_int(first_of_today)));
  context.call("grains.setval", {grain, next});
  return next;
}

constexpr Param kHost{"host", "The name to look up."};
constexpr Param kDomain{"domain", "The domain."};
constexpr Param kServer{"nameserver=None", "The server to ask, if not the system's."};

constexpr FunctionDef kFunctions[] = {
    {"dig.A", "A name's IPv4 addresses.", {kHost, kServer}, dig_addresses<4>, {}, without_dig},
    {"dig.AAAA", "A name's IPv6 addresses.", {kHost, kServer}, dig_addresses<6>, {}, without_dig},
    {"dig.CNAME", "The name that an alias stands for, or ''.", {kHost, kServer}, canonical_name, {}, without_dig},
    {"dig.PTR",
     "The names of an address.",
     {{"host", "The address."}, kServer},
     [](Context&, const Args& args) -> Value { return dig(args, {"-x", args.text("host")}); },
     {},
     without_dig},
    {"dig.TXT",
     "A name's text records.",
     {kHost, kServer},
     [](Context&, const Args& args) -> Value { return records(args, args["host"], "TXT"); },
     {},
     without_dig},
    {"dig.NS",
     "A domain's name servers.",
     {kDomain, {"resolve=True", "Give their addresses instead of their names."}, kServer},
     name_servers,
     {},
     without_dig},
    {"dig.MX",
     "A domain's mail servers, each with its preference.",
     {kDomain, {"resolve=False", "Give their addresses instead of their names."}, kServer},
     mail_servers,
     {},
     without_dig},
    {"dig.check_ip",
     "Whether a text is an address or a network.",
     {{"addr", "The text."}},
     is_address,
     {},
     without_dig},
    {"dnsutil.check_ip", "Whether a text is an address or a network.", {{"ip_addr", "The text."}}, is_address},
    {"dnsutil.A", "A name's IPv4 addresses, from dig or else from the resolver.", {kHost, kServer}, resolve<4>},
    {"dnsutil.AAAA", "A name's IPv6 addresses, from dig or else from the resolver.", {kHost, kServer}, resolve<6>},
    {"dnsutil.serial",
     "A zone's serial number, as YYYYMMDDNN. It is kept in a grain.",
     {{"zone=''", "The zone."}, {"update=False", "Move it on first."}},
     zone_serial},
};

}  // namespace

void add_dns_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
