// The saltutil functions that show and stop this minion's jobs.
#include <algorithm>
#include <csignal>
#include <ctime>

#include "codec/msgpack.h"
#include "engine/run_lock.h"
#include "fleet/names.h"
#include "fleet/outbox.h"
#include "func/registry.h"
#include "host/descendants.h"
#include "host/path.h"
#include "host/tree.h"

namespace brine {
namespace {

Value field(const Value& job, std::string_view name) { return job.as_dict().get(name); }

// The daemon's jobs, and the state runs of brine-call and of an installed Salt.
List other_jobs(const Context& context, std::string_view function_glob) {
  List jobs = fleet::Outbox(context.opts.as_dict()).running();
  for (const Value& run : running_jobs(context, "*")) {
    if (std::ranges::none_of(jobs, [&](const Value& job) { return field(job, "pid") == field(run, "pid"); }))
      jobs.push_back(run);
  }
  std::erase_if(jobs, [&](const Value& job) {
    return field(job, "pid") == Value(getpid()) || !glob_match(function_glob, str(field(job, "fun")));
  });
  return jobs;
}

Value find_job(Context& context, const Args& args) {
  for (const Value& job : other_jobs(context, "*")) {
    if (field(job, "jid") == args.text("jid")) return job;
  }
  return Dict();
}

std::string send_signal(const Value& job, int64_t number) {
  if (!job.truthy()) return "";
  const auto pid = static_cast<pid_t>(field(job, "pid").as_int());
  // All at once, or the job would go on to its next state when its command dies.
  const std::vector<pid_t> family = pid > 1 ? host::freeze_family(pid) : std::vector<pid_t>();
  for (const int signal : {static_cast<int>(number), number == SIGSTOP ? 0 : SIGCONT}) {
    for (const pid_t process : family) kill(process, signal);
  }
  return fmt::format("Signal {} sent to job {} at pid {}", number, field(job, "jid"), pid);
}

template <int kSignal>
Value stop_one(Context& context, const Args& args) {
  return send_signal(find_job(context, args), kSignal);
}

template <int kSignal>
Value stop_all(Context& context, const Args& /*args*/) {
  List reports;
  for (const Value& job : other_jobs(context, "*")) reports.emplace_back(send_signal(job, kSignal));
  return reports;
}

std::string job_cache(const Context& context) { return path::join(str(context.option("cachedir")), "minion_jobs"); }

Value find_cached_job(Context& context, const Args& args) {
  const std::string folder = path::join(job_cache(context), args.text("jid"));
  if (fleet::is_job_id(args.text("jid")) && host::is_directory(folder))
    return msgpack::load(host::read_file(folder + "/return.p"));
  return context.option("cache_jobs").truthy()
             ? fmt::format("Local jobs cache directory {} not found", folder)
             : "Local jobs cache directory not found; you may need to enable cache_jobs on this minion";
}

Value clear_job_cache(Context& context, const Args& args) {
  const double oldest = static_cast<double>(std::time(nullptr)) - 3600 * args.number("hours");
  const std::string folder = job_cache(context);
  if (!host::is_directory(folder)) return true;
  for (const host::TreeEntry& job : host::list_tree(folder, {.most_depth = 1})) {
    if (static_cast<double>(job.info.st_mtime) <= oldest) host::remove_all(job.path);
  }
  return true;
}

constexpr Param kJob = {"jid", "The job."};

constexpr FunctionDef kFunctions[] = {
    {"saltutil.running",
     "The other jobs that are under way.",
     {},
     [](Context& context, const Args&) { return Value(other_jobs(context, "*")); }},
    {"saltutil.is_running",
     "The other jobs that are running a function.",
     {{"fun", "A glob."}},
     [](Context& context, const Args& args) { return Value(other_jobs(context, args.text("fun"))); }},
    {"saltutil.find_job", "A job, if it is under way.", {kJob}, find_job},
    {"saltutil.find_cached_job", "A job that has ended, if the option `cache_jobs` kept it.", {kJob}, find_cached_job},
    {"saltutil.clear_job_cache",
     "Drop old jobs that `cache_jobs` kept.",
     {{"hours=24", "The age from which they go."}},
     clear_job_cache},
    {"saltutil.signal_job",
     "Send a signal to a job and to the processes that it started.",
     {kJob, {"sig", "The signal's number."}},
     [](Context& context, const Args& args) {
       return Value(send_signal(find_job(context, args), args.integer("sig")));
     }},
    {"saltutil.term_job", "Send SIGTERM likewise.", {kJob}, stop_one<SIGTERM>},
    {"saltutil.kill_job", "Send SIGKILL likewise.", {kJob}, stop_one<SIGKILL>},
    {"saltutil.term_all_jobs", "Send SIGTERM to every other job.", {}, stop_all<SIGTERM>},
    {"saltutil.kill_all_jobs", "Send SIGKILL to every other job.", {}, stop_all<SIGKILL>},
};

}  // namespace

void add_running_job_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
