// Reading and writing keys, certificates, requests and revocation lists in PEM, DER, PKCS #7 and PKCS #12.
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <algorithm>

#include "base/digest.h"
#include "base/regex.h"
#include "host/files.h"
#include "modules/x509/x509.h"
#include "net/keys.h"
#include "value/order.h"

namespace brine::x509 {
namespace {

constexpr int kKeyRounds = 20000, kCompatibleRounds = 50000;

bool is_pem(std::string_view bytes) { return contains(bytes, "-----BEGIN"); }

// Each block that has such a label, whole or as DER.
std::vector<Regex::Match> pem_blocks(std::string_view text, std::string_view label) {
  std::vector<Regex::Match> blocks;
  Regex(fmt::format("-----BEGIN {0}-----(.*?)-----END {0}-----", label), Regex::kDotAll, Regex::Subject::Bytes)
      .for_each(text, [&](const Regex::Match& match) {
        blocks.push_back(match);
        return true;
      });
  return blocks;
}

std::string der_in(const Regex::Match& block) { return base64_decode(block.group(1)).value_or(""); }

// The bytes themselves, or else those of their first block with the label.
std::string unarmoured(const std::string& bytes, std::string_view label) {
  if (!is_pem(bytes)) return bytes;
  const std::vector<Regex::Match> blocks = pem_blocks(bytes, label);
  return blocks.empty() ? "" : der_in(blocks[0]);
}

template <typename T>
std::shared_ptr<T> owned(T* object, void (*release)(T*)) {
  if (object) return {object, release};
  ERR_clear_error();
  return nullptr;
}

template <typename T>
std::shared_ptr<T> from_der(std::string_view bytes, T* (*read)(T**, const unsigned char**, long), void (*release)(T*)) {
  const unsigned char* at = unsigned_bytes(bytes);
  return owned(read(nullptr, &at, std::ssize(bytes)), release);
}

template <typename T>
std::string written(const T* object, int (*write)(const T*, unsigned char**)) {
  unsigned char* bytes = nullptr;
  const int size = write(object, &bytes);
  check(size > 0, "write DER");
  std::string result(reinterpret_cast<char*>(bytes), size);
  OPENSSL_clear_free(bytes, size);
  return result;
}

template <typename Handle>
Found<Handle> found_as(Handle object, std::string encoding) {
  const Trouble trouble = object ? Trouble::None : Trouble::Unreadable;
  return {std::move(object), std::move(encoding), trouble};
}

template <typename Handle>
Handle required(const Found<Handle>& found, std::string_view noun, std::string_view parameter) {
  switch (found.trouble) {
    case Trouble::None: return found.object;
    case Trouble::WrongPassphrase: Args::reject(parameter, "Bad decrypt - is the password correct?");
    case Trouble::MissingPassphrase: Args::reject(parameter, "Private key is encrypted. Please provide a password.");
    case Trouble::NeedlessPassphrase:
      Args::reject(parameter, "Private key is unencrypted. Please remove the password.");
    case Trouble::Unreadable: break;
  }
  Args::reject(parameter, found.encoding.ends_with("pem")
                              ? fmt::format("Could not load PEM-encoded {}.", noun)
                              : fmt::format("Could not deserialize binary data as a {}.", noun));
}

// Blames the parameter for a source that cannot be read at all.
Value readable(const Value& source, std::string_view parameter) {
  try {
    return Value::bytes(bytes_from(source));
  } catch (Error& error) {
    error.blame(parameter);
    throw;
  }
}

std::vector<Certificate> certificates_in(const STACK_OF(X509) * stack) {
  std::vector<Certificate> certificates;
  for (int i = 0; i < sk_X509_num(stack); ++i) {
    X509_up_ref(sk_X509_value(stack, i));
    certificates.emplace_back(sk_X509_value(stack, i), X509_free);
  }
  return certificates;
}

// PKCS #7 holds a set, which some programs sort. Its subject is the one that has issued none of the others.
void put_subject_first(std::vector<Certificate>& chain) {
  const auto subject = std::ranges::find_if(chain, [&](const Certificate& one) {
    return std::ranges::none_of(chain, [&](const Certificate& other) {
      return other != one && X509_NAME_cmp(X509_get_issuer_name(other.get()), X509_get_subject_name(one.get())) == 0;
    });
  });
  if (subject != chain.end()) std::rotate(chain.begin(), subject, subject + 1);
}

struct Bundle {
  Key key;
  std::vector<Certificate> certificates;
  Trouble trouble = Trouble::None;
};

// Nullopt if the bytes are not PKCS #12.
std::optional<Bundle> open_bundle(std::string_view bytes, const Passphrase& passphrase) {
  const auto bundle = from_der(bytes, d2i_PKCS12, PKCS12_free);
  if (!bundle) return std::nullopt;
  EVP_PKEY* key = nullptr;
  X509* own = nullptr;
  STACK_OF(X509)* others = nullptr;
  const auto opens_with = [&](const char* secret) { return PKCS12_parse(bundle.get(), secret, &key, &own, &others); };
  Bundle opened;
  if (!opens_with(passphrase ? passphrase->c_str() : nullptr)) {
    opened.trouble = !passphrase           ? Trouble::MissingPassphrase
                     : opens_with(nullptr) ? Trouble::NeedlessPassphrase
                                           : Trouble::WrongPassphrase;
  }
  opened.key = owned(key, EVP_PKEY_free);
  opened.certificates = certificates_in(others);
  sk_X509_pop_free(others, X509_free);
  if (own) opened.certificates.emplace(opened.certificates.begin(), own, X509_free);
  return opened;
}

Key decrypt_key(const std::string& bytes, const Passphrase& passphrase) {
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(bytes.data(), std::ssize(bytes)), BIO_free);
  // Given none at all, OpenSSL would ask at the terminal.
  std::string secret = passphrase.value_or("");
  return owned(PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, secret.data()), EVP_PKEY_free);
}

std::string encoding_in(const Dict& settings, const Views& valid) {
  std::string encoding = str(settings.get("encoding", "pem"));
  if (std::ranges::count(valid, encoding) == 0) {
    Args::reject("encoding", fmt::format("Invalid value '{}' for encoding. Valid: {}", encoding, join(valid, ", ")));
  }
  return encoding;
}

std::string make_bundle(const Key& key, const Certificate& certificate, const std::vector<Certificate>& chain,
                        const Passphrase& passphrase, const Dict& settings) {
  const std::shared_ptr<STACK_OF(X509)> others(sk_X509_new_null(), [](STACK_OF(X509) * stack) { sk_X509_free(stack); });
  for (const Certificate& other : chain) sk_X509_push(others.get(), other.get());
  const bool is_compatible = settings.get("pkcs12_encryption_compat").truthy();
  const int cipher = !passphrase ? -1 : is_compatible ? NID_pbe_WithSHA1And3_Key_TripleDES_CBC : NID_aes_256_cbc;
  const char* const secret = passphrase ? passphrase->c_str() : "";
  const Passphrase name = passphrase_in(settings, "pkcs12_friendlyname");
  const std::shared_ptr<PKCS12> bundle(
      PKCS12_create(secret, name ? name->c_str() : nullptr, key.get(), certificate.get(), others.get(), cipher, cipher,
                    is_compatible ? kCompatibleRounds : kKeyRounds, -1, 0),
      PKCS12_free);
  check(bundle && PKCS12_set_mac(bundle.get(), secret, -1, nullptr, 0, PKCS12_DEFAULT_ITER,
                                 is_compatible ? EVP_sha1() : EVP_sha256()),
        "write PKCS #12");
  return written(bundle.get(), i2d_PKCS12);
}

std::string make_pkcs7(const std::vector<Certificate>& certificates) {
  const std::shared_ptr<PKCS7> message(PKCS7_new(), PKCS7_free);
  check(PKCS7_set_type(message.get(), NID_pkcs7_signed) && PKCS7_content_new(message.get(), NID_pkcs7_data) &&
            PKCS7_set_detached(message.get(), 1),
        "write PKCS #7");
  for (const Certificate& certificate : certificates) PKCS7_add_certificate(message.get(), certificate.get());
  return written(message.get(), i2d_PKCS7);
}

}  // namespace

Passphrase passphrase_in(const Dict& settings, std::string_view key) {
  return settings.get(key).is_none() ? std::nullopt : Passphrase(str(settings.at(key)));
}

void check(bool succeeded, std::string_view what) {
  if (!succeeded) fail(Fault::Invocation, "Cannot {}: {}", what, net::openssl_reason());
}

std::string pretty_hex(std::string_view bytes) {
  Strings pairs;
  for (const unsigned char byte : bytes) pairs.push_back(fmt::format("{:02X}", byte));
  return join(pairs, ":");
}

std::optional<std::string> parse_hex(std::string_view text) {
  const std::string digits = replace_all(text, ":", "");
  if (!Regex("(?:[0-9a-fA-F]{2})+").full_match(digits)) return std::nullopt;
  std::string bytes;
  for (size_t at = 0; at < digits.size(); at += 2) bytes += static_cast<char>(*parse_int(digits.substr(at, 2), 16));
  return bytes;
}

std::string bytes_from(const Value& source) {
  if (source.is_bytes()) return std::string(source.as_str());
  std::string text = str(source);
  if (is_pem(text)) return text;
  if (host::is_file(text)) return host::read_file(text);
  // No DER starts with the byte that a slash stands for in base64.
  if (text.starts_with('/')) fail(Fault::Invocation, "Could not load provided source. There is no file {}", text);
  std::optional<std::string> bytes = text.starts_with("b64:") ? base64_decode(text.substr(4)) : parse_hex(text);
  if (!bytes) bytes = base64_decode(text);
  if (bytes && source.is_str()) return *bytes;
  fail(Fault::Invocation,
       "Could not load provided source. You need to pass an existing file, (PEM|hex|base64)-encoded string or raw "
       "bytes.");
}

std::string to_pem(std::string_view label, std::string_view der) {
  constexpr size_t kBytesInLine = 48;
  std::string text = fmt::format("-----BEGIN {}-----\n", label);
  for (size_t at = 0; at < der.size(); at += kBytesInLine) text += base64_encode(der.substr(at, kBytesInLine)) + "\n";
  return text + fmt::format("-----END {}-----\n", label);
}

Found<Key> find_private_key(const Value& source, const Passphrase& passphrase) {
  const std::string bytes = bytes_from(source);
  const std::string encoding = is_pem(bytes) ? "pem" : "der";
  std::string block;
  if (is_pem(bytes)) {
    const std::vector<Regex::Match> blocks = pem_blocks(bytes, "[A-Z ]*PRIVATE KEY");
    if (!blocks.empty()) block = blocks[0].group(0);
  } else if (const std::optional<Bundle> bundle = open_bundle(bytes, passphrase)) {
    return {bundle->key, "pkcs12",
            bundle->key || bundle->trouble != Trouble::None ? bundle->trouble : Trouble::Unreadable};
  } else if (from_der(bytes, d2i_X509_SIG, X509_SIG_free)) {
    block = to_pem("ENCRYPTED PRIVATE KEY", bytes);
  }
  if (contains(block, "ENCRYPTED")) {
    const Key key = passphrase ? decrypt_key(block, passphrase) : nullptr;
    return {key, encoding, key ? Trouble::None : passphrase ? Trouble::WrongPassphrase : Trouble::MissingPassphrase};
  }
  Found<Key> found =
      found_as(is_pem(bytes) ? decrypt_key(block, {}) : from_der(bytes, d2i_AutoPrivateKey, EVP_PKEY_free), encoding);
  if (found.object && passphrase) found.trouble = Trouble::NeedlessPassphrase;
  return found;
}

Found<Certificate> find_certificate(const Value& source, const Passphrase& passphrase) {
  const std::string bytes = bytes_from(source);
  Found<Certificate> found{.encoding = is_pem(bytes) ? "pem" : "der"};
  if (const auto message = from_der(unarmoured(bytes, "PKCS7"), d2i_PKCS7, PKCS7_free)) {
    found.encoding = "pkcs7_" + found.encoding;
    if (PKCS7_type_is_signed(message) && message->d.sign) found.chain = certificates_in(message->d.sign->cert);
    put_subject_first(found.chain);
  } else if (is_pem(bytes)) {
    for (const Regex::Match& block : pem_blocks(bytes, "CERTIFICATE"))
      found.chain.push_back(from_der(der_in(block), d2i_X509, X509_free));
  } else if (std::optional<Bundle> bundle = open_bundle(bytes, passphrase)) {
    if (bundle->trouble != Trouble::None) return {nullptr, "pkcs12", Trouble::WrongPassphrase};
    found = {.encoding = "pkcs12", .chain = std::move(bundle->certificates)};
  } else {
    found.chain = {from_der(bytes, d2i_X509, X509_free)};
  }
  if (found.chain.empty() || !found.chain[0]) return {nullptr, found.encoding, Trouble::Unreadable};
  found.object = found.chain[0];
  found.chain.erase(found.chain.begin());
  std::erase(found.chain, nullptr);
  if (const unsigned char* name = X509_alias_get0(found.object.get(), nullptr)) {
    found.friendly_name = reinterpret_cast<const char*>(name);
  }
  return found;
}

Found<Request> find_request(const Value& source) {
  const std::string bytes = bytes_from(source);
  return found_as(from_der(unarmoured(bytes, "(?:NEW )?CERTIFICATE REQUEST"), d2i_X509_REQ, X509_REQ_free),
                  is_pem(bytes) ? "pem" : "der");
}

Found<RevocationList> find_revocation_list(const Value& source) {
  const std::string bytes = bytes_from(source);
  return found_as(from_der(unarmoured(bytes, "X509 CRL"), d2i_X509_CRL, X509_CRL_free), is_pem(bytes) ? "pem" : "der");
}

Key load_private_key(const Value& source, const Passphrase& passphrase, std::string_view parameter) {
  return required(find_private_key(readable(source, parameter), passphrase), "private key", parameter);
}

Key load_private_key(const Dict& settings, std::string_view parameter) {
  return load_private_key(settings.get(parameter), passphrase_in(settings, fmt::format("{}_passphrase", parameter)),
                          parameter);
}

Key load_public_key(const Value& source, std::string_view parameter, const Passphrase& passphrase) {
  const Value bytes = readable(source, parameter);
  const std::string raw(bytes.as_str());
  if (Key key = from_der(unarmoured(raw, "PUBLIC KEY"), d2i_PUBKEY, EVP_PKEY_free)) return key;
  if (const auto found = find_certificate(bytes, passphrase); found.object) return public_key_of(found.object);
  if (const auto found = find_request(bytes); found.object) return public_key_of(found.object);
  const Found<Key> found = find_private_key(bytes, passphrase);
  if (found.trouble != Trouble::Unreadable) return required(found, "private key", parameter);
  Args::reject(parameter, "Could not load key as certificate, public key, private key or CSR");
}

Certificate load_certificate(const Value& source, std::string_view parameter) {
  return required(find_certificate(readable(source, parameter)), "certificate", parameter);
}

std::vector<Certificate> load_chain(const Value& append_certs) {
  std::vector<Certificate> chain;
  for (const Value& source : listify(append_certs)) chain.push_back(load_certificate(source, "append_certs"));
  return chain;
}

Request load_request(const Value& source) {
  return required(find_request(readable(source, "csr")), "certificate signing request", "csr");
}

RevocationList load_revocation_list(const Value& source) {
  return required(find_revocation_list(readable(source, "crl")), "certificate revocation list", "crl");
}

std::string to_der(const Certificate& certificate) { return written(certificate.get(), i2d_X509); }
std::string to_der(const Request& request) { return written(request.get(), i2d_X509_REQ); }
std::string to_der(const RevocationList& list) { return written(list.get(), i2d_X509_CRL); }
std::string to_der(const X509_NAME* name) { return written(name, i2d_X509_NAME); }
std::string public_der(const Key& key) { return written(key.get(), i2d_PUBKEY); }

Key public_key_of(const Certificate& certificate) {
  Key key(X509_get_pubkey(certificate.get()), EVP_PKEY_free);
  check(key != nullptr, "read the certificate's key");
  return key;
}

Key public_key_of(const Request& request) {
  Key key(X509_REQ_get_pubkey(request.get()), EVP_PKEY_free);
  check(key != nullptr, "read the request's key");
  return key;
}

std::string encode(const Certificate& certificate, const Key& private_key, const Dict& settings) {
  const std::string encoding = encoding_in(settings, {"der", "pem", "pkcs7_der", "pkcs7_pem", "pkcs12"});
  std::vector<Certificate> chain = load_chain(settings.get("append_certs"));
  if (encoding == "der") {
    if (!chain.empty()) Args::reject("append_certs", "Cannot encode a certificate chain in DER");
    return to_der(certificate);
  }
  if (encoding == "pkcs12") {
    if (!private_key)
      Args::reject("encoding", "Creating a PKCS12-encoded certificate without embedded private key is unsupported");
    // A copy, as one that was read from a bundle would keep its old name.
    return make_bundle(private_key, from_der(to_der(certificate), d2i_X509, X509_free), chain,
                       passphrase_in(settings, "pkcs12_passphrase"), settings);
  }
  chain.insert(chain.begin(), certificate);
  if (encoding != "pem") return encoding == "pkcs7_der" ? make_pkcs7(chain) : to_pem("PKCS7", make_pkcs7(chain));
  Strings blocks;
  for (const Certificate& each : chain) blocks.push_back(to_pem("CERTIFICATE", to_der(each)));
  return join(blocks, "\n");
}

std::string encode(const Key& private_key, const Dict& settings) {
  const std::string encoding = encoding_in(settings, {"der", "pem", "pkcs12"});
  const Passphrase passphrase = passphrase_in(settings, "passphrase");
  if (passphrase == "") Args::reject("passphrase", "A passphrase cannot be empty");
  if (encoding == "pkcs12") return make_bundle(private_key, nullptr, {}, passphrase, settings);
  const std::shared_ptr<PKCS8_PRIV_KEY_INFO> plain(EVP_PKEY2PKCS8(private_key.get()), PKCS8_PRIV_KEY_INFO_free);
  check(plain != nullptr, "write the key");
  std::string der = written(plain.get(), i2d_PKCS8_PRIV_KEY_INFO);
  if (passphrase) {
    const std::shared_ptr<X509_SIG> sealed(PKCS8_encrypt(-1, EVP_aes_256_cbc(), passphrase->data(),
                                                         std::ssize(*passphrase), nullptr, 16, kKeyRounds, plain.get()),
                                           X509_SIG_free);
    check(sealed != nullptr, "encrypt the key");
    der = written(sealed.get(), i2d_X509_SIG);
  }
  return encoding == "der" ? der : to_pem(passphrase ? "ENCRYPTED PRIVATE KEY" : "PRIVATE KEY", der);
}

std::string encode(const Request& request, const Dict& settings) {
  return encoding_in(settings, {"der", "pem"}) == "der" ? to_der(request)
                                                        : to_pem("CERTIFICATE REQUEST", to_der(request));
}

std::string encode(const RevocationList& list, const Dict& settings) {
  return encoding_in(settings, {"der", "pem"}) == "der" ? to_der(list) : to_pem("X509 CRL", to_der(list));
}

}  // namespace brine::x509
