#include "minion/daemon.h"

#include <malloc.h>
#include <sysexits.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <list>
#include <set>

#include "base/log.h"
#include "base/version.h"
#include "config/options.h"
#include "engine/run_lock.h"
#include "fleet/names.h"
#include "fleet/outbox.h"
#include "host/files.h"
#include "minion/process.h"
#include "minion/reactor.h"
#include "minion/relay.h"
#include "minion/remote_job.h"
#include "minion/routine.h"
#include "value/order.h"

namespace brine {
namespace {

// How long a slow pillar or mine function may keep a newly connected minion from taking jobs.
constexpr double kMostReportSeconds = 3;
constexpr double kOrphanPollSeconds = 0.25;
// A return that no master has confirmed by then is flushed to disk.
constexpr double kSyncSeconds = 2;
// Scheduled jobs go on while no master takes their returns, which must not fill the disk.
constexpr size_t kMostWaitingReturns = 1000;
constexpr std::string_view kInterrupted =
    "The job was interrupted: its process ended before it had a result. It will not be run again.";

std::optional<Dict> startup_job(const Dict& options) {
  const Value kind = options.get("startup_states");
  if (!kind.truthy()) return std::nullopt;
  const List arguments = kind == "sls"   ? List{options.get("sls_list")}
                         : kind == "top" ? List{options.get("top_file")}
                                         : List();
  return Dict{{"fun", arguments.empty() ? "state.highstate" : fmt::format("state.{}", kind)}, {"arg", arguments}};
}

class Daemon {
 public:
  explicit Daemon(Dict& options) : options_(options), credentials_(options), outbox_(options) {
    if (options.get("master_type") == "disable") {
      lone_start_.after(0);
    } else if (options.get("master_type") == "failover") {
      add_uplink(master_addresses(options));
    } else {
      for (const net::Address& master : master_addresses(options)) add_uplink({master});
    }
    if (options.get("scheduler_before_connect").truthy()) routine_.start_schedule();
    child_ended_.on_signal(SIGCHLD);
    outbox_.remove_half_written();
    if (options.get("mine_enabled").truthy())
      mine_timer_.every(std::max(60 * options.at("mine_interval").as_float(), 0.1));
    if (const double minutes = options.at("grains_refresh_every").as_float(); minutes > 0)
      grains_timer_.every(60 * minutes);
  }

  int exit_status() const { return exit_status_; }
  bool wants_restart() const { return wants_restart_; }

 private:
  // What the daemon knows of the connection that an uplink has now.
  struct Session {
    explicit Session(std::function<void()> attend) : report_deadline(std::move(attend)) {}

    net::Watcher report_deadline;  // It runs until the minion takes jobs.
    pid_t reporter = 0;
    std::set<std::string> unconfirmed;  // The returns that have been sent.
  };

  void add_uplink(std::vector<net::Address> masters) {
    const auto lost = [this](Uplink& uplink) {
      sessions_.erase(&uplink);
      relay_.abandon(uplink);
      sweep_.after(0);
    };
    const auto rejected = [this](const std::string& /*why*/) {
      exit_status_ = EX_NOPERM;
      net::stop_loop();
    };
    uplinks_.emplace_back(options_, credentials_, std::move(masters),
                          Uplink::Handlers{std::bind_front(&Daemon::admitted, this),
                                           std::bind_front(&Daemon::take, this), lost, rejected});
  }

  std::optional<Value> obey(const net::Message& request) {
    if (request.is("pid")) return getpid();
    if (request.is("restart")) {
      wants_restart_ = true;
      stop_.after(0);
    } else if (request.is("environ")) {
      for (const auto& [name, value] : request.dict("variables"))
        value.is_none() ? unsetenv(str(name).c_str()) : setenv(str(name).c_str(), str(value).c_str(), 1);
    } else if (request.is("fire") || request.is("beacon")) {
      reactor_.overhear(request);
      return std::nullopt;
    } else {
      return routine_.obey(request);
    }
    return true;
  }

  // A job's requests and its return go to the master that sent it, unless that is no longer in the config.
  Uplink* route(const Value& master) {
    const auto own = std::ranges::find_if(uplinks_, [&](const Uplink& uplink) { return uplink.serves(master); });
    const auto chosen = own != uplinks_.end() ? own : std::ranges::find_if(uplinks_, &Uplink::is_admitted);
    return chosen != uplinks_.end() && chosen->is_admitted() ? &*chosen : nullptr;
  }

  // The master hears of a new minion's grains and mine before it counts the minion as connected.
  void admitted(Uplink& uplink, bool is_known) {
    Session& session = sessions_.try_emplace(&uplink, [this, &uplink] { attend(uplink); }).first->second;
    session.report_deadline.after(is_known && has_attended_ ? 0 : kMostReportSeconds);
    report(uplink, session);
    sweep();
  }

  void report(const Uplink& uplink, Session& session) {
    if (session.reporter == 0) session.reporter = run_in_child([&] { report_to_master(options_, uplink.master()); });
  }

  void attend(Uplink& uplink) {
    List job_ids;
    for (const Value& job : outbox_.running()) job_ids.push_back(job.as_dict().at("jid"));
    uplink.send({{{"op", "attend"},
                  {"jobs", job_ids},
                  {"heartbeat", uplink.heartbeat()},
                  {"version", brine_version()},
                  {"comes_from_salt", !uplink.referral() && credentials_.take_has_used_salt()},
                  {"start_event_grains", Value::list_of(to_strings(options_.at("start_event_grains")))}}});
    begin_own_work();
  }

  void begin_own_work() {
    if (std::exchange(has_attended_, true)) return;
    if (const std::optional<Dict> job = startup_job(options_)) start_own(*job);
    routine_.start_schedule();
  }

  void start_without_master() {
    run_in_child([&] { report_to_master(options_, {}); });
    begin_own_work();
  }

  // A job that no master has sent. Its return goes to any.
  void start_own(Dict job) {
    job.update({{"jid", new_job_id(options_)}, {"tgt", options_.at("id")}, {"tgt_type", "glob"}, {"is_own", true}});
    const bool is_backed_up = outbox_.finished().size() >= kMostWaitingReturns;
    if (is_backed_up) log::warning("The return of {} will not be kept, as too many wait for a master", job.at("fun"));
    if (is_backed_up || uplinks_.empty()) job.set("return_job", false);
    const bool is_cut_off = !uplinks_.empty() && !route({}) && options_.at("file_client") != "local";
    children_[run_in_child([&] {
      if (is_cut_off) do_without_master(options_, routine_.packed_pillar());
      run_remote_job(options_, {}, job, routine_.blackout());
    })] = job;
  }

  // With those that an earlier daemon started.
  int64_t count_running(const std::string& name) const {
    std::set<std::string> job_ids;
    const auto count = [&](const Dict& job) {
      if (job.get("schedule") == name) job_ids.insert(str(job.at("jid")));
    };
    for (const Value& job : outbox_.running()) count(job.as_dict());
    for (const auto& [child, job] : children_) count(job);
    return std::ssize(job_ids);
  }

  void take(Uplink& uplink, const net::Message& message) {
    if (message.is("answer")) return relay_.deliver(uplink, message);
    if (message.is("pong")) return;
    if (message.is("job")) return start(uplink, message.dict("job"), message.head.get("blackout"));
    const std::string job_id = message.text("jid");
    if (!message.is("stored")) throw net::BrokenConnection("the master sent an unknown message");
    if (sessions_.at(&uplink).unconfirmed.erase(job_id)) outbox_.remove(job_id);
  }

  void start(Uplink& uplink, Dict job, const Value& blackout) {
    const std::string job_id = str(job.get("jid"));
    if (!fleet::is_job_id(job_id)) throw net::BrokenConnection("the master sent a malformed job");
    if (std::ranges::count(recent_, job_id) || outbox_.knows(job_id)) return;
    recent_.push_back(job_id);
    if (std::ssize(recent_) > options_.at("minion_jid_queue_hwm").as_int()) recent_.pop_front();
    job.set("via", uplink.master());
    try {
      const pid_t child = run_in_child([&] { run_remote_job(options_, uplink.master(), job, blackout); });
      // One that is for others ends without a trace, and must not be reported as interrupted.
      if (!job.get("may_be_for_others").truthy()) children_[child] = job;
      uplink.send({{{"op", "started"}, {"jid", job_id}}});
    } catch (const Error& error) {
      report_failure(job, "The job could not be started: " + error.message());
      sweep_.after(0);
    }
  }

  void collect_children() {
    for (const pid_t child : reap_children()) {
      for (auto& [uplink, session] : sessions_) {
        if (session.reporter != child) continue;
        session.reporter = 0;
        if (session.report_deadline.is_timing()) session.report_deadline.after(0);
      }
      routine_.note_ended(child);
      reactor_.note_ended(child);
      const auto ended = children_.extract(child);
      if (!ended || ended.mapped().contains("is_own") || outbox_.knows(str(ended.mapped().at("jid")))) continue;
      report_failure(ended.mapped(), kInterrupted);
    }
    sweep();
  }

  // For a job that left no return. If no disk has room for this one, it is sent without being kept.
  void report_failure(const Dict& job, std::string_view why) {
    try {
      outbox_.finish(str(job.at("jid")), failed_return(job, why));
    } catch (const Error&) {
      Uplink* uplink = route(job.get("via"));
      if (uplink && sessions_.at(uplink).unconfirmed.insert(str(job.at("jid"))).second)
        uplink->send(failed_return(job, why));
    }
  }

  // Sends what the outbox has to send.
  void sweep() {
    // No signal tells of the end of a job that an earlier daemon started. This comes first, as one may end meanwhile.
    if (outbox_.running().size() > children_.size()) sweep_.after(kOrphanPollSeconds);
    for (const Value& job : outbox_.interrupted()) report_failure(job.as_dict(), kInterrupted);
    for (const std::string& job_id : outbox_.finished()) {
      if (!sync_.is_timing()) sync_.after(kSyncSeconds);
      if (std::ranges::none_of(sessions_, [&](const auto& entry) { return entry.second.unconfirmed.contains(job_id); }))
        send_return(job_id);
    }
  }

  void send_return(const std::string& job_id) {
    // Its process may outlast the return's stay in the outbox, and would then seem to have left none.
    std::erase_if(children_, [&](const auto& child) { return child.second.at("jid") == job_id; });
    net::Message returned;
    try {
      returned = outbox_.read_return(job_id);
    } catch (const net::BrokenConnection& error) {
      returned = failed_return({{"jid", job_id}, {"fun", "unknown-function"}},
                               "The job ran, but its return is lost: " + error.message());
    }
    if (returned.head.get("is_unwanted").truthy()) return outbox_.remove(job_id);
    if (Uplink* uplink = route(returned.head.get("via"))) {
      sessions_.at(uplink).unconfirmed.insert(job_id);
      uplink->send(returned);
    }
  }

  void report_to_all() {
    for (auto& [uplink, session] : sessions_) report(*uplink, session);
  }

  void settle() {
    outbox_.sync();
    malloc_trim(0);
  }

  Dict& options_;
  Credentials credentials_;
  const fleet::Outbox outbox_;
  Relay relay_{options_, std::bind_front(&Daemon::route, this), std::bind_front(&Daemon::obey, this)};
  Routine routine_{options_, std::bind_front(&Daemon::start_own, this), std::bind_front(&Daemon::count_running, this)};
  MinionReactor reactor_{options_};
  std::list<Uplink> uplinks_;
  std::map<Uplink*, Session> sessions_;
  std::map<pid_t, Dict> children_;  // Their jobs, until those have a return.
  std::deque<std::string> recent_;  // A job that comes twice runs once.
  bool has_attended_ = false;
  bool wants_restart_ = false;
  int exit_status_ = 0;
  net::Watcher child_ended_{[this] { collect_children(); }};
  net::Watcher sweep_{[this] { sweep(); }};
  net::Watcher sync_{[this] { settle(); }};
  net::Watcher mine_timer_{[this] { report_to_all(); }};
  net::Watcher grains_timer_{[this] { report_to_all(); }};
  net::Watcher lone_start_{[this] { start_without_master(); }};
  net::Watcher stop_{net::stop_loop};
};

// By the path that it was started with, which after an upgrade leads to the new program.
[[noreturn]] void start_again() {
  const std::string line = host::read_file("/proc/self/cmdline");
  std::vector<char*> argv;
  for (size_t start = 0; start < line.size(); start = line.find('\0', start) + 1)
    argv.push_back(const_cast<char*>(&line[start]));
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  fail_errno(argv[0]);
}

}  // namespace

int run_minion(Dict options, const std::function<void()>& when_ready) {
  if (options.get("master_type") != "disable") refuse_unsupported_options(options, Use::WithMaster);
  refuse_unsupported_options(options, Use::MinionDaemon);
  become_user(options);
  {
    Daemon daemon(options);
    when_ready();
    net::run_loop();
    if (!daemon.wants_restart()) return daemon.exit_status();
  }
  start_again();
}

}  // namespace brine
