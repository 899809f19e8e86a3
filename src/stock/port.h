#pragma once

#include <map>
#include <unordered_map>

#include "net/connection.h"
#include "stock/inlet.h"
#include "stock/zmtp.h"

namespace brine::stock {

// The ZeroMQ connections of one of the master's ports. It bounds what those that have proved nothing can hold, and
// drops those that fall silent.
class Port {
 public:
  struct Handlers {
    // Commands come too. If it throws, the connection ends.
    std::function<void(uint64_t number, const net::Message&)> message;
    std::function<void(uint64_t number)> ended;
  };

  Port(Core& core, Zmtp::Role role, Handlers handlers);

  void accept(host::Descriptor socket);
  // A minion has shown that the connection is its own.
  void trust(uint64_t number);
  // These two do nothing if it has gone.
  void send(uint64_t number, const net::Message& message);
  void end(uint64_t number, std::string why);
  const std::string& address(uint64_t number) const { return peers_.at(number).address; }

 private:
  struct Peer {
    std::string address;
    std::optional<net::Connection> connection;
  };

  void reserve(uint64_t number, size_t size);
  void take(uint64_t number, const net::Message& message);

  Core& core_;
  Zmtp::Role role_;
  Handlers handlers_;
  uint64_t last_number_ = 0;
  std::unordered_map<uint64_t, Peer> peers_;
  std::map<uint64_t, size_t> strangers_;  // With the size of the large message that each is sending.
  size_t reserved_ = 0;                   // The sum of those.
  net::Watcher pulse_;
};

}  // namespace brine::stock
