#pragma once

#include "host/descriptor.h"
#include "roots/git/library.h"
#include "roots/git/remote.h"

namespace brine::git {

// For what a child process has to say.
host::Descriptor memory_file();
std::string contents_of(const host::Descriptor& file);

// Carries one fetch over the system's `ssh`, which knows the user's ssh_config and known_hosts. libgit2's own client
// reads no config, and signs with RSA keys in a way that servers now refuse.
class SshTransport : git_smart_subtransport, git_smart_subtransport_stream {
 public:
  // Starts `ssh`, which ends with this process.
  explicit SshTransport(const Remote& remote);
  SshTransport(const SshTransport&) = delete;
  SshTransport& operator=(const SshTransport&) = delete;
  ~SshTransport() = default;

  int open(git_transport** out, git_remote* owner);
  // What `ssh` and the server have printed, on one line.
  std::string complaint() const;

 private:
  host::Descriptor socket_, errors_ = memory_file();
  git_smart_subtransport_definition definition_{};
};

}  // namespace brine::git
