// The selinux execution module.
#include "modules/selinux.h"

#include <fcntl.h>

#include <algorithm>

#include "base/regex.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

using namespace selinux;

constexpr const char* kEnforce = "/sys/fs/selinux/enforce";
constexpr const char* kConfig = "/etc/selinux/config";
constexpr std::pair<std::string_view, std::string_view> kFileTypes[] = {
    {"a", "all files"},    {"f", "regular file"}, {"d", "directory"},     {"c", "character device"},
    {"b", "block device"}, {"s", "socket"},       {"l", "symbolic link"}, {"p", "named pipe"}};

std::string_view running_mode() {
  const std::optional<std::string> enforce = host::try_read_file(kEnforce);
  return !enforce ? "Disabled" : trim(*enforce) == "0" ? "Permissive" : "Enforcing";
}

Value configured_mode(Context&, const Args&) {
  const std::string mode = ascii_lower(shell_variable(read_settings(kConfig), "SELINUX").value_or(""));
  return mode.empty() ? Value() : Value(ascii_upper(mode.substr(0, 1)) + mode.substr(1));
}

Value set_mode(Context&, const Args& args) {
  const std::string mode = ascii_lower(args.text("mode"));
  if (!is_among(mode, "enforcing permissive disabled"))
    Args::reject("mode", fmt::format("Invalid mode {}", args["mode"]));
  const std::string config = with_shell_variable(host::read_file(kConfig), "SELINUX", mode);
  if (host::exists(kEnforce))
    host::write_fully(host::open_file(kEnforce, O_WRONLY), mode == "enforcing" ? "1" : "0", kEnforce);
  host::write_file(kConfig, config);
  return running_mode();
}

host::Finished change(Context& context, Strings argv) {
  ++context.changes_made();
  return run_tool(context, {std::move(argv)});
}

void for_each_row(Context& context, const Strings& argv, std::string_view pattern,
                  const std::function<void(const Regex::Match&)>& visit) {
  Regex(pattern, Regex::kMultiline).for_each(read_tool_once(context, argv), [&](const Regex::Match& row) {
    visit(row);
    return true;
  });
}

Dict booleans(Context& context) {
  Dict all;
  for_each_row(context, {"semanage", "boolean", "--list"}, R"(^(\S+) +\((\w+) *, *(\w+)\) *(.*?) *$)",
               [&](const Regex::Match& row) {
                 all.set(row.group(1),
                         Dict{{"State", row.group(2)}, {"Default", row.group(3)}, {"Description", row.group(4)}});
               });
  return all;
}

Value set_booleans(Context& context, const Value& pairs, bool persist) {
  if (!pairs.is_dict()) Args::reject("pairs", "'pairs' must be a mapping");
  Strings argv = {"setsebool"};
  if (persist) argv.emplace_back("-P");
  for (const auto& [name, value] : pairs.as_dict())
    argv.push_back(checked_operand("boolean", str(name)) + "=" + ascii_lower(str(value)));
  return change(context, argv).status == 0;
}

Dict modules(Context& context) {
  Dict all;
  for_each_row(context, {"semodule", "--list-modules=full"}, R"(^\d+ +(\S+) +\S+ *(disabled)?)",
               [&](const Regex::Match& row) {
                 all.set(row.group(1), Dict{{"Enabled", row.group(2).empty()}, {"Version", Value()}});
               });
  return all;
}

Value semodule(Context& context, std::string_view option, const std::string& value) {
  return change(context, {"semodule", fmt::format("--{}={}", option, value)}).status == 0;
}

std::string local_copy(Context& context, const std::string& source) {
  if (!source.starts_with("salt://")) return path::absolute(source);
  const Value cached = context.call("cp.cache_file", {source}, {{"saltenv", context.saltenv()}});
  if (!cached.truthy()) fail(Fault::Command, "Source file {} not found", source);
  return str(cached);
}

std::string_view describe_file_type(const Args& args) {
  const std::string code = choice(args, "filetype", "a f d c b s l p");
  return std::ranges::find(kFileTypes, code, [](const auto& type) { return type.first; })->second;
}

Dict context_fields(std::string_view context) {
  if (context == "<<None>>")
    return {{"sel_user", Value()}, {"sel_role", Value()}, {"sel_type", "<<none>>"}, {"sel_level", Value()}};
  return named_fields({"sel_user", "sel_role", "sel_type", "sel_level"}, split(context, ":", 3));
}

// The policy's rule for the paths, if it has these fields.
Value file_context(Context& context, const Args& args, const Dict& wanted) {
  Value found;
  const std::string pattern = fmt::format(
      R"(^{} +(all files|directory|socket|\w+ (?:file|device|link|pipe)) +(\S+) *$)", Regex::escape(args.text("name")));
  for_each_row(context, {"semanage", "fcontext", "--list"}, pattern, [&](const Regex::Match& row) {
    Dict rule = {{"filespec", args["name"]}, {"filetype", row.group(1)}};
    rule.update(context_fields(row.group(2)));
    const auto agrees = [&](const Dict::Entry& field) {
      return !field.value.truthy() || rule.get(field.key) == field.value;
    };
    if (std::ranges::all_of(wanted, agrees)) found = rule;
  });
  return found;
}

Value get_file_context(Context& context, const Args& args) {
  return file_context(context, args,
                      {{"filetype", args.flag("filetype") ? describe_file_type(args) : ""},
                       {"sel_type", args["sel_type"]},
                       {"sel_user", args["sel_user"]},
                       {"sel_level", args["sel_level"]}});
}

// Each pair is a parameter and its option.
Value semanage(Context& context, const Args& args, Strings argv,
               std::initializer_list<std::pair<std::string_view, std::string_view>> options,
               const std::string& subject) {
  argv.insert(argv.begin(), "semanage");
  for (const auto& [parameter, option] : options) {
    if (args.given(parameter) && args.flag(parameter))
      argv.push_back(fmt::format("--{}={}", option, args.text(parameter)));
  }
  argv.push_back(subject);
  return as_run_all(change(context, argv));
}

Value add_file_context(Context& context, const Args& args) {
  const bool exists =
      file_context(context, args, {{"filetype", args.flag("filetype") ? describe_file_type(args) : "all files"}})
          .truthy();
  return semanage(context, args, {"fcontext", exists ? "--modify" : "--add"},
                  {{"filetype", "ftype"}, {"sel_type", "type"}, {"sel_user", "seuser"}, {"sel_level", "range"}},
                  operand(args, "name"));
}

Value delete_file_context(Context& context, const Args& args) {
  return semanage(context, args, {"fcontext", "--delete"}, {{"filetype", "ftype"}}, operand(args, "name"));
}

Strings restorecon(const Args& args, const char* option) {
  Strings argv = {"restorecon", option, "-v", operand(args, "name")};
  if (args.flag("recursive")) argv.insert(argv.begin() + 1, "-R");
  return argv;
}

Value relabel(Context& context, const Args& args) {
  const host::Finished done = change(context, restorecon(args, "-F"));
  Dict changes;
  Regex(R"(^Relabeled (.*) from (\S+) to (\S+)$)", Regex::kMultiline).for_each(done.out, [&](const Regex::Match& row) {
    Dict before = context_fields(row.group(2)), after = context_fields(row.group(3));
    for (const Value& field : before.keys()) {
      if (before.get(field) != after.get(field)) continue;
      before.erase(field);
      after.erase(field);
    }
    changes.set(row.group(1), Dict{{"old", before}, {"new", after}});
    return true;
  });
  Dict result = as_run_all(done);
  if (!changes.empty()) result.set("changes", changes);
  return result;
}

struct Port {
  std::string protocol, number;
};

Port port_in(const Args& args) {
  for (const std::string& text : {args.text("name"), fmt::format("{}/{}", args["protocol"], args["port"])}) {
    if (const auto parts = Regex(R"((tcp|udp|sctp|dccp)/(\d+(?:-\d+)?))").full_match(text)) {
      return {std::string(parts->group(1)), std::string(parts->group(2))};
    }
  }
  Args::reject("name",
               fmt::format(R"(Invalid name "{}" format and protocol and port not provided or invalid: "{}" "{}".)",
                           args["name"], args["protocol"], args["port"]));
}

Value get_port(Context& context, const Args& args) {
  const Port port = port_in(args);
  Value found;
  for_each_row(context, {"semanage", "port", "--list"}, R"(^(\w+) +(\w+) +([\d, -]+?) *$)",
               [&](const Regex::Match& row) {
                 if (row.group(2) != port.protocol || !is_among(port.number, replace_all(row.group(3), ",", "")))
                   return;
                 if (found.truthy() || (args.flag("sel_type") && args["sel_type"] != row.group(1))) return;
                 found = Dict{{"sel_type", row.group(1)}, {"protocol", row.group(2)}, {"port", row.group(3)}};
               });
  return found;
}

Value change_port(Context& context, const Args& args, const char* action) {
  const Port port = port_in(args);
  return semanage(context, args, {"port", action, "--proto", port.protocol},
                  {{"sel_type", "type"}, {"sel_range", "range"}}, port.number);
}

constexpr Param kBoolean{"boolean", "The boolean."};
constexpr Param kPersist{"persist=False", "Also after a boot."};
constexpr Param kModule{"module", "The policy module."};
constexpr Param kFileContextParams[] = {
    kFileSpec, {"filetype=None", "One of a, f, d, c, b, s, l and p."}, kAnyType, kUser, kLevel};
constexpr Param kPortParams[] = {kPortName, kAnyType, kProtocol, kPort, kPortRange};

constexpr FunctionDef kFunctions[] = {
    {"selinux.selinux_fs_path",
     "Where the kernel's SELinux files are, or None.",
     {},
     [](Context&, const Args&) { return host::exists(kEnforce) ? Value(path::dirname(kEnforce)) : Value(); },
     {},
     needs<"semanage">},
    {"selinux.getenforce",
     "The mode now: Enforcing, Permissive or Disabled.",
     {},
     [](Context&, const Args&) { return Value(running_mode()); },
     {},
     needs<"semanage">},
    {"selinux.getconfig", "The mode after a boot.", {}, configured_mode, {}, needs<"semanage">},
    {"selinux.setenforce",
     "Set the mode, now as far as can be and after a boot. Returns the mode now. Not tried on the real thing.",
     {{"mode", "enforcing, permissive or disabled."}},
     set_mode,
     {},
     needs<"semanage">},
    {"selinux.list_sebool",
     "Every boolean.",
     {},
     [](Context& context, const Args&) { return Value(booleans(context)); },
     {},
     needs<"semanage">},
    {"selinux.getsebool",
     "The state, default and description of a boolean.",
     {kBoolean},
     [](Context& context, const Args& args) { return booleans(context).get(args["boolean"], Dict()); },
     {},
     needs<"semanage">},
    {"selinux.setsebool",
     "Set a boolean.",
     {kBoolean, {"value", "on or off."}, kPersist},
     [](Context& context, const Args& args) {
       return set_booleans(context, Dict{{args["boolean"], args["value"]}}, args.flag("persist"));
     },
     {},
     needs<"semanage">},
    {"selinux.setsebools",
     "Set several booleans at once.",
     {{"pairs", "Values by name."}, kPersist},
     [](Context& context, const Args& args) { return set_booleans(context, args["pairs"], args.flag("persist")); },
     {},
     needs<"semanage">},
    {"selinux.list_semod",
     "Every policy module.",
     {},
     [](Context& context, const Args&) { return Value(modules(context)); },
     {},
     needs<"semanage">},
    {"selinux.getsemod",
     "Whether a policy module is enabled.",
     {kModule},
     [](Context& context, const Args& args) { return modules(context).get(args["module"], Dict()); },
     {},
     needs<"semanage">},
    {"selinux.setsemod",
     "Enable or disable a policy module.",
     {kModule, {"state", "Enabled or Disabled."}},
     [](Context& context, const Args& args) {
       const bool enables = ascii_lower(choice(args, "state", "Enabled enabled Disabled disabled")) == "enabled";
       return semodule(context, enables ? "enable" : "disable", args.text("module"));
     },
     {},
     needs<"semanage">},
    {"selinux.install_semod",
     "Install a policy module.",
     {{"module_path", "A path, or a salt:// address."}},
     [](Context& context, const Args& args) {
       return semodule(context, "install", local_copy(context, args.text("module_path")));
     },
     {},
     needs<"semanage">},
    {"selinux.remove_semod",
     "Remove a policy module.",
     {kModule},
     [](Context& context, const Args& args) { return semodule(context, "remove", args.text("module")); },
     {},
     needs<"semanage">},
    {"selinux.filetype_id_to_string",
     "What semanage calls a kind of file.",
     {{"filetype='a'", kFileContextParams[1].doc}},
     [](Context&, const Args& args) { return Value(describe_file_type(args)); },
     {},
     needs<"semanage">},
    {"selinux.fcontext_get_policy",
     "The rule for labelling paths that has these fields, or None.",
     {},
     get_file_context,
     kFileContextParams,
     needs<"semanage">},
    {"selinux.fcontext_add_policy",
     "Add or change a rule for labelling paths.",
     {},
     add_file_context,
     kFileContextParams,
     needs<"semanage">},
    {"selinux.fcontext_delete_policy",
     "Remove a rule for labelling paths, which `name` and `filetype` identify.",
     {},
     delete_file_context,
     kFileContextParams,
     needs<"semanage">},
    {"selinux.fcontext_policy_is_applied",
     "What a relabelling would change, or ''. Not tried on the real thing.",
     {},
     [](Context&, const Args& args) { return Value(read_tool(restorecon(args, "-n"))); },
     kRelabelParams,
     needs<"semanage">},
    {"selinux.fcontext_apply_policy",
     "Label files as the policy says. Not tried on the real thing.",
     {},
     relabel,
     kRelabelParams,
     needs<"semanage">},
    {"selinux.port_get_policy",
     "The rule that lists a port, or None.",
     {},
     get_port,
     std::span(kPortParams).first(4),
     needs<"semanage">},
    {"selinux.port_add_policy",
     "Give a port a type.",
     {},
     [](Context& context, const Args& args) { return change_port(context, args, "--add"); },
     kPortParams,
     needs<"semanage">},
    {"selinux.port_modify_policy",
     "Give a port another type.",
     {},
     [](Context& context, const Args& args) { return change_port(context, args, "--modify"); },
     kPortParams,
     needs<"semanage">},
    {"selinux.port_delete_policy",
     "Remove the rule for a port.",
     {kPortName, kProtocol, kPort},
     [](Context& context, const Args& args) { return change_port(context, args, "--delete"); },
     {},
     needs<"semanage">},
};

}  // namespace

bool selinux::is_installed(Context& context, const std::string& name, const std::string& source) {
  if (!modules(context).contains(name)) return false;
  // semodule only extracts into its working folder.
  const std::string folder = fmt::format("{}/selinux.{}", context.option("cachedir"), getpid());
  host::make_directories(folder, 0700);
  ask_tool({.argv = {"semodule", "--hll", "--extract=" + name}, .cwd = folder});
  const Strings extracted = host::glob(folder + "/*");
  const std::string held = extracted.empty() ? "" : host::read_file(extracted.front());
  host::remove_all(folder);
  return !held.empty() && host::has_contents(local_copy(context, source), held);
}

void add_selinux_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
