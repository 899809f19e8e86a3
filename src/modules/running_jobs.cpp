// The saltutil functions that show and stop this minion's jobs.
#include <algorithm>
#include <csignal>

#include "engine/run_lock.h"
#include "fleet/outbox.h"
#include "func/registry.h"
#include "host/files.h"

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

// The process, then its children, theirs, and so on.
std::vector<pid_t> family_of(pid_t head) {
  std::multimap<pid_t, pid_t> children;
  for (const std::string& name : host::list_directory("/proc")) {
    const std::string status = is_digits(name) ? host::try_read_file("/proc/" + name + "/stat").value_or("") : "";
    const Views fields = split_words(std::string_view(status).substr(status.rfind(')') + 1));
    if (fields.size() > 1) children.emplace(parse_int(fields[1]).value_or(0), parse_int(name).value_or(0));
  }
  std::vector<pid_t> family{head};
  for (size_t next = 0; next < family.size(); ++next) {
    for (auto [child, end] = children.equal_range(family[next]); child != end; ++child) family.push_back(child->second);
  }
  return family;
}

std::string send_signal(const Value& job, int64_t number) {
  if (!job.truthy()) return "";
  const auto pid = static_cast<pid_t>(field(job, "pid").as_int());
  // The job first, or it would go on to its next state when its command dies.
  for (const pid_t process : pid > 1 ? family_of(pid) : std::vector<pid_t>()) kill(process, static_cast<int>(number));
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
