// Runners that need only the master's config and files. Most are execution functions under another name.
#include "base/time.h"
#include "engine/run_lock.h"
#include "runners/runners.h"
#include "value/nested.h"

namespace brine {
namespace {

Value as_function(Context& context, const Args& args) {
  return context.call(args.function(), args.rest(), args.keywords());
}

Value sync(Context& context, const Args& args) {
  Dict keywords = args.keywords();
  keywords.update({{"saltenv", args["saltenv"]}, {"refresh", false}});
  Value synced = context.call(args.function(), {}, keywords);
  if (!synced.is_dict()) return synced;
  for (const std::string kind : {"runners", "wheel", "cache", "fileserver", "queues", "roster", "eauth_tokens"})
    synced.as_dict().set(kind == "eauth_tokens" ? "tokens" : kind, context.call("saltutil.sync_" + kind, {}, keywords));
  return synced;
}

Value option(Context& context, const Args& args) {
  return traverse(context.opts, args["key"], args.text("delimiter")).value_or(args["default"]);
}

Value execution_docs(Context& context, const Args& /*args*/) { return context.call("sys.doc"); }

Value print_and_return(Context& /*context*/, const Args& /*args*/) {
  std::puts("foo");
  return "bar";
}

Value placeholder_names(Context& /*context*/, const Args& args) {
  const Dict names{{"us", "foo bar baz qux quux quuz corge grault garply waldo fred plugh xyzzy thud"},
                   {"uk", "wibble wobble wubble flob"}};
  const Value chosen = names.get(args["locality"]);
  return chosen.is_none() ? chosen : Value::list_of(split_words(chosen.as_str()));
}

Value stream_progress(Context& context, const Args& /*args*/) {
  fleet::Client master = client_for(context);
  for (int percent = 1; percent < 100; ++percent) {
    master.ask("event", {{"tag", fmt::format("salt/run/{}/progress", job_id_of(context))},
                         {"data", Dict{{"message", fmt::format("Runner is {}% done", percent)}}}});
    sleep_seconds(0.1);
  }
  return true;
}

constexpr Param kRun = {"jid", "The job."}, kState = {"state_id=None", "The ID of the state before which."};
constexpr Param kSaltenv = {"saltenv='base'", "The environment."};
constexpr Param kAnyArguments[] = {{"*args", "Any."}, {"**kwargs", "Any."}};
constexpr Param kSyncParams[] = {kSaltenv,
                                 {"extmod_whitelist=None", "The only modules to copy."},
                                 {"extmod_blacklist=None", "Modules not to copy."}};

consteval FunctionDef syncing(std::string_view name) {
  return {name,
          "Copy Python modules from the file roots to `extension_modules`, where the master trusts them fully.",
          {},
          sync,
          kSyncParams};
}

constexpr FunctionDef kRunners[] = {
    {"config.get",
     "One of the master's options.",
     {{"key", "Path to the value."},
      {"default=''", "Returned if there is none."},
      {"delimiter=':'", "What separates the parts of the path."}},
     option},
    {"salt.cmd",
     "Run an execution function on the master.",
     {{"fun", "The function."}, kAnyArguments[0], kAnyArguments[1]},
     [](Context& context, const Args& args) { return context.call(args.text("fun"), args.rest(), args.extra()); }},
    {"test.arg", "Return the arguments.", {}, as_function, kAnyArguments},
    {"test.raw_arg",
     "Return the arguments.",
     {},
     [](Context& context, const Args& args) { return context.call("test.arg", args.rest(), args.extra()); },
     kAnyArguments},
    {"test.sleep",
     "Wait, then return True.",
     {{"s_time=10", "Seconds."}},
     [](Context& context, const Args& args) { return context.call("test.sleep", {args["s_time"]}); }},
    {"test.get_opts", "The master's configuration.", {}, as_function},
    {"test.stdout_print", "Print `foo`, and return `bar`.", {}, print_and_return},
    {"test.metasyntactic", "Placeholder names.", {{"locality='us'", "Or `uk`."}}, placeholder_names},
    {"test.stream", "Fire an event of progress ten times a second, for ten seconds.", {}, stream_progress},
    {"state.pause", "Have a state run on the master wait.", {kRun, kState, {"duration=None", "Seconds."}}, as_function},
    {"state.set_pause",
     "The same as state.pause.",
     {kRun, kState, {"duration=None", "Seconds."}},
     [](Context& context, const Args& args) { return context.call("state.pause", {}, args.keywords()); }},
    {"state.resume", "Undo state.pause.", {kRun, kState}, as_function},
    {"state.rm_pause",
     "The same as state.resume.",
     {kRun, kState},
     [](Context& context, const Args& args) { return context.call("state.resume", {}, args.keywords()); }},
    {"state.soft_kill", "Have a state run on the master end.", {kRun, kState}, as_function},
    {"doc.runner",
     "Describe the runners.",
     {},
     [](Context& context, const Args&) { return context.call("sys.runner_doc"); }},
    {"doc.execution", "Describe the execution functions.", {}, execution_docs},
    syncing("saltutil.sync_all"),
    syncing("saltutil.sync_cache"),
    syncing("saltutil.sync_clouds"),
    syncing("saltutil.sync_eauth_tokens"),
    syncing("saltutil.sync_engines"),
    syncing("saltutil.sync_executors"),
    syncing("saltutil.sync_fileserver"),
    syncing("saltutil.sync_proxymodules"),
    syncing("saltutil.sync_queues"),
    syncing("saltutil.sync_roster"),
    syncing("saltutil.sync_serializers"),
    syncing("saltutil.sync_thorium"),
    syncing("saltutil.sync_wheel"),
    syncing("saltutil.sync_wrapper"),
    syncing("saltutil.sync_grains"),
    syncing("saltutil.sync_modules"),
    syncing("saltutil.sync_output"),
    syncing("saltutil.sync_pillar"),
    syncing("saltutil.sync_renderers"),
    syncing("saltutil.sync_returners"),
    syncing("saltutil.sync_runners"),
    syncing("saltutil.sync_sdb"),
    syncing("saltutil.sync_states"),
    syncing("saltutil.sync_tops"),
    syncing("saltutil.sync_utils"),
};

}  // namespace

void add_local_runners(Registry& registry) { registry.add(kRunners, Plugin::Runner); }

}  // namespace brine
