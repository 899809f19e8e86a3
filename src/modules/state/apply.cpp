// The state.* functions that run states.
#include "codec/json.h"
#include "host/files.h"
#include "host/path.h"
#include "host/source_file.h"
#include "host/temporary_folder.h"
#include "modules/archive/extract.h"
#include "modules/arguments.h"
#include "modules/state/session.h"
#include "pillar/pillar.h"
#include "roots/local_roots.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace state;

// Messages for the names that state.disable has switched off.
List disabled_among(const Context& context, const Strings& names) {
  List messages;
  for (const std::string& pattern : to_strings(context.grain("state_runs_disabled"))) {
    for (const std::string& name : names) {
      if (name == pattern) {
        messages.emplace_back(
            fmt::format(R"(The state file "{0}" is currently disabled, to re-enable, run state.enable {0}.)", name));
      } else if (contains(pattern, ".*") && glob_match(pattern, name)) {
        messages.emplace_back(
            fmt::format(R"(The state file "{0}" is currently disabled by "{1}", to re-enable, run state.enable {1}.)",
                        name, pattern));
      }
    }
  }
  return messages;
}

Value run_top(Session& session, std::string_view function) {
  if (const auto refusal = session.begin_run(function)) return *refusal;
  Dict matches;
  HighData high = session.cached([&] { return session.render_top(matches); });
  if (!high.problems.empty() || !high.states.empty()) return session.run(high);
  session.context().retcode() = kStateFailure;
  return Dict{
      {"no_|-states_|-states_|-None",
       Dict{{"result", false},
            {"comment", matches.empty()
                            ? "No Top file or master_tops data matches found. Please see master log for details."
                            : "No states found for this minion"},
            {"name", "No States"},
            {"changes", Dict()},
            {"__run_num__", 0}}}};
}

Value highstate(Context& context, const Args& args) {
  if (!disabled_among(context, {"highstate"}).empty()) {
    context.retcode() = kCompileFailure;
    return List{"Salt highstate run is disabled. To re-enable, run state.enable highstate"};
  }
  Session session(context, args);
  return run_top(session, "state.highstate");
}

Value top(Context& context, const Args& args) {
  Session session(context, args);
  session.context().opts.as_dict().set("state_top", args.text("topfn"));
  return run_top(session, "state.top");
}

Value sls(Context& context, const Args& args) {
  if (List disabled = disabled_among(context, comma_list(args["mods"])); !disabled.empty()) {
    context.retcode() = kCompileFailure;
    return disabled;
  }
  Session session(context, args);
  if (const auto refusal = session.begin_run("state.sls")) return *refusal;
  HighData high = session.cached([&] { return session.render_named(args["mods"]); });
  return session.run(high);
}

Value apply(Context& context, const Args& args) { return (args.flag("mods") ? sls : highstate)(context, args); }

Value test(Context& context, const Args& args) {
  Dict keywords = args.extra();
  keywords.set("test", true);
  return context.call("state.apply", args.rest(), std::move(keywords));
}

Value sls_id(Context& context, const Args& args) {
  Session session(context, args);
  if (const auto refusal = session.begin_run("state.sls_id")) return *refusal;
  HighData high = session.render_named(args["mods"]);
  Value results = session.run(high, args.text("id_"));
  if (!results.truthy()) {
    fail(Fault::Invocation, "No matches for ID '{}' found in SLS '{}' within saltenv '{}'", args["id_"], args["mods"],
         session.context().saltenv());
  }
  return results;
}

Value high(Context& context, const Args& args) {
  if (!args["data"].is_dict()) Args::reject("data", "High data is not a dictionary and is invalid");
  Session session(context, args);
  if (const auto refusal = session.begin_run("state.high")) return *refusal;
  HighData data = HighData::from_dict(args["data"].as_dict());
  return session.run(data);
}

Value run_source(Context& context, const Args& args, const SourceRef& source) {
  Session session(context, args);
  if (const auto refusal = session.begin_run("state.template")) return *refusal;
  HighData high = render_high(session.context(), source, source->path);
  return session.run(high);
}

Value template_file(Context& context, const Args& args) {
  std::string path = args.text("tem");
  if (!path.ends_with(".sls")) path += ".sls";
  if (host::is_file(path)) return run_source(context, args, host::read_source(path));
  context.retcode() = kCompileFailure;
  return List{fmt::format("Specified SLS {} on local filesystem cannot be found.", path)};
}

Value template_str(Context& context, const Args& args) {
  return run_source(context, args, make_source(std::string(kSingleTemplate), args.text("tem")));
}

Value run_chunk(Context& context, const Args& args, std::string_view function, Dict low) {
  Session session(context, args);
  if (const auto refusal = session.begin_run(function)) return *refusal;
  low.ensure("__id__", low.get("name"));
  if (const Strings faults = faults_of(session.context(), low); !faults.empty()) {
    context.retcode() = kCompileFailure;
    return Value::list_of(faults);
  }
  HighData none;
  Graph graph(session.context(), none, {Chunk(std::move(low))});
  return session.run(none, graph);
}

Value single(Context& context, const Args& args) {
  const std::string function = args.text("fun");
  const Partition name = partition(function, ".");
  if (!name.found) {
    context.retcode() = kCompileFailure;
    return "Invalid function passed";
  }
  // Keywords that mean something to both, such as `force` or `exclude`, are the state's.
  Dict low = args.extra();
  Dict own{{"test", args["test"]}, {"queue", args["queue"]}};
  for (const std::string_view key :
       {"concurrent", "saltenv", "pillarenv", "pillar", "pillar_enc", "localconfig", "mock"}) {
    if (std::optional<Value> value = low.take(key)) own.set(key, std::move(*value));
  }
  low.update({{"state", name.before}, {"fun", name.after}, {"name", args["name"]}});
  const Signature common("state.single", kCommonParams);
  return run_chunk(context, common.bind({{}, std::move(own)}), "state.single", std::move(low));
}

Value low(Context& context, const Args& args) {
  const Value results = run_chunk(context, args, "state.low", args["data"].as_dict());
  return results.is_dict() ? results.as_dict().begin()->value : results;
}

// The archive holds lowstate.json, perhaps pillar.json, and a folder of files for each environment.
Value run_package(Context& context, const Args& args) {
  const std::string file = args.text("pkg_path");
  if (host::file_digest(file, args.text("hash_type")) != args.text("pkg_sum"))
    fail(Fault::Command, "{} does not have the hash {}", file, args["pkg_sum"]);
  const host::TemporaryFolder folder;
  archives::extract({file, archives::Format::Tar}, archives::Target(folder.path()), {});
  const auto read = [&](std::string_view name) {
    return json::load(host::try_read_file(path::join(folder.path(), name)).value_or("{}"));
  };
  Session session(context, args);
  Context& own = session.context();
  Dict roots;
  for (const std::string& name : host::list_directory(folder.path()))
    roots.set(name, List{path::join(folder.path(), name)});
  own.opts.as_dict().set("file_roots", roots);
  own.files = std::make_shared<LocalRoots>(own.opts.as_dict(), "file_roots");
  own.pillar = deferred_pillar(own, read("pillar.json").as_dict());
  if (const auto refusal = session.begin_run("state.pkg")) return *refusal;
  std::vector<Chunk> chunks;
  for (const Value& low : iterate(read("lowstate.json"))) chunks.emplace_back(low.as_dict());
  HighData none;
  Graph graph(own, none, std::move(chunks));
  return session.run(none, graph);
}

Value clear_cache(Context& context, const Args& /*args*/) {
  const std::string folder = str(context.option("cachedir"));
  List removed;
  for (const std::string& name : host::is_directory(folder) ? host::list_directory(folder) : Strings()) {
    if (name.ends_with(".cache.p") && unlink(path::join(folder, name).c_str()) == 0) removed.emplace_back(name);
  }
  return removed;
}

Value running(Context& context, const Args& args) {
  return Value::list_of(args.flag("concurrent") ? Strings() : describe_jobs(running_jobs(context, "state.*")));
}

Value switch_states(Context& context, const Args& args, bool disable) {
  Strings disabled = to_strings(context.grain("state_runs_disabled"));
  Strings messages;
  for (const std::string& name : comma_list(args["states"])) {
    const bool is_already = (std::ranges::count(disabled, name) > 0) == disable;
    messages.push_back(
        fmt::format("Info: {} state {}{}.", name, is_already ? "already " : "", disable ? "disabled" : "enabled"));
    if (!disable) std::erase(disabled, name);
    if (disable && !is_already) disabled.push_back(name);
  }
  context.call("grains.setval", {"state_runs_disabled", Value::list_of(disabled)});
  return Dict{{"res", true}, {"msg", join(messages, "\n")}};
}

constexpr Param kMods = {"mods", "SLS names or globs, as a list or separated by commas."};
constexpr Param kStates = {"states", "SLS names, globs of state functions, or `highstate`."};

constexpr std::string_view kHighstate = "highstate";

constexpr FunctionDef kFunctions[] = {
    {"state.apply",
     "Apply the named SLS files or, with none, the highstate.",
     {{"mods=None", kMods.doc}},
     apply,
     kCommonParams,
     nullptr,
     kHighstate},
    {.name = "state.test",
     .doc = "state.apply with test=True.",
     .params = {{"*args", "As for state.apply."}, {"**kwargs", "Likewise."}},
     .run = test,
     .outputter = kHighstate},
    {"state.sls",
     "Apply the named SLS files.",
     {kMods, kTest, kExclude, kQueue, kSyncMods, kEvents},
     sls,
     kCommonParams,
     nullptr,
     kHighstate},
    {"state.highstate",
     "Apply what the top file gives this minion.",
     {kTest, kQueue, kEvents},
     highstate,
     kCommonParams,
     nullptr,
     kHighstate},
    {"state.top",
     "Apply what another top file gives this minion.",
     {{"topfn", "Its path in the file roots."}},
     top,
     kCommonParams,
     nullptr,
     kHighstate},
    {"state.sls_id",
     "Apply one ID of the named SLS files, and what it requires.",
     {{"id_", "The ID."}, kMods, kTest, kQueue, kEvents},
     sls_id,
     kCommonParams,
     nullptr,
     kHighstate},
    {"state.high", "Apply high data.", {{"data", "States by ID."}}, high, kCommonParams},
    {"state.low",
     "Apply one low chunk.",
     {{"data", "With state, fun, name and the arguments."}, kQueue, kOthers},
     low,
     kCommonParams},
    {"state.template",
     "Apply an SLS file that is on this machine.",
     {{"tem", "Its path."}, kQueue, kOthers},
     template_file,
     kCommonParams,
     nullptr,
     kHighstate},
    {"state.template_str",
     "Apply the text of an SLS.",
     {{"tem", "The text."}, kQueue, kOthers},
     template_str,
     kCommonParams,
     nullptr,
     kHighstate},
    {.name = "state.single",
     .doc = "Apply one state function.",
     .params = {{"fun", "Such as file.managed."},
                {"name", "The state's name."},
                kTest,
                kQueue,
                {"**kwargs", "The state's arguments, and concurrent, saltenv, pillarenv, pillar and mock."}},
     .run = single,
     .outputter = kHighstate},
    {"state.pkg",
     "Apply a tar file of compiled states and their files, as salt-ssh makes.",
     {{"pkg_path", "The file."}, {"pkg_sum", "Its hash."}, {"hash_type", "The hash's algorithm."}},
     run_package,
     kCommonParams,
     nullptr,
     kHighstate},
    {"state.running", "Describe the state runs that are under way.", {{"concurrent=False", "Report none."}}, running},
    {"state.disable",
     "Keep states from running until they are enabled.",
     {kStates},
     [](Context& context, const Args& args) { return switch_states(context, args, true); }},
    {"state.enable",
     "Undo state.disable.",
     {kStates},
     [](Context& context, const Args& args) { return switch_states(context, args, false); }},
    {"state.list_disabled",
     "List what state.disable has switched off.",
     {},
     [](Context& context, const Args&) { return context.grains.as_dict().get("state_runs_disabled", ""); }},
    {"state.clear_cache", "Drop the high data that runs with `cache` have kept, and list its files.", {}, clear_cache},
};

}  // namespace

void add_state_run_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
