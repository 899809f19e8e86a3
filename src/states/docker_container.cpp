// The docker_container states.
#include "base/digest.h"
#include "modules/arguments.h"
#include "modules/change.h"
#include "modules/docker/containers.h"
#include "states/docker.h"
#include "value/order.h"

namespace brine::docker {
namespace {

struct Report {
  Strings comments;
  Dict changes;

  Outcome as(std::optional<bool> result) const {
    return {.result = result, .comment = join(comments, ". ") + (comments.size() > 1 ? "." : ""), .changes = changes};
  }
};

// How a container differs from what `running` asks for. Nothing is created to find that out.
class Drift {
 public:
  Drift(Context& context, const Args& args, bool is_triggered)
      : context_(context),
        args_(args),
        name_(args.text("name")),
        is_forced_(is_triggered ? args["watch_action"] == "force" : args.flag("force")),
        signals_(is_triggered && !is_forced_),
        definition_(container_definition(args, args["image"])),
        networks_(networks_in(args["networks"])),
        image_(find_image(context, args["image"])),
        container_(find_container(context, name_)) {
    // The daemon also finds a container by the start of its id, which a short name could be.
    if (field(container_, "Name") != "/" + name_) container_ = {};
    if (container_.is_none()) return;
    resolve_shared_namespaces();
    if (!has_new_image()) settings_ = container_differences(container_, definition_, image_);
    if (!args["networks"].is_none()) compare_networks();
  }

  bool is_empty() const { return !needs_new_container() && connections_.empty() && !needs_start() && !signals_; }

  Outcome preview() const {
    Report report{.changes = differences()};
    if (is_forced_) report.changes.set("forced_update", true);
    if (has_new_image() && !is_forced_) report.changes.set("image", image_change(image_));
    report.comments.push_back(needs_new_container() ? fmt::format("Container '{}' would be {}", name_,
                                                                  container_.is_none() ? "created" : "replaced")
                              : signals_ ? fmt::format("Signal {} would be sent to container", args_["watch_action"])
                                         : as_specified());
    if (!connections_.empty()) report.comments.emplace_back("Network configuration would be updated");
    if (!needs_new_container() && needs_start()) report.comments.emplace_back("Container would be started");
    return report.as(is_empty() ? std::optional(true) : std::nullopt);
  }

  // What was done before a failure is still reported.
  Outcome apply() const {
    Report report;
    try {
      needs_new_container() ? replace(report) : adjust(report);
      return report.as(start(report));
    } catch (const Error& error) {
      report.comments.push_back(error.message());
      return report.as(false).blame(error.argument());
    }
  }

 private:
  bool has_new_image() const { return field(container_, "Image") != field(image_, "Id"); }
  bool needs_new_container() const {
    return container_.is_none() || is_forced_ || has_new_image() || !settings_.empty();
  }
  bool needs_start() const { return args_.flag("start") && state_of(container_) != "running"; }
  Dict image_change(const Value& image) const {
    return old_and_new(field(container_, "Image"), entries(image).get("Id", false));
  }
  std::string as_specified() const { return fmt::format("Container '{}' is already configured as specified", name_); }
  Dict endpoints() const { return entries(field(container_, "NetworkSettings:Networks")); }

  Dict differences() const {
    Dict all = settings_;
    if (!connections_.empty()) all.set("Networks", connections_);
    return all.empty() ? all : Dict{{"container", all}};
  }

  // Newer daemons keep "container:NAME" as that container's id.
  void resolve_shared_namespaces() {
    for (auto& [key, mode] : definition_.at("HostConfig").as_dict()) {
      if (!str(key).ends_with("Mode") || !str(mode).starts_with("container:")) continue;
      if (entries(field(container_, "HostConfig")).get(key) == mode) continue;
      const Value other = find_container(context_, partition(mode.as_str(), ":").after);
      if (other.truthy()) mode = fmt::format("container:{}", field(other, "Id"));
    }
  }

  void compare_networks() {
    Dict all = endpoints();
    all.update(networks_);
    for (const auto& [network, unused] : all) {
      const Value wanted = networks_.contains(network) ? endpoint_definition(networks_.at(network).as_dict()) : Value();
      if (const Dict found = endpoint_differences(container_, endpoints().get(network), wanted); !found.empty())
        connections_.set(network, found);
    }
  }

  // The old one goes only once the daemon has accepted the new.
  void replace(Report& report) const {
    const bool is_first = container_.is_none();
    if (image_.is_none()) report.changes.set("image", context_.call("docker.pull", {args_["image"]}));
    const std::string name = is_first ? name_ : fmt::format("{}_{}", name_, hex_encode(random_bytes(4)));
    const Value id = create_container(context_, name, definition_, networks_, !args_["networks"].is_none()).at("Id");
    if (is_first) {
      report.changes.set("container_id", Dict{{"added", id}});
      report.comments.push_back(fmt::format("Created container '{}'", name_));
      return;
    }
    Value removed;
    try {
      removed = context_.call("docker.rm", {name_}, {{"stop", true}, {"timeout", args_["shutdown_timeout"]}});
    } catch (const Error&) {
      context_.call("docker.rm", {id});
      throw;
    }
    report.changes.update(differences());
    report.changes.set("container_id", Dict{{"removed", removed}, {"added", id}});
    context_.call("docker.rename", {id, name_});
    report.comments.push_back(fmt::format("Replaced container '{}'", name_));
    if (const Value image = find_image(context_, args_["image"]); field(image, "Id") != field(container_, "Image")) {
      report.changes.set("image", image_change(image));
      report.comments.emplace_back("Container has a new image");
    }
  }

  void adjust(Report& report) const {
    if (signals_ && state_of(container_) == "running") {
      context_.call("docker.signal", {name_, args_["watch_action"]});
      report.changes.set("signal", args_["watch_action"]);
      report.comments.push_back(fmt::format("Sent signal {} to container", args_["watch_action"]));
    } else {
      report.comments.push_back(as_specified());
    }
    report.changes.update(differences());
    for (const auto& [network, unused] : connections_) {
      const bool leaves = endpoints().contains(network), joins = networks_.contains(network);
      if (leaves) context_.call("docker.disconnect_container_from_network", {name_, network});
      if (joins)
        context_.call("docker.connect_container_to_network", {name_, network}, networks_.at(network).as_dict());
      report.comments.push_back(
          leaves && joins ? fmt::format("Reconnected to network '{}' with updated configuration", network)
                          : fmt::format("{} network '{}'", joins ? "Connected to" : "Disconnected from", network));
    }
  }

  // As in Salt, a container's first start does not depend on `start`.
  bool start(Report& report) const {
    const Value before = container_.is_none() ? Value() : state_of(container_);
    const bool is_paused = before == "paused" && !needs_new_container();
    const Value after = args_.flag("start") || before.is_none()
                            ? field(context_.call(is_paused ? "docker.unpause" : "docker.start", {name_}), "state:new")
                            : context_.call("docker.state", {name_});
    if (before != after) report.changes.set("state", old_and_new(before, after));
    if (before != after && before.truthy())
      report.comments.push_back(fmt::format("State changed from '{}' to '{}'", before, after));
    if (after == "running" || !args_.flag("start")) return true;
    report.comments.emplace_back("Container is not running");
    return false;
  }

  Context& context_;
  const Args& args_;
  std::string name_;
  bool is_forced_, signals_;
  Dict definition_, networks_;
  Value image_, container_;
  Dict settings_, connections_;
};

void require_image(const Args& args) {
  if (!args.flag("image")) Args::reject("image", "The 'image' argument is required");
}

template <bool kIsTriggered>
Plan running(Context& context, const Args& args) {
  require_image(args);
  const Drift drift(context, args, kIsTriggered);
  if (drift.is_empty()) return drift.preview();
  return {drift.preview(), [drift] { return drift.apply(); }};
}

Plan run(Context& context, const Args& args) {
  require_image(args);
  for (const std::string_view name : {"watch_action", "start", "shutdown_timeout", "follow"}) {
    if (args.given(name)) Args::reject(name, fmt::format("The '{}' argument is not supported", name));
  }
  return {would("Container would be run{}", args.flag("bg") ? " in the background" : ""), [&context, &args] {
            Dict keywords = args.keywords();
            keywords.erase("failhard");
            const Value result = context.call("docker.run_container", {}, keywords), status = field(result, "ExitCode");
            Outcome outcome = args.flag("bg") ? ok("Container was run in the background")
                                              : ok("Container ran and exited with a return code of {}", status);
            outcome.result = !status.truthy() || !args.flag("failhard");
            return std::move(outcome).with_changes(result);
          }};
}

Plan stopped(Context& context, const Args& args) {
  const Strings names = to_strings(args["containers"].is_none() ? args["name"] : args["containers"]);
  Strings absent, paused, live, errors;
  for (const std::string& name : names) {
    const Value container = find_container(context, name);
    if (container.is_none()) absent.push_back(name);
    if (state_of(container) == "paused") paused.push_back(name);
    if (state_of(container) != "stopped") live.push_back(name);
  }
  if (!absent.empty() && args.flag("error_on_absent"))
    errors.push_back("The following container(s) are absent: " + join(absent, ", "));
  if (!paused.empty() && !args.flag("unpause"))
    errors.push_back("The following container(s) are paused: " + join(paused, ", "));
  if (!errors.empty()) return failed("{}", join(errors, ". "));
  if (live.empty()) {
    return ok("{} {}not running",
              names.size() == 1 ? fmt::format("Container '{}' is", names[0]) : "All specified containers are",
              absent.empty() ? "" : "absent or ");
  }
  return {would("The following container(s) will be stopped: {}", join(live, ", ")), [&context, &args, live] {
            Dict changes;
            for (const std::string& name : live) {
              const Value result =
                  context.call("docker.stop", {name, args["shutdown_timeout"]}, {{"unpause", args["unpause"]}});
              if (field(result, "state:new") == "running")
                return failed("Failed to stop container '{}'", name).with_changes(changes);
              changes.set(name, result);
            }
            return ok("The following container(s) were stopped: {}", join(live, ", ")).with_changes(changes);
          }};
}

Plan absent(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Value container = find_container(context, name);
  if (field(container, "Name") != "/" + name) return ok("Container '{}' does not exist", name);
  const bool is_live = state_of(container) != "stopped";
  if (is_live && !args.flag("force")) return failed("Container is running, set force to True to forcibly remove it");
  return {would("Container '{}' will be removed", name), [&context, name, is_live] {
            return ok("{} removed container '{}'", is_live ? "Forcibly" : "Successfully", name)
                .with_change("removed", context.call("docker.rm", {name, is_live}));
          }};
}

constexpr Param kName{"name", "The container."};
constexpr Param kImage{"image=None", "The image, which is pulled if it is missing."};
constexpr Param kShutdown{"shutdown_timeout=None", "Seconds that a container has to stop before it is killed."};

constexpr StateDef kStates[] = {
    {"docker_container.running",
     "A container with these settings runs. It is replaced if they or its image differ. With `networks`, it is in no "
     "others. Not tried on the real thing.",
     {kName,
      kImage,
      kSkipTranslate,
      kIgnoreCollisions,
      kValidate,
      {"force=False", "Replace it on each run."},
      {"watch_action='force'", "On a watched change, `force` replaces it; anything else is a signal to send."},
      {"start=True", "Start it if it has stopped."},
      kShutdown,
      kClientTimeout,
      kNetworks,
      kContainerSettings},
     with_daemon<running<false>>,
     with_daemon<running<true>>},
    {"docker_container.run",
     "Run a container once. Not tried on the real thing.",
     {kName,
      kImage,
      kBackground,
      {"failhard=True", "Fail if it does."},
      kReplace,
      kReplaceRunning,
      kSkipTranslate,
      kIgnoreCollisions,
      kValidate,
      kClientTimeout,
      kContainerSettings,
      kNetworks},
     with_daemon<run>,
     with_daemon<run>},
    {"docker_container.stopped",
     "Containers are stopped. Not tried on the real thing.",
     {{"name=None", kName.doc},
      {"containers=None", "Several, in its place."},
      kShutdown,
      {"unpause=False", "Also if they are paused."},
      {"error_on_absent=True", "Fail if one does not exist."}},
     with_daemon<stopped>,
     with_daemon<stopped>},
    {"docker_container.absent",
     "No such container.",
     {kName, {"force=False", "Also if it runs."}},
     with_daemon<absent>},
};

}  // namespace

void add_container_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::docker
