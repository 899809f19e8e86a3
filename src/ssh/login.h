#pragma once

#include "host/descriptor.h"
#include "host/process.h"
#include "ssh/roster.h"

namespace brine::ssh {

// How the system's ssh is run for one target.
class Login {
 public:
  Login(const Dict& options, const Target& target);

  // `line` is for the user's shell there. The command can only be run while this object lives.
  host::Command command(const std::string& line, bool on_terminal = false) const;
  host::Finished run(const std::string& line, std::optional<std::string> input = {}) const;

  // Adds the public half of the target's `priv` to the user's authorized keys.
  host::Finished deploy_key() const;

 private:
  std::string host_, key_;
  host::Command base_;
  host::Descriptor secrets_;
};

// Makes the target's key pair, if it has one and that does not exist yet.
void make_key(const Target& target);

// ssh runs this program again to be told a password. Nullopt unless that is why it is running; else its exit status.
std::optional<int> answer_prompt(std::string_view prompt);

}  // namespace brine::ssh
