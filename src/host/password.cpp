#include "host/password.h"

#include <crypt.h>

#include <array>
#include <memory>

#include "base/error.h"

namespace brine::host {
namespace {

const char* prefix_for(std::string_view algorithm) {
  constexpr std::pair<std::string_view, const char*> kPrefixes[] = {
      {"sha512", "$6$"}, {"sha256", "$5$"}, {"blowfish", "$2b$"}, {"md5", "$1$"}, {"crypt", ""}, {"yescrypt", "$y$"}};
  for (const auto& [name, prefix] : kPrefixes) {
    if (name == algorithm) return prefix;
  }
  fail(Fault::Invocation,
       "Cannot hash using '{}' hash algorithm. Use sha512, sha256, blowfish, md5, crypt or yescrypt.", algorithm);
}

std::optional<std::string> hash_with(const std::string& password, const std::string& setting) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* hash = crypt_rn(password.c_str(), setting.c_str(), scratch.get(), sizeof(crypt_data));
  if (!hash) return std::nullopt;
  return hash;
}

}  // namespace

std::string hash_password(const std::string& password, std::string_view algorithm,
                          const std::optional<std::string>& salt) {
  const char* prefix = prefix_for(algorithm);
  std::array<char, CRYPT_GENSALT_OUTPUT_SIZE> drawn{};
  if (!salt) crypt_gensalt_rn(prefix, 0, nullptr, 0, drawn.data(), drawn.size());
  std::optional<std::string> hash = hash_with(password, salt ? prefix + *salt : drawn.data());
  if (!hash) fail(Fault::Invocation, "The password cannot be hashed by {} with that salt", algorithm);
  return std::move(*hash);
}

bool password_matches(const std::string& password, const std::string& hash) {
  return hash_with(password, hash) == hash;
}

}  // namespace brine::host
