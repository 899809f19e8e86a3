// RSA keys, in the PEM files that Salt keeps.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

namespace brine::net {

class Key {
 public:
  explicit Key(EVP_PKEY* owned);

  // NAME.pem in the folder. If there is none, makes it and NAME.pub.
  static Key load_or_create(const std::string& folder, const std::string& name, int64_t bits);

  // These two fail with Fault::Config unless the file has such a key.
  static Key load_private(const std::string& path);
  static Key load_public(const std::string& path);

  // A public key that a peer sent. Throws BrokenConnection unless it is RSA, of 2048 bits or more.
  static Key of_peer(std::string_view pem);
  static Key of_peer(EVP_PKEY* owned);

  // A signature, by which this key vouches for another.
  std::string sign(const Key& other) const;
  bool has_signed(const Key& other, std::string_view signature) const;

  // Whether the text is the public half of this key.
  bool is(std::string_view public_pem) const;
  std::string public_pem() const;
  EVP_PKEY* get() const { return key_.get(); }

 private:
  std::shared_ptr<EVP_PKEY> key_;
};

// Salt's: a hash of the lines between the first and the last, with colons.
std::string fingerprint(std::string_view pem, std::string_view algorithm);

// OpenSSL's reason for the last failure, which it then forgets.
std::string openssl_reason();

}  // namespace brine::net
