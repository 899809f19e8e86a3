#include "net/keys.h"

#include <fcntl.h>
#include <openssl/decoder.h>
#include <openssl/encoder.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <sys/file.h>

#include "base/digest.h"
#include "base/error.h"
#include "host/files.h"
#include "host/path.h"
#include "net/message.h"

namespace brine::net {
namespace {

constexpr int64_t kFewestBits = 2048;

using Digester = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

// Making a decoder takes far longer than using one, and a master reads a key for each connection.
class Decoder {
 public:
  explicit Decoder(int kind)
      : context_(OSSL_DECODER_CTX_new_for_pkey(&key_, "PEM", nullptr, "RSA", kind, nullptr, nullptr),
                 OSSL_DECODER_CTX_free) {}

  // Null if the text is no RSA key of its kind. One that needs a passphrase counts as none.
  EVP_PKEY* read(std::string_view pem) {
    const unsigned char* bytes = bytes_of(pem);
    size_t size = pem.size();
    if (!OSSL_DECODER_from_data(context_.get(), &bytes, &size)) ERR_clear_error();
    return std::exchange(key_, nullptr);
  }

 private:
  EVP_PKEY* key_ = nullptr;
  std::unique_ptr<OSSL_DECODER_CTX, void (*)(OSSL_DECODER_CTX*)> context_;
};

EVP_PKEY* public_key_in(std::string_view pem) {
  static Decoder& decoder = *new Decoder(EVP_PKEY_PUBLIC_KEY);  // Never freed, as OpenSSL may shut down first.
  return decoder.read(pem);
}

std::string to_pem(const Key& key, int kind, const char* structure) {
  const std::unique_ptr<OSSL_ENCODER_CTX, void (*)(OSSL_ENCODER_CTX*)> encoder(
      OSSL_ENCODER_CTX_new_for_pkey(key.get(), kind, "PEM", structure, nullptr), OSSL_ENCODER_CTX_free);
  unsigned char* bytes = nullptr;
  size_t size = 0;
  if (!OSSL_ENCODER_to_data(encoder.get(), &bytes, &size)) fail(Fault::Os, "Cannot write a key: {}", openssl_reason());
  std::string pem(reinterpret_cast<const char*>(bytes), size);
  OPENSSL_clear_free(bytes, size);
  return pem;
}

void create(const std::string& stem, int64_t bits) {
  if (bits < kFewestBits) fail(Fault::Config, "The minimum value for keysize is {}", kFewestBits);
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", static_cast<size_t>(bits)));
  if (!key.get()) fail(Fault::Os, "Cannot make a key: {}", openssl_reason());
  host::write_file(stem + ".pub", key.public_pem(), {.mode = 0644});
  host::write_file(stem + ".pem", to_pem(key, EVP_PKEY_KEYPAIR, "type-specific"), {.mode = 0400});
  fsync(host::open_file(stem + ".pem", O_RDONLY).get());
}

}  // namespace

Key::Key(EVP_PKEY* owned) : key_(owned, EVP_PKEY_free) {}

Key Key::load_or_create(const std::string& folder, const std::string& name, int64_t bits) {
  const std::string stem = path::join(folder, name);
  if (!host::lstat_of(stem + ".pem")) {
    host::make_directories(path::dirname(folder));
    host::make_directories(folder, 0700);
    // A daemon and a command may both find none.
    const host::Descriptor lock = host::open_file(folder, O_RDONLY | O_DIRECTORY);
    host::check(flock(lock.get(), LOCK_EX), folder);
    if (!host::exists(stem + ".pem")) create(stem, bits);
  }
  return load_private(stem + ".pem");
}

Key Key::load_private(const std::string& path) {
  Key key(Decoder(EVP_PKEY_KEYPAIR).read(host::read_file(path)));
  if (!key.get()) fail(Fault::Config, "{} is not an RSA private key, or it needs a passphrase", path);
  return key;
}

Key Key::load_public(const std::string& path) {
  Key key(public_key_in(host::read_file(path)));
  if (!key.get()) fail(Fault::Config, "{} is not an RSA public key", path);
  return key;
}

Key Key::of_peer(std::string_view pem) { return of_peer(public_key_in(pem)); }

Key Key::of_peer(EVP_PKEY* owned) {
  Key key(owned);
  if (!owned || !EVP_PKEY_is_a(owned, "RSA") || EVP_PKEY_get_bits(owned) < kFewestBits)
    throw BrokenConnection("the peer has no RSA key of 2048 bits or more");
  return key;
}

std::string Key::sign(const Key& other) const {
  const std::string text(trim(other.public_pem()));
  const Digester digester(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(get()), '\0');
  size_t size = signature.size();
  if (!EVP_DigestSignInit(digester.get(), nullptr, EVP_sha256(), nullptr, get()) ||
      !EVP_DigestSign(digester.get(), reinterpret_cast<unsigned char*>(signature.data()), &size, bytes_of(text),
                      text.size()))
    fail(Fault::Os, "Cannot sign a key: {}", openssl_reason());
  return signature;
}

// Salt's versions have made theirs with two other hashes, and with and without the final newline.
bool Key::has_signed(const Key& other, std::string_view signature) const {
  const std::string pem = other.public_pem();
  for (const EVP_MD* algorithm : {EVP_sha256(), EVP_sha224(), EVP_sha1()}) {
    for (const std::string_view text : {trim(pem), std::string_view(pem)}) {
      const Digester digester(EVP_MD_CTX_new(), EVP_MD_CTX_free);
      if (EVP_DigestVerifyInit(digester.get(), nullptr, algorithm, nullptr, get()) == 1 &&
          EVP_DigestVerify(digester.get(), bytes_of(signature), signature.size(), bytes_of(text), text.size()) == 1)
        return true;
      ERR_clear_error();
    }
  }
  return false;
}

bool Key::is(std::string_view public_pem) const {
  const Key other(public_key_in(public_pem));
  return other.get() && EVP_PKEY_eq(get(), other.get()) == 1;
}

std::string Key::public_pem() const { return to_pem(*this, EVP_PKEY_PUBLIC_KEY, "SubjectPublicKeyInfo"); }

std::string fingerprint(std::string_view pem, std::string_view algorithm) {
  const Views lines = split_lines(trim(pem));
  std::string inner;
  for (size_t i = 1; i + 1 < lines.size(); ++i) {
    if (!trim(lines[i]).empty()) inner.append(lines[i]).append("\n");
  }
  const std::string hex = hex_digest(algorithm, inner);
  Strings pairs;
  for (size_t i = 0; i < hex.size(); i += 2) pairs.push_back(hex.substr(i, 2));
  return join(pairs, ":");
}

std::string openssl_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason ? reason : "unknown error";
}

}  // namespace brine::net
