// The gpg execution module.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/time.h"
#include "func/registry.h"
#include "host/accounts.h"
#include "host/path.h"
#include "host/place.h"
#include "host/process.h"
#include "host/temporary_folder.h"
#include "modules/arguments.h"
#include "modules/gpg/listing.h"
#include "modules/one_line.h"
#include "modules/setting.h"
#include "modules/words.h"

namespace brine {
namespace gpg {
namespace {

std::optional<std::string> unavailable(Context&) {
  if (host::which("gpg")) return std::nullopt;
  return "The gpg execution module cannot be loaded: gpg binary is not in the path.";
}

// gpg, on the keys that the arguments `user`, `gnupghome` and `keyring` lead to. It runs as their owner.
class Keychain {
 public:
  Keychain(Context& context, const Args& args) : context_(context) {
    const std::optional<std::string> name = args.optional_text("user");
    if (name && name != "salt") {
      user_ = host::user_named(*name);
      if (!user_) Args::reject("user", fmt::format("User {} does not exist", *name));
    }
    const char* inherited = std::getenv("GNUPGHOME");
    home_ = args.flag("gnupghome") ? args.text("gnupghome")
            : name == "salt"       ? path::join(str(context.option("config_dir")), "gpgkeys")
            : user_                ? path::join(user_->home, ".gnupg")
            : inherited            ? inherited
                                   : path::expand_user("~/.gnupg");
    if (setting(args, "keyring").truthy()) keyring_ = args.text("keyring");
  }

  // One that is empty, and gone with the folder.
  Keychain(Context& context, const host::TemporaryFolder& folder) : context_(context), home_(folder.path()) {}

  // Its status lines are among its errors, unless `words` send them elsewhere.
  host::Finished run(const Strings& words, std::optional<std::string> input = {}) const {
    if (!host::exists(home_)) {
      host::make_directories(home_, S_IRWXU);
      if (user_) host::Place(home_).set_owner(user_->uid, user_->gid);
    }
    return host::run({.argv = Strings{host::which("gpg").value_or("gpg"), "--homedir", home_, "--batch", "--no-tty",
                                      "--status-fd", "2"} +
                              words_if(!keyring_.empty(), {"--no-default-keyring", "--keyring", keyring_}) + words,
                      .env = {{"LANGUAGE", "C"}},
                      .input = std::move(input),
                      .user = user_ && user_->uid != geteuid() ? std::optional(user_->name) : std::nullopt});
  }

  // With the pillar's `gpg_passphrase`, if that is asked for. It goes before the input.
  host::Finished run_unlocked(bool uses_passphrase, const Strings& words, const std::string& input = {}) const {
    const Value passphrase = uses_passphrase ? context_.call("pillar.get", {"gpg_passphrase"}) : "";
    if (uses_passphrase && !passphrase.truthy())
      Args::reject("use_passphrase", "gpg_passphrase not available in pillar.");
    return run(Strings{"--pinentry-mode", "loopback", "--passphrase-fd", "0"} + words,
               one_line("gpg_passphrase", str(passphrase)) + "\n" + input);
  }

  // Asking must not make a home or a keyring, as gpg would.
  std::vector<Key> keys(bool secret = false) const {
    const bool has_keys = keyring_.empty()
                              ? !host::glob(path::join(home_, "pub*")).empty()
                              : host::exists(contains(keyring_, "/") ? keyring_ : path::join(home_, keyring_));
    if (!has_keys) return {};
    std::optional<host::TemporaryFolder> scratch;
    Keychain asked = host::exists(home_) ? *this : Keychain(context_, scratch.emplace());
    asked.keyring_ = keyring_;
    const host::Finished done = asked.run({"--with-colons", "--fingerprint", "--fingerprint", secret ? "-K" : "-k"});
    if (done.status != 0 && done.out.empty()) fail(Fault::Command, "Unable to list keys: {}", trim(done.err));
    return parse_keys(done.out);
  }

 private:
  Context& context_;
  std::optional<host::User> user_;
  std::string home_, keyring_;
};

// The words after each status line of one kind.
std::vector<Views> statuses(const host::Finished& done, std::string_view keyword) {
  std::vector<Views> found;
  for (const std::string_view line : split_lines(done.err)) {
    const Views words = split_words(line);
    if (words.size() > 1 && words[0] == "[GNUPG:]" && words[1] == keyword)
      found.emplace_back(words.begin() + 2, words.end());
  }
  return found;
}

std::string complaint_in(const host::Finished& done) {
  Views lines = split_lines(done.err);
  std::erase_if(lines, [](std::string_view line) { return line.starts_with("[GNUPG:]"); });
  return join(lines, "\n");
}

Dict verdict(bool succeeded, const Value& message) { return {{"res", succeeded}, {"message", message}}; }

Dict describe(const Key& key) {
  const Dict trust{{"e", "Expired"},
                   {"n", "Not Trusted"},
                   {"f", "Fully Trusted"},
                   {"m", "Marginally Trusted"},
                   {"u", "Ultimately Trusted"},
                   {"r", "Revoked"}};
  const auto date = [](int64_t seconds) { return format_time(Clock::from_time_t(seconds), "%Y-%m-%d"); };
  Dict fields{{"keyid", key.id}};
  if (!key.user_ids.empty()) fields.set("uids", Value::list_of(key.user_ids));
  if (!key.fingerprint.empty()) fields.set("fingerprint", key.fingerprint);
  if (const std::optional<int64_t> end = parse_int(key.expires))
    fields.update({{"expires", date(*end)}, {"expired", Clock::now() >= Clock::from_time_t(*end)}});
  if (const std::optional<int64_t> start = parse_int(key.created)) fields.set("created", date(*start));
  if (!key.bits.empty()) fields.set("keyLength", key.bits);
  if (!key.owner_trust.empty()) fields.set("ownerTrust", trust.get(key.owner_trust, "Unknown"));
  if (!key.validity.empty()) fields.set("trust", trust.get(key.validity, "Unknown"));
  for (const Key& subkey : key.subkeys) fields.ensure("subkeys", List()).as_list().emplace_back(describe(subkey));
  return fields;
}

List describe_all(const std::vector<Key>& keys) {
  List all;
  for (const Key& key : keys) all.emplace_back(describe(key));
  return all;
}

// Those that the argument `keyid` or `fingerprint` names.
std::vector<Key> named_among(std::vector<Key> keys, const Args& args) {
  std::erase_if(keys, [&](const Key& key) {
    return !key.is_named(str(args["keyid"])) && !key.is_named(str(args["fingerprint"]));
  });
  return keys;
}

// The argument `text`, or else the contents of a file.
std::string input_of(const Args& args, std::string_view file_parameter) {
  if (!args.flag("text") && !args.flag(file_parameter))
    Args::reject("text", fmt::format("{} or text must be passed.", file_parameter));
  if (args.flag("text") && args.flag(file_parameter))
    Args::reject("text", fmt::format("{} and text are mutually exclusive.", file_parameter));
  if (args.flag("text")) return args.text("text");
  if (!host::exists(args.text(file_parameter)))
    Args::reject(file_parameter, fmt::format("{} does not exist.", file_parameter));
  return host::read_file(args.text(file_parameter));
}

template <bool kSecret>
Value list_keys(Context& context, const Args& args) {
  return describe_all(Keychain(context, args).keys(kSecret));
}

template <bool kSecret>
Value get_key(Context& context, const Args& args) {
  const std::vector<Key> keys = named_among(Keychain(context, args).keys(kSecret), args);
  return keys.empty() ? Value(false) : describe(keys[0]);
}

Value read_key(Context& context, const Args& args) {
  const host::TemporaryFolder scratch;
  const std::vector<Key> keys = parse_keys(
      Keychain(context, scratch).run({"--no-autostart", "--with-colons", "--show-keys"}, input_of(args, "path")).out);
  return describe_all(args.flag("keyid") || args.flag("fingerprint") ? named_among(keys, args) : keys);
}

std::string server_of(const Args& args) { return args.optional_text("keyserver").value_or("keys.openpgp.org"); }

// A key server's listing has fewer fields than a keyring's.
Value search_keys(Context& context, const Args& args) {
  const host::Finished done =
      Keychain(context, args)
          .run({"--with-colons", "--keyserver", server_of(args), "--search-keys", "--", args.text("text")});
  std::vector<Key> keys;
  for (const std::string_view line : split_lines(done.out)) {
    const Views parts = split(line, ":");
    Strings fields(parts.begin(), parts.end());
    fields.resize(6);
    if (fields[0] == "pub")
      keys.push_back({.bits = fields[3], .id = fields[1], .created = fields[4], .expires = fields[5]});
    if (fields[0] == "uid" && !keys.empty()) keys.back().user_ids.push_back(unescaped(fields[1], "%"));
  }
  return describe_all(keys);
}

Value create_key(Context& context, const Args& args) {
  std::string recipe;
  for (const char* parameter : {"key_type", "key_length", "subkey_type", "subkey_length", "name_real", "name_comment",
                                "name_email", "expire_date"}) {
    if (args.flag(parameter))
      recipe += fmt::format("{}: {}\n", replace_all(parameter, "_", "-"), one_line(args, parameter));
  }
  if (!args.flag("use_passphrase")) recipe += "%no-protection\n";
  const host::Finished done = Keychain(context, args).run_unlocked(args.flag("use_passphrase"), {"--gen-key"}, recipe);
  const std::vector<Views> created = statuses(done, "KEY_CREATED");
  if (created.empty()) log::error("{}", complaint_in(done));
  Dict report = verdict(!created.empty(),
                        created.empty() ? "Unable to generate GPG key pair." : "GPG key pair successfully generated.");
  report.set("fingerprint", created.empty() ? "" : created[0].at(1));
  return report;
}

Value delete_key(Context& context, const Args& args) {
  if (args.flag("keyid") == args.flag("fingerprint"))
    return verdict(false, args.flag("keyid") ? "Only specify one argument, fingerprint or keyid"
                                             : "Required argument, fingerprint or keyid");
  const Keychain keychain(context, args);
  const std::vector<Key> keys = named_among(keychain.keys(), args);
  if (keys.empty()) return verdict(false, "Key not available in keychain.");
  const std::string& fingerprint = keys[0].fingerprint;
  const bool has_secret = !named_among(keychain.keys(true), args).empty();
  if (has_secret && !args.flag("delete_secret"))
    return verdict(false, "Secret key exists, delete first or pass delete_secret=True.");
  const host::Finished done =
      keychain.run({"--yes", has_secret ? "--delete-secret-and-public-key" : "--delete-key", fingerprint});
  if (done.status != 0)
    return verdict(false, fmt::format("Failed to delete public key for {}: {}", fingerprint, complaint_in(done)));
  return verdict(true, fmt::format("{}Public key for {} deleted",
                                   has_secret ? "Secret key for " + fingerprint + " deleted\n" : "", fingerprint));
}

Value import_key(Context& context, const Args& args) {
  std::string data = input_of(args, "filename");
  Dict report = verdict(false, "Unable to import key.");
  report.set("fingerprints", List());
  if (args.flag("select")) {
    const host::TemporaryFolder scratch;
    const Keychain sieve(context, scratch);
    if (statuses(sieve.run({"--no-autostart", "--import"}, data), "IMPORT_OK").empty()) return report;
    data = sieve.run(Strings{"--no-autostart", "--export", "--"} + to_strings(args["select"])).out;
    if (data.empty()) report.update(verdict(true, "After filtering, no keys to import were left."));
    if (data.empty()) return report;
  }
  const host::Finished done = Keychain(context, args).run({"--import"}, data);
  bool has_news = false;
  for (const Views& words : statuses(done, "IMPORT_OK")) {
    has_news |= words.at(0) != "0" && words[0] != "16";  // 16 only says that it came with its secret key.
    report.at("fingerprints").as_list().emplace_back(words.at(1));
    report.update(verdict(true, has_news ? "Successfully imported key(s)." : "Key(s) already exist in keychain."));
  }
  return report;
}

Value receive_keys(Context& context, const Args& args) {
  constexpr int64_t kNewKey = 1, kNewSubkeys = 8;
  const host::Finished done =
      Keychain(context, args)
          .run(Strings{"--keyserver", server_of(args), "--recv-keys", "--"} + comma_list(args["keys"]));
  List messages;
  for (const Views& words : statuses(done, "IMPORT_OK")) {
    const int64_t news = parse_int(words.at(0)).value_or(0);
    messages.emplace_back(fmt::format("Key {} {}", words.at(1),
                                      news == 0                   ? "already exists in keychain"
                                      : (news & kNewKey) != 0     ? "added to keychain"
                                      : (news & kNewSubkeys) != 0 ? "updated: new subkeys"
                                                                  : "updated: new signatures"));
  }
  const bool succeeded = done.status == 0 && !messages.empty();
  if (!succeeded) messages.emplace_back("GPG reported failure: " + complaint_in(done));
  return verdict(succeeded, messages);
}

Value trust_key(Context& context, const Args& args) {
  constexpr std::pair<std::string_view, std::string_view> kLevels[] = {
      {"expired", "Expired"},       {"unknown", "Unknown"},     {"not_trusted", "Not Trusted"},
      {"marginally", "Marginally"}, {"fully", "Fully Trusted"}, {"ultimately", "Ultimately Trusted"}};
  if (args.flag("keyid") == args.flag("fingerprint"))
    Args::reject("keyid", "Exactly one of keyid or fingerprint is required");
  const auto* level =
      std::ranges::find_if(kLevels, [&](const auto& each) { return args["trust_level"] == each.first; });
  if (level == std::end(kLevels))
    Args::reject("trust_level", "ERROR: Valid trust levels - expired,unknown,not_trusted,marginally,fully,ultimately");
  const Keychain keychain(context, args);
  const std::vector<Key> keys = named_among(keychain.keys(), args);
  if (keys.empty())
    return verdict(false,
                   fmt::format("Key {} not in GPG keychain", args[args.flag("keyid") ? "keyid" : "fingerprint"]));
  const host::Finished done =
      keychain.run({"--import-ownertrust"}, fmt::format("{}:{}:\n", keys[0].fingerprint, level - kLevels + 1));
  if (done.status != 0) return verdict(false, complaint_in(done));
  Dict report = verdict(true, fmt::format("Setting ownership trust to {}.", level->second));
  report.set("fingerprint", keys[0].fingerprint);
  return report;
}

// What gpg has made, as `output` and `bare` ask for it.
Value deliver(const Args& args, const host::Finished& done, bool succeeded, std::string_view kind, const Value& data,
              bool is_secret) {
  if (!succeeded) {
    log::error("{}", complaint_in(done));
    return args.flag("bare") ? Value(false) : Dict{{"res", false}, {"comment", complaint_in(done)}};
  }
  if (args.flag("output")) {
    const bool is_private = is_secret && !host::exists(args.text("output"));
    host::write_file(args.text("output"), done.out, {.mode = is_private ? std::optional<mode_t>(0600) : std::nullopt});
  }
  if (args.flag("bare")) return data;
  return Dict{
      {"res", true},
      {"comment", args.flag("output") ? fmt::format("{} data has been written to {}", kind, args["output"]) : data}};
}

Value export_key(Context& context, const Args& args) {
  const bool secret = args.flag("secret");
  const host::Finished done = Keychain(context, args)
                                  .run_unlocked(secret && args.flag("use_passphrase"),
                                                Strings{"--armor", secret ? "--export-secret-keys" : "--export", "--"} +
                                                    comma_list(args["keyids"]));
  return deliver(args, done, !done.out.empty(), "Exported key", done.out, secret);
}

Value sign(Context& context, const Args& args) {
  const host::Finished done = Keychain(context, args)
                                  .run_unlocked(args.flag("use_passphrase"),
                                                option_from(args, "keyid", "--local-user") + Strings{"--clearsign"},
                                                input_of(args, "filename"));
  if (done.status != 0) fail(Fault::Command, "Unable to sign: {}", complaint_in(done));
  if (args.flag("output")) host::write_file(args.text("output"), done.out);
  return Value::bytes(done.out);
}

Value encrypt(Context& context, const Args& args) {
  Strings words = Strings{"--armor", "--encrypt"} + words_if(args.flag("always_trust"), {"--trust-model", "always"}) +
                  words_if(args.flag("sign"), {"--sign"}) +
                  words_if(args["sign"].is_str(), option_from(args, "sign", "--local-user"));
  for (const std::string& recipient : to_strings(args["recipients"])) words += {"--recipient", recipient};
  const host::Finished done =
      Keychain(context, args)
          .run_unlocked(args.flag("sign") && args.flag("use_passphrase"), words, input_of(args, "filename"));
  return deliver(args, done, done.status == 0, "Encrypted", Value::bytes(done.out), false);
}

Value decrypt(Context& context, const Args& args) {
  const host::Finished done =
      Keychain(context, args).run_unlocked(args.flag("use_passphrase"), {"--decrypt"}, input_of(args, "filename"));
  return deliver(args, done, !statuses(done, "DECRYPTION_OKAY").empty(), "Decrypted", Value::bytes(done.out), true);
}

Dict describe(const Signature& signature) {
  const Dict meanings{{"GOODSIG", "signature valid"},
                      {"BADSIG", "signature bad"},
                      {"EXPSIG", "signature expired"},
                      {"EXPKEYSIG", "signing key has expired"},
                      {"REVKEYSIG", "signing key was revoked"}};
  const std::string trust =
      signature.trust.empty() ? "Undefined" : signature.trust.substr(0, 1) + ascii_lower(signature.trust.substr(1));
  return {{"username", signature.user_id},
          {"key_id", signature.key_id},
          {"fingerprint", signature.fingerprint},
          {"trust_level", signature.is_good() ? Value(trust) : Value()},
          {"status", meanings.get(signature.status, "signature error")}};
}

Value verify(Context& context, const Args& args) {
  const Strings models = {"pgp", "classic", "tofu", "tofu+pgp", "direct", "always", "auto"};
  if (args.flag("trustmodel") && std::ranges::count(models, args.text("trustmodel")) == 0)
    return verdict(
        false, fmt::format("Invalid trustmodel defined: {}. Use one of: {}", args["trustmodel"], join(models, ", ")));
  const bool is_detached = args.flag("signature") && args.flag("filename");
  // In batch mode, gpg stops at the first bad signature.
  const host::Finished done =
      Keychain(context, args)
          .run(option_from(args, "trustmodel", "--trust-model") +
                   Strings{"--no-batch", "--status-fd", "1", "--verify", "--", "-"} +
                   words_if(is_detached, to_strings(args["filename"])),
               is_detached ? host::read_file(args.text("signature")) : input_of(args, "filename"));
  std::set<std::string> signers;
  List all;
  Dict last_good;
  for (const Signature& signature : parse_signatures(done.out)) {
    all.emplace_back(describe(signature));
    if (!signature.is_good()) continue;
    signers.insert(signature.fingerprint);
    last_good = describe(signature);
  }
  const std::optional<std::string> why =
      objection(signers, to_strings(args["signed_by_any"]), to_strings(args["signed_by_all"]));
  const bool names_signers = args.flag("signed_by_any") || args.flag("signed_by_all");
  Dict report = verdict(
      !why, why.value_or(names_signers ? "All required keys have provided a signature" : "The signature is verified."));
  if (names_signers) report.set("signatures", all);
  for (const char* key : {"username", "key_id", "trust_level"}) {
    if (!names_signers && !why) report.set(key, last_good.get(key));
  }
  return report;
}

constexpr Param kUser{"user=None", "Whose keys to use. `salt` stands for gpgkeys in the config folder."};
constexpr Param kHome{"gnupghome=None", "GnuPG's home folder."};
constexpr Param kKeyring{"keyring=None", "The keyring to use in place of the default."};
constexpr Param kKeyId{"keyid=None", "The key's id."};
constexpr Param kFingerprint{"fingerprint=None", "The key's fingerprint, instead of `keyid`."};
constexpr Param kServer{"keyserver=None", "The key server. By default, keys.openpgp.org."};
constexpr Param kText{"text=None", "The input."};
constexpr Param kFilename{"filename=None", "A file with the input, instead of `text`."};
constexpr Param kOutput{"output=None", "A file to write the result to."};
constexpr Param kBare{"bare=False", "Return only the result, or False."};
constexpr Param kUsePassphrase{"use_passphrase=False", "The secret key has the pillar's `gpg_passphrase`."};
constexpr Param kWhere[] = {kUser, kHome, kKeyring};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"gpg.list_keys", "The public keys.", {}, list_keys<false>, kWhere, unavailable},
    {"gpg.list_secret_keys", "The secret keys.", {}, list_keys<true>, kWhere, unavailable},
    {"gpg.get_key", "One public key, or False.", {kKeyId, kFingerprint}, get_key<false>, kWhere, unavailable},
    {"gpg.get_secret_key", "One secret key, or False.", {kKeyId, kFingerprint}, get_key<true>, kWhere, unavailable},
    {"gpg.read_key", "The keys in a file or text, which are not imported.",
     {{"path=None", "The file."}, kText, kFingerprint, kKeyId, kUser, kHome}, read_key, {}, unavailable},
    {"gpg.search_keys", "The keys that a key server finds.", {{"text", "A name, address or id."}, kServer, kUser, kHome},
     search_keys, {}, unavailable},
    {"gpg.create_key", "Generate a key pair.",
     {{"key_type='RSA'", "Its algorithm."}, {"key_length=1024", "Its size in bits."},
      {"name_real='Autogenerated Key'", "The name in its user id."},
      {"name_comment='Generated by SaltStack'", "The comment in it."}, {"name_email=None", "The address in it."},
      {"subkey_type=None", "The algorithm of a subkey."}, {"subkey_length=None", "The size of that."},
      {"expire_date=None", "A date, or a time such as 2y."}, kUsePassphrase},
     create_key, kWhere, unavailable},
    {"gpg.delete_key", "Delete a key.",
     {kKeyId, kFingerprint, {"delete_secret=False", "Delete its secret key too."}, kUser, kHome,
      {"use_passphrase=True", "gpg needs none for this.", Support::NoEffect}, kKeyring},
     delete_key, {}, unavailable},
    {"gpg.import_key", "Import keys.", {kText, kFilename, kUser, kHome, kKeyring, {"select=None", "Only these public keys."}},
     import_key, {}, unavailable},
    {"gpg.export_key", "Export keys, armoured.",
     {{"keyids=None", "Which. By default, all."}, {"secret=False", "Their secret keys."}, kUser, kHome, kUsePassphrase,
      kOutput, kBare, kKeyring},
     export_key, {}, unavailable},
    {"gpg.receive_keys", "Import keys from a key server.", {kServer, {"keys=None", "Their ids."}}, receive_keys, kWhere,
     unavailable},
    {"gpg.trust_key", "Set how far a key's owner is trusted.",
     {kKeyId, kFingerprint, {"trust_level=None", "expired, unknown, not_trusted, marginally, fully or ultimately."}},
     trust_key, kWhere, unavailable},
    {"gpg.sign", "Sign text, leaving it readable.", {kUser, kKeyId, kText, kFilename, kOutput, kUsePassphrase}, sign, kWhere,
     unavailable},
    {"gpg.verify", "Check signatures.",
     {kText, kUser, kFilename, kHome, {"signature=None", "A file with the detached signature of `filename`."},
      {"trustmodel=None", "As for gpg --trust-model."}, {"signed_by_any=None", "Fingerprints of which one must have signed."},
      {"signed_by_all=None", "Fingerprints that must all have signed."}, kKeyring},
     verify, {}, unavailable},
    {"gpg.encrypt", "Encrypt, armoured.",
     {kUser, {"recipients=None", "The keys to encrypt to."}, kText, kFilename, kOutput,
      {"sign=None", "True to sign as well, or the key to sign with."}, kUsePassphrase,
      {"always_trust=False", "Use keys that are not trusted."}, kHome, kBare, kKeyring},
     encrypt, {}, unavailable},
    {"gpg.decrypt", "Decrypt.", {kUser, kText, kFilename, kOutput, kUsePassphrase, kHome, kBare, kKeyring}, decrypt, {},
     unavailable},
};
// clang-format on

}  // namespace
}  // namespace gpg

void add_gpg_functions(Registry& registry) { registry.add(gpg::kFunctions); }

}  // namespace brine
