// Runners that ask the minions, or ask the master about them.
#include <algorithm>

#include "base/version.h"
#include "fleet/answers.h"
#include "fleet/channel_record.h"
#include "fleet/job_format.h"
#include "fleet/key_folder.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/events.h"
#include "net/keys.h"
#include "net/sockets.h"
#include "runners/runners.h"
#include "store/fleet_store.h"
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

Value channels(Context& context, const Args& /*args*/) {
  fleet::Client master = client_for(context);
  const Value programs = master.ask("cached", {{"kind", "program"}, {"tgt", "*"}});
  Dict described;
  for (const auto& [minion, version] : returns_of(master.run({{"tgt", "*"}, {"fun", "test.version"}}))) {
    if (const Value program = programs.as_dict().get(minion); program.truthy())
      described.set(minion, program == "Salt" ? fmt::format("Salt {} over ZeroMQ", version)
                                              : fmt::format("{} over TLS", program));
  }
  return described;
}

Value versions(Context& context, const Args& args) {
  Dict groups{{"Master", kSaltVersion}};
  for (const fleet::Outcome& outcome : client_for(context).run({{"tgt", "*"}, {"fun", "test.version"}})) {
    const std::string_view group = outcome.retcode != 0                   ? "Minion offline"
                                   : outcome.returned == kSaltVersion     ? "Up to date"
                                   : str(outcome.returned) < kSaltVersion ? "Minion requires update"
                                                                          : "Minion newer than master";
    groups.ensure(group, Dict()).as_dict().set(outcome.minion, outcome.retcode != 0 ? Value(false) : outcome.returned);
  }
  // Clients of the API, such as SaltGUI, would take it for a group of outdated minions.
  if (context.option("__cli") == "salt-run") groups.set("Channels", channels(context, args));
  return groups;
}

// Each end refuses the other on Salt's channel, so both are told.
Value allow_salt(Context& context, const Args& args) {
  fleet::Client master = client_for(context);
  const Value minions = master.ask("allow_salt", target_fields(args, {}));
  Dict told;
  for (const fleet::Outcome& outcome :
       minions.truthy() ? master.run({{"tgt", minions}, {"tgt_type", "list"}, {"fun", "saltutil.allow_salt"}})
                        : std::vector<fleet::Outcome>()) {
    told.set(outcome.minion, outcome.retcode == 0
                                 ? Value(true)
                                 : "It has not been told. Unless it connects before the master is swapped, run there: "
                                   "brine-call --local saltutil.allow_salt");
    if (outcome.retcode != 0) context.retcode() = 1;
  }
  return told;
}

Value regenerate_keys(Context& context, const Args& /*args*/) {
  if (has_shared_store(context.opts.as_dict()))
    fail(Fault::Unsupported, "Brine does not support manage.key_regen with a '{}'", kSharedStore);
  List missed;
  for (const fleet::Outcome& outcome : client_for(context).run({{"tgt", "*"}, {"fun", "saltutil.regen_keys"}})) {
    if (outcome.retcode != 0) missed.emplace_back(outcome.minion);
  }
  const fleet::KeyFolder keys(context.opts.as_dict());
  for (const std::string_view name : {"master.pem", "master.pub"}) host::remove_all(path::join(keys.root(), name));
  // Until it is restarted the master holds its old key, which a minion must not be given the chance to pin again.
  for (const std::string_view group : fleet::kKeyGroups) {
    for (const std::string& id : keys.ids(group)) keys.remove(group, id);
  }
  return fmt::format("The minion and master keys have been deleted. Restart the master, then accept the new keys.{}",
                     missed.empty() ? "" : fmt::format("\nRun saltutil.regen_keys by hand on {}.", Value(missed)));
}

// Returns how many there are.
int64_t copy_keys(const Dict& single, const Dict& shared) {
  const fleet::KeyFolder from(single), to(shared);
  const fleet::ChannelRecord seen(single), all_seen(shared);
  // A second copy would bring back the keys that have been deleted since the first.
  if (!to.ids(fleet::kAccepted).empty() || !to.ids(fleet::kRejected).empty())
    fail(Fault::Command, "The '{}' already has accepted or rejected keys. Nothing was copied", kSharedStore);
  // Minions may have come to a master that was started too early.
  for (const std::string& id : to.ids(fleet::kPending)) to.remove(fleet::kPending, id);
  int64_t count = 0;
  for (const std::string_view group : fleet::kKeyGroups) {
    for (const std::string& id : from.ids(group)) {
      const std::string key = from.read(group, id).value_or("");
      to.write(group, id, key);
      if (group == fleet::kAccepted && seen.has(id, key)) all_seen.mark(id, key);
      ++count;
    }
  }
  return count;
}

Value share_store(Context& context, const Args& /*args*/) {
  const Dict& options = context.opts.as_dict();
  if (!has_shared_store(options)) fail(Fault::Command, "Set the master's '{}' option first", kSharedStore);
  if (net::connect_to(fleet::master_socket_path(options)))
    fail(Fault::Command, "Stop the master first, or what it stores from now on would be left behind");
  Dict single = options, counts;
  single.erase(kSharedStore);
  SharedDatabase& database = SharedDatabase::instance();
  database.transaction([&] {
    database.require_master_key(
        net::Key::load_private(path::join(str(options.at("pki_dir")), "master.pem")).public_pem());
    counts.set("keys", copy_keys(single, options));
    counts.update(copy_to_shared_store(options));
  });
  return counts;
}

Value update_mine(Context& context, const Args& args) {
  const List arguments =
      fleet::job_arguments({{}, {{"clear", args["clear"]}, {"mine_functions", args["mine_functions"]}}});
  return returns_of(client_for(context).run(target_fields(args, {{"fun", "mine.update"}, {"arg", arguments}})));
}

Value send_event(Context& context, const Args& args) {
  return client_for(context).ask(
      "event", {{"tag", args.text("tag")}, {"data", args.flag("data") ? args["data"].as_dict() : Dict()}});
}

// reactor.add asks the master to add, and so on.
Value ask_reactor(const Context& context, const Args& args, Dict request = {}) {
  request.set("action", partition(args.function(), ".").after);
  return client_for(context).ask("reactor", std::move(request));
}

Value make_token(Context& context, const Args& args) {
  Dict login = fleet::Client::as_guest(context.opts.as_dict(), 0).log_in(args.keywords());
  login.erase("perms");
  return login;
}

Value delete_token(Context& context, const Args& args) {
  try {
    return fleet::Client::as_guest(context.opts.as_dict(), 0, args.text("token")).ask("logout");
  } catch (const fleet::Denied&) {
    return false;
  }
}

constexpr Param kEvent = {"event", "A glob for the tag."};
constexpr Param kReactorParams[] = {{"saltenv='base'", "Any.", Support::NoEffect},
                                    {"test=None", "Salt acts regardless.", Support::Refused}};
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
    {"manage.versions",
     "The minions, grouped by how their version of Salt compares with the master's. On the command line, `Channels` "
     "adds what manage.channels gives.",
     {},
     versions},
    {"manage.channels", "Which program each minion that answers runs, and how it is connected.", {}, channels},
    {"manage.allow_salt",
     "Let minions that have been seen on TLS use Salt's channel again, before they or the master go back to Salt. It "
     "holds for a day. Gives, for each, whether it has been told.",
     {{"tgt='*'", "The minions."}, kTargetType},
     allow_salt},
    {"manage.key_regen",
     "Delete the keys of the master and of every minion, so that all make new ones.",
     {},
     regenerate_keys},
    {"manage.share_store",
     "Copy this master's keys and SQLite store into its `shared_store`, all or nothing. The master must be stopped. "
     "Gives how many of each kind there were.",
     {},
     share_store},
    {"mine.update",
     "Have minions bring their mine up to date.",
     {{"tgt", "The minions."},
      kTargetType,
      {"clear=False", "Drop everything else."},
      {"mine_functions=None", "Run these instead of the configured ones."}},
     update_mine},
    {"state.event",
     "Print the master's events as they happen.",
     {kEventParams[0],
      kEventParams[1],
      kEventParams[2],
      kEventParams[3],
      kEventParams[4],
      {"node='master'", "Or `minion`."}},
     show_events},
    {"event.send", "Fire an event on the master.", {{"tag", "Its tag."}, {"data=None", "A mapping."}}, send_event},
    {"reactor.list",
     "The tags that the master reacts to, each with its SLS files.",
     {},
     [](Context& context, const Args& args) { return ask_reactor(context, args); },
     kReactorParams},
    {"reactor.add",
     "React to one more tag, until the master stops.",
     {kEvent, {"reactors", "The SLS files."}},
     [](Context& context, const Args& args) {
       return ask_reactor(context, args, {{"event", args.text("event")}, {"reactors", listify(args["reactors"])}});
     },
     kReactorParams},
    {"reactor.delete",
     "No longer react to a tag, until the master stops.",
     {kEvent},
     [](Context& context, const Args& args) { return ask_reactor(context, args, {{"event", args.text("event")}}); },
     kReactorParams},
    {"reactor.is_leader",
     "Whether this master reacts at all.",
     {},
     [](Context& context, const Args& args) { return ask_reactor(context, args); }},
    {"reactor.set_leader",
     "Say whether it is to.",
     {{"value=True", "True or False."}},
     [](Context& context, const Args& args) { return ask_reactor(context, args, {{"value", args.flag("value")}}); }},
    {"auth.mk_token",
     "Log in, and give the token.",
     {{"**load", "`eauth`, `username` and `password`, and perhaps `token_expire`."}},
     make_token},
    {"auth.del_token", "End a token. False if it was not valid.", {{"token", "The token."}}, delete_token},
};

}  // namespace

void add_manage_runners(Registry& registry) { registry.add(kRunners, Plugin::Runner); }

}  // namespace brine
