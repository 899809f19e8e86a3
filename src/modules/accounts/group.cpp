// The group execution module.
#include <algorithm>

#include "modules/accounts/common.h"
#include "modules/arguments.h"
#include "modules/tool.h"

namespace brine {
namespace accounts {
namespace {

std::optional<host::Group> find_group(const Args& args) {
  return find_entry(str(args["name"]), root_of(args), host::group_named, host::all_groups);
}

Dict describe(const host::Group& group) {
  return {
      {"name", group.name}, {"passwd", group.password}, {"gid", group.gid}, {"members", Value::list_of(group.members)}};
}

Value info(Context&, const Args& args) {
  const std::optional<host::Group> group = find_group(args);
  return group ? describe(*group) : Dict();
}

Value getent(Context&, const Args& args) {
  List all;
  for (const host::Group& group : host::all_groups(root_of(args))) all.emplace_back(describe(group));
  return all;
}

Value add(Context& context, const Args& args) {
  Strings argv = {args.flag("local") ? "lgroupadd" : "groupadd"};
  if (args.flag("gid"))
    argv.insert(argv.end(), {args.flag("non_unique") && !args.flag("local") ? "-og" : "-g", args.text("gid")});
  if (args.flag("system")) argv.emplace_back("-r");
  return tool_succeeds(context, command_on(args, argv));
}

Value remove(Context& context, const Args& args) {
  return tool_succeeds(context, command_on(args, {args.flag("local") ? "lgroupdel" : "groupdel"}));
}

Value change_id(Context& context, const Args& args) {
  return tool_succeeds(context,
                       command_on(args, {"groupmod", args.flag("non_unique") ? "-og" : "-g", args.text("gid")}));
}

Value add_member(Context& context, const Args& args) {
  return tool_succeeds(context, command_on(args, {"gpasswd", "--add", args.text("username")}));
}

Value remove_member(Context& context, const Args& args) {
  const std::optional<host::Group> group = find_group(args);
  const std::string user = args.text("username");
  if (!group || std::count(group->members.begin(), group->members.end(), user) == 0) return true;
  return tool_succeeds(context, command_on(args, {"gpasswd", "--delete", user}));
}

Value set_members(Context& context, const Args& args) {
  return tool_succeeds(context,
                       command_on(args, {"gpasswd", "--members", join(comma_list(args["members_list"]), ",")}));
}

constexpr Param kName{"name", "The group."};
constexpr Param kUser{"username", "The user."};
constexpr Param kNonUnique{"non_unique=False", "Allow an id that is taken."};

constexpr FunctionDef kFunctions[] = {
    {"group.info", "A group's id and members, or {} if there is no such group.", {kName, kRoot}, info},
    {"group.getent", "group.info of every group.", {kRefresh, kRoot}, getent},
    {"group.add",
     "Create a group.",
     {kName,
      {"gid=None", "Its id. By default, the next free one."},
      {"system=False", "Choose an id from the system's range."},
      kRoot,
      kNonUnique,
      kLocal},
     add},
    {"group.delete", "Delete a group.", {kName, kRoot, kLocal}, remove},
    {"group.chgid", "Change a group's id.", {kName, {"gid", "The id."}, kRoot, kNonUnique}, change_id},
    {"group.adduser", "Add a user to a group.", {kName, kUser, kRoot}, add_member},
    {"group.deluser", "Take a user out of a group.", {kName, kUser, kRoot}, remove_member},
    {"group.members",
     "Replace a group's members.",
     {kName, {"members_list", "Their names, with commas between them."}, kRoot},
     set_members},
};

}  // namespace
}  // namespace accounts

void add_group_functions(Registry& registry) { registry.add(accounts::kFunctions); }

}  // namespace brine
