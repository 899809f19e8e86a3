#pragma once

#include <netdb.h>

#include <memory>

#include "base/error.h"

namespace brine::host {

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

// For TCP. An empty host stands for any of this machine's.
inline Addresses addresses_for(const std::string& host, const std::string& port, int family = AF_UNSPEC) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(host.empty() ? nullptr : host.c_str(), port.c_str(), &hints, &found))
    fail(Fault::Os, "{}: {}", host, gai_strerror(status));
  return {found, freeaddrinfo};
}

}  // namespace brine::host
