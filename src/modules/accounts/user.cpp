// The user execution module.
#include <algorithm>
#include <array>
#include <set>

#include "host/file_version.h"
#include "modules/accounts/common.h"
#include "modules/arguments.h"
#include "modules/tool.h"
#include "value/order.h"

namespace brine {
namespace accounts {
namespace {

constexpr std::array<std::string_view, 5> kGecosFields = {"fullname", "roomnumber", "workphone", "homephone", "other"};

std::optional<host::User> find_user(const std::string& name, const host::Root& root) {
  return find_entry(name, root, host::user_named, host::all_users);
}

host::User existing_user(const Args& args, const host::Root& root) {
  std::optional<host::User> user = find_user(args.text("name"), root);
  if (!user) fail(Fault::Command, "User '{}' does not exist", args["name"]);
  return std::move(*user);
}

using GroupsById = std::multimap<gid_t, host::Group>;

// Several local groups may share an id, and then the user is in all of them.
std::set<std::string> group_names(const host::User& user, const host::Root& root, const GroupsById& local_groups) {
  std::set<gid_t> ids = {user.gid};
  if (root) {
    for (const auto& [id, group] : local_groups) {
      if (std::count(group.members.begin(), group.members.end(), user.name) > 0) ids.insert(group.gid);
    }
  } else {
    for (const gid_t id : host::group_ids_of(user)) ids.insert(id);
  }
  std::set<std::string> names;
  for (const gid_t id : ids) {
    for (auto [entry, end] = local_groups.equal_range(id); entry != end; ++entry) names.insert(entry->second.name);
    if (root || local_groups.contains(id)) continue;
    if (const std::optional<host::Group> group = host::group_with_id(id)) names.insert(group->name);
  }
  return names;
}

const GroupsById& local_groups(Context& context, const host::Root& root) {
  return context.memo.get<host::ParsedFile<GroupsById>>().of(root.value_or("") + "/etc/group", [&] {
    GroupsById groups;
    for (const host::Group& group : host::all_groups(root.value_or(""))) groups.emplace(group.gid, group);
    return groups;
  });
}

Strings gecos_fields(const host::User& user) {
  const Views given = split(user.gecos, ",", kGecosFields.size() - 1);
  Strings fields(given.begin(), given.end());
  fields.resize(kGecosFields.size());
  return fields;
}

std::string gecos_from(const Strings& fields) { return std::string(trim_right(join(fields, ","), ",")); }

Dict describe(const host::User& user, const host::Root& root, const GroupsById& groups) {
  Dict info = {{"gid", user.gid},         {"groups", Value::list_of(group_names(user, root, groups))},
               {"home", user.home},       {"name", user.name},
               {"passwd", user.password}, {"shell", user.shell},
               {"uid", user.uid}};
  const Strings fields = gecos_fields(user);
  for (size_t i = 0; i < fields.size(); ++i) info.set(kGecosFields[i], fields[i]);
  return info;
}

Value info(Context& context, const Args& args) {
  const host::Root root = root_of(args);
  const std::optional<host::User> user = find_user(str(args["name"]), root);
  return user ? describe(*user, root, local_groups(context, root)) : Dict();
}

Value getent(Context& context, const Args& args) {
  const host::Root root = root_of(args);
  const GroupsById& groups = local_groups(context, root);
  List all;
  for (const host::User& user : host::all_users(root)) all.emplace_back(describe(user, root, groups));
  return all;
}

Value list_users(Context&, const Args& args) {
  List names;
  for (const host::User& user : host::all_users(root_of(args))) names.emplace_back(user.name);
  return sorted(names);
}

Value list_groups(Context& context, const Args& args) {
  const std::optional<host::User> user = host::user_named(args.text("name"));
  return user ? Value::list_of(group_names(*user, {}, local_groups(context, {}))) : List();
}

Value primary_group(Context&, const Args& args) {
  const gid_t id = existing_user(args, {}).gid;
  const std::optional<host::Group> group = host::group_with_id(id);
  return group ? group->name : std::to_string(id);
}

bool set_groups(Context& context, const Args& args, bool append) {
  const host::Root root = root_of(args);
  const Strings groups = comma_list(args["groups"]);
  if (group_names(existing_user(args, root), root, local_groups(context, root)) ==
      std::set(groups.begin(), groups.end()))
    return true;
  return tool_succeeds(context, command_on(args, {"usermod", append ? "-aG" : "-G", join(groups, ",")}));
}

bool is_set(const Args& args, std::string_view parameter) {
  return !args[parameter].is_none() && args[parameter] != "";
}

void add_primary_group_options(const Args& args, Strings& argv) {
  const std::string name = args.text("name");
  const Strings groups = comma_list(args["groups"]);
  if (is_set(args, "gid")) {
    argv.insert(argv.end(), {"-g", args.text("gid")});
  } else if (!args["usergroup"].is_false() && find_entry(name, root_of(args), host::group_named, host::all_groups) &&
             (args.flag("usergroup") || std::count(groups.begin(), groups.end(), name) > 0)) {
    argv.insert(argv.end(), {"-g", name});  // useradd would refuse to make it again.
  } else if (args.flag("usergroup") && !args.flag("local")) {
    argv.emplace_back("-U");
  }
  if (args["usergroup"].is_false()) argv.emplace_back(args.flag("local") ? "-n" : "-N");
}

Value add(Context& context, const Args& args) {
  Strings argv = {args.flag("local") ? "luseradd" : "useradd"};
  for (const auto& [parameter, option] : {std::pair("shell", "-s"), {"uid", "-u"}, {"home", "-d"}}) {
    if (is_set(args, parameter)) argv.insert(argv.end(), {option, args.text(parameter)});
  }
  add_primary_group_options(args, argv);
  if (!args.flag("createhome") || !args.flag("local")) argv.emplace_back(args.flag("createhome") ? "-m" : "-M");
  if (args.flag("nologinit")) argv.emplace_back("-l");
  if (!args.flag("unique")) argv.emplace_back("-o");
  if (args.flag("system")) argv.emplace_back("-r");
  Strings fields;
  for (const std::string_view field : kGecosFields) fields.push_back(args.optional_text(field).value_or(""));
  if (!gecos_from(fields).empty()) argv.insert(argv.end(), {"-c", gecos_from(fields)});
  return tool_succeeds(context, command_on(args, argv)) && (!args.flag("groups") || set_groups(context, args, false));
}

Value remove(Context& context, const Args& args) {
  Strings argv = {args.flag("local") ? "luserdel" : "userdel"};
  if (args.flag("remove")) argv.emplace_back("-r");
  if (args.flag("force") && !args.flag("local")) argv.emplace_back("-f");
  return tool_succeeds(context, command_on(args, argv));
}

// The new value is the function's second argument.
Value modify(Context& context, const Args& args, Strings options) {
  existing_user(args, root_of(args));
  options.insert(options.begin(), "usermod");
  options.push_back(str(args.at(1)));
  return tool_succeeds(context, command_on(args, options));
}

Value change_home(Context& context, const Args& args) {
  if (args["home"] == existing_user(args, root_of(args)).home) return true;
  return modify(context, args, {args.flag("persist") ? "-md" : "-d"});
}

Value rename(Context& context, const Args& args) {
  if (find_user(args.text("new_name"), root_of(args)))
    fail(Fault::Command, "User '{}' already exists", args["new_name"]);
  return modify(context, args, {"-l"});
}

template <size_t kField>
Value change_gecos(Context& context, const Args& args) {
  Strings fields = gecos_fields(existing_user(args, root_of(args)));
  const std::string wanted = args.optional_text(kGecosFields[kField]).value_or("");
  if (kField + 1 < kGecosFields.size() && contains(wanted, ",")) {
    Args::reject(kGecosFields[kField], fmt::format("Unsupported char ',' in {}", wanted));
  }
  if (std::exchange(fields[kField], wanted) == wanted) return true;
  return tool_succeeds(context, command_on(args, {"usermod", "-c", gecos_from(fields)}));
}

constexpr Param kName{"name", "The user."};

constexpr FunctionDef kFunctions[] = {
    {"user.info",
     "A user's ids, groups, home, shell and GECOS fields, or {} if there is no such user.",
     {kName, kRoot},
     info},
    {"user.getent", "user.info of every user.", {kRefresh, kRoot}, getent},
    {"user.list_users", "The names of all users.", {kRoot}, list_users},
    {"user.list_groups", "The groups that a user is in.", {kName}, list_groups},
    {"user.primary_group", "The name of a user's primary group.", {kName}, primary_group},
    {"user.add",
     "Create a user.",
     {kName,
      {"uid=None", "Its id. By default, the next free one."},
      {"gid=None", "The name or id of its primary group."},
      {"groups=None", "Its other groups."},
      {"home=None", "Its home folder."},
      {"shell=None", "Its login shell."},
      {"unique=True", "Refuse an id that is taken."},
      {"system=False", "Choose an id from the system's range."},
      {"fullname=''", "A GECOS field."},
      {"roomnumber=''", "A GECOS field."},
      {"workphone=''", "A GECOS field."},
      {"homephone=''", "A GECOS field."},
      {"other=''", "A GECOS field."},
      {"createhome=True", "Create its home folder."},
      {"loginclass=None", "BSD only.", Support::NoEffect},
      {"nologinit=False", "Leave it out of lastlog and faillog."},
      kRoot,
      {"usergroup=None", "Whether to give it a group of its own name. By default, as login.defs says."},
      kLocal},
     add},
    {"user.delete",
     "Delete a user.",
     {kName,
      {"remove=False", "Delete its home and mail too."},
      {"force=False", "Even if it is logged in."},
      kRoot,
      kLocal},
     remove},
    {"user.rename", "Rename a user.", {kName, {"new_name", "Its new name."}, kRoot}, rename},
    {"user.chuid",
     "Change a user's id.",
     {kName, {"uid", "The id."}, kRoot},
     [](Context& context, const Args& args) { return modify(context, args, {"-u"}); }},
    {"user.chgid",
     "Change a user's primary group.",
     {kName, {"gid", "Its name or id."}, kRoot},
     [](Context& context, const Args& args) { return modify(context, args, {"-g"}); }},
    {"user.chshell",
     "Change a user's login shell.",
     {kName, {"shell", "Its path."}, kRoot},
     [](Context& context, const Args& args) { return modify(context, args, {"-s"}); }},
    {"user.chhome",
     "Change a user's home folder.",
     {kName, {"home", "Its path."}, {"persist=False", "Move the old one there."}, kRoot},
     change_home},
    {"user.chgroups",
     "Change the groups that a user is in.",
     {kName,
      {"groups", "A list, or names with commas between them."},
      {"append=False", "Keep those that it is in."},
      kRoot},
     [](Context& context, const Args& args) -> Value { return set_groups(context, args, args.flag("append")); }},
    {"user.chfullname", "Change a user's full name.", {kName, {"fullname", "The text."}, kRoot}, change_gecos<0>},
    {"user.chroomnumber", "Change a user's room number.", {kName, {"roomnumber", "The text."}, kRoot}, change_gecos<1>},
    {"user.chworkphone", "Change a user's work phone.", {kName, {"workphone", "The text."}, kRoot}, change_gecos<2>},
    {"user.chhomephone", "Change a user's home phone.", {kName, {"homephone", "The text."}, kRoot}, change_gecos<3>},
    {"user.chother", "Change a user's last GECOS field.", {kName, {"other", "The text."}, kRoot}, change_gecos<4>},
};

}  // namespace
}  // namespace accounts

void add_user_functions(Registry& registry) { registry.add(accounts::kFunctions); }

}  // namespace brine
