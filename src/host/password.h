// Password hashes as /etc/shadow holds them.
#pragma once

#include <optional>
#include <string>

namespace brine::host {

// `algorithm` is sha512, sha256, blowfish, md5, crypt or yescrypt. Without a salt, one is drawn at random.
// Fails with Fault::Invocation on an algorithm or salt that cannot be used.
std::string hash_password(const std::string& password, std::string_view algorithm,
                          const std::optional<std::string>& salt);

bool password_matches(const std::string& password, const std::string& hash);

}  // namespace brine::host
