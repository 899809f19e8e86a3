#pragma once

#include <grp.h>
#include <unistd.h>

#include <cstdlib>

#include "host/accounts.h"
#include "host/files.h"

namespace brine::host {

// Has the process act as a user, if one is given, for as long as it lives.
class EffectiveUser {
 public:
  explicit EffectiveUser(const std::optional<User>& user) {
    if (!user || user->uid == uid_) return;
    groups_.resize(check(::getgroups(0, nullptr), user->name));
    check(::getgroups(static_cast<int>(groups_.size()), groups_.data()), user->name);
    const std::vector<gid_t> theirs = group_ids_of(*user);
    check(::setgroups(theirs.size(), theirs.data()), user->name);
    has_changed_ = true;
    // Whoever may set the groups may do these too. To go on half changed would be worse than to stop.
    if (::setegid(user->gid) != 0 || ::seteuid(user->uid) != 0) std::abort();
  }
  EffectiveUser(const EffectiveUser&) = delete;
  EffectiveUser& operator=(const EffectiveUser&) = delete;
  ~EffectiveUser() {
    if (has_changed_ &&
        (::seteuid(uid_) != 0 || ::setegid(gid_) != 0 || ::setgroups(groups_.size(), groups_.data()) != 0))
      std::abort();
  }

 private:
  uid_t uid_ = ::geteuid();
  gid_t gid_ = ::getegid();
  std::vector<gid_t> groups_;
  bool has_changed_ = false;
};

}  // namespace brine::host
