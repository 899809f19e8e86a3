#pragma once

#include "stock/crypto.h"
#include "stock/fields.h"

namespace brine::stock {

// What a minion shows to a master.
struct Identity {
  net::Key key;
  Dict autosign_grains;
};

// A minion's side of Salt's protocol, without the sockets. Everything throws net::BrokenConnection on a reply that is
// not the master's answer to the last request.
class Session {
 public:
  Session(const Dict& options, Identity identity);

  std::string sign_in_request();
  // Gives the verdict as a Brine master's first message would. If it admits the minion, the caller has yet to decide
  // whether master_key() is to be trusted. A later sign-in must find the same key.
  net::Message take_sign_in(std::string_view reply);
  const std::optional<net::Key>& master_key() const { return master_key_; }

  // Lets a job use the daemon's session, rather than sign in for itself.
  Dict share() const;
  void resume(const Dict& shared);

  std::string seal(MapWriter load);
  // These two give the packed answer, or nullopt if the master wants a new sign-in.
  std::optional<std::string> open(std::string_view reply) const;
  std::optional<std::string> open_pillar(std::string_view reply) const;

  // It is decrypted on first use, as only a subscriber needs it.
  const SharedKey& fleet_key();
  const std::string& publish_port() const { return publish_port_; }

 private:
  SharedKey unwrap_key(std::string_view wrapped) const;
  void require_signed(const net::Key& key, std::string_view packed, std::string_view signature) const;

  const Dict& options_;
  const Identity identity_;
  const std::string wrapping_, signing_;
  std::string public_pem_, token_, nonce_, publish_port_, wrapped_fleet_key_;
  std::optional<net::Key> master_key_;
  std::optional<SharedKey> key_, fleet_key_;
};

}  // namespace brine::stock
