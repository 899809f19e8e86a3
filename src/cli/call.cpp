// brine-call: one function on this machine.
#include <sysexits.h>

#include "base/log.h"
#include "base/log_control.h"
#include "cli/exit_status.h"
#include "cli/printer.h"
#include "cli/program.h"
#include "codec/yaml.h"
#include "engine/progress.h"
#include "engine/run_lock.h"
#include "fleet/job_format.h"
#include "host/files.h"
#include "host/path.h"
#include "minion/job.h"
#include "minion/process.h"
#include "modules/arguments.h"
#include "modules/ret.h"
#include "value/masking.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::cli {
namespace {

constexpr int kNoSuchFunction = 255;

// Each sets the option of its key's name.
constexpr Option kOptions[] = {
    {"doc", "-d --doc --documentation", "", "Describe the named function or module, or all of them."},
    {"grains_run", "-g --grains", "", "Show the grains."},
    {"local", "--local", "", "Use this machine's file roots and pillar roots, with no master."},
    {"master", "--master", "HOST", "Use this master."},
    kFileRootOption,
    kPillarRootOption,
    {"module_dirs", "-m --module-dirs", "DIR", "Also load Python modules from DIR.", true},
    {"states_dirs", "--states-dir", "DIR", "Also load Python states from DIR.", true},
    {"cachedir", "--cachedir", "DIR", "Use DIR as the cache."},
    {"id", "--id", "ID", "Use this minion id."},
    {"user", "--priv", "USER", "Run as this user."},
    {"skip_grains", "--skip-grains", "", "Run without grains."},
    {"return", "--return", "RETURNER,...", "Also send the job to these returners."},
    {"no_return_event", "--no-return-event", "", "Do not send the job to the master's store."},
    {"retcode_passthrough", "--retcode-passthrough", "", "Exit with the function's own status instead of 0 or 1."},
    kUnmaskOption,
    kDetailedExitOption,
    {"print_metadata", "--metadata", "", "Show the job id, the status and the arguments with the return."},
    {"metadata", "--set-metadata", "DATA", "Attach data to the job."},
    {"request_channel_timeout", "-t --timeout", "SECONDS",
     "How long to wait for a master that goes away during the call."},
    {"refresh_grains_cache", "--refresh-grains-cache", "", kNoEffect},

    {"module_executors", "--module-executors", "LIST", "With `splay` in the list, wait for a while first."},
    {"executor_opts", "--executor-opts", "DATA", "Its `splaytime` is the longest wait. Default: 300 seconds."},
    {"proxyid", "--proxyid", "ID", kLacking},
    {"resources_dispatch", "-r --resources", "", kLacking},
    {"resources_tgt", "--tgt", "TARGET", kLacking},
    {"resources_tgt_type", "--tgt-type", "TYPE", kLacking},
    {"profiling_enabled", "--enable-profiling", "", kLacking},
    {"profiling_path", "--profiling-path", "DIR", kLacking},
};

Dict config_overrides(const Invocation& call) {
  Dict overrides = call.settings;
  for (const std::string_view key : {"module_executors", "executor_opts"}) {
    if (Value* value = overrides.find(key)) *value = yaml::load_argument(str(*value));
  }
  for (const std::string_view key : {"metadata", "request_channel_timeout"}) {
    if (Value* value = overrides.find(key); value && value->is_str()) *value = yaml::load_argument(value->as_str());
  }
  overrides.update(root_overrides(call.settings));
  for (const Option& option : {kFileRootOption, kPillarRootOption}) overrides.erase(option.key);
  if (call.has("local")) overrides.set("file_client", "local");
  return overrides;
}

class Call {
 public:
  Call(Context& context, Strings words)
      : context_(context), words_(std::move(words)), printer_(context.opts.as_dict(), &context) {}

  int describe() { return print_docs(context_.call("sys.doc", {words_.empty() ? "*" : words_.front() + '*'})); }

  int print_grains() { return show(context_.grains, "nested", 0); }

  int run() {
    const std::string& function = words_.front();
    if (!context_.has_function(function)) return report_unavailable(function);
    const Strings returners = comma_list(context_.option("return"));
    require_returners(context_, returners);
    const List arguments(words_.begin() + 1, words_.end());
    Dict job{{"jid", job_id_of(context_)}};
    Result result;
    try {
      result = invoke(context_, function, fleet::parse_arguments(arguments, comma_list(context_.option("no_parse"))),
                      {{"jid", job.at("jid")},
                       {"tgt", "salt-call"},
                       {"executor_opts", context_.option("executor_opts")},
                       {"unmask", context_.option("unmask")}});
    } catch (const Error& error) {
      return report_failure(function, error);
    }
    job.update({{"return", result.returned}, {"retcode", result.retcode}});
    if (result.outputter != "nested") job.set("out", result.outputter);
    job.update({{"id", context_.option("id")}, {"fun", function}, {"fun_args", data_for_output(arguments)}});
    if (!context_.option("metadata").is_none()) job.set("metadata", context_.option("metadata"));
    const Value shown = result.is_unmask_asked ? result.unmasked : result.returned;
    int status = context_.option("print_metadata").truthy()
                     ? show(merge(job, {{"return", shown}}, "overwrite"), "nested", result.retcode)
                     : show(shown, result.outputter, result.retcode);
    if (context_.option("detailed_exitcode").truthy())
      status = detailed_status(status != 0, has_changes(result.returned));
    tell_master(job, result);
    job.set("success", result.retcode == 0);
    return hand_on_job(context_, returners, job) || status != 0 ? status : 1;
  }

 private:
  int show(const Value& data, std::string_view outputter, int retcode) {
    return printer_.show(Dict{{"local", data}}, outputter, retcode,
                         context_.option("retcode_passthrough").truthy() ? retcode : retcode != 0);
  }

  void tell_master(const Dict& job, const Result& result) {
    if (!context_.master || context_.option("no_return_event").truthy() || !context_.option("pub_ret").truthy()) return;
    try {
      context_.master->ask("record",
                           {{"jid", job.at("jid")},
                            {"fun", job.at("fun")},
                            {"arg", job.at("fun_args")},
                            {"retcode", result.retcode},
                            {"out", result.outputter}},
                           result.returned);
    } catch (const Error& error) {
      log::warning("The job is not in the master's store: {}", error.message());
    }
  }

  int report_unavailable(const std::string& function) {
    const std::string message = context_.registry.describe_missing(context_, Plugin::Module, function);
    const Value similar = context_.has_function("sys.doc") ? context_.call("sys.doc", {function + '*'}) : Value();
    if (!similar.truthy()) return complain(message, kNoSuchFunction);
    similar.as_dict().set(function, message);
    return show(similar, "nested", 1);
  }

  int report_failure(const std::string& function, const Error& error) {
    if (error.fault() == Fault::Type || error.fault() == Fault::Invocation) {
      return complain(
          fmt::format("\nPassed invalid arguments: {}.\n\nUsage:\n{}", error.describe(), usage_of(context_, function)));
    }
    const bool is_plain = error.fault() == Fault::Command || error.fault() == Fault::Unsupported;
    return complain(fmt::format("Error running '{}': {}{}", function,
                                is_plain ? "" : fmt::format("{}: ", error.python_name()), error.describe()));
  }

  Context& context_;
  Strings words_;
  Printer printer_;
};

// Trees count on these folders, as Salt makes them when it starts. A user who may not can do without.
void make_own_folders(const Dict& options) try {
  host::make_directories(str(options.at("cachedir")), 0755);
  host::make_directories(str(options.at("pki_dir")), 0700);
} catch (const Error& error) {
  log::debug("{}", error.message());
}

int run(const Invocation& invocation) {
  const bool only_describes = invocation.has("doc") || invocation.has("help") || invocation.has("grains_run");
  if (invocation.words.empty() && !only_describes) {
    print(invocation.help());
    return complain(fmt::format("{}: error: Requires function, --grains or --doc", invocation.name), EX_USAGE);
  }
  Dict options = invocation.load_config(config_overrides(invocation));
  become_user(options);
  if (options.at("verify_env").truthy() && !only_describes) make_own_folders(options);
  // Never freed: the process is about to end, and taking a large run apart costs as much as printing it.
  static Job& job = *new Job(options, only_describes ? nullptr : master_for(options));
  if (log::can_show_status())
    job.context().memo.get<Progress>().show = [](const Progress::Step& step) { log::show_status(step.describe()); };
  Call call(job.context(), invocation.words);
  const int status = invocation.has("grains_run") ? call.print_grains() : only_describes ? call.describe() : call.run();
  job.finish();
  return status;
}

}  // namespace

Program call_program() {
  return {"-call",
          "minion",
          "[options] <function> [arguments]",
          "Runs one function on this machine, such as state.apply or grains.items.\n"
          "`--doc MODULE` describes a module's functions, and `FUNCTION --help` one of them.",
          {kOptions, argument_options(), output_options(), log_options()},
          run};
}

}  // namespace brine::cli
