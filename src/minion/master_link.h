#pragma once

#include "func/master.h"
#include "minion/credentials.h"
#include "stock/client.h"

namespace brine {

// A job's requests go through the daemon's connection. Without a daemon that has one, or with a stock Salt master, the
// job makes its own.
class MasterLink : public Master {
 public:
  // `origin` is the master that sent the job, if one did. Such a job waits for a master that has gone away.
  explicit MasterLink(Dict options, std::optional<std::string> origin = {});

  Value ask(std::string_view operation, Dict fields, const Value& data) override;

 private:
  Value exchange(const net::Message& request);
  void connect(bool through_daemon);
  void connect_directly();
  void connect_to(const net::Address& master, size_t attempt);
  bool greet_salt(const net::Address& master, size_t attempt);
  void follow(const Dict& referral);
  void disconnect();
  Credentials& credentials();

  Dict options_;
  std::optional<std::string> origin_;
  std::optional<Credentials> credentials_;
  std::optional<net::Stream> stream_;
  std::unique_ptr<stock::Client> salt_;  // In place of the stream.
  pid_t owner_ = 0;                      // A parallel state must not share its parent's stream.
  size_t attempts_ = 0;
  bool has_reached_master_;
  bool is_through_daemon_ = false;
  bool was_sent_ = false;
};

}  // namespace brine
