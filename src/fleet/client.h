// How commands and functions talk to the daemons on their own machine.
#pragma once

#include <deque>
#include <map>

#include "net/stream.h"

namespace brine::fleet {

std::string master_socket_path(const Dict& options);
// The master's other socket, where it counts for nothing which user has connected.
std::string login_socket_path(const Dict& options);
// That of the daemon with this id, key and masters.
std::string minion_socket_path(const Dict& options);

// What a minion returned or, so that one cannot spoil a whole listing, why that cannot be read.
Value read_return(std::string_view packed);

// How a job ended for one minion.
struct Outcome {
  enum class Status { Returned, Offline, Running, Lost };

  std::string job_id, minion;
  Status status = Status::Returned;
  Value returned;  // If it did not return, a message that says why.
  int64_t retcode = 0;
  Value outputter;

  bool has_returned() const { return status == Status::Returned; }
};

struct Publication {
  std::string job_id;  // Empty if no minion matched.
  Strings minions;     // All that matched.
  Strings offline;
};

struct Unanswered : Error {
  explicit Unanswered(std::string why) : Error(Fault::Command, std::move(why)) {}
};

// Fails with Fault::Command if the master is not running, or refuses.
class Client {
 public:
  // A minion counts as lost when it has been out of reach for `timeout` seconds. One that is running is waited for.
  Client(const Dict& options, double timeout);

  // `daemon` is "master" or "minion". Only a master takes jobs.
  Client(std::string_view daemon, std::string socket_path, double timeout = 0);
  // Nullopt if the minion's daemon is not running.
  static std::optional<Client> to_minion(const Dict& options);

  void set_timeout(double seconds) { timeout_ = seconds; }

  // One that may do only what its token allows.
  static Client as_guest(const Dict& options, double timeout, std::string token = {});
  // Takes `eauth`, `username`, `password` and `token_expire` from the credentials, and uses the new token from now on.
  // Gives that, with its `name`, `eauth`, `start`, `expire` and `perms`.
  Dict log_in(const Dict& credentials);

  // `data` is what may be large. Throws Unanswered when the time is up.
  Value ask(std::string_view operation, Dict fields = {}, const Value& data = {}, double most_seconds = 60);

  enum class Mode { Preview, Send, SendAndAwait };
  // The job has tgt, tgt_type, fun and arg, and perhaps the other fields that docs/protocol.md lists.
  Publication publish(const Dict& job, Mode mode);
  // For any of the awaited jobs. Nullopt when there are no more, or after `most_seconds`.
  std::optional<Outcome> next_outcome(double most_seconds = 1e9);
  // Publishes, and waits for every outcome.
  std::vector<Outcome> run(const Dict& job);

  // For a job with `progress`. The report has the minion's `id`, its `state`, and how many are `done` of a `total`.
  std::function<void(const net::Message& report)> on_progress;

  // Whether the master could not tell if some minion matched a target. That has been logged.
  bool has_left_out() const { return has_left_out_; }

  // After `ask("subscribe")`: waits for an event, and gives its tag and data. Nullopt when the time is up.
  std::optional<std::pair<std::string, Value>> next_event(double most_seconds);

  // From now on Ctrl-C ends the waiting, rather than the process: what is left comes out as running or lost.
  static void catch_interrupts();
  static bool is_interrupted();

 private:
  using Awaited = std::pair<std::string, std::string>;  // A job and a minion.

  void connect();
  bool reconnect(const std::function<void()>& resume);
  void watch_again();
  void take(const net::Message& news);
  void give_up(const Awaited& awaited, Outcome::Status status);

  std::string daemon_, path_, token_;
  double timeout_;
  std::optional<net::Stream> stream_;
  std::map<Awaited, std::optional<double>>
      awaited_;               // When it counts as lost. Nullopt while it is known to be running.
  double next_deadline_ = 0;  // None of those is sooner.
  std::deque<Outcome> outcomes_;
  bool has_left_out_ = false;
};

}  // namespace brine::fleet
