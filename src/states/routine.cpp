// States for what the minion's daemon does unasked: its schedule and its beacons.
#include "func/registry.h"
#include "modules/answers.h"
#include "modules/arguments.h"
#include "modules/beacons.h"
#include "modules/schedule.h"

namespace brine {
namespace {

// A function of either module, which answers with a result, a comment and perhaps changes.
struct Step {
  Dict run(Context& context, bool is_test) const {
    Dict all = keywords;
    if (is_test) all.set("test", true);
    return context.call(function, positional, std::move(all)).as_dict();
  }

  std::string function;
  List positional;
  Dict keywords;
};

// Without `changes`, they are the function's own, and there may be none.
Plan plan_step(Context& context, const Step& step, const std::string& done, Value changes = {}) {
  const Dict preview = step.run(context, /*is_test=*/true);
  const Value comment = preview.at("comment");
  if (!preview.at("result").truthy()) return failed("{}", comment);
  if (changes.is_none()) changes = preview.get("changes");
  if (!changes.truthy()) return ok("{}", comment);
  return {would("{}", comment).with_changes(changes), [=, &context] {
            const Dict answer = step.run(context, /*is_test=*/false);
            return answer.at("result").truthy() ? ok("{}", done).with_changes(changes)
                                                : failed("{}", answer.at("comment"));
          }};
}

constexpr Param kWhere[] = {kPersist, kOffline};

// None if there is no such job.
Value scheduled(Context& context, const Args& args) {
  const Dict how{{"show_all", true}, {"return_yaml", false}, {"offline", args["offline"]}};
  const Value is_offline = args.flag("offline");
  struct Listings : Dict {};
  Dict& known = until_a_change<Listings>(context);
  if (!known.contains(is_offline)) known.set(is_offline, context.call("schedule.list", {}, how));
  return known.at(is_offline).as_dict().get(args.text("name"));
}

Plan plan_job(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Dict keywords = given_keywords(args, kScheduledJobParams);
  if (scheduled(context, args).is_dict())
    return plan_step(context, {"schedule.modify", {name}, keywords}, fmt::format("Modifying job {} in schedule", name));
  return plan_step(context, {"schedule.add", {name}, keywords}, fmt::format("Adding new job {} to schedule", name),
                   Dict{{name, "added"}});
}

Plan plan_no_job(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (!scheduled(context, args).is_dict()) return ok("Job {} not present in schedule", name);
  return plan_step(context, {"schedule.delete", {name}, given_keywords(args, kWhere)},
                   fmt::format("Removed job {} from schedule", name), Dict{{name, "removed"}});
}

template <bool kIsOn>
Plan plan_job_switch(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Value job = scheduled(context, args);
  if (!job.is_dict()) return ok("Job {} not present in schedule", name);
  const std::string done = fmt::format("{} job {} from schedule", kIsOn ? "Enabled" : "Disabled", name);
  if (job.as_dict().at("enabled").truthy() == kIsOn) return ok("{}", done);
  return plan_step(context,
                   {kIsOn ? "schedule.enable_job" : "schedule.disable_job", {name}, given_keywords(args, kWhere)}, done,
                   Dict{{name, kIsOn ? "enabled" : "disabled"}});
}

Value beacon(Context& context, const Args& args) {
  return context.call("beacons.list", {}, {{"return_yaml", false}}).as_dict().get(args.text("name"));
}

// An earlier run may have made the change without saving it, so even a settled state saves.
Plan saving(Context& context, const Args& args, const Plan& plan) {
  if (!args.flag("save")) return plan;
  const auto noting = [&args](Outcome outcome, std::string_view what) {
    if (outcome.result.value_or(true))
      outcome.comment = fmt::format("{}\nBeacon {} {}", outcome.comment, args["name"], what);
    return outcome;
  };
  return {noting(plan.preview(), "would be saved"), [=, &context] {
            const Outcome outcome = plan.apply();
            if (outcome.result.value_or(false)) context.call("beacons.save");
            return noting(outcome, "saved");
          }};
}

Plan plan_beacon(Context& context, const Args& args) {
  const std::string name = args.text("name");
  List config;
  for (const auto& [key, value] : user_keywords(args.extra())) config.emplace_back(Dict{{key, value}});
  const bool is_new = beacon(context, args).is_none();
  const Step step{is_new ? "beacons.add" : "beacons.modify", {name, config}};
  if (!is_new) return saving(context, args, plan_step(context, step, fmt::format("Modifying {} in beacons", name)));
  return saving(context, args,
                plan_step(context, step, fmt::format("Adding {} to beacons", name), Dict{{name, "added"}}));
}

Plan plan_no_beacon(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (beacon(context, args).is_none()) return saving(context, args, ok("{} not configured in beacons", name));
  return saving(context, args,
                plan_step(context, {"beacons.delete", {name}}, fmt::format("Removed {} from beacons", name),
                          Dict{{name, "removed"}}));
}

template <bool kIsOn>
Plan plan_beacon_switch(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Value config = beacon(context, args);
  if (config.is_none()) return kIsOn ? ok("{} not a configured beacon", name) : ok("Job {} is not configured.", name);
  const std::string done =
      kIsOn ? fmt::format("Enabled {} from beacons", name) : fmt::format("Disabled beacon {}.", name);
  if (beacons::settings_in(config).get("enabled", true).truthy() == kIsOn) return ok("{}", done);
  return plan_step(context, {kIsOn ? "beacons.enable_beacon" : "beacons.disable_beacon", {name}}, done,
                   Dict{{name, kIsOn ? "enabled" : "disabled"}});
}

constexpr Param kJob = {"name", "The job."};
constexpr Param kBeacon = {"name", "The beacon."};
constexpr Param kSave = {"save=False", "Also write the beacons to minion.d/beacons.conf."};

constexpr StateDef kStates[] = {
    {"schedule.present", "Have a job in the minion's schedule.", {kJob}, plan_job, nullptr, kScheduledJobParams},
    {"schedule.absent", "Remove a job from the schedule.", {kJob}, plan_no_job, nullptr, kWhere},
    {"schedule.enabled", "Let a job run, if it is there.", {kJob}, plan_job_switch<true>, nullptr, kWhere},
    {"schedule.disabled", "Keep a job from running.", {kJob}, plan_job_switch<false>, nullptr, kWhere},
    {"beacon.present", "Have a beacon.", {kBeacon, kSave, {"**kwargs", "Its settings."}}, plan_beacon},
    {"beacon.absent", "Remove a beacon.", {kBeacon, kSave}, plan_no_beacon},
    {"beacon.enabled", "Let a beacon run, if it is there.", {kBeacon}, plan_beacon_switch<true>},
    {"beacon.disabled", "Keep a beacon from running.", {kBeacon}, plan_beacon_switch<false>},
};

}  // namespace

void add_routine_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
