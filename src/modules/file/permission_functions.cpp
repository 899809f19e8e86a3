// The functions that change owners, permissions, flags and SELinux contexts.
#include "func/registry.h"
#include "host/observer.h"
#include "host/place.h"
#include "host/process.h"
#include "host/tree.h"
#include "modules/file/arguments.h"
#include "modules/file/labels.h"
#include "modules/file/metadata.h"
#include "value/order.h"

namespace brine::file {
namespace {

// Salt returns None, or what went wrong as text.
Value change_owner(const Context& context, const Args& args, const Value& user, bool follow_links) {
  const std::string path = path_argument(args);
  const Metadata wanted(context, user, args["group"]);
  const auto [uid, gid, mode] = wanted.permissions;
  std::string faults;
  if (!wanted.user.is_none() && !uid) faults += "User does not exist\n";
  if (!wanted.group.is_none() && !gid) faults += "Group does not exist\n";
  if (!host::lstat_of(path)) faults += "File not found";
  if (!faults.empty()) return faults;
  host::check(
      (follow_links && host::exists(path) ? ::chown : ::lchown)(path.c_str(), uid.value_or(-1), gid.value_or(-1)),
      path);
  return {};
}

Value set_mode(Context&, const Args& args) {
  const std::string path = path_argument(args);
  const std::optional<mode_t> mode = parse_mode(args["mode"], "mode");
  if (!mode) refuse("mode", "Invalid Mode {}", args["mode"]);
  if (!host::exists(path)) fail(Fault::Command, "{}: File not found", path);
  host::about_to_change_target(path, host::Aspect::Permissions);
  host::Place(path, host::Place::Last::Target).set_mode(*mode);
  return mode_text(require_stat(path, true).st_mode);
}

Value check_perms(Context& context, const Args& args) {
  const std::string name = path_argument(args, "name");
  const Metadata wanted(context, args["user"], args["group"], parse_mode(args["mode"], "mode"));
  const struct stat info = require_stat(name, args.flag("follow_symlinks"));
  Value result = args["ret"];
  if (!result.truthy()) result = Dict{{"name", name}, {"changes", Dict()}, {"comment", ""}, {"result", true}};
  Dict& changes = result.as_dict().ensure("changes", Dict()).as_dict();
  wanted.report(wanted.drift_of(info), changes);
  const std::optional<std::string> flags = S_ISREG(info.st_mode) ? args.optional_text("attrs") : std::nullopt;
  const bool flags_differ = flags && !has_flags(name, *flags);
  if (flags_differ) changes.set("attrs", Dict{{"old", read_flags(name)}, {"new", *flags}});
  const SelinuxContext label =
      SelinuxContext::from_arguments(args).missing_from(SelinuxContext::of(name).value_or(SelinuxContext()));
  if (!label.empty()) changes.set("selinux", label.describe_change(name));
  if (!context.option("test").truthy()) {
    wanted.enforce(name, info, args.flag("follow_symlinks"));
    if (!label.empty()) label.put_on(name, true);
    if (flags_differ) set_flags(name, *flags);
  } else if (!changes.empty()) {
    result.as_dict().set("result", nullptr);
  }
  return Value::tuple({result, Dict{{"luser", user_name(info.st_uid)},
                                    {"lgroup", group_name(info.st_gid)},
                                    {"lmode", mode_text(info.st_mode)}}});
}

Value lsattr(Context&, const Args& args) {
  const std::string path = path_argument(args);
  if (!host::exists(path)) refuse("path", "File or directory does not exist: {}", path);
  Dict found;
  const auto add = [&](const std::string& file) {
    if (const auto letters = host::is_file(file) || host::is_directory(file) ? read_flags(file) : std::nullopt)
      found.set(file, iterate(*letters));
  };
  if (!host::is_directory(path)) add(path);
  host::walk(path, [&](const host::TreeEntry& entry) { add(entry.path); }, {.most_depth = 1});
  return found;
}

Value chattr(Context&, const Args& args) {
  if (args["operator"] != "add" && args["operator"] != "remove")
    refuse("operator", "Need an operator: 'add' or 'remove' to modify attributes.");
  if (args["attributes"].is_none()) refuse("attributes", "Need attributes: [aAcCdDeijPsStTu]");
  Strings argv{"chattr", (args["operator"] == "add" ? "+" : "-") + args.text("attributes")};
  if (args.flag("flags")) argv.push_back("-" + args.text("flags"));
  if (!args["version"].is_none()) argv.insert(argv.end(), {"-v", args.text("version")});
  argv.emplace_back("--");
  for (const Value& file : args.rest()) argv.push_back(str(file));
  return host::run({.argv = argv}).status == 0;
}

Value get_selinux_context(Context&, const Args& args) {
  const std::optional<SelinuxContext> label = SelinuxContext::of(path_argument(args));
  if (!label) return fmt::format("No selinux context information is available for {}", args["path"]);
  return trim_right(join(label->fields, ":"), ":");
}

Value set_selinux_context(Context& context, const Args& args) {
  const SelinuxContext wanted = SelinuxContext::from_argument(
      Dict{{"seuser", args["user"]}, {"serole", args["role"]}, {"setype", args["type"]}, {"serange", args["range"]}});
  if (wanted.empty()) return false;
  wanted.put_on(path_argument(args), args.flag("persist"));
  return get_selinux_context(context, args);
}

constexpr Param kPath{"path", "The path."};
constexpr Param kUser{"user", "The owner, by name or number."};
constexpr Param kGroup{"group", "The group, by name or number."};

constexpr FunctionDef kFunctions[] = {
    {"file.chown",
     "Change a file's owner and group.",
     {kPath, kUser, kGroup},
     [](Context& context, const Args& args) { return change_owner(context, args, args["user"], true); }},
    {"file.lchown",
     "Change the owner and group of a file, or of a link itself.",
     {kPath, kUser, kGroup},
     [](Context& context, const Args& args) { return change_owner(context, args, args["user"], false); }},
    {"file.chgrp",
     "Change a file's group.",
     {kPath, kGroup},
     [](Context& context, const Args& args) { return change_owner(context, args, {}, true); }},
    {"file.set_mode", "Change a file's permissions.", {kPath, {"mode", "In octal."}}, set_mode},
    {"file.check_perms",
     "Put a file's owner, group and permissions right, and return a state's result with the old ones.",
     {{"name", "The path."},
      {"ret", "A result to add to, or None."},
      kUser,
      kGroup,
      {"mode", "In octal."},
      {"attrs=None", "The flags of chattr."},
      {"follow_symlinks=False", "Change a link's target."},
      kSeUser,
      kSeRole,
      kSeType,
      kSeRange},
     check_perms},
    {"file.lsattr", "The chattr flags of a file, or of those in a folder.", {kPath}, lsattr},
    {"file.chattr",
     "Add or remove chattr flags.",
     {{"*files", "The paths."},
      {"**kwargs", "Other keywords have no effect.", Support::NoEffect},
      {"operator=None", "add or remove."},
      {"attributes=None", "The flags' letters."},
      {"flags=None", "chattr's own options, such as R."},
      {"version=None", "A generation number to set."}},
     chattr},
    {"file.get_selinux_context", "A file's SELinux context.", {kPath}, get_selinux_context},
    {"file.set_selinux_context",
     "Change parts of a file's SELinux context.",
     {kPath,
      {"user=None", "The user."},
      {"role=None", "The role."},
      {"type=None", "The type."},
      {"range=None", "The range."},
      {"persist=False", "Also add a rule to the policy."}},
     set_selinux_context},
    {"file.restorecon",
     "Give a path the SELinux context that the policy has for it.",
     {kPath, {"recursive=False", "And everything below it."}},
     [](Context&, const Args& args) {
       return Value(
           host::run({.argv = {"restorecon", args.flag("recursive") ? "-FR" : "-F", "--", path_argument(args)}})
               .status == 0);
     }},
};

}  // namespace

void add_permission_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::file
