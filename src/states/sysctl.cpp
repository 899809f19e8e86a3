// The sysctl state.
#include "func/registry.h"
#include "modules/one_line.h"

namespace brine {
namespace {

Outcome already_set(const Args& args) { return ok("Sysctl value {} = {} is already set", args["name"], args["value"]); }

Outcome preview(Context& context, const Args& args, const Value& config) {
  const std::string name = one_line(args, "name");
  const std::string value = one_line(args, "value");
  const Value settings = context.call("sysctl.show", {}, {{"config_file", config}});
  if (settings.is_none()) {
    return would(
        "Sysctl option {} might be changed, we failed to check config file at {}. The file is either unreadable, or "
        "missing.",
        name, config);
  }
  const auto is_wanted = [&](const Value& other) { return split_words(str(other)) == split_words(value); };
  const bool is_running = is_wanted(context.call("sysctl.get", {name}));
  if (const Value* configured = settings.is_dict() ? settings.as_dict().find(name) : nullptr) {
    if (is_running && is_wanted(*configured)) return already_set(args);
    return would("Sysctl option {} would be changed to {}", name, value);
  }
  if (!is_running) return would("Sysctl option {} set to be changed to {}", name, value);
  return would(
      "Sysctl value is currently set on the running system but not in a config file. Sysctl option {} set to be "
      "changed to {} in config file.",
      name, value);
}

Outcome persist(Context& context, const Args& args, const Value& config) {
  const Value& name = args["name"];
  const Value& value = args["value"];
  try {
    if (context.call("sysctl.persist", {name, value, config}) == "Already set") return already_set(args);
  } catch (const Error& error) {
    if (error.fault() != Fault::Command) throw;
    return failed("Failed to set {} to {}: {}", name, value, error.message());
  }
  return ok("Updated sysctl value {} = {}", name, value).with_change(name, value);
}

Plan plan_present(Context& context, const Args& args) {
  Value config = args["config"];
  if (config.is_none()) {
    config = context.has_function("sysctl.default_config") ? context.call("sysctl.default_config") : "/etc/sysctl.conf";
  }
  return {[&context, &args, config] { return preview(context, args, config); },
          [&context, &args, config] { return persist(context, args, config); }};
}

constexpr StateDef kStates[] = {
    {"sysctl.present",
     "Set a kernel parameter, now and for later boots.",
     {{"name", "The parameter, such as net.ipv4.ip_forward."},
      {"value", "Its value. The amount of space between words does not matter."},
      {"config=None", "The file to keep it in. By default, that of `sysctl.default_config`."}},
     plan_present}};

}  // namespace

void add_sysctl_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
