#pragma once

#include "master/peer.h"
#include "minion/reactor.h"

namespace brine::master {

// The event bus. An event is shown to its subscribers, and to the reactor.
class Events {
 public:
  using Filter = std::function<bool(std::string_view tag, const Dict& data)>;

  // Without a filter, the peer sees every event.
  void subscribe(PeerRef peer, Filter filter = {}) { subscribers_.emplace_back(std::move(peer), std::move(filter)); }
  void subscribe(Reactor& reactor) { reactor_ = &reactor; }
  bool has_subscribers();
  // `packed_return` becomes the data's `return`.
  void fire(std::string_view tag, Dict data, const std::string& packed_return = {});

 private:
  std::vector<std::pair<PeerRef, Filter>> subscribers_;
  Reactor* reactor_ = nullptr;
};

// False for the tags that the master fires, and for those that speak of another minion.
bool minion_may_fire(std::string_view minion, std::string_view tag);

}  // namespace brine::master
