// The dig and dnsutil execution modules.
#include <set>

#include "base/log.h"
#include "base/regex.h"
#include "base/time.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/network.h"
#include "modules/arguments.h"
#include "modules/one_line.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"
#include "value/operators.h"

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

Value names_of_address(Context&, const Args& args) { return dig(args, {"-x", args.text("host")}); }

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

// `seen` ends a loop of records that include each other.
void collect_senders(const Args& args, const std::string& domain, std::set<std::string>& seen, List& senders) {
  if (!seen.insert(domain).second) return;
  List answers = records(args, domain, args.text("record"));
  if (answers.empty() && args["record"] == "SPF") answers = records(args, domain, "TXT");
  for (const Value& answer : answers) {
    // A long record comes in pieces, which join without a space.
    const std::string policy = replace_all(replace_all(answer.as_str(), "\" \"", ""), "\"", "");
    for (const std::string_view term : policy.starts_with("v=spf1 ") ? split_words(policy) : Views()) {
      const auto parts = Regex("[+~]?(ip[46]|include|redirect)[:=](.+)").full_match(term);
      if (!parts) continue;
      if (!parts->group(1).starts_with("ip")) {
        collect_senders(args, std::string(parts->group(2)), seen, senders);
      } else if (ip::Network::parse(parts->group(2))) {
        senders.emplace_back(parts->group(2));
      }
    }
  }
}

Value permitted_senders(Context&, const Args& args) {
  std::set<std::string> seen;
  List senders;
  collect_senders(args, args.text("domain"), seen, senders);
  return senders;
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

Dict names_by_address(std::string_view hosts) {
  Dict table;
  for (const std::string_view line : split_lines(hosts)) {
    const Views words = split_words(partition(line, "#").before);
    for (size_t i = 1; i < words.size(); ++i) table.ensure(words[0], List()).as_list().emplace_back(words[i]);
  }
  return table;
}

Value append_hosts(Context&, const Args& args) {
  const std::string file = args.text("hostsfile"), address = one_line(args, "ip_addr");
  std::string text = read_settings(file);
  const Value known = names_by_address(text).get(address, List());
  Strings names = comma_list(args["entries"]);
  std::erase_if(names, [&](const std::string& name) { return op::is_in(name, known); });
  if (names.empty()) return "No additional hosts were added to " + file;
  const std::string line = address + " " + one_line("entries", join(names, " "));
  append_line(text, line);
  host::write_file(file, text);
  return fmt::format("The following line was added to {}:\n{}", file, line);
}

Value remove_hosts(Context&, const Args& args) {
  const std::string before = host::read_file(args.text("hostsfile"));
  const std::string unwanted = join(comma_list(args["entries"]), " ");
  std::string after;
  for (const std::string_view line : split_lines(before, true)) {
    const Partition parts = partition(line, "#");
    Views words = split_words(parts.before);
    if (std::erase_if(words, [&, address = words.empty() ? "" : words[0]](std::string_view word) {
          return word != address && is_among(word, unwanted);
        }) == 0) {
      after += line;
    } else if (words.size() > 1) {
      append_line(after, join(words, " ") + (parts.found ? fmt::format(" #{}", trim_right(parts.after)) : ""));
    }
  }
  if (after != before) host::write_file(args.text("hostsfile"), after);
  return {};
}

// Such as 3600 or 1h30m.
int64_t seconds_in(std::string_view duration) {
  int64_t seconds = 0;
  Regex("([0-9]+)([smhdw]?)").for_each(ascii_lower(duration), [&](const Regex::Match& part) {
    constexpr int64_t kUnits[] = {1, 60, 3600, 86400, 604800};
    seconds += parse_int(part.group(1)).value_or(0) * kUnits[std::string_view("smhdw").find(part.group(2))];
    return true;
  });
  return seconds;
}

// A zone file, as in RFC 1035, in the shape that Salt gives it.
class ZoneReader {
 public:
  explicit ZoneReader(std::string_view text) {
    Views fields;
    bool is_open = false, has_owner = false;
    for (const std::string_view line : split_lines(text)) {
      if (!is_open) has_owner = !line.starts_with(' ') && !line.starts_with('\t');
      Regex(R"re("(?:\\.|[^"\\])*"|;.*|[()]|[^\s;()]+)re").for_each(line, [&](const Regex::Match& token) {
        const std::string_view word = token.group(0);
        if (word == "(" || word == ")") {
          is_open = word == "(";
        } else if (!word.starts_with(';')) {
          fields.push_back(word);
        }
        return true;
      });
      if (!is_open && !fields.empty()) add(std::exchange(fields, {}), has_owner);
    }
  }

  Dict zone;

 private:
  std::string qualified(std::string_view name) const {
    const std::string origin = str(zone.get("ORIGIN", ""));
    if (origin.empty() || name.ends_with('.')) return std::string(name);
    return name == "@" ? origin : fmt::format("{}.{}", name, origin);
  }

  void add(const Views& record, bool has_owner) {
    if (record[0].starts_with('$'))
      return zone.update(named_fields({record[0].substr(1)}, {record.begin() + 1, record.end()}));
    std::span<const std::string_view> rest(record);
    if (has_owner) owner_ = qualified(record[0]);
    std::string_view time_to_live;
    for (rest = rest.subspan(has_owner ? 1 : 0); !rest.empty(); rest = rest.subspan(1)) {
      if (is_digits(rest[0].substr(0, 1))) {
        time_to_live = rest[0];
      } else if (!is_among(rest[0], "IN CH HS")) {
        break;
      }
    }
    const size_t needed = rest.empty() ? 1 : rest[0] == "SOA" ? 8 : rest[0] == "MX" ? 3 : 2;
    if (rest.size() < needed) fail(Fault::Command, "This record is incomplete: {}", join(record, " "));
    add_data(rest[0], rest.subspan(1), time_to_live);
  }

  void add_data(std::string_view type, std::span<const std::string_view> data, std::string_view time_to_live) {
    if (type == "SOA") {
      zone.update({{"ORIGIN", owner_},
                   {"NETWORK", "IN"},
                   {"SOURCE", data[0]},
                   {"CONTACT", join(split(data[1], ".", 1), "@")},
                   {"SERIAL", data[2]},
                   {"REFRESH", seconds_in(data[3])},
                   {"RETRY", seconds_in(data[4])},
                   {"EXPIRE", seconds_in(data[5])},
                   {"MINTTL", seconds_in(data[6])}});
    } else if (type == "NS" || type == "MX") {
      zone.ensure(type, List())
          .as_list()
          .push_back(type == "NS" ? Value(data[0]) : Dict{{"priority", data[0]}, {"host", data[1]}});
    } else {
      const Value target = data[0] == "@" ? qualified("@") : join(data, " ");
      const bool shows_time = !time_to_live.empty() && is_among(type, "A AAAA");
      zone.ensure(type, Dict())
          .as_dict()
          .set(owner_, shows_time ? Dict{{"TARGET", target}, {"TTL", time_to_live}} : target);
    }
  }

  std::string owner_;
};

Value parse_zone(Context&, const Args& args) {
  return ZoneReader(args.flag("zonefile") ? host::read_file(args.text("zonefile")) : args.text("zone")).zone;
}

constexpr Param kHostsFile{"hostsfile='/etc/hosts'", "The file."};
constexpr Param kEntries{"entries=None", "Names, with commas between them."};
constexpr Param kHost{"host", "The name to look up."};
constexpr Param kDomain{"domain", "The domain."};
constexpr Param kServer{"nameserver=None", "The server to ask, if not the system's."};

constexpr Param kResolve{"resolve=True", "Give their addresses instead of their names."};
constexpr Param kOfHost[] = {kHost, kServer};
constexpr Param kOfAddress[] = {{"host", "The address."}, kServer};
constexpr Param kOfNameServers[] = {kDomain, kResolve, kServer};
constexpr Param kOfMailServers[] = {kDomain, {"resolve=False", kResolve.doc}, kServer};
constexpr Param kOfSenders[] = {kDomain, {"record='SPF'", "The type of record to try first."}, kServer};

constexpr FunctionDef kFunctions[] = {
    {"dig.A", "A name's IPv4 addresses.", {}, dig_addresses<4>, kOfHost, without_dig},
    {"dig.AAAA", "A name's IPv6 addresses.", {}, dig_addresses<6>, kOfHost, without_dig},
    {"dig.CNAME", "The name that an alias stands for, or ''.", {}, canonical_name, kOfHost, without_dig},
    {"dig.PTR", "The names of an address.", {}, names_of_address, kOfAddress, without_dig},
    {"dig.TXT",
     "A name's text records.",
     {},
     [](Context&, const Args& args) -> Value { return records(args, args["host"], "TXT"); },
     kOfHost,
     without_dig},
    {"dig.NS", "A domain's name servers.", {}, name_servers, kOfNameServers, without_dig},
    {"dig.MX", "A domain's mail servers, each with its preference.", {}, mail_servers, kOfMailServers, without_dig},
    {"dig.SPF", "The networks that may send a domain's mail.", {}, permitted_senders, kOfSenders, without_dig},
    {"dig.a", "The same as dig.A.", {}, dig_addresses<4>, kOfHost, without_dig},
    {"dig.aaaa", "The same as dig.AAAA.", {}, dig_addresses<6>, kOfHost, without_dig},
    {"dig.cname", "The same as dig.CNAME.", {}, canonical_name, kOfHost, without_dig},
    {"dig.ptr", "The same as dig.PTR.", {}, names_of_address, kOfAddress, without_dig},
    {"dig.ns", "The same as dig.NS.", {}, name_servers, kOfNameServers, without_dig},
    {"dig.mx", "The same as dig.MX.", {}, mail_servers, kOfMailServers, without_dig},
    {"dig.spf", "The same as dig.SPF.", {}, permitted_senders, kOfSenders, without_dig},
    {"dnsutil.NS", "The same as dig.NS.", {}, name_servers, kOfNameServers},
    {"dnsutil.MX", "The same as dig.MX.", {}, mail_servers, kOfMailServers},
    {"dnsutil.SPF", "The same as dig.SPF.", {}, permitted_senders, kOfSenders},
    {"dnsutil.parse_hosts",
     "The names in a hosts file, by address.",
     {kHostsFile, {"hosts=None", "Its text, in place of the file."}},
     [](Context&, const Args& args) -> Value {
       return names_by_address(args.flag("hosts") ? args.text("hosts") : host::read_file(args.text("hostsfile")));
     }},
    {"dnsutil.hosts_append",
     "Add a line for the names that an address lacks.",
     {kHostsFile, {"ip_addr=None", "The address."}, kEntries},
     append_hosts},
    {"dnsutil.hosts_remove", "Take names out of a hosts file.", {kHostsFile, kEntries}, remove_hosts},
    {"dnsutil.parse_zone",
     "The records of a zone file, by type.",
     {{"zonefile=None", "The file."}, {"zone=None", "Its text, in place of the file."}},
     parse_zone},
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
