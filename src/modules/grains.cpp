#include "grains/grains.h"

#include <algorithm>

#include "codec/yaml.h"
#include "config/config_files.h"
#include "func/master.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/lookup_table.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

Value get(Context& context, const Args& args) {
  return traverse(context.grains, args["key"], args.text("delimiter")).value_or(args["default"]);
}

Dict sanitized(Dict grains, const Args& args) {
  if (!args.flag("sanitize")) return grains;
  for (auto& [key, value] : grains) {
    if (key == "fqdn" || key == "id") value = "MINION.DOMAINNAME";
    if (key == "host" || key == "localhost" || key == "nodename") value = "MINION";
    if (key == "domain") value = "DOMAINNAME";
    if (key == "serialnumber") {
      std::string serial = str(value);
      std::fill(serial.begin() + std::ssize(serial) * 3 / 4, serial.end(), 'X');
      value = serial;
    }
  }
  return grains;
}

Value item(Context& context, const Args& args) {
  Dict picked;
  for (const Value& key : args.rest()) {
    picked.set(key, traverse(context.grains, key, args.text("delimiter")).value_or(args["default"]));
  }
  return sanitized(std::move(picked), args);
}

// Writes top-level grains to the static grains file, and to this job's grains.
Dict store(Context& context, const Dict& changes, bool none_deletes) {
  const std::string path = static_grains_path(context.opts);
  Dict stored = host::exists(path) ? read_config_file(path) : Dict();
  for (Dict* grains : {&stored, &context.grains.as_dict()}) {
    for (const auto& [key, value] : changes) {
      none_deletes&& value.is_none() ? grains->erase(key) : grains->set(key, deep_copy(value));
    }
  }
  ++context.changes_made();
  host::make_directories(path::dirname(path));
  host::write_file(path, yaml::dump(stored));
  if (context.master) context.master->ask("grains", {}, Dict{{"grains", context.grains}});
  return changes;
}

Value setvals(Context& context, const Args& args) {
  if (!args["grains"].is_dict()) Args::reject("grains", "setvals grains must be a dictionary.");
  return store(context, args["grains"].as_dict(), args.flag("destructive"));
}

struct Assignment {
  Views path;
  Value value;
  bool deletes = false;
  bool forces = false;
};

// `held` with the value put at the path from `depth` on. Fails where that would replace a plain value unforced.
Value assigned(const Value& held, const Assignment& assignment, size_t depth) {
  if (depth == assignment.path.size()) return assignment.value;
  const std::string_view key = assignment.path[depth];
  if (held.is_list()) {
    List items = held.as_list();
    auto item = std::ranges::find_if(
        items, [&](const Value& each) { return each == key || (each.is_dict() && each.as_dict().contains(key)); });
    if (item == items.end()) item = items.emplace(items.end());
    *item = assigned(*item, assignment, depth);
    return items;
  }
  if (!held.is_dict() && !held.is_none() && held != key && !assignment.forces) {
    fail(Fault::Value,
         "The key '{}' value is '{}', which is different from the provided key '{}'. Use 'force=True' to overwrite.",
         join(std::span(assignment.path).first(depth), ":"), held, key);
  }
  Dict entries = held.is_dict() ? held.as_dict() : Dict();
  entries.set(key, assigned(entries.get(key), assignment, depth + 1));
  if (assignment.deletes && depth + 1 == assignment.path.size()) entries.erase(key);
  return entries;
}

Dict store_at(Context& context, const Assignment& assignment) {
  const std::string_view top = assignment.path.front();
  return store(context, {{top, assigned(context.grain(top), assignment, 1)}}, assignment.deletes);
}

Value set_path(Context& context, const std::string& key, const Assignment& assignment) {
  const auto report = [](bool result, const Value& comment, Dict changes = {}) {
    return Dict{{"comment", comment}, {"changes", std::move(changes)}, {"result", result}};
  };
  const auto is_complex = [](const Value& value) { return value.is_dict() || value.is_list(); };
  const std::optional<Value> old = traverse(context.grains, Value::list_of(assignment.path));
  if (old && *old == assignment.value && !assignment.deletes) return report(true, "Grain is already set");
  if (old && !old->is_none() && !assignment.forces && (is_complex(*old) || is_complex(assignment.value))) {
    return report(false, fmt::format("The key '{}' exists {} a dict or a list. Use 'force=True' to overwrite.", key,
                                     is_complex(*old) ? "but is" : "and the given value is"));
  }
  try {
    return report(true, "", store_at(context, assignment));
  } catch (const Error& error) {
    return report(false, error.describe());
  }
}

Value set(Context& context, const Args& args) {
  const std::string key = args.text("key");
  return set_path(context, key,
                  {split(key, args.text("delimiter")), args["val"], args.flag("destructive") && args["val"].is_none(),
                   args.flag("force")});
}

Value unset(Context& context, const Args& args, bool deletes) {
  const std::string key = args.text("key");
  return set_path(context, key, {split(key, ":"), {}, deletes, args.flag("force")});
}

Value change_list(Context& context, const Args& args, bool appends) {
  const std::string key = args.text("key");
  const Value held = traverse(context.grains, key, args.text("delimiter")).value_or(List());
  if (!held.is_list() && !(appends && args.flag("convert"))) return fmt::format("The key {} is not a valid list", key);
  List items = listify(held);
  const auto found = std::ranges::find(items, args["val"]);
  if ((found != items.end()) == appends) {
    return fmt::format("The val {} was {} in the list {}", args["val"], appends ? "already" : "not", key);
  }
  if (!appends) items.erase(found);
  if (appends)
    std::ranges::copy(args["val"].is_list() ? args["val"].as_list() : List(1, args["val"]), std::back_inserter(items));
  return store_at(context, {split(key, args.text("delimiter")), items});
}

constexpr Param kKey = {"key", "Name of the grain, or a path into it such as ip4_interfaces:eth0."};
constexpr Param kDelimiter = {"delimiter=':'", "What separates the parts of the path."};
constexpr Param kDefault = {"default=''", "Stands for a missing grain."};
constexpr Param kSanitize = {"sanitize=False", "Hide the machine's names and serial number."};
constexpr Param kValue = {"val", "The value."};
constexpr Param kDestructive = {"destructive=False", "A value of None removes the key."};
constexpr Param kForce = {"force=False", "Also replace a list or mapping, or put one in place of a plain value."};
constexpr Param kRefresh = {"refresh_pillar=True", "The next call compiles its pillar anew in any case.",
                            Support::NoEffect};
constexpr Param kGetParams[] = {
    kKey, kDefault, kDelimiter, {"ordered=True", "Mappings always keep their order.", Support::NoEffect}};

constexpr FunctionDef kFunctions[] = {
    {"grains.get", "One grain.", {}, get, kGetParams},
    {"grains.fetch", "The same as grains.get.", {}, get, kGetParams},
    {"grains.has_value",
     "Whether there is such a grain.",
     {kKey},
     [](Context& context, const Args& args) { return Value(traverse(context.grains, args["key"]).has_value()); }},
    {"grains.equals",
     "Whether a grain has a value, compared as text.",
     {kKey, {"value", kValue.doc}},
     [](Context& context, const Args& args) {
       return Value(str(traverse(context.grains, args["key"]).value_or("")) == str(args["value"]));
     }},
    {"grains.items",
     "All grains.",
     {kSanitize},
     [](Context& context, const Args& args) { return Value(sanitized(context.grains.as_dict(), args)); }},
    {"grains.item", "Several grains.", {{"*args", "Their names or paths."}, kDefault, kDelimiter, kSanitize}, item},
    {"grains.ls",
     "The names of all grains.",
     {},
     [](Context& context, const Args&) { return Value(sorted(context.grains.as_dict().keys())); }},
    {"grains.filter_by",
     "Choose an entry of a table by a grain.",
     {{"lookup_dict", "The table. Its keys are globs."}, {"grain='os_family'", kKey.doc}},
     [](Context& context, const Args& args) { return filter_by(context.grains, args["grain"], args); },
     kFilterByParams},
    {"grains.setvals",
     "Write several grains to the static grains file.",
     {{"grains", "Values by name."}, kDestructive, kRefresh},
     setvals},
    {"grains.setval",
     "Write one grain to the static grains file.",
     {{"key", "Its name."}, kValue, kDestructive, kRefresh},
     [](Context& context, const Args& args) {
       return Value(store(context, {{args["key"], args["val"]}}, args.flag("destructive")));
     }},
    {"grains.set",
     "Write a value at a path in the static grains file.",
     {kKey, {"val=''", kValue.doc}, kForce, kDestructive, kDelimiter},
     set},
    {"grains.delval",
     "Set a grain to None.",
     {kKey, {"destructive=False", "Remove its key too."}, kForce},
     [](Context& context, const Args& args) { return unset(context, args, args.flag("destructive")); }},
    {"grains.delkey",
     "Remove a grain.",
     {kKey, kForce},
     [](Context& context, const Args& args) { return unset(context, args, true); }},
    {"grains.append",
     "Add to a grain that is a list.",
     {kKey, kValue, {"convert=False", "Make a list of a grain that is none."}, kDelimiter},
     [](Context& context, const Args& args) { return change_list(context, args, true); }},
    {"grains.remove",
     "Take a value from a grain that is a list.",
     {kKey, kValue, kDelimiter},
     [](Context& context, const Args& args) { return change_list(context, args, false); }},
};

}  // namespace

void add_grains_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
