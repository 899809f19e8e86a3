// brine-run: one function on the master.
#include <cmath>

#include "cli/login.h"
#include "cli/printer.h"
#include "cli/program.h"
#include "engine/run_lock.h"
#include "fleet/job_format.h"
#include "host/files.h"
#include "minion/process.h"
#include "minion/runner_job.h"
#include "modules/arguments.h"

namespace brine::cli {
namespace {

constexpr Option kOptions[] = {
    {"doc", "-d --doc --documentation", "", "Describe the named runner, or all of them."},
    {"timeout", "-t --timeout", "SECONDS", "How long a minion may be out of reach before it counts as lost."},
    {"skip_grains", "--skip-grains", "", "Run without grains."},
    kUnmaskOption,
    {"quiet", "--quiet", "", "Do not print the return."},
    {"async", "--async", "", "Print the job's id, and go on in the background."},
    {"jid", "--jid", "JID", "Give the job this id."},
    {"profiling_enabled", "--enable-profiling", "", kLacking},
    {"profiling_path", "--profiling-path", "DIR", kLacking},
};

List arguments_in(const Invocation& call, const Dict& options) {
  return fleet::job_arguments(
      fleet::parse_arguments(List(call.words.begin() + 1, call.words.end()), comma_list(options.get("no_parse"))));
}

int announce(const Value& job_id) {
  return print(fmt::format("Running in asynchronous mode, with job ID: {}\n", job_id));
}

int show(const Invocation& call, Printer printer, Result result) {
  if (call.has("unmask")) result.returned = result.unmasked;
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

// For one who has logged in, the master runs it.
int ask_master(const Invocation& call, const Dict& options, fleet::Client& master) {
  if (call.has("jid") || call.has("unmask")) throw UsageError("--jid and --unmask are for the master's administrator");
  const Dict report = master
                          .ask("run",
                               {{"client", "runner"},
                                {"fun", call.words.front()},
                                {"arg", arguments_in(call, options)},
                                {"is_async", call.has("async")}},
                               {}, INFINITY)
                          .as_dict();
  if (call.has("async")) return announce(report.at("jid"));
  return show(call, Printer(options), {report.at("return"), static_cast<int>(report.at("retcode").as_int())});
}

int run(const Invocation& call) {
  Dict options = call.load_config({{"skip_grains", call.has("skip_grains")}});
  options.set("timeout", call.number("timeout", options.at("timeout").as_float()));
  if (call.has("doc") || call.words.empty())
    return print_docs(
        Job(options).context().call("sys.runner_doc", {call.words.empty() ? "*" : call.words.front() + '*'}));
  if (std::optional<fleet::Client> master = logged_in_client(call, options)) return ask_master(call, options, *master);
  become_user(options);
  std::optional<Job> job(options);
  if (Context& context = job->context(); !context.has_function(call.words.front(), Plugin::Runner))
    return complain(context.registry.describe_missing(context, Plugin::Runner, call.words.front()));
  RunnerJob runner(options,
                   {{"fun", "runner." + call.words.front()},
                    {"arg", arguments_in(call, options)},
                    {"jid", call.settings.get("jid", new_job_id(options))},
                    {"user", options.at("user")}},
                   call.has("async"));
  if (call.has("async")) {
    announce(runner.description().at("jid"));
    job.reset();  // Python would be the child of a process that is gone.
    host::check(daemon(/*nochdir=*/1, /*noclose=*/0), "fork");
    job.emplace(options);
  }
  Printer printer(job->context().opts.as_dict(), &job->context());
  return show(call, std::move(printer), runner.run(job->context()));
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
