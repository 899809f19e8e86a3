// Signatures on sources and on hash files.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::file {

inline constexpr Param kSourceHashSig{"source_hash_sig=None",
                                      "True if the file of hashes is signed, or the source of its detached signature."};
inline constexpr Param kSignedByAny{"signed_by_any=None", "Keys of which one must have signed."};
inline constexpr Param kSignedByAll{"signed_by_all=None", "Keys that must all have signed."};
inline constexpr Param kKeyring{"keyring=None", "The GnuPG keyring to use in place of the default."};
inline constexpr Param kGnupgHome{"gnupghome=None", "GnuPG's home folder."};
inline constexpr Param kSigBackend{"sig_backend='gpg'", "How signatures are checked: gpg or asymmetric."};

// Who must have signed, and with what: the arguments signed_by_any, signed_by_all, keyring, gnupghome and sig_backend.
struct Signers {
  Signers() = default;
  explicit Signers(const Args& args);

  Strings any, all;  // Fingerprints for gpg; public keys, or paths to them, for asymmetric.
  std::optional<std::string> keyring, home;
  std::string backend;
};

// `signature` is True for one inside the file, or else the sources of detached ones. Fails with Fault::Command, and
// then drops the downloads involved so that the next run fetches them afresh.
void verify_signature(Context& context, const std::string& path, const Value& signature, const Signers& signers,
                      std::string_view saltenv, bool verify_ssl);

}  // namespace brine::file
