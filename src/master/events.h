#pragma once

#include "master/cluster.h"
#include "master/peer.h"
#include "minion/reactor.h"

namespace brine::master {

// The event bus. An event is shown to its subscribers, and to the reactor. With several masters, the subscribers of
// all see it, and only the reactor of the one where it was fired.
class Events {
 public:
  using Filter = std::function<bool(std::string_view tag, const Dict& data)>;

  explicit Events(Cluster* cluster) : cluster_(cluster) {}

  // Without a filter, the peer sees every event.
  void subscribe(PeerRef peer, Filter filter = {});
  void subscribe(Reactor& reactor) { reactor_ = &reactor; }
  bool has_subscribers();
  // `packed_return` becomes the data's `return`.
  void fire(std::string_view tag, Dict data, const std::string& packed_return = {});
  // For what every master notices. Only their leader fires it.
  void fire_once(std::string_view tag, Dict data);

  // To the peers of this master alone.
  void show(const net::Message& event);
  bool has_peers();

 private:
  Cluster* cluster_;  // Null for a single master.
  std::vector<std::pair<PeerRef, Filter>> subscribers_;
  Reactor* reactor_ = nullptr;
};

// False for the tags that the master fires, and for those that speak of another minion.
bool minion_may_fire(std::string_view minion, std::string_view tag);

}  // namespace brine::master
