// The x509 states, which follow Salt's x509_v2. Each decides on a file's contents, and leaves the file to file.managed.
#include "modules/x509/x509.h"

#include <openssl/err.h>
#include <openssl/x509.h>

#include <algorithm>

#include "host/files.h"
#include "modules/arguments.h"
#include "modules/x509/params.h"
#include "states/one_call.h"

namespace brine::x509 {
namespace {

constexpr std::string_view kAsForFile = "As for `file.managed`.";
constexpr std::string_view kForWindows = "For Windows.";
constexpr Param kFileParams[] = {{"user=None", kAsForFile},
                                 {"group=None", kAsForFile},
                                 {"mode=None", "As for `file.managed`. For a private key, the default is 0400."},
                                 {"attrs=None", kAsForFile},
                                 {"makedirs=False", kAsForFile},
                                 {"dir_mode=None", kAsForFile},
                                 {"backup=''", kAsForFile},
                                 {"create=True", kAsForFile},
                                 {"follow_symlinks=True", kAsForFile},
                                 {"check_cmd=None", kAsForFile},
                                 {"tmp_dir=None", kAsForFile},
                                 {"tmp_ext=''", kAsForFile},
                                 {"selinux=None", kAsForFile},
                                 {"file_encoding=None", "The `encoding` of `file.managed`."},
                                 {"encoding_errors='strict'", kAsForFile},
                                 {"win_owner=None", kForWindows, Support::NoEffect},
                                 {"win_perms=None", kForWindows, Support::NoEffect},
                                 {"win_deny_perms=None", kForWindows, Support::NoEffect},
                                 {"win_inheritance=True", kForWindows, Support::NoEffect},
                                 {"win_perms_reset=False", kForWindows, Support::NoEffect}};

class ManagedFile {
 public:
  ManagedFile(Context& context, const Args& args, const Value& default_mode = {})
      : context_(context), name_(args.text("name")), arguments_(given_keywords(args, kFileParams)) {
    arguments_.update({{"name", name_}, {"show_changes", false}, {"encoding", args["file_encoding"]}});
    arguments_.erase("file_encoding");
    if (!args.flag("mode")) arguments_.set("mode", default_mode);
  }

  // Without contents, only the owner and permissions are managed.
  Outcome resolve(Outcome (Plan::*how)() const, const std::optional<std::string>& contents = {}) const {
    Dict all = arguments_;
    all.set("replace", contents.has_value());
    if (contents) all.set("contents", Value::bytes(*contents));
    const Registered<StateDef>& state = *context_.registry.state(context_, "file.managed");
    const Args args = state.signature().bind_by_name(all);
    try {
      return (state.def.plan(context_, args).*how)();
    } catch (const Error& error) {
      return failed("{}", error.message()).blame(error.argument());
    }
  }

  // The file's result is reported as a state of its own.
  Outcome beside(Outcome own, const Outcome& file) const {
    const Dict low = {
        {"name", name_}, {"state", "file"}, {"__id__", context_.state->low().get("__id__")}, {"fun", "managed"}};
    own.extra.set(
        "sub_state_run",
        List{Dict{{"result", file.result}, {"comment", file.comment}, {"changes", file.changes}, {"low", low}}});
    if (own.result == false) own.argument = file.argument;
    return own;
  }

 private:
  Context& context_;
  std::string name_;
  Dict arguments_;
};

struct Verdict {
  Dict changes;
  bool is_renewal = false;
  std::function<std::string()> contents;

  void note(bool differs, std::string_view key, const Value& value) {
    if (differs) changes.set(key, value);
  }
  bool only_concerns(const Views& keys) const {
    return std::ranges::all_of(
        changes, [&](const Dict::Entry& change) { return std::ranges::count(keys, change.key.as_str()) > 0; });
  }
};

// `judge` gets the path of the file, or None if there is none.
using Judge = Verdict (*)(Context&, const Dict& settings, const Value& existing);

Plan plan_contents(Context& context, const Args& args, std::string_view noun, Judge judge,
                   const Value& default_mode = {}) {
  const std::string name = args.text("name");
  const ManagedFile file(context, args, default_mode);
  const Outcome probe = file.resolve(&Plan::preview);
  if (probe.result == false)
    return file.beside(failed("Problem while testing file.managed changes, see its output"), probe);
  const Outcome correct = ok("The {} is in the correct state", noun);
  if (!args.flag("create") && !host::is_file(name)) return file.beside(correct, probe);

  const bool replaces_link = host::is_symlink(name) && !args.flag("follow_symlinks");
  const bool exists = host::is_file(name) && !replaces_link;
  Verdict verdict = judge(context, settings_from(args), exists ? Value(name) : Value());
  verdict.note(!exists, "created", name);
  verdict.note(replaces_link, "replaced", name);
  if (verdict.changes.empty() && probe.result == true) return file.beside(correct, probe);

  const bool changes = !verdict.changes.empty();
  const std::string_view done = verdict.is_renewal ? "recreated" : "created";
  const Outcome preview =
      changes ? would("The {} would have been {}", noun, done).with_changes(verdict.changes) : correct;
  const Outcome success = changes ? ok("The {} has been {}", noun, done).with_changes(verdict.changes) : correct;
  return {file.beside(preview, probe), [=] {
            std::optional<std::string> contents;
            try {
              if (changes) contents = verdict.contents();
            } catch (const Error& error) {
              return failed("{}", error.message()).blame(error.argument());
            }
            const Outcome written = file.resolve(&Plan::apply, contents);
            if (written.result != false) return file.beside(success, written);
            return file.beside(failed("Could not {} file, see file.managed output", exists ? "update" : "create"),
                               written);
          }};
}

bool has_run_down(const ASN1_TIME* end, const Dict& settings, int default_days) {
  const Value days = settings.get("days_remaining");
  return !end || time_of(end) < days_from_now(days.is_none() ? default_days : days, "days_remaining");
}

void note_name(Verdict& verdict, std::string_view key, const X509_NAME* current, const std::string& wanted) {
  verdict.note(name_text(to_der(current)) != name_text(wanted), key, name_text(wanted));
}

void note_extensions(Verdict& verdict, const Extensions& current, const Extensions& wanted) {
  const Value difference = compare(current, wanted);
  verdict.note(!difference.is_none(), "extensions", difference);
}

void note_form(Verdict& verdict, const Dict& settings, const std::string& encoding, int signature_nid) {
  const Value digest = settings.get("digest", "sha256"), wanted = settings.get("encoding", "pem");
  verdict.note(has_other_digest(signature_nid, digest), "digest", digest);
  verdict.note(wanted != encoding, "encoding", wanted);
}

Verdict judge_key(Context&, const Dict& settings, const Value& existing) {
  const Value algorithm = settings.get("algo", "rsa"), encoding = settings.get("encoding", "pem");
  Verdict verdict{.is_renewal = !existing.is_none(),
                  .contents = [settings] { return encode(generate_key(settings), settings); }};
  if (existing.is_none() || settings.get("new").truthy()) {
    checked_key_size(settings);
    verdict.note(!existing.is_none(), "replaced", existing);
    return verdict;
  }
  const Found<Key> found = find_private_key(existing, passphrase_in(settings, "passphrase"));
  verdict.note(found.trouble != Trouble::None && found.trouble != Trouble::Unreadable, "passphrase", true);
  if (!found.object) {
    if (!settings.get("overwrite").truthy()) {
      Args::reject(
          "passphrase",
          found.trouble == Trouble::WrongPassphrase
              ? "The provided passphrase cannot decrypt the private key. Pass overwrite: true to force regeneration"
          : found.trouble == Trouble::MissingPassphrase
              ? "The existing file is encrypted. Pass overwrite: true to force regeneration without passphrase"
              : "The existing file does not seem to be a private key formatted as DER, PEM or embedded in PKCS12. Pass "
                "overwrite: true to force regeneration");
    }
    verdict.changes.set("created", existing);
    return verdict;
  }
  // A key may be kept at a size that would no longer be made.
  const bool is_same_type = algorithm == key_type(found.object);
  if (!is_same_type || str(settings.get("keysize")) != str(key_size(found.object))) {
    const Value bits = checked_key_size(settings);
    verdict.note(!is_same_type, "algo", algorithm);
    verdict.note(is_same_type && bits != key_size(found.object), "keysize", bits);
  }
  verdict.note(encoding != found.encoding, "encoding", encoding);
  if (verdict.only_concerns({"encoding", "passphrase"}))
    verdict.contents = [=] { return encode(found.object, settings); };
  return verdict;
}

void compare_certificate(Verdict& verdict, X509* current, const CertificateDraft& draft, const Dict& settings) {
  verdict.note(draft.serial && draft.serial != serial_text(X509_get0_serialNumber(current)), "serial_number",
               settings.get("serial_number"));
  const Key key(X509_get_pubkey(current), EVP_PKEY_free);
  verdict.note(!key || !is_same_key(key, draft.parties.subject_key), "private_key", true);
  verdict.note(draft.parties.issuer && X509_verify(current, draft.parties.issuer_key.get()) != 1, "signing_private_key",
               true);
  ERR_clear_error();
  note_name(verdict, "subject_name", X509_get_subject_name(current), draft.subject);
  note_name(verdict, "issuer_name", X509_get_issuer_name(current), draft.issuer);
  const Value start = settings.get("not_before"), end = settings.get("not_after");
  verdict.note(start.truthy() && draft.not_before != time_of(X509_get0_notBefore(current)), "not_before", start);
  verdict.note(end.truthy() && draft.not_after != time_of(X509_get0_notAfter(current)), "not_after", end);
  note_extensions(verdict, read_extensions(X509_get0_extensions(current)), draft.extensions);
}

Verdict judge_certificate(Context& context, const Dict& settings, const Value& existing) {
  Verdict verdict{.contents = [&context, settings] { return issue_certificate(context, settings); }};
  if (existing.is_none()) return verdict;
  const Found<Certificate> found = find_certificate(existing, passphrase_in(settings, "pkcs12_passphrase"));
  verdict.note(found.trouble == Trouble::Unreadable, "replaced", existing);
  verdict.note(found.trouble == Trouble::WrongPassphrase, "pkcs12_passphrase", true);
  if (!found.object) return verdict;

  verdict.is_renewal = true;
  Dict whole = with_signing_policy(context, settings);
  whole.set("encoding", settings.get("encoding", "pem"));
  const CertificateDraft draft(whole, !settings.get("ca_server").truthy());
  note_form(verdict, whole, found.encoding, X509_get_signature_nid(found.object.get()));
  const Value label = settings.get("pkcs12_friendlyname");
  verdict.note(found.encoding == "pkcs12" && whole.at("encoding") == "pkcs12" && str(label) != str(found.friendly_name),
               "pkcs12_friendlyname", label);
  verdict.note(has_run_down(X509_get0_notAfter(found.object.get()), settings, 90), "expiration", true);
  const auto is_same = [](const Certificate& left, const Certificate& right) { return to_der(left) == to_der(right); };
  const std::vector<Certificate> chain = load_chain(settings.get("append_certs"));
  const bool has_chain = found.encoding.starts_with("pkcs7") ? std::ranges::is_permutation(found.chain, chain, is_same)
                                                             : std::ranges::equal(found.chain, chain, is_same);
  verdict.note(!has_chain, "additional_certs", true);
  compare_certificate(verdict, found.object.get(), draft, whole);
  if (verdict.only_concerns({"additional_certs", "encoding", "pkcs12_friendlyname"})) {
    verdict.contents = [=, key = draft.private_key] { return encode(found.object, key, settings); };
  }
  return verdict;
}

Verdict judge_request(Context&, const Dict& settings, const Value& existing) {
  Verdict verdict{
      .contents = [settings] { return encode(RequestDraft(settings).sign(settings.get("digest")), settings); }};
  if (existing.is_none()) return verdict;
  const Found<Request> found = find_request(existing);
  verdict.note(!found.object, "replaced", existing);
  if (!found.object) return verdict;

  verdict.is_renewal = true;
  const RequestDraft draft(settings);
  verdict.note(X509_REQ_get_version(found.object.get()) != X509_REQ_VERSION_1, "invalid_version", true);
  note_form(verdict, settings, found.encoding, X509_REQ_get_signature_nid(found.object.get()));
  verdict.note(!is_same_key(public_key_of(found.object), draft.key), "private_key", true);
  note_name(verdict, "subject_name", X509_REQ_get_subject_name(found.object.get()), draft.subject);
  note_extensions(verdict, extensions_of(found.object), draft.extensions);
  if (verdict.only_concerns({"encoding"})) verdict.contents = [=] { return encode(found.object, settings); };
  return verdict;
}

// Those that are listed already keep their dates.
void compare_revocations(Verdict& verdict, const std::vector<Revocation>& current, std::vector<Revocation>& wanted) {
  std::multimap<std::string, const Revocation*> unmatched;
  for (const Revocation& entry : current) unmatched.emplace(entry.serial, &entry);
  List added, changed, removed;
  for (Revocation& entry : wanted) {
    const auto [old, end] = unmatched.equal_range(entry.serial);
    if (old == end) {
      added.emplace_back(entry.serial);
      continue;
    }
    if (!entry.date) entry.date = old->second->date;
    if (entry.date != old->second->date || !compare(old->second->extensions, entry.extensions).is_none())
      changed.emplace_back(entry.serial);
    unmatched.erase(old);
  }
  for (const auto& [serial, entry] : unmatched) removed.emplace_back(serial);
  verdict.note(!added.empty() || !changed.empty() || !removed.empty(), "revocations",
               Dict{{"added", added}, {"changed", changed}, {"removed", removed}});
}

// `cRLNumber: auto` stands for this number.
Dict numbered(Dict settings, int64_t number) {
  const Value extensions = deep_copy(settings.get("extensions"));
  if (extensions.is_dict() && extensions.as_dict().get("cRLNumber") == "auto")
    extensions.as_dict().set("cRLNumber", number);
  settings.set("extensions", extensions);
  return settings;
}

Verdict judge_revocation_list(Context&, const Dict& settings, const Value& existing) {
  const Value digest = settings.get("digest");
  Verdict verdict{
      .contents = [=] { return encode(RevocationListDraft(numbered(settings, 1)).sign(digest), settings); }};
  if (existing.is_none()) return verdict;
  const Found<RevocationList> found = find_revocation_list(existing);
  verdict.note(!found.object, "replaced", existing);
  if (!found.object) return verdict;

  verdict.is_renewal = true;
  X509_CRL* const current = found.object.get();
  const Extensions extensions = read_extensions(X509_CRL_get0_extensions(current));
  const Value number = describe(extensions).get("cRLNumber", Dict()).as_dict().get("value");
  const int64_t last = number.is_int() ? number.as_int() : 0;
  RevocationListDraft draft(numbered(settings, last));
  note_form(verdict, settings, found.encoding, X509_CRL_get_signature_nid(current));
  verdict.note(
      settings.get("days_remaining") != Value(0) && has_run_down(X509_CRL_get0_nextUpdate(current), settings, 30),
      "expiration", true);
  note_name(verdict, "issuer_name", X509_CRL_get_issuer(current), draft.issuer);
  verdict.note(X509_CRL_verify(current, draft.signing_key.get()) != 1, "public_key", true);
  ERR_clear_error();
  compare_revocations(verdict, revocations_in(found.object), draft.revoked);
  note_extensions(verdict, extensions, draft.extensions);
  verdict.contents = [=, is_same = verdict.only_concerns({"encoding"})] {
    if (is_same) return encode(found.object, settings);
    RevocationListDraft next(numbered(settings, last + 1));
    next.revoked = draft.revoked;
    return encode(next.sign(digest), settings);
  };
  return verdict;
}

Plan certificate_managed(Context& context, const Args& args) {
  return plan_contents(context, args, "certificate", judge_certificate);
}

Plan pem_managed(Context& context, const Args& args) {
  const std::string text(context.call("x509.get_pem_entry", {args["text"]}).as_str());
  const ManagedFile file(context, args);
  const Outcome preview = file.resolve(&Plan::preview, text);
  if (preview.result == true) return Plan::settled(preview, file.resolve(&Plan::apply, text));
  return {preview, [file, text] { return file.resolve(&Plan::apply, text); }};
}

constexpr Param kName{"name", "The file."};

constexpr StateDef kStates[] = {
    {"x509.private_key_managed",
     "A private key. It is made anew only if its type or size is wrong.",
     {kName,
      kAlgo,
      kKeysize,
      kPassphrase,
      kKeyEncoding,
      {"new=False", "Make a new one on each run. With `prereq`, that is whenever its certificate is renewed."},
      {"overwrite=False", "Replace a file that cannot be read as a key."},
      kCompat,
      kOnlyThoseBelow,
      kBits,
      kCipher,
      kVerbose,
      kText},
     [](Context& context, const Args& args) { return plan_contents(context, args, "private key", judge_key, "0400"); },
     nullptr,
     kFileParams},
    {"x509.certificate_managed",
     "A certificate. It is issued anew when it differs from these arguments or nears its end.",
     {kName,
      {"days_remaining=None", "Renew it when fewer days are left. By default, 90."},
      kCaServer,
      kSigningPolicy,
      kCertificateEncoding,
      kAppendCerts,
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
      kBundlePassphrase,
      kCompat,
      kFriendlyName,
      kNamesAndExtensions,
      kCopypath,
      kPrependCn,
      kAlgorithm,
      kText,
      kVersion,
      kSerialBits},
     or_complaint<certificate_managed>,
     nullptr,
     kFileParams},
    {"x509.csr_managed",
     "A request for a certificate.",
     {kName, kOwnKey, kPrivatePassphrase, kDigest, kEncoding, kSubject, kNamesAndExtensions, kAlgorithm, kText,
      kVersion},
     [](Context& context, const Args& args) {
       return plan_contents(context, args, "certificate signing request", judge_request);
     },
     nullptr,
     kFileParams},
    {"x509.crl_managed",
     "A certificate revocation list. With the extension `cRLNumber: auto`, each new one is numbered.",
     {kName,
      kListKey,
      kRevoked,
      {"days_remaining=None", "Renew it when fewer days are left: by default 30, and never for 0."},
      kSigningCert,
      kSigningPassphrase,
      kIncludeExpired,
      kDaysValid,
      kDigest,
      kEncoding,
      kListExtensions,
      kOnlyThoseBelow,
      kText},
     [](Context& context, const Args& args) {
       return plan_contents(context, args, "certificate revocation list", judge_revocation_list);
     },
     nullptr,
     kFileParams},
    {"x509.pem_managed",
     "A file that holds a PEM block, with its lines put right.",
     {kName, {"text", "The block."}},
     pem_managed,
     nullptr,
     kFileParams},
};

}  // namespace

void add_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::x509
