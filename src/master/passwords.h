// The ways of logging in that `external_auth` can name.
#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine::master {

// Fails with Fault::Unsupported or Fault::Config, and names what is wrong.
void check_external_auth(const Dict& options);

// The user's groups, if the password is right. It may block, and so is for a worker.
std::optional<Strings> authenticate(const Dict& options, const std::string& eauth, const std::string& user,
                                    const std::string& password);

}  // namespace brine::master
