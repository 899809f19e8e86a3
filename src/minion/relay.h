#pragma once

#include <map>

#include "minion/uplink.h"

namespace brine {

// Carries the requests of jobs and of brine-call over the daemon's connection, and the answers back. It is also the
// minion's event bus.
class Relay {
 public:
  // `route` gives an admitted uplink for a master, or null. `obey` answers the requests that are for the daemon itself.
  Relay(const Dict& options, std::function<Uplink*(const Value& master)> route,
        std::function<std::optional<Value>(const net::Message&)> obey);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  void deliver(const Uplink& uplink, const net::Message& answer);
  // Hangs up on those who were waiting for it, so that they try again.
  void abandon(const Uplink& uplink);

 private:
  struct Caller {
    std::optional<net::Connection> connection;
    const Uplink* awaits = nullptr;
    bool is_subscriber = false;
  };

  void accept(host::Descriptor socket);
  std::optional<Value> answer_here(Caller& caller, const net::Message& request);
  void forward(int64_t reference, net::Message request);

  std::string path_;
  std::function<Uplink*(const Value&)> route_;
  std::function<std::optional<Value>(const net::Message&)> obey_;
  net::Listener listener_;
  std::map<int64_t, Caller> callers_;
  int64_t last_reference_ = 0;
};

}  // namespace brine
