// The parameters that the functions and states for known hosts share.
#pragma once

#include "func/params.h"

namespace brine::ssh {

inline constexpr std::string_view kMachinesFile = "/etc/ssh/ssh_known_hosts";

inline constexpr Param kOwner{"user=None", "Whose file. Without one, the machine's."};
inline constexpr Param kFile{"config=None",
                             "The file, if not the usual one. With `user`, it may be relative to the home."};
inline constexpr Param kFingerprint{"fingerprint=None", "That which the key must have, in hexadecimal with colons."};
inline constexpr Param kHostKey{"key=None", "The key itself, in base64. It needs `enc`."};
inline constexpr Param kPort{"port=None", "The server's port, if not 22."};
inline constexpr Param kKeyType{"enc=None", "The type of key, such as ssh-ed25519."};
inline constexpr Param kHashHosts{"hash_known_hosts=True", "Hash the server's name."};
inline constexpr Param kTimeout{"timeout=5", "Seconds to wait for the server."};
inline constexpr Param kHashType{"fingerprint_hash_type=None", "The hash for fingerprints, if not sha256."};

inline std::string known_hosts_name(const Args& args) {
  return args.flag("config") ? args.text("config")
                             : std::string(args.flag("user") ? ".ssh/known_hosts" : kMachinesFile);
}

}  // namespace brine::ssh
