// Functions by which a minion asks its master to act, and those that reach the master's own abilities.
#include "engine/run_lock.h"
#include "fleet/job_format.h"
#include "func/master.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/command_params.h"
#include "modules/other_command.h"
#include "net/message.h"
#include "value/order.h"

namespace brine {
namespace {

List arguments_in(const Args& args) { return fleet::job_arguments(fleet::parse_arguments(listify(args["arg"]))); }

Value publish(Context& context, const Args& args) {
  const Dict job{{"tgt", args["tgt"]},
                 {"tgt_type", args.text("tgt_type")},
                 {"fun", args.text("fun")},
                 {"arg", arguments_in(args)},
                 {"ret", args["returner"]}};
  const Value packed =
      master_of(context).ask("peer_publish", {{"job", job},
                                              {"via_master", args["via_master"]},
                                              {"milliseconds", static_cast<int64_t>(1000 * args.number("timeout"))}});
  return net::unpack_each(sorted_by_key(packed.as_dict()));
}

Value full_data(Context& context, const Args& args) {
  Value returns = publish(context, args);
  for (auto& [minion, returned] : returns.as_dict()) returned = Dict{{"ret", returned}};
  return returns;
}

// On a minion, that of the master on the same machine, which runs it as its own user.
Value run_on_master(Context& context, const std::string& runner, CallArgs call) {
  if (is_on_master(context)) return context.call(Plugin::Runner, runner, std::move(call));
  return run_other_command(context, "brine-run", {}, {runner}, std::move(call));
}

Value call_runner(Context& context, const Args& args) {
  CallArgs call{listify(args["arg"]), user_keywords(args.extra())};
  if (args.flag("kwarg")) call.keywords.update(args["kwarg"].as_dict());
  if (args.given("saltenv")) call.keywords.set("saltenv", args["saltenv"]);
  if (!args.flag("full_return")) return run_on_master(context, args.text("name"), std::move(call));
  const int earlier = std::exchange(context.retcode(), 0);
  Value returned = run_on_master(context, args.text("name"), std::move(call));
  return Dict{{"fun", "runner." + args.text("name")},
              {"jid", args.flag("jid") ? args["jid"] : job_id_of(context)},
              {"return", returned},
              {"success", std::exchange(context.retcode(), earlier) == 0}};
}

Value call_wheel(Context& context, const Args& args) {
  CallArgs call{args.rest(), user_keywords(args.extra())};
  call.positional.insert(call.positional.begin(), args["name"]);
  return Dict{{"fun", "wheel." + args.text("name")},
              {"jid", job_id_of(context)},
              {"return", run_on_master(context, "salt.wheel", std::move(call))},
              {"success", true}};
}

Value command_minions(Context& context, const Args& args) {
  Dict keywords = args.keywords();
  keywords.set("full_return", true);
  return run_on_master(context, "salt.execute", {{}, user_keywords(keywords)});
}

constexpr Param kFunction = {"fun", "The function."};
constexpr Param kArguments = {"arg=None", "Its arguments, as on a command line."};
constexpr Param kPublishParams[] = {{"tgt", "The minions."},
                                    kFunction,
                                    kArguments,
                                    {"tgt_type='glob'", "The matcher."},
                                    {"returner=''", "Returners."},
                                    {"timeout=5", "Seconds to wait, at most 600."},
                                    {"via_master=None", "One of the configured masters, if not the job's own."}};

constexpr FunctionDef kFunctions[] = {
    {"publish.publish",
     "Run a function on other minions, if the master's `peer` allows it. Gives what those that answered returned.",
     {},
     publish,
     kPublishParams},
    {"publish.full_data", "The same, with each return under `ret`.", {}, full_data, kPublishParams},
    {"publish.runner",
     "Run a runner on the master, if its `peer_run` allows it.",
     {kFunction, kArguments, {"timeout=5", "It waits until the runner ends.", Support::NoEffect}},
     [](Context& context, const Args& args) {
       return master_of(context).ask("peer_run", {{"fun", args.text("fun")}, {"arg", arguments_in(args)}});
     }},
    {"saltutil.runner",
     "Call a runner, on the master that is on this machine.",
     {{"name", "The runner."},
      {"arg=None", "Its arguments."},
      {"kwarg=None", "Its keywords."},
      {"full_return=False", "Give the return under `return`, beside `success`."},
      {"saltenv='base'", "Passed to the runner, if given."},
      {"jid=None", "The id that a full return has."},
      {"**kwargs", "More keywords."}},
     call_runner},
    {"saltutil.wheel",
     "Call a wheel function, on the master that is on this machine. Gives its return under `return`.",
     {{"name", "The function."}, {"*args", "Its arguments."}, {"**kwargs", "Its keywords."}},
     call_wheel},
    {"saltutil.cmd",
     "Run a function on minions, through the master that is on this machine.",
     {{"tgt", "The minions."},
      kFunction,
      {"arg=None", "Its arguments."},
      kCommandParams[1],
      kCommandParams[0],
      kCommandParams[2],
      {"kwarg=None", "Its keywords."},
      kCommandParams[10],
      kMayFail,
      kAllowFail},
     command_minions,
     kCommandParams},
};

}  // namespace

void add_publish_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
