// Functions that act on the minion's daemon and on its keys.
#include "modules/daemon.h"

#include <algorithm>
#include <csignal>

#include "base/time.h"
#include "fleet/client.h"
#include "fleet/tls_record.h"
#include "func/master.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/arguments.h"
#include "value/order.h"

namespace brine {
namespace {

fleet::Client daemon_of(const Context& context) {
  return {"minion", fleet::minion_socket_path(context.opts.as_dict())};
}

Value stop(Context& context, const Args& args) {
  const Value pid = daemon_of(context).ask("pid");
  host::check(kill(static_cast<pid_t>(pid.as_int()), SIGTERM), "kill");
  for (double waited = 0; waited < args.number("timeout"); waited += 0.05) {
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

void hand_beacons_to_daemon(Context& context, bool reload) {
  std::optional<fleet::Client> daemon = fleet::Client::to_minion(context.opts.as_dict());
  if (!daemon) return;
  const Value beacons = context.call("config.merge", {"beacons", Dict()});
  if (beacons.truthy() && !beacons.is_dict()) fail(Fault::Config, "Beacons must be of type dict.");
  daemon->ask("beacons", {{"beacons", beacons.truthy() ? beacons : Dict()},
                          {"reload", reload},
                          {"is_partial", context.pillar.as_dict().contains("_errors")}});
}

void add_daemon_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
