#include "minion/runner_job.h"

#include "base/log.h"
#include "engine/run_lock.h"
#include "fleet/job_format.h"
#include "runners/wheel.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine {

RunnerJob::RunnerJob(const Dict& options, Dict job, bool is_async)
    : job_(std::move(job)),
      function_(partition(job_.at("fun").as_str(), ".").after),
      args_(fleet::calls_of(job_).at(0).args),
      is_wheel_(job_.at("fun").as_str().starts_with("wheel.")) {
  learn_secrets(known_secrets(), args_.keywords, to_strings(options.at("secret_keys")));
  job_.erase("arg");
  List& shown = job_.ensure("fun_args", args_.positional).as_list();
  if (!args_.keywords.empty()) shown.emplace_back(args_.keywords);
  if (function_.starts_with("auth.")) shown.clear();  // Even a password that is too short to be masked.
  job_ = data_for_output(job_).as_dict();
  try {
    master_.emplace(options, 0);
  } catch (const Error&) {
    if (is_async) throw;
    return;
  }
  // Listings of the store would soon fill it.
  const bool is_kept = is_async || (options.at("runner_returns").truthy() && options.at("job_cache").truthy() &&
                                    !is_wheel_ && !function_.starts_with("jobs."));
  master_->ask("runner_started", {{"job", job_}, {"is_kept", is_kept}});
}

Result RunnerJob::run(Context& context) {
  context.memo.get<CurrentJob>().id = str(job_.at("jid"));
  Result result;
  try {
    if (!is_wheel_ && !context.has_function(function_, Plugin::Runner))
      fail(Fault::Command, "{}", context.registry.describe_missing(context, Plugin::Runner, function_));
    result = is_wheel_ ? Result{call_wheel(context.opts.as_dict(), function_, args_)}
                       : invoke(context, function_, args_, job_, Plugin::Runner);
  } catch (const Error& error) {
    finish(for_output(error.describe()), 1);
    throw;
  }
  finish(result.returned, result.retcode);
  return result;
}

// A new token or private key is for the caller alone.
void RunnerJob::finish(const Value& returned, int retcode) {
  try {
    Secrets made;
    learn_secrets(made, returned, {"priv", "token"});
    if (master_)
      master_->ask("runner_returned", {{"jid", job_.at("jid")}, {"retcode", retcode}}, masked(made, returned));
  } catch (const Error& error) {
    log::info("The runner's return is not in the master's store: {}", error.message());
  }
}

Dict run_and_report(const Dict& options, const Dict& job, bool is_async) {
  Dict report{{"fun", job.at("fun")}, {"jid", job.at("jid")}, {"user", job.at("user")}};
  Result result;
  try {
    RunnerJob runner(options, job, is_async);
    report = runner.description();
    Job work(options);
    result = runner.run(work.context());
    work.finish();
  } catch (const Error& error) {
    const auto [client, function, found] = partition(job.at("fun").as_str(), ".");
    result = {for_output(fmt::format("Exception occurred in {} {}: {}", client, function, error.describe())), 1};
  }
  report.update({{"return", result.returned}, {"success", result.retcode == 0}, {"retcode", result.retcode}});
  return report;
}

}  // namespace brine
