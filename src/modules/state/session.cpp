#include "modules/state/session.h"

#include "base/log.h"
#include "codec/msgpack.h"
#include "config/config_files.h"
#include "config/options.h"
#include "engine/keywords.h"
#include "func/master.h"
#include "func/stand_in.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/state/pauses.h"
#include "pillar/pillar.h"
#include "roots/file_roots.h"
#include "sls/top.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine::state {

namespace {

// Held until the job ends. Most jobs exit without taking it apart, which would take a tenth of a large run.
struct LatestRun {
  HighData high;
  std::unique_ptr<Graph> graph;
};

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
  take_options(caller);
  Dict& options = context_.opts.as_dict();
  sync_modules(context_, args["sync_mods"]);
  pillar_overrides_ = pillar_overrides(context_, args);
  if (!pillar_overrides_.empty() || options.get("pillarenv") != caller.option("pillarenv") ||
      args.flag("localconfig")) {
    context_.pillar = deferred_pillar(context_, pillar_overrides_);
  }
  options.set("test", is_dry_run());
}

void Session::take_options(const Context& caller) {
  context_.opts = Dict(caller.opts.as_dict());
  Dict& options = context_.opts.as_dict();
  if (args_.flag("localconfig")) {
    options.update(read_config_file(args_.text("localconfig")));
    refuse_unsupported_options(options);
    if (options.get("file_client") == "local") {
      context_.master = nullptr;
      context_.files = open_file_roots(options, context_.memo.get<git::Pins>());
    }
  }
  if (context_.master) {
    const Dict own = options;
    options.update(context_.master->ask("state_options").as_dict());
    for (const std::string_view name : {"failhard", "state_events"}) {
      if (own.get(name).truthy()) options.set(name, true);
    }
  }
  if (const std::optional<std::string> saltenv = args_.optional_text("saltenv")) {
    if (options.get("lock_saltenv").truthy() && options.get("saltenv") != *saltenv) {
      fail(Fault::Command, "lock_saltenv is enabled, saltenv cannot be changed");
    }
    options.set("saltenv", *saltenv);
    if (Extensions* extensions = context_.registry.extensions()) extensions->use_environment(*saltenv);
    if (options.get("pillarenv_from_saltenv").truthy()) options.set("pillarenv", *saltenv);
  }
  if (args_.given("pillarenv")) options.set("pillarenv", args_.optional_text("pillarenv"));
  if (!args_["state_events"].is_none()) options.set("state_events", args_.flag("state_events"));
}

// Any value but False and None asks for a dry run, as a mistyped one must not cause a real run.
bool Session::is_dry_run() {
  if (!args_["test"].is_none()) return !args_["test"].is_false();
  return context_.option("test").truthy() || context_.grain("test").is_true() ||
         context_.pillar.as_dict().get("test").is_true();
}

std::optional<List> Session::begin_run(std::string_view function) {
  const std::optional<List> conflicts = lock(function);
  return conflicts ? conflicts : pillar_errors();
}

std::optional<List> Session::lock(std::string_view function) {
  const Value queue = args_["queue"].is_none() ? context_.option("state_queue") : args_["queue"];
  journal_heading.set("function", function);
  lock_.emplace(context_, function, queue, args_.flag("concurrent"));
  if (lock_->conflicts().empty()) return std::nullopt;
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

// High data holds secrets, so it is written only on request. Any other run drops it, or it would not be the last run's.
HighData Session::cached(const std::function<HighData()>& render) {
  const std::string name = args_.text("cache_name");
  if (contains(name, "/")) Args::reject("cache_name", "'cache_name' cannot hold a slash");
  const std::string file = path::join(str(context_.option("cachedir")), name + ".cache.p");
  if (!args_.flag("cache")) unlink(file.c_str());
  if (args_.flag("cache") && host::is_file(file))
    return HighData::from_dict(msgpack::load(host::read_file(file)).as_dict());
  HighData high = render();
  if (args_.flag("cache") && high.problems.empty() && !high.states.empty())
    host::write_file(file, msgpack::dump(high.to_dict()), {.mode = 0600});
  return high;
}

void Session::announce(const Dict& low, const Dict& result, size_t count) const {
  if (!context_.master) return;
  const Value wanted = low.get("fire_event"), minion = context_.option("id");
  if (!wanted.truthy() && !context_.option("state_events").truthy()) return;
  const std::string& job_id = job_id_of(context_);
  Dict data{{"ret", result}};
  if (!wanted.truthy()) data.set("len", count);
  const std::string tag =
      wanted.truthy()
          ? fmt::format("salt/state_result/{}/{}/{}", job_id, minion, wanted.is_str() ? wanted : result.get("name"))
          : fmt::format("salt/job/{}/prog/{}/{}", job_id, minion, result.get("__run_num__"));
  try {
    context_.master->ask(
        "event", {{"tag", for_output(tag)}, {"data", data_for_output(data)}, {"preload", Dict{{"jid", job_id}}}});
  } catch (const Error& error) {
    log::error("The event of the state '{}' was not fired: {}", low.get("__id__"), error.message());
  }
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
  std::unique_ptr<Graph> graph = compile(high);
  if (!graph) return failure(high.problems);
  Value results = run(high, *graph, std::move(only_id));
  context_.memo.get<LatestRun>() = {std::exchange(high, {}), std::move(graph)};
  return results;
}

Value Session::run(HighData& high, Graph& graph, std::optional<std::string> only_id) {
  if (StandIn::is_machine_absent()) {
    visit_states(context_, graph, [](Context& own) { StandIn::active->take_state(own); });
    return Dict();
  }
  check_stray_keys(context_, graph, high.problems);
  if (!high.problems.empty()) return failure(high.problems);
  check_conflicts(graph);
  Pauses pauses(context_, job_id_of(context_));
  const RunOptions options{
      .mode = args_.flag("mock")                 ? Mode::Mock
              : context_.option("test").truthy() ? Mode::Preview
                                                 : Mode::Apply,
      .only_id = std::move(only_id),
      .journal_heading = journal_heading,
      .reload_pillar = [this] { context_.pillar.as_dict() = compile_pillar(context_, pillar_overrides_); },
      .before_state = [&](const Dict& low) { return pauses.let_through(low); },
      .after_state = [&](const Dict& low, const Dict& result) { announce(low, result, graph.chunks().size()); }};
  RunResult outcome = run_states(context_, graph, options);
  context_.retcode() = outcome.succeeded && !outcome.results.empty() && !pauses.has_stopped() ? 0 : kStateFailure;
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
