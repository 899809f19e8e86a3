#pragma once

#include "minion/line.h"

namespace brine {

// The daemon's standing connection to one master, or to one at a time of several. It reconnects by itself.
class Uplink {
 public:
  struct Handlers {
    // `is_known` says that the master already has this minion's grains and pillar.
    std::function<void(Uplink&, bool is_known)> admitted;
    std::function<void(Uplink&, net::Message)> message;
    std::function<void(Uplink&)> lost;
    std::function<void(const std::string& why)> rejected;
  };

  Uplink(const Dict& options, Credentials& credentials, std::vector<net::Address> masters, Handlers handlers);

  std::string master() const { return masters_[current_].text(); }
  bool serves(const Value& master) const;
  bool is_admitted() const { return is_admitted_; }
  // Seconds between signs of life. Each side gives the other up after three.
  double heartbeat() const;
  void send(const net::Message& message);
  // For an admitted one: see Line.
  std::optional<Dict> referral() const { return connection_->referral(); }

 private:
  void connect();
  void take(net::Message message);
  void probe_first_master();
  void end(const std::string& why);

  const Dict& options_;
  Credentials& credentials_;
  std::vector<net::Address> masters_;
  Handlers handlers_;
  size_t current_ = 0;
  size_t attempts_ = 0;  // Since it was last admitted.
  std::optional<Line> connection_;
  std::optional<Line> probe_;
  size_t probes_ = 0;
  bool is_admitted_ = false;
  bool is_failing_back_ = false;
  std::optional<double> refused_at_;
  std::string last_complaint_;
  net::Watcher retry_{[this] { connect(); }};
  net::Watcher failback_{[this] { probe_first_master(); }};
  net::Watcher pulse_{[this] { send({{{"op", "ping"}}}); }};
};

}  // namespace brine
