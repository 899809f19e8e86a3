#include "modules/state/session.h"

#include "base/log.h"
#include "engine/keywords.h"
#include "func/master.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "pillar/pillar.h"
#include "sls/top.h"
#include "value/order.h"

namespace brine::state {

namespace {

void sync_modules(Context& context, const Value& kinds) {
  for (const std::string& kind : kinds.is_bool() ? Strings(kinds.is_true(), "all") : comma_list(kinds)) {
    if (const std::string function = "saltutil.sync_" + kind; context.has_function(function)) {
      context.call(function, {context.saltenv()});
    } else {
      log::warning("Invalid custom module type '{}', ignoring", kind);
    }
  }
}

// As in Salt, a highstate brings the cache of synced modules up to date. A module that has left the tree would
// otherwise live on there.
void refresh_synced_modules(Context& context, const Dict& matches) {
  const std::string cache = path::join(str(context.option("cachedir")), "extmods");
  if (!matches.empty() && context.option("autoload_dynamic_modules").truthy() &&
      context.option("extension_modules") == cache && host::is_directory(cache) &&
      context.has_function("saltutil.sync_all")) {
    context.call("saltutil.sync_all", {matches.keys()});
  }
}

}  // namespace

Session::Session(Context& caller, const Args& args) : args_(args), context_(caller) {
  context_.state = nullptr;
  context_.opts = Dict(caller.opts.as_dict());
  Dict& options = context_.opts.as_dict();
  if (context_.master) {
    options.update(context_.master->ask("state_options").as_dict());
    if (caller.option("failhard").truthy()) options.set("failhard", true);
  }
  if (const std::optional<std::string> saltenv = args.optional_text("saltenv")) {
    if (options.get("lock_saltenv").truthy() && options.get("saltenv") != *saltenv) {
      fail(Fault::Command, "lock_saltenv is enabled, saltenv cannot be changed");
    }
    options.set("saltenv", *saltenv);
    if (Extensions* extensions = context_.registry.extensions()) extensions->use_environment(*saltenv);
    if (options.get("pillarenv_from_saltenv").truthy()) options.set("pillarenv", *saltenv);
  }
  sync_modules(context_, args["sync_mods"]);
  if (args.given("pillarenv")) options.set("pillarenv", args.optional_text("pillarenv"));

  pillar_overrides_ = pillar_overrides(context_, args);
  if (!pillar_overrides_.empty() || options.get("pillarenv") != caller.option("pillarenv")) {
    context_.pillar = deferred_pillar(context_, pillar_overrides_);
  }
  options.set("test", is_dry_run());
}

// Any value but False and None asks for a dry run, as a mistyped one must not cause a real run.
bool Session::is_dry_run() {
  if (!args_["test"].is_none()) return !args_["test"].is_false();
  return context_.option("test").truthy() || context_.grain("test").is_true() ||
         context_.pillar.as_dict().get("test").is_true();
}

std::optional<List> Session::begin_run(std::string_view function) {
  const Value queue = args_["queue"].is_none() ? context_.option("state_queue") : args_["queue"];
  lock_.emplace(context_, function, queue, args_.flag("concurrent"));
  if (lock_->conflicts().empty()) return pillar_errors();
  context_.retcode() = kCompileFailure;
  return Value::list_of(lock_->conflicts()).as_list();
}

std::optional<List> Session::pillar_errors() {
  List errors = listify(context_.pillar.as_dict().get("_errors"));
  if (errors.empty() || args_.flag("force")) return std::nullopt;
  context_.retcode() = kPillarFailure;
  errors.insert(errors.begin(), "Pillar failed to render with the following messages:");
  return errors;
}

HighData Session::render_named(const Value& mods) {
  if (context_.option("saltenv").is_none()) context_.opts.as_dict().set("saltenv", "base");
  return render_high(context_, {{context_.saltenv(), Value::list_of(comma_list(mods))}});
}

HighData Session::render_top(Dict& matches) {
  Problems problems;
  matches = match_state_top(context_, problems);
  if (!problems.empty()) return {.problems = std::move(problems)};
  refresh_synced_modules(context_, matches);
  const Strings whitelist = comma_list(args_["whitelist"]);
  for (const auto& [saltenv, names] : matches) {
    if (Extensions* extensions = context_.registry.extensions()) extensions->use_environment(str(saltenv));
    std::erase_if(names.as_list(),
                  [&](const Value& sls) { return !whitelist.empty() && !std::ranges::count(whitelist, str(sls)); });
  }
  return render_high(context_, matches);
}

std::unique_ptr<Graph> Session::order(HighData& high) {
  if (!high.problems.empty()) return nullptr;
  auto graph = std::make_unique<Graph>(context_, high, to_chunks(high));
  return high.problems.empty() ? std::move(graph) : nullptr;
}

std::unique_ptr<Graph> Session::compile(HighData& high) {
  if (!high.problems.empty()) return nullptr;
  const Value& excluded = args_["exclude"];
  std::ranges::copy(listify(excluded.is_str() ? Value::list_of(comma_list(excluded)) : excluded),
                    std::back_inserter(high.exclusions));
  apply_extensions(high);
  verify(high);
  if (!high.problems.empty()) return nullptr;
  resolve_reverse_requisites(high, to_strings(context_.option("disabled_requisites")));
  apply_exclusions(high);
  return order(high);
}

Value Session::run(HighData& high, std::optional<std::string> only_id) {
  const std::unique_ptr<Graph> graph = compile(high);
  return graph ? run(high, *graph, std::move(only_id)) : failure(high.problems);
}

Value Session::run(HighData& high, Graph& graph, std::optional<std::string> only_id) {
  check_stray_keys(context_, graph, high.problems);
  if (!high.problems.empty()) return failure(high.problems);
  const RunOptions options{
      .mode = args_.flag("mock")                 ? Mode::Mock
              : context_.option("test").truthy() ? Mode::Preview
                                                 : Mode::Apply,
      .only_id = std::move(only_id),

      .reload_pillar = [this] { context_.pillar.as_dict() = compile_pillar(context_, pillar_overrides_); }};
  RunResult outcome = run_states(context_, graph, options);
  context_.retcode() = outcome.succeeded && !outcome.results.empty() ? 0 : kStateFailure;
  if (!args_.flag("terse") && context_.option("state_data") != "terse") return std::move(outcome.results);
  Dict notable;
  for (const auto& [tag, result] : outcome.results) {
    if (!result.as_dict().get("result").truthy() || result.as_dict().get("changes").truthy()) notable.set(tag, result);
  }
  return notable;
}

Value Session::failure(const Problems& problems) const {
  context_.retcode() = kCompileFailure;
  return problems.all();
}

}  // namespace brine::state
