#include "engine/run_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/time.h"
#include "codec/msgpack.h"
#include "host/files.h"
#include "host/path.h"

namespace brine {
namespace {

struct HeldByThisJob {
  bool held = false;
};

std::string cache_folder(const Context& context, std::string_view name) {
  return path::join(str(context.option("cachedir")), name);
}

// The number of a process that died may since have gone to any other.
bool is_live_job(int64_t pid) {
  const std::string command = host::try_read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
  return contains(command, "salt") || contains(command, "brine");
}

List jobs_in(const std::string& folder, std::string_view function_glob) {
  List jobs;
  for (const std::string& name : host::is_directory(folder) ? host::list_directory(folder) : Strings()) {
    const std::string path = path::join(folder, name);
    try {
      const Value job = msgpack::load(host::read_file(path));
      const int64_t pid = job.as_dict().at("pid").as_int();
      if (pid == getpid()) continue;
      if (!is_live_job(pid)) {
        unlink(path.c_str());
      } else if (glob_match(function_glob, str(job.as_dict().get("fun")))) {
        jobs.push_back(job);
      }
    } catch (const Error& error) {
      log::debug("Skipping {}, which has ended or is still being written: {}", path, error.message());
    }
  }
  return jobs;
}

}  // namespace

std::string start_time_of(const std::string& job_id) {
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const int64_t month = job_id.size() >= 20 ? parse_int(job_id.substr(4, 2)).value_or(0) : 0;
  if (month < 1 || month > 12) return "";
  const auto part = [&](size_t from, size_t size) { return job_id.substr(from, size); };
  return fmt::format("{}, {} {} {}:{}:{}.{}", part(0, 4), kMonths.substr((month - 1) * 3, 3), part(6, 2), part(8, 2),
                     part(10, 2), part(12, 2), part(14, 6));
}

std::string new_job_id(const Dict& options) {
  const std::string stamp = format_time(Clock::now(), "%Y%m%d%H%M%S%f", Zone::Utc);
  return options.get("unique_jid").truthy() ? fmt::format("{}_{}", stamp, getpid()) : stamp;
}

const std::string& job_id_of(const Context& context) {
  std::optional<std::string>& id = context.memo.get<CurrentJob>().id;
  if (!id) id = new_job_id(context.opts.as_dict());
  return *id;
}

List running_jobs(const Context& context, std::string_view function_glob) {
  return jobs_in(cache_folder(context, "proc"), function_glob);
}

Strings describe_jobs(const List& jobs) {
  Strings messages;
  for (const Value& each : jobs) {
    const Dict& job = each.as_dict();
    messages.push_back(fmt::format(R"(The function "{}" is running as PID {} and was started at {} with jid {})",
                                   job.get("fun"), job.get("pid"), start_time_of(str(job.get("jid"))), job.get("jid")));
  }
  return messages;
}

RunLock::RunLock(Context& context, std::string_view function, const Value& queue, bool concurrent)
    : job_id_(job_id_of(context)),
      function_(function),
      held_(context.memo.get<HeldByThisJob>().held),
      is_outermost_(!held_) {
  if (!is_outermost_) return;
  const std::string running = cache_folder(context, "proc");
  const std::string waiting = cache_folder(context, "waiting");
  host::make_directories(running, 0755);
  const host::Descriptor turnstile = host::open_file(running, O_RDONLY | O_DIRECTORY);
  for (bool is_first_look = true;; is_first_look = false) {
    // Looking and announcing must be one step, or two runs could each find the way clear.
    host::check(flock(turnstile.get(), LOCK_EX), running);
    List ahead = concurrent ? List() : jobs_in(running, "state.*");
    for (const Value& job : queue.truthy() && !concurrent ? jobs_in(waiting, "*") : List()) {
      if (str(job.as_dict().get("jid")) < job_id_) ahead.push_back(job);
    }
    if (ahead.empty()) break;
    if (is_first_look && !queue.is_true() && !(queue.is_int() && std::ssize(ahead) < queue.as_int())) {
      conflicts_ = describe_jobs(ahead);
      return;
    }
    if (is_first_look) announce(waiting);
    flock(turnstile.get(), LOCK_UN);
    sleep_seconds(0.05);
  }
  announce(running);
  held_ = true;
}

RunLock::~RunLock() {
  if (!announcement_.empty()) unlink(announcement_.c_str());
  if (is_outermost_) held_ = false;
}

void RunLock::announce(const std::string& folder) {
  if (!announcement_.empty()) unlink(announcement_.c_str());
  host::make_directories(folder, 0755);
  announcement_ = path::join(folder, fmt::format("{}_{}", job_id_, getpid()));
  host::write_file(announcement_,
                   msgpack::dump(Dict{{"fun", function_}, {"pid", getpid()}, {"jid", job_id_}, {"tgt", "salt-call"}}));
}

}  // namespace brine
