// The environ execution module: the variables of this process, which the commands that it runs inherit.
#include <cstdlib>

#include "fleet/client.h"
#include "func/registry.h"
#include "host/process.h"
#include "value/order.h"

namespace brine {
namespace {

Value variable(const Value& name, const Value& fallback) {
  const char* value = std::getenv(str(name).c_str());
  return value ? Value(value) : fallback;
}

// The new value, None if it was removed, or False if it cannot be set.
Value assign(Context& context, const Value& name, const Value& value, bool false_unsets) {
  if (!name.is_str()) return false;
  ++context.changes_made();
  if (value.is_false() && false_unsets) return unsetenv(str(name).c_str()) == 0 ? Value() : Value(false);
  const Value text = value.is_false() ? Value("") : value;
  return text.is_str() && setenv(str(name).c_str(), str(text).c_str(), 1) == 0 ? text : Value(false);
}

// Its later jobs inherit them.
void hand_to_daemon(const Context& context, const Dict& results) {
  Dict variables;
  for (const auto& [name, value] : results) {
    if (!value.is_false()) variables.set(name, value);
  }
  if (auto daemon = fleet::Client::to_minion(context.opts.as_dict()))
    daemon->ask("environ", {{"variables", variables}});
}

Value assign_all(Context& context, const Args& args) {
  if (!args["environ"].is_dict()) return false;
  const Dict& wanted = args["environ"].as_dict();
  for (const Dict::Entry& entry : wanted) {
    if (!entry.value.is_str() && !entry.value.is_false()) return false;
  }
  const bool false_unsets = args["false_unsets"].is_true();
  Dict results;
  if (args["clear_all"].is_true()) {
    for (const auto& [name, value] : host::environment()) {
      if (!wanted.contains(name)) results.set(name, assign(context, name, false, false_unsets));
    }
  }
  for (const auto& [name, value] : wanted) results.set(name, assign(context, name, value, false_unsets));
  if (args.flag("update_minion")) hand_to_daemon(context, results);
  return results;
}

Value has_value(Context&, const Args& args) {
  const Value current = variable(args["key"], {});
  return !current.is_none() && (args["value"].is_none() || current == args["value"]);
}

Value some_variables(Context&, const Args& args) {
  Dict found;
  for (const Value& name : listify(args["keys"])) found.set(name, variable(name, args["default"]));
  return found;
}

Value all_variables(Context&, const Args&) {
  Dict all;
  for (const auto& [name, value] : host::environment()) all.set(name, value);
  return all;
}

constexpr Param kKey{"key", "The variable's name."};
constexpr Param kDefault{"default=''", "What to return for a variable that is not set."};
constexpr Param kFalseUnsets{"false_unsets=False", "False removes a variable, instead of emptying it."};
constexpr Param kPermanent{"permanent=False", "Windows only.", Support::NoEffect};

constexpr FunctionDef kFunctions[] = {
    {"environ.get",
     "The value of an environment variable.",
     {kKey, kDefault},
     [](Context&, const Args& args) { return variable(args["key"], args["default"]); }},
    {"environ.has_value",
     "Whether a variable is set.",
     {kKey, {"value=None", "The value that it must have."}},
     has_value},
    {"environ.item",
     "The values of some variables, by name.",
     {{"keys", "A name, or a list of them."}, kDefault},
     some_variables},
    {"environ.items", "Every variable.", {}, all_variables},
    {"environ.setval",
     "Set a variable for the rest of the job.",
     {kKey, {"val", "Text, or False."}, kFalseUnsets, kPermanent},
     [](Context& context, const Args& args) {
       return assign(context, args["key"], args["val"], args["false_unsets"].is_true());
     }},
    {"environ.setenv",
     "Set several variables for the rest of the job.",
     {{"environ", "Names with their values."},
      kFalseUnsets,
      {"clear_all=False", "Treat every other variable as given False."},
      {"update_minion=False", "Also set them in the minion's daemon, for its later jobs."},
      kPermanent},
     assign_all},
};

}  // namespace

void add_environ_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
