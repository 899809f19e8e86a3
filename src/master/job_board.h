#pragma once

#include <list>

#include "master/roster.h"

namespace brine::master {

// Sends jobs, takes their returns, and keeps those who wait for them informed. A job is sent once, and only to the
// targets that are connected at that moment, so it cannot run twice or long after it was asked for.
class JobBoard {
 public:
  JobBoard(const Dict& options, FleetStore& store, Cluster* cluster, Roster& roster, Events& events)
      : options_(options), store_(store), cluster_(cluster), roster_(roster), events_(events) {}

  // Gives the job a jid if it has none, and returns that. The caller has had it authorized.
  std::string publish(Dict job, const Strings& minions);
  // The peer is told what has happened so far, and then whatever does.
  void watch(const std::string& job_id, const std::shared_ptr<Peer>& watcher, bool from_the_start);
  // Answers with the packed returns by minion, when all who are connected have returned or the time is up.
  void gather(const std::string& job_id, const Strings& minions, double seconds, const Reply& reply);

  void attend(const std::shared_ptr<Peer>& minion, const Strings& running_jobs, const Strings& event_grains);
  void note_started(Peer& minion, const std::string& job_id);
  void note_progress(const Peer& minion, const net::Message& report);
  void take_return(const std::shared_ptr<Peer>& minion, const net::Message& returned);
  void note_lost(Peer& minion, const std::string& job_id);
  void note_gone(const Peer& minion);

  // A runner works in its caller's process, and counts as running for as long as that stays connected.
  void begin_runner(const std::shared_ptr<Peer>& caller, const Dict& job, bool is_kept);
  void end_runner(const std::string& job_id, const std::string& packed_return, int64_t retcode);
  List runners();

  void prune();

  // With several masters: a job for this one's minions, or news of a job that is watched here.
  void take_mail(int64_t sender, const net::Message& mail);
  bool is_watched(const std::string& job_id);
  // Whatever was running under a master that is not among these counts as gone.
  void note_masters(const std::set<int64_t>& masters);
  // Tells the watchers what they have missed while this master was cut off from the others.
  void catch_up();

  // Since the master started.
  struct Counts {
    int64_t jobs = 0, returns = 0, failures = 0;
  };
  const Counts& counts() const { return counts_; }

 private:
  struct Gathering {
    Gathering(Reply to, std::function<void()> finish) : reply(std::move(to)), deadline(std::move(finish)) {}

    Reply reply;
    std::set<std::string> awaited;
    Dict returns;
    net::Watcher deadline;
  };

  void send_job(const Dict& job, const std::string& minion, const Value& blackout);
  void send_everywhere(const Dict& job, const Strings& minions);
  void tell_so_far(const std::string& job_id, Peer& watcher);
  // To the watchers on every master, and to those on this one.
  void spread(const std::string& job_id, const net::Message& news);
  void tell_watchers(const std::string& job_id, const net::Message& news);
  void keep_return(const std::string& job_id, const net::Message& message, const StoredReturn& returned);
  Value stored_job(const std::string& job_id);
  bool adopt(const std::string& job_id, const std::string& minion, const Dict& claimed);
  Dict for_the_record(const Dict& job) const;
  void hand_to_callers(const std::string& job_id, const StoredReturn& returned, const Value& secrets);
  void add_to_gathering(const std::string& job_id, const std::string& minion, const std::string& packed);
  void announce(const std::string& job_id, const Dict& job, const StoredReturn& returned);
  void confirm();
  // By how much the wall clock is ahead of the steady one.
  static double clock_lead();

  const Dict& options_;
  FleetStore& store_;
  Cluster* cluster_;  // Null for a single master.
  Roster& roster_;
  Events& events_;
  Counts counts_;
  double clock_lead_ = clock_lead(), ages_unknown_until_ = 0;
  Value latest_job_;
  std::multimap<std::string, PeerRef> watchers_;
  size_t watchers_to_prune_at_ = 0;
  std::map<std::pair<std::string, std::string>, int64_t> elsewhere_;  // The master, by watched job and minion.
  std::map<std::string, Gathering> gatherings_;
  std::map<std::string, std::pair<PeerRef, Dict>> runners_;
  std::vector<std::pair<PeerRef, std::string>> unconfirmed_;
  net::Watcher confirmer_{[this] { confirm(); }};
};

}  // namespace brine::master
