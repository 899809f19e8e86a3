// Users and groups, as the name service has them now.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/strings.h"

namespace brine::host {

struct User {
  std::string name, password, gecos, home, shell;
  uid_t uid = 0;
  gid_t gid = 0;
};

struct Group {
  std::string name, password;
  gid_t gid = 0;
  Strings members;
};

std::optional<User> user_named(const std::string& name);
std::optional<User> user_with_id(uid_t uid);
std::optional<Group> group_named(const std::string& name);
std::optional<Group> group_with_id(gid_t gid);

}  // namespace brine::host
