// What becomes of a key that asks to be let in.
#pragma once

#include "base/strings.h"
#include "net/keys.h"
#include "value/value.h"

namespace brine::master {

struct Applicant {
  // Reads a connection's first message: the id, then lines of `grain=value`. Throws net::BrokenConnection.
  Applicant(std::string_view introduction, net::Key proven_key);

  std::string id;
  Dict grains;
  net::Key key;
};

struct Verdict {
  std::string_view name;  // accepted, pending, rejected, denied or full.
  std::string_view event_action;
  std::string_view why;
};

inline constexpr Verdict kAdmitted{"accepted", "accept", ""};
inline constexpr Verdict kFull{"full", "full", "The master has no room for another minion"};

// Files the key where it belongs.
Verdict judge(const Dict& options, const Applicant& applicant);

}  // namespace brine::master
