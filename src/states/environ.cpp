// The environ state.
#include <cstdlib>

#include "func/registry.h"
#include "host/process.h"

namespace brine {
namespace {

Dict changes_for(const Dict& wanted, const Args& args) {
  const Value cleared = args["false_unsets"].is_true() ? Value() : Value("");
  Dict changes;
  if (args["clear_all"].is_true()) {
    for (const auto& [name, value] : host::environment()) {
      if (!wanted.contains(name)) changes.set(name, cleared);
    }
  }
  for (const auto& [name, value] : wanted) {
    const char* const current = std::getenv(str(name).c_str());
    const Value target = value.is_false() ? cleared : value;
    if (target != (current ? Value(current) : Value())) changes.set(name, target);
  }
  return changes;
}

Plan plan_setenv(Context& context, const Args& args) {
  const Value& value = args["value"];
  if (!value.is_str() && !value.is_false() && !value.is_dict()) {
    return failed("Environ value must be string, dict or False").blame("value");
  }
  const Dict wanted = value.is_dict() ? value.as_dict() : Dict{{args["name"], value}};
  const Dict changes = changes_for(wanted, args);
  if (changes.empty()) {
    return {ok("Environ values are already set with the correct values"),
            [] { return ok("Environ values were already set with the correct values"); }};
  }
  return {ok("Environ values will be changed").with_changes(changes), [&context, &args, wanted] {
            const Value set = context.call("environ.setenv",
                                           {wanted, args["false_unsets"], args["clear_all"], args["update_minion"]});
            if (!set.truthy()) return failed("Failed to set environ variables").blame("value");
            return ok("Environ values were set").with_changes(set);
          }};
}

constexpr StateDef kStates[] = {{"environ.setenv",
                                 "Set environment variables for the rest of the run.",
                                 {{"name", "The variable's name, unless `value` is a dict."},
                                  {"value", "Text, False, or a dict of names with those."},
                                  {"false_unsets=False", "False removes a variable, instead of emptying it."},
                                  {"clear_all=False", "Treat every other variable as given False."},
                                  {"update_minion=False", "Also set them in the minion's daemon, for its later jobs."},
                                  {"permanent=False", "Windows only.", Support::NoEffect}},
                                 plan_setenv}};

}  // namespace

void add_environ_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
