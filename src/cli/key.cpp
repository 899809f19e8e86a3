// brine-key. Unless the user logs in, it works on the files alone. A running master sees each change as it is made.
#include <algorithm>
#include <array>

#include "base/digest.h"
#include "cli/login.h"
#include "cli/printer.h"
#include "cli/program.h"
#include "fleet/job_format.h"
#include "fleet/key_folder.h"
#include "host/files.h"
#include "host/path.h"
#include "minion/process.h"
#include "modules/arguments.h"
#include "net/keys.h"
#include "runners/wheel.h"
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
  KeyCommand(const Invocation& call, const Dict& options, std::optional<fleet::Client> master)
      : call_(call), options_(options), master_(std::move(master)), printer_(options) {}

  int run() {
    if (const auto globs = globs_for("accept")) return move(*globs, "accept", kRejected, "rejected");
    if (const auto globs = globs_for("reject")) return move(*globs, "reject", kAccepted, "accepted");
    if (const auto globs = globs_for("delete")) return change(*globs, "delete", fleet::kKeyGroups);
    if (const auto globs = globs_for("print")) return show(wheel("key.print", {{"match", *globs}}));
    if (const auto globs = globs_for("finger")) return show(wheel("key.finger", {{"match", *globs}}));
    const Value which = call_.settings.get("list", "all");
    Dict groups = wheel("key.list", {{"match", which}});
    groups.erase("local");
    if (groups.empty()) throw UsageError(fmt::format("'{}' is not a group of keys", which));
    return show(groups);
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

  Dict wheel(std::string_view function, Dict keywords) {
    CallArgs args{{}, std::move(keywords)};
    if (!master_) return call_wheel(options_, function, std::move(args)).as_dict();
    const Dict report =
        master_->ask("run", {{"client", "wheel"}, {"fun", function}, {"arg", fleet::job_arguments(std::move(args))}})
            .as_dict();
    if (!report.at("success").truthy()) fail(Fault::Command, "{}", report.at("return"));
    return report.at("return").as_dict();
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
  int change(const std::string& globs, std::string_view action, std::span<const std::string_view> groups,
             Dict keywords = {}) {
    const bool deletes = action == "delete";
    const std::string deed = fmt::format("{}ed", trim_right(action, "e"));
    Dict found;
    for (const auto& [group, ids] : wheel("key.glob_match", {{"match", globs}})) {
      if (std::ranges::count(groups, group.as_str())) found.set(group, ids);
    }
    if (found.empty())
      return say(fmt::format("The key glob '{}' does not match any {}keys.\n", globs, deletes ? "" : "unaccepted "));
    say(fmt::format("The following keys are going to be {}:\n", deed));
    show(found);
    if (!is_confirmed(!deletes)) return 0;
    keywords.set("match", found);
    wheel(fmt::format("key.{}_dict", action), std::move(keywords));
    for (const auto& [group, ids] : found) {
      for (const Value& id : ids.as_list()) say(fmt::format("Key for minion {} {}.\n", id, deed));
    }
    return 0;
  }

  // From among the unaccepted keys and, if the options say so, the opposite group and the denied ones.
  int move(const std::string& globs, std::string_view action, std::string_view opposite, const std::string& its_name) {
    Views groups{kPending};
    if (includes(its_name)) groups.push_back(opposite);
    if (call_.has("include_denied")) groups.push_back(kDenied);
    return change(globs, action, groups,
                  {{"include_" + its_name, includes(its_name)}, {"include_denied", call_.has("include_denied")}});
  }

  const Invocation& call_;
  const Dict& options_;
  std::optional<fleet::Client> master_;  // For one who has logged in.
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
  std::optional<fleet::Client> master = logged_in_client(call, options);
  if (!master) become_user(options);
  if (call.has("gen_signature")) return sign_master_key(call, options);
  if (means_true(call.settings.get("preserve_minions")))
    fail(Fault::Unsupported, "Brine does not support the option --preserve-minions");
  return KeyCommand(call, options, std::move(master)).run();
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
