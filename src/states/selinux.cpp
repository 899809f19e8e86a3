// The selinux states.
#include "modules/selinux.h"

#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/system_tool.h"
#include "states/aggregate.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace selinux;

std::optional<bool> switch_in(const Value& value) {
  const std::string word = ascii_lower(str(value));
  if (is_among(word, "1 on yes true enabled")) return true;
  return is_among(word, "0 off no false disabled") ? std::optional(false) : std::nullopt;
}

Dict old_and_new(const Value& before, const Value& after) { return {{"old", before}, {"new", after}}; }

Plan plan_mode(Context& context, const Args& args) {
  const std::string word = ascii_lower(args.text("name"));
  std::string wanted = word.starts_with('d') ? "Disabled" : "";
  if (word.starts_with('e') || is_among(word, "1 on true")) wanted = "Enforcing";
  if (word.starts_with('p') || is_among(word, "0 off false")) wanted = "Permissive";
  if (wanted.empty()) return failed("{} is not an accepted mode", args["name"]).blame("name");
  // Until the next boot, permissive is as near to disabled as a kernel gets.
  const auto suffices = [wanted](const Value& mode) {
    return mode == wanted || (wanted == "Disabled" && mode == "Permissive");
  };
  const Value running = context.call("selinux.getenforce");
  const Value old = suffices(running) ? context.call("selinux.getconfig") : running;
  if (old == wanted) return ok("SELinux is already in {} mode", wanted);
  return {would("SELinux mode is set to be changed to {}", wanted).with_changes(old_and_new(old, wanted)),
          [=, &context] {
            if (!suffices(context.call("selinux.setenforce", {wanted}))) {
              return failed("Failed to set SELinux to {} mode. It is disabled until the next boot.", wanted);
            }
            return ok("SELinux has been set to {} mode", wanted).with_changes(old_and_new(old, wanted));
          }};
}

Dict wanted_booleans(const Dict& given) {
  if (!given.get("booleans").truthy()) return {{given.get("name"), given.get("value")}};
  Dict wanted;
  for (const Value& item : listify(given.get("booleans")))
    wanted.update(item.is_dict() ? item.as_dict() : Dict{{item, given.get("value")}});
  return sorted_by_key(wanted);
}

Plan plan_boolean(Context& context, const Args& args) {
  const Value known = context.call("selinux.list_sebool");
  const bool persists = args.flag("persist");
  Strings correct;
  Dict settings, changes;
  for (const auto& [name, value] : wanted_booleans(args.keywords())) {
    const Value* held = known.as_dict().find(name);
    if (!held) return failed("Boolean {} is not available", name).blame(args.flag("booleans") ? "booleans" : "name");
    const std::optional<bool> is_on = switch_in(value);
    if (!is_on) return failed("{} is not a valid value for the boolean {}", value, name).blame("value");
    const Value setting = *is_on ? "on" : "off";
    const Value now = held->as_dict().get("State");
    const Value before = persists ? Value::tuple({now, held->as_dict().get("Default")}) : now;
    const Value after = persists ? Value::tuple({setting, setting}) : setting;
    if (before == after) {
      correct.push_back(str(name));
    } else {
      settings.set(name, setting);
      changes.set(name, old_and_new(before, after));
    }
  }
  std::string comment =
      correct.empty() ? "" : "The following booleans were in the correct state: " + join(correct, ", ");
  if (settings.empty()) return ok("{}", comment);
  comment += comment.empty() ? "The following booleans" : "\nThe following booleans";
  const std::string names = join(to_strings(settings.keys()), ", ");
  return {would("{} would be changed: {}", comment, names).with_changes(changes), [=, &context] {
            if (!context.call("selinux.setsebools", {settings, persists}).truthy()) {
              return failed("Failed to set the following booleans: {}", Value(settings));
            }
            return ok("{} have been changed: {}", comment, names).with_changes(changes);
          }};
}

// One run of setsebool serves them all, which with `persist` saves rebuilding the policy for each.
Value aggregate(Context&, const Args& args) {
  Dict low = args["low"].as_dict();
  if (low.get("fun") != "boolean") return low;
  Dict booleans = wanted_booleans(low);
  for (const Value& chunk : args["chunks"].as_list()) {
    Dict& other = chunk.as_dict();
    if (other.contains("__agg__") || other.get("fun") != "boolean" ||
        other.get("persist").truthy() != low.get("persist").truthy())
      continue;
    for (const auto& [name, value] : wanted_booleans(other)) booleans.ensure(name, value);
    other.set("__agg__", true);
  }
  low.set("booleans", booleans);
  return low;
}

constexpr FunctionDef kHooks[] = {
    {"selinux.mod_aggregate", "Join booleans into one state.", {}, aggregate, kAggregateParams}};

Value module_named(Context& context, const Value& name) {
  return context.call("selinux.list_semod").as_dict().get(name);
}

Plan plan_installation(Context& context, const std::string& name, const std::string& source) {
  if (is_installed(context, name, source)) return ok("Module {} is already installed", source);
  return {would("Module {} is set to be installed", source), [=, &context] {
            if (!context.call("selinux.install_semod", {source}).truthy())
              return failed("Failed to install module {}", source);
            return ok("Module {} has been installed", source).with_change(name, "installed");
          }};
}

Plan plan_module_install(Context& context, const Args& args) {
  const std::string file = path::basename(args.text("name"));
  return plan_installation(context, file.substr(0, file.rfind('.')), args.text("name"));
}

Plan plan_module_remove(Context& context, const Args& args) {
  const Value& name = args["name"];
  if (module_named(context, name).is_none()) return ok("Module {} is already removed", name);
  return {would("Module {} is set to be removed", name), [&context, &name] {
            if (!context.call("selinux.remove_semod", {name}).truthy())
              return failed("Failed to remove module {}", name);
            return ok("Module {} has been removed", name).with_change(name, "removed");
          }};
}

Plan plan_module_state(Context& context, const Args& args, bool enables) {
  const Value& name = args["name"];
  const Value module = module_named(context, name);
  if (module.is_none()) return failed("Module {} is not available", name).blame("name");
  if (module.as_dict().get("Enabled").truthy() == enables) return ok("Module {} is in the desired state", name);
  return {would("Module {} is set to be toggled to {}", name, args["module_state"]), [&, enables] {
            const char* state = enables ? "enabled" : "disabled";
            if (!context.call("selinux.setsemod", {name, state}).truthy()) {
              return failed("Failed to set the Module {} to {}", name, args["module_state"]);
            }
            return ok("Module {} has been set to {}", name, args["module_state"]).with_change(name, state);
          }};
}

Plan plan_module(Context& context, const Args& args) {
  if (args.flag("install") && args.flag("remove"))
    return failed("Cannot install and remove at the same time").blame("remove");
  if (args.flag("remove")) return plan_module_remove(context, args);
  const std::optional<bool> enables = switch_in(args["module_state"]);
  if (!enables)
    return failed("{} is not a valid state for the {} module.", args["module_state"], args["name"])
        .blame("module_state");
  if (args["version"] != "any") return failed("semodule no longer reports the versions of modules").blame("version");
  if (!args.flag("install")) return plan_module_state(context, args, *enables);
  const Plan installation =
      plan_installation(context, args.text("name"), args.text(args.flag("source") ? "source" : "name"));
  if (installation.is_settled()) return plan_module_state(context, args, *enables);
  return {installation.preview(), [&context, &args, installation, enables] {
            Outcome installed = installation.apply();
            if (installed.result != true) return installed;
            return plan_module_state(context, args, *enables).apply().with_changes(installed.changes);
          }};
}

// For functions that return what cmd.run_all would.
std::optional<Outcome> failure_in(const Value& result, std::string_view action) {
  if (result.as_dict().get("retcode") == Value(0)) return std::nullopt;
  return failed("Error {}: {}", action, result.as_dict().get("stderr"));
}

List file_context_in(const Args& args) {
  return {args["name"], args["filetype"], args["sel_type"], args["sel_user"], args["sel_level"]};
}

Plan plan_file_context_present(Context& context, const Args& args) {
  const Value kind = context.call("selinux.filetype_id_to_string", {args["filetype"]});
  if (context.call("selinux.fcontext_get_policy", file_context_in(args)).truthy()) {
    return ok(R"(SELinux policy for "{}" already present with specified filetype "{}" and sel_type "{}".)",
              args["name"], kind, args["sel_type"]);
  }
  return {would(""), [&context, &args, kind] {
            const Dict rule = {{args["name"], Dict{{"filetype", kind}, {"sel_type", args["sel_type"]}}}};
            return failure_in(context.call("selinux.fcontext_add_policy", file_context_in(args)), "adding new rule")
                .value_or(ok("").with_changes(old_and_new(Dict(), rule)));
          }};
}

Plan plan_file_context_absent(Context& context, const Args& args) {
  const Value rule = context.call("selinux.fcontext_get_policy", file_context_in(args));
  if (!rule.truthy()) {
    return ok(R"(SELinux policy for "{}" already absent with specified filetype "{}" and sel_type "{}".)", args["name"],
              args["filetype"], args["sel_type"]);
  }
  const Dict changes = old_and_new(Dict{{args["name"], rule}}, Dict());
  return {would("").with_changes(changes), [&context, &args, changes] {
            return failure_in(context.call("selinux.fcontext_delete_policy", file_context_in(args)), "removing policy")
                .value_or(ok("").with_changes(changes));
          }};
}

Plan plan_relabelling(Context& context, const Args& args) {
  const List arguments = {args["name"], args["recursive"]};
  // A path that is missing, as one that an earlier state makes is in a dry run, has nothing to label.
  if (!host::lstat_of(args.text("name")) || !context.call("selinux.fcontext_policy_is_applied", arguments).truthy()) {
    return ok("SElinux policies are already applied for filespec \"{}\"", args["name"]);
  }
  return {would(""), [&context, arguments] {
            const Value result = context.call("selinux.fcontext_apply_policy", arguments);
            return failure_in(result, "applying the policy")
                .value_or(ok("").with_changes(result.as_dict().get("changes", Dict())));
          }};
}

Plan plan_port(Context& context, const Args& args, bool is_wanted) {
  const auto rule_of_type = [&](const Value& type) {
    return context.call("selinux.port_get_policy", {args["name"], type, args["protocol"], args["port"]});
  };
  if (rule_of_type(args["sel_type"]).truthy() == is_wanted) {
    return ok(R"(SELinux policy for "{}" already {} with specified sel_type "{}", protocol "{}" and port "{}".)",
              args["name"], is_wanted ? "present" : "absent", args["sel_type"], args["protocol"], args["port"]);
  }
  return {would(""), [&context, &args, is_wanted, rule_of_type] {
            const Value old = rule_of_type(is_wanted ? Value() : args["sel_type"]);
            Dict keywords = {{"protocol", args["protocol"]}, {"port", args["port"]}};
            if (is_wanted) keywords.update({{"sel_type", args["sel_type"]}, {"sel_range", args["sel_range"]}});
            const char* verb = !is_wanted ? "delete" : old.truthy() ? "modify" : "add";
            const Value result = context.call(fmt::format("selinux.port_{}_policy", verb), {args["name"]}, keywords);
            return failure_in(result, is_wanted ? "adding new policy" : "deleting policy")
                .value_or(ok("").with_changes(old_and_new(old, rule_of_type(args["sel_type"]))));
          }};
}

constexpr Param kType{"sel_type", kAnyType.doc};
constexpr Param kFileType{"filetype='a'", "The kind of file: a for all, or one of f, d, c, b, s, l and p."};
constexpr Param kModule{"name", "The policy module."};

constexpr StateDef kStates[] = {
    {"selinux.mode",
     "Set the mode, now and after a boot. Not tried on the real thing.",
     {{"name", "enforcing, permissive or disabled."}},
     plan_mode,
     nullptr,
     {},
     needs<"semanage">},
    {"selinux.boolean",
     "Set booleans.",
     {{"name", "The boolean."},
      {"value=None", "on or off."},
      {"booleans=None", "Several instead: names that take `value`, or values by name."},
      {"persist=False", "Also after a boot."}},
     plan_boolean,
     nullptr,
     {},
     needs<"semanage">},
    {"selinux.module",
     "Enable, disable, install or remove a policy module.",
     {kModule,
      {"module_state='Enabled'", "Enabled or Disabled."},
      {"version='any'", "Any other fails, since modules no longer have versions."},
      {"install=False", "Install it first, unless that very file is installed."},
      {"source=None", "The file to install: a path, or a salt:// address."},
      {"remove=False", "Remove it."}},
     plan_module,
     nullptr,
     {},
     needs<"semanage">},
    {"selinux.module_install",
     "Install a policy module, unless that very file is installed.",
     {{"name", "A path, or a salt:// address."}},
     plan_module_install,
     nullptr,
     {},
     needs<"semanage">},
    {"selinux.module_remove", "Remove a policy module.", {kModule}, plan_module_remove, nullptr, {}, needs<"semanage">},
    {"selinux.fcontext_policy_present",
     "Have a rule for labelling paths.",
     {kFileSpec, kType, kFileType, kUser, kLevel},
     plan_file_context_present,
     nullptr,
     {},
     needs<"semanage">},
    {"selinux.fcontext_policy_absent",
     "Remove a rule for labelling paths, if it has these fields.",
     {kFileSpec, kFileType, kAnyType, kUser, kLevel},
     plan_file_context_absent,
     nullptr,
     {},
     needs<"semanage">},
    {"selinux.fcontext_policy_applied",
     "Label files as the policy says. Not tried on the real thing.",
     {},
     plan_relabelling,
     nullptr,
     kRelabelParams,
     needs<"semanage">},
    {"selinux.port_policy_present",
     "Give a port a type.",
     {kPortName, kType, kProtocol, kPort, kPortRange},
     [](Context& context, const Args& args) { return plan_port(context, args, true); },
     nullptr,
     {},
     needs<"semanage">},
    {"selinux.port_policy_absent",
     "Remove the rule for a port.",
     {kPortName, kAnyType, kProtocol, kPort},
     [](Context& context, const Args& args) { return plan_port(context, args, false); },
     nullptr,
     {},
     needs<"semanage">},
};

}  // namespace

void add_selinux_states(Registry& registry) {
  registry.add(kStates);
  registry.add(kHooks, Plugin::State);
}

}  // namespace brine
