#pragma once

#include "net/keys.h"
#include "stock/fields.h"

namespace brine::stock {

// The master's answer to a sign-in, before its RSA is done. It holds no Value, so any thread may seal it.
struct Verdict {
  // What only the holder of an accepted key may read.
  struct Grant {
    net::Key minion;
    std::string wrapping, fleet_key, session_key;
    std::string token;  // As the minion sent it, for the master's key.
  };

  std::string sealed(const net::Key& master) const;

  MapWriter body;
  std::string signing;
  std::optional<Grant> grant;
};

}  // namespace brine::stock
