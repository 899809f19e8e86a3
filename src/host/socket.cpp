#include "host/socket.h"

#include <sys/socket.h>

#include "host/addresses.h"
#include "host/descriptor.h"
#include "host/files.h"

namespace brine::host {
namespace {

// None, with errno set, if no address of the host answers.
Descriptor connect_to(const std::string& host, const std::string& port, int timeout_seconds) {
  const Addresses found = addresses_for(host, port);
  const timeval limit{.tv_sec = timeout_seconds};
  for (const addrinfo* address = found.get(); address; address = address->ai_next) {
    Descriptor connection(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);  // It limits connect() too.
    if (connect(connection.get(), address->ai_addr, address->ai_addrlen) == 0) return connection;
  }
  return Descriptor();
}

}  // namespace

std::pair<Descriptor, Descriptor> socket_pair(int type) {
  int ends[2] = {};
  check(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends), "socketpair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void send_over_tcp(const std::string& host, const std::string& port, std::string_view bytes, int timeout_seconds) {
  const std::string peer = host + ':' + port;
  const Descriptor connection = connect_to(host, port, timeout_seconds);
  if (!connection) fail_errno(peer);
  while (!bytes.empty()) {
    const ssize_t sent = send(connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) fail_errno(peer);
    bytes.remove_prefix(sent);
  }
}

}  // namespace brine::host
