#include "base/digest.h"

// The first use of OpenSSL 3's EVP interface loads its configuration and providers, which takes milliseconds.
// The common hashes therefore go through the direct functions of the 1.1 interface, which run the same code.
#define OPENSSL_API_COMPAT 10101
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/inputs.h"
#include "base/strings.h"

namespace brine {

struct Digest::State {
  virtual ~State() = default;
  virtual void update(std::string_view bytes) = 0;
  virtual std::string finish() = 0;
};

namespace {

unsigned char* writable(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
const unsigned char* readable(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }

const EVP_MD* find_algorithm(std::string_view name) {
  std::string spelling = replace_all(ascii_lower(name), "_", "-");
  if (spelling == "blake2b") spelling += "512";
  if (spelling == "blake2s") spelling += "256";
  const EVP_MD* algorithm = EVP_get_digestbyname(spelling.c_str());
  if (!algorithm) fail(Fault::Value, "Invalid hash type: {}", name);
  return algorithm;
}

template <typename Context, auto kInit, auto kUpdate, auto kFinal, size_t kSize>
class DirectHash : public Digest::State {
 public:
  DirectHash() { kInit(&context_); }

  void update(std::string_view bytes) override { kUpdate(&context_, bytes.data(), bytes.size()); }
  std::string finish() override {
    std::string hash(kSize, '\0');
    kFinal(writable(hash), &context_);
    return hash;
  }

 private:
  Context context_{};
};

class EvpHash : public Digest::State {
 public:
  explicit EvpHash(std::string_view name) {
    if (!EVP_DigestInit(context_.get(), find_algorithm(name))) fail(Fault::Value, "Invalid hash type: {}", name);
  }

  void update(std::string_view bytes) override { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }
  std::string finish() override {
    std::string hash(EVP_MD_CTX_get_size(context_.get()), '\0');
    EVP_DigestFinal(context_.get(), writable(hash), nullptr);
    return hash;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

std::unique_ptr<Digest::State> start(std::string_view name) {
  if (name == "md5") return std::make_unique<DirectHash<MD5_CTX, MD5_Init, MD5_Update, MD5_Final, 16>>();
  if (name == "sha1") return std::make_unique<DirectHash<SHA_CTX, SHA1_Init, SHA1_Update, SHA1_Final, 20>>();
  if (name == "sha224") return std::make_unique<DirectHash<SHA256_CTX, SHA224_Init, SHA224_Update, SHA224_Final, 28>>();
  if (name == "sha256") return std::make_unique<DirectHash<SHA256_CTX, SHA256_Init, SHA256_Update, SHA256_Final, 32>>();
  if (name == "sha384") return std::make_unique<DirectHash<SHA512_CTX, SHA384_Init, SHA384_Update, SHA384_Final, 48>>();
  if (name == "sha512") return std::make_unique<DirectHash<SHA512_CTX, SHA512_Init, SHA512_Update, SHA512_Final, 64>>();
  return std::make_unique<EvpHash>(name);
}

}  // namespace

Digest::Digest(std::string_view algorithm) : state_(start(algorithm)) {}
Digest::~Digest() = default;
void Digest::update(std::string_view bytes) { state_->update(bytes); }
std::string Digest::finish() { return state_->finish(); }

std::string hex_digest(std::string_view algorithm, std::string_view bytes) {
  Digest digest(algorithm);
  digest.update(bytes);
  return hex_encode(digest.finish());
}

std::string hmac(std::string_view algorithm, std::string_view key, std::string_view message) {
  std::string code(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  if (!HMAC(find_algorithm(algorithm), key.empty() ? "" : key.data(), static_cast<int>(key.size()), readable(message),
            message.size(), writable(code), &size)) {
    fail(Fault::Value, "Invalid hash type: {}", algorithm);
  }
  code.resize(size);
  return code;
}

std::string random_bytes(size_t count) {
  Inputs::note_unrepeatable();
  std::string bytes(count, '\0');
  for (size_t filled = 0; filled < count;) {
    const ssize_t got = getrandom(bytes.data() + filled, count - filled, 0);
    if (got < 0 && errno != EINTR) fail_errno("getrandom");
    filled += std::max<ssize_t>(got, 0);
  }
  return bytes;
}

std::string hex_encode(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  text.reserve(bytes.size() * 2);
  for (const unsigned char byte : bytes) text.append({kDigits[byte >> 4], kDigits[byte & 15]});
  return text;
}

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');  // OpenSSL adds a NUL.
  text.resize(EVP_EncodeBlock(writable(text), readable(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  std::string packed = join(split_words(text), "");
  const size_t digits = trim_right(packed, "=").size();
  const size_t padded = (digits + 3) / 4 * 4;
  if (digits % 4 == 1 || packed.size() < padded || packed.find('=') < digits) return std::nullopt;
  std::string bytes(padded / 4 * 3, '\0');
  if (EVP_DecodeBlock(writable(bytes), readable(packed), static_cast<int>(padded)) != std::ssize(bytes)) {
    return std::nullopt;
  }
  bytes.resize(digits * 3 / 4);
  return bytes;
}

}  // namespace brine
