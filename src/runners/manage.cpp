// Runners that ask the minions, or ask the master about them.
#include <algorithm>
#include <cstdio>

#include "base/version.h"
#include "codec/json.h"
#include "fleet/job_format.h"
#include "fleet/key_folder.h"
#include "fleet/names.h"
#include "runners/runners.h"
#include "value/order.h"

namespace brine {
namespace {

Value status(Context& context, const Args& args) {
  List up, down;
  for (const fleet::Outcome& outcome :
       client_for(context, args["timeout"]).run(target_fields(args, {{"fun", "test.ping"}}))) {
    (outcome.has_returned() ? up : down).emplace_back(outcome.minion);
  }
  return Dict{{"up", std::move(up)}, {"down", std::move(down)}};
}

Value down(Context& context, const Args& args) {
  Value silent = status(context, args).as_dict().at("down");
  const fleet::KeyFolder keys(context.opts.as_dict());
  for (const std::string& id : args.flag("removekeys") ? to_strings(silent) : Strings()) {
    if (keys.read(fleet::kAccepted, id)) keys.remove(fleet::kAccepted, id);
  }
  return silent;
}

template <bool kIsConnected>
Value presence(Context& context, const Args& args) {
  const Value addresses = client_for(context).ask("cached", {{"kind", "address"},
                                                             {"tgt", args.flag("subset") ? args["subset"] : "*"},
                                                             {"tgt_type", args.flag("subset") ? "list" : "glob"}});
  Dict chosen;
  for (const auto& [minion, address] : addresses.as_dict()) {
    if (address.is_none() != kIsConnected) chosen.set(minion, address);
  }
  return kIsConnected && args.flag("show_ip") ? Value(chosen) : Value(chosen.keys());
}

Value versions(Context& context, const Args& /*args*/) {
  Dict groups{{"Master", kSaltVersion}};
  for (const fleet::Outcome& outcome : client_for(context).run({{"tgt", "*"}, {"fun", "test.version"}})) {
    const std::string_view group = outcome.retcode != 0                   ? "Minion offline"
                                   : outcome.returned == kSaltVersion     ? "Up to date"
                                   : str(outcome.returned) < kSaltVersion ? "Minion requires update"
                                                                          : "Minion newer than master";
    groups.ensure(group, Dict()).as_dict().set(outcome.minion, outcome.retcode != 0 ? Value(false) : outcome.returned);
  }
  return groups;
}

Value execute(Context& context, const Args& args) {
  CallArgs call = fleet::parse_arguments(listify(args["arg"]));
  if (args.flag("kwarg")) call.keywords.update(args["kwarg"].as_dict());
  const Dict job = target_fields(
      args, {{"fun", args.text("fun")}, {"arg", fleet::job_arguments(std::move(call))}, {"ret", args["ret"]}});
  const std::vector<fleet::Outcome> outcomes = client_for(context, args["timeout"]).run(job);
  if (!args.flag("full_return")) return returns_of(outcomes);
  Dict full;
  for (const fleet::Outcome& outcome : outcomes) {
    if (outcome.has_returned())
      full.set(outcome.minion, Dict{{"ret", outcome.returned}, {"retcode", outcome.retcode}, {"jid", outcome.job_id}});
  }
  return full;
}

Value update_mine(Context& context, const Args& args) {
  const List arguments =
      fleet::job_arguments({{}, {{"clear", args["clear"]}, {"mine_functions", args["mine_functions"]}}});
  return returns_of(client_for(context).run(target_fields(args, {{"fun", "mine.update"}, {"arg", arguments}})));
}

Value show_events(Context& context, const Args& args) {
  fleet::Client client = client_for(context);
  client.ask("subscribe");
  json::DumpOptions style{.sort_keys = args.flag("pretty")};
  if (args.flag("pretty")) style.indent = "    ";
  for (int64_t left = args.integer("count"); left != 0;) {
    const auto [tag, data] = client.next_event();
    if (!fleet::name_matches(args.text("tagmatch"), tag)) continue;
    if (!args.flag("quiet") &&
        (std::puts(fmt::format("{}\t{}", tag, json::dump(data, style)).c_str()) < 0 || std::fflush(stdout) != 0))
      break;
    --left;
  }
  return {};
}

Value send_event(Context& context, const Args& args) {
  return client_for(context).ask(
      "event", {{"tag", args.text("tag")}, {"data", args.flag("data") ? args["data"].as_dict() : Dict()}});
}

constexpr Param kStatusParams[] = {{"tgt='*'", "The minions to ask."},
                                   kTargetType,
                                   {"timeout=None", "Seconds to wait."},
                                   {"gather_job_timeout=None", "Brine needs no second wait.", Support::NoEffect}};
constexpr Param kPresenceParams[] = {{"subset=None", "Only these minions."},
                                     {"show_ip=False", "Give the address of each."}};
constexpr std::string_view kConnected = "The minions that are connected now.",
                           kAbsent = "The accepted minions that are not connected.";

constexpr FunctionDef kRunners[] = {
    {"manage.status",
     "Which minions answer a ping, and which do not.",
     {{"output=True", "It always returns them.", Support::NoEffect}},
     status,
     kStatusParams},
    {"manage.up",
     "The minions that answer.",
     {},
     [](Context& context, const Args& args) { return status(context, args).as_dict().at("up"); },
     kStatusParams},
    {"manage.down",
     "The minions that do not answer.",
     {{"removekeys=False", "Delete their keys."}},
     down,
     kStatusParams},
    {"manage.list_state", kConnected, {}, presence<true>, kPresenceParams},
    {"manage.present", kConnected, {}, presence<true>, kPresenceParams},
    {"manage.joined", kConnected, {}, presence<true>, kPresenceParams},
    {"manage.allowed", kConnected, {}, presence<true>, kPresenceParams},
    {"manage.alived", kConnected, {}, presence<true>, kPresenceParams},
    {"manage.reaped", kConnected, {}, presence<true>, kPresenceParams},
    {"manage.not_reaped", kAbsent, {}, presence<false>, kPresenceParams},
    {"manage.list_not_state", kAbsent, {}, presence<false>, kPresenceParams},
    {"manage.not_present", kAbsent, {}, presence<false>, kPresenceParams},
    {"manage.not_joined", kAbsent, {}, presence<false>, kPresenceParams},
    {"manage.not_allowed", kAbsent, {}, presence<false>, kPresenceParams},
    {"manage.not_alived", kAbsent, {}, presence<false>, kPresenceParams},
    {"manage.versions", "The minions, grouped by how their version of Salt compares with the master's.", {}, versions},
    {"salt.execute",
     "Run a function on minions, and give what those that answered returned.",
     {{"tgt", "The minions."},
      {"fun", "The function."},
      {"arg=None", "Its arguments."},
      {"timeout=None", "Seconds to wait for a minion that is out of reach."},
      kTargetType,
      {"ret=''", "Returners."},
      {"jid=''", "The master chooses it.", Support::Refused},
      {"kwarg=None", "Its keywords."},
      {"full_return=False", "Give each return under `ret`, beside its `retcode` and `jid`."}},
     execute},
    {"mine.update",
     "Have minions bring their mine up to date.",
     {{"tgt", "The minions."},
      kTargetType,
      {"clear=False", "Drop everything else."},
      {"mine_functions=None", "Run these instead of the configured ones."}},
     update_mine},
    {"state.event",
     "Print the master's events as they happen.",
     {{"tagmatch='*'", "A glob or a regular expression for the tag."},
      {"count=-1", "Stop after this many."},
      {"quiet=False", "Print nothing."},
      {"sock_dir=None", "Use -c.", Support::Refused},
      {"pretty=False", "Indent the data."},
      {"node='master'", "Only a master has events.", Support::Refused}},
     show_events},
    {"event.send", "Fire an event on the master.", {{"tag", "Its tag."}, {"data=None", "A mapping."}}, send_event},
};

}  // namespace

void add_manage_runners(Registry& registry) { registry.add(kRunners, Plugin::Runner); }

}  // namespace brine
