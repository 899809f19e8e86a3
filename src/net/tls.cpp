#include "net/tls.h"

#include <openssl/ssl.h>

#include <csignal>

#include "base/error.h"

namespace brine::net {
namespace {

constexpr long kMostCertificateBytes = 8 << 10;
// In ALPN's form. A later protocol gets another name, so that two releases can agree on one.
constexpr unsigned char kProtocols[] = {7, 'b', 'r', 'i', 'n', 'e', '/', '1'};

void require(bool succeeded) {
  if (!succeeded) fail(Fault::Os, "Cannot set up TLS: {}", openssl_reason());
}

// TLS wants the key inside a certificate. Nothing else in it is ever read.
void present(SSL_CTX* context, const Key& key) {
  const std::unique_ptr<X509, void (*)(X509*)> certificate(X509_new(), X509_free);
  X509* own = certificate.get();
  require(X509_gmtime_adj(X509_getm_notBefore(own), 0) && X509_gmtime_adj(X509_getm_notAfter(own), 0) &&
          X509_set_pubkey(own, key.get()) && X509_sign(own, key.get(), EVP_sha256()) &&
          SSL_CTX_use_certificate(context, own) && SSL_CTX_use_PrivateKey(context, key.get()));
}

int choose_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned int offered_size, void* /*data*/) {
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, kProtocols, sizeof kProtocols,
                                            offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

Tls::Tls(const Key& key, Side side) : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free), side_(side) {
  // OpenSSL writes without MSG_NOSIGNAL. Unlike SIG_IGN, a handler does not pass to the programs that we run.
  std::signal(SIGPIPE, [](int) {});
  SSL_CTX* context = context_.get();
  require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION));
  present(context, key);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_cert_verify_callback(context, [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  SSL_CTX_set_max_cert_list(context, kMostCertificateBytes);
  // No resumption, so every connection proves its key afresh.
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // Messages carry their length, so a cut one is never taken for whole.
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
  require(SSL_CTX_set_alpn_protos(context, kProtocols, sizeof kProtocols) == 0);
}

Tls::Session Tls::start(int socket) const {
  Session session(SSL_new(context_.get()), SSL_free);
  require(session && SSL_set_fd(session.get(), socket));
  (side_ == Side::Server ? SSL_set_accept_state : SSL_set_connect_state)(session.get());
  return session;
}

}  // namespace brine::net
