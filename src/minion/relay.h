#pragma once

#include <map>

#include "minion/uplink.h"

namespace brine {

// Carries the requests of jobs and of brine-call over the daemon's connection, and the answers back.
class Relay {
 public:
  // `route` gives an admitted uplink for a master, or null.
  Relay(const Dict& options, std::function<Uplink*(const Value& master)> route);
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
  };

  void accept(host::Descriptor socket);
  void forward(int64_t reference, net::Message request);

  std::string path_;
  std::function<Uplink*(const Value&)> route_;
  net::Listener listener_;
  std::map<int64_t, Caller> callers_;
  int64_t last_reference_ = 0;
};

}  // namespace brine
