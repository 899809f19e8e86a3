// How a minion finds its masters, proves who it is, and checks who they are.
#pragma once

#include "net/sockets.h"
#include "net/stream.h"
#include "stock/session.h"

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

  // Starts to connect. Only a connection for requests comes from `source_ret_port`.
  host::Descriptor dial(const net::Address& address, size_t attempt, bool is_for_requests = true) const;
  // Starts to connect over TLS, and asks to be let in.
  net::Stream approach(const net::Address& master, size_t attempt);

  // Not once that master has been seen on TLS. Until then Salt's channel is tried first, as a Brine master says in its
  // greeting that it has TLS, whereas Salt's would take a TLS greeting for requests.
  bool may_use_salt(const net::Address& master) const;
  stock::Identity identity();
  // Adds what to do about it, if TLS has failed because the master is Salt's again.
  std::string explain_failure(const net::Address& master, const std::string& why) const;

  // These take the master's first message, and throw NotAdmitted. A master's key is pinned when it first admits the
  // minion.
  void check_tls_admission(const net::Address& master, const net::Stream& stream, const net::Message& verdict);
  void check_salt_admission(const stock::Session& session, const net::Message& verdict);
  // Whether a Salt master has admitted the minion since this was last asked.
  bool take_has_used_salt() { return std::exchange(has_used_salt_, false); }

 private:
  const net::Key& key();
  void check_admission(const net::Key& key, const net::Message& verdict) const;
  void check_signature(const net::Key& key, const net::Message& verdict) const;

  const Dict& options_;
  const Dict autosign_grains_;
  std::optional<net::Key> key_;
  std::optional<net::Tls> tls_;
  bool has_used_salt_ = false;
};

}  // namespace brine
