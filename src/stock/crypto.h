// The ciphers and signatures of Salt's protocol, over OpenSSL.
#pragma once

#include <optional>

#include "net/keys.h"

namespace brine::stock {

inline constexpr int kProtocolVersion = 3;
// What a minion signs to show that it holds its key.
inline constexpr std::string_view kTokenText = "salt";

// 32 hexadecimal digits.
std::string new_nonce();
bool is_nonce(std::string_view text);
// In a time that does not tell where they differ.
bool are_same_secret(std::string_view first, std::string_view second);

// AES-192-CBC, then HMAC-SHA256.
class SharedKey {
 public:
  // A new one.
  SharedKey();
  // Throws net::BrokenConnection unless the text is such a key.
  explicit SharedKey(std::string text);

  // The form in which it is sent.
  const std::string& text() const { return text_; }

  // An answer is bound to the nonce of its request.
  std::string seal(std::string_view packed, std::string_view nonce = {}) const;
  // Nullopt unless it was sealed with this key and this nonce.
  std::optional<std::string> open(std::string_view sealed, std::string_view nonce = {}) const;

 private:
  std::string text_, bytes_;
};

// `algorithm` is Salt's name for one, such as OAEP-SHA1 or PKCS1v15-SHA224. Any other fails with Fault::Value.
bool is_wrapping_algorithm(std::string_view algorithm);
bool is_signing_algorithm(std::string_view algorithm);
std::string wrap(const net::Key& key, std::string_view bytes, std::string_view algorithm);
std::optional<std::string> unwrap(const net::Key& key, std::string_view wrapped, std::string_view algorithm);
std::string sign(const net::Key& key, std::string_view bytes, std::string_view algorithm);
bool has_signed(const net::Key& key, std::string_view bytes, std::string_view signature, std::string_view algorithm);

// X9.31, for a short text that is not hashed first.
std::string sign_text(const net::Key& key, std::string_view text);
bool has_signed_text(const net::Key& key, std::string_view text, std::string_view signature);

}  // namespace brine::stock
