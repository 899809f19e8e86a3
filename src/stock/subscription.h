#pragma once

#include <deque>

#include "net/connection.h"
#include "stock/session.h"

namespace brine::stock {

// The daemon's link to a stock Salt master. To the daemon it looks like one to a Brine master: it gives a verdict, jobs
// and confirmations, and takes `attend`, returns and pings. Jobs make their requests themselves, with a Client.
class Subscription : public net::Link {
 public:
  struct Handlers {
    // Starts to connect to a port of the master.
    std::function<host::Descriptor(const std::string& port)> connect;
    std::function<void(net::Message)> message;
    // Called as a net::Connection's is. `may_speak_tls` says that what listens there is not Salt.
    std::function<void(const std::string& why, bool may_speak_tls)> ended;
  };

  Subscription(const Dict& options, Identity identity, const std::string& port, Handlers handlers);

  void send(const net::Message& message) override;
  void end(std::string why) override { requests_.end(std::move(why)); }
  bool is_open() const override { return requests_.is_open(); }
  void set_patience(double seconds) override;

  const Session& session() const { return session_; }

 private:
  struct Outgoing {
    MapWriter load;
    std::string job_id;  // Of a return.
    bool was_refused = false;
  };

  void proceed();
  void take_reply(const net::Message& reply);
  void take_sign_in(const net::Message& reply);
  void subscribe(const net::Message& attend);
  void announce(const Strings& grain_names);
  void require_signature(const Fields& envelope);
  void take_publication(const net::Message& publication);
  void open_jobs();
  void deliver(const Fields& load);

  const Dict& options_;
  Handlers handlers_;
  Session session_;
  net::Connection requests_;
  std::optional<net::Connection> publications_;
  double patience_ = 0;
  enum class Awaited { Nothing, SignIn, Answer } awaited_ = Awaited::Nothing;
  bool needs_sign_in_ = true, is_admitted_ = false;
  std::deque<Outgoing> outgoing_;
  std::deque<std::string> sealed_jobs_;  // They wait while the minion fetches a new key.
  size_t stale_jobs_ = 0;                // How many of them had arrived when it last did.
  int64_t serial_ = 0;
  net::Watcher deadline_{[this] { end("the master did not answer in time"); }};
};

// Where a job leaves what the pillar's `minion_blackout` allows. A Brine master sends that with each job.
std::string blackout_path(const Dict& options);

}  // namespace brine::stock
