// Functions by which a minion asks its master to act, and those that reach the master's own abilities.
#include "fleet/job_format.h"
#include "func/master.h"
#include "func/registry.h"
#include "host/process.h"
#include "modules/arguments.h"
#include "net/message.h"
#include "value/order.h"

namespace brine {
namespace {

Master& master_of(const Context& context) {
  if (!context.master) fail(Fault::Command, "This needs a master, and the job runs without one");
  return *context.master;
}

List arguments_in(const Args& args) { return fleet::job_arguments(fleet::parse_arguments(listify(args["arg"]))); }

Value publish(Context& context, const Args& args) {
  const Dict job{{"tgt", args["tgt"]},
                 {"tgt_type", args.text("tgt_type")},
                 {"fun", args.text("fun")},
                 {"arg", arguments_in(args)},
                 {"ret", args["returner"]}};
  const Value packed = master_of(context).ask(
      "peer_publish", {{"job", job}, {"milliseconds", static_cast<int64_t>(1000 * args.number("timeout"))}});
  return net::unpack_each(sorted_by_key(packed.as_dict()));
}

Value full_data(Context& context, const Args& args) {
  Value returns = publish(context, args);
  for (auto& [minion, returned] : returns.as_dict()) returned = Dict{{"ret", returned}};
  return returns;
}

Value fire(Context& context, const std::string& tag, const Value& data) {
  return master_of(context).ask("event", {{"tag", tag}, {"data", data}});
}

Value send_event(Context& context, const Args& args) {
  Dict data, variables;
  for (const auto& [name, value] : host::environment()) variables.set(name, value);
  const auto include = [&](std::string_view parameter, std::string_view key, const Value& all) {
    Dict some;
    for (const Value& name : args[parameter].is_list() ? args[parameter].as_list() : List()) {
      if (all.as_dict().contains(name)) some.set(name, all.as_dict().at(name));
    }
    if (args.flag(parameter)) data.set(key, args[parameter].is_list() ? Value(some) : all);
  };
  include("with_env", "environ", variables);
  include("with_grains", "grains", context.grains);
  include("with_pillar", "pillar", context.pillar);
  if (args.flag("with_env_opts"))
    data.update({{"saltenv", context.option("saltenv")}, {"pillarenv", context.option("pillarenv")}});
  data.update(user_keywords(args.extra()));
  if (args["data"].is_dict()) data.update(args["data"].as_dict());
  return fire(context, args.text("tag"), data);
}

Value call_runner(Context& context, const Args& args) {
  CallArgs call{listify(args["arg"]), user_keywords(args.extra())};
  if (args.flag("kwarg")) call.keywords.update(args["kwarg"].as_dict());
  return context.call(Plugin::Runner, args.text("name"), std::move(call));
}

std::optional<std::string> only_on_master(Context& context) {
  return is_on_master(context) ? std::nullopt
                               : std::optional<std::string>("it runs only on a master, as in a pillar file");
}

constexpr Param kFunction = {"fun", "The function."};
constexpr Param kArguments = {"arg=None", "Its arguments, as on a command line."};
constexpr Param kPreload = {"preload=None", "The master sets the event's other fields.", Support::Refused};
constexpr Param kPublishParams[] = {{"tgt", "The minions."},
                                    kFunction,
                                    kArguments,
                                    {"tgt_type='glob'", "The matcher."},
                                    {"returner=''", "Returners."},
                                    {"timeout=5", "Seconds to wait, at most 600."},
                                    {"via_master=None", "Another master than the job's own.", Support::Refused}};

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
    {"event.send",
     "Fire an event on the master.",
     {{"tag", "Its tag."},
      {"data=None", "A mapping."},
      kPreload,
      {"with_env=False", "Add the environment variables, or those listed."},
      {"with_grains=False", "Likewise the grains."},
      {"with_pillar=False", "Likewise the pillar."},
      {"with_env_opts=False", "Add saltenv and pillarenv."},
      {"**kwargs", "More data."}},
     send_event},
    {"event.fire_master",
     "Fire an event on the master, with any data.",
     {{"data", "The data."}, {"tag", "Its tag."}, kPreload},
     [](Context& context, const Args& args) { return fire(context, args.text("tag"), args["data"]); }},

    {"saltutil.runner",
     "Call a runner.",
     {{"name", "The runner."},
      {"arg=None", "Its arguments."},
      {"kwarg=None", "Its keywords."},
      {"**kwargs", "More keywords."}},
     call_runner,
     {},
     only_on_master},
};

}  // namespace

void add_publish_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
