// The docker_image, docker_network and docker_volume states.
#include "states/docker.h"

#include <algorithm>

#include "modules/arguments.h"
#include "modules/docker/settings.h"
#include "states/one_call.h"
#include "value/order.h"

namespace brine::docker {
namespace {

Value obtain_image(Context& context, const Args& args, const std::string& image, const Value& tag) {
  if (args.flag("load")) return context.call("docker.load", {args["load"], args["name"], tag});
  if (args.flag("sls")) {
    return context.call("docker.sls_build", {args["name"], tag, args["base"], args["sls"]},
                        passing(args, {"saltenv", "pillarenv", "pillar"}));
  }
  if (!args.flag("build")) return context.call("docker.pull", {image});
  Dict keywords = entries(args["kwargs"]);
  keywords.update(
      {{"path", args["build"]}, {"repository", args["name"]}, {"tag", tag}, {"dockerfile", args["dockerfile"]}});
  return context.call("docker.build", {}, keywords);
}

template <bool kIsTriggered>
Plan image_present(Context& context, const Args& args) {
  const auto sources = std::ranges::count(std::array{args.flag("build"), args.flag("load"), args.flag("sls")}, true);
  const bool is_local = sources > 0;
  if (sources > 1)
    Args::reject(args.flag("sls") ? "sls" : "load", "Only one of 'build', 'load', or 'sls' is permitted.");
  const Value tag = args["tag"].is_none() ? Value() : text_as_written(context, args, "tag");
  if (is_local && !tag.truthy())
    Args::reject("name", "The 'tag' argument is required if any one of 'build', 'load', or 'sls' is used.");
  const std::string image = args.text("name") + (tag.truthy() ? ":" + str(tag) : "");
  const Value before = field(find_image(context, image), "Id");
  if (before.truthy() && !args.flag("force") && !kIsTriggered) return ok("Image {} already present", image);
  const std::string_view done = args.flag("load") ? "loaded" : is_local ? "built" : "pulled";
  return {would("Image {} will be {}", image, done), [=, &context, &args] {
            const Value result = obtain_image(context, args, image, tag),
                        after = field(find_image(context, image), "Id");
            if (after.is_none()) return failed("Image '{}' is missing after it was {}: {}", image, done, result);
            if (after == before)
              return ok("Image '{}' was {}, but there were no changes", is_local ? args.text("name") : image, done);
            return ok("Image '{}' was {}", image, done).with_changes(result);
          }};
}

Plan image_absent(Context& context, const Args& args) {
  const Strings names = to_strings(args["images"].is_none() ? args["name"] : args["images"]);
  Strings present;
  for (const std::string& name : names) {
    const Value image = find_image(context, name);
    if (image.truthy())
      present.push_back(std::ranges::count(to_strings(field(image, "RepoTags")), name + ":latest") ? name + ":latest"
                                                                                                   : name);
  }
  if (present.empty())
    return names.size() == 1 ? ok("Image {} is not present", names[0]) : ok("All specified images are not present");
  const auto comment = [present](std::string_view one, std::string_view many) {
    return present.size() == 1 ? fmt::format("Image {} {} removed", present[0], one)
                               : fmt::format("The following images {} removed: {}", many, join(present, ", "));
  };
  return {would("{}", comment("will be", "will be")), [=, &context, &args] {
            const Value result =
                context.call("docker.rmi", List(present.begin(), present.end()), {{"force", args["force"]}});
            const Strings errors = to_strings(field(result, "Errors"));
            if (errors.empty()) return ok("{}", comment("was", "were")).with_changes(result);
            return failed("{}", join(errors, "; ")).with_changes(field(result, "Tags").truthy() ? result : Dict());
          }};
}

// The daemon also finds a network by the start of its id.
Value find_network(Context& context, const Args& args) {
  Value network = Engine(context).find(route("networks", args["name"]));
  return field(network, "Name") == args.text("name") ? network : Value();
}

// Those that were in it, each with what to ask for to have the same place again.
Dict remove_network(Context& context, const Value& network) {
  const Value name = field(network, "Name");
  Dict members;
  // A network does not list its stopped containers, which could not start again without it.
  const Dict query = {{"all", true}, {"filters", encode_filters(Dict{{"network", name}})}};
  for (const Value& listed : listify(Engine(context).get("/containers/json", query))) {
    const Value container = find_container(context, field(listed, "Id"));
    const Value endpoint = entries(field(container, "NetworkSettings:Networks")).get(name);
    members.set(trim_left(str(field(container, "Name")), "/"),
                Dict{{"aliases", field(endpoint, "Aliases")},
                     {"links", field(endpoint, "Links")},
                     {"ipv4_address", field(endpoint, "IPAMConfig:IPv4Address")},
                     {"ipv6_address", field(endpoint, "IPAMConfig:IPv6Address")}});
  }
  for (const Value& member : members.keys()) context.call("docker.disconnect_container_from_network", {member, name});
  context.call("docker.remove_network", {name});
  return members;
}

// An address that the new network lacks is given up.
void connect_members(Context& context, const Args& args, const List& names, const Dict& former, Dict& changes) {
  for (const Value& name : names) {
    Dict place = entries(former.get(name));
    try {
      context.call("docker.connect_container_to_network", {name, args["name"]}, place);
    } catch (const Error&) {
      place.update({{"ipv4_address", {}}, {"ipv6_address", {}}});
      context.call("docker.connect_container_to_network", {name, args["name"]}, place);
    }
    changes.ensure(former.contains(name) ? "reconnected" : "connected", List()).as_list().push_back(name);
  }
  for (const Value& name : former.keys()) {
    if (std::ranges::count(names, name) == 0) changes.ensure("disconnected", List()).as_list().push_back(name);
  }
}

Plan network_present(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Dict definition = network_definition(args);
  const Value network = find_network(context, args);
  const Dict differences = network.is_none() ? Dict() : network_differences(network, definition);
  const bool creates = network.is_none() || !differences.empty();
  List joining;
  Strings missing;
  for (const std::string& member : comma_list(args["containers"])) {
    const Value container = find_container(context, trim(member));
    if (container.is_none()) missing.push_back(member);
    if (container.truthy() && (creates || !entries(field(container, "NetworkSettings:Networks")).contains(name)))
      joining.emplace_back(trim(member));
  }
  Outcome settled = ok("Network '{}' already exists, and is configured as specified", name);
  if (!missing.empty())
    settled.extra.set("warnings", List{fmt::format("The following containers do not exist: {}.", join(missing, ", "))});
  if (!creates && joining.empty()) return settled;
  const Dict changes = differences.empty() ? Dict() : Dict{{name, differences}};
  const Outcome preview =
      !creates ? would("Containers would be connected").with_change("connected", joining)
               : would("Network {}", network.is_none() ? "will be created" : "would be recreated with new config")
                     .with_changes(changes);
  return {
      preview, [=, &context, &args] {
        Outcome outcome = settled;
        outcome.changes = changes;
        const Dict former = differences.empty() ? Dict() : remove_network(context, network);
        if (creates) {
          Engine(context).post("/networks/create", {}, definition);
          outcome.changes.as_dict().set(network.is_none() ? "created" : "recreated", true);
          outcome.comment =
              fmt::format("Network '{}' {}", name, network.is_none() ? "created" : "was replaced with updated config");
        }
        connect_members(context, args, args["containers"].is_none() && args.flag("reconnect") ? former.keys() : joining,
                        former, outcome.changes.as_dict());
        return outcome;
      }};
}

Plan network_absent(Context& context, const Args& args) {
  const Value name = args["name"], network = find_network(context, args);
  if (network.is_none()) return ok("Network '{}' already absent", name);
  return {would("Network '{}' will be removed", name), [=, &context] {
            const Dict former = remove_network(context, network);
            Dict changes = {{"removed", true}};
            if (!former.empty()) changes.set("disconnected", former.keys());
            return ok("Removed network '{}'", name).with_changes(changes);
          }};
}

Plan volume_present(Context& context, const Args& args) {
  const Value name = args["name"], volume = Engine(context).find(route("volumes", name)),
              driver = field(volume, "Driver");
  if (volume.truthy() && (!args.flag("driver") || driver == args["driver"]))
    return ok("Volume '{}' already exists.", name);
  if (volume.truthy() && !args.flag("force")) {
    return failed("Driver for existing volume '{}' ('{}') does not match specified driver ('{}') and force is False",
                  name, driver, args["driver"])
        .blame("driver");
  }
  return {volume.is_none()
              ? would("The volume '{}' will be created", name)
              : would("The volume '{}' will be replaced with a new one using the driver '{}'", name, args["driver"]),
          [=, &context, &args] {
            Dict changes;
            if (volume.truthy()) changes.set("removed", context.call("docker.remove_volume", {name}));
            changes.set("created", context.call("docker.create_volume", {name, args["driver"], args["driver_opts"]}));
            return ok("").with_changes(changes);
          }};
}

Plan volume_absent(Context& context, const Args& args) {
  const Value name = args["name"], volume = Engine(context).find(route("volumes", name));
  if (volume.is_none() || (args.flag("driver") && field(volume, "Driver") != args["driver"]))
    return ok("Volume '{}' already absent", name);
  return {would("The volume '{}' will be removed", name),
          [=, &context] { return ok("").with_change("removed", context.call("docker.remove_volume", {name})); }};
}

constexpr Param kNetwork{"name", "The network."};
constexpr Param kVolume{"name", "The volume."};

constexpr StateDef kStates[] = {
    {"docker_image.present",
     "An image, which is pulled unless it is to be built or loaded. A watched change gets it anew.",
     {{"name", "The image."},
      {"tag=None", "Its tag."},
      {"build=None", "A folder with a Dockerfile."},
      {"load=None", "The path or URL of a saved image."},
      {"force=False", "Get it anew on each run."},
      kInsecure,
      kClientTimeout,
      {"dockerfile=None", "The Dockerfile's path within `build`."},
      {"sls=None", "Build it by applying these SLS files in a container. Not tried on the real thing."},
      {"base='opensuse/python'", "For `sls`: the image to start from."},
      {"saltenv='base'", "For `sls`: their environment."},
      {"pillarenv=None", "For `sls`: that of the pillar."},
      {"pillar=None", "For `sls`: values to merge over the pillar."},
      {"kwargs=None", "More arguments for `docker.build`."}},
     with_daemon<image_present<false>>,
     with_daemon<image_present<true>>},
    {"docker_image.absent",
     "No such image.",
     {{"name=None", "The image."},
      {"images=None", "Several, in its place."},
      {"force=False", "Also if a stopped container uses it."}},
     with_daemon<image_absent>},
    {"docker_network.present",
     "A network. It is made anew if its settings differ.",
     {kNetwork,
      kSkipTranslate,
      kIgnoreCollisions,
      kValidate,
      {"containers=None", "Containers to put in it."},
      {"reconnect=True", "Without `containers`, put back those that were in a network that is made anew."},
      kNetworkSettings},
     with_daemon<network_present>},
    {"docker_network.absent",
     "No such network. Its containers are taken out first.",
     {kNetwork},
     with_daemon<network_absent>},
    {"docker_volume.present",
     "A volume.",
     {kVolume,
      {"driver=None", "Its driver."},
      {"driver_opts=None", "The driver's options, for a new one."},
      {"force=False", "Replace one that has another driver, and lose its data."}},
     with_daemon<volume_present>},
    {"docker_volume.absent",
     "No such volume. Its data is lost.",
     {kVolume, {"driver=None", "Only if it has this driver."}},
     with_daemon<volume_absent>},
};

}  // namespace

void add_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::docker
