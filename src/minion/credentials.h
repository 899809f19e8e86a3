// How a minion finds its masters, proves who it is, and checks who they are.
#pragma once

#include "net/sockets.h"
#include "net/stream.h"

namespace brine {

// In the order in which to try them.
std::vector<net::Address> master_addresses(const Dict& options);

// The master answered, and the two cannot work together until a person acts.
struct NotAdmitted : Error {
  NotAdmitted(std::string_view master_said, std::string why)
      : Error(Fault::Command, std::move(why)), verdict(master_said) {}

  std::string verdict;  // pending, rejected, denied or full, or else "impostor".
};

class Credentials {
 public:
  // Makes the minion's key if it has none.
  explicit Credentials(const Dict& options);

  // Starts to connect, and asks to be let in.
  net::Stream approach(const net::Address& master, size_t attempt);
  // Takes the master's first message. Throws NotAdmitted. A master's key is pinned when it first admits the minion.
  void check_admission(const net::Stream& stream, const net::Message& verdict) const;

 private:
  void check_signature(const net::Key& key, const net::Message& verdict) const;

  const Dict& options_;
  net::Tls tls_;
  std::string introduction_;
};

}  // namespace brine
