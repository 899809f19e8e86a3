#include "modules/file/signature.h"

#include <algorithm>
#include <set>

#include "base/digest.h"
#include "host/files.h"
#include "host/process.h"
#include "host/url.h"
#include "modules/file/arguments.h"
#include "modules/file/fetch.h"
#include "modules/gpg/listing.h"
#include "value/order.h"

namespace brine::file {
namespace {

// The fingerprints of the primary keys behind the good signatures.
void add_gpg_signers(std::set<std::string>& found, const Strings& files, const Signers& signers) {
  // Batch mode keeps gpg from taking a lone file for the detached signature of its neighbour. It also stops at the
  // first bad signature, so it is used only where that can happen.
  Strings argv{"gpg", files.size() == 1 ? "--batch" : "--no-batch", "--no-tty", "--no-autostart", "--status-fd", "1"};
  if (signers.home) argv.insert(argv.end(), {"--homedir", *signers.home});
  if (signers.keyring) argv.insert(argv.end(), {"--no-default-keyring", "--keyring", *signers.keyring});
  argv.insert(argv.end(), {"--verify", "--"});
  argv.insert(argv.end(), files.begin(), files.end());
  const host::Finished done = host::run({.argv = argv});
  for (const gpg::Signature& signature : gpg::parse_signatures(done.out)) {
    if (signature.is_good()) found.insert(signature.fingerprint);
  }
}

// As Salt's asymmetric module signs: SHA-256 with ECDSA or RSA-PSS, or else EdDSA.
bool key_has_signed(const std::string& key, const std::string& signature, const std::string& path) {
  const host::TemporaryFile key_file;
  const host::TemporaryFile signature_file;
  const std::string key_text = host::try_read_file(key).value_or(key);
  const std::string signature_text = host::try_read_file(signature).value_or(signature);
  host::write_file(key_file.path(), base64_decode(key_text).value_or(key_text));
  host::write_file(signature_file.path(), base64_decode(signature_text).value_or(signature_text));
  const auto passes = [&](const Strings& scheme) {
    Strings argv{"openssl",
                 "pkeyutl",
                 "-verify",
                 "-rawin",
                 "-in",
                 path,
                 "-pubin",
                 "-inkey",
                 key_file.path(),
                 "-sigfile",
                 signature_file.path()};
    argv.insert(argv.end(), scheme.begin(), scheme.end());
    return host::run({.argv = argv}).status == 0;
  };
  return passes({"-digest", "sha256"}) || passes({"-digest", "sha256", "-pkeyopt", "rsa_padding_mode:pss"}) ||
         passes({});
}

std::set<std::string> find_signers(const std::string& path, const Strings& detached, const Signers& signers) {
  std::set<std::string> found;
  if (signers.backend == "gpg") {
    if (detached.empty()) add_gpg_signers(found, {path}, signers);
    for (const std::string& signature : detached) add_gpg_signers(found, {signature, path}, signers);
    return found;
  }
  for (const Strings* keys : {&signers.any, &signers.all}) {
    for (const std::string& key : *keys) {
      const auto is_by_key = [&](const std::string& signature) { return key_has_signed(key, signature, path); };
      if (std::any_of(detached.begin(), detached.end(), is_by_key)) found.insert(key);
    }
  }
  return found;
}

}  // namespace

Signers::Signers(const Args& args)
    : any(to_strings(args["signed_by_any"])),
      all(to_strings(args["signed_by_all"])),
      keyring(text_if_set(args, "keyring")),
      home(text_if_set(args, "gnupghome")),
      backend(args.text("sig_backend")) {}

void verify_signature(Context& context, const std::string& path, const Value& signature, const Signers& signers,
                      std::string_view saltenv, bool verify_ssl) {
  if (signers.backend != "gpg" && signers.backend != "asymmetric") {
    refuse("sig_backend", "Brine verifies signatures with gpg or asymmetric, not {}", signers.backend);
  }
  Strings files;
  for (const std::string& source : signature.is_true() ? Strings() : to_strings(signature)) {
    const std::optional<std::string> file = fetch(context, source, saltenv, {.verify_ssl = verify_ssl});
    if (!file && signers.backend == "gpg")
      fail(Fault::Command, "Detached signature file {} not found", redact_url(source));
    files.push_back(file.value_or(source));
  }
  const std::optional<std::string> why = gpg::objection(find_signers(path, files, signers), signers.any, signers.all);
  if (!why) return;
  files.push_back(path);
  for (const std::string& file : files) drop_download(context, file);
  fail(Fault::Command, "The file's signature could not be verified: {}", *why);
}

}  // namespace brine::file
