// The grains states, which keep values in the static grains file.
#include <algorithm>

#include "func/registry.h"
#include "value/members.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

struct Grain {
  std::string path;  // With colons.
  std::optional<Value> value;

  Grain(const Context& context, const Args& args)
      : path(replace_all(args.text("name"), args.text("delimiter"), ":")), value(traverse(context.grains, path)) {}

  bool is_empty() const { return !value || !value->truthy(); }
  Outcome not_a_list() const { return failed("Grain {} is not a valid list", path).blame("name"); }
};

// The result of grains.set, reworded if it worked.
Outcome stored(const Value& report, Outcome success) {
  const Dict& fields = report.as_dict();
  if (!fields.get("result").truthy()) return failed("{}", fields.get("comment"));
  if (!success.changes.truthy()) success.changes = deep_copy(fields.get("changes"));
  return success;
}

Plan plan_exists(Context& context, const Args& args) {
  return Grain(context, args).value ? ok("Grain exists") : failed("Grain does not exist");
}

Plan plan_present(Context& context, const Args& args) {
  const Grain grain(context, args);
  const Value& value = args["value"];
  if (grain.value && *grain.value == value) return ok("Grain is already set");
  return {grain.value
              ? would("Grain {} is set to be changed", grain.path).with_change("changed", Dict{{grain.path, value}})
              : would("Grain {} is set to be added", grain.path).with_change("new", grain.path),
          [&context, &args, &value, path = grain.path] {
            return stored(context.call("grains.set", {path, value}, {{"force", args["force"]}}),
                          ok("Set grain {} to {}", path, value));
          }};
}

Plan plan_absent(Context& context, const Args& args) {
  const Grain grain(context, args);
  const bool deletes = args.flag("destructive");
  if (!grain.value) return ok("Grain {} does not exist", grain.path);
  if (grain.value->is_none() && !deletes) return ok("Grain is already set");
  const Dict changes = deletes ? Dict{{"deleted", grain.path}} : Dict{{"grain", grain.path}, {"value", Value()}};
  Outcome preview = deletes ? would("Grain {} is set to be deleted", grain.path)
                            : would("Value for grain {} is set to be deleted (None)", grain.path);
  return {std::move(preview).with_changes(changes), [&context, &args, deletes, changes, path = grain.path] {
            const Value report =
                context.call("grains.set", {path, Value()}, {{"destructive", deletes}, {"force", args["force"]}});
            Outcome success =
                deletes ? ok("Grain {} was deleted", path) : ok("Value for grain {} was set to None", path);
            return stored(report, std::move(success).with_changes(changes));
          }};
}

List items_of(const Value& value) { return value.is_list() ? value.as_list() : List(1, value); }

Value store_list(Context& context, const std::string& path, const List& items) {
  return context.call("grains.set", {path, items}, {{"force", true}});
}

Plan plan_list_present(Context& context, const Args& args) {
  const Grain grain(context, args);
  if (!grain.is_empty() && !grain.value->is_list()) return grain.not_a_list();
  List items = grain.is_empty() ? List() : grain.value->as_list();
  List held, missing;
  Members members(items);
  for (const Value& item : items_of(args["value"])) {
    const bool is_held = members.has(item);
    (is_held ? held : missing).push_back(item);
    if (!is_held) members.add(items.emplace_back(item));
  }
  if (missing.empty()) return ok("Value {} is already in grain {} (or pending)", args["value"], grain.path);
  const Value added = args["value"].is_list() ? Value(missing) : args["value"];
  Outcome preview = grain.is_empty() ? would("Grain {} is set to be added", grain.path)
                                     : would("Value {} is set to be appended to grain {}", added, grain.path);
  const std::string skipped =
      held.empty() ? ""
                   : fmt::format("Removed value {} from update due to value found in \"{}\" (or pending).\n",
                                 Value(held), grain.path);
  return {std::move(preview).with_change("new", grain.value.value_or("")),
          [&context, items, added, skipped, path = grain.path] {
            const Value report = store_list(context, path, items);
            return stored(report, ok("{}Append value {} to grain {}", skipped, added, path)
                                      .with_change("new", deep_copy(report.as_dict().get("changes"))));
          }};
}

Plan plan_list_absent(Context& context, const Args& args) {
  const Grain grain(context, args);
  if (grain.is_empty()) return ok("Grain {} does not exist", grain.path);
  if (!grain.value->is_list()) return grain.not_a_list();
  List kept = grain.value->as_list();
  List deleted;
  Strings planned, done;
  const Members held(kept);
  Members gone;
  for (const Value& item : items_of(args["value"])) {
    const bool is_held = held.has(item) && !gone.has(item);
    if (is_held) gone.add(deleted.emplace_back(item));
    const std::string absent = fmt::format("Value {} is absent from grain {}", item, grain.path);
    planned.push_back(is_held ? fmt::format("Value {} in grain {} is set to be deleted", item, grain.path) : absent);
    done.push_back(is_held ? fmt::format("Value {} was deleted from grain {}", item, grain.path) : absent);
  }
  if (deleted.empty()) return ok("{}", join(done, "\n"));
  std::erase_if(kept, [&](const Value& item) { return gone.has(item); });
  return {would("{}", join(planned, "\n")).with_change("deleted", deleted),
          [&context, kept, deleted, done, path = grain.path] {
            return stored(store_list(context, path, kept), ok("{}", join(done, "\n")).with_change("deleted", deleted));
          }};
}

Plan plan_append(Context& context, const Args& args) {
  const Grain grain(context, args);
  const Value& value = args["value"];
  if (!grain.value) return failed("Grain {} does not exist", grain.path).blame("name");
  const bool is_list = grain.value->is_list();
  if (!is_list && !args.flag("convert")) return grain.not_a_list();
  const List before = listify(*grain.value);
  const List after = with_missing_items(before, items_of(value));
  if (is_list && after == before) return ok("Value {} is already in the list for grain {}", value, grain.path);
  Outcome preview =
      is_list ? would("Value {} in grain {} is set to be added", value, grain.path)
              : would("Grain {} is set to be converted to list and value {} will be added", grain.path, value);
  return {std::move(preview).with_change("added", value), [&context, &value, after, path = grain.path] {
            return stored(store_list(context, path, after),
                          ok("Value {} was added to grain {}", value, path).with_change("added", value));
          }};
}

constexpr Param kName{"name", "The grain, or a path into it such as roles:web."};
constexpr Param kItems{"value", "An item, or a list of them."};
constexpr Param kDelimiter{"delimiter=':'", "What separates the parts of the path."};
constexpr Param kForce{"force=False", "Also replace a list or mapping, or put one in place of a plain value."};

constexpr StateDef kStates[] = {
    {"grains.exists", "Fail unless there is such a grain.", {kName, kDelimiter}, plan_exists},
    {"grains.present", "Give a grain a value.", {kName, {"value", "The value."}, kDelimiter, kForce}, plan_present},
    {"grains.absent",
     "Set a grain to None.",
     {kName, {"destructive=False", "Remove its key too."}, kDelimiter, kForce},
     plan_absent},
    {"grains.list_present",
     "Have items in a grain that is a list, making it if need be.",
     {kName, kItems, kDelimiter},
     plan_list_present},
    {"grains.list_absent", "Keep items out of a grain that is a list.", {kName, kItems, kDelimiter}, plan_list_absent},
    {"grains.append",
     "Add to a grain that exists and is a list.",
     {kName, kItems, {"convert=False", "Make a list of a grain that is none."}, kDelimiter},
     plan_append},
};

}  // namespace

void add_grains_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
