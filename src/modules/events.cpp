#include "modules/events.h"

#include <cmath>
#include <cstdio>

#include "codec/json.h"
#include "fleet/names.h"
#include "func/master.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/arguments.h"
#include "value/masking.h"

namespace brine {
namespace {

Value fire_on_master(Context& context, const Args& args, const Value& data) {
  return master_of(context).ask(
      "event", {{"tag", args.text("tag")}, {"data", data_for_output(data)}, {"preload", args["preload"]}});
}

Value fire_here(Context& context, const std::string& tag, const Dict& data) {
  std::optional<fleet::Client> daemon = fleet::Client::to_minion(context.opts.as_dict());
  return daemon ? daemon->ask("fire", {{"tag", tag}, {"data", data_for_output(data)}}) : false;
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
  return context.master ? fire_on_master(context, args, data) : fire_here(context, args.text("tag"), data);
}

std::string socket_of(const Context& context, const Args& args, const std::optional<std::string>& sock_dir) {
  const bool of_master = args["node"] == "master";
  if (!of_master && args["node"] != "minion") Args::reject("node", "'node' must be master or minion");
  const std::string own = str(context.option("sock_dir"));
  const bool is_own = of_master == is_on_master(context);
  if (is_own && !of_master && !sock_dir) return fleet::minion_socket_path(context.opts.as_dict());
  const std::string folder = sock_dir.value_or(is_own ? own : path::join(path::dirname(own), args.text("node")));
  if (of_master) return fleet::master_socket_path({{"sock_dir", folder}});
  const Strings sockets = host::glob(path::join(folder, "minion-*.sock"));
  if (sockets.size() != 1) fail(Fault::Command, "{} minions have their socket in {}", sockets.size(), folder);
  return sockets.front();
}

constexpr Param kPreload = {"preload=None", "Further fields of the event, beside its data."};

constexpr FunctionDef kFunctions[] = {
    {"event.send",
     "Fire an event on the master or, without one, on the minion.",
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
     [](Context& context, const Args& args) { return fire_on_master(context, args, args["data"]); }},
    {"event.fire",
     "Fire an event on the minion. False if its daemon is not running.",
     {{"data", "A mapping."}, {"tag", "Its tag."}},
     [](Context& context, const Args& args) { return fire_here(context, args.text("tag"), args["data"].as_dict()); }},
    {"state.event",
     "Print the minion's events as they happen.",
     {kEventParams[0],
      kEventParams[1],
      kEventParams[2],
      kEventParams[3],
      kEventParams[4],
      {"node='minion'", "Or `master`."}},
     show_events},
};

}  // namespace

fleet::Client listen_to_node(const Context& context, const Args& args, const std::optional<std::string>& sock_dir) {
  fleet::Client client(args.text("node"), socket_of(context, args, sock_dir));
  client.ask("subscribe");
  return client;
}

Value show_events(Context& context, const Args& args) {
  fleet::Client client = listen_to_node(context, args, args.optional_text("sock_dir"));
  json::DumpOptions style{.sort_keys = args.flag("pretty")};
  if (args.flag("pretty")) style.indent = "    ";
  for (int64_t left = args.integer("count"); left != 0;) {
    const auto [tag, data] = client.next_event(INFINITY).value();
    if (!fleet::name_matches(args.text("tagmatch"), tag)) continue;
    if (!args.flag("quiet") &&
        (std::puts(fmt::format("{}\t{}", tag, json::dump(data, style)).c_str()) < 0 || std::fflush(stdout) != 0))
      break;
    --left;
  }
  return {};
}

void add_event_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
