// The group states.
#include <set>

#include "func/registry.h"
#include "host/accounts.h"
#include "host/forecast.h"
#include "modules/arguments.h"
#include "value/order.h"

namespace brine {
namespace {

Dict group_info(Context& context, const Args& args) {
  if (const Value* group = host::foreseen(host::Subject::Group, args.text("name")))
    return group->is_dict() ? group->as_dict() : Dict();
  return context.call("group.info", {args.text("name")}, args.flag("local") ? Dict{{"root", "/"}} : Dict()).as_dict();
}

std::set<std::string> names_in(const Value& users) {
  const Strings names = comma_list(users);
  return {names.begin(), names.end()};
}

// Those of the users who are, or are not, among the members.
List select_users(const Value& users, const std::set<std::string>& members, bool are_members) {
  List selected;
  for (const std::string& user : comma_list(users)) {
    if (members.contains(user) == are_members) selected.emplace_back(user);
  }
  return selected;
}

// The new value of each attribute that differs.
Dict differences(const Args& args, const Dict& group) {
  Dict changes;
  if (args.flag("gid") && group.get("gid") != Value(args.integer("gid"))) changes.set("gid", args.integer("gid"));
  const std::set<std::string> members = names_in(group.get("members"));
  if (!args["members"].is_none() && names_in(args["members"]) != members) {
    changes.set(args.flag("members") ? "members" : "delusers",
                args.flag("members") ? args["members"] : group.get("members"));
  }
  if (const List users = select_users(args["addusers"], members, false); !users.empty()) changes.set("addusers", users);
  if (const List users = select_users(args["delusers"], members, true); !users.empty()) changes.set("delusers", users);
  return changes;
}

void foresee_group(const Args& args, const Dict& group) {
  std::set<std::string> members = names_in(args["members"].is_none() ? group.get("members") : args["members"]);
  members.merge(names_in(args["addusers"]));
  for (const std::string& user : names_in(args["delusers"])) members.erase(user);
  host::foresee(host::Subject::Group, args.text("name"),
                Dict{{"gid", args.flag("gid") ? Value(args.integer("gid")) : group.get("gid")},
                     {"members", Value::list_of(members)}});
}

// Returns what still differs afterwards.
Dict bring_into_line(Context& context, const Args& args, const Dict& wanted) {
  const std::string name = args.text("name");
  if (wanted.contains("gid"))
    context.call("group.chgid", {name, wanted.get("gid")}, {{"non_unique", args["non_unique"]}});
  if (wanted.contains("members")) context.call("group.members", {name, join(comma_list(wanted.get("members")), ",")});
  for (const Value& user : listify(wanted.get("addusers"))) context.call("group.adduser", {name, user});
  for (const Value& user : listify(wanted.get("delusers"))) context.call("group.deluser", {name, user});
  return differences(args, group_info(context, args));
}

Outcome create(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (args.flag("gid") && !args.flag("non_unique")) {
    if (const std::optional<host::Group> holder = host::group_with_id(args.integer("gid"))) {
      return failed("Group {} is not present but gid {} is already taken by group {}", name, args["gid"], holder->name)
          .blame("gid");
    }
  }
  Dict keywords;
  for (const char* parameter : {"gid", "system", "non_unique", "local"}) keywords.set(parameter, args[parameter]);
  if (!context.call("group.add", {name}, keywords).truthy()) return failed("Failed to create new group {}", name);
  if (const Dict left = bring_into_line(context, args, differences(args, group_info(context, args))); !left.empty()) {
    return failed("Group {} has been created but, some changes could not be applied", name).with_change("Failed", left);
  }
  return ok("New group {} created", name).with_changes(group_info(context, args));
}

Plan plan_present(Context& context, const Args& args) {
  if (!args["members"].is_none() && !(args["addusers"].is_none() && args["delusers"].is_none())) {
    return failed(
               R"(Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together. )")
        .blame("members");
  }
  if (!select_users(args["addusers"], names_in(args["delusers"]), true).empty()) {
    return failed("Error. Same user(s) can not be added and deleted simultaneously").blame("delusers");
  }
  const Dict group = group_info(context, args);
  foresee_group(args, group);
  if (group.empty()) return {would("Group {} set to be added", args["name"]), [&] { return create(context, args); }};
  const Dict wanted = differences(args, group);
  if (wanted.empty()) return ok("Group {} is present and up to date", args["name"]);
  std::string comment = "The following group attributes are set to be changed:\n";
  for (const auto& [key, value] : wanted) comment += fmt::format("{}: {}\n", key, value);
  return {would("{}", comment), [&context, &args, wanted, comment] {
            const Dict left = bring_into_line(context, args, wanted);
            if (left.empty()) return ok("{}", comment).with_change("Final", "All changes applied successfully");
            return failed("{}Some changes could not be applied", comment).with_change("Failed", left);
          }};
}

Plan plan_absent(Context& context, const Args& args) {
  if (group_info(context, args).empty()) return ok("Group not present");
  const std::string name = args.text("name");
  host::foresee(host::Subject::Group, name, {});
  return {would("Group {} is set for removal", name), [&context, &args, name]() -> Outcome {
            if (!context.call("group.delete", {name}, {{"local", args["local"]}}).truthy())
              return failed("Failed to remove group {}", name);
            return ok("Removed group {}", name).with_change(name, "");
          }};
}

constexpr Param kName{"name", "The group."};
constexpr Param kLocal{"local=False", "Consider only local groups, and use libuser's tools."};

constexpr StateDef kStates[] = {
    {"group.present",
     "Create a group, or bring one into line.",
     {kName,
      {"gid=None", "Its id. By default, the next free one."},
      {"system=False", "Choose an id from the system's range."},
      {"addusers=None", "Users who must be members."},
      {"delusers=None", "Users who must not be."},
      {"members=None", "All of its members, instead of `addusers` and `delusers`."},
      {"non_unique=False", "Allow an id that is taken."},
      kLocal},
     plan_present},
    {"group.absent", "Delete a group.", {kName, kLocal}, plan_absent},
};

}  // namespace

void add_group_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
