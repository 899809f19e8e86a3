// Keys, certificates, requests and revocation lists, on OpenSSL. Bad input fails with Fault::Invocation.
#pragma once

#include <openssl/types.h>

#include <ctime>
#include <span>

#include "func/context.h"
#include "func/params.h"
#include "modules/x509/der.h"

struct X509_req_st;
struct stack_st_X509_EXTENSION;

namespace brine::x509 {

using Key = std::shared_ptr<EVP_PKEY>;
using Certificate = std::shared_ptr<X509>;
using Request = std::shared_ptr<X509_req_st>;
using RevocationList = std::shared_ptr<X509_CRL>;
using Passphrase = std::optional<std::string>;

// Reading and writing (encoding.cpp)

// A `source` is the path of a file, bytes, or text in PEM, base64 or hexadecimal.
std::string bytes_from(const Value& source);
std::string to_pem(std::string_view label, std::string_view der);
// Upper case, with colons.
std::string pretty_hex(std::string_view bytes);
// With or without colons.
std::optional<std::string> parse_hex(std::string_view text);
// Fails with OpenSSL's reason unless the call succeeded.
void check(bool succeeded, std::string_view what);
inline const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

Passphrase passphrase_in(const Dict& settings, std::string_view key);

enum class Trouble { None, Unreadable, WrongPassphrase, MissingPassphrase, NeedlessPassphrase };

// What a source turned out to hold.
template <typename Handle>
struct Found {
  Handle object;  // Null if there is trouble, unless that is a needless passphrase.
  std::string encoding;
  Trouble trouble = Trouble::None;
  std::vector<Certificate> chain;
  Value friendly_name;
};

Found<Key> find_private_key(const Value& source, const Passphrase& passphrase);
Found<Certificate> find_certificate(const Value& source, const Passphrase& passphrase = {});
Found<Request> find_request(const Value& source);
Found<RevocationList> find_revocation_list(const Value& source);

// These take the source from `settings[parameter]`, and a key's passphrase from `PARAMETER_passphrase`.
Key load_private_key(const Dict& settings, std::string_view parameter);
Key load_private_key(const Value& source, const Passphrase& passphrase, std::string_view parameter);
// Also that of a certificate, request or private key.
Key load_public_key(const Value& source, std::string_view parameter, const Passphrase& passphrase = {});
Certificate load_certificate(const Value& source, std::string_view parameter);
std::vector<Certificate> load_chain(const Value& append_certs);
Request load_request(const Value& source);
RevocationList load_revocation_list(const Value& source);

std::string to_der(const Certificate& certificate);
std::string to_der(const Request& request);
std::string to_der(const RevocationList& list);
std::string public_der(const Key& key);
Key public_key_of(const Certificate& certificate);
Key public_key_of(const Request& request);

// As the settings `encoding`, `append_certs`, `passphrase` and `pkcs12_*` ask. Only PKCS #12 takes the key.
std::string encode(const Certificate& certificate, const Key& private_key, const Dict& settings);
std::string encode(const Key& private_key, const Dict& settings);
std::string encode(const Request& request, const Dict& settings);
std::string encode(const RevocationList& list, const Dict& settings);

// Names (names.cpp). A distinguished name is held as DER.

// From RFC 4514's text, a list of its parts, or a dict with keys such as CN.
std::string make_name(const Value& description);
std::string name_text(std::string_view name);
Dict name_fields(std::string_view name);
// The short form of a field's name, or nullopt if it is no field.
std::optional<std::string_view> name_field(std::string_view key);
std::string to_der(const X509_NAME* name);

// `kind` is DNS, IP, URI, email, RID, dirName or otherName.
std::string make_general_name(std::string_view kind, const Value& value);
std::string general_name_text(const der::Node& name);

// Extensions (extensions.cpp)

struct Extension {
  std::string oid;
  bool critical = false;
  std::string value;

  bool operator==(const Extension&) const = default;
};
using Extensions = std::vector<Extension>;

enum Place : unsigned { kInCertificate = 1, kInRequest = 2, kInList = 4, kInEntry = 8 };

// What an extension may refer to. Any may be null.
struct Parties {
  Key subject_key;
  Certificate issuer;
  Key issuer_key;
};

// Those that `settings` describes, then those of `requested` that it does not mention.
Extensions make_extensions(const Dict& settings, Place place, const Parties& parties, const Extensions& requested = {});
Extensions read_extensions(const stack_st_X509_EXTENSION* stack);
Dict describe(const Extensions& extensions);
// The names of those that are added, changed and removed, or None if nothing is.
Value compare(const Extensions& current, const Extensions& wanted);
// The short form of an extension's name, or nullopt if there is none such in that place.
std::optional<std::string_view> extension_name(std::string_view key, Place place);
std::string key_identifier(const Key& key);

// Making them (issue.cpp)

// The arguments of a call, with old names replaced. A name that means nothing is warned of.
Dict settings_from(const Args& args);
time_t parse_time(const Value& text, std::string_view parameter);
time_t days_from_now(const Value& days, std::string_view parameter);
time_t time_of(const ASN1_TIME* time);
std::string time_text(time_t time);
std::string serial_text(const ASN1_INTEGER* serial);
// Whether a signature of that algorithm is not made with the digest. Ed25519 and Ed448 have no choice.
bool has_other_digest(int signature_nid, const Value& digest);
bool is_same_key(const Key& left, const Key& right);

// rsa, ec, ed25519 or ed448.
std::string key_type(const Key& key);
Value key_size(const Key& key);
// The size to use, which is None for a type that has only one.
Value checked_key_size(const Dict& settings);
Key generate_key(const Dict& settings);

struct CertificateDraft {
  Parties parties;
  Key signing_key;  // Null if another machine signs.
  Key private_key;  // The subject's, if it is at hand.
  std::string subject, issuer;
  std::optional<std::string> serial;
  time_t not_before = 0, not_after = 0;
  Extensions extensions;

  CertificateDraft(const Dict& settings, bool is_signed_here);
  Certificate sign(const Value& digest) const;
};

struct RequestDraft {
  Key key;
  std::string subject;
  Extensions extensions;

  explicit RequestDraft(const Dict& settings);
  Request sign(const Value& digest) const;
};

struct Revocation {
  std::string serial;
  std::optional<time_t> date;
  Extensions extensions;
};

struct RevocationListDraft {
  Key signing_key;
  std::string issuer;
  time_t next_update = 0;
  std::vector<Revocation> revoked;
  Extensions extensions;

  explicit RevocationListDraft(const Dict& settings);
  RevocationList sign(const Value& digest) const;
};

std::vector<Revocation> revocations_in(const RevocationList& list);
Extensions extensions_of(const Request& request);

// Signing policies (authority.cpp)

// The settings as the policy that they name leaves them.
Dict with_signing_policy(Context& context, const Dict& settings);
// Signed here or on `ca_server`, and encoded.
std::string issue_certificate(Context& context, const Dict& settings);

}  // namespace brine::x509
