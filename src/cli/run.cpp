// brine-run: one function on the master.
#include "base/log.h"
#include "cli/printer.h"
#include "cli/program.h"
#include "engine/run_lock.h"
#include "fleet/client.h"
#include "fleet/job_format.h"
#include "host/files.h"
#include "minion/job.h"
#include "minion/process.h"
#include "modules/arguments.h"
#include "value/masking.h"
#include "value/order.h"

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

// Tells the master of a runner. Many work while it is stopped, and then nothing is told or stored.
class Record {
 public:
  Record(const Invocation& call, const Dict& options)
      : job_{{"fun", "runner." + call.words.front()},
             {"jid", call.settings.get("jid", new_job_id(options))},
             {"user", options.at("user")},
             {"fun_args", List(call.words.begin() + 1, call.words.end())}} {
    learn_secrets(known_secrets(), fleet::parse_arguments(job_.at("fun_args").as_list()).keywords,
                  to_strings(options.at("secret_keys")));
    try {
      master_.emplace(options, 0);
    } catch (const Error&) {
      if (call.has("async")) throw;
      return;
    }
    // Listings of the store would soon fill it.
    const bool is_kept =
        call.has("async") || (options.at("runner_returns").truthy() && options.at("job_cache").truthy() &&
                              !call.words.front().starts_with("jobs."));
    master_->ask("runner_started", {{"job", data_for_output(job_)}, {"is_kept", is_kept}});
  }

  const Dict& job() const { return job_; }

  void finish(const Value& returned, int retcode) {
    try {
      if (master_) master_->ask("runner_returned", {{"jid", job_.at("jid")}, {"retcode", retcode}}, returned);
    } catch (const Error& error) {
      log::info("The runner's return is not in the master's store: {}", error.message());
    }
  }

 private:
  Dict job_;
  std::optional<fleet::Client> master_;
};

int call_runner(const Invocation& call, Context& context, Record& record) {
  const Dict& options = context.opts.as_dict();
  context.memo.get<CurrentJob>().id = str(record.job().at("jid"));
  Printer printer(options, &context);
  Result result;
  try {
    result = invoke(context, call.words.front(),
                    fleet::parse_arguments(record.job().at("fun_args").as_list(), comma_list(options.get("no_parse"))),
                    record.job(), Plugin::Runner);
  } catch (const Error& error) {
    record.finish(for_output(error.describe()), 1);
    throw;
  }
  record.finish(result.returned, result.retcode);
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

int run(const Invocation& call) {
  Dict options = call.load_config({{"skip_grains", call.has("skip_grains")}});
  options.set("timeout", call.number("timeout", options.at("timeout").as_float()));
  if (call.has("doc") || call.words.empty())
    return print_docs(
        Job(options).context().call("sys.runner_doc", {call.words.empty() ? "*" : call.words.front() + '*'}));
  become_user(options);
  std::optional<Job> job(options);
  if (Context& context = job->context(); !context.has_function(call.words.front(), Plugin::Runner))
    return complain(context.registry.describe_missing(context, Plugin::Runner, call.words.front()));
  Record record(call, options);
  if (call.has("async")) {
    print(fmt::format("Running in asynchronous mode, with job ID: {}\n", record.job().at("jid")));
    job.reset();  // Python would be the child of a process that is gone.
    host::check(daemon(/*nochdir=*/1, /*noclose=*/0), "fork");
    job.emplace(options);
  }
  return call_runner(call, job->context(), record);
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
