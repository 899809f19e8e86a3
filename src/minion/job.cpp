#include "minion/job.h"

#include <algorithm>

#include "base/digest.h"
#include "base/log.h"
#include "base/time.h"
#include "grains/grains.h"
#include "minion/master_link.h"
#include "modules/arguments.h"
#include "modules/modules.h"
#include "modules/sdb.h"
#include "pillar/pillar.h"
#include "pillar/secrets.h"
#include "plugins/plugins.h"
#include "python/site_modules.h"
#include "roots/file_roots.h"
#include "roots/git/fetch.h"
#include "roots/remote_roots.h"
#include "runners/runners.h"
#include "states/states.h"
#include "value/order.h"

namespace brine {

namespace {

// Salt's executors. `splay` waits for a time that is fixed for each minion, so that a fleet spreads out.
void run_executors(const Context& context, const Dict& job) {
  for (const std::string& name : comma_list(job.get("module_executors", context.option("module_executors")))) {
    if (name == "direct_call") return;
    if (name != "splay") fail(Fault::Unsupported, "Brine does not support the executor '{}'", name);
    const Value own = job.get("executor_opts");
    const Value usual = context.opts.as_dict().get("splaytime", 300);
    const double most = (own.truthy() ? own.as_dict().get("splaytime", usual) : usual).as_float();
    if (!(most > 0)) fail(Fault::Invocation, "splaytime must be a positive integer");
    const int64_t draw = *parse_int(hex_digest("sha256", str(context.option("id"))).substr(0, 4), 16);
    sleep_seconds(most * static_cast<double>(draw) / 0x10000);
  }
}

// brine-ssh may have no master that fetches git remotes by the clock, so it does that once for all of its targets.
void fetch_for_ssh(const Context& context) {
  if (!is_on_master(context) || context.option("__cli") != "salt-ssh") return;
  for (const git::Role role : {git::Role::Files, git::Role::Pillar})
    git::fetch(git::configured_remotes(context.opts.as_dict(), role));
}

}  // namespace

Job::Job(Dict options, std::unique_ptr<Master> master, const Value& grains)
    : master_(std::move(master)),
      context_{.registry = registry_,
               .renderer = renderers_,
               .memo = memo_,
               .opts = std::move(options),
               .master = master_.get()} {
  add_modules(registry_);
  add_states(registry_);
  add_plugins(registry_);
  if (is_on_master(context_)) add_runners(registry_);
  const auto restrict = [&](Plugin kind, std::string_view option, bool is_whitelist) {
    Strings names = to_strings(context_.option(option));
    if (names.empty()) return;
    registry_.hide(kind, [names = std::move(names), is_whitelist](std::string_view module) {
      return (std::ranges::count(names, module) > 0) != is_whitelist;
    });
  };
  restrict(Plugin::Module, "disable_modules", false);
  restrict(Plugin::Module, "whitelist_modules", true);
  restrict(Plugin::State, "whitelist_state_modules", true);
  restrict(Plugin::Returner, "disable_returners", false);

  if (!grains.is_dict()) fetch_for_ssh(context_);
  if (master_) {
    context_.files = remote_files_ = std::make_shared<RemoteRoots>(*master_, str(context_.option("cachedir")));
  } else {
    context_.files = open_file_roots(context_.opts.as_dict(), memo_.get<git::Pins>());
  }
  extensions_ = python::site_modules(context_);
  registry_.set_extensions(extensions_.get());
  // Filled in place, as each of the two is made from a context that holds both.
  context_.grains = Dict();
  context_.pillar = Dict();
  resolve_sdb_options(context_);
  context_.grains.as_dict() =
      (grains.is_dict() ? grains : load_grains(context_.opts, custom_grains(context_))).as_dict();
  context_.pillar.as_dict() = deferred_pillar(context_).as_dict();
}

void Job::finish() {
  registry_.set_extensions(nullptr);
  extensions_.reset();
  try {
    if (remote_files_) remote_files_->save_index();
  } catch (const Error& error) {
    log::warning("The next job will have to fetch its files again: {}", error.message());
  }
}

std::unique_ptr<Master> link_to_master(const Dict& options, const std::optional<std::string>& origin) {
  return std::make_unique<MasterLink>(options, origin);
}

std::unique_ptr<Master> master_for(const Dict& options, const std::optional<std::string>& origin) {
  if (options.get("file_client") == "local" || options.get("master_type") == "disable") return nullptr;
  return link_to_master(options, origin);
}

std::string usage_of(Context& context, const std::string& function) {
  return context.has_function("sys.doc") ? str(context.call("sys.doc", {function}).as_dict().get(function, "")) : "";
}

Result invoke(Context& context, const std::string& function, CallArgs args, const Dict& job, Plugin kind) {
  const Registered<FunctionDef>& record = *context.registry.function(context, function, kind);
  // Read now, as the function may unload its own module.
  Result result{.outputter = std::string(record.def.outputter)};
  if (record.call_foreign && record.signature().takes_extra()) {
    args.keywords.update({{"__pub_fun", function}, {"__pub_pid", getpid()}});
    for (const std::string_view key : {"jid", "arg", "tgt", "tgt_type", "ret", "user", "metadata", "schedule"}) {
      if (job.contains(key)) args.keywords.set(fmt::format("__pub_{}", key), job.at(key));
    }
  } else if (record.signature().position_of("__pub_jid")) {
    args.keywords.set("__pub_jid", job.at("jid"));
  }
  if (kind == Plugin::Module && !job.contains("schedule")) run_executors(context, job);
  result.is_unmask_asked =
      job.get("unmask").truthy() || (function.starts_with("pillar.") && args.keywords.get("unmask").truthy());
  note_secret_keys(context, args.keywords);
  context.retcode() = 0;
  result.returned = context.call(kind, function, std::move(args));
  const auto denies = [&](std::string_view key) {
    return result.returned.is_dict() && !result.returned.as_dict().get(key, true).truthy();
  };
  result.retcode = context.retcode() != 0 ? context.retcode() : denies("result") || denies("success");
  result.mask();
  return result;
}

void Result::mask() {
  unmasked = returned;
  if (masks_secrets()) returned = masked(known_secrets(), unmasked, &secrets);
}

}  // namespace brine
