// The gpg states.
#include "base/time.h"
#include "func/registry.h"
#include "host/files.h"
#include "modules/file/fetch.h"
#include "modules/words.h"

namespace brine {
namespace {

std::optional<std::string> without_gpg(Context& context) {
  return context.has_function("gpg.list_keys") ? std::nullopt : std::optional("gpg binary is not in the path");
}

Value call(Context& context, const Args& args, std::string_view function, Dict keywords = {}) {
  for (const char* parameter : {"user", "gnupghome", "keyring"}) keywords.set(parameter, args[parameter]);
  return context.call(function, {}, std::move(keywords));
}

// Empty if it is not in the keychain.
Dict key_named(Context& context, const Args& args, const std::string& name) {
  const Value key = call(context, args, "gpg.get_key", {{"keyid", name}});
  return key.is_dict() ? key.as_dict() : Dict();
}

Strings keys_of(const Args& args) { return to_strings(args[args.flag("keys") ? "keys" : "name"]); }

// As gpg.get_key words it. None if there is no such level.
Value trust_label(const Value& level) {
  const Dict labels{{"expired", "Expired"},         {"unknown", "Unknown"},
                    {"not_trusted", "Not Trusted"}, {"marginally", "Marginally Trusted"},
                    {"fully", "Fully Trusted"},     {"ultimately", "Ultimately Trusted"}};
  return labels.get(level);
}

// What gpg.present finds, foresees and does for one key.
class WantedKey {
 public:
  WantedKey(Context& context, const Args& args, std::string name)
      : context_(context),
        args_(args),
        name_(std::move(name)),
        old_(key_named(context, args, name_)),
        lapsed_(lapsed_subkeys(old_)) {}

  bool is_settled() const { return !needs_fetching() && !needs_trust(); }

  void foresee() {
    if (!needs_fetching()) {
      notes_.push_back(fmt::format("GPG Public Key {} already in keychain", name_));
    } else if (old_.empty()) {
      record("added", true, fmt::format("Would have added {} to GPG keychain", name_));
    } else {
      record("refresh", true,
             fmt::format("Would have attempted to update {} because it {}", name_,
                         is_expired() ? "is expired" : "has expired subkeys:"));
      for (const auto& [id, date] : is_expired() ? Dict() : lapsed_)
        notes_.push_back(fmt::format("  - {} (expired on {})", id, date));
    }
    if (needs_trust())
      record("trust", args_["trust"], fmt::format("Would have set trust level for {} to {}", name_, args_["trust"]));
    note_if_trusted();
  }

  // Returns whether all went well.
  bool apply() {
    bool is_present = !old_.empty(), succeeded = true;
    try {
      if (!needs_fetching()) notes_.push_back(fmt::format("GPG Public Key {} already in keychain", name_));
      if (needs_fetching()) check_arrival(fetch());
      is_present = true;
    } catch (const Error& error) {
      succeeded = false;
      if (is_expired()) notes_.emplace_back("Existing key is expired, tried to fetch updated one");
      if (!is_expired() && !lapsed_.empty()) notes_.emplace_back("Existing key has expired subkeys, tried to refresh");
      for (const std::string_view line : split_lines(error.message())) notes_.emplace_back(line);
    }
    note_if_trusted();
    if (!is_present || !needs_trust()) return succeeded;
    const Dict report =
        call(context_, args_, "gpg.trust_key", {{"keyid", name_}, {"trust_level", args_["trust"]}}).as_dict();
    if (report.get("res").truthy())
      record("trust", args_["trust"], fmt::format("Set trust level for {} to {}", name_, args_["trust"]));
    if (!report.get("res").truthy()) notes_.push_back(str(report.get("message")));
    return succeeded && report.get("res").truthy();
  }

  void add_to(Outcome& outcome) const {
    outcome.comment = fmt::format("{}{}Key {}:\n  * {}", outcome.comment, outcome.comment.truthy() ? "\n" : "", name_,
                                  join(notes_, "\n  * "));
    if (!changes_.empty()) outcome.changes.as_dict().set(name_, changes_);
  }

 private:
  bool is_expired() const { return old_.get("expired").truthy(); }
  bool needs_fetching() const { return old_.empty() || is_expired() || !lapsed_.empty(); }
  bool needs_trust() const {
    return args_.flag("trust") && old_.get("ownerTrust", "Unknown") != trust_label(args_["trust"]);
  }

  void note_if_trusted() {
    if (args_.flag("trust") && !needs_trust())
      notes_.push_back(fmt::format("GPG Public Key {} already in correct trust state", name_));
  }

  void record(const char* kind, const Value& change, std::string note) {
    changes_.set(kind, change);
    notes_.push_back(std::move(note));
  }

  // The dates of those that have expired within `subkey_maxage`, by id.
  Dict lapsed_subkeys(const Dict& key) const {
    Dict lapsed;
    if (!args_.flag("subkey_maxage")) return lapsed;
    const int64_t days =
        std::min<int64_t>(args_.integer("subkey_maxage"), Clock::now().time_since_epoch() / std::chrono::days(1));
    const std::string earliest = format_time(Clock::now() - std::chrono::days(days), "%Y-%m-%d");
    for (const Value& subkey : listify(key.get("subkeys"))) {
      const Dict& fields = subkey.as_dict();
      if (fields.get("expired").truthy() && str(fields.get("expires")) >= earliest)
        lapsed.set(fields.get("keyid"), fields.get("expires"));
    }
    return lapsed;
  }

  // Returns gpg's message, or else sets `obstacle`.
  std::optional<std::string> import_from(const std::string& data, std::string& obstacle) const {
    const Value found = context_.call("gpg.read_key", {}, {{"text", Value::bytes(data)}, {"keyid", name_}});
    if (!found.truthy() || (!old_.empty() && found.as_list()[0].as_dict().get("expired").truthy())) {
      obstacle = found.truthy() ? fmt::format("Passed text contained the key {}, but it's expired", name_)
                                : fmt::format("Passed text did not contain the requested key {}", name_);
      return std::nullopt;
    }
    const Dict report =
        call(context_, args_, "gpg.import_key", {{"text", Value::bytes(data)}, {"select", name_}}).as_dict();
    if (!report.get("res").truthy()) fail(Fault::Command, "{}", report.get("message"));
    return str(report.get("message"));
  }

  // From the text, or else from the key server and then each source. Returns gpg's message.
  std::string fetch() const {
    std::string obstacle, said;
    if (args_.flag("text")) {
      if (std::optional<std::string> message = import_from(args_.text("text"), obstacle)) return *message;
      fail(Fault::Command, "{}", obstacle);
    }
    if (!args_.flag("skip_keyserver")) {
      const Dict report =
          call(context_, args_, "gpg.receive_keys", {{"keyserver", args_["keyserver"]}, {"keys", List{name_}}})
              .as_dict();
      said = join(to_strings(report.get("message")), "\n");
      const bool answered = report.get("res").truthy(), has_news = old_.empty() || contains(said, "updated: new");
      if (answered && (has_news || (!is_expired() && !args_.flag("source")))) return said;
      if (!args_.flag("source")) fail(Fault::Command, "{}", said);
      said += '\n';
    }
    for (const std::string& source : to_strings(args_["source"])) {
      const std::optional<std::string> file = file::fetch(context_, source, context_.saltenv());
      const std::string data = file ? host::read_file(*file) : "";
      if (std::optional<std::string> message = data.empty() ? std::nullopt : import_from(data, obstacle))
        return *message;
    }
    fail(Fault::Command, "{}none of the specified sources were found or contained the (unexpired) key {}.", said,
         name_);
  }

  void check_arrival(const std::string& message) {
    const Dict key = key_named(context_, args_, name_);
    if (key.empty()) fail(Fault::Command, "{}\nThe new key {} could not be retrieved though.", message, name_);
    if (old_.empty()) changes_.set("added", true);
    if (key.get("expired").truthy()) fail(Fault::Command, "{}\nThe new key {} is expired though.", message, name_);
    if (old_.empty()) return notes_.push_back(fmt::format("Added {} to GPG keychain", name_));
    if (is_expired()) return record("refresh", true, fmt::format("Updated {} because it was expired", name_));
    Dict added, extended = lapsed_, subkeys;
    for (const Value& subkey : listify(key.get("subkeys"))) added.set(subkey.as_dict().get("keyid"), true);
    for (const Value& subkey : listify(old_.get("subkeys"))) added.erase(subkey.as_dict().get("keyid"));
    for (const Value& id : lapsed_subkeys(key).keys()) extended.erase(id);
    if (!added.empty()) subkeys.set("added", added.keys());
    if (!extended.empty()) subkeys.set("extended", extended.keys());
    if (subkeys.empty())
      return notes_.push_back(fmt::format(
          "Attempted to update {} because it has expired subkeys, but no new signatures or keys were found", name_));
    record("refresh", true, fmt::format("Updated {} because it had expired subkeys.", name_));
    changes_.set("subkeys", subkeys);
  }

  Context& context_;
  const Args& args_;
  std::string name_;
  Dict old_, lapsed_, changes_;
  Strings notes_;
};

Plan plan_present(Context& context, const Args& args) {
  if (args.flag("skip_keyserver") && !args.flag("text") && !args.flag("source"))
    return failed("When skipping keyservers, you must provide at least one source").blame("skip_keyserver");
  if (args.flag("trust") && trust_label(args["trust"]).is_none())
    return failed("Invalid trust level {}", args["trust"]).blame("trust");
  std::vector<WantedKey> keys;
  Outcome preview = ok("");
  for (const std::string& name : keys_of(args)) {
    WantedKey foreseen = keys.emplace_back(context, args, name);
    foreseen.foresee();
    foreseen.add_to(preview);
    if (!foreseen.is_settled()) preview.result = std::nullopt;
  }
  if (preview.result) return preview;
  return {preview, [keys]() mutable {
            Outcome outcome = ok("");
            for (WantedKey& key : keys) {
              if (!key.apply()) outcome.result = false;
              key.add_to(outcome);
            }
            return outcome;
          }};
}

Outcome delete_keys(Context& context, const Args& args, const Dict& is_present) {
  Outcome outcome = ok("");
  Strings lines;
  for (const auto& [name, present] : is_present) {
    const Dict report = present.truthy() ? call(context, args, "gpg.delete_key", {{"keyid", name}}).as_dict() : Dict();
    if (!present.truthy()) {
      lines.push_back(fmt::format("{} not found in GPG keychain", name));
    } else if (report.get("res").truthy()) {
      lines.push_back(fmt::format("Deleted {} from GPG keychain", name));
      outcome.changes.as_dict().ensure("deleted", List()).as_list().push_back(name);
    } else {
      lines.push_back(str(report.get("message")));
      outcome.result = false;
    }
  }
  const std::string keyring = args.flag("keyring_absent_if_empty") ? args.optional_text("keyring").value_or("") : "";
  if (outcome.result == true && host::is_file(keyring) && !call(context, args, "gpg.list_keys").truthy()) {
    host::remove_all(keyring);
    lines.push_back("Removed empty keyring file " + keyring);
    outcome.changes.as_dict().set("removed", keyring);
  }
  outcome.comment = join(lines, "\n");
  return outcome;
}

Plan plan_absent(Context& context, const Args& args) {
  Dict is_present;
  Strings lines;
  List doomed;
  for (const std::string& name : keys_of(args)) {
    const bool present = !key_named(context, args, name).empty();
    is_present.set(name, present);
    lines.push_back(present ? "Would have deleted " + name + " from GPG keychain"
                            : name + " not found in GPG keychain");
    if (present) doomed.emplace_back(name);
  }
  return {doomed.empty() ? ok("{}", join(lines, "\n")) : would("{}", join(lines, "\n")).with_change("deleted", doomed),
          [&context, &args, is_present] { return delete_keys(context, args, is_present); }};
}

constexpr Param kName{"name", "The key's id or fingerprint, unless `keys` is given."};
constexpr Param kKeys{"keys=None", "A list of such."};
constexpr Param kUser{"user=None", "Whose keychain it is."};
constexpr Param kHome{"gnupghome=None", "GnuPG's home folder."};
constexpr Param kKeyring{"keyring=None", "The keyring to use in place of the default."};

// clang-format off
constexpr StateDef kStates[] = {
    {"gpg.present", "Import public keys that are missing or have expired, and set their trust.",
     {kName, kKeys, kUser, {"keyserver=None", "The key server. By default, keys.openpgp.org."}, kHome,
      {"trust=None", "expired, unknown, not_trusted, marginally, fully or ultimately."}, kKeyring,
      {"source=None", "Files to look in if the key server does not have a key."},
      {"skip_keyserver=False", "Look only in `source`."}, {"text=None", "The keys themselves. Nothing else is then asked."},
      {"subkey_maxage=100", "Fetch a key again for this many days after a subkey of it has expired."}},
     plan_present, nullptr, {}, without_gpg},
    {"gpg.absent", "Delete public keys.",
     {kName, kKeys, kUser, kHome, kKeyring, {"keyring_absent_if_empty=False", "Delete `keyring` once it is empty."}},
     plan_absent, nullptr, {}, without_gpg},
};
// clang-format on

}  // namespace

void add_gpg_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
