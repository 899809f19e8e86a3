// The firewalld execution module, which drives firewall-cmd.
#include "func/registry.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

// The command for a function that takes `permanent`, and perhaps `zone`.
Strings scoped(const Args& args, const std::string& option) {
  Strings argv = {"firewall-cmd", option};
  if (args.given("zone") && args.flag("zone")) argv.push_back("--zone=" + args.text("zone"));
  if (args.flag("permanent")) argv.emplace_back("--permanent");
  return argv;
}

Strings for_service(const Args& args, const std::string& option) {
  return {"firewall-cmd", "--permanent", "--service=" + args.text("service"), option};
}

Value list_of_words(std::string_view text) { return Value::list_of(split_words(text)); }

template <FixedText kOption>
Value plain(Context&, const Args&) {
  return read_tool({"firewall-cmd", kOption.str()});
}

template <FixedText kOption>
Value list_words(Context&, const Args& args) {
  return list_of_words(read_tool(scoped(args, kOption.str())));
}

template <FixedText kOption>
Value switch_in_zone(Context& context, const Args& args) {
  return change_with_tool(context, scoped(args, kOption.str()));
}

template <FixedText kOption, FixedText kParameter>
Value change_zone(Context& context, const Args& args) {
  return change_with_tool(context, scoped(args, kOption.str() + "=" + args.text(kParameter.str())));
}

template <FixedText kOption>
Value list_of_service(Context&, const Args& args) {
  return list_of_words(read_tool(for_service(args, kOption.str())));
}

template <FixedText kOption, FixedText kParameter>
Value change_service(Context& context, const Args& args) {
  return change_with_tool(context, for_service(args, kOption.str() + "=" + args.text(kParameter.str())));
}

template <FixedText kOption, FixedText kParameter>
Value define(Context& context, const Args& args) {
  const std::string output =
      change_with_tool(context, {"firewall-cmd", "--permanent", kOption.str() + "=" + args.text(kParameter.str())});
  return args.flag("restart") ? change_with_tool(context, {"firewall-cmd", "--reload"}) : output;
}

// Each zone's name is followed by indented settings, and some of those by items on lines of their own.
template <FixedText kOption>
Value describe_zones(Context&, const Args& args) {
  const std::string listing = read_tool(scoped(args, kOption.str()));
  Dict zones;
  Value zone = Dict(), items = List();
  for (const std::string_view line : split_lines(listing)) {
    if (trim(line).empty()) continue;
    if (line.starts_with('\t')) {
      items.as_list().emplace_back(trim(line));
    } else if (line.starts_with(' ')) {
      const Partition setting = partition(line, ":");
      items = zone.as_dict().ensure(trim(setting.before), List(1, trim(setting.after)));
    } else {
      zone = zones.ensure(trim(line), Dict());
    }
  }
  return zones;
}

Value is_masquerading(Context&, const Args& args) {
  const host::Finished done = ask_tool({scoped(args, "--query-masquerade")});
  if (done.out != "yes" && done.out != "no") fail(Fault::Command, "firewall-cmd failed: {}", complaint(done));
  return done.out == "yes";
}

void masquerade_if_asked(Context& context, const Args& args) {
  if (args.flag("force_masquerade")) change_with_tool(context, scoped(args, "--add-masquerade"));
}

Value add_port(Context& context, const Args& args) {
  masquerade_if_asked(context, args);
  return change_zone<"--add-port", "port">(context, args);
}

Value change_forwarding(Context& context, const Args& args, std::string_view verb) {
  return change_with_tool(
      context, scoped(args, fmt::format("--{}-forward-port=port={}:proto={}:toport={}:toaddr={}", verb, args["src"],
                                        args["proto"], args["dest"], args["dstaddr"])));
}

Value list_forwardings(Context&, const Args& args) {
  List all;
  const std::string listing = read_tool(scoped(args, "--list-forward-ports"));
  for (const std::string_view line : split_words(listing)) {
    Views fields = split(line, ":", 3);
    for (std::string_view& field : fields) field = partition(field, "=").after;
    all.emplace_back(named_fields({"Source port", "Protocol", "Destination port", "Destination address"}, fields));
  }
  return all;
}

constexpr Param kZone{"zone", "The zone."};
constexpr Param kAnyZone{"zone=None", "The zone. By default, the default one."};
constexpr Param kPermanent{"permanent=True", "The saved configuration, rather than the one in force."};
constexpr Param kRestart{"restart=True", "Reload afterwards."};
constexpr Param kService{"service", "The service."};
constexpr Param kPort{"port", "Such as 443/tcp or 8000-8010/udp."};
constexpr Param kMasquerade{"force_masquerade=False", "Also turn masquerading on."};

constexpr Param kOnAll[] = {kPermanent};
constexpr Param kOnZone[] = {kZone, kPermanent};
constexpr Param kOnAnyZone[] = {kAnyZone, kPermanent};
constexpr Param kOnZoneService[] = {kService, kAnyZone, kPermanent};
constexpr Param kOnIcmp[] = {kZone, {"icmp", "The ICMP type, such as echo-reply."}, kPermanent};
constexpr Param kOnInterface[] = {kZone, {"interface", "The interface."}, kPermanent};
constexpr Param kOnSource[] = {kZone, {"source", "An address, a network, a MAC address or ipset:NAME."}, kPermanent};
constexpr Param kOnRule[] = {kZone, {"rule", "In firewalld's rich language."}, kPermanent};
constexpr Param kOnServicePort[] = {kService, kPort};
constexpr Param kOnServiceProtocol[] = {kService, {"protocol", "Such as igmp."}};
constexpr Param kDefiningZone[] = {kZone, kRestart};
constexpr Param kDefiningService[] = {{"name", kService.doc}, kRestart};
constexpr Param kOnPort[] = {kZone, kPort, kPermanent, kMasquerade};
constexpr Param kOnForwarding[] = {kZone,
                                   {"src", "The port that packets arrive at."},
                                   {"dest", "The port to send them to."},
                                   {"proto='tcp'", "The protocol."},
                                   {"dstaddr=''", "The machine to send them to. By default, this one."},
                                   kPermanent,
                                   kMasquerade};

constexpr FunctionDef record(std::string_view name, std::string_view doc, Value (*run)(Context&, const Args&),
                             std::span<const Param> params = {}) {
  return {name, doc, {}, run, params, needs<"firewall-cmd">};
}

constexpr FunctionDef kFunctions[] = {
    record("firewalld.version", "The version of firewalld.", plain<"--version">),
    record("firewalld.reload_rules", "Put the saved configuration in force.", plain<"--reload">),
    record("firewalld.make_permanent", "Save the configuration that is in force.", plain<"--runtime-to-permanent">),
    record("firewalld.default_zone", "The default zone.", plain<"--get-default-zone">),
    record(
        "firewalld.set_default_zone", "Choose the default zone.",
        [](Context& context, const Args& args) -> Value {
          return change_with_tool(context, {"firewall-cmd", "--set-default-zone=" + args.text("zone")});
        },
        std::span(kOnZone).first(1)),
    record("firewalld.get_zones", "The names of the zones.", list_words<"--get-zones">, kOnAll),
    record("firewalld.get_services", "The names of the services.", list_words<"--get-services">, kOnAll),
    record("firewalld.get_icmp_types", "The names of the ICMP types.", list_words<"--get-icmptypes">, kOnAll),
    record("firewalld.list_zones", "The settings of every zone.", describe_zones<"--list-all-zones">, kOnAll),
    record("firewalld.list_all", "The settings of a zone.", describe_zones<"--list-all">, kOnAnyZone),
    record("firewalld.new_zone", "Make a zone.", define<"--new-zone", "zone">, kDefiningZone),
    record("firewalld.delete_zone", "Remove a zone.", define<"--delete-zone", "zone">, kDefiningZone),
    record("firewalld.new_service", "Define a service.", define<"--new-service", "name">, kDefiningService),
    record("firewalld.delete_service", "Remove a service's definition.", define<"--delete-service", "name">,
           kDefiningService),
    record("firewalld.get_service_ports", "The ports of a service.", list_of_service<"--get-ports">,
           std::span(kOnServicePort).first(1)),
    record("firewalld.add_service_port", "Add a port to a service.", change_service<"--add-port", "port">,
           kOnServicePort),
    record("firewalld.remove_service_port", "Take a port from a service.", change_service<"--remove-port", "port">,
           kOnServicePort),
    record("firewalld.get_service_protocols", "The protocols of a service.", list_of_service<"--get-protocols">,
           std::span(kOnServicePort).first(1)),
    record("firewalld.add_service_protocol", "Add a protocol to a service.",
           change_service<"--add-protocol", "protocol">, kOnServiceProtocol),
    record("firewalld.remove_service_protocol", "Take a protocol from a service.",
           change_service<"--remove-protocol", "protocol">, kOnServiceProtocol),
    record("firewalld.list_services", "The services that a zone allows.", list_words<"--list-services">, kOnAnyZone),
    record("firewalld.add_service", "Allow a service in a zone.", change_zone<"--add-service", "service">,
           kOnZoneService),
    record("firewalld.remove_service", "Stop allowing a service.", change_zone<"--remove-service", "service">,
           kOnZoneService),
    record("firewalld.get_masquerade", "Whether a zone masquerades.", is_masquerading, kOnAnyZone),
    record("firewalld.add_masquerade", "Turn masquerading on.", switch_in_zone<"--add-masquerade">, kOnAnyZone),
    record("firewalld.remove_masquerade", "Turn masquerading off.", switch_in_zone<"--remove-masquerade">, kOnAnyZone),
    record("firewalld.list_ports", "The open ports of a zone.", list_words<"--list-ports">, kOnZone),
    record("firewalld.add_port", "Open a port.", add_port, kOnPort),
    record("firewalld.remove_port", "Close a port.", change_zone<"--remove-port", "port">, std::span(kOnPort).first(3)),
    record("firewalld.list_port_fwd", "The forwarded ports of a zone.", list_forwardings, kOnZone),
    record(
        "firewalld.add_port_fwd", "Forward a port.",
        [](Context& context, const Args& args) {
          masquerade_if_asked(context, args);
          return change_forwarding(context, args, "add");
        },
        kOnForwarding),
    record(
        "firewalld.remove_port_fwd", "Stop forwarding a port.",
        [](Context& context, const Args& args) { return change_forwarding(context, args, "remove"); },
        std::span(kOnForwarding).first(6)),
    record("firewalld.list_icmp_block", "The ICMP types that a zone blocks.", list_words<"--list-icmp-blocks">,
           kOnZone),
    record("firewalld.block_icmp", "Block an ICMP type.", change_zone<"--add-icmp-block", "icmp">, kOnIcmp),
    record("firewalld.allow_icmp", "Stop blocking an ICMP type.", change_zone<"--remove-icmp-block", "icmp">, kOnIcmp),
    record("firewalld.get_interfaces", "The interfaces of a zone.", list_words<"--list-interfaces">, kOnZone),
    record("firewalld.add_interface", "Put an interface in a zone.", change_zone<"--add-interface", "interface">,
           kOnInterface),
    record("firewalld.remove_interface", "Take an interface from a zone.",
           change_zone<"--remove-interface", "interface">, kOnInterface),
    record("firewalld.get_sources", "The sources of a zone.", list_words<"--list-sources">, kOnZone),
    record("firewalld.add_source", "Put a source in a zone.", change_zone<"--add-source", "source">, kOnSource),
    record("firewalld.remove_source", "Take a source from a zone.", change_zone<"--remove-source", "source">,
           kOnSource),
    record(
        "firewalld.get_rich_rules", "The rich rules of a zone.",
        [](Context&, const Args& args) { return lines_in(read_tool(scoped(args, "--list-rich-rules"))); }, kOnZone),
    record("firewalld.add_rich_rule", "Add a rich rule.", change_zone<"--add-rich-rule", "rule">, kOnRule),
    record("firewalld.remove_rich_rule", "Remove a rich rule.", change_zone<"--remove-rich-rule", "rule">, kOnRule),
};

}  // namespace

void add_firewalld_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
