#include "minion/remote_job.h"

#include <algorithm>

#include "base/log.h"
#include "engine/progress.h"
#include "engine/run_lock.h"
#include "fleet/job_format.h"
#include "fleet/outbox.h"
#include "grains/grains.h"
#include "minion/job.h"
#include "modules/arguments.h"
#include "modules/daemon.h"
#include "modules/ret.h"
#include "pillar/secrets.h"
#include "sls/top.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine {
namespace {

// Salt's master takes these from the return, where Brine's looks the job up.
Dict echo_of(const Dict& job) {
  Dict echo{{"fun_args", data_for_output(job.get("fun_args", job.get("arg")))}};
  for (const std::string_view key : {"user", "metadata", "master_id", "schedule"}) {
    if (job.contains(key)) echo.set(key, job.at(key));
  }
  if (job.contains("is_own"))
    echo.update({{"arg", echo.at("fun_args")}, {"tgt", job.at("tgt")}, {"tgt_type", job.at("tgt_type")}});
  return net::pack(echo).size() < net::Limits().head / 2 ? echo : Dict();
}

// For a caller that is to have the secrets, the unmasked return follows the masked one, which alone is stored.
net::Message message_for(const Dict& job, const Result& result) {
  net::Message message{{{"op", "return"},
                        {"jid", job.at("jid")},
                        {"fun", job.at("fun")},
                        {"via", job.get("via")},
                        {"retcode", result.retcode},
                        {"out", result.outputter}},
                       net::pack(result.returned)};
  if (job.get("is_from_salt").truthy() || job.contains("is_own")) message.head.set("echo", echo_of(job));
  // No master knows of the job yet.
  for (const std::string_view key : {"arg", "schedule", "metadata"}) {
    if (const Value* value = job.contains("is_own") ? message.head.at("echo").as_dict().find(key) : nullptr)
      message.head.set(key, *value);
  }
  if (!job.get("return_job", true).truthy()) message.head.set("is_unwanted", true);
  if (job.get("return_job") == "nocache") message.head.set("is_unkept", true);
  if (!result.is_unmask_asked || result.secrets.empty()) return message;
  message.head.update({{"masked_size", message.body.size()}, {"secrets", Value::list_of(result.secrets)}});
  message.body += net::pack(result.unmasked);
  return message;
}

std::string describe_failure(Context& context, const std::string& function, const Error& error) {
  switch (error.fault()) {
    case Fault::Type:
      return fmt::format("Passed invalid arguments to {}: {}\n\n{}", function, error.describe(),
                         usage_of(context, function));
    case Fault::Invocation: return fmt::format("ERROR executing '{}': {}", function, error.describe());
    case Fault::Command:
    case Fault::Unsupported: return "ERROR: " + error.describe();
    default:
      return fmt::format("The minion function caused an exception: {}: {}", error.python_name(), error.describe());
  }
}

bool is_blacked_out(const Context& context, const std::string& function, const Value& allowed_by_pillar) {
  const auto forbids = [&](const Value& allowed) {
    return function != "saltutil.refresh_pillar" && !std::ranges::count(to_strings(allowed), function);
  };
  // Without the site's own grains, which would start Python for every job.
  const Value grains = load_grains(context.opts);
  return (!allowed_by_pillar.is_none() && forbids(allowed_by_pillar)) ||
         (grains.as_dict().get("minion_blackout").truthy() &&
          forbids(grains.as_dict().get("minion_blackout_whitelist")));
}

Result run_call(Context& context, fleet::Call call, const Dict& job, const Value& blackout) {
  try {
    const Plugin kind = is_on_master(context) ? Plugin::Runner : Plugin::Module;
    if (kind == Plugin::Module && is_blacked_out(context, call.function, blackout)) {
      fail(Fault::Invocation,
           "Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume operations");
    }
    if (!context.has_function(call.function, kind))
      return {context.registry.describe_missing(context, kind, call.function), 1};
    return invoke(context, call.function, std::move(call.args), job, kind);
  } catch (const Error& error) {
    return {for_output(describe_failure(context, call.function, error)), 1};
  }
}

void tell_progress(Master& master, const Value& job_id, const Progress::Step& step) {
  master.ask(
      "progress",
      {{"jid", job_id}, {"done", step.done}, {"total", step.total}, {"state", for_output(step.state).substr(0, 200)}});
}

// Made on first use, and never freed, as the process ends with it.
Job& work_for(const Dict& options, const std::optional<std::string>& origin) {
  static Job& work = *new Job(options, master_for(options, origin));
  return work;
}

bool is_target(Job& work, const Dict& job) {
  const bool matches = target::matches(minion_of(work.context()), str(job.at("tgt_type")), job.at("tgt"),
                                       str(job.get("delimiter", ":")));
  if (!matches) work.finish();
  return matches;
}

// What returners are given.
Dict record_of(const Context& context, const Dict& job, const Result& result) {
  Dict record{{"jid", job.at("jid")},          {"id", context.option("id")},
              {"fun", job.at("fun")},          {"fun_args", data_for_output(job.get("fun_args", job.at("arg")))},
              {"return", result.returned},     {"retcode", result.retcode},
              {"success", result.retcode == 0}};
  for (const std::string_view key : {"metadata", "ret_config", "ret_kwargs"}) {
    if (job.contains(key)) record.set(key, job.at(key));
  }
  if (!job.contains("schedule")) return record;
  record.update({{"schedule", job.at("schedule")}, {"pid", getpid()}});
  // Nobody may be waiting for it.
  if (result.retcode != 0) {
    log::error("The scheduled job {} failed: {}", job.at("schedule"),
               result.returned.is_str() ? str(result.returned) : fmt::format("its status is {}", result.retcode));
  }
  return record;
}

net::Message perform(const Dict& options, const std::optional<std::string>& origin, const Dict& job,
                     const Value& blackout) {
  Job& work = work_for(options, origin);
  Context& context = work.context();
  context.memo.get<CurrentJob>().id = str(job.at("jid"));
  Strings returners = comma_list(job.get("ret"));
  if (!job.contains("schedule")) {
    for (std::string& name : comma_list(context.option("return"))) {
      if (!std::ranges::count(returners, name)) returners.push_back(std::move(name));
    }
    require_returners(context, returners);
  }
  const std::unique_ptr<Master> link = job.get("progress").truthy() ? link_to_master(options, origin) : nullptr;
  if (link) context.memo.get<Progress>().show = std::bind_front(tell_progress, std::ref(*link), job.at("jid"));
  Result result = run_calls(context, job, blackout);
  if (!hand_on_job(context, returners, record_of(context, job, result)) && result.retcode == 0) result.retcode = 1;
  work.finish();
  try {
    return message_for(job, result);
  } catch (const Error& error) {
    return failed_return(job, "The job ran, but its return is lost: " + error.message());
  }
}

}  // namespace

Result run_calls(Context& context, const Dict& job, const Value& blackout) {
  std::vector<fleet::Call> calls = fleet::calls_of(job);
  if (!job.at("fun").is_list()) return run_call(context, std::move(calls.front()), job, blackout);
  Dict by_function;
  List in_order;
  Result all{.is_unmask_asked = job.get("unmask").truthy()};
  for (const fleet::Call& call : calls) {
    const Result result = run_call(context, call, job, blackout);
    by_function.set(call.function, result.unmasked);
    in_order.push_back(result.unmasked);
    all.retcode = std::max(all.retcode, result.retcode);
  }
  all.returned = context.option("multifunc_ordered").truthy() ? Value(in_order) : Value(by_function);
  all.mask();
  return all;
}

net::Message failed_return(const Dict& job, std::string_view why) { return message_for(job, {for_output(why), 1}); }

void run_remote_job(const Dict& options, const std::optional<std::string>& origin, const Dict& job,
                    const Value& blackout) {
  if (job.get("may_be_for_others").truthy() && !is_target(work_for(options, origin), job)) return;
  const fleet::Outbox outbox(options);
  const host::Descriptor sign_of_life = outbox.begin(job);
  net::Message returned;
  try {
    returned = perform(options, origin, job, blackout);
  } catch (const Error& error) {
    returned = failed_return(job, "ERROR: " + error.describe());
  }
  outbox.finish(str(job.at("jid")), returned);
}

void do_without_master(Dict& options, std::string_view packed_pillar) {
  options.set("autoload_dynamic_modules", false);
  if (packed_pillar.empty()) return;
  const Context& context = work_for(options, {}).context();
  const Value pillar = net::unpack(packed_pillar);
  receive_pillar(context, pillar);
  context.pillar.as_dict() = pillar.as_dict();
}

Dict run_scheduled_runner(Context& context, const Dict& job) {
  context.memo.get<CurrentJob>().id = str(job.at("jid"));
  Dict record = record_of(context, job, run_calls(context, job, {}));
  send_to_returners(context, comma_list(job.get("ret")), record);
  return record;
}

void report_to_master(const Dict& options, const std::optional<std::string>& origin) {
  Job work(options, master_for(options, origin));
  Context& context = work.context();
  // Asking for the pillar takes the grains to the master.
  if (!context.master && origin) link_to_master(options, origin)->ask("grains", {}, Dict{{"grains", context.grains}});
  hand_pillar_to_daemon(context, /*reloads_beacons=*/false);
  if (context.master && context.option("mine_enabled").truthy()) context.call("mine.update");
  work.finish();
}

}  // namespace brine
