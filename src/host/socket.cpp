#include "host/socket.h"

#include <netdb.h>
#include <sys/socket.h>

#include <memory>

#include "base/error.h"
#include "host/descriptor.h"

namespace brine::host {
namespace {

// None, with errno set, if no address of the host answers.
Descriptor connect_to(const std::string& host, const std::string& port, int timeout_seconds) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(host.c_str(), port.c_str(), &hints, &found))
    fail(Fault::Os, "{}: {}", host, gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  const timeval limit{.tv_sec = timeout_seconds};
  for (const addrinfo* address = found; address; address = address->ai_next) {
    Descriptor connection(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);  // It limits connect() too.
    if (connect(connection.get(), address->ai_addr, address->ai_addrlen) == 0) return connection;
  }
  return Descriptor();
}

}  // namespace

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
