// Mail aliases.
#include "func/registry.h"

namespace brine {
namespace {

Plan plan_present(Context& context, const Args& args) {
  const Value name = args.text("name"), target = args["target"];
  if (context.call("aliases.has_target", {name, target}).truthy()) return ok("Alias {} already present", name);
  return {would("Alias {} -> {} is set to be added", name, target), [=, &context] {
            if (!context.call("aliases.set_target", {name, target}).truthy())
              return failed("Failed to set alias {} -> {}", name, target);
            return ok("Set email alias {} -> {}", name, target).with_change("alias", name);
          }};
}

Plan plan_absent(Context& context, const Args& args) {
  const Value name = args.text("name");
  if (!context.call("aliases.get_target", {name}).truthy()) return ok("Alias {} already absent", name);
  return {would("Alias {} is set to be removed", name), [=, &context] {
            if (!context.call("aliases.rm_alias", {name}).truthy()) return failed("Failed to remove alias {}", name);
            return ok("Removed alias {}", name).with_change("alias", name);
          }};
}

constexpr Param kName = {"name", "The alias."};

constexpr StateDef kStates[] = {
    {"alias.present", "Send an alias's mail to a target.", {kName, {"target", "Text, or a list."}}, plan_present},
    {"alias.absent", "Remove a mail alias.", {kName}, plan_absent},
};

}  // namespace

void add_alias_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
