// Functions that act on the minion's daemon and on its keys.
#include "modules/daemon.h"

#include <algorithm>
#include <csignal>

#include "base/time.h"
#include "codec/yaml.h"
#include "fleet/tls_record.h"
#include "func/master.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/arguments.h"
#include "net/watcher.h"
#include "pillar/pillar.h"
#include "pillar/secrets.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

// What this job has saved since it read the config.
struct Saved {
  Dict options;
};

Dict pillars_part(Context& context, std::string_view option) {
  return entries_in(context.call("config.merge", {option, Dict()}, {{"omit_opts", true}, {"omit_master", true}}),
                    option);
}

// As a master sends it.
std::string packed_pillar(const Context& context) {
  Dict pillar = context.pillar.as_dict();
  if (const List& decrypted = context.memo.get<Decrypted>().values; !decrypted.empty())
    pillar.set(kDecryptedKey, decrypted);
  return net::pack(pillar);
}

fleet::Client daemon_of(const Context& context) {
  return {"minion", fleet::minion_socket_path(context.opts.as_dict())};
}

Value stop(Context& context, const Args& args) {
  const Value pid = daemon_of(context).ask("pid");
  host::check(kill(static_cast<pid_t>(pid.as_int()), SIGTERM), "kill");
  const double deadline = net::now() + args.number("timeout");
  while (net::now() < deadline) {
    sleep_seconds(0.05);
    if (!fleet::Client::to_minion(context.opts.as_dict())) return Dict{{"killed", pid}, {"retcode", 0}};
  }
  fail(Fault::Command, "Timed out waiting for minion to exit");
}

Value restart(Context& context, const Args& /*args*/) {
  const Value command = context.option("minion_restart_command");
  if (!command.truthy())
    return Dict{{"killed", {}}, {"restart", Dict()}, {"retcode", daemon_of(context).ask("restart").truthy() ? 0 : 1}};
  Value report = context.call("minion.kill");
  const Value run = context.call("cmd.run_all", {command});
  report.as_dict().update({{"restart", run}, {"retcode", run.as_dict().at("retcode")}});
  return report;
}

// The daemon makes a new pair when it next connects.
Value regenerate_keys(Context& context, const Args& /*args*/) {
  for (const std::string_view name : {"minion.pem", "minion.pub", "minion_master.pub"})
    host::remove_all(path::join(str(context.option("pki_dir")), name));
  return {};
}

Value allow_salt(Context& context, const Args& /*args*/) {
  fleet::TlsRecord::of_masters(context.opts.as_dict()).forget_all();
  return true;
}

Value revoke_key(Context& context, const Args& /*args*/) { return master_of(context).ask("revoke"); }

// The rest of the cache is what Brine must not forget: returns that no master has yet, and the marks of live runs.
Value clear_cache(Context& context, const Args& /*args*/) {
  for (const std::string_view folder : {"files", "extrn_files", "localfiles", "extmods", "minion_jobs"})
    host::remove_all(path::join(str(context.option("cachedir")), folder));
  context.call("state.clear_cache");
  return true;
}

constexpr FunctionDef kFunctions[] = {
    {"minion.kill", "Stop the minion's daemon.", {{"timeout=15", "Seconds to wait for it."}}, stop},
    {"minion.restart",
     "Have the daemon start again in place, with its config read afresh, or use `minion_restart_command`.",
     {{"systemd=True", "It needs no help from the init system.", Support::NoEffect},
      {"win_service=True", "Windows only.", Support::NoEffect},
      {"schedule_retry=False", "Windows only.", Support::NoEffect},
      {"retry_delay=180", "Windows only.", Support::NoEffect}},
     restart},
    {"saltutil.regen_keys", "Delete the minion's keys, and its copy of the master's.", {}, regenerate_keys},
    {"saltutil.allow_salt",
     "Forget which masters have been seen on TLS, so that one of them may be Salt's again.",
     {},
     allow_salt},
    {"saltutil.revoke_auth",
     "Have the master delete this minion's key.",
     {{"preserve_minion_cache=False", "A minion's data always goes with its key.", Support::Refused}},
     revoke_key},
    {"saltutil.clear_cache", "Delete the cached files, modules, jobs and high data.", {}, clear_cache},
};

}  // namespace

void hand_pillar_to_daemon(Context& context, bool reloads_beacons) {
  std::optional<fleet::Client> daemon = fleet::Client::to_minion(context.opts.as_dict());
  if (!daemon) return;
  const Dict& pillar = context.pillar.as_dict();
  daemon->ask(
      "pillar_settings", {{"reload", reloads_beacons}, {"is_partial", pillar.contains("_errors")}},
      Dict{{"beacons", pillars_part(context, "beacons")},
           {"schedule", pillars_part(context, "schedule")},
           {"schedule_returner", pillar.get("schedule_returner")},
           {"whens", merge(entries_in(context.grain("whens"), "whens"), entries_in(pillar.get("whens"), "whens"))},
           {"blackout", blackout_in(pillar)},
           {"packed", Value::bytes(context.master ? packed_pillar(context) : "")}});
}

Dict entries_in(const Value& setting, std::string_view option) {
  if (setting.truthy() && !setting.is_dict())
    fail(Fault::Config, "'{}' must be a mapping, not {}", option, setting.type_name());
  return setting.truthy() ? setting.as_dict() : Dict();
}

std::string saved_option_path(const Dict& options, std::string_view option) {
  const std::string folder =
      path::join(path::dirname(str(options.at("conf_file"))), path::dirname(str(options.at("default_include"))));
  return path::join(folder, option == "schedule" ? "_schedule.conf" : "beacons.conf");
}

void save_option(const Dict& options, std::string_view option, const Dict& entries) {
  const std::string file = saved_option_path(options, option);
  host::make_directories(path::dirname(file));
  // A job's arguments may hold secrets.
  host::write_file(file, yaml::dump(Dict{{option, entries}}),
                   {.mode = host::exists(file) ? std::nullopt : std::optional<mode_t>(0600)});
}

LiveOption::LiveOption(Context& context, std::string_view option, bool is_offline)
    : context_(context),
      option_(option),
      daemon_(is_offline ? std::nullopt : fleet::Client::to_minion(context.opts.as_dict())) {
  if (daemon_) {
    const Dict answer = daemon_->ask("entries", {{"option", option}}).as_dict();
    own_ = answer.at("own").as_dict();
    from_pillar_ = answer.at("pillar").as_dict();
    return;
  }
  const Value* saved = context.memo.get<Saved>().options.find(option);
  own_ = saved ? saved->as_dict() : entries_in(context.option(option), option);
  if (!is_offline) from_pillar_ = Dict::deferred([&context, name = option_] { return pillars_part(context, name); });
}

Dict LiveOption::from_pillar() const { return deep_copy(from_pillar_).as_dict(); }

Dict LiveOption::all() const {
  Dict entries = from_pillar();
  entries.update(deep_copy(own_).as_dict());
  return entries;
}

void LiveOption::set(const Value& name, const Value& entry, bool persists) {
  ++context_.changes_made();
  entry.is_none() ? own_.erase(name) : own_.set(name, entry);
  if (!daemon_ && persists) return void(save());
  daemon().ask("set_entry", {{"option", option_}, {"name", name}, {"entry", entry}, {"persists", persists}});
}

std::string LiveOption::save() {
  if (daemon_) {
    daemon_->ask("save_entries", {{"option", option_}});
  } else {
    save_option(context_.opts.as_dict(), option_, own_);
    context_.memo.get<Saved>().options.set(option_, own_);
  }
  return saved_option_path(context_.opts.as_dict(), option_);
}

fleet::Client& LiveOption::daemon() {
  if (!daemon_) fail(Fault::Command, "This needs the minion's daemon, which is not running");
  return *daemon_;
}

void add_daemon_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
