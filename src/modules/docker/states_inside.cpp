// The docker module's functions that run Brine itself in a container, which needs only a shell for that.
#include "agent/visit.h"
#include "config/state_options.h"
#include "engine/run_lock.h"
#include "fleet/file_requests.h"
#include "fleet/job_format.h"
#include "func/master.h"
#include "modules/arguments.h"
#include "modules/docker/engine.h"
#include "modules/words.h"
#include "pillar/pillar.h"
#include "sls/top.h"
#include "value/nested.h"

namespace brine::docker {
namespace {

// The container gets this minion's files, and the pillar and top file that this minion would have with its grains.
Value answer(const Context& context, const net::Message& request) {
  if (fleet::is_file_request(request)) return fleet::answer_file_request(*context.files, request);
  if (request.is("state_options"))
    return context.master ? context.master->ask("state_options") : state_options_of(context.opts.as_dict());
  if (request.is("mine_get") && context.master) return context.master->ask("mine_get", request.head);
  if (request.is("grains")) return true;
  if (!request.is("pillar") && !request.is("tops")) fail(Fault::Command, "This cannot be done from inside a container");
  const Dict given = net::unpack(request.body).as_dict();
  Context inside = context;
  inside.grains = merge(given.at("grains").as_dict(), {{"id", context.option("id")}}, "overwrite");
  inside.opts =
      merge(context.opts.as_dict(),
            {{"saltenv", request.head.get("saltenv")}, {"pillarenv", request.head.get("pillarenv")}}, "overwrite");
  const Value result = request.is("tops") ? Value(external_tops(inside))
                                          : compile_pillar(inside, given.get("overrides", Dict()).as_dict());
  // The master has taken those grains for this minion's own.
  if (context.master) context.master->ask("grains", {}, Dict{{"grains", context.grains}});
  return result;
}

// The Engine API takes input only on a connection that has stopped being HTTP, so this goes through docker's program.
Value call_inside(Context& context, const Value& container, const Value& function, CallArgs call) {
  const std::string name = operand("name", str(container));
  const Value url = context.call("config.option", {"docker.url"});
  const agent::Route route{.command =
                               [&](const Strings& words) {
                                 host::Command command{Strings{"docker", "exec", "--interactive", name} + words};
                                 if (url.truthy()) command.env["DOCKER_HOST"] = str(url);
                                 return command;
                               },
                           .folder = "/tmp"};
  Dict options;
  for (const std::string_view key : {"id", "log_level", "saltenv", "pillarenv", "test"})
    options.set(key, context.option(key));
  const Dict job{{"fun", function},
                 {"arg", fleet::job_arguments(std::move(call))},
                 {"jid", job_id_of(context)},
                 {"options", options},
                 {"unmask", true},
                 {"wipe", true}};
  try {
    const agent::Returned returned =
        agent::visit(agent::Payload(str(context.option("cachedir"))), route, job,
                     [&](const net::Message& request) { return answer(context, request); });
    context.retcode() = returned.retcode;
    return returned.value;
  } catch (const agent::NoReturn& error) {
    fail(Fault::Command, "{} in the container {}: {}", error.message(), name,
         trim(error.finished.err + error.finished.out));
  }
}

Value call(Context& context, const Args& args) {
  return call_inside(context, args["name"], args.text("function"), {args.rest(), user_keywords(args.extra())});
}

// Without `mods`, the highstate.
Value apply_inside(Context& context, const Value& container, const Value& mods, Dict keywords) {
  keywords.erase("extra_filerefs");
  keywords.ensure("saltenv", "base");
  if (mods.truthy()) keywords.set("mods", mods);
  return call_inside(context, container, mods.truthy() ? "state.sls" : "state.highstate", {{}, std::move(keywords)});
}

Value apply(Context& context, const Args& args) {
  return apply_inside(context, args["name"], args["mods"], user_keywords(args.extra()));
}

Value highstate(Context& context, const Args& args) {
  return apply_inside(context, args["name"], {}, merge(user_keywords(args.extra()), {{"saltenv", args["saltenv"]}}));
}

// A failed state's comment, or the errors of a run that did not start.
std::string describe_failures(const Value& results) {
  if (!results.is_dict()) return join(to_strings(results), "\n");
  Strings comments;
  for (const auto& [tag, result] : results.as_dict()) {
    if (field(result, "result").is_false())
      comments.push_back(fmt::format("{}: {}", field(result, "__id__"), field(result, "comment")));
  }
  return join(comments, "\n");
}

Value build_in(Context& context, const Args& args, const Value& container, const Dict& state_keywords) {
  context.call("docker.start", {container});
  Value results = apply_inside(context, container, args["mods"], state_keywords);
  if (args.flag("dryrun")) return results;
  if (context.retcode() != 0)
    fail(Fault::Command, "The states failed in the container:\n{}", describe_failures(results));
  return context.call("docker.commit", {container, args["repository"], args["tag"]});
}

Value sls_build(Context& context, const Args& args) {
  Dict settings = user_keywords(args.extra()), state_keywords;
  for (const std::string_view key : {"saltenv", "pillarenv", "pillar", "test", "extra_filerefs"}) {
    if (const Value value = settings.take(key).value_or(Value()); !value.is_none()) state_keywords.set(key, value);
  }
  for (const std::string_view key : {"image", "name", "cmd"}) settings.erase(key);
  settings.update({{"command", "sleep infinity"}, {"interactive", true}, {"tty", true}});
  const Value container = field(context.call("docker.create", {args["base"]}, settings), "Id");
  const auto remove = [&] { Engine(context).remove(route("containers", container), {{"force", true}}); };
  try {
    Value result = build_in(context, args, container, state_keywords);
    remove();
    return result;
  } catch (const Error&) {
    remove();
    throw;
  }
}

constexpr Param kName{"name", "The running container's name or id."};
constexpr Param kMods{"mods=None", "The SLS files, with commas between them. By default, the highstate."};
constexpr Param kStateOptions{"**kwargs", "As for `state.apply`, such as pillar."};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"docker.call", "Run an execution function in a container. Needs the docker program. Not tried on the real thing.",
     {kName, {"function", "The function."}, {"*args", "Its arguments."}, {"**kwargs", "Its keywords."}}, call},
    {"docker.apply", "Apply states in a container, likewise.", {kName, kMods, kStateOptions}, apply, {}, nullptr, "highstate"},
    {"docker.sls", "The same.", {kName, kMods, kStateOptions}, apply, {}, nullptr, "highstate"},
    {"docker.highstate", "Apply the highstate in a container, likewise.",
     {kName, {"saltenv='base'", "The environment."}, kStateOptions}, highstate, {}, nullptr, "highstate"},
    {"docker.sls_build", "Make an image by applying states in a new container. Not tried on the real thing.",
     {{"repository", "The image's name."}, {"tag='latest'", "Its tag."}, {"base='opensuse/python'", "The image to start from."},
      kMods, {"dryrun=False", "Apply the states and give their results, but make no image."},
      {"**kwargs", "saltenv, pillarenv, pillar and test for the states, and anything else for `docker.create`."}},
     sls_build},
};
// clang-format on

}  // namespace

void add_inside_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::docker
