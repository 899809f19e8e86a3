// States that act on the fleet: the steps of an orchestration, events, and syncing modules.
#include <algorithm>

#include "engine/workers.h"
#include "func/master.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/command_params.h"
#include "modules/events.h"
#include "net/watcher.h"
#include "value/order.h"

namespace brine {
namespace {

// By minion: its `ret` and `retcode`, and `failed` if it did not return.
Dict command(Context& context, const Args& args, const Value& function, Dict options) {
  options.update(given_keywords(args, kCommandParams));
  options.update({{"fail_minions", args["fail_minions"]},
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
  if (context.master || is_on_master(context))
    return command(context, args, function, {{"kwarg", keywords}, {"allow_fail", args["allow_fail"]}});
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
  const Dict returns = command(context, args, args["name"], {{"arg", arguments}, {"kwarg", args["kwarg"]}});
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

// Its `return` and `success`.
Dict call_runner(Context& context, const Value& name, Dict keywords) {
  keywords.set("full_return", true);
  Dict report = context.call("saltutil.runner", List(1, name), std::move(keywords)).as_dict();
  if (report.at("return").is_dict() && report.at("return").as_dict().contains("Error")) report.set("success", false);
  return report;
}

Outcome outcome_of(std::string_view kind, const Args& args, const Dict& report) {
  const bool succeeded = report.at("success").truthy();
  return {succeeded, fmt::format("{} function '{}' {}.", kind, args["name"], succeeded ? "executed" : "failed"),
          Dict{{"return", report.at("return")}}};
}

Plan plan_runner(Context& context, const Args& args) {
  return {would("Runner function '{}' would be executed.", args["name"]),
          [&] { return outcome_of("Runner", args, call_runner(context, args["name"], user_keywords(args.extra()))); }};
}

Plan plan_wheel(Context& context, const Args& args) {
  return {would("Wheel function '{}' would be executed.", args["name"]), [&] {
            const Value report = context.call("saltutil.wheel", {args["name"]}, user_keywords(args.extra()));
            return outcome_of("Wheel", args, report.as_dict());
          }};
}

// Each runner's settings, with its `name`.
Dict runners_in(const Args& args) {
  if (args["runners"].is_str()) return {{args["runners"], Dict{{"name", args["runners"]}}}};
  if (!args["runners"].is_dict()) Args::reject("runners", "The runners parameter must be a string or dict.");
  Dict runners = args["runners"].as_dict();
  for (auto& [id, given] : runners) {
    Dict settings = given.is_none() ? Dict() : given.is_dict() ? given.as_dict() : repack_dictlist(given, "runners");
    settings.ensure("name", id);
    for (const auto& [key, value] : settings) {
      if (key != "name" && key != "kwarg")
        Args::reject("runners", fmt::format("The runner '{}' takes only `name` and `kwarg`, not '{}'", id, key));
    }
    given = std::move(settings);
  }
  return runners;
}

// The reports, under the same keys.
Dict call_at_once(Context& context, Dict runners) {
  Workers children;
  for (size_t i = 0; i < runners.size(); ++i) {
    children.start(i, [&] {
      const Dict& settings = runners.begin()[i].value.as_dict();
      try {
        return call_runner(context, settings.at("name"), {{"kwarg", settings.get("kwarg")}});
      } catch (const Error& error) {
        return Dict{{"return", error.describe()}, {"success", false}};
      }
    });
  }
  while (std::optional<Workers::Finished> child = children.collect(/*wait=*/true))
    runners.begin()[child->job].value =
        child->result.value_or(Dict{{"return", "Its process died"}, {"success", false}});
  return runners;
}

// The changes of the states at any depth of an orchestration's results, under the keys that lead to them.
Value changes_within(const Value& results) {
  if (!results.is_dict()) return {};
  if (const Value own = results.as_dict().get("changes"); own.is_dict())
    return own.as_dict().get("out") == "highstate" ? own.as_dict().get("ret", own) : own;
  Dict found;
  for (const auto& [key, part] : results.as_dict()) {
    if (Value changes = changes_within(part); changes.truthy()) found.set(key, std::move(changes));
  }
  return found;
}

Outcome run_in_parallel(Context& context, const Dict& runners) {
  Dict returns, changes;
  Strings failures;
  bool are_orchestrations = true;
  for (const auto& [id, report] : call_at_once(context, runners)) {
    const Value returned = report.as_dict().at("return");
    const Dict fields = returned.is_dict() ? returned.as_dict() : Dict();
    returns.set(id, returned);
    are_orchestrations = are_orchestrations && fields.get("outputter") == "highstate";
    if (Value own = changes_within(fields.get("data")); own.truthy()) changes.set(id, std::move(own));
    if (!report.as_dict().at("success").truthy() || fields.get("exit_code").truthy()) failures.push_back(str(id));
  }
  Outcome outcome = failures.empty()
                        ? ok("All runner functions executed successfully.")
                        : failed("Runner{} {} failed.", failures.size() > 1 ? "s" : "", join(failures, ", "));
  // After a failure the whole returns are shown, as they hold the reason.
  return std::move(outcome).with_changes(are_orchestrations && failures.empty() ? changes : Dict{{"ret", returns}});
}

Plan plan_parallel_runners(Context& context, const Args& args) {
  const Dict runners = runners_in(args);
  return {would("The runners {} would be executed.", join(to_strings(runners.keys()), ", ")),
          [&context, runners] { return run_in_parallel(context, runners); }};
}

Outcome wait_for_events(const Context& context, const Args& args) {
  fleet::Client bus = listen_to_node(context, args);
  const double start = net::now(), end = start + args.number("timeout");
  Strings awaited = to_strings(args["id_list"]);
  Dict changes;
  while (!awaited.empty()) {
    const auto event = bus.next_event(end - net::now());
    if (!event)
      return failed("Timeout value reached. Still waiting for: {}", join(awaited, ", ")).with_changes(changes);
    if (!glob_match(args.text("name"), event->first)) continue;
    const Dict& fields = event->second.as_dict();
    Value named = fields.get(args["event_id"]);
    if (named.is_none() && fields.get("data").is_dict()) named = fields.at("data").as_dict().get(args["event_id"]);
    for (const Value& id : listify(named)) {
      const auto found = std::ranges::find(awaited, str(id));
      if (found == awaited.end()) continue;
      awaited.erase(found);
      changes.ensure("minions_seen", List()).as_list().push_back(id);
    }
  }
  return ok("All events seen in {:.3f} seconds.", net::now() - start).with_changes(changes);
}

Plan plan_wait(Context& context, const Args& args) {
  args.number("timeout");
  return {would("Orchestration would wait for event '{}'", args["name"]),
          [&] { return wait_for_events(context, args); }};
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

constexpr Param kTargets = {"tgt", "The minions."};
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
      kAllowFail,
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
    {"salt.parallel_runners",
     "Call several runners at once.",
     {{"name", "A name for the step."},
      {"runners", "By a name for each, a list with its `name` and `kwarg`. Without a `name`, the key is the runner."}},
     plan_parallel_runners},
    {"salt.wheel", "Call a wheel function.", {{"name", "The function."}, {"**kwargs", "Its arguments."}}, plan_wheel},
    {"salt.wait_for_event",
     "Wait until an event has come from each of several minions. Events from before the step do not count.",
     {{"name", "A glob for the tag."},
      {"id_list", "The values to wait for."},
      {"event_id='id'", "The key that has such a value, or a list of them, in the event or in its `data`."},
      {"timeout=300", "Seconds to wait in all."},
      {"node='master'", "Whose events: the `master`'s, or the `minion`'s."}},
     plan_wait},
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
