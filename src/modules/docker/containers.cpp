// The docker module's containers.
#include "modules/docker/containers.h"

#include "modules/arguments.h"
#include "modules/change.h"
#include "value/order.h"

namespace brine::docker {
namespace {

std::string at(const Args& args, std::string_view action = {}) { return route("containers", args["name"], action); }

Value inspect(Context& context, const Args& args) { return Engine(context).get(at(args, "json")); }

Value state(Context& context, const Args& args) { return state_of(inspect(context, args)); }

Dict listed(Context& context, bool all, const Value& filters = {}) {
  Dict containers;
  for (const Value& entry :
       listify(Engine(context).get("/containers/json", {{"all", all}, {"filters", encode_filters(filters)}}))) {
    add_readable_fields(entry.as_dict());
    containers.set(entry.as_dict().take("Id").value(), entry);
  }
  return containers;
}

Value ps(Context& context, const Args& args) {
  Dict containers = listed(context, args.flag("all"), args["filters"]);
  for (const auto& [id, entry] : containers) {
    if (args.flag("verbose")) entry.as_dict().set("Info", find_container(context, id));
  }
  if (args.flag("host")) containers.set("host", Dict{{"interfaces", context.call("network.interfaces")}});
  return containers;
}

List names_of(const Dict& containers) {
  List names;
  for (const auto& [id, entry] : containers) {
    for (const std::string& name : to_strings(field(entry, "Names"))) names.emplace_back(trim_left(name, "/"));
  }
  return sorted(names);
}

Value port(Context& context, const Args& args) {
  const std::string name = args.text("name"), wanted = ascii_lower(args.optional_text("private_port").value_or("*"));
  Dict by_container;
  for (const Value& each : is_glob(name) ? names_of(listed(context, true)) : List{name}) {
    if (!glob_match(name, each.as_str())) continue;
    Dict& ports = by_container.ensure(each, Dict()).as_dict();
    for (const auto& [inner, hosts] :
         entries(field(Engine(context).get(route("containers", each, "json")), "NetworkSettings:Ports"))) {
      if (glob_match(is_digits(wanted) ? wanted + "/*" : wanted, inner.as_str())) ports.set(inner, hosts);
    }
  }
  return is_glob(name) ? by_container : by_container.at(name);
}

Value diff(Context& context, const Args& args) {
  const List kinds = {"Changed", "Added", "Deleted"};
  Dict paths;
  for (const Value& change : listify(Engine(context).get(at(args, "changes")))) {
    paths.ensure(kinds.at(field(change, "Kind").as_int()), List()).as_list().push_back(field(change, "Path"));
  }
  return paths;
}

Value top(Context& context, const Args& args) {
  const Value table = Engine(context).get(at(args, "top"));
  const List titles = listify(field(table, "Titles"));
  List processes;
  for (const Value& row : listify(field(table, "Processes"))) {
    Dict process;
    for (size_t i = 0; i < std::min(titles.size(), row.as_list().size()); ++i) process.set(titles[i], row.as_list()[i]);
    processes.emplace_back(std::move(process));
  }
  return processes;
}

std::string read_logs(const Engine& engine, const Value& name, const Dict& choice) {
  Dict query = {{"stdout", true}, {"stderr", true}};
  query.update(choice);
  return Output(engine.send(engine.prepare("GET", route("containers", name, "logs"), query))).both;
}

Value logs(Context& context, const Args& args) {
  Dict choice = user_keywords(args.keywords());
  choice.erase("name");
  return read_logs(context, args["name"], choice);
}

Value compare_containers(Context& context, const Args& args) {
  const Engine engine(context);
  const Value first = engine.get(route("containers", args["first"], "json")),
              second = engine.get(route("containers", args["second"], "json"));
  Dict differences = container_differences(first, second, {});
  if (field(first, "Image") != field(second, "Image")) {
    differences.ensure("Config", Dict())
        .as_dict()
        .set("Image", old_and_new(field(first, "Image"), field(second, "Image")));
  }
  for (const auto& [section, settings] : Dict(differences)) {
    for (const std::string& key : comma_list(args["ignore"])) settings.as_dict().erase(trim(key));
    if (!settings.truthy()) differences.erase(section);
  }
  return differences;
}

Value compare_container_networks(Context& context, const Args& args) {
  const auto inspected = [&](const Value& given) {
    return given.is_dict() ? given : Engine(context).get(route("containers", given, "json"));
  };
  const Value first = inspected(args["first"]), second = inspected(args["second"]);
  const Dict before = entries(field(first, "NetworkSettings:Networks")),
             after = entries(field(second, "NetworkSettings:Networks"));
  Dict both = before, differences;
  both.update(after);
  for (const auto& [name, unused] : both) {
    const Value endpoint = deep_copy(after.get(name));
    if (const Value aliases = field(endpoint, "Aliases"); aliases.is_list())
      std::erase(aliases.as_list(), Value(short_id(field(second, "Id"))));
    if (const Dict found = endpoint_differences(first, before.get(name), endpoint); !found.empty())
      differences.set(name, found);
  }
  return differences;
}

Dict transition(bool result, const Value& before, const Value& after) {
  return {{"result", result}, {"state", old_and_new(before, after)}};
}

// None once a container has removed itself.
Value state_now(const Engine& engine, const Args& args) {
  const Value container = find_container(engine, args["name"]);
  return container.is_none() ? Value() : state_of(container);
}

// The function docker.ACTION asks the daemon for ACTION.
Value change_state(Context& context, const Args& args) {
  const Engine engine(context);
  const Dict given = args.keywords();
  const std::string action = replace_all(partition(args.function(), ".").after, "freeze", "pause");
  const Value before = state(context, args), goal = action == "pause"                      ? "paused"
                                                    : action == "stop" || action == "kill" ? "stopped"
                                                                                           : "running";
  const bool thaws = action == "stop" && before == "paused";
  const bool is_blocked = (action.ends_with("pause") && before == "stopped") ||
                          (action == "start" && before == "paused") || (thaws && !args.flag("unpause"));
  if (is_blocked || (before == goal && action != "restart")) {
    Dict refusal = transition(false, before, before);
    refusal.set("comment", is_blocked ? fmt::format("Container '{}' is {}, cannot {}", args["name"], before, action)
                                      : fmt::format("Container '{}' already {}", args["name"], goal));
    return refusal;
  }
  if (thaws) engine.post(at(args, "unpause"));
  engine.post(at(args, action), {{"t", given.get("timeout")}});
  const Value after = state_now(engine, args);
  Dict result = transition(after == goal || (after.is_none() && goal == "stopped"), before, after);
  if (action == "restart" && after == goal) result.set("restarted", true);
  return result;
}

Value wait_for_exit(const Engine& engine, const Value& name, const Value& condition = {}) {
  http::Request request = engine.prepare("POST", route("containers", name, "wait"), {{"condition", condition}});
  request.timeout = 0;
  return field(engine.follow(request).at(0), "StatusCode");
}

Value wait(Context& context, const Args& args) {
  const Value before = state_now(context, args);
  const bool forgives = args.flag("ignore_already_stopped");
  if (before.is_none())
    return Dict{{"result", forgives}, {"comment", fmt::format("Container '{}' absent", args["name"])}};
  const Value status = wait_for_exit(context, args["name"]);
  Dict result = transition((before != "stopped" || forgives) && !(args.flag("fail_on_exit_status") && status.truthy()),
                           before, state_now(context, args));
  result.set("exit_status", status);
  if (before == "stopped") result.set("comment", fmt::format("Container '{}' already stopped", args["name"]));
  return result;
}

Value rm(Context& context, const Args& args) {
  const Engine engine(context);
  const Value container = inspect(context, args), id = field(container, "Id");
  if (state_of(container) != "stopped" && !args.flag("force")) {
    if (!args.flag("stop"))
      fail_for("force", fmt::format("Container '{}' is running, use force=True to forcibly remove this container",
                                    args["name"]));
    context.call("docker.stop", {id, args["timeout"]}, {{"unpause", true}});
  }
  try {
    engine.remove(route("containers", id), {{"v", args.flag("volumes")}, {"force", args.flag("force")}});
  } catch (const Error&) {
    // It has begun to remove itself.
    if (!field(container, "HostConfig:AutoRemove").truthy()) throw;
    if (find_container(engine, id).truthy()) wait_for_exit(engine, id, "removed");
  }
  return List{id};
}

Dict create_named(Context& context, const Args& args, const Dict& definition) {
  const Engine engine(context);
  if (find_image(engine, args["image"]).is_none()) context.call("docker.pull", {args["image"]});
  Dict created = create_container(engine, args["name"], definition, networks_in(args["networks"]));
  created.set("Name", trim_left(str(field(find_container(engine, created.at("Id")), "Name")), "/"));
  return created;
}

Value create(Context& context, const Args& args) {
  const Stopwatch stopwatch;
  Dict created = create_named(context, args, container_definition(args, args["image"]));
  created.set("Time_Elapsed", stopwatch.seconds());
  if (args.flag("start")) {
    Engine(context).post(route("containers", created.at("Id"), "start"));
    created.set("Started", true);
  }
  return created;
}

Value run_container(Context& context, const Args& args) {
  const Stopwatch stopwatch;
  const Engine engine(context);
  const Dict definition = container_definition(args, args["image"]);
  Value replaced;
  if (const Value before = args.flag("name") ? state_now(engine, args) : Value(); before.truthy()) {
    if (!args.flag("replace"))
      fail_for("replace", fmt::format("Container '{}' exists. Run with replace=True to remove the existing container",
                                      args["name"]));
    replaced = context.call("docker.rm", {args["name"], args["force"]});
  }
  // One that removed itself would take its output and status along.
  const bool removes =
      !args.flag("bg") && definition.at("HostConfig").as_dict().take("AutoRemove").value_or(false).truthy();
  Dict result = create_named(context, args, definition);
  const Value id = result.at("Id");
  if (replaced.truthy()) result.set("Replaces", replaced);
  engine.post(route("containers", id, "start"));
  if (!args.flag("bg")) {
    result.set("ExitCode", wait_for_exit(engine, id));
    result.set("Logs", read_logs(engine, id, {}));
  }
  if (removes) engine.remove(route("containers", id), {{"v", true}});
  result.set("Time_Elapsed", stopwatch.seconds());
  return result;
}

constexpr Param kName{"name", "The container's name or id."};
constexpr Param kImage{"image", "The image, which is pulled if it is missing."};
constexpr Param kNewName{"name=None", "Its name. By default, the daemon makes one up."};
constexpr Param kOnlyThoseBelow{"**kwargs", "Only those below."};
constexpr Param kAll{"all=False", "Also those that are stopped."};
constexpr Param kTimeout{"timeout=None", "Seconds until it is killed. By default, its `stop_timeout`, or 10."};
constexpr Param kFirst{"first", "A container."}, kSecond{"second", "Another."};
constexpr Param kIgnore{"ignore=None", "Settings to leave out, such as Hostname."};

constexpr FunctionDef kFunctions[] = {
    {"docker.inspect_container", "All that the daemon knows of a container.", {kName}, inspect},
    {"docker.exists",
     "Whether there is such a container.",
     {kName},
     [](Context& context, const Args& args) { return Value(state_now(context, args).truthy()); }},
    {"docker.state", "running, paused or stopped.", {kName}, state},
    {"docker.pid",
     "A container's first process.",
     {kName},
     [](Context& context, const Args& args) { return field(inspect(context, args), "State:Pid"); }},
    {"docker.ps",
     "The containers, by id.",
     {{"filters=None", "The API's filters."},
      kOnlyThoseBelow,
      kAll,
      {"verbose=False", "Add each one's inspection."},
      {"host=False", "Add this machine's interfaces."}},
     ps},
    {"docker.list_containers",
     "The containers' names.",
     {kOnlyThoseBelow, kAll},
     [](Context& context, const Args& args) { return Value(names_of(listed(context, args.flag("all")))); }},
    {"docker.port",
     "Where a container's ports are published.",
     {{"name", "A container, or a glob."}, {"private_port=None", "Only this one."}},
     port},
    {"docker.diff", "The files that differ from the image's.", {kName}, diff},
    {"docker.top", "A container's processes.", {kName}, top},
    {"docker.logs",
     "A container's output.",
     {kName, {"**kwargs", "The API's stdout, stderr, timestamps, tail, since and until."}},
     logs},
    {"docker.compare_containers",
     "The settings in which two containers differ.",
     {kFirst, kSecond, kIgnore},
     compare_containers},
    {"docker.compare_container", "The same.", {kFirst, kSecond, kIgnore}, compare_containers},
    {"docker.compare_container_networks",
     "The same for their networks.",
     {kFirst, kSecond},
     compare_container_networks},
    {"docker.create",
     "Create a container.",
     {kImage,
      kNewName,
      {"start=False", "Start it too."},
      kSkipTranslate,
      kIgnoreCollisions,
      kValidate,
      kClientTimeout,
      kContainerSettings,
      kNetworks},
     create},
    {"docker.run_container",
     "Create and start a container, and return its `Logs` and `ExitCode`. Not tried on the real thing.",
     {kImage, kNewName, kSkipTranslate, kIgnoreCollisions, kValidate, kClientTimeout, kBackground, kReplace,
      kReplaceRunning, kNetworks, kContainerSettings},
     run_container},
    {"docker.start", "Start a container. Not tried on the real thing.", {kName}, change_state},
    {"docker.stop",
     "Stop a container. Not tried on the real thing.",
     {kName, kTimeout, kOnlyThoseBelow, {"unpause=False", "Also if it is paused."}},
     change_state},
    {"docker.restart",
     "Restart a container. Not tried on the real thing.",
     {kName, {"timeout=10", "Seconds until it is killed."}},
     change_state},
    {"docker.kill", "Kill a container. Not tried on the real thing.", {kName}, change_state},
    {"docker.pause", "Freeze a container's processes. Not tried on the real thing.", {kName}, change_state},
    {"docker.freeze", "The same as `docker.pause`.", {kName}, change_state},
    {"docker.unpause", "Let them go on. Not tried on the real thing.", {kName}, change_state},
    {"docker.unfreeze", "The same as `docker.unpause`.", {kName}, change_state},
    {"docker.signal",
     "Send a container a signal. Not tried on the real thing.",
     {kName, {"signal", "Its name or number."}},
     [](Context& context, const Args& args) {
       Engine(context).post(at(args, "kill"), {{"signal", args["signal"]}});
       return Value(true);
     }},
    {"docker.wait",
     "Wait until a container ends. Not tried on the real thing.",
     {kName, {"ignore_already_stopped=False", "Succeed if it has."}, {"fail_on_exit_status=False", "Fail if it did."}},
     wait},
    {"docker.rename",
     "Rename a container.",
     {kName, {"new_name", "Its new name."}},
     [](Context& context, const Args& args) {
       Engine(context).post(at(args, "rename"), {{"name", args.text("new_name")}});
       return Value(true);
     }},
    {"docker.rm",
     "Remove a container. Returns its id in a list.",
     {kName,
      {"force=False", "Kill it if it runs."},
      {"volumes=False", "Remove its unnamed volumes too."},
      kOnlyThoseBelow,
      {"stop=False", "Stop it if it runs."},
      kTimeout},
     rm},
    {"docker.export",
     "Write a container's files to a tar archive.",
     {kName},
     [](Context& context, const Args& args) { return Value(Engine(context).download(at(args, "export"), args)); },
     kArchive},
};

}  // namespace

Dict create_container(const Engine& engine, const Value& name, const Dict& definition, const Dict& networks,
                      bool exclusively) {
  Dict endpoints, body = definition.at("Config").as_dict();
  for (const auto& [network, settings] : networks) endpoints.set(network, endpoint_definition(settings.as_dict()));
  body.set("HostConfig", definition.at("HostConfig"));
  // Older daemons take only one network at first.
  const Value mode = field(definition, "HostConfig:NetworkMode");
  if (const std::optional<Value> first = endpoints.take(mode))
    body.set("NetworkingConfig", Dict{{"EndpointsConfig", Dict{{mode, *first}}}});
  Dict created = engine.post("/containers/create", {{"name", name.is_none() ? name : str(name)}}, body).as_dict();
  const Value id = created.at("Id");
  try {
    const Dict initial = networks.empty() && !exclusively
                             ? Dict()
                             : entries(field(find_container(engine, id), "NetworkSettings:Networks"));
    for (const auto& [network, unused] : initial) {
      if (endpoints.contains(network) || (exclusively && !networks.contains(network)))
        engine.post(route("networks", network, "disconnect"), {}, Dict{{"Container", id}});
    }
    for (const auto& [network, endpoint] : endpoints)
      engine.post(route("networks", network, "connect"), {}, Dict{{"Container", id}, {"EndpointConfig", endpoint}});
  } catch (const Error&) {
    engine.remove(route("containers", id), {{"v", true}});
    throw;
  }
  return created;
}

void add_container_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::docker
