// The rabbitmq_* states.
#include "modules/rabbitmq.h"

#include "base/regex.h"
#include "codec/json.h"
#include "host/url.h"
#include "modules/arguments.h"
#include "modules/change.h"
#include "states/one_call.h"
#include "value/order.h"
#include "value/set.h"

namespace brine::rabbitmq {
namespace {

Value ask(Context& context, const Args& args, std::string_view function, List positional = {}) {
  return context.call(fmt::format("rabbitmq.{}", function), std::move(positional),
                      {{"runas", args.keywords().get("runas")}});
}

ModuleCall step(const Args& args, std::string_view function, List positional) {
  return {fmt::format("rabbitmq.{}", function), std::move(positional), {{"runas", args.keywords().get("runas")}}};
}

// Without a comment of its own, success is told in rabbitmqctl's words.
Plan plan_steps(Context& context, std::vector<ModuleCall> steps, Outcome preview, Outcome done) {
  return {std::move(preview), [&context, steps = std::move(steps), done = std::move(done)] {
            Outcome outcome = done;
            try {
              for (const ModuleCall& call : steps) {
                const Value said = context.call(call.function, call.positional, call.keywords);
                if (done.comment == "") outcome.comment = said.as_dict().begin()->value;
              }
            } catch (const Error& error) {
              if (error.fault() != Fault::Command) throw;
              return failed("Error: {}", error.message());
            }
            return outcome;
          }};
}

Plan plan_step(Context& context, ModuleCall call, const Dict& changes, const std::string& preview,
               const std::string& done = "") {
  return plan_steps(context, {std::move(call)}, would("{}", preview).with_changes(changes),
                    ok("{}", done).with_changes(changes));
}

void plan_permissions(const Args& args, const Dict& current, std::vector<ModuleCall>& steps, Dict& changes) {
  Dict before, after;
  const Dict by_vhost =
      args["perms"].is_dict() ? args["perms"].as_dict() : repack_dictlist(listify(args["perms"]), "perms");
  for (const auto& [vhost, patterns] : by_vhost) {
    if (!patterns.is_sequence() || patterns.as_list().size() != 3) {
      Args::reject("perms",
                   fmt::format("The permissions in '{}' must be three patterns: configure, write and read", vhost));
    }
    const Strings texts = to_strings(patterns);
    const Value wanted = Dict{{"configure", texts[0]}, {"write", texts[1]}, {"read", texts[2]}},
                held = current.get(str(vhost));
    if (held == wanted) continue;
    if (held.truthy()) before.update(held.as_dict());
    after.set(vhost, wanted);
    steps.push_back(step(args, "set_permissions", {vhost, args["name"], texts[0], texts[1], texts[2]}));
  }
  if (!after.empty()) changes.set("perms", old_and_new(before, after));
  if (!after.empty() && before.empty()) changes.at("perms").as_dict().erase("old");
}

Plan user_present(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Value password = args["password"].is_none() ? Value() : text_as_written(context, args, "password");
  const Value tags_held = ask(context, args, "list_users").as_dict().get(name);
  const bool exists = !tags_held.is_none();
  std::vector<ModuleCall> steps;
  Dict changes;
  if (!exists) {
    steps.push_back(step(args, "add_user", {name, password}));
    changes.set("user", old_and_new("", name));
  } else if (password.truthy() &&
             (args.flag("force") || !ask(context, args, "check_password", {name, password}).truthy())) {
    steps.push_back(step(args, "change_password", {name, password}));
    changes.set("password", old_and_new("", "Set password."));
  } else if (args.flag("force")) {
    steps.push_back(step(args, "clear_password", {name}));
    changes.set("password", old_and_new("Removed password.", ""));
  }
  const Outcome creation = would("User '{}' is set to be created.", name).with_changes(changes);
  const Value tags = args["tags"].is_str() ? Value::list_of(split_words(args["tags"].as_str())) : args["tags"];
  if (!tags.is_none() && Set::symmetric_difference(tags, listify(tags_held)).truthy()) {
    steps.push_back(step(args, "set_user_tags", {name, tags}));
    changes.set("tags", old_and_new(listify(tags_held), tags));
  }
  plan_permissions(args, exists ? ask(context, args, "list_user_permissions", {name}).as_dict() : Dict(), steps,
                   changes);
  if (steps.empty()) {
    return args.flag("perms") || args.flag("tags") ? ok("'{}' is already in the desired state.", name)
                                                   : ok("User '{}' is already present.", name);
  }
  return plan_steps(context, steps,
                    exists ? would("Configuration for '{}' will change.", name).with_changes(changes) : creation,
                    ok("'{}' was configured.", name).with_changes(changes));
}

Plan user_absent(Context& context, const Args& args) {
  const std::string subject = fmt::format("The user '{}'", args["name"]);
  if (!ask(context, args, "user_exists", {args["name"]}).truthy()) return ok("{} is not present.", subject);
  return plan_step(context, step(args, "delete_user", {args["name"]}), {{"name", old_and_new(args["name"], "")}},
                   subject + " will be removed.", subject + " was removed.");
}

Dict appearance(const Value& name, bool appears) { return appears ? old_and_new("", name) : old_and_new(name, ""); }

template <bool kWanted>
Plan vhost(Context& context, const Args& args) {
  const std::string subject = fmt::format("Virtual Host '{}'", args["name"]);
  if (ask(context, args, "vhost_exists", {args["name"]}).truthy() == kWanted) {
    return ok("{} {}.", subject, kWanted ? "already exists" : "is not present");
  }
  return plan_step(context, step(args, kWanted ? "add_vhost" : "delete_vhost", {args["name"]}),
                   appearance(args["name"], kWanted), subject + (kWanted ? " will be created." : " will be removed."));
}

template <bool kWanted>
Plan plugin(Context& context, const Args& args) {
  const std::string subject = fmt::format("Plugin '{}'", args["name"]), verb = kWanted ? "enable" : "disable";
  if (ask(context, args, "plugin_is_enabled", {args["name"]}).truthy() == kWanted)
    return ok("{} is already {}d.", subject, verb);
  return plan_step(context, step(args, verb + "_plugin", {args["name"]}), appearance(args["name"], kWanted),
                   fmt::format("{} is set to be {}d.", subject, verb), fmt::format("{} was {}d.", subject, verb));
}

Plan policy_present(Context& context, const Args& args) {
  const std::string vhost = args.text("vhost"), name = args.text("name"),
                    subject = fmt::format("Policy {} {}", vhost, name);
  const Value definition = policy_definition(args);
  const Value found = ask(context, args, "list_policies", {vhost}).as_dict().get(vhost, Dict()).as_dict().get(name);
  const ModuleCall set{"rabbitmq.set_policy",
                       {},
                       passing(args, {"vhost", "name", "pattern", "definition", "priority", "runas", "apply_to"})};
  if (found.is_none()) return plan_step(context, set, old_and_new(Dict(), name), subject + " is set to be created");
  const Dict& policy = found.as_dict();
  List updates;
  if (policy.at("pattern") != args.text("pattern")) updates.emplace_back("Pattern");
  if (json::load(policy.at("definition").as_str()) != definition) updates.emplace_back("Definition");
  if (args.flag("apply_to") && policy.at("apply_to") != args["apply_to"]) updates.emplace_back("Applyto");
  if (policy.at("priority") != args.optional_text("priority").value_or("0")) updates.emplace_back("Priority");
  if (updates.empty()) return ok("{} is already present", subject);
  return plan_step(context, set, old_and_new(found, updates), subject + " is set to be updated");
}

Plan policy_absent(Context& context, const Args& args) {
  const List policy = {args["vhost"], args["name"]};
  const std::string subject = fmt::format("Policy '{} {}'", policy[0], policy[1]);
  if (!ask(context, args, "policy_exists", policy).truthy()) return ok("{} is not present.", subject);
  return plan_step(context, step(args, "delete_policy", policy), appearance(args["name"], false),
                   subject + " will be removed.", "Deleted");
}

// The settings that `other` does not share, without the passwords in addresses.
Dict own_settings(const Dict& definition, const Dict& other) {
  Dict own;
  for (const auto& [key, value] : definition) {
    if (other.get(key) == value) continue;
    List shown = listify(value);
    for (Value& item : shown) item = key == "uri" ? redact_url(str(item)) : item;
    own.set(key, value.is_sequence() ? shown : shown.at(0));
  }
  return own;
}

Plan upstream_present(Context& context, const Args& args) {
  const std::string subject = fmt::format("Upstream \"{}\"", args["name"]);
  const Value found = ask(context, args, "list_upstreams").as_dict().get(args.text("name"));
  const Dict wanted = upstream_definition(args),
             current = found.is_none() ? Dict() : json::load(found.as_str()).as_dict();
  if (Value(current) == Value(wanted)) return ok("{} already present as specified.", subject);
  const std::string_view done = found.is_none() ? "created" : "updated";
  const Dict changes =
      old_and_new(found.is_none() ? Value() : own_settings(current, wanted), own_settings(wanted, current));
  return plan_steps(context, {{"rabbitmq.set_upstream", {}, given_keywords(args, kUpstream)}},
                    would("{} would have been {}.", subject, done), ok("{} {}.", subject, done).with_changes(changes));
}

Plan upstream_absent(Context& context, const Args& args) {
  const Value& name = args["name"];
  if (!ask(context, args, "upstream_exists", {name}).truthy())
    return ok("The upstream \"{}\" is already absent.", name);
  return plan_steps(context, {step(args, "delete_upstream", {name})},
                    would("Upstream \"{}\" would have been deleted.", name),
                    ok("Upstream \"{}\" has been deleted.", name).with_changes(old_and_new(name, {})));
}

Plan cluster_joined(Context& context, const Args& args) {
  const std::string node = fmt::format("{}@{}", args["user"], args["host"]);
  // Neither rabbit@db10 nor rabbit@db1-b is rabbit@db1.
  if (Regex(fmt::format(R"((?<![\w-]){}(?![\w-]))", Regex::escape(node)))
          .search(str(ask(context, args, "cluster_status")))) {
    return ok("Already in cluster");
  }
  return plan_step(context, step(args, "join_cluster", {args["host"], args["user"], args["ram_node"]}),
                   appearance(node, true), "Node is set to join cluster " + node);
}

constexpr Param kUser{"name", "The user."};
constexpr Param kVhost{"name", "The virtual host."};
constexpr Param kPlugin{"name", "The plugin."};
constexpr Param kPolicy{"name", "The policy."};
constexpr Param kInVhost{"vhost='/'", kVhost.doc};
constexpr Param kJoining[] = {{"name", "Only a label."}, kNodeHost, kNodeName, kRamNode, {"runas='root'", kRunas.doc}};

constexpr StateDef kStates[] = {
    {"rabbitmq_user.present",
     "A user with this password, tags and permissions.",
     {kUser,
      {"password=None", "Its password."},
      {"force=False", "Set the password on each run or, without one, remove it."},
      {"tags=None", "All of its tags."},
      {"perms=()", "For each virtual host, a list of patterns: configure, write and read."},
      kRunas},
     or_complaint<user_present>,
     nullptr,
     {},
     without_rabbitmq},
    {"rabbitmq_user.absent",
     "No such user.",
     {kUser, kRunas},
     or_complaint<user_absent>,
     nullptr,
     {},
     without_rabbitmq},
    {"rabbitmq_vhost.present", "A virtual host.", {kVhost}, or_complaint<vhost<true>>, nullptr, {}, without_rabbitmq},
    {"rabbitmq_vhost.absent",
     "No such virtual host.",
     {kVhost},
     or_complaint<vhost<false>>,
     nullptr,
     {},
     without_rabbitmq},
    {"rabbitmq_plugin.enabled",
     "A plugin is on.",
     {kPlugin, kRunas},
     or_complaint<plugin<true>>,
     nullptr,
     {},
     without_rabbitmq},
    {"rabbitmq_plugin.disabled",
     "A plugin is off.",
     {kPlugin, kRunas},
     or_complaint<plugin<false>>,
     nullptr,
     {},
     without_rabbitmq},
    {"rabbitmq_policy.present",
     "A policy.",
     {kPolicy, kPattern, kDefinition, {"priority=0", "The highest that matches applies."}, kInVhost, kRunas, kApplyTo},
     or_complaint<policy_present>,
     nullptr,
     {},
     without_rabbitmq},
    {"rabbitmq_policy.absent",
     "No such policy.",
     {kPolicy, kInVhost, kRunas},
     or_complaint<policy_absent>,
     nullptr,
     {},
     without_rabbitmq},
    {"rabbitmq_upstream.present",
     "A federation upstream.",
     {},
     or_complaint<upstream_present>,
     nullptr,
     kUpstream,
     without_rabbitmq},
    {"rabbitmq_upstream.absent",
     "No such upstream.",
     {kUpstream[0], kRunas},
     or_complaint<upstream_absent>,
     nullptr,
     {},
     without_rabbitmq},
    {"rabbitmq_cluster.joined",
     "This node is in a cluster with another. Joining deletes its own data.",
     {},
     or_complaint<cluster_joined>,
     nullptr,
     kJoining,
     without_rabbitmq},
    {"rabbitmq_cluster.join",
     "The same as `rabbitmq_cluster.joined`.",
     {},
     or_complaint<cluster_joined>,
     nullptr,
     kJoining,
     without_rabbitmq},
};

}  // namespace

void add_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::rabbitmq
