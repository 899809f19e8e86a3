#include "stock/verdict.h"

#include "stock/crypto.h"

namespace brine::stock {

std::string Verdict::sealed(const net::Key& master) const {
  MapWriter whole = body;
  if (grant) {
    const auto wrapped = [&](std::string_view bytes) { return wrap(grant->minion, bytes, grant->wrapping); };
    whole.add_bytes("aes", wrapped(grant->fleet_key)).add_bytes("session", wrapped(grant->session_key));
    // A token that was meant for another master's key is left out.
    if (const auto token = grant->token.empty() ? std::nullopt : unwrap(master, grant->token, grant->wrapping))
      whole.add_bytes("token", wrapped(*token));
  }
  const std::string packed = whole.packed();
  return MapWriter({{"enc", "clear"}})
      .add_bytes("load", packed)
      .add_bytes("sig", sign(master, packed, signing))
      .packed();
}

}  // namespace brine::stock
