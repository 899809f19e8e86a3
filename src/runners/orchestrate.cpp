// Runners that direct the minions: one function, or states whose steps are jobs.
#include <algorithm>

#include "fleet/job_format.h"
#include "fleet/rollout.h"
#include "modules/arguments.h"
#include "modules/command_params.h"
#include "modules/other_command.h"
#include "modules/setting.h"
#include "runners/runners.h"
#include "value/order.h"

namespace brine {
namespace {

// They stop exactly when the step has failed, so that one that succeeds has left no minion out.
fleet::Batches batches_for(const Args& args) {
  fleet::Batches batches{args["batch"], args.number("batch_wait"), args.flag("failhard")};
  batches.is_failure = [&args, spare = args.integer("allow_fail")](const fleet::Outcome& outcome) mutable {
    const bool has_failed =
        outcome.has_returned() ? outcome.retcode != 0 || outcome.returned.is_false() : args.flag("expect_minions");
    return has_failed && !std::ranges::count(comma_list(args["fail_minions"]), outcome.minion) && --spare < 0;
  };
  return batches;
}

std::vector<fleet::Outcome> roll_out(Context& context, const Args& args, Dict job) {
  fleet::Client client = client_for(context, args["timeout"]);
  const auto preview = [&] { return client.publish(job, fleet::Client::Mode::Preview); };
  if (args.flag("subset")) job = fleet::narrowed(job, fleet::random_subset(preview(), args.integer("subset")));
  std::vector<fleet::Outcome> outcomes;
  if (args.flag("batch")) {
    fleet::run_in_batches(client, job, preview().minions, batches_for(args),
                          [&](const fleet::Outcome& outcome) { outcomes.push_back(outcome); });
  } else {
    outcomes = client.run(job);
  }
  if (client.has_left_out() && args.flag("expect_minions"))
    fail(Fault::Command,
         "Some minions were left out, as the master lacks the grains or the pillar that the target asks about");
  return outcomes;
}

CallArgs call_in(const Args& args) {
  CallArgs call = fleet::parse_arguments(listify(args["arg"]));
  if (args.flag("kwarg")) call.keywords.update(args["kwarg"].as_dict());
  return call;
}

// By target: its `return`, `retcode` and `jid`.
Value over_ssh(Context& context, const Args& args) {
  const std::string type = args.text("tgt_type");
  if (type != "glob" && type != "list" && type != "pcre" && type != "nodegroup")
    Args::reject("tgt_type", fmt::format("A roster cannot be matched by {}", type));
  Strings options = {"--static", "--metadata"};
  if (type != "glob") options.push_back("--" + type);
  if (const Value roster = setting(args, "roster"); roster.truthy())
    options.push_back(fmt::format("--roster={}", roster));
  const int earlier = context.retcode();
  Value returns = run_other_command(context, "brine-ssh", options,
                                    {join(to_strings(args["tgt"]), ","), args.text("fun")}, call_in(args));
  context.retcode() = earlier;
  return returns;
}

Value execute_over_ssh(Context& context, const Args& args) {
  for (const std::string_view key : {"ret", "batch", "subset"}) {
    if (args.flag(key)) Args::reject(key, fmt::format("'{}' cannot be used with 'ssh'", key));
  }
  Value returns = over_ssh(context, args);
  for (auto& [minion, report] : returns.as_dict()) {
    const Value returned = report.as_dict().take("return");
    report.as_dict().set("ret", returned);
    if (!args.flag("full_return")) report = returned;
  }
  return returns;
}

Value execute(Context& context, const Args& args) {
  if (args.flag("ssh")) return execute_over_ssh(context, args);
  Dict job =
      target_fields(args, {{"fun", args.text("fun")}, {"arg", fleet::job_arguments(call_in(args))}, {"unmask", true}});
  for (const std::string_view key : {"ret", "ret_config", "ret_kwargs", "jid"}) {
    if (args.flag(key)) job.set(key, args[key]);
  }
  Dict returns;
  for (const fleet::Outcome& outcome : roll_out(context, args, std::move(job))) {
    // One without a job was kept from starting by a failure, and is never passed over in silence.
    if (!outcome.has_returned() && !outcome.job_id.empty() && !args.flag("expect_minions")) continue;
    Dict full{{"ret", outcome.returned}, {"retcode", outcome.retcode}, {"jid", outcome.job_id}};
    if (!outcome.has_returned()) full.set("failed", true);
    returns.set(outcome.minion, args.flag("full_return") ? full : outcome.returned);
  }
  return returns;
}

// Calls a state.* function on the master. Orchestrations do not wait for each other.
Dict run_here(Context& context, const Args& args, std::string_view function) {
  Dict keywords = args.keywords();
  keywords.erase("orchestration_jid");
  keywords.set("concurrent", true);
  return {{context.option("id"), context.call(function, {}, std::move(keywords))}};
}

Value orchestrate(Context& context, const Args& args) {
  Dict results = run_here(context, args, "state.sls");
  return Dict{{"data", std::move(results)}, {"outputter", "highstate"}, {"retcode", context.retcode() != 0 ? 1 : 0}};
}

Value show(Context& context, const Args& args) { return run_here(context, args, "state.show_sls"); }

// Of the master's own states or, with a target, of each minion's.
Value draw(Context& context, const Args& args) {
  Dict keywords = args.keywords();
  for (const std::string_view key : {"tgt", "tgt_type", "timeout"}) keywords.erase(key);
  if (!args.flag("tgt")) return context.call(args.function(), {}, std::move(keywords));
  return returns_of(
      client_for(context, args["timeout"])
          .run(target_fields(args, {{"fun", args.function()}, {"arg", fleet::job_arguments({{}, keywords})}})));
}

constexpr Param kMods = {"mods", "The SLS files."}, kSaltenv = {"saltenv='base'", "Their environment."};
constexpr Param kTest = {"test=None", "Report what would change, and change nothing."},
                kQueue = {"queue=False", "Orchestrations do not wait for each other.", Support::NoEffect};
constexpr Param kPillar = {"pillar=None", "Values to merge over the master's pillar."},
                kPillarenv = {"pillarenv=None", "Its environment."};
constexpr Param kPillarEnc = {"pillar_enc=None", "Renderer that decrypts `pillar`."};
constexpr Param kTargets = {"tgt=None", "Minions to ask, instead of the master."}, kTimeout = kCommandParams[1];
constexpr Param kRunParams[] = {
    kMods,   kSaltenv,   kTest,      {"exclude=None", "States to leave out."},
    kPillar, kPillarenv, kPillarEnc, {"orchestration_jid=None", "It has the runner's id.", Support::NoEffect}};
constexpr Param kShowParams[] = {kMods, kSaltenv, kTest, kQueue, kPillar, kPillarenv, kPillarEnc};

constexpr FunctionDef kRunners[] = {
    {"ssh.cmd",
     "Run a function through brine-ssh, and give each target's `return`, `retcode` and `jid`.",
     {{"tgt", "The targets."},
      {"fun", "The function."},
      {"arg=()", "Its arguments."},
      {"timeout=None", "The roster's applies.", Support::NoEffect},
      kTargetType,
      {"kwarg=None", "Its keywords."}},
     over_ssh},
    {"salt.execute",
     "Run a function on minions, and give what those that answered returned.",
     {{"tgt", "The minions."},
      {"fun", "The function."},
      {"arg=None", "Its arguments."},
      kTimeout,
      kTargetType,
      kCommandParams[2],
      {"jid=''", "The job's id. By default the master chooses one."},
      {"kwarg=None", "Its keywords."},
      {"full_return=False", "Give each return under `ret`, beside its `retcode` and `jid`."},
      kMayFail,
      kAllowFail},
     execute,
     kCommandParams},
    {"state.orchestrate",
     "Apply SLS files on the master. Their `salt` states send jobs to the minions.",
     {},
     orchestrate,
     kRunParams},
    {"state.orch", "The same as state.orchestrate.", {}, orchestrate, kRunParams},
    {"state.sls", "The same as state.orchestrate.", {}, orchestrate, kRunParams},
    {"state.orchestrate_show_sls", "The high data of an orchestration.", {}, show, kShowParams},
    {"state.orch_show_sls", "The same as state.orchestrate_show_sls.", {}, show, kShowParams},
    {"state.orchestrate_high",
     "Apply high data on the master.",
     {{"data", "States by ID."}, kTest, kQueue, kPillar, {"**kwargs", "As for state.high."}},
     [](Context& context, const Args& args) { return Value(run_here(context, args, "state.high")); }},
    {"state.orchestrate_single",
     "Apply one state on the master.",
     {{"fun", "Its function."}, {"name", "Its name."}, kTest, kQueue, kPillar, {"**kwargs", "Its arguments."}},
     [](Context& context, const Args& args) { return Value(run_here(context, args, "state.single")); }},
    {"state.graph",
     "The requisites of SLS files, for Graphviz.",
     {kMods, kTargets, kTargetType, kSaltenv, kTest, kPillar, kPillarenv, kPillarEnc, kTimeout},
     draw},
    {"state.graph_highstate",
     "Those of the highstate.",
     {kTargets, kTargetType, kPillar, kPillarenv, kPillarEnc, kTimeout},
     draw},
};

}  // namespace

void add_orchestration_runners(Registry& registry) { registry.add(kRunners, Plugin::Runner); }

}  // namespace brine
