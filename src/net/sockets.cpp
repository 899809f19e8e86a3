#include "net/sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "base/error.h"
#include "host/addresses.h"
#include "host/files.h"
#include "host/path.h"
#include "host/umask.h"

namespace brine::net {
namespace {

constexpr int kStream = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;

void switch_on(const host::Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

// Sockets that a listener accepts take TCP_NODELAY over from it.
host::Descriptor tcp_socket(const addrinfo& address) {
  host::Descriptor socket(host::check(::socket(address.ai_family, kStream, 0), "socket"));
  switch_on(socket, IPPROTO_TCP, TCP_NODELAY);
  return socket;
}

struct LocalAddress {
  explicit LocalAddress(const std::string& path) {
    std::string name = path;
    // An address has room for about a hundred bytes, so a longer path goes by way of its open folder.
    if (name.size() >= sizeof address.sun_path) {
      folder = host::Descriptor(open(path::dirname(path).c_str(), O_PATH | O_CLOEXEC));
      name = fmt::format("/proc/self/fd/{}/{}", folder.get(), path::basename(path));
    }
    name.copy(address.sun_path, sizeof address.sun_path - 1);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  host::Descriptor folder;
};

}  // namespace

host::Descriptor listen_on(const Address& address) {
  const host::Addresses found = host::addresses_for(address.host, address.port);
  host::Descriptor socket = tcp_socket(*found);
  switch_on(socket, SOL_SOCKET, SO_REUSEADDR);
  host::check(bind(socket.get(), found->ai_addr, found->ai_addrlen), address.text());
  host::check(listen(socket.get(), SOMAXCONN), address.text());
  return socket;
}

host::Descriptor listen_on(const std::string& path, mode_t mode) {
  if (connect_to(path)) fail(Fault::Os, "Another instance is already running: it listens on {}", path);
  unlink(path.c_str());
  host::Descriptor socket(host::check(::socket(AF_UNIX, kStream, 0), path));
  const host::UmaskScope permissions(ACCESSPERMS & ~mode);
  host::check(bind(socket.get(), LocalAddress(path).get(), sizeof(sockaddr_un)), path);
  host::check(listen(socket.get(), SOMAXCONN), path);
  return socket;
}

host::Descriptor accept_from(const host::Descriptor& listener) {
  host::Descriptor socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket && (errno == EMFILE || errno == ENFILE)) fail_errno("accept");
  return socket;
}

host::Descriptor start_connecting(const Address& address, size_t attempt, const std::optional<Address>& source) {
  const host::Addresses found = host::addresses_for(address.host, address.port);
  std::vector<const addrinfo*> all;
  for (const addrinfo* each = found.get(); each; each = each->ai_next) all.push_back(each);
  const addrinfo& chosen = *all.at(attempt % all.size());
  host::Descriptor socket = tcp_socket(chosen);
  if (source) {
    const host::Addresses own = host::addresses_for(source->host, source->port, chosen.ai_family);
    switch_on(socket, SOL_SOCKET, SO_REUSEADDR);
    host::check(bind(socket.get(), own->ai_addr, own->ai_addrlen), source->text());
  }
  if (connect(socket.get(), chosen.ai_addr, chosen.ai_addrlen) != 0 && errno != EINPROGRESS) fail_errno(address.text());
  return socket;
}

host::Descriptor connect_to(const std::string& path) {
  // It blocks while connecting, so as to wait its turn at a busy listener.
  host::Descriptor socket(host::check(::socket(AF_UNIX, kStream & ~SOCK_NONBLOCK, 0), path));
  if (connect(socket.get(), LocalAddress(path).get(), sizeof(sockaddr_un)) != 0) return host::Descriptor();
  host::check(fcntl(socket.get(), F_SETFL, O_NONBLOCK), path);
  return socket;
}

std::string peer_address(const host::Descriptor& socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> text{};
  if (getpeername(socket.get(), address, &size) == 0)
    getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

uid_t peer_user(const host::Descriptor& socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  host::check(getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size), "SO_PEERCRED");
  return credentials.uid;
}

}  // namespace brine::net
