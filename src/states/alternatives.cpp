// The alternatives states.
#include "func/registry.h"

namespace brine {
namespace {

bool is_registered(Context& context, const Args& args) {
  return context.call("alternatives.check_exists", {args["name"], args["path"]}).truthy();
}

Value current_choice(Context& context, const Args& args) {
  return context.call("alternatives.show_current", {args["name"]});
}

// The first line of the group's description, which ends with its mode if there is such a group.
std::string heading(Context& context, const Args& args) {
  const std::string text = str(context.call("alternatives.display", {args["name"]}));
  return std::string(partition(text, "\n").before);
}

bool is_auto(std::string_view heading) { return heading.ends_with(" auto mode") || heading.ends_with(" is auto."); }
bool is_manual(std::string_view heading) {
  return heading.ends_with(" manual mode") || heading.ends_with(" is manual.");
}

Outcome install(Context& context, const Args& args) {
  const Value& name = args["name"];
  const Value& path = args["path"];
  const Value& priority = args["priority"];
  const Value output = context.call("alternatives.install", {name, args["link"], path, priority});
  if (!is_registered(context, args)) return failed("Alternative for {} not installed: {}", name, output);
  return (current_choice(context, args) == path
              ? ok("Alternative for {} set to path {} with priority {}", name, path, priority)
              : ok("Alternative {} for {} registered with priority {} and not set to default", path, name, priority))
      .with_changes(Dict{{"name", name}, {"link", args["link"]}, {"path", path}, {"priority", priority}});
}

Plan plan_install(Context& context, const Args& args) {
  if (is_registered(context, args))
    return ok("Alternative {} for {} is already registered", args["path"], args["name"]);
  return {would("Alternative will be set for {} to {} with priority {}", args["name"], args["path"], args["priority"]),
          [&] { return install(context, args); }};
}

Outcome remove_choice(Context& context, const Args& args) {
  const Value output = context.call("alternatives.remove", {args["name"], args["path"]});
  if (is_registered(context, args)) return failed("Alternative for {} not removed: {}", args["name"], output);
  const Value current = current_choice(context, args);
  if (!current.truthy()) return ok("Alternative for {} removed", args["name"]).with_change("path", Value());
  return ok("Alternative for {} removed. Falling back to path {}", args["name"], current).with_change("path", current);
}

Plan plan_remove(Context& context, const Args& args) {
  if (is_registered(context, args))
    return {would("Alternative for {} will be removed", args["name"]), [&] { return remove_choice(context, args); }};
  const Value current = current_choice(context, args);
  if (!current.truthy()) return ok("Alternative for {} doesn't exist", args["name"]);
  return ok("Alternative for {} is set to it's default path {}", args["name"], current);
}

Plan plan_auto(Context& context, const Args& args) {
  const std::string mode = heading(context, args);
  if (is_auto(mode)) return ok("{} already in auto mode", args["name"]);
  Outcome preview = would("{} will be put in auto mode", args["name"]);
  // In a dry run, an earlier state may be about to make the group.
  if (!is_manual(mode)) return Plan::settled(std::move(preview), failed("{}", mode).blame("name"));
  return {std::move(preview), [&]() -> Outcome {
            const Value output = context.call("alternatives.auto", {args["name"]});
            if (!is_auto(heading(context, args))) return failed("{} not put in auto mode: {}", args["name"], output);
            return ok("").with_change("result", output);
          }};
}

Plan plan_set(Context& context, const Args& args) {
  const Value& name = args["name"];
  const Value& path = args["path"];
  if (current_choice(context, args) == path) return ok("Alternative for {} already set to {}", name, path);
  if (!is_registered(context, args)) return failed("Alternative {} for {} doesn't exist", path, name).blame("path");
  return {would("Alternative for {} will be set to path {}", name, path), [&]() -> Outcome {
            const Value output = context.call("alternatives.set", {name, path});
            if (current_choice(context, args) != path)
              return failed("Alternative for {} not updated: {}", name, output);
            return ok("Alternative for {} set to path {}", name, path).with_change("path", path);
          }};
}

constexpr Param kName{"name", "The link group, such as `editor`."};
constexpr Param kPath{"path", "One of the group's choices."};

constexpr StateDef kStates[] = {
    {"alternatives.install",
     "Add a choice to a link group.",
     {kName,
      {"link", "The link that the group controls."},
      kPath,
      {"priority", "In auto mode, the highest is chosen."}},
     plan_install},
    {"alternatives.remove", "Take a choice out of a link group.", {kName, kPath}, plan_remove},
    {"alternatives.auto", "Let priority decide a link group's choice.", {kName}, plan_auto},
    {"alternatives.set", "Choose a path, whatever its priority.", {kName, kPath}, plan_set},
};

}  // namespace

void add_alternatives_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
