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

// A root folder's own files, as against the name service.
using Root = std::optional<std::string>;

std::vector<User> all_users(const Root& root = {});
std::vector<Group> all_groups(const Root& root = {});
// The user's primary group, then the others that it belongs to.
std::vector<gid_t> group_ids_of(const User& user);

// Numbers are days, and -1 where the field is empty.
struct Shadow {
  std::string name, password;
  long last_change = -1, min_days = -1, max_days = -1, warn_days = -1, inactive_days = -1, expiry = -1;
};

std::optional<Shadow> shadow_of(const std::string& name);
std::vector<Shadow> all_shadows(const Root& root = {});

}  // namespace brine::host
