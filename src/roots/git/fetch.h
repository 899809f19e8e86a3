// Bringing the caches of remotes up to date. A remote's folder holds:
//   repository  its objects
//   states/ID   the trees of its branches and tags after one fetch. It never changes
//   current     a link to the state that is in service
//   files       what has been taken out of the objects
#pragma once

#include "roots/git/remote.h"

namespace brine::git {

struct Fetched {
  bool has_changed = false;
  std::string fault;  // Empty if it succeeded. It holds no credentials.
};

enum class When {
  Always,
  IfNever,  // And not if that has only just failed.
};

// Each is fetched by a child process, which ends when the remote falls silent. A failure is also logged.
std::vector<Fetched> fetch(const Remotes& remotes, When when = When::Always);

// The ID of the state in service. Empty if it has never been fetched.
std::string current_state(const Remote& remote);
// The same, but it then fails with Fault::Command, and says why.
std::string required_state(const Remote& remote);

// For the option `fileserver_events`.
inline constexpr std::string_view kUpdateTag = "salt/fileserver/gitfs/update";
Dict update_event(const std::vector<Fetched>& results);

// While this file exists, the state in service stays.
inline std::string freeze_path(const Remote& remote) { return remote.folder() + "/frozen"; }

}  // namespace brine::git
