#include "modules/ret.h"

#include "base/log.h"
#include "codec/msgpack.h"
#include "engine/run_lock.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"

namespace brine {
namespace {

// ret.get_jid asks the returner's get_jid, and so on.
Value ask_returner(Context& context, const Args& args) {
  Dict given = args.keywords();
  given.erase("returner");
  CallArgs call;
  for (const auto& [name, value] : given) call.positional.push_back(value);
  return context.call(Plugin::Returner, fmt::format("{}.{}", args["returner"], partition(args.function(), ".").after),
                      std::move(call));
}

constexpr Param kReturner = {"returner", "The one to ask."};

constexpr FunctionDef kFunctions[] = {
    {"ret.get_jid", "What each minion returned for a job.", {kReturner, {"jid", "The job."}}, ask_returner},
    {"ret.get_fun",
     "What each minion last returned for a function.",
     {kReturner, {"fun", "The function."}},
     ask_returner},
    {"ret.get_jids", "The jobs that are stored.", {kReturner}, ask_returner},
    {"ret.get_minions", "The minions that have returned something.", {kReturner}, ask_returner},
};

}  // namespace

void require_returners(Context& context, const Strings& names) {
  for (const std::string& name : names) {
    if (const std::string function = name + ".returner"; !context.has_function(function, Plugin::Returner)) {
      fail(Fault::Config, "The returner {}", context.registry.describe_missing(context, Plugin::Returner, function));
    }
  }
}

bool send_to_returners(Context& context, const Strings& names, const Dict& job) {
  context.memo.get<JobBeingReturned>().job = job;
  bool all_sent = true;
  for (const std::string& name : names) {
    try {
      context.call(Plugin::Returner, name + ".returner", {{deep_copy(job)}});
    } catch (const Error& error) {
      log::error("The returner '{}' failed: {}", name, error.describe());
      all_sent = false;
    }
  }
  return all_sent;
}

bool hand_on_job(Context& context, const Strings& returners, const Dict& job) {
  if (context.option("cache_jobs").truthy()) {
    const std::string folder =
        path::join(str(context.option("cachedir")), fmt::format("minion_jobs/{}", job.at("jid")));
    host::make_directories(folder, 0700);
    host::write_file(path::join(folder, "return.p"), msgpack::dump(job), {.mode = 0600});
  }
  return send_to_returners(context, returners, job);
}

Dict describe_job(const std::string& job_id, const Dict& load) {
  return {{"Function", load.get("fun", "unknown-function")},
          {"Arguments", load.get("arg", load.get("fun_args", List()))},
          {"Target", load.get("tgt", "unknown-target")},
          {"Target-type", load.get("tgt_type", "list")},
          {"User", load.get("user", "root")},
          {"StartTime", start_time_of(job_id)}};
}

void add_ret_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
