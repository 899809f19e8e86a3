// Making keys, and drafting and signing certificates, requests and revocation lists.
#include <openssl/err.h>
#include <openssl/x509.h>

#include <algorithm>

#include "base/digest.h"
#include "base/log.h"
#include "modules/arguments.h"
#include "modules/x509/x509.h"
#include "value/order.h"

namespace brine::x509 {
namespace {

constexpr const char* kTimeFormat = "%Y-%m-%d %H:%M:%S";
constexpr int kSecondsInDay = 86400;
constexpr std::string_view kDigests =
    "sha1, sha224, sha256, sha384, sha512, sha512_224, sha512_256, sha3_224, sha3_256, sha3_384, sha3_512";

const EVP_MD* digest_named(const Value& digest) {
  const std::string name = digest.is_none() ? "sha256" : ascii_lower(str(digest));
  if (std::ranges::count(split(kDigests, ", "), name) == 0) {
    Args::reject("digest", fmt::format("Invalid value '{}' for digest. Valid: {}", digest, kDigests));
  }
  return EVP_get_digestbyname(replace_all(name, "_", "-").c_str());
}

const EVP_MD* digest_for(const Key& key, const Value& digest) {
  const EVP_MD* const algorithm = digest_named(digest);
  return key_type(key).starts_with("ed") ? nullptr : algorithm;
}

// A number is decimal, and text is hexadecimal.
std::string parse_serial(const Value& serial, std::string_view parameter) {
  const std::string digits = serial.is_bytes() ? hex_encode(serial.as_str()) : replace_all(str(serial), ":", "");
  BIGNUM* number = nullptr;
  const int length = (serial.is_str() || serial.is_bytes() ? BN_hex2bn : BN_dec2bn)(&number, digits.c_str());
  const std::shared_ptr<BIGNUM> owner(number, BN_free);
  if (!number || length != std::ssize(digits) || BN_is_negative(number) || BN_is_zero(number) ||
      BN_num_bits(number) >= 160) {
    Args::reject(parameter, fmt::format("Could not parse serial number {}", serial));
  }
  std::string bytes(BN_num_bytes(number), '\0');
  BN_bn2bin(number, reinterpret_cast<unsigned char*>(bytes.data()));
  return pretty_hex(bytes);
}

std::string random_serial() {
  std::string bytes = random_bytes(20);
  bytes[0] = static_cast<char>((bytes[0] & 0x3F) | 0x40);  // Positive, and always as long.
  return pretty_hex(bytes);
}

std::shared_ptr<ASN1_INTEGER> openssl_serial(const std::string& serial) {
  const std::string bytes = parse_hex(serial).value();
  std::shared_ptr<ASN1_INTEGER> number(ASN1_INTEGER_new(), ASN1_INTEGER_free);
  ASN1_STRING_set(number.get(), bytes.data(), std::ssize(bytes));
  return number;
}

std::shared_ptr<ASN1_TIME> openssl_time(time_t time) { return {ASN1_TIME_set(nullptr, time), ASN1_TIME_free}; }

std::shared_ptr<X509_NAME> openssl_name(const std::string& name) {
  const unsigned char* at = unsigned_bytes(name);
  return {d2i_X509_NAME(nullptr, &at, std::ssize(name)), X509_NAME_free};
}

using ExtensionStack = std::shared_ptr<STACK_OF(X509_EXTENSION)>;

ExtensionStack own_stack(STACK_OF(X509_EXTENSION) * stack) {
  return {stack, [](STACK_OF(X509_EXTENSION) * owned) { sk_X509_EXTENSION_pop_free(owned, X509_EXTENSION_free); }};
}

ExtensionStack openssl_extensions(const Extensions& extensions) {
  std::string bytes;
  for (const Extension& extension : extensions) {
    bytes += der::sequence(der::oid(extension.oid) + (extension.critical ? der::wrap(der::kBoolean, "\xFF") : "") +
                           der::wrap(der::kOctets, extension.value));
  }
  bytes = der::sequence(bytes);
  const unsigned char* at = unsigned_bytes(bytes);
  return own_stack(d2i_X509_EXTENSIONS(nullptr, &at, std::ssize(bytes)));
}

template <typename T>
void add_extensions(T* object, int (*add)(T*, X509_EXTENSION*, int), const Extensions& extensions) {
  const ExtensionStack stack = openssl_extensions(extensions);
  for (int i = 0; i < std::ssize(extensions); ++i)
    check(add(object, X509v3_get_ext(stack.get(), i), -1), "add an extension");
}

std::string subject_in(const Dict& settings) {
  if (!settings.get("subject").truthy()) return make_name(settings);
  try {
    return make_name(settings.at("subject"));
  } catch (Error& error) {
    error.blame("subject");
    throw;
  }
}

void require_pair(const Certificate& certificate, const Key& key) {
  if (is_same_key(public_key_of(certificate), key)) return;
  Args::reject("signing_private_key", "Signing private key does not match the certificate's public key");
}

Dict extension_settings(const Value& given, Place place, std::string_view parameter) {
  Dict settings;
  for (const auto& [key, value] : given.truthy() ? given.as_dict() : Dict()) {
    const std::optional<std::string_view> name = extension_name(str(key), place);
    if (name) settings.set(*name, value);
    if (!name)
      log::warning("'{}' in '{}' is not an extension that can be used there, and has no effect", key, parameter);
  }
  return settings;
}

// Nullopt for one that has expired and is left out.
std::optional<Revocation> revocation_from(const Value& item, bool include_expired) {
  if (!item.is_dict()) Args::reject("revoked", "Each revoked certificate must be a dict");
  Dict entry = item.as_dict();
  // The old form gives it a label, and lists its settings.
  if (entry.size() == 1 && entry.begin()->value.is_list()) entry = repack_dictlist(entry.begin()->value, "revoked");
  Revocation revocation;
  std::optional<time_t> expiry;
  if (entry.contains("certificate")) {
    const Certificate certificate = load_certificate(entry.at("certificate"), "revoked");
    revocation.serial = serial_text(X509_get0_serialNumber(certificate.get()));
    expiry = time_of(X509_get0_notAfter(certificate.get()));
  } else {
    if (!entry.get("serial_number").truthy()) Args::reject("revoked", "Need serial_number or certificate");
    revocation.serial = parse_serial(entry.at("serial_number"), "revoked");
    if (entry.contains("not_after")) expiry = parse_time(entry.at("not_after"), "revoked");
  }
  if (expiry && *expiry < std::time(nullptr) && !include_expired) return std::nullopt;
  if (entry.contains("revocation_date")) revocation.date = parse_time(entry.at("revocation_date"), "revoked");
  Dict extensions = extension_settings(entry.get("extensions"), kInEntry, "revoked");
  if (entry.contains("reason")) extensions.set("CRLReason", entry.at("reason"));
  revocation.extensions = make_extensions(extensions, kInEntry, {});
  return revocation;
}

}  // namespace

Dict settings_from(const Args& args) {
  Dict settings = user_keywords(args.keywords());
  const bool takes_names = contains(args.function(), "cert") || contains(args.function(), "csr");
  for (const auto& [key, value] : user_keywords(args.extra())) {
    const std::string given = str(key);
    if (!takes_names) Args::reject(given, fmt::format("Unrecognized keyword arguments: ['{}']", given));
    std::optional<std::string_view> name = name_field(given);
    if (!name) name = extension_name(given, contains(args.function(), "csr") ? kInRequest : kInCertificate);
    settings.erase(key);
    if (name) settings.set(*name, value);
    if (!name) log::warning("'{}' is not an argument of {}, and has no effect", given, args.function());
  }
  for (const auto& [old_name, name] : {std::pair("algorithm", "digest"), {"bits", "keysize"}}) {
    if (const std::optional<Value> value = settings.take(old_name)) settings.set(name, *value);
  }
  return settings;
}

time_t parse_time(const Value& text, std::string_view parameter) {
  tm fields{};
  const std::string written = str(text);
  const char* const end = strptime(written.c_str(), kTimeFormat, &fields);
  if (!end || *end) Args::reject(parameter, fmt::format("'{}' is not a time such as 2030-12-31 23:59:59", written));
  return timegm(&fields);
}

time_t days_from_now(const Value& days, std::string_view parameter) {
  constexpr double kMostDays = 2'900'000;  // Up to the year 9999.
  const std::optional<double> count = parse_float(str(days));
  if (!count || !(std::abs(*count) < kMostDays))
    Args::reject(parameter, fmt::format("'{}' must be a number of days", parameter));
  return std::time(nullptr) + static_cast<time_t>(*count * kSecondsInDay);
}

time_t time_of(const ASN1_TIME* time) {
  tm fields{};
  check(time && ASN1_TIME_to_tm(time, &fields), "read a time");
  return timegm(&fields);
}

// Not through a Clock, which ends in the year 2262.
std::string time_text(time_t time) {
  tm fields{};
  char text[32] = {};
  std::strftime(text, sizeof text, kTimeFormat, gmtime_r(&time, &fields));
  return text;
}

std::string serial_text(const ASN1_INTEGER* serial) {
  return pretty_hex(
      {reinterpret_cast<const char*>(ASN1_STRING_get0_data(serial)), static_cast<size_t>(ASN1_STRING_length(serial))});
}

bool has_other_digest(int signature_nid, const Value& digest) {
  int used = NID_undef;
  OBJ_find_sigid_algs(signature_nid, &used, nullptr);
  return used != EVP_MD_get_type(digest_named(digest)) && used != NID_undef;
}

bool is_same_key(const Key& left, const Key& right) {
  const bool is_same = EVP_PKEY_eq(left.get(), right.get()) == 1;
  ERR_clear_error();
  return is_same;
}

std::string key_type(const Key& key) { return ascii_lower(EVP_PKEY_get0_type_name(key.get())); }

Value key_size(const Key& key) { return key_type(key).starts_with("ed") ? Value() : EVP_PKEY_get_bits(key.get()); }

Value checked_key_size(const Dict& settings) {
  const Value algorithm = settings.get("algo", "rsa"), given = settings.get("keysize");
  if (algorithm == "ed25519" || algorithm == "ed448") {
    if (given.truthy()) Args::reject("keysize", fmt::format("keysize is an invalid parameter for {}", algorithm));
    return {};
  }
  if (algorithm != "rsa" && algorithm != "ec") {
    Args::reject(
        "algo",
        fmt::format("Invalid algorithm specified for generating private key: {}. Valid: rsa, ec, ed25519, ed448",
                    algorithm));
  }
  const int64_t bits = given.truthy() ? parse_int(str(given)).value_or(0) : algorithm == "rsa" ? 2048 : 256;
  if (algorithm == "rsa" && (bits < 2048 || bits > 16384))
    Args::reject("keysize", "RSA key size must be from 2048 to 16384 bits.");
  if (algorithm == "ec" && bits != 256 && bits != 384 && bits != 521)
    Args::reject("keysize", "EC key size must be either 256, 384, 521 bits.");
  return bits;
}

Key generate_key(const Dict& settings) {
  const Value bits = checked_key_size(settings);
  const std::string type = ascii_upper(str(settings.get("algo", "rsa")));
  EVP_PKEY* const key = type == "RSA"  ? EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", static_cast<size_t>(bits.as_int()))
                        : type == "EC" ? EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", fmt::format("P-{}", bits).c_str())
                                       : EVP_PKEY_Q_keygen(nullptr, nullptr, type.c_str());
  check(key != nullptr, "make a key");
  return {key, EVP_PKEY_free};
}

Extensions extensions_of(const Request& request) {
  return read_extensions(own_stack(X509_REQ_get_extensions(request.get())).get());
}

CertificateDraft::CertificateDraft(const Dict& settings, bool is_signed_here) : subject(subject_in(settings)) {
  const auto has = [&](std::string_view key) { return settings.get(key).truthy(); };
  if (is_signed_here && !has("signing_private_key")) {
    Args::reject("signing_private_key", "Creating a certificate locally at least requires a signing private key.");
  }
  if (is_signed_here) signing_key = load_private_key(settings, "signing_private_key");
  const Request request = has("csr") ? load_request(settings.at("csr")) : nullptr;
  if (has("signing_cert")) {
    parties.issuer = load_certificate(settings.at("signing_cert"), "signing_cert");
    parties.issuer_key = public_key_of(parties.issuer);
    issuer = to_der(X509_get_subject_name(parties.issuer.get()));
    if (has("private_key")) private_key = load_private_key(settings, "private_key");
    parties.subject_key = private_key         ? private_key
                          : has("public_key") ? load_public_key(settings.at("public_key"), "public_key")
                          : request           ? public_key_of(request)
                                              : nullptr;
    if (signing_key) require_pair(parties.issuer, signing_key);
  } else {
    if (!is_signed_here) Args::reject("signing_policy", "The signing policy has no signing_cert");
    parties.subject_key = parties.issuer_key = private_key = signing_key;
    issuer = subject;
  }
  if (!parties.subject_key) {
    Args::reject("signing_cert",
                 "This certificate is not self-signed (signing_cert is set) and thus needs public_key, private_key or "
                 "csr to derive public key to sign");
  }
  if (!settings.get("serial_number").is_none()) serial = parse_serial(settings.at("serial_number"), "serial_number");
  not_before = has("not_before") ? parse_time(settings.at("not_before"), "not_before") : std::time(nullptr);
  const Value days = settings.get("days_valid");
  not_after = has("not_after") ? parse_time(settings.at("not_after"), "not_after")
                               : days_from_now(days.is_none() ? 365 : days, "days_valid");
  extensions = make_extensions(settings, kInCertificate, parties, request ? extensions_of(request) : Extensions());
}

Certificate CertificateDraft::sign(const Value& digest) const {
  if (not_after < not_before) Args::reject("not_after", "The certificate would expire before it is valid");
  Certificate certificate(X509_new(), X509_free);
  X509* const made = certificate.get();
  add_extensions(made, X509_add_ext, extensions);
  check(X509_set_version(made, X509_VERSION_3) &&
            X509_set_serialNumber(made, openssl_serial(serial.value_or(random_serial())).get()) &&
            X509_set_subject_name(made, openssl_name(subject).get()) &&
            X509_set_issuer_name(made, openssl_name(issuer).get()) &&
            X509_set1_notBefore(made, openssl_time(not_before).get()) &&
            X509_set1_notAfter(made, openssl_time(not_after).get()) &&
            X509_set_pubkey(made, parties.subject_key.get()) &&
            X509_sign(made, signing_key.get(), digest_for(signing_key, digest)) > 0,
        "sign the certificate");
  return certificate;
}

RequestDraft::RequestDraft(const Dict& settings)
    : key(load_private_key(settings, "private_key")),
      subject(subject_in(settings)),
      extensions(make_extensions(settings, kInRequest, {key})) {}

Request RequestDraft::sign(const Value& digest) const {
  Request request(X509_REQ_new(), X509_REQ_free);
  X509_REQ* const made = request.get();
  check(X509_REQ_set_version(made, X509_REQ_VERSION_1) &&
            X509_REQ_set_subject_name(made, openssl_name(subject).get()) && X509_REQ_set_pubkey(made, key.get()) &&
            (extensions.empty() || X509_REQ_add_extensions(made, openssl_extensions(extensions).get())) &&
            X509_REQ_sign(made, key.get(), digest_for(key, digest)) > 0,
        "sign the request");
  return request;
}

RevocationListDraft::RevocationListDraft(const Dict& settings)
    : signing_key(load_private_key(settings, "signing_private_key")) {
  if (!settings.get("signing_cert").truthy())
    Args::reject("signing_cert", "A CRL needs a signing_cert, to name its issuer");
  const Certificate authority = load_certificate(settings.at("signing_cert"), "signing_cert");
  require_pair(authority, signing_key);
  issuer = to_der(X509_get_subject_name(authority.get()));
  const Value days = settings.get("days_valid");
  next_update = days_from_now(days.is_none() ? 100 : days, "days_valid");
  for (const Value& item : listify(settings.get("revoked"))) {
    if (auto revocation = revocation_from(item, settings.get("include_expired").truthy()))
      revoked.push_back(std::move(*revocation));
  }
  extensions = make_extensions(extension_settings(settings.get("extensions"), kInList, "extensions"), kInList,
                               {nullptr, authority, signing_key});
}

RevocationList RevocationListDraft::sign(const Value& digest) const {
  RevocationList list(X509_CRL_new(), X509_CRL_free);
  X509_CRL* const made = list.get();
  const time_t now = std::time(nullptr);
  for (const Revocation& revocation : revoked) {
    X509_REVOKED* const entry = X509_REVOKED_new();
    check(X509_CRL_add0_revoked(made, entry) &&
              X509_REVOKED_set_serialNumber(entry, openssl_serial(revocation.serial).get()) &&
              X509_REVOKED_set_revocationDate(entry, openssl_time(revocation.date.value_or(now)).get()),
          "add a revoked certificate");
    add_extensions(entry, X509_REVOKED_add_ext, revocation.extensions);
  }
  add_extensions(made, X509_CRL_add_ext, extensions);
  check(X509_CRL_set_version(made, X509_CRL_VERSION_2) && X509_CRL_set_issuer_name(made, openssl_name(issuer).get()) &&
            X509_CRL_set1_lastUpdate(made, openssl_time(now).get()) &&
            X509_CRL_set1_nextUpdate(made, openssl_time(next_update).get()) &&
            X509_CRL_sign(made, signing_key.get(), digest_for(signing_key, digest)) > 0,
        "sign the revocation list");
  return list;
}

std::vector<Revocation> revocations_in(const RevocationList& list) {
  std::vector<Revocation> revocations;
  const STACK_OF(X509_REVOKED)* const entries = X509_CRL_get_REVOKED(list.get());
  for (int i = 0; i < sk_X509_REVOKED_num(entries); ++i) {
    const X509_REVOKED* const entry = sk_X509_REVOKED_value(entries, i);
    revocations.push_back({serial_text(X509_REVOKED_get0_serialNumber(entry)),
                           time_of(X509_REVOKED_get0_revocationDate(entry)),
                           read_extensions(X509_REVOKED_get0_extensions(entry))});
  }
  return revocations;
}

}  // namespace brine::x509
