#pragma once

#include "net/keys.h"

namespace brine::net {

// One side's settings for mutual TLS 1.3. The handshake proves only that each side holds its key. Whether that key is
// to be trusted is for the caller to decide, from Stream::peer_key().
class Tls {
 public:
  enum class Side { Client, Server };

  Tls(const Key& key, Side side);

  using Session = std::unique_ptr<SSL, void (*)(SSL*)>;
  Session start(int socket) const;
  SSL_CTX* get() const { return context_.get(); }

 private:
  std::shared_ptr<SSL_CTX> context_;
  Side side_;
};

}  // namespace brine::net
