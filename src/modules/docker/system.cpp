// The docker module's networks and volumes, and the daemon as a whole.
#include "base/regex.h"
#include "modules/arguments.h"
#include "modules/docker/settings.h"
#include "value/order.h"

namespace brine::docker {
namespace {

Value version(Context& context, const Args&) {
  Dict facts = Engine(context).get("/version").as_dict();
  for (const std::string key : {"Version", "ApiVersion"}) {
    const std::string text = Regex(R"([^\d.].*)").substitute(str(facts.get(key)), "").text;
    List numbers;
    for (const std::string_view part : split(text, ".")) numbers.emplace_back(parse_int(part));
    facts.set(key + "Info", Value::tuple(std::move(numbers)));
  }
  return facts;
}

Value inspect(Context& context, const Args& args) {
  const Value& name = args["name"];
  for (const std::string& path : {route("containers", name, "json"), route("images", name, "json"),
                                  route("volumes", name), route("networks", name)}) {
    if (Value found = Engine(context).find(path); !found.is_none()) return found;
  }
  fail_for("name", fmt::format("Error 404: No such image/container/volume/network: {}", name));
}

Value prune(Context& context, const Args& args) {
  Dict filters = user_keywords(args.extra()), results;
  for (auto& [name, values] : filters) values = values.is_str() ? Value::list_of(comma_list(values)) : values;
  const Strings kinds = {"containers", "images", "networks", "build", "volumes"};
  bool is_choosy = false;
  for (const std::string& kind : kinds) is_choosy |= args.flag(kind);
  const bool is_general = args["system"].is_none() ? !is_choosy : args.flag("system");
  for (const std::string& kind : kinds) {
    if (args.flag(kind) || (is_general && kind != "volumes")) {
      results.set(kind, Engine(context).post(fmt::format("/{}/prune", kind), {{"filters", encode_filters(filters)}}));
    }
  }
  return results;
}

Value inspect_network(Context& context, const Args& args) { return Engine(context).get(route("networks", args.at(0))); }

Value networks(Context& context, const Args& args) {
  const Engine engine(context);
  Dict filters;
  if (args.flag("names")) filters.set("name", Value::list_of(comma_list(args["names"])));
  if (args.flag("ids")) filters.set("id", Value::list_of(comma_list(args["ids"])));
  // The list leaves out the containers.
  List found = listify(engine.get("/networks", {{"filters", encode_filters(filters)}}));
  for (const Value& network : found)
    network.as_dict().update(entries(engine.find(route("networks", field(network, "Id")))));
  return found;
}

Dict members(Context& context, const Args& args) {
  Dict by_name;
  for (const auto& [id, member] : entries(field(inspect_network(context, args), "Containers"))) {
    member.as_dict().set("Id", id);
    by_name.set(member.as_dict().take("Name").value_or(id), member);
  }
  return by_name;
}

Value disconnect(Context& context, const Value& container, const Value& network) {
  Engine(context).post(route("networks", network, "disconnect"), {}, Dict{{"Container", str(container)}});
  return true;
}

Value disconnect_all(Context& context, const Args& args) {
  List names = members(context, args).keys();
  for (const Value& name : names) disconnect(context, name, args["network_id"]);
  return names;
}

Value connect(Context& context, const Args& args) {
  Engine(context).post(
      route("networks", args["net_id"], "connect"), {},
      Dict{{"Container", args.text("container")}, {"EndpointConfig", endpoint_definition(args.extra())}});
  return true;
}

Value compare_networks(Context& context, const Args& args) {
  const auto inspected = [&](const Value& given) {
    return given.is_dict() ? given : Engine(context).get(route("networks", given));
  };
  Dict differences = network_differences(inspected(args["first"]), inspected(args["second"]));
  for (const std::string& key : comma_list(args["ignore"])) differences.erase(trim(key));
  return differences;
}

Value create_volume(Context& context, const Args& args) {
  Dict options;
  for (const auto& [name, value] : variables_in(args["driver_opts"])) options.set(name, value);
  return Engine(context).post("/volumes/create", {},
                              Dict{{"Name", args.text("name")},
                                   {"Driver", args.optional_text("driver").value_or("local")},
                                   {"DriverOpts", options}});
}

// The function docker.remove_KIND.
Value remove_one(Context& context, const Args& args) {
  Engine(context).remove(route(fmt::format("{}s", partition(args.function(), "_").after), args.at(0)));
  return true;
}

constexpr Param kNetwork{"network_id", "The network's name or id."};
constexpr Param kContainer{"container", "The container."};
constexpr Param kVolume{"name", "The volume."};

constexpr FunctionDef kFunctions[] = {
    {"docker.version", "The daemon's versions.", {}, version},
    {"docker.info",
     "The daemon's report on itself.",
     {},
     [](Context& context, const Args&) { return Engine(context).get("/info"); }},
    {"docker.inspect",
     "All that the daemon knows of a container, image, volume or network.",
     {{"name", "Its name or id."}},
     inspect},
    {"docker.prune",
     "Remove what is not in use.",
     {{"containers=False", "Stopped containers."},
      {"networks=False", "Networks."},
      {"images=False", "Untagged images."},
      {"build=False", "The cache of builds."},
      {"volumes=False", "Volumes."},
      {"system=None", "All but volumes. This is the default if nothing is chosen."},
      {"**filters", "The API's filters, such as until."}},
     prune},
    {"docker.networks", "The networks.", {{"names=None", "Only these."}, {"ids=None", "Only these."}}, networks},
    {"docker.inspect_network", "All that the daemon knows of a network.", {kNetwork}, inspect_network},
    {"docker.create_network",
     "Create a network.",
     {{"name", "Its name."}, kSkipTranslate, kIgnoreCollisions, kValidate, kClientTimeout, kNetworkSettings},
     [](Context& context, const Args& args) {
       return Engine(context).post("/networks/create", {}, network_definition(args));
     }},
    {"docker.remove_network", "Remove a network.", {kNetwork}, remove_one},
    {"docker.compare_networks",
     "The settings in which two networks differ.",
     {{"first", "A network."},
      {"second", "Another."},
      {"ignore='Name,Id,Created,Containers,Status'", "Settings to leave out."}},
     compare_networks},
    {"docker.connected",
     "The running containers in a network.",
     {{"name", kNetwork.doc}, {"verbose=False", "Add their addresses."}},
     [](Context& context, const Args& args) {
       return args.flag("verbose") ? Value(members(context, args)) : members(context, args).keys();
     }},
    {"docker.connect_container_to_network",
     "Put a container in a network.",
     {kContainer,
      {"net_id", kNetwork.doc},
      {"**kwargs", "aliases, links, ipv4_address, ipv6_address, link_local_ips, mac_address and driver_opt."}},
     connect},
    {"docker.disconnect_container_from_network",
     "Take a container out of a network.",
     {kContainer, kNetwork},
     [](Context& context, const Args& args) { return disconnect(context, args["container"], args["network_id"]); }},
    {"docker.disconnect_all_containers_from_network",
     "Take all out, and return their names.",
     {kNetwork},
     disconnect_all},
    {"docker.volumes",
     "The volumes.",
     {{"filters=None", "The API's filters."}},
     [](Context& context, const Args& args) {
       return Engine(context).get("/volumes", {{"filters", encode_filters(args["filters"])}});
     }},
    {"docker.inspect_volume",
     "All that the daemon knows of a volume.",
     {kVolume},
     [](Context& context, const Args& args) { return Engine(context).get(route("volumes", args["name"])); }},
    {"docker.create_volume",
     "Create a volume.",
     {kVolume, {"driver=None", "By default, local."}, {"driver_opts=None", "The driver's options."}},
     create_volume},
    {"docker.remove_volume", "Remove a volume and its data.", {kVolume}, remove_one},
};

}  // namespace

void add_system_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::docker
