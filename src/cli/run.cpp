// brine-run: one function on the master.
#include "cli/printer.h"
#include "cli/program.h"
#include "engine/run_lock.h"
#include "fleet/client.h"
#include "fleet/job_format.h"
#include "minion/job.h"
#include "minion/process.h"
#include "modules/arguments.h"

namespace brine::cli {
namespace {

constexpr Option kOptions[] = {
    {"doc", "-d --doc --documentation", "", "Describe the named runner, or all of them."},
    {"timeout", "-t --timeout", "SECONDS", "How long a minion may be out of reach before it counts as lost."},
    {"skip_grains", "--skip-grains", "", "Run without grains."},
    {"quiet", "--quiet", "", "Do not print the return."},
    {"async", "--async", "", kLacking},
    {"jid", "--jid", "JID", kLacking},
    {"profiling_enabled", "--enable-profiling", "", kLacking},
    {"profiling_path", "--profiling-path", "DIR", kLacking},
};

// Many runners work while the master is stopped, and then nobody is listening.
void fire_if_possible(const Dict& options, const Dict& job, std::string_view stage) {
  try {
    fleet::Client(options, 0)
        .ask("event", {{"tag", fmt::format("salt/run/{}/{}", job.at("jid"), stage)}, {"data", job}});
  } catch (const Error&) {
    return;
  }
}

int call_runner(const Invocation& call, Context& context) {
  const Dict& options = context.opts.as_dict();
  const std::string& function = call.words.front();
  if (!context.has_function(function, Plugin::Runner))
    return complain(context.registry.describe_missing(context, Plugin::Runner, function));
  Printer printer(options, &context);
  const List arguments(call.words.begin() + 1, call.words.end());
  Dict job{{"fun", "runner." + function},
           {"jid", new_job_id(options)},
           {"user", options.at("user")},
           {"fun_args", arguments}};
  fire_if_possible(options, job, "new");
  Result result = invoke(context, function, fleet::parse_arguments(arguments, comma_list(options.get("no_parse"))), job,
                         Plugin::Runner);
  job.update({{"return", result.returned}, {"success", result.retcode == 0}});
  fire_if_possible(options, job, "ret");
  // A runner can choose its outputter by wrapping its data.
  if (const Value wrapper = result.returned;
      wrapper.is_dict() && wrapper.as_dict().contains("outputter") && wrapper.as_dict().contains("data")) {
    result.outputter = str(wrapper.as_dict().at("outputter"));
    result.returned = wrapper.as_dict().at("data");
  }
  const int status = result.retcode != 0;
  return call.has("quiet") || result.returned.is_none()
             ? status
             : printer.show(result.returned, result.outputter, result.retcode, status);
}

int run(const Invocation& call) {
  Dict options = call.load_config({{"skip_grains", call.has("skip_grains")}});
  options.set("timeout", call.number("timeout", options.at("timeout").as_float()));
  const bool only_describes = call.has("doc") || call.words.empty();
  if (!only_describes) become_user(options);
  Job job(options);
  return only_describes
             ? print_docs(job.context().call("sys.runner_doc", {call.words.empty() ? "*" : call.words.front() + '*'}))
             : call_runner(call, job.context());
}

}  // namespace

Program runner_program() {
  return {"-run",
          "master",
          "[options] <function> [arguments]",
          "Runs a function on the master, such as jobs.list_jobs or manage.status.",
          {kOptions, argument_options(), output_options(), log_options(), login_options()},
          run};
}

}  // namespace brine::cli
