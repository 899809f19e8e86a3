#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine::agent {

// What is sent to a machine that has no Brine: the agent, which is Brine linked so that it needs only a Linux kernel,
// and the package through which it runs a site's Python modules.
class Payload {
 public:
  // Its hash is kept in `cachedir`, and worked out again only when one of its files has changed.
  explicit Payload(const std::string& cachedir);

  const std::string& hash() const { return hash_; }
  // For a machine as `uname -m` names it. Fails with Fault::Unsupported if there is none.
  std::string program_for(std::string_view machine) const;
  // The contents of each file, by its path in the package.
  Dict python_package() const;

 private:
  std::string folder_;
  Strings python_files_;
  std::string hash_;
};

}  // namespace brine::agent
