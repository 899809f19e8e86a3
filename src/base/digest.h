// Hashes, and the encodings that go with them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace brine {

class Digest {
 public:
  // By hashlib's name: "md5", "sha256", "sha3_256" and so on. Fails with Fault::Value on any other.
  explicit Digest(std::string_view algorithm);
  ~Digest();

  void update(std::string_view bytes);
  // The raw bytes of the hash.
  std::string finish();

  struct State;

 private:
  std::unique_ptr<State> state_;
};

std::string hex_digest(std::string_view algorithm, std::string_view bytes);
// Raw bytes.
std::string hmac(std::string_view algorithm, std::string_view key, std::string_view message);
// From the kernel; fit for secrets.
std::string random_bytes(size_t count);

std::string hex_encode(std::string_view bytes);
std::string base64_encode(std::string_view bytes);
// Skips whitespace. Nullopt if the text is not base64.
std::optional<std::string> base64_decode(std::string_view text);

}  // namespace brine
