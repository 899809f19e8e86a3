// brine: one function on many minions.
#include <algorithm>

#include "base/log_control.h"
#include "cli/exit_status.h"
#include "cli/printer.h"
#include "cli/targeting.h"
#include "codec/yaml.h"
#include "fleet/job_format.h"
#include "fleet/rollout.h"
#include "minion/job.h"
#include "modules/arguments.h"
#include "output/output.h"
#include "value/order.h"

namespace brine::cli {
namespace {

using fleet::Client;
using fleet::Outcome;

constexpr Option kOptions[] = {
    {"static", "-s --static", "", "Print all returns together, at the end."},
    {"async", "--async", "", "Print the job's id, and do not wait."},
    {"subset", "--subset", "COUNT", "Run on this many of the connected targets, chosen at random."},
    {"batch", "-b --batch --batch-size", "COUNT", "Run on at most this many, or this percentage, at a time."},
    {"batch_wait", "--batch-wait", "SECONDS", "Wait this long after each return before starting another minion."},
    {"batch_safe_limit", "--batch-safe-limit", "COUNT", "Run in batches if there are this many targets or more."},
    {"batch_safe_size", "--batch-safe-size", "COUNT", "The size of those batches. Default: 8."},
    {"failhard", "--failhard", "", "In batches, start no more minions after a failure."},
    {"verbose", "-v --verbose", "", "Print the job's id under a heading."},
    {"show_jid", "--show-jid", "", "Print the job's id."},
    {"hide_timeout", "--hide-timeout", "",
     "Print nothing for minions that did not return. They still fail the command."},
    {"cli_summary", "--summary", "", "End with a count of the minions."},
    kUnmaskOption,
    kDetailedExitOption,
    {"preview_target", "--preview-target", "", "List the targets, and run nothing."},
    {"return", "--return", "RETURNER,...", "Have the minions also send the job to these returners."},
    {"metadata", "--metadata", "DATA", "Attach data to the job."},
    {"args_separator", "--args-separator", "TEXT",
     "What separates the arguments of the functions of a compound command. Default: a comma."},
    {"doc", "-d --doc --documentation", "", "Describe the named function or module, or all of them."},
    {"config_dump", "--config-dump", "", "Print the master's options."},
    {"progress", "-p --progress", "", "Count the returns on standard error, and print them together at the end."},
    {"ret_config", "--return_config", "NAME", "Have the returners take their options from this section."},
    {"ret_kwargs", "--return_kwargs", "DATA", "Set options of the returners."},
    {"start_event", "--start-event", "", "Fire an event as each minion starts the job."},
    {"module_executors", "--module-executors", "LIST",
     "With `splay` in the list, each minion waits for a while first."},
    {"executor_opts", "--executor-opts", "DATA", "Its `splaytime` is the longest wait. Default: 300 seconds."},
};

// "a,b" is two functions, and the separator then divides the arguments between them, wherever it stands.
void add_calls(Dict& job, const Invocation& call) {
  const Strings verbatim = comma_list(call.settings.get("no_parse"));
  const auto parse = [&](const List& words) {
    return Value(fleet::job_arguments(fleet::parse_arguments(words, verbatim)));
  };
  const Strings functions = comma_list(call.words.at(1));
  const List words(call.words.begin() + 2, call.words.end());
  if (functions.size() == 1) return job.update({{"fun", functions[0]}, {"arg", parse(words)}});
  const std::string separator = str(call.settings.get("args_separator", ","));
  std::vector<List> groups(1);
  for (const Value& word : words) {
    const Views pieces = split(word.as_str(), separator);
    for (size_t i = 0; i < pieces.size(); ++i) {
      if (i > 0) groups.emplace_back();
      if (!pieces[i].empty()) groups.back().emplace_back(pieces[i]);
    }
  }
  if (words.empty()) groups.resize(functions.size());
  if (groups.size() != functions.size())
    throw UsageError("Cannot execute compound command without defining all arguments.");
  List arguments;
  std::ranges::transform(groups, std::back_inserter(arguments), parse);
  job.update({{"fun", Value::list_of(functions)}, {"arg", std::move(arguments)}});
}

// Prints outcomes, and keeps the score.
class Report {
 public:
  Report(const Invocation& call, const Dict& options)
      : call_(call),
        options_(options),
        site_(is_built_in_outputter() ? nullptr : std::make_unique<Job>(options)),
        printer_(options, site_ ? &site_->context() : nullptr) {}

  void expect(size_t minions) { expected_ = minions; }

  void add(const Outcome& outcome) {
    ++count_;
    if (call_.has("progress"))
      std::fprintf(stderr, "\r%zu of %zu minions%s", count_, expected_, count_ == expected_ ? "\n" : "");
    has_changes_ = has_changes_ || has_changes(outcome.returned);
    running_.erase(outcome.minion);
    if (outcome.retcode != 0) (outcome.has_returned() ? failed_ : silent_).push_back(outcome.minion);
    if (!outcome.has_returned() && (call_.has("hide_timeout") || !options_.at("show_timeout").truthy())) return;
    const std::string outputter = outcome.has_returned() ? str(outcome.outputter) : "nested";
    if (is_static()) {
      if (all_.empty() || outputter != "nested") static_outputter_ = outputter;
      all_.set(outcome.minion, outcome.returned);
    } else {
      status_ = printer_.show(Dict{{outcome.minion, outcome.returned}}, outputter, outcome.retcode != 0, status_);
    }
  }

  void show_progress(const net::Message& report) {
    running_[report.text("id")] = {report.integer("done"), report.integer("total")};
    int64_t done = 0, total = 0;
    for (const auto& [minion, counts] : running_) {
      done += counts.first;
      total += counts.second;
    }
    log::show_status(fmt::format("{}/{} minions done, {} running [{}/{}] {}: {}", count_, expected_, running_.size(),
                                 done, total, report.text("id"), report.text("state")));
  }

  bool has_failure() const { return !failed_.empty() || !silent_.empty(); }

  int finish() {
    if (is_static()) status_ = printer_.show(sorted_by_key(all_), static_outputter_, has_failure(), status_);
    if (call_.has("cli_summary") || options_.at("cli_summary").truthy()) print_summary();
    if (has_failure()) return complain("ERROR: Minions returned with non-zero exit code");
    return call_.has("detailed_exitcode") ? detailed_status(status_ != 0, has_changes_) : status_;
  }

 private:
  bool is_static() const { return call_.has("static") || call_.has("progress"); }
  bool is_built_in_outputter() const {
    return !options_.get("output").truthy() || output::is_built_in(str(options_.at("output")));
  }

  void print_summary() const {
    const std::string rule(43, '-');
    std::string text = fmt::format(
        "\n\n{0}\nSummary\n{0}\n# of minions targeted: {1}\n# of minions returned: {2}\n# of minions that did not "
        "return: {3}\n# of minions with errors: {4}\n",
        rule, count_, count_ - silent_.size(), silent_.size(), failed_.size());
    if (call_.has("verbose") && !silent_.empty())
      text += fmt::format("Minions not responding: {}\n", join(silent_, " "));
    if (call_.has("verbose") && !failed_.empty())
      text += fmt::format("Minions with failures: {}\n", join(failed_, " "));
    print(text + rule + '\n');
  }

  const Invocation& call_;
  const Dict& options_;
  std::unique_ptr<Job> site_;  // For an outputter of the site's own.
  Printer printer_;
  Dict all_;
  std::string static_outputter_ = "nested";
  size_t count_ = 0, expected_ = 0;
  Strings failed_, silent_;
  std::map<std::string, std::pair<int32_t, int32_t>> running_;  // States done, and in all.
  bool has_changes_ = false;
  int status_ = 0;
};

void run_in_batches(const Invocation& call, Client& client, const Dict& job, const Strings& minions, Report& report) {
  fleet::Batches batches{call.settings.get("batch", call.settings.get("batch_safe_size", 8)),
                         call.number("batch_wait", 0), call.has("failhard")};
  if (!call.has("static"))
    batches.on_start = [](const Strings& starting) {
      print(fmt::format("\nExecuting run on {}\n\n", Value::list_of(starting)));
    };
  report.expect(minions.size());
  try {
    fleet::run_in_batches(client, job, minions, batches, std::bind_front(&Report::add, &report));
  } catch (const Error& error) {
    if (error.fault() == Fault::Invocation) throw UsageError(error.message());
    throw;
  }
}

int no_match(const Invocation& call) {
  const int status = report_no_match();
  return call.has("detailed_exitcode") ? 1 : status;
}

int publish(const Invocation& call, const Dict& options, Client& client, Dict job) {
  const auto preview = [&] { return client.publish(job, Client::Mode::Preview); };
  if (call.has("preview_target")) return Printer(options).show(Value::list_of(preview().minions), "nested");
  Report report(call, options);
  if (log::can_show_status() && !call.has("async") && !call.has("progress")) {
    job.set("progress", true);
    client.on_progress = std::bind_front(&Report::show_progress, &report);
  }
  if (call.settings.contains("subset"))
    job = fleet::narrowed(job, fleet::random_subset(preview(), call.number("subset", 0)));
  Client::catch_interrupts();
  if (call.has("batch") || call.has("batch_safe_limit")) {
    if (call.has("async")) throw UsageError("--async cannot be used with batches");
    const Strings minions = preview().minions;
    if (minions.empty()) return no_match(call);
    if (call.has("batch") || minions.size() >= call.number("batch_safe_limit", 0)) {
      run_in_batches(call, client, job, minions, report);
      return report.finish();
    }
  }
  const fleet::Publication sent =
      client.publish(job, call.has("async") ? Client::Mode::Send : Client::Mode::SendAndAwait);
  if (sent.minions.empty()) return no_match(call);
  if (call.has("async")) {
    const int status = print(fmt::format("Executed command with job ID: {}\n", sent.job_id));
    return sent.offline.empty()
               ? status
               : complain("ERROR: The job was not sent to those that are offline: " + join(sent.offline, " "));
  }
  if (call.has("verbose"))
    print(fmt::format("Executing job with jid {}\n{}\n\n", sent.job_id, std::string(23 + sent.job_id.size(), '-')));
  if (!call.has("verbose") && (call.has("show_jid") || options.at("show_jid").truthy()))
    print(fmt::format("jid: {}\n", sent.job_id));
  report.expect(sent.minions.size());
  std::vector<Outcome> silent;  // Last, where they will be seen.
  while (std::optional<Outcome> outcome = client.next_outcome())
    outcome->has_returned() ? report.add(*outcome) : silent.push_back(std::move(*outcome));
  for (const Outcome& outcome : silent) report.add(outcome);
  return report.finish();
}

int run(const Invocation& call) {
  const Dict options = call.load_config();
  if (call.has("config_dump")) return Printer(options).show(options, "yaml");
  if (call.has("doc")) {
    Job here(options);
    return print_docs(here.context().call("sys.doc", {call.words.empty() ? "*" : call.words.back() + '*'}));
  }
  if (call.words.size() < (call.has("preview_target") ? 1 : 2)) throw UsageError("it needs a target and a function");
  Dict job = job_for_target(call);
  call.words.size() > 1 ? add_calls(job, call) : job.set("fun", "test.ping");
  if (call.has("return")) job.set("ret", call.settings.at("return"));
  for (const std::string_view key :
       {"metadata", "unmask", "start_event", "ret_config", "ret_kwargs", "module_executors", "executor_opts"}) {
    if (call.has(key)) job.set(key, yaml::load_argument(str(call.settings.at(key))));
  }
  Client client = client_for(call, options);
  const int status = publish(call, options, client, std::move(job));
  return client.has_left_out() && (status == 0 || call.has("detailed_exitcode")) ? 1 : status;
}

}  // namespace

Program publish_program() {
  return {"",
          "master",
          "[options] '<target>' <function> [arguments]",
          "Runs a function on the minions that match the target, such as '*' or 'web*'.",
          {kOptions, target_options(), argument_options(), output_options(), log_options(), login_options()},
          run};
}

}  // namespace brine::cli
