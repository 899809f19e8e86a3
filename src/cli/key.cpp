// brine-key. It works on the files alone. A running master sees each change as it is made.
#include <algorithm>
#include <array>

#include "base/digest.h"
#include "cli/printer.h"
#include "cli/program.h"
#include "fleet/key_folder.h"
#include "host/files.h"
#include "host/path.h"
#include "minion/process.h"
#include "modules/arguments.h"
#include "net/keys.h"
#include "stock/crypto.h"
#include "value/order.h"

namespace brine::cli {
namespace {

using fleet::kAccepted, fleet::kDenied, fleet::kPending, fleet::kRejected;

constexpr Option kOptions[] = {
    {"list", "-l --list", "GROUP", "List the keys that are accepted, unaccepted, rejected or denied, or all."},
    {"list_all", "-L --list-all", "", "List all keys. This is the default."},
    {"accept", "-a --accept", "GLOB", "Accept the unaccepted keys that match. Commas separate several globs."},
    {"accept_all", "-A --accept-all", "", "Accept all unaccepted keys."},
    {"reject", "-r --reject", "GLOB", "Reject the unaccepted keys that match."},
    {"reject_all", "-R --reject-all", "", "Reject all unaccepted keys."},
    {"delete", "-d --delete", "GLOB", "Delete the keys that match. Their minions are cut off, and their data dropped."},
    {"delete_all", "-D --delete-all", "", "Delete all keys."},
    {"print", "-p --print", "GLOB", "Print the keys that match."},
    {"print_all", "-P --print-all", "", "Print all keys."},
    {"finger", "-f --finger", "GLOB", "Print the fingerprints of the keys that match."},
    {"finger_all", "-F --finger-all", "", "Print all fingerprints, with the master's own."},
    {"include_accepted", "--include-accepted", "", "Also reject accepted keys."},
    {"include_rejected", "--include-rejected", "", "Also accept rejected keys."},
    {"include_denied", "--include-denied", "", "Also accept or reject denied keys."},
    {"include_all", "--include-all", "", "Both --include-accepted and --include-rejected."},
    {"yes", "-y --yes", "", "Do not ask first."},
    {"quiet", "-q --quiet", "", "Print nothing."},
    {"gen_keys", "--gen-keys", "NAME", "Make a pair of keys, NAME.pem and NAME.pub."},
    {"gen_keys_dir", "--gen-keys-dir", "DIR", "Put them in DIR. Default: the current folder."},
    {"keysize", "--keysize", "BITS", "Their size. Default: 2048."},
    {"user", "-u --user", "USER", "Run as this user."},
    {"rotate_aes_key", "--rotate-aes-key", "BOOL", kNoEffect},
    {"preserve_minions", "--preserve-minions", "BOOL", "It must be False: a minion's data always goes with its key."},
    {"gen_signature", "--gen-signature", "", "Sign the master's key, for `master_use_pubkey_signature`."},
    {"priv", "--priv", "FILE", "The key that signs. Default: master_sign.pem."},
    {"pub", "--pub", "FILE", "The key that is signed. Default: master.pub."},
    {"signature_path", "--signature-path", "DIR", "Put the signature in DIR. Default: `pki_dir`."},
    {"auto_create", "--auto-create", "", "Make the key that signs, if there is none."},
};

class KeyCommand {
 public:
  KeyCommand(const Invocation& call, const Dict& options)
      : call_(call), options_(options), keys_(options), printer_(options) {}

  int run() {
    if (const auto globs = globs_for("accept"))
      return move(*globs, "accepted", kAccepted,
                  {{kRejected, includes("rejected")}, {kDenied, call_.has("include_denied")}});
    if (const auto globs = globs_for("reject"))
      return move(*globs, "rejected", kRejected,
                  {{kAccepted, includes("accepted")}, {kDenied, call_.has("include_denied")}});
    if (const auto globs = globs_for("delete"))
      return change(*globs, "deleted", fleet::kKeyGroups, std::bind_front(&fleet::KeyFolder::remove, &keys_));
    if (const auto globs = globs_for("print"))
      return show_each(*globs, false, [](const std::string& pem) { return pem; });
    if (const auto globs = globs_for("finger"))
      return show_each(*globs, true,
                       [&](const std::string& pem) { return net::fingerprint(pem, str(options_.at("hash_type"))); });
    return list(str(call_.settings.get("list", "all")));
  }

 private:
  std::optional<std::string> globs_for(const std::string& action) const {
    return call_.has(action + "_all")        ? std::optional("*")
           : call_.settings.contains(action) ? std::optional(str(call_.settings.at(action)))
                                             : std::nullopt;
  }

  bool includes(const std::string& group) const { return call_.has("include_all") || call_.has("include_" + group); }

  int say(const std::string& text, int status = 0) const { return call_.has("quiet") ? status : print(text, status); }
  int show(const Dict& groups) { return call_.has("quiet") ? 0 : printer_.show(groups, "key"); }

  static bool matches(const std::string& globs, const std::string& id) {
    return std::ranges::any_of(comma_list(globs),
                               [&](const std::string& glob) { return glob == id || glob_match(glob, id); });
  }

  // Ids by group, without the groups that have none.
  Dict matching(const std::string& globs, std::span<const std::string_view> groups) const {
    Dict found;
    for (const std::string_view group : groups) {
      for (const std::string& id : keys_.ids(group)) {
        if (matches(globs, id)) found.ensure(group, List()).as_list().emplace_back(id);
      }
    }
    return found;
  }

  int list(const std::string& which) {
    const Dict by_word{{"acc", kAccepted}, {"pre", kPending}, {"un", kPending}, {"rej", kRejected}, {"den", kDenied}};
    Dict groups;
    for (const auto& [start, group] : by_word) {
      if (which == "all" || which.starts_with(start.as_str()))
        groups.set(group, Value::list_of(keys_.ids(group.as_str())));
    }
    if (groups.empty()) throw UsageError(fmt::format("'{}' is not a group of keys", which));
    return show(groups);
  }

  int show_each(const std::string& globs, bool with_own,
                const std::function<std::string(const std::string&)>& describe) {
    Dict groups;
    for (const std::string name : {"master.pem", "master.pub"}) {
      const std::optional<std::string> pem =
          with_own && matches(globs, name) ? host::try_read_file(path::join(keys_.root(), name)) : std::nullopt;
      if (pem) groups.ensure("local", Dict()).as_dict().set(name, describe(*pem));
    }
    for (const auto& [group, ids] : matching(globs, fleet::kKeyGroups)) {
      for (const std::string& id : to_strings(ids))
        groups.ensure(group, Dict()).as_dict().set(id, describe(keys_.read(group.as_str(), id).value_or("")));
    }
    return show(groups);
  }

  bool is_confirmed(bool by_default) const {
    if (call_.has("yes")) return true;
    print(by_default ? "Proceed? [n/Y] " : "Proceed? [N/y] ");
    std::array<char, 64> line{};
    if (!std::fgets(line.data(), line.size(), stdin)) return false;
    const std::string answer = ascii_lower(trim(line.data()));
    return answer.empty() ? by_default : answer.starts_with('y');
  }

  // Only the keys that were shown are changed, even if another has arrived since.
  int change(const std::string& globs, std::string_view deed, std::span<const std::string_view> groups,
             const std::function<void(std::string_view, std::string_view)>& act) {
    const Dict found = matching(globs, groups);
    if (found.empty())
      return say(
          fmt::format("The key glob '{}' does not match any {}keys.\n", globs, deed == "deleted" ? "" : "unaccepted "));
    say(fmt::format("The following keys are going to be {}:\n", deed));
    show(found);
    if (!is_confirmed(deed != "deleted")) return 0;
    for (const auto& [group, ids] : found) {
      for (const std::string& id : to_strings(ids)) {
        act(group.as_str(), id);
        say(fmt::format("Key for minion {} {}.\n", id, deed));
      }
    }
    return 0;
  }

  int move(const std::string& globs, std::string_view deed, std::string_view to,
           std::initializer_list<std::pair<std::string_view, bool>> others) {
    Views groups{kPending};
    for (const auto& [group, is_included] : others) {
      if (is_included) groups.push_back(group);
    }
    return change(globs, deed, groups, [&](std::string_view from, std::string_view id) { keys_.move(from, to, id); });
  }

  const Invocation& call_;
  const Dict& options_;
  const fleet::KeyFolder keys_;
  Printer printer_;
};

int generate(const Invocation& call) {
  const std::string folder = path::absolute(str(call.settings.get("gen_keys_dir", "."))),
                    name = str(call.settings.at("gen_keys"));
  if (host::exists(path::join(folder, name + ".pem")))
    fail(Fault::Command, "{}.pem already exists in {}", name, folder);
  net::Key::load_or_create(folder, name, static_cast<int64_t>(call.number("keysize", 2048)));
  return 0;
}

int sign_master_key(const Invocation& call, const Dict& options) {
  const std::string folder = str(options.at("pki_dir")), signer = str(options.at("master_sign_key_name"));
  const auto path_for = [&](std::string_view option, std::string_view name) {
    return str(call.settings.get(option, path::join(folder, name)));
  };
  const net::Key key =
      call.has("auto_create") && !call.has("priv")
          ? net::Key::load_or_create(folder, signer, static_cast<int64_t>(call.number("keysize", 2048)))
          : net::Key::load_private(path_for("priv", signer + ".pem"));
  const std::string file = path::join(path_for("signature_path", ""), str(options.at("master_pubkey_signature")));
  const net::Key master = net::Key::load_public(path_for("pub", "master.pub"));
  // A stock minion reads only its own algorithms.
  const std::string signature =
      options.at("salt_channel").truthy()
          ? stock::sign(key, trim(master.public_pem()), str(options.at("publish_signing_algorithm")))
          : key.sign(master);
  host::write_file(file, base64_encode(signature) + '\n');
  return 0;
}

int run(const Invocation& call) {
  if (!call.words.empty())
    throw UsageError(
        fmt::format("'{}' follows no option. Quote a glob, and join several with commas", call.words.front()));
  if (call.has("gen_keys")) return generate(call);
  Dict options = call.load_config();
  if (call.has("user")) options.set("user", call.settings.at("user"));
  become_user(options);
  if (call.has("gen_signature")) return sign_master_key(call, options);
  if (means_true(call.settings.get("preserve_minions")))
    fail(Fault::Unsupported, "Brine does not support the option --preserve-minions");
  return KeyCommand(call, options).run();
}

}  // namespace

Program key_program() {
  return {"-key",
          "master",
          "[options]",
          "Lists, accepts, rejects and deletes minions' keys.",
          {kOptions, output_options(), log_options(), login_options()},
          run};
}

}  // namespace brine::cli
