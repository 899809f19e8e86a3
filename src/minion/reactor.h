// The reactor of a master or a minion. The daemon only matches tags: each event is reacted to in a process of its own.
#pragma once

#include <deque>
#include <set>

#include "host/file_version.h"
#include "net/message.h"

namespace brine {

class Reactor {
 public:
  // `start` has another process call react() with the task, now or later. It fails if too many are waiting.
  // This fails with Fault::Config on a malformed `reactor` option.
  Reactor(const Dict& options, std::function<void(net::Message task)> start);

  bool is_idle() const { return !is_leader_ || (entries_.empty() && !setting_.is_str()); }
  // The task is the event, with the SLS `files` that its tag calls for.
  void offer(const net::Message& event);
  // For the runners: the request's `action` is list, add, delete, is_leader or set_leader.
  Value manage(const net::Message& request);

  int64_t count_matched() const { return matched_; }
  int64_t count_dropped() const { return dropped_; }

 private:
  struct Entry {
    std::string glob;
    Strings files;
  };

  static std::vector<Entry> entries_in(const Value& setting);
  void follow_file();

  Value setting_;  // The entries, or the name of a file that has them.
  std::optional<host::FileVersion> version_;
  std::vector<Entry> entries_;
  std::function<void(net::Message)> start_;
  bool is_leader_ = true;
  int64_t matched_ = 0, dropped_ = 0;
};

// Renders the task's files, and does what they say. What goes wrong is logged.
void react(const Dict& options, const net::Message& task);

// A minion's reactor, whose tasks run in children of the daemon.
class MinionReactor {
 public:
  explicit MinionReactor(const Dict& options);

  // A request to `fire` an event on the minion's bus, or a `beacon` on its way to the master.
  void overhear(const net::Message& request);
  void note_ended(pid_t child);

 private:
  void enqueue(net::Message task);
  void start_what_fits();

  const Dict& options_;
  Reactor reactor_;
  std::deque<net::Message> waiting_;
  std::set<pid_t> children_;
};

}  // namespace brine
