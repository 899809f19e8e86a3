#pragma once

#include "master/peer.h"

namespace brine::master {

// The event bus. An event is only ever shown to its subscribers: nothing acts on one.
class Events {
 public:
  void subscribe(PeerRef peer) { subscribers_.push_back(std::move(peer)); }
  bool has_subscribers();
  // `packed_return` becomes the data's `return`.
  void fire(std::string_view tag, Dict data, const std::string& packed_return = {});

 private:
  std::vector<PeerRef> subscribers_;
};

// False for the tags that the master fires, and for those that speak of another minion.
bool minion_may_fire(std::string_view minion, std::string_view tag);

}  // namespace brine::master
