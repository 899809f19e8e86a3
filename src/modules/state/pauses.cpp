// Requests to pause or stop a run are in a file named for its job, by state ID, as Salt keeps them.
#include "modules/state/pauses.h"

#include <algorithm>

#include "codec/msgpack.h"
#include "engine/run_lock.h"
#include "fleet/names.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "value/order.h"

namespace brine {
namespace state {
namespace {

constexpr std::string_view kEveryState = "__all__";
// Most states take far less, and a look costs a system call.
constexpr auto kBetweenLooks = std::chrono::milliseconds(1);

std::string path_for(const Context& context, const std::string& job_id) {
  if (!fleet::is_job_id(job_id)) Args::reject("jid", fmt::format("{} is not a job id", repr(job_id)));
  return fmt::format("{}/state_pause/{}", context.option("cachedir"), job_id);
}

Dict read_requests(const std::string& path) {
  const std::optional<std::string> packed = host::try_read_file(path);
  return packed ? msgpack::load(*packed).as_dict() : Dict();
}

// A request of None withdraws one.
Value record(Context& context, const Args& args, const Value& request) {
  const std::string path = path_for(context, args.text("jid"));
  const std::string id = args.optional_text("state_id").value_or(std::string(kEveryState));
  Dict requests = request.is_none() && id == kEveryState ? Dict() : read_requests(path);
  request.is_none() ? requests.erase(id) : requests.set(id, request);
  host::make_directories(path::dirname(path));
  host::write_file(path, msgpack::dump(requests));
  return {};
}

Value pause(Context& context, const Args& args) {
  return record(context, args, args.flag("duration") ? Dict{{"duration", args.integer("duration")}} : Dict());
}

Value list_pauses(Context& context, const Args& args) {
  const Strings wanted = to_strings(args["jid"]);
  Dict all;
  for (const Value& job : running_jobs(context, "state.*")) {
    const std::string job_id = str(job.as_dict().get("jid"));
    const std::string path = path_for(context, job_id);
    if ((wanted.empty() || std::ranges::count(wanted, job_id)) && host::exists(path))
      all.set(job_id, read_requests(path));
  }
  return all;
}

constexpr Param kJob = {"jid", "The job."};
constexpr Param kState = {"state_id=None", "The ID of a state. By default, the next one."};

constexpr FunctionDef kFunctions[] = {
    {"state.pause",
     "Have a run wait before a state.",
     {kJob, kState, {"duration=None", "Seconds. By default, until state.resume."}},
     pause},
    {"state.resume",
     "Undo state.pause.",
     {kJob, {"state_id=None", "The ID of a state. By default, all."}},
     [](Context& context, const Args& args) { return record(context, args, {}); }},
    {"state.soft_kill",
     "Have a run end before a state. It then counts as failed.",
     {kJob, kState},
     [](Context& context, const Args& args) { return record(context, args, Dict{{"kill", true}}); }},
    {"state.get_pauses",
     "What has been asked of the runs that are under way.",
     {{"jid=None", "Only these jobs."}},
     list_pauses},
};

}  // namespace

Pauses::Pauses(const Context& context, const std::string& job_id) : path_(path_for(context, job_id)) {}

Pauses::~Pauses() {
  if (!requests_.empty()) unlink(path_.c_str());
}

bool Pauses::let_through(const Dict& low) {
  for (const Clock::time_point start = Clock::now();; sleep_seconds(0.1)) {
    const Clock::time_point now = Clock::now();
    if (now >= next_look_) {
      requests_ = read_requests(path_);
      next_look_ = now + kBetweenLooks;
    }
    const Value request = requests_.empty() ? Value() : requests_.get(low.get("__id__"), requests_.get(kEveryState));
    if (!request.is_dict()) return true;
    has_stopped_ = request.as_dict().contains("kill");
    if (has_stopped_) return false;
    const Value seconds = request.as_dict().get("duration");
    if (!seconds.is_none() && now - start > std::chrono::seconds(seconds.as_int())) return true;
  }
}

}  // namespace state

void add_state_pause_functions(Registry& registry) { registry.add(state::kFunctions); }

}  // namespace brine
