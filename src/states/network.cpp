// The network states.
#include "host/network.h"

#include <algorithm>

#include "base/diff.h"
#include "base/regex.h"
#include "func/registry.h"
#include "host/files.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

// One of the things that the ip module reads and builds, as it is and as it should be.
class Configuration {
 public:
  // `kind` completes the names ip.get_ and ip.build_. The first of `arguments` is all that the reader takes.
  Configuration(Context& context, std::string_view kind, List arguments, Dict settings)
      : context_(context),
        builder_(fmt::format("ip.build_{}", kind)),
        arguments_(std::move(arguments)),
        settings_(std::move(settings)) {
    before_ =
        to_strings(context.call(fmt::format("ip.get_{}", kind), arguments_.empty() ? List() : List(1, arguments_[0])));
    after_ = to_strings(build(true));
  }

  bool changes() const { return before_ != after_; }
  bool is_new() const { return before_.empty(); }
  void write() const { build(false); }

  std::string diff() const {
    Strings lines = unified_diff({before_.begin(), before_.end()}, {after_.begin(), after_.end()});
    for (std::string& line : lines) line = Regex("(wpa-psk ).*").substitute(trim_right(line, "\n"), "\\1<hidden>").text;
    return join(lines, "\n");
  }

  // "<subject> set to be added."
  Outcome preview(const std::string& subject) const {
    return is_new() ? would("{} set to be added.", subject) : would("{} set to be updated:\n{}", subject, diff());
  }

 private:
  Value build(bool is_test) const {
    Dict keywords = settings_;
    keywords.set("test", is_test);
    return context_.call(builder_, arguments_, keywords);
  }

  Context& context_;
  std::string builder_;
  List arguments_;
  Dict settings_;
  Strings before_, after_;
};

// An alias such as eth0:1 is up if it has its address.
bool is_up(const std::string& name) {
  return std::ranges::any_of(host::interfaces(), [&](const host::Interface& interface) {
    return interface.name == name ? interface.up
                                  : std::ranges::count(interface.addresses, name, &host::InterfaceAddress::label) > 0;
  });
}

// One run of network.managed.
class Interface {
 public:
  Interface(Context& context, const Args& args)
      : context_(context),
        args_(args),
        type_(args.text("type")),
        name_(type_ == "source" ? type_ : args.text("name")),
        own_(context, "interface", {name_, type_, args["enabled"]}, settings()) {
    if (type_ == "bond" && context.has_function("ip.get_bond"))
      bond_.emplace(context, "bond", List(1, name_), settings());
  }

  Outcome preview() const {
    if (bond_ && bond_->changes()) return bond_->preview(fmt::format("Bond interface {} is", name_));
    if (own_.changes()) return own_.preview(fmt::format("Interface {} is", args_["name"]));
    if (!controls_link() || is_up(name_) == args_.flag("enabled")) return up_to_date();
    return would("Interface {} is set to be {}.", name_, args_.flag("enabled") ? "brought up" : "taken down");
  }

  Outcome apply() const {
    Outcome outcome = up_to_date();
    Dict& changes = outcome.changes.as_dict();
    const auto write = [&](const Configuration& part, std::string_view key, std::string_view subject,
                           const std::string& if_new) {
      part.write();
      if (!part.changes()) return;
      outcome.comment = fmt::format("{} {} {}.", subject, args_["name"], part.is_new() ? "added" : "updated");
      changes.set(key, part.is_new() ? if_new : part.diff());
    };
    write(own_, "interface", "Interface", "Added network interface.");
    if (bond_) write(*bond_, "bond", "Bond interface", fmt::format("Added bond {}.", name_));
    try {
      if (is_range() && !changes.empty()) context_.call("ip.apply_network_settings");
      if (controls_link()) switch_link(changes);
    } catch (const Error& error) {
      return failed("{}", error.message()).with_changes(changes);
    }
    if (changes.contains("status")) context_.call("saltutil.refresh_grains");
    return outcome;
  }

 private:
  Dict settings() const {
    Dict all = args_.extra();
    if (args_.given("provider")) all.set("provider", args_["provider"]);
    // The ip module would take it for an IP address.
    if (const std::optional<Value> address = all.take("addr")) all.ensure("hwaddr", *address);
    return all;
  }

  Outcome up_to_date() const { return ok("Interface {} is up to date.", args_["name"]); }
  bool is_range() const { return contains(name_, "-range"); }
  bool controls_link() const {
    return !args_.given("noifupdown") && !is_range() && !is_among(type_, "source slave teamport");
  }

  void switch_link(Dict& changes) const {
    const bool was_up = is_up(name_), is_wanted = args_.flag("enabled");
    if (was_up != is_wanted || (was_up && !changes.empty())) {
      if (was_up) context_.call("ip.down", {name_, type_});
      if (is_wanted) context_.call("ip.up", {name_, type_});
      changes.set("status", fmt::format("Interface {} {}", name_,
                                        !is_wanted ? "down"
                                        : was_up   ? "restart to validate"
                                                   : "is up"));
    }
    if (type_ == "bond" && is_wanted) add_missing_members(changes);
  }

  void add_missing_members(Dict& changes) const {
    const std::optional<std::string> held = host::try_read_file("/sys/class/net/" + name_ + "/bonding/slaves");
    const std::string wanted = replace_all(join(to_strings(args_.extra().get("slaves")), " "), ",", " ");
    Strings added;
    for (const std::string_view member : split_words(wanted)) {
      if (!held || member == "none" || is_among(member, *held)) continue;
      added.push_back(checked_operand("slaves", member));
      // The kernel only takes one that is down.
      change_with_tool(context_, {"ip", "link", "set", "dev", added.back(), "down"});
      change_with_tool(context_, {"ip", "link", "set", "dev", added.back(), "master", name_});
    }
    if (!added.empty())
      changes.set("enslave", fmt::format("Added slaves '{}' to master '{}'", join(added, " "), name_));
  }

  Context& context_;
  const Args& args_;
  std::string type_, name_;
  Configuration own_;
  std::optional<Configuration> bond_;
};

Plan plan_managed(Context& context, const Args& args) {
  const Interface interface(context, args);
  return {[interface] { return interface.preview(); }, [interface] { return interface.apply(); }};
}

Dict keywords_of(const Args& args) {
  Dict keywords = args.keywords();
  keywords.erase("name");
  return keywords;
}

Outcome put_in_force(Context& context, const Args& args, const Configuration& configuration, Outcome success) {
  configuration.write();
  try {
    if (context.call("ip.apply_network_settings", {}, keywords_of(args)).truthy()) return success;
    return failed("The settings were written, but could not be put in force").with_changes(success.changes);
  } catch (const Error& error) {
    return failed("The settings were written, but could not be put in force: {}", error.message())
        .with_changes(success.changes);
  }
}

Plan plan_routes(Context& context, const Args& args) {
  const Configuration routes(context, "routes", {args["name"]}, keywords_of(args));
  const std::string subject = fmt::format("Interface {} routes", args["name"]);
  if (!routes.changes()) return ok("{} are up to date.", subject);
  return {routes.preview(subject + " are"), [=, &context, &args] {
            const std::string change =
                routes.is_new() ? fmt::format("Added interface {} routes.", args["name"]) : routes.diff();
            return put_in_force(
                context, args, routes,
                ok("{} {}.", subject, routes.is_new() ? "added" : "updated").with_change("network_routes", change));
          }};
}

Plan plan_system(Context& context, const Args& args) {
  const Configuration system(context, "network_settings", {}, keywords_of(args));
  const auto settled = [] { return ok("Global network settings are up to date."); };
  if (!system.changes()) return settled();
  return {system.preview("Global network settings are"), [=, &context, &args] {
            const std::string change = system.is_new() ? "Added global network settings." : system.diff();
            return put_in_force(context, args, system, settled().with_change("network_settings", change));
          }};
}

std::optional<std::string> without_ip(Context& context) {
  if (context.has_function("ip.get_interface")) return std::nullopt;
  return "ip module could not be loaded";
}

constexpr Param kInterface{"name", "The interface."};
constexpr Param kRequireReboot{"require_reboot=False", "Leave it to the next boot, instead of restarting the network."};

constexpr StateDef kStates[] = {
    {"network.managed",
     "Configure an interface with ifupdown, netplan, ifcfg files or NetworkManager, and restart it if that changes "
     "anything.",
     {kInterface,
      {"enabled=True", "Whether it is up, now and at boot."},
      {"**kwargs",
       "Its settings, such as proto, ipaddr, netmask, gateway, dns, mtu, ipv6proto, ipv6ipaddr, slaves, mode or ports. "
       "One that has no effect on this machine is logged."},
      {"type='eth'",
       "eth, bond, slave, bridge or vlan. Also alias, pppoe and source with ifupdown, and alias, team, teamport, ipip "
       "and ib with ifcfg files."},
      {"provider=None", "For PPP, the name of the peer."},
      {"noifupdown=None", "If given, the interface is neither brought up nor taken down."}},
     plan_managed,
     nullptr,
     {},
     without_ip},
    {"network.routes",
     "Configure the static routes of an interface.",
     {kInterface,
      {"routes", "A list of mappings with ipaddr, and perhaps netmask, gateway, metric and name."},
      kRequireReboot},
     plan_routes,
     nullptr,
     {},
     without_ip},
    {"network.system",
     "Configure what is for the whole machine.",
     {{"name", "Only used in the result."},
      {"**kwargs",
       "With ifcfg files: gateway, gatewaydev, nisdomain, nozeroconf and the other variables of "
       "/etc/sysconfig/network."},
      {"enabled=None", "Whether the network starts at boot."},
      {"hostname=None", "The machine's name. With ifupdown, its domain goes to /etc/resolv.conf."},
      {"search=None", "With ifupdown, the domains to search."},
      {"apply_hostname=False", "Also rename the running machine."},
      {"retain_settings=False", "With ifcfg files, keep the variables that are not given."},
      kRequireReboot},
     plan_system,
     nullptr,
     {},
     without_ip},
};

}  // namespace

void add_network_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
