// The firewalld states. They change the saved configuration, and then put it in force.
#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>

#include "base/shell.h"
#include "func/registry.h"
#include "modules/system_tool.h"
#include "output/output.h"
#include "value/order.h"

namespace brine {
namespace {

// Whether an item that firewalld holds makes a wanted one needless. Each pair of equals covers each other.
using Covers = bool (*)(const std::string& held, const std::string& wanted);

bool is_same(const std::string& held, const std::string& wanted) { return held == wanted; }

// "8000-8010/tcp", or "http/tcp".
std::pair<int64_t, int64_t> port_range(std::string_view port) {
  const std::string ports(partition(port, "/").before);
  const Partition ends = partition(ports, "-");
  // Each look-up of a name reads /etc/services.
  const bool is_numeric = is_digits(ends.before) && (!ends.found || is_digits(ends.after));
  if (const servent* service = is_numeric ? nullptr : getservbyname(ports.c_str(), nullptr))
    return {ntohs(service->s_port), ntohs(service->s_port)};
  return {parse_int(ends.before).value_or(-1), parse_int(ends.found ? ends.after : ends.before).value_or(-1)};
}

bool covers_port(const std::string& held, const std::string& wanted) {
  const auto outer = port_range(held), inner = port_range(wanted);
  return partition(held, "/").after == partition(wanted, "/").after && outer.first <= inner.first &&
         inner.second <= outer.second;
}

// firewalld lists a rich rule with its own quoting and order. Each word is put with the element that it belongs to.
Strings parts_of_rule(const std::string& rule) {
  Strings parts;
  std::string element;
  for (const std::string& word : shell::split(rule)) {
    const bool is_of_rule = word.starts_with("family=") || word.starts_with("priority=");
    if (!contains(word, "=") && !is_among(word, "not NOT limit")) element = word;
    parts.push_back(fmt::format("{} {}", is_of_rule ? "rule" : element, word == "NOT" ? "not" : word));
  }
  std::ranges::sort(parts);
  return parts;
}

bool is_same_rule(const std::string& held, const std::string& wanted) {
  return parts_of_rule(held) == parts_of_rule(wanted);
}

struct Difference {
  Strings added, removed, result;

  Difference(const Strings& held, const Strings& wanted, bool prunes, Covers covers) {
    for (const std::string& item : held) {
      const auto is_equal = [&](const std::string& other) { return covers(item, other) && covers(other, item); };
      (prunes && !std::ranges::any_of(wanted, is_equal) ? removed : result).push_back(item);
    }
    for (const std::string& item : wanted) {
      if (std::ranges::any_of(result, [&](const std::string& other) { return covers(other, item); })) continue;
      added.push_back(item);
      result.push_back(item);
    }
    if (prunes) result = wanted;
  }
};

// The calls that are needed, and what they change.
class Work {
 public:
  explicit Work(Context& context) : context_(context) {}

  Value ask(std::string_view function, List arguments = {}) const {
    return context_.call(fmt::format("firewalld.{}", function), std::move(arguments));
  }
  void add(std::string_view function, Dict keywords) { calls_.emplace_back(function, std::move(keywords)); }
  void note(const Value& key, const Value& before, const Value& after) {
    changes.set(key, Dict{{"old", before}, {"new", after}});
  }

  Plan plan(const Value& name, Outcome preview) const {
    if (calls_.empty()) return ok("'{}' is already in the desired state.", name);
    return {std::move(preview), [work = *this, name] {
              try {
                for (const auto& [function, keywords] : work.calls_) {
                  work.context_.call(fmt::format("firewalld.{}", function), {}, keywords);
                }
                work.ask("reload_rules");
              } catch (const Error& error) {
                return failed("Error: {}", error.message());
              }
              return ok("'{}' was configured.", name).with_changes(work.changes);
            }};
  }

  Dict changes;

 private:
  Context& context_;
  std::vector<std::pair<std::string_view, Dict>> calls_;
};

// One of the lists that a zone has.
struct Aspect {
  std::string_view parameter, change_key, setting, add, remove, keyword;
  Covers covers = is_same;
};
constexpr Aspect kAspects[] = {
    {"block_icmp", "icmp_types", "icmp-blocks", "block_icmp", "allow_icmp", "icmp"},
    {"ports", "ports", "ports", "add_port", "remove_port", "port", covers_port},
    {"port_fwd", "port_fwd", "forward-ports", "add_port_fwd", "remove_port_fwd", ""},
    {"services", "services", "services", "add_service", "remove_service", "service"},
    {"interfaces", "interfaces", "interfaces", "add_interface", "remove_interface", "interface"},
    {"sources", "sources", "sources", "add_source", "remove_source", "source"},
    {"rich_rules", "rich_rules", "rich rules", "add_rich_rule", "remove_rich_rule", "rule", is_same_rule},
};

// "port=22:proto=tcp:toport=2222:toaddr=" as a state spells it: "22:2222:tcp".
std::string forwarding_from_listing(std::string_view listed) {
  Views fields = split(listed, ":", 3);
  fields.resize(4);
  for (std::string_view& field : fields) field = partition(field, "=").after;
  return fmt::format("{}:{}:{}{}{}", fields[0], fields[2], fields[1], fields[3].empty() ? "" : ":", fields[3]);
}

Dict forwarding_fields(const Views& names, std::string_view forwarding) {
  Views fields = split(forwarding, ":", 3);
  if (fields.size() < 3)
    Args::reject("port_fwd", fmt::format("'{}' is not PORT:TO_PORT:PROTOCOL[:ADDRESS]", forwarding));
  fields.resize(4);
  return named_fields(names, fields);
}

Strings items_held(const Aspect& aspect, const Dict& settings) {
  Strings items;
  for (const std::string& line : to_strings(settings.get(aspect.setting))) {
    for (const std::string_view item : aspect.keyword == "rule" ? split_lines(line) : split_words(line)) {
      items.push_back(aspect.keyword.empty() ? forwarding_from_listing(item) : std::string(item));
    }
  }
  return items;
}

void plan_aspect(Work& work, const Args& args, const Aspect& aspect, const Dict& settings) {
  const bool is_forwarding = aspect.keyword.empty();
  const Strings held = items_held(aspect, settings);
  Strings wanted = to_strings(args[aspect.parameter]);
  for (std::string& item : wanted) item = std::string(trim_right(trim(item), is_forwarding ? ":" : ""));
  const Difference difference(held, wanted, args.flag(fmt::format("prune_{}", aspect.parameter)), aspect.covers);
  if (difference.added.empty() && difference.removed.empty()) return;
  const auto add_calls = [&](std::string_view function, const Strings& items) {
    for (const std::string& item : items) {
      Dict keywords =
          is_forwarding ? forwarding_fields({"src", "dest", "proto", "dstaddr"}, item) : Dict{{aspect.keyword, item}};
      keywords.set("zone", args["name"]);
      work.add(function, keywords);
    }
  };
  const auto shown = [&](const Strings& items) {
    List values(items.begin(), items.end());
    for (Value& value : values) {
      if (!is_forwarding) break;
      value = forwarding_fields({"Source port", "Destination port", "Protocol", "Destination address"}, value.as_str());
    }
    return values;
  };
  add_calls(aspect.remove, difference.removed);
  add_calls(aspect.add, difference.added);
  work.note(aspect.change_key, shown(held), shown(difference.result));
}

// Each run of firewall-cmd takes a fifth of a second, so all of a zone is read in one.
Dict settings_of_zone(Work& work, const Value& zone) {
  try {
    return work.ask("list_all", {zone}).as_dict().begin()->value.as_dict();
  } catch (const Error& error) {
    if (!contains(error.message(), "INVALID_ZONE")) throw;
  }
  work.add("new_zone", {{"zone", zone}});
  work.note(zone, work.ask("get_zones"), zone);
  return {};
}

Plan plan_zone(Context& context, const Args& args) {
  Work work(context);
  const Value zone = args.text("name");
  const Dict settings = settings_of_zone(work, zone);
  if (const Value current = args.flag("default") ? work.ask("default_zone") : zone; current != zone) {
    work.add("set_default_zone", {{"zone", zone}});
    work.note("default", current, zone);
  }
  const bool masquerades = to_strings(settings.get("masquerade")) == Strings{"yes"};
  if (!args["masquerade"].is_none() && args.flag("masquerade") != masquerades) {
    work.add(masquerades ? "remove_masquerade" : "add_masquerade", {{"zone", zone}});
    work.note("masquerade", masquerades,
              fmt::format("Masquerading successfully {}.", masquerades ? "disabled" : "set"));
  }
  for (const Aspect& aspect : kAspects) plan_aspect(work, args, aspect, settings);
  const std::string changes = output::format("nested", {work.changes, Dict{{"color", false}}});
  return work.plan(zone, would("Configuration for '{}' will change:\n{}", zone, changes));
}

Plan plan_service(Context& context, const Args& args) {
  struct Part {
    std::string_view parameter, keyword, get, add, remove;
    Covers covers;
  };
  constexpr Part kParts[] = {
      {"ports", "port", "get_service_ports", "add_service_port", "remove_service_port", covers_port},
      {"protocols", "protocol", "get_service_protocols", "add_service_protocol", "remove_service_protocol", is_same}};
  Work work(context);
  const Value name = args.text("name");
  const bool exists = std::ranges::count(listify(work.ask("get_services")), name) > 0;
  if (!exists) work.add("new_service", {{"name", name}, {"restart", false}});
  for (const Part& part : kParts) {
    const Strings held = exists ? to_strings(work.ask(part.get, {name})) : Strings();
    const Difference difference(held, to_strings(args[part.parameter]), true, part.covers);
    for (const std::string& item : difference.removed) work.add(part.remove, {{"service", name}, {part.keyword, item}});
    for (const std::string& item : difference.added) work.add(part.add, {{"service", name}, {part.keyword, item}});
    if (difference.added.empty() && difference.removed.empty()) continue;
    work.note(part.parameter, Value::list_of(held), Value::list_of(difference.result));
  }
  return work.plan(name, would("Configuration for '{}' will change.", name).with_changes(work.changes));
}

// Most often, the daemon is not running.
template <Plan (*kPlanner)(Context&, const Args&)>
Plan reporting_errors(Context& context, const Args& args) {
  try {
    return kPlanner(context, args);
  } catch (const Error& error) {
    if (error.fault() != Fault::Command) throw;
    return failed("Error: {}", error.message());
  }
}

constexpr StateDef kStates[] = {
    {"firewalld.present",
     "Make a zone, and give it settings.",
     {{"name", "The zone."},
      {"block_icmp=None", "ICMP types to block."},
      {"prune_block_icmp=False", "Allow all others."},
      {"default=None", "Make it the default zone."},
      {"masquerade=None", "Whether it masquerades."},
      {"ports=None", "Ports to open, such as 443/tcp."},
      {"prune_ports=False", "Close all others."},
      {"port_fwd=None", "Ports to forward, each as PORT:TO_PORT:PROTOCOL[:ADDRESS]."},
      {"prune_port_fwd=False", "Forward no others."},
      {"services=None", "Services to allow."},
      {"prune_services=False", "Allow no others."},
      {"interfaces=None", "Interfaces to put in it."},
      {"prune_interfaces=False", "Take all others out."},
      {"sources=None", "Addresses and networks to put in it."},
      {"prune_sources=False", "Take all others out."},
      {"rich_rules=None", "Rules in firewalld's rich language."},
      {"prune_rich_rules=False", "Remove all others."}},
     reporting_errors<plan_zone>,
     nullptr,
     {},
     needs<"firewall-cmd">},
    {"firewalld.service",
     "Define a service.",
     {{"name", "The service."}, {"ports=None", "All of its ports."}, {"protocols=None", "All of its protocols."}},
     reporting_errors<plan_service>,
     nullptr,
     {},
     needs<"firewall-cmd">},
};

}  // namespace

void add_firewalld_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
