// What gpg prints for programs: keys with --with-colons, and signatures with --status-fd. See DETAILS in its manual.
#pragma once

#include <set>

#include "base/strings.h"

namespace brine::gpg {

struct Key {
  std::string validity, bits, algorithm, id, created, expires, owner_trust, capabilities, fingerprint;
  std::string user_id_hash;  // Of the last user id.
  Strings user_ids;
  std::vector<Key> subkeys;

  // By its fingerprint or its long or short id, in any case and with or without spaces and 0x.
  bool is_named(std::string_view name) const;
};

// A colon or a control character is written as a mark and two hex digits.
std::string unescaped(std::string_view field, std::string_view mark);
std::vector<Key> parse_keys(std::string_view listing);

struct Signature {
  std::string status;  // Such as GOODSIG, BADSIG or ERRSIG. An expired or revoked key gives no GOODSIG.
  std::string key_id, user_id;
  std::string fingerprint;  // Of the primary key, if the signature matches the data.
  std::string trust;        // Such as FULLY.

  bool is_good() const { return status == "GOODSIG" && !fingerprint.empty(); }
};

std::vector<Signature> parse_signatures(std::string_view status_lines);

// Why the keys that have signed are not enough.
std::optional<std::string> objection(const std::set<std::string>& signers, const Strings& any_of,
                                     const Strings& all_of);

}  // namespace brine::gpg
