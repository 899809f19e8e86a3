// Non-blocking sockets. Everything fails with Fault::Os.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "host/descriptor.h"

namespace brine::net {

struct Address {
  std::string host;
  std::string port;

  std::string text() const { return host + ':' + port; }
};

host::Descriptor listen_on(const Address& address);
// Replaces a socket that a dead process left, and fails if a live one has it.
host::Descriptor listen_on(const std::string& path, mode_t mode);
// None if nobody is waiting.
host::Descriptor accept_from(const host::Descriptor& listener);

// Returns before it has connected. If the host has several addresses, successive attempts go through them.
host::Descriptor start_connecting(const Address& address, size_t attempt, const std::optional<Address>& source = {});
// None, with errno set, if nothing listens there.
host::Descriptor connect_to(const std::string& path);

std::string peer_address(const host::Descriptor& socket);
// For a local socket, as the kernel vouches.
uid_t peer_user(const host::Descriptor& socket);

}  // namespace brine::net
