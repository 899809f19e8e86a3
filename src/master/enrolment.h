// What becomes of a key that asks to be let in.
#pragma once

#include "base/strings.h"
#include "net/keys.h"
#include "value/value.h"

namespace brine::master {

struct Applicant {
  // Reads a connection's first message: the id, then lines of `grain=value`. Throws net::BrokenConnection.
  Applicant(std::string_view introduction, net::Key proven_key);
  Applicant(std::string name, Dict claimed_grains, net::Key claimed_key)
      : id(std::move(name)), grains(std::move(claimed_grains)), key(std::move(claimed_key)) {}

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
// On Salt's channel. A stock minion that is told to wait keeps trying, and so gets in once it is allowed.
inline constexpr Verdict kNeedsTls{"pending", "denied", ""};
inline constexpr Verdict kFull{"full", "full", "The master has no room for another minion"};

// Files the key where it belongs.
Verdict judge(const Dict& options, const Applicant& applicant);

}  // namespace brine::master
