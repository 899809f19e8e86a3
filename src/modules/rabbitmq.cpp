// The rabbitmq execution module. Each run of rabbitmqctl starts an Erlang node, so all that is read about users,
// permissions, virtual hosts, policies and upstreams comes from one export of the broker's definitions.
#include "modules/rabbitmq.h"

#include <unistd.h>

#include "base/digest.h"
#include "codec/json.h"
#include "host/accounts.h"
#include "host/files.h"
#include "modules/answers.h"
#include "modules/arguments.h"
#include "modules/tool.h"
#include "modules/words.h"
#include "value/operators.h"

namespace brine::rabbitmq {
namespace {

std::string run(const Args& args, Strings argv, std::optional<std::string> input = {}) {
  std::optional<std::string> runas = args.optional_text("runas");
  // For root, the packages' wrapper switches user through a shell, which would expand any $ or ` in the arguments.
  if (argv[0] == "rabbitmqctl" && geteuid() == 0 && runas.value_or("root") == "root" &&
      host::exists("/usr/lib/rabbitmq/bin/rabbitmqctl") && host::user_named("rabbitmq")) {
    runas = "rabbitmq";
  }
  const std::optional<host::User> user = runas ? host::user_named(*runas) : host::user_with_id(geteuid());
  host::Command command{
      .argv = std::move(argv), .env = {{"LC_ALL", "C.UTF-8"}}, .input = std::move(input), .user = runas};
  if (user) command.env["HOME"] = user->home;  // Erlang's cookie is there.
  const host::Finished done = ask_tool(std::move(command));
  if (done.status != 0) fail(Fault::Command, "RabbitMQ command failed: {}", done.err.empty() ? done.out : done.err);
  return done.out;
}

std::string change(Context& context, const Args& args, const Strings& words, std::optional<std::string> input = {}) {
  ++context.changes_made();
  return run(args, Strings{"rabbitmqctl"} + words, std::move(input));
}

// The entries of one kind, or those of them in which `key` has the value.
std::vector<Dict> defined(Context& context, const Args& args, std::string_view kind, std::string_view key = {},
                          const std::string& value = {}) {
  const Value all = remembered(context, List{"rabbitmqctl", args["runas"]}, [&] {
    return json::load(run(args, {"rabbitmqctl", "--quiet", "export_definitions", "-"}));
  });
  std::vector<Dict> entries;
  for (const Value& entry : listify(all.as_dict().get(kind))) {
    if (key.empty() || entry.as_dict().get(key) == value) entries.push_back(entry.as_dict());
  }
  return entries;
}

std::string compact_json(const Value& value) {
  return json::dump(value, {.item_separator = ",", .key_separator = ":"});
}

Value list_users(Context& context, const Args& args) {
  Dict users;
  for (const Dict& user : defined(context, args, "users")) {
    users.set(user.at("name"), user.get("tags").truthy() ? Value::list_of(comma_list(user.at("tags"))) : List());
  }
  return users;
}

Value list_vhosts(Context& context, const Args& args) {
  List names;
  for (const Dict& vhost : defined(context, args, "vhosts")) names.push_back(vhost.at("name"));
  return names;
}

Value list_upstreams(Context& context, const Args& args) {
  Dict upstreams;
  for (const Dict& parameter : defined(context, args, "parameters", "component", "federation-upstream")) {
    if (parameter.get("vhost") == "/") upstreams.set(parameter.at("name"), compact_json(parameter.at("value")));
  }
  return upstreams;
}

Value list_policies(Context& context, const Args& args) {
  Dict policies;
  for (const Dict& policy : defined(context, args, "policies", "vhost", args.text("vhost"))) {
    policies.ensure(policy.at("vhost"), Dict())
        .as_dict()
        .set(policy.at("name"), Dict{{"pattern", policy.at("pattern")},
                                     {"apply_to", policy.at("apply-to")},
                                     {"definition", compact_json(policy.at("definition"))},
                                     {"priority", str(policy.at("priority"))}});
  }
  return policies;
}

Value permissions(Context& context, const Args& args, std::string_view of, std::string_view by) {
  Dict found;
  for (const Dict& entry : defined(context, args, "permissions", of, str(args.at(0)))) {
    found.set(entry.at(by),
              Dict{{"configure", entry.at("configure")}, {"write", entry.at("write")}, {"read", entry.at("read")}});
  }
  return found;
}

template <auto kList>
Value is_listed(Context& context, const Args& args) {
  return op::is_in(args.text("name"), kList(context, args));
}

// For standard input, from which rabbitmqctl reads one line and trims it.
std::string password_line(const Args& args) {
  const std::string password = args.text("password");
  if (password.empty() || trim(password) != password || contains(password, "\n")) {
    Args::reject("password", "A password for RabbitMQ must be one line, with no space at either end");
  }
  return password + "\n";
}

// The hash is four bytes of salt, then the digest of those and the password.
Value check_password(Context& context, const Args& args) {
  for (const Dict& user : defined(context, args, "users", "name", args.text("name"))) {
    const std::string stored = base64_decode(str(user.get("password_hash"))).value_or(""), salt = stored.substr(0, 4);
    const std::string scheme = str(user.get("hashing_algorithm"));
    Digest hash(scheme.ends_with("sha256") ? "sha256" : scheme.ends_with("sha512") ? "sha512" : "md5");
    hash.update(salt + args.text("password"));
    if (stored == salt + hash.finish()) return true;
  }
  return false;
}

// The function rabbitmq.VERB runs `rabbitmqctl VERB`.
Strings own_verb(const Args& args) { return {std::string(partition(args.function(), ".").after)}; }

Value report(std::string_view key, std::string_view output) {
  return Dict{{key, replace_all(output, "\nPassword: ", "")}};
}

Value on_subject(Context& context, const Args& args, std::string_view key, const Strings& more = {}) {
  return report(key, change(context, args, own_verb(args) + Strings{"--", str(args.at(0))} + more));
}

Value add_user(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const bool has_password = args.flag("password");
  const std::string line = has_password ? password_line(args) : hex_encode(random_bytes(16)) + "\n";
  const std::string output = change(context, args, {"add_user", "--", name}, line);
  if (!has_password) change(context, args, {"clear_password", "--", name});
  return report("Added", output);
}

Value change_password(Context& context, const Args& args) {
  return report("Password Changed",
                change(context, args, {"change_password", "--", args.text("name")}, password_line(args)));
}

Value set_permissions(Context& context, const Args& args) {
  Strings words = {"set_permissions", "--vhost=" + args.text("vhost"), "--"};
  for (const std::string_view parameter : {"user", "conf", "write", "read"}) words.push_back(args.text(parameter));
  return report("Permissions Set", change(context, args, words));
}

Value set_policy(Context& context, const Args& args) {
  return report(
      "Set", change(context, args,
                    Strings{"set_policy", "--vhost=" + args.text("vhost")} +
                        option_from(args, "priority", "--priority") + option_from(args, "apply_to", "--apply-to") +
                        Strings{"--", args.text("name"), args.text("pattern"), json::dump(policy_definition(args))}));
}

Value delete_policy(Context& context, const Args& args) {
  return report("Deleted",
                change(context, args, {"clear_policy", "--vhost=" + args.text("vhost"), "--", args.text("name")}));
}

// The address usually holds a password, so the definition goes to standard input.
Value set_upstream(Context& context, const Args& args) {
  const Dict parameter = {{"component", "federation-upstream"},
                          {"vhost", "/"},
                          {"name", args.text("name")},
                          {"value", upstream_definition(args)}};
  change(context, args, {"import_definitions"}, json::dump(Dict{{"parameters", List{parameter}}}) + "\n");
  // An import reports success whatever comes of it.
  const Value stored = list_upstreams(context, args).as_dict().get(args.text("name"));
  if (stored.truthy() && json::load(stored.as_str()) == parameter.at("value")) return true;
  fail(Fault::Command, "RabbitMQ did not accept the upstream. Is the plugin rabbitmq_federation enabled?");
}

Value delete_upstream(Context& context, const Args& args) {
  change(context, args, {"clear_parameter", "--", "federation-upstream", args.text("name")});
  return true;
}

Value tell(Context&, const Args& args) { return run(args, Strings{"rabbitmqctl"} + own_verb(args)); }
Value act(Context& context, const Args& args) { return change(context, args, own_verb(args)); }

Value join_cluster(Context& context, const Args& args) {
  change(context, args, {"stop_app"});
  std::string output;
  try {
    output = change(context, args,
                    Strings{"join_cluster"} + words_if(args.flag("ram_node"), {"--ram"}) +
                        Strings{"--", fmt::format("{}@{}", args["user"], args["host"])});
  } catch (const Error&) {
    change(context, args, {"start_app"});
    throw;
  }
  change(context, args, {"start_app"});
  return report("Join", output);
}

Value list_queues(Context&, const Args& args) {
  const std::string vhost = "--vhost=" + str(args.keywords().get("vhost", "/"));
  const std::string table =
      run(args, Strings{"rabbitmqctl", "--silent", "list_queues", vhost, "--"} + to_strings(args.rest()));
  Dict queues;
  for (const std::string_view line : split_lines(table)) {
    const auto [name, columns, found] = partition(line, "\t");
    queues.set(name, found ? Value::list_of(split(columns, "\t")) : Value(""));
  }
  return queues;
}

template <bool kOnlyEnabled>
Value list_plugins(Context& context, const Args& args) {
  const Strings argv =
      Strings{"rabbitmq-plugins", "--silent", "list", "--minimal"} + words_if(kOnlyEnabled, {"--implicitly-enabled"});
  return remembered(context, Value::list_of(argv), [&] { return Value::list_of(split_words(run(args, argv))); });
}

Value switch_plugin(Context& context, const Args& args) {
  const bool enables = args.function() == "rabbitmq.enable_plugin";
  ++context.changes_made();
  return report(enables ? "Enabled" : "Disabled",
                run(args, {"rabbitmq-plugins", enables ? "enable" : "disable", "--", args.text("name")}));
}

constexpr Param kUser{"name", "The user."};
constexpr Param kVhost{"vhost", "The virtual host."};
constexpr Param kPolicy{"name", "The policy."};
constexpr Param kPlugin{"name", "The plugin."};
constexpr Param kPassword{"password", "The password."};
constexpr Param kColumns{"*args", "The columns. By default, name and messages."};
constexpr Param kAs[] = {kRunas};

constexpr FunctionDef kFunctions[] = {
    {"rabbitmq.list_users", "Each user's tags.", {}, list_users, kAs, without_rabbitmq},
    {"rabbitmq.user_exists", "Whether there is such a user.", {kUser}, is_listed<list_users>, kAs, without_rabbitmq},
    {"rabbitmq.add_user",
     "Add a user.",
     {kUser, {"password=None", "Without one, it cannot log in by password."}},
     add_user,
     kAs,
     without_rabbitmq},
    {"rabbitmq.delete_user",
     "Delete a user.",
     {kUser},
     [](Context& context, const Args& args) { return on_subject(context, args, "Deleted"); },
     kAs,
     without_rabbitmq},
    {"rabbitmq.check_password",
     "Whether the broker holds this password for a user.",
     {kUser, kPassword},
     check_password,
     kAs,
     without_rabbitmq},
    {"rabbitmq.change_password", "Set a user's password.", {kUser, kPassword}, change_password, kAs, without_rabbitmq},
    {"rabbitmq.clear_password",
     "Remove a user's password.",
     {kUser},
     [](Context& context, const Args& args) { return on_subject(context, args, "Password Cleared"); },
     kAs,
     without_rabbitmq},
    {"rabbitmq.set_user_tags",
     "Replace a user's tags.",
     {kUser, {"tags", "One, or a list."}},
     [](Context& context, const Args& args) {
       return on_subject(context, args, "Tag(s) set", to_strings(args["tags"]));
     },
     kAs,
     without_rabbitmq},
    {"rabbitmq.list_vhosts", "The virtual hosts.", {}, list_vhosts, kAs, without_rabbitmq},
    {"rabbitmq.vhost_exists",
     "Whether there is such a virtual host.",
     {{"name", kVhost.doc}},
     is_listed<list_vhosts>,
     kAs,
     without_rabbitmq},
    {"rabbitmq.add_vhost",
     "Add a virtual host.",
     {kVhost},
     [](Context& context, const Args& args) { return on_subject(context, args, "Added"); },
     kAs,
     without_rabbitmq},
    {"rabbitmq.delete_vhost",
     "Delete a virtual host and all that is in it.",
     {kVhost},
     [](Context& context, const Args& args) { return on_subject(context, args, "Deleted"); },
     kAs,
     without_rabbitmq},
    {"rabbitmq.list_permissions",
     "Each user's permissions in a virtual host.",
     {kVhost},
     [](Context& context, const Args& args) { return permissions(context, args, "vhost", "user"); },
     kAs,
     without_rabbitmq},
    {"rabbitmq.list_user_permissions",
     "A user's permissions in each virtual host.",
     {kUser},
     [](Context& context, const Args& args) { return permissions(context, args, "user", "vhost"); },
     kAs,
     without_rabbitmq},
    {"rabbitmq.set_permissions",
     "Set a user's permissions in a virtual host.",
     {kVhost,
      {"user", kUser.doc},
      {"conf='.*'", "A pattern for what it may configure."},
      {"write='.*'", "For what it may write to."},
      {"read='.*'", "For what it may read."}},
     set_permissions,
     kAs,
     without_rabbitmq},
    {"rabbitmq.list_policies",
     "The policies of a virtual host.",
     {{"vhost='/'", kVhost.doc}},
     list_policies,
     kAs,
     without_rabbitmq},
    {"rabbitmq.policy_exists",
     "Whether there is such a policy.",
     {kVhost, kPolicy},
     [](Context& context, const Args& args) {
       return Value(
           op::is_in(args.text("name"), list_policies(context, args).as_dict().get(args.text("vhost"), Dict())));
     },
     kAs,
     without_rabbitmq},
    {"rabbitmq.set_policy",
     "Add or replace a policy.",
     {kVhost, kPolicy, kPattern, kDefinition, {"priority=None", "The highest that matches applies."}, kRunas, kApplyTo},
     set_policy,
     {},
     without_rabbitmq},
    {"rabbitmq.delete_policy", "Delete a policy.", {kVhost, kPolicy}, delete_policy, kAs, without_rabbitmq},
    {"rabbitmq.list_upstreams",
     "Each federation upstream's definition, as JSON.",
     {},
     list_upstreams,
     kAs,
     without_rabbitmq},
    {"rabbitmq.upstream_exists",
     "Whether there is such an upstream.",
     {kUpstream[0]},
     is_listed<list_upstreams>,
     kAs,
     without_rabbitmq},
    {"rabbitmq.set_upstream", "Add or replace an upstream.", {}, set_upstream, kUpstream, without_rabbitmq},
    {"rabbitmq.delete_upstream", "Delete an upstream.", {kUpstream[0]}, delete_upstream, kAs, without_rabbitmq},
    {"rabbitmq.list_queues",
     "The queues of the default virtual host.",
     {kRunas, kColumns},
     list_queues,
     {},
     without_rabbitmq},
    {"rabbitmq.list_queues_vhost",
     "The queues of a virtual host.",
     {kVhost, kRunas, kColumns},
     list_queues,
     {},
     without_rabbitmq},
    {"rabbitmq.list_available_plugins",
     "The plugins that are installed.",
     {},
     list_plugins<false>,
     kAs,
     without_rabbitmq},
    {"rabbitmq.list_enabled_plugins",
     "The plugins that are on, also as needed by others.",
     {},
     list_plugins<true>,
     kAs,
     without_rabbitmq},
    {"rabbitmq.plugin_is_enabled",
     "Whether a plugin is on.",
     {kPlugin},
     is_listed<list_plugins<true>>,
     kAs,
     without_rabbitmq},
    {"rabbitmq.enable_plugin", "Switch a plugin on.", {kPlugin}, switch_plugin, kAs, without_rabbitmq},
    {"rabbitmq.disable_plugin", "Switch a plugin off.", {kPlugin}, switch_plugin, kAs, without_rabbitmq},
    {"rabbitmq.status", "The node's report on itself.", {}, tell, kAs, without_rabbitmq},
    {"rabbitmq.cluster_status", "The node's report on its cluster.", {}, tell, kAs, without_rabbitmq},
    {"rabbitmq.join_cluster",
     "Stop the broker, join a cluster and start it again. Its own data is lost.",
     {kNodeHost, kNodeName, kRamNode},
     join_cluster,
     kAs,
     without_rabbitmq},
    {"rabbitmq.stop_app", "Stop the broker, but not its Erlang node.", {}, act, kAs, without_rabbitmq},
    {"rabbitmq.start_app", "Start it again.", {}, act, kAs, without_rabbitmq},
    {"rabbitmq.reset",
     "Leave the cluster and delete all data. The broker must be stopped.",
     {},
     act,
     kAs,
     without_rabbitmq},
    {"rabbitmq.force_reset", "The same, without telling the cluster.", {}, act, kAs, without_rabbitmq},
};

}  // namespace

std::optional<std::string> without_rabbitmq(Context&) {
  if (host::which("rabbitmqctl")) return std::nullopt;
  return "Command not found: rabbitmqctl";
}

Dict upstream_definition(const Args& args) {
  Dict definition;
  for (const auto& [name, value] : given_keywords(args, kUpstream)) {
    if (value.truthy() && name != "name" && name != "runas") definition.set(replace_all(str(name), "_", "-"), value);
  }
  return definition;
}

Value policy_definition(const Args& args) {
  try {
    Value definition = args["definition"].is_str() ? json::load(args["definition"].as_str()) : args["definition"];
    if (definition.is_dict()) return definition;
  } catch (const Error& error) {
    Args::reject("definition", "The 'definition' argument is not JSON: " + error.message());
  }
  Args::reject("definition", "The 'definition' argument must be a dictionary or JSON string");
}

void add_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::rabbitmq
