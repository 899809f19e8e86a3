#include "net/tls.h"

#include <gtest/gtest.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>
#include <sys/socket.h>

#include "host/socket.h"
#include "net/stream.h"

namespace brine::net {
namespace {

// OpenSSL keeps one list of errors for a thread, whichever library or connection they came from.
TEST(TlsStream, OutlivesAnErrorThatOtherCodeLeftBehind) {
  const Key key(EVP_RSA_gen(2048));
  const Tls client_side(key, Tls::Side::Client), server_side(key, Tls::Side::Server);
  auto [near, far] = host::socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
  Stream client(std::move(near), &client_side), server(std::move(far), &server_side);
  const auto deliver = [&](const std::string& body) {
    client.queue({.body = body});
    for (;;) {
      client.flush();
      if (const std::optional<Message> message = server.receive()) return message->body;
    }
  };
  ASSERT_EQ(deliver("hello"), "hello");

  ERR_raise(ERR_LIB_PEM, ERR_R_PASSED_INVALID_ARGUMENT);
  EXPECT_FALSE(server.receive());

  const std::string more_than_the_socket_holds(4 << 20, 'x');
  ERR_raise(ERR_LIB_PEM, ERR_R_PASSED_INVALID_ARGUMENT);
  EXPECT_EQ(deliver(more_than_the_socket_holds).size(), more_than_the_socket_holds.size());
}

}  // namespace
}  // namespace brine::net
