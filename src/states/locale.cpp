// The locale and timezone states.
#include "func/registry.h"

namespace brine {
namespace {

Plan plan_system_locale(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (context.call("locale.get_locale") == name) return ok("System locale {} already set", name);
  return {would("System locale {} needs to be set", name), [&context, name] {
            if (!context.call("locale.set_locale", {name}).truthy()) {
              return failed("Failed to set system locale to {}", name);
            }
            return ok("Set system locale {}", name).with_change("locale", name);
          }};
}

Plan plan_locale_present(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (context.call("locale.avail", {name}).truthy()) return ok("Locale {} is already present", name);
  return {would("Locale {} needs to be generated", name), [&context, name] {
            if (!context.call("locale.gen_locale", {name}).truthy()) {
              return failed("Failed to generate locale {}", name).blame("name");
            }
            return ok("Generated locale {}", name).with_change("locale", name);
          }};
}

Outcome set_timezone(Context& context, const Args& args, bool sets_zone, bool sets_clock) {
  Strings messages;
  Dict changes;
  if (sets_zone) {
    try {
      if (!context.call("timezone.set_zone", {args["name"]}).truthy()) return failed("Failed to set timezone");
    } catch (const Error& error) {
      return failed("Failed to set timezone: {}", error.message()).blame("name");
    }
    messages.push_back("Set timezone " + args.text("name"));
    changes.set("timezone", args["name"]);
  }
  const bool succeeded = !sets_clock || context.call("timezone.set_hwclock", {"UTC"}).truthy();
  if (sets_clock) {
    messages.push_back(fmt::format("{} UTC to {}", succeeded ? "Set" : "Failed to set", args["utc"]));
    if (succeeded) changes.set("utc", args["utc"]);
  }
  return {.result = succeeded, .comment = join(messages, ", "), .changes = changes};
}

Plan plan_timezone(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const bool sets_zone = !context.call("timezone.zone_compare", {name}).truthy();
  const bool sets_clock = args.flag("utc") && context.call("timezone.get_hwclock") == "localtime";
  if (!sets_zone && !sets_clock) {
    return ok("Timezone {} already set{}", name, args.flag("utc") ? ", UTC already set to " + name : "");
  }
  Strings messages;
  if (sets_zone) messages.push_back(fmt::format("Timezone {} needs to be set", name));
  if (sets_clock) messages.push_back(fmt::format("UTC needs to be set to {}", args["utc"]));
  return {would("{}", join(messages, ", ")),
          [&context, &args, sets_zone, sets_clock] { return set_timezone(context, args, sets_zone, sets_clock); }};
}

constexpr Param kLocale{"name", "The locale, such as en_US.UTF-8."};

constexpr StateDef kStates[] = {
    {"locale.system", "Set the system's LANG.", {kLocale}, plan_system_locale},
    {"locale.present", "Build a locale, unless it is installed.", {kLocale}, plan_locale_present},
    {"timezone.system",
     "Set the system's time zone.",
     {{"name", "The zone, such as Europe/Oslo."},
      {"utc=True", "Have the hardware clock keep UTC. False leaves it as it is."}},
     plan_timezone},
};

}  // namespace

void add_locale_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
