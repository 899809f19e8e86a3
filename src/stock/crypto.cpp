// OpenSSL 3 has X9.31 only for hashes. For a plain text it takes the 1.1 interface, which Salt uses too.
#define OPENSSL_API_COMPAT 10101
#include "stock/crypto.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#include "base/digest.h"
#include "net/message.h"

namespace brine::stock {
namespace {

constexpr size_t kCipherKeySize = 24, kMacSize = 32, kBlockSize = 16, kNonceSize = 32;
constexpr std::string_view kPrefix = "pickle::";
constexpr std::string_view kWrapping = "OAEP-", kSigning = "PKCS1v15-";

const unsigned char* in(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }
unsigned char* out(std::string& bytes, size_t offset = 0) { return reinterpret_cast<unsigned char*>(&bytes[offset]); }

// Adds what comes of the parts to `result`. False if the padding is wrong.
bool run_cipher(bool encrypts, std::string_view key, std::string_view iv, std::initializer_list<std::string_view> parts,
                std::string& result) {
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  size_t end = result.size(), room = kBlockSize;
  for (const std::string_view part : parts) room += part.size();
  result.reserve(end + room + kMacSize);
  result.resize(end + room);
  int count = 0;
  if (!EVP_CipherInit_ex(cipher.get(), EVP_aes_192_cbc(), nullptr, in(key), in(iv), encrypts)) return false;
  for (const std::string_view part : parts) {
    if (!EVP_CipherUpdate(cipher.get(), out(result, end), &count, in(part), static_cast<int>(part.size())))
      return false;
    end += count;
  }
  if (!EVP_CipherFinal_ex(cipher.get(), out(result, end), &count)) return false;
  result.resize(end + count);
  return true;
}

// Null for a name that is not of the family.
const char* hash_named(std::string_view algorithm, std::string_view family) {
  for (const char* hash : {"SHA1", "SHA224"}) {
    if (algorithm.starts_with(family) && algorithm.substr(family.size()) == hash) return hash;
  }
  return nullptr;
}

const char* hash_of(std::string_view algorithm, std::string_view family) {
  const char* hash = hash_named(algorithm, family);
  if (!hash) fail(Fault::Value, "{0} is neither {1}SHA1 nor {1}SHA224", repr(algorithm), family);
  return hash;
}

std::string required(std::optional<std::string> output) {
  if (!output) fail(Fault::Os, "An RSA key is unfit for use");
  return std::move(*output);
}

// One operation with an RSA key.
class Rsa {
 public:
  Rsa(const net::Key& key, int (*start)(EVP_PKEY_CTX*), int padding, const char* hash)
      : context_(EVP_PKEY_CTX_new(key.get(), nullptr), EVP_PKEY_CTX_free), size_(EVP_PKEY_get_size(key.get())) {
    EVP_PKEY_CTX* context = context_.get();
    if (!context || start(context) <= 0 || EVP_PKEY_CTX_set_rsa_padding(context, padding) <= 0 ||
        ((padding == RSA_PKCS1_OAEP_PADDING ? EVP_PKEY_CTX_set_rsa_oaep_md_name(context, hash, nullptr)
                                            : EVP_PKEY_CTX_set_signature_md(context, EVP_get_digestbyname(hash))) <= 0))
      fail(Fault::Os, "Cannot use an RSA key: {}", net::openssl_reason());
  }

  using Step = int (*)(EVP_PKEY_CTX*, unsigned char*, size_t*, const unsigned char*, size_t);

  std::optional<std::string> attempt(Step step, std::string_view input) const {
    std::string output(size_, '\0');
    size_t size = output.size();
    if (step(context_.get(), out(output), &size, in(input), input.size()) > 0) return output.erase(size);
    ERR_clear_error();
    return std::nullopt;
  }

  std::string run(Step step, std::string_view input) const { return required(attempt(step, input)); }

 private:
  std::unique_ptr<EVP_PKEY_CTX, void (*)(EVP_PKEY_CTX*)> context_;
  size_t size_;
};

// Nullopt if the step fails.
std::optional<std::string> run_x931(decltype(RSA_public_decrypt)* step, const net::Key& key, std::string_view input) {
  // A copy, as the key would otherwise keep its old form for good.
  const net::Key copy(EVP_PKEY_dup(key.get()));
  const std::unique_ptr<RSA, void (*)(RSA*)> rsa(copy.get() ? EVP_PKEY_get1_RSA(copy.get()) : nullptr, RSA_free);
  std::string output(EVP_PKEY_get_size(key.get()), '\0');
  const int size = rsa ? step(static_cast<int>(input.size()), in(input), out(output), rsa.get(), RSA_X931_PADDING) : -1;
  if (size >= 0) return output.erase(size);
  ERR_clear_error();
  return std::nullopt;
}

std::string digest_of(std::string_view bytes, const char* hash) {
  Digest digest(ascii_lower(hash));
  digest.update(bytes);
  return digest.finish();
}

}  // namespace

std::string new_nonce() { return hex_encode(random_bytes(kNonceSize / 2)); }

bool is_nonce(std::string_view text) {
  return text.size() == kNonceSize && text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool are_same_secret(std::string_view first, std::string_view second) {
  return first.size() == second.size() && CRYPTO_memcmp(first.data(), second.data(), first.size()) == 0;
}

SharedKey::SharedKey() : SharedKey(base64_encode(random_bytes(kCipherKeySize + kMacSize))) {}

SharedKey::SharedKey(std::string text) : text_(std::move(text)), bytes_(base64_decode(text_).value_or("")) {
  if (bytes_.size() != kCipherKeySize + kMacSize) throw net::BrokenConnection("a key is malformed");
}

std::string SharedKey::seal(std::string_view packed, std::string_view nonce) const {
  const std::string iv = random_bytes(kBlockSize);
  std::string sealed = iv;
  if (!run_cipher(true, bytes_, iv, {kPrefix, nonce, packed}, sealed))
    fail(Fault::Os, "Cannot encrypt: {}", net::openssl_reason());
  return sealed += hmac("sha256", bytes_.substr(kCipherKeySize), sealed);
}

std::optional<std::string> SharedKey::open(std::string_view sealed, std::string_view nonce) const {
  if (sealed.size() < 2 * kBlockSize + kMacSize) return std::nullopt;
  const std::string_view covered = sealed.substr(0, sealed.size() - kMacSize);
  if (!are_same_secret(hmac("sha256", bytes_.substr(kCipherKeySize), covered), sealed.substr(covered.size())))
    return std::nullopt;
  const std::string start = fmt::format("{}{}", kPrefix, nonce);
  std::string plain;
  if (run_cipher(false, bytes_, covered, {covered.substr(kBlockSize)}, plain) && plain.starts_with(start))
    return std::move(plain.erase(0, start.size()));
  ERR_clear_error();
  return std::nullopt;
}

bool is_wrapping_algorithm(std::string_view algorithm) { return hash_named(algorithm, kWrapping); }
bool is_signing_algorithm(std::string_view algorithm) { return hash_named(algorithm, kSigning); }

std::string wrap(const net::Key& key, std::string_view bytes, std::string_view algorithm) {
  return Rsa(key, EVP_PKEY_encrypt_init, RSA_PKCS1_OAEP_PADDING, hash_of(algorithm, kWrapping))
      .run(EVP_PKEY_encrypt, bytes);
}

std::optional<std::string> unwrap(const net::Key& key, std::string_view wrapped, std::string_view algorithm) {
  return Rsa(key, EVP_PKEY_decrypt_init, RSA_PKCS1_OAEP_PADDING, hash_of(algorithm, kWrapping))
      .attempt(EVP_PKEY_decrypt, wrapped);
}

std::string sign(const net::Key& key, std::string_view bytes, std::string_view algorithm) {
  const char* hash = hash_of(algorithm, kSigning);
  return Rsa(key, EVP_PKEY_sign_init, RSA_PKCS1_PADDING, hash).run(EVP_PKEY_sign, digest_of(bytes, hash));
}

bool has_signed(const net::Key& key, std::string_view bytes, std::string_view signature, std::string_view algorithm) {
  const char* hash = hash_of(algorithm, kSigning);
  return Rsa(key, EVP_PKEY_verify_recover_init, RSA_PKCS1_PADDING, hash).attempt(EVP_PKEY_verify_recover, signature) ==
         digest_of(bytes, hash);
}

std::string sign_text(const net::Key& key, std::string_view text) {
  return required(run_x931(RSA_private_encrypt, key, text));
}

bool has_signed_text(const net::Key& key, std::string_view text, std::string_view signature) {
  return run_x931(RSA_public_decrypt, key, signature) == text;
}

}  // namespace brine::stock
