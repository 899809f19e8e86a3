#pragma once

#include "minion/credentials.h"
#include "stock/subscription.h"

namespace brine {

// One connection of the daemon's to a master, on whichever channel that speaks. The first message is the verdict.
class Line {
 public:
  // The handlers are called as a net::Connection's are.
  Line(const Dict& options, Credentials& credentials, net::Address master, size_t attempt,
       std::function<void(net::Message)> on_message, std::function<void(const std::string& why)> on_end);

  // Throws NotAdmitted.
  void check_admission(const net::Message& verdict);

  void send(const net::Message& message) { link().send(message); }
  void end(std::string why) { link().end(std::move(why)); }
  void set_patience(double seconds) { link().set_patience(patience_ = seconds); }

  // On Salt's channel, what a job needs to make its requests itself.
  std::optional<Dict> referral() const;

 private:
  net::Link& link() { return tls_ ? static_cast<net::Link&>(*tls_) : *salt_; }
  void start_tls();
  void end_salt(const std::string& why, bool may_speak_tls);

  Credentials& credentials_;
  const net::Address master_;
  const size_t attempt_;
  std::function<void(net::Message)> on_message_;
  std::function<void(const std::string&)> on_end_;
  double patience_ = 0;
  std::unique_ptr<stock::Subscription> salt_;
  std::optional<net::Connection> tls_;
};

}  // namespace brine
