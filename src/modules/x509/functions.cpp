// The x509 execution module, which follows Salt's x509_v2.
#include <openssl/err.h>
#include <openssl/x509.h>

#include "base/digest.h"
#include "base/regex.h"
#include "func/registry.h"
#include "host/files.h"
#include "modules/x509/params.h"
#include "modules/x509/x509.h"

namespace brine::x509 {
namespace {

Value as_returned(const Args& args, const std::string& bytes) {
  if (args.flag("raw")) return Value::bytes(bytes);
  return args.text("encoding").ends_with("pem") ? bytes : base64_encode(bytes);
}

// A new file is for its owner alone.
std::string write_private(const std::string& path, std::string_view contents, std::string_view noun) {
  host::write_file(path, contents, {.mode = host::exists(path) ? std::nullopt : std::optional<mode_t>(0600)});
  return fmt::format("{} written to {}", noun, path);
}

Value deliver(const Args& args, const std::string& bytes, std::string_view noun) {
  if (!args.flag("path")) return as_returned(args, bytes);
  return write_private(args.text("path"), bytes, args["encoding"] == "pem" ? "PEM" : noun);
}

Value create_certificate(Context& context, const Args& args) {
  if (args.flag("path") && !args.flag("overwrite") && host::is_file(args.text("path"))) {
    return fmt::format("The file at {} exists and overwrite was set to false", args["path"]);
  }
  return deliver(args, issue_certificate(context, settings_from(args)), "Certificate");
}

Value create_crl(Context&, const Args& args) {
  const Dict settings = settings_from(args);
  return deliver(args, encode(RevocationListDraft(settings).sign(settings.get("digest")), settings), "CRL");
}

Value create_csr(Context&, const Args& args) {
  const Dict settings = settings_from(args);
  return deliver(args, encode(RequestDraft(settings).sign(settings.get("digest")), settings), "CSR");
}

Value create_private_key(Context&, const Args& args) {
  const Dict settings = settings_from(args);
  return deliver(args, encode(generate_key(settings), settings), "Private key");
}

Certificate certificate_in(const Args& args) { return load_certificate(args["certificate"], "certificate"); }

Value encode_certificate(Context&, const Args& args) {
  const Dict settings = args.keywords();
  if (args.flag("private_key") && args["encoding"] != "pkcs12") {
    Args::reject("private_key", "Embedding private keys is only supported for pkcs12 encoding");
  }
  const Key key = args.flag("private_key") ? load_private_key(settings, "private_key") : nullptr;
  return as_returned(args, encode(certificate_in(args), key, settings));
}

Key private_key_in(const Args& args) {
  return load_private_key(args["private_key"], args.optional_text("passphrase"), "private_key");
}

std::string hash_bytes(std::string_view algorithm, std::string_view bytes) {
  Digest hash(algorithm);
  hash.update(bytes);
  return hash.finish();
}

void describe_name(Dict& out, const std::string& role, const X509_NAME* name) {
  const std::string bytes = to_der(name), hash = hash_bytes("sha1", bytes).substr(0, 4);
  out.update({{role, name_fields(bytes)},
              {role + "_hash", pretty_hex(std::string(hash.rbegin(), hash.rend()))},
              {role + "_str", name_text(bytes)}});
}

std::string signature_name(int nid) {
  return nid == NID_ED25519 || nid == NID_ED448 ? ascii_lower(OBJ_nid2ln(nid)) : OBJ_nid2ln(nid);
}

Value describe_certificate(const Value& source) {
  const Certificate certificate = load_certificate(source, "certificate");
  const X509* const read = certificate.get();
  const Key key = public_key_of(certificate);
  Dict fingerprints;
  for (const std::string_view hash : {"sha1", "sha256", "md5"})
    fingerprints.set(hash, pretty_hex(hash_bytes(hash, to_der(certificate))));
  Dict described = {{"version", X509_get_version(read) + 1},
                    {"key_size", key_size(key)},
                    {"key_type", key_type(key)},
                    {"serial_number", serial_text(X509_get0_serialNumber(read))},
                    {"fingerprints", fingerprints}};
  describe_name(described, "subject", X509_get_subject_name(read));
  describe_name(described, "issuer", X509_get_issuer_name(read));
  described.update({{"not_before", time_text(time_of(X509_get0_notBefore(read)))},
                    {"not_after", time_text(time_of(X509_get0_notAfter(read)))},
                    {"public_key", to_pem("PUBLIC KEY", public_der(key))},
                    {"extensions", describe(read_extensions(X509_get0_extensions(read)))},
                    {"signature_algorithm", signature_name(X509_get_signature_nid(read))}});
  return described;
}

Value read_csr(Context&, const Args& args) {
  const Request request = load_request(args["csr"]);
  const Key key = public_key_of(request);
  Dict described = {{"key_size", key_size(key)}, {"key_type", key_type(key)}};
  describe_name(described, "subject", X509_REQ_get_subject_name(request.get()));
  described.update(
      {{"public_key_hash", pretty_hex(key_identifier(key))}, {"extensions", describe(extensions_of(request))}});
  return described;
}

Value read_crl(Context&, const Args& args) {
  const RevocationList list = load_revocation_list(args["crl"]);
  Dict revoked;
  for (const Revocation& entry : revocations_in(list)) {
    revoked.set(replace_all(entry.serial, ":", ""),
                Dict{{"revocation_date", time_text(*entry.date)}, {"extensions", describe(entry.extensions)}});
  }
  const ASN1_TIME* const next = X509_CRL_get0_nextUpdate(list.get());
  return Dict{{"issuer", name_fields(to_der(X509_CRL_get_issuer(list.get())))},
              {"last_update", time_text(time_of(X509_CRL_get0_lastUpdate(list.get())))},
              {"next_update", next ? Value(time_text(time_of(next))) : Value()},
              {"revoked_certificates", revoked},
              {"extensions", describe(read_extensions(X509_CRL_get0_extensions(list.get())))},
              {"signature_algorithm", signature_name(X509_CRL_get_signature_nid(list.get()))}};
}

// The first block of the type, with its lines put right, as when it has been through YAML on one line.
std::optional<std::string> find_pem_entry(const std::string& bytes, const std::string& type) {
  const std::string text = replace_all(bytes, "\\n", "\n");
  const Regex block(
      fmt::format(
          R"(-----BEGIN (?P<type>{})-----\s*(Proc-Type: 4,ENCRYPTED)?\s*(DEK-Info: [\w-]+,[0-9A-F]+)?([^-]+)-----END (?P=type)-----)",
          type),
      0, Regex::Subject::Bytes);
  const std::optional<Regex::Match> match = block.search(text);
  // The type may have groups of its own, so the others are counted from the end.
  const size_t last = match ? match->groups.size() - 1 : 0;
  const std::optional<std::string> der = match ? base64_decode(match->group(last)) : std::nullopt;
  if (!der) return std::nullopt;
  std::string entry = to_pem(match->group(1), *der);
  if (match->groups[last - 1])
    entry.insert(entry.find('\n') + 1, fmt::format("{}\n{}\n\n", match->group(last - 2), match->group(last - 1)));
  return entry;
}

// The text is not repeated in the error, as it may be a private key.
std::string pem_entry(const Value& source, const std::optional<std::string>& type) {
  if (std::optional<std::string> entry = find_pem_entry(bytes_from(source), type.value_or("[0-9A-Z ]+"))) return *entry;
  Args::reject("text", type ? "PEM does not contain a single entry of type " + *type : "PEM text not valid");
}

Value write_pem(Context&, const Args& args) {
  const std::string path = args.text("path");
  std::string text = pem_entry(args["text"], args.optional_text("pem_type"));
  if (args["pem_type"] == "CERTIFICATE" && !args.flag("overwrite") && host::is_file(path)) {
    const std::string old = host::read_file(path);
    text = find_pem_entry(old, "[A-Z ]*PRIVATE KEY").value_or("") + text +
           find_pem_entry(old, "DH PARAMETERS").value_or("");
  }
  return write_private(path, text, "PEM");
}

// Files that hold something else are left out.
Value read_each_file(const Args& args, Value (*read)(const Value&)) {
  Dict found;
  for (const std::string& path : host::glob(args.text("glob_path"))) {
    try {
      if (host::is_file(path)) found.set(path, read(path));
    } catch (const Error& error) {
      if (error.fault() != Fault::Invocation) throw;
    }
  }
  return found;
}

bool expires_within(const Certificate& certificate, const Value& days) {
  return time_of(X509_get0_notAfter(certificate.get())) <= days_from_now(days, "days");
}

Value report_expiry(const Args& args, Dict report, std::string_view key, const Value& days) {
  const Certificate certificate = certificate_in(args);
  if (args["certificate"].is_str() && host::is_file(args.text("certificate"))) report.set("path", args["certificate"]);
  const Dict subject = name_fields(to_der(X509_get_subject_name(certificate.get())));
  if (subject.contains("CN")) report.set("cn", subject.at("CN"));
  report.set(key, expires_within(certificate, days));
  return report;
}

Value is_verified(int status) {
  ERR_clear_error();
  return status == 1;
}

Value verify_signature(Context&, const Args& args) {
  const std::string_view signer = args.flag("signing_pub_key") ? "signing_pub_key" : "certificate";
  const Key key = load_public_key(args[signer], signer, args.optional_text("signing_pub_key_passphrase"));
  return is_verified(X509_verify(certificate_in(args).get(), key.get()));
}

constexpr Param kPath{"path=None", "A file to write it to, rather than return it. A new one is for its owner alone."};
constexpr Param kRaw{"raw=False", "Return bytes, rather than PEM or base64."};
constexpr Param kCertificate{"certificate", "A path, PEM, base64 or hexadecimal."};
constexpr Param kCrl{"crl", kCertificate.doc};
constexpr Param kRequest{"csr", kCertificate.doc};
constexpr Param kPemText{"text", "PEM, or a file that holds it."};
constexpr Param kPemType{"pem_type=None", "The kind of block, such as CERTIFICATE."};
constexpr Param kGlob{"glob_path", "A pattern for the files."};

constexpr FunctionDef kFunctions[] = {
    {"x509.create_private_key",
     "Make a key.",
     {kAlgo, kKeysize, kPassphrase, kKeyEncoding, kCompat, kPath, kRaw, kOnlyThoseBelow, kBits, kCipher, kVerbose,
      kText},
     create_private_key},
    {"x509.create_csr",
     "Make a request for a certificate.",
     {kOwnKey, kPrivatePassphrase, kDigest, kEncoding, kPath, kRaw, kNamesAndExtensions, kSubject, kAlgorithm, kText,
      kVersion},
     create_csr},
    {"x509.create_certificate",
     "Make a certificate, or have another minion sign one.",
     {kCaServer,
      kSigningPolicy,
      kCertificateEncoding,
      kAppendCerts,
      kBundlePassphrase,
      kCompat,
      kFriendlyName,
      kPath,
      {"overwrite=True", "Replace a file at `path`."},
      kRaw,
      kNamesAndExtensions,
      kDigest,
      kSigningKey,
      kSigningPassphrase,
      kSigningCert,
      kPublicKey,
      kPrivateKey,
      kPrivatePassphrase,
      kCsr,
      kSubject,
      kSerial,
      kNotBefore,
      kNotAfter,
      kDaysValid,
      kCopypath,
      kPrependCn,
      kAlgorithm,
      kText,
      kVersion,
      kSerialBits},
     create_certificate},
    {"x509.create_crl",
     "Make a certificate revocation list.",
     {kListKey, kRevoked, kSigningCert, kSigningPassphrase, kIncludeExpired, kDaysValid, kDigest, kEncoding,
      kListExtensions, kPath, kRaw, kOnlyThoseBelow, kText},
     create_crl},
    {"x509.encode_private_key",
     "A key in another encoding, or with another passphrase.",
     {kOwnKey, kKeyEncoding, {"passphrase=None", "The new passphrase."}, kPrivatePassphrase, kCompat, kRaw},
     [](Context&, const Args& args) {
       return as_returned(args, encode(load_private_key(args.keywords(), "private_key"), args.keywords()));
     }},
    {"x509.encode_csr",
     "A request in another encoding.",
     {kRequest, kEncoding, kRaw},
     [](Context&, const Args& args) { return as_returned(args, encode(load_request(args["csr"]), args.keywords())); }},
    {"x509.encode_certificate",
     "A certificate in another encoding.",
     {kCertificate,
      kCertificateEncoding,
      kAppendCerts,
      {"private_key=None", "The key to put beside it in PKCS #12."},
      kPrivatePassphrase,
      kBundlePassphrase,
      kCompat,
      kFriendlyName,
      kRaw},
     encode_certificate},
    {"x509.encode_crl",
     "A revocation list in another encoding.",
     {kCrl, kEncoding, kRaw},
     [](Context&, const Args& args) {
       return as_returned(args, encode(load_revocation_list(args["crl"]), args.keywords()));
     }},
    {"x509.read_certificate",
     "What a certificate says.",
     {kCertificate},
     [](Context&, const Args& args) { return describe_certificate(args["certificate"]); }},
    {"x509.read_certificates",
     "The same for each file that holds one.",
     {kGlob},
     [](Context&, const Args& args) { return read_each_file(args, describe_certificate); }},
    {"x509.read_csr", "What a request says.", {kRequest}, read_csr},
    {"x509.read_crl", "What a revocation list says.", {kCrl}, read_crl},
    {"x509.get_pem_entry",
     "The first PEM block, with its lines put right.",
     {kPemText, kPemType},
     [](Context&, const Args& args) { return Value(pem_entry(args["text"], args.optional_text("pem_type"))); }},
    {"x509.get_pem_entries",
     "The same for each file that holds one.",
     {kGlob},
     [](Context&, const Args& args) {
       return read_each_file(args, [](const Value& path) { return Value(pem_entry(path, {})); });
     }},
    {"x509.write_pem",
     "Write a PEM block to a file.",
     {kPemText,
      {"path", "The file."},
      {"overwrite=True", "Without this, a certificate keeps the key and DH parameters that are in the file."},
      kPemType},
     write_pem},
    {"x509.get_private_key_size",
     "A key's bits, or None for Ed25519 and Ed448.",
     {kOwnKey, kPassphrase},
     [](Context&, const Args& args) { return key_size(private_key_in(args)); }},
    {"x509.get_public_key",
     "A public key, in PEM.",
     {{"key", "A key, certificate or request."}, kPassphrase, {"asObj=None", kText.doc, Support::NoEffect}},
     [](Context&, const Args& args) {
       return Value(
           to_pem("PUBLIC KEY", public_der(load_public_key(args["key"], "key", args.optional_text("passphrase")))));
     }},
    {"x509.expires",
     "Whether a certificate will have expired.",
     {kCertificate, {"days=0", "In this many days."}},
     [](Context&, const Args& args) { return Value(expires_within(certificate_in(args), args["days"])); }},
    {"x509.expired",
     "A certificate's path and common name, and whether it has `expired`.",
     {kCertificate},
     [](Context&, const Args& args) { return report_expiry(args, {}, "expired", 0); }},
    {"x509.will_expire",
     "A certificate's path and common name, and whether it `will_expire`.",
     {kCertificate, {"days", "Within this many days."}},
     [](Context&, const Args& args) {
       return report_expiry(args, {{"check_days", args["days"]}}, "will_expire", args["days"]);
     }},
    {"x509.verify_signature",
     "Whether a key signed a certificate. Its dates and chain are not checked.",
     {kCertificate,
      {"signing_pub_key=None", "The key, or anything that holds it. By default, the certificate's own."},
      {"signing_pub_key_passphrase=None", kPassphrase.doc}},
     verify_signature},
    {"x509.verify_crl",
     "Whether an authority signed a revocation list.",
     {kCrl, {"cert", "Its certificate."}},
     [](Context&, const Args& args) {
       return is_verified(
           X509_CRL_verify(load_revocation_list(args["crl"]).get(), load_public_key(args["cert"], "cert").get()));
     }},
    {"x509.verify_private_key",
     "Whether two keys are a pair.",
     {kOwnKey, {"public_key", "The public key, or anything that holds it."}, kPassphrase},
     [](Context&, const Args& args) {
       return Value(is_same_key(private_key_in(args), load_public_key(args["public_key"], "public_key")));
     }},
};

}  // namespace

void add_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::x509
