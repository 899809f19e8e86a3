// States that act on the fleet: the steps of an orchestration, events, and syncing modules.
#include <algorithm>

#include "func/master.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/command_params.h"
#include "value/order.h"

namespace brine {
namespace {

// By minion: its `ret` and `retcode`, and `failed` if it did not return.
Dict command(Context& context, const Args& args, const Value& function, const Value& arguments, const Value& keywords) {
  Dict options = given_keywords(args, kCommandParams);
  options.update({{"arg", arguments},
                  {"kwarg", keywords},
                  {"expect_minions", args["expect_minions"]},
                  {"failhard", args.flag("failhard") || context.option("failhard").truthy()}});
  return sorted_by_key(context.call("saltutil.cmd", {args["tgt"], function}, std::move(options)).as_dict());
}

bool may_fail(const Args& args, const Value& minion) {
  return std::ranges::count(comma_list(args["fail_minions"]), str(minion)) > 0;
}

bool any_state(const Value& results, const std::function<bool(const Dict&)>& test) {
  return std::ranges::any_of(results.as_dict(), [&](const Dict::Entry& entry) {
    return entry.value.is_dict() && test(entry.value.as_dict());
  });
}

Dict run_states_on_targets(Context& context, const Args& args, bool is_dry) {
  const std::string function = args.flag("highstate") ? "state.highstate"
                               : args.flag("top")     ? "state.top"
                                                      : "state.sls";
  Dict keywords;
  if (!args.flag("highstate"))
    keywords.set(args.flag("top") ? "topfn" : "mods", args[args.flag("top") ? "top" : "sls"]);
  for (const std::string_view key : {"test", "pillar", "pillarenv", "saltenv", "exclude", "queue", "concurrent"}) {
    if (!args[key].is_none()) keywords.set(key, args[key]);
  }
  if (is_dry) keywords.ensure("test", true);
  if (context.master || is_on_master(context)) return command(context, args, function, List(), keywords);
  return {{context.option("id"), Dict{{"ret", context.call(function, {}, std::move(keywords))}}}};
}

Outcome apply_on_targets(Context& context, const Args& args, bool is_dry) {
  const Dict returns = run_states_on_targets(context, args, is_dry);
  if (returns.empty() && args.flag("expect_minions")) return failed("No minions returned").blame("tgt");
  Dict changed;
  Strings failures, details, unchanged;
  for (const auto& [minion, report] : returns) {
    const Value results = report.as_dict().at("ret");
    const bool has_failed =
        !results.is_dict() || any_state(results, [](const Dict& state) { return state.get("result").is_false(); });
    if (has_failed && !may_fail(args, minion)) {
      failures.push_back(str(minion));
      if (!results.is_dict())
        details.push_back(fmt::format("\nMinion {} returned errors: {}", minion, join(to_strings(results), "; ")));
    }
    const bool is_news = has_failed || any_state(results, [](const Dict& state) {
                           return state.get("changes").truthy() || state.get("result").is_none();
                         });
    is_news ? changed.set(minion, results) : unchanged.push_back(str(minion));
  }
  const auto sentence = [](std::string_view start, const Strings& minions) {
    return minions.empty() ? "" : fmt::format(" {} {}.", start, join(minions, ", "));
  };
  Outcome outcome = std::ssize(failures) > args.integer("allow_fail")
                        ? failed("Run failed on minions: {}{}", join(failures, ", "), join(details, ""))
                        : ok("States ran successfully.{}{}", sentence("Updating", to_strings(changed.keys())),
                             sentence("No changes made to", unchanged));
  if (!changed.empty()) outcome.changes = Dict{{"out", "highstate"}, {"ret", changed}};
  if (!changed.empty() && outcome.result == true && (is_dry || args.flag("test"))) outcome.result.reset();
  if (!returns.empty() && returns.begin()->value.as_dict().contains("jid"))
    outcome.extra.set("__jid__", returns.begin()->value.as_dict().at("jid"));
  return outcome;
}

Plan plan_state(Context& context, const Args& args) {
  if (!args.flag("highstate") && !args.flag("top") && !args.flag("sls"))
    return failed("No highstate or sls specified, no execution made");
  args.integer("allow_fail");
  return {Plan::Action([&] { return apply_on_targets(context, args, true); }),
          [&] { return apply_on_targets(context, args, false); }};
}

Outcome call_on_targets(Context& context, const Args& args) {
  const Value arguments = args["arg"].is_str() ? Value::list_of(split_words(args["arg"].as_str())) : args["arg"];
  const Dict returns = command(context, args, args["name"], arguments, args["kwarg"]);
  if (returns.empty()) return failed("No minions responded").blame("tgt");
  Dict by_minion;
  Strings failures;
  for (const auto& [minion, report] : returns) {
    const Value returned = report.as_dict().at("ret");
    by_minion.set(minion, returned);
    const bool has_failed =
        report.as_dict().at("retcode").truthy() || returned.is_false() ||
        (args.flag("fail_function") && !context.call(args.text("fail_function"), List(1, returned)).truthy());
    if (has_failed && !may_fail(args, minion)) failures.push_back(str(minion));
  }
  const std::string where = fmt::format("Function {} ran on {}.", args["name"], join(to_strings(returns.keys()), ", "));
  Outcome outcome = failures.empty() ? ok("Function ran successfully. {}", where)
                                     : failed("Running function {} failed on minions: {} {}", args["name"],
                                              join(failures, ", "), where);
  outcome.extra.set("__jid__", returns.begin()->value.as_dict().at("jid"));
  return std::move(outcome).with_change("ret", by_minion);
}

Plan plan_function(Context& context, const Args& args) {
  return {would("Function {} would be executed on target {}", args["name"], args["tgt"]),
          [&] { return call_on_targets(context, args); }};
}

Plan plan_runner(Context& context, const Args& args) {
  return {would("Runner function '{}' would be executed.", args["name"]), [&] {
            Dict keywords = user_keywords(args.extra());
            keywords.set("full_return", true);
            const Dict report = context.call("saltutil.runner", {args["name"]}, std::move(keywords)).as_dict();
            const Value returned = report.at("return");
            const bool succeeded =
                report.at("success").truthy() && !(returned.is_dict() && returned.as_dict().contains("Error"));
            return Outcome{succeeded,
                           fmt::format("Runner function '{}' {}.", args["name"], succeeded ? "executed" : "failed"),
                           Dict{{"return", returned}}};
          }};
}

Plan plan_event(Context& context, const Args& args) {
  const Dict changes = args.flag("show_changed") ? Dict{{"tag", args["name"]}, {"data", args["data"]}} : Dict();
  return {would("Event would have been fired").with_changes(changes), [&, changes] {
            Dict keywords = user_keywords(args.keywords());
            for (const std::string_view key : {"name", "show_changed", "sfun"}) keywords.erase(key);
            return Outcome{context.call("event.send", {args["name"]}, std::move(keywords)).truthy(), "Event fired",
                           changes};
          }};
}

Plan plan_sync(Context& context, const Args& args) {
  return {would("{} would have been run", args.function()), [&] {
            const std::string kind(partition(args.function(), "sync_").after);
            const Value synced = context.call(args.function(), {}, user_keywords(args.extra()));
            Dict changes;
            for (const auto& [name, modules] : synced.is_dict() ? synced.as_dict() : Dict{{kind, synced}}) {
              if (modules.truthy()) changes.set(name, modules);
            }
            return changes.empty()
                       ? ok("No updates to sync")
                       : (kind == "all" ? ok("Sync performed") : ok("Updated {}.", kind)).with_changes(changes);
          }};
}

constexpr Param kTargets = {"tgt", "The minions."},
                kMayFail = {"fail_minions=None", "Those whose failure does not count."};
constexpr Param kEventParams[] = {{"name", "The tag."},
                                  {"data=None", "A mapping."},
                                  {"preload=None", "As in the function event.send."},
                                  {"with_env=False", "Likewise."},
                                  {"with_grains=False", "Likewise."},
                                  {"with_pillar=False", "Likewise."},
                                  {"show_changed=True", "Report the event as a change."},
                                  {"**kwargs", "More data."}};
constexpr Param kSyncParams[] = {{"name", "A name for the state."},
                                 {"**kwargs", "As for the function of the same name."}};

consteval StateDef syncing(std::string_view name) {
  return {
      .name = name, .doc = "Copy Python modules from the file roots.", .plan = plan_sync, .more_params = kSyncParams};
}

constexpr StateDef kStates[] = {
    {"salt.state",
     "Apply states on minions. A dry run is one there too.",
     {{"name", "A name for the step."},
      kTargets,
      {"highstate=None", "Apply their highstate."},
      {"sls=None", "Or these SLS files."},
      {"top=None", "Or this top file."},
      {"saltenv=None", "The environment."},
      {"test=None", "True or False holds whether or not this is a dry run."},
      {"pillar=None", "Values to merge over their pillar."},
      {"pillarenv=None", "Its environment."},
      {"expect_minions=True", kCommandParams[9].doc},
      {"exclude=None", "States to leave out."},
      kMayFail,
      {"allow_fail=0", "How many others may fail."},
      {"concurrent=False", "Run even during another state run."},
      {"queue=False", "Wait for such a run."},
      {"orchestration_jid=None", "It has the runner's id.", Support::NoEffect}},
     plan_state,
     nullptr,
     kCommandParams},
    {"salt.function",
     "Run a function on minions.",
     {{"name", "The function."},
      kTargets,
      kMayFail,
      {"fail_function=None", "A function on the master that must accept each return."},
      {"arg=None", "Its arguments."},
      {"kwarg=None", "Its keywords."}},
     plan_function,
     nullptr,
     kCommandParams},
    {"salt.runner", "Call a runner.", {{"name", "The runner."}, {"**kwargs", "Its arguments."}}, plan_runner},
    {"event.send", "Fire an event on the master.", {}, plan_event, plan_event, kEventParams},
    {"event.fire_master", "The same as event.send.", {}, plan_event, plan_event, kEventParams},
    {"event.wait",
     "Fire an event only when a watched state has changed.",
     {{"name", "The tag."}, {"sfun=None", "Set by the engine.", Support::NoEffect}},
     [](Context&, const Args&) -> Plan { return ok(""); },
     plan_event,
     kEventParams},
    syncing("saltutil.sync_all"),
    syncing("saltutil.sync_beacons"),
    syncing("saltutil.sync_clouds"),
    syncing("saltutil.sync_engines"),
    syncing("saltutil.sync_executors"),
    syncing("saltutil.sync_grains"),
    syncing("saltutil.sync_log_handlers"),
    syncing("saltutil.sync_matchers"),
    syncing("saltutil.sync_modules"),
    syncing("saltutil.sync_output"),
    syncing("saltutil.sync_outputters"),
    syncing("saltutil.sync_pillar"),
    syncing("saltutil.sync_proxymodules"),
    syncing("saltutil.sync_renderers"),
    syncing("saltutil.sync_resources"),
    syncing("saltutil.sync_returners"),
    syncing("saltutil.sync_sdb"),
    syncing("saltutil.sync_serializers"),
    syncing("saltutil.sync_states"),
    syncing("saltutil.sync_thorium"),
    syncing("saltutil.sync_tops"),
    syncing("saltutil.sync_utils"),
    syncing("saltutil.sync_wrapper"),
};

}  // namespace

void add_fleet_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
