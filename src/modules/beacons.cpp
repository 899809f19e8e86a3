// The beacons module.
#include "modules/beacons.h"

#include <algorithm>

#include "base/diff.h"
#include "codec/yaml.h"
#include "func/registry.h"
#include "modules/daemon.h"
#include "value/order.h"

namespace brine {
namespace beacons {

Dict settings_in(const Value& config) {
  if (!config.is_list() || !std::ranges::all_of(config.as_list(), &Value::is_dict))
    fail(Fault::Config, "Configuration for beacon must be a list.");
  Dict settings;
  for (const Value& item : config.as_list()) settings.update(item.as_dict());
  return settings;
}

void validate(Context& context, const std::string& name, const Value& config) {
  const std::string module = str(settings_in(config).get("beacon_module", name));
  if (!context.has_function(module + ".beacon", Plugin::Beacon))
    fail(Fault::Config, "{}", context.registry.describe_missing(context, Plugin::Beacon, module + ".beacon"));
  if (!context.has_function(module + ".validate", Plugin::Beacon)) return;
  const List verdict = listify(context.call(Plugin::Beacon, module + ".validate", {List(1, deep_copy(config))}));
  if (!verdict.empty() && !verdict.front().truthy()) fail(Fault::Config, "{}", verdict.back());
}

namespace {

// What one call does, and says.
struct Change {
  std::string preview, done;
  Dict entries;  // None removes one.
  Value changes;
};

Change nothing(const std::string& comment) { return {comment, comment}; }

// Without a daemon to keep it, a change is saved.
template <Change (*kDecide)(Context&, const Args&, const LiveOption&)>
Value changing(Context& context, const Args& args) {
  try {
    LiveOption live(context, "beacons");
    const Change change = kDecide(context, args, live);
    for (const auto& [name, config] : args.flag("test") ? Dict() : change.entries)
      live.set(name, config, !live.has_daemon());
    Dict answer{{"comment", args.flag("test") ? change.preview : change.done}, {"result", true}};
    if (change.changes.truthy()) answer.set("changes", change.changes);
    return answer;
  } catch (const Error& error) {
    return Dict{{"comment", error.message()}, {"result", false}};
  }
}

void require_own(const LiveOption& live, const std::string& name) {
  if (live.own().contains(name)) return;
  if (!live.all().contains(name)) fail(Fault::Command, "Beacon {} is not currently configured.", name);
  fail(Fault::Command, "Cannot modify beacon item {}, it is configured in pillar.", name);
}

Value checked_config(Context& context, const Args& args, std::string_view doing) {
  try {
    validate(context, args.text("name"), args["beacon_data"]);
    return args["beacon_data"];
  } catch (const Error& error) {
    fail(Fault::Command, "Beacon {} configuration invalid, not {}.\n{}", args["name"], doing, error.message());
  }
}

Change add(Context& context, const Args& args, const LiveOption& live) {
  const std::string name = args.text("name");
  if (live.all().contains(name)) return nothing(fmt::format("Beacon {} is already configured.", name));
  const std::string module = str(settings_in(args["beacon_data"]).get("beacon_module", name));
  if (!context.has_function(module + ".beacon", Plugin::Beacon))
    fail(Fault::Command, "Beacon \"{}\" is not available.", module);
  return {fmt::format("Beacon: {} would be added.", name),
          fmt::format("Added beacon: {}.", name),
          {{name, checked_config(context, args, "adding")}}};
}

std::string as_lines(const Value& config) {
  std::string text;
  for (const Value& item : listify(config)) {
    for (const auto& [key, value] : item.as_dict()) text += fmt::format("{}:{}\n", key, value);
  }
  return text;
}

Change modify(Context& context, const Args& args, const LiveOption& live) {
  const std::string name = args.text("name");
  if (!live.all().contains(name)) fail(Fault::Command, "Beacon {} is not configured.", name);
  const Value old = live.all().at(name), wanted = checked_config(context, args, "modifying");
  if (old.is_list() && Value(settings_in(old)) == Value(settings_in(wanted)))
    return nothing(fmt::format("Job {} in correct state", name));
  require_own(live, name);
  const std::string before = as_lines(old), after = as_lines(wanted);
  return {fmt::format("Beacon: {} would be modified.", name),
          fmt::format("Modified beacon: {}.", name),
          {{name, wanted}},
          Dict{{"diff", join(unified_diff(split_lines(before, true), split_lines(after, true)), "")}}};
}

Change remove(Context& /*context*/, const Args& args, const LiveOption& live) {
  const std::string name = args.text("name");
  if (live.all().contains(name)) require_own(live, name);
  return {fmt::format("Beacon: {} would be deleted.", name), fmt::format("Deleted beacon: {}.", name), {{name, {}}}};
}

Change reset(Context& /*context*/, const Args& /*args*/, const LiveOption& live) {
  Change change{"Beacons would be reset.", "Beacon configuration reset."};
  for (const Value& name : live.own().keys()) change.entries.set(name, {});
  return change;
}

template <bool kIsOn>
Change switch_all(Context& /*context*/, const Args& /*args*/, const LiveOption& /*live*/) {
  return {kIsOn ? "Beacons would be enabled." : "Beacons would be disabled.",
          kIsOn ? "Enabled beacons on minion." : "Disabled beacons on minion.",
          {{"enabled", kIsOn}}};
}

template <bool kIsOn>
Change switch_one(Context& /*context*/, const Args& args, const LiveOption& live) {
  const std::string name = args.text("name");
  require_own(live, name);
  List config = listify(deep_copy(live.own().at(name)));
  std::erase_if(config, [](const Value& item) { return item.as_dict().take("enabled") && !item.truthy(); });
  config.emplace_back(Dict{{"enabled", kIsOn}});
  return {fmt::format("Beacon {} would be {}.", name, kIsOn ? "enabled" : "disabled"),
          fmt::format("{} beacon {} on minion.", kIsOn ? "Enabled" : "Disabled", name),
          {{name, config}}};
}

Value shown(const Args& args, const Value& beacons) {
  return args.flag("return_yaml") ? yaml::dump(Dict{{"beacons", beacons}}, {.sort_ordered = true}) : beacons;
}

Value list(Context& context, const Args& args) {
  const LiveOption live(context, "beacons");
  Dict beacons = args.flag("include_pillar") ? live.from_pillar() : Dict();
  if (args.flag("include_opts")) beacons.update(deep_copy(live.own()).as_dict());
  return shown(args, beacons);
}

Value list_available(Context& context, const Args& args) {
  List modules;
  for (const std::string& function : context.registry.names(context, Plugin::Beacon)) {
    if (function.ends_with(".beacon")) modules.emplace_back(partition(function, ".").before);
  }
  return shown(args, modules);
}

Value save(Context& context, const Args& /*args*/) {
  return Dict{{"comment", fmt::format("Beacons saved to {}.", LiveOption(context, "beacons").save())},
              {"result", true}};
}

constexpr Param kName = {"name", "The beacon."};
constexpr Param kData = {"beacon_data", "Its settings, as a list of mappings."};
constexpr Param kYaml = {"return_yaml=True", "As text."};
constexpr Param kKeywords = {"**kwargs", "Other keywords have no effect."};
constexpr Param kChangeParams[] = {kKeywords, {"test=False", "Only say what would be done."}};

constexpr FunctionDef kFunctions[] = {
    {"beacons.list",
     "The minion's beacons.",
     {kYaml, {"include_pillar=True", "Those from the pillar."}, {"include_opts=True", "The others."}, kKeywords},
     list},
    {"beacons.list_available", "The kinds of beacon that there are.", {kYaml, kKeywords}, list_available},
    {"beacons.add", "Start a beacon.", {kName, kData}, changing<add>, kChangeParams},
    {"beacons.modify", "Replace a beacon's settings.", {kName, kData}, changing<modify>, kChangeParams},
    {"beacons.delete", "Remove a beacon.", {kName}, changing<remove>, kChangeParams},
    {"beacons.reset", "Remove every beacon that is not the pillar's.", {}, changing<reset>, kChangeParams},
    {"beacons.enable", "Let the beacons run.", {}, changing<switch_all<true>>, kChangeParams},
    {"beacons.disable", "Keep every beacon from running.", {}, changing<switch_all<false>>, kChangeParams},
    {"beacons.enable_beacon", "Let one beacon run.", {kName}, changing<switch_one<true>>, kChangeParams},
    {"beacons.disable_beacon", "Keep one beacon from running.", {kName}, changing<switch_one<false>>, kChangeParams},
    {"beacons.save", "Write those that are not the pillar's to minion.d/beacons.conf.", {kKeywords}, save},
};

}  // namespace
}  // namespace beacons

void add_beacon_functions(Registry& registry) { registry.add(beacons::kFunctions); }

}  // namespace brine
