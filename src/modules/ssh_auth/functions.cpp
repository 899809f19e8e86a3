// The functions of the ssh execution module that edit a user's authorized keys.
#include "base/digest.h"
#include "func/registry.h"
#include "host/guarded_file.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/one_line.h"
#include "modules/ssh_auth/key_line.h"
#include "modules/tool.h"
#include "value/order.h"

namespace brine {
namespace {

using ssh::KeyLine;

std::string key_type(const std::string& name) {
  if (name == "r" || name == "rsa") return "ssh-rsa";
  if (name == "d" || name == "dsa" || name == "dss") return "ssh-dss";
  if (name == "e" || name == "ecdsa") return "ecdsa-sha2-nistp256";
  if (name == "ed25519") return "ssh-ed25519";
  const std::optional<KeyLine> sample = KeyLine::parse(name + " key");
  if (!sample || sample->type != name) fail_for("enc", fmt::format("Incorrect encryption key type '{}'.", name));
  return name;
}

KeyLine wanted_line(const Args& args) {
  return {.options = one_line("options", trim(join(to_strings(args["options"]), ","))),
          .type = key_type(args.text("enc")),
          .key = one_line(args, "key"),
          .comment = one_line("comment", trim_right(args.optional_text("comment").value_or("")))};
}

// With the tokens of sshd's AuthorizedKeysFile filled in.
std::string keys_path(const Args& args, const host::User& user) {
  const std::string pattern = args.text("config");
  const std::map<std::string_view, std::string_view> tokens = {{"%%", "%"}, {"%u", user.name}, {"%h", user.home}};
  std::string expanded;
  for (size_t index = 0; index < pattern.size(); ++index) {
    if (pattern[index] != '%') {
      expanded += pattern[index];
      continue;
    }
    const std::string token = pattern.substr(index++, 2);
    if (!tokens.contains(token)) fail_for("config", fmt::format("AuthorizedKeysFile path: unknown token '{}'", token));
    expanded += tokens.at(token);
  }
  return path::join("/", path::join(user.home, expanded));
}

bool holds_key(std::string_view line, std::string_view key) {
  const std::optional<KeyLine> parsed = KeyLine::parse(line);
  return parsed && parsed->key == key;
}

// Every line with the key counts: one without the wanted options would let its holder past them.
std::string_view status_of(std::string_view contents, const KeyLine& wanted) {
  std::string_view status = "add";
  for (const std::string_view line : split(contents, "\n")) {
    const std::optional<KeyLine> parsed = KeyLine::parse(line);
    if (!parsed || parsed->key != wanted.key) continue;
    if (!parsed->is_same_as(wanted)) return "update";
    status = "exists";
  }
  return status;
}

// Like Salt, this also trims the other lines and drops blank ones.
std::string with_key_replaced(std::string_view contents, std::string_view key, std::string_view replacement) {
  std::string edited;
  for (const std::string_view line : split(contents, "\n")) {
    if (holds_key(line, key)) {
      edited += replacement;
    } else if (!trim(line).empty()) {
      edited += fmt::format("{}\n", trim(line));
    }
  }
  return edited;
}

Value check_key(Context&, const Args& args) {
  const KeyLine wanted = wanted_line(args);
  const std::optional<host::User> user = host::user_named(args.text("user"));
  return user ? status_of(host::GuardedFile(keys_path(args, *user)).contents(), wanted) : "add";
}

Value set_auth_key(Context& context, const Args& args) {
  const KeyLine wanted = wanted_line(args);
  if (split_words(wanted.key).size() != 1) return "invalid";
  const std::optional<host::User> user = host::user_named(args.text("user"));
  if (!user) return "fail";
  if (!base64_decode(wanted.key)) return "Invalid public key";
  const std::string path = keys_path(args, *user);
  host::GuardedFile file(path);
  const std::string& before = file.contents();
  const std::string_view status = status_of(before, wanted);
  if (status == "exists") return "no change";
  ++context.changes_made();
  if (status == "update") {
    file.write(with_key_replaced(before, wanted.key, wanted.text()), *user);
    return "replace";
  }
  if (path::is_within(path::normalize(path), path::normalize(user->home)) && !host::is_directory(user->home))
    return "fail";
  file.write(before + (before.empty() || before.ends_with('\n') ? "" : "\n") + wanted.text(), *user);
  // Under SELinux, sshd may read the file only once it has its label.
  if (!file.exists() && host::which("restorecon")) ask_tool({{"restorecon", path::dirname(path), path}});
  return "new";
}

Value rm_auth_key(Context& context, const Args& args) {
  const std::optional<host::User> user = host::user_named(args.text("user"));
  if (!user) return "Key not present";
  const KeyLine unwanted{.key = args.text("key")};
  host::GuardedFile file(keys_path(args, *user));
  if (status_of(file.contents(), unwanted) == "add") return "Key not present";
  ++context.changes_made();
  file.write(with_key_replaced(file.contents(), unwanted.key, ""), *user);
  return "Key removed";
}

constexpr Param kUser{"user", "Whose keys."};
constexpr Param kKey{"key", "The public key, in base64."};
constexpr Param kConfig{"config='.ssh/authorized_keys'", "The file, from the user's home. It may have %u, %h and %%."};
constexpr Param kHashType{"fingerprint_hash_type=None", "Keys are compared whole.", Support::NoEffect};
constexpr Param kLast[] = {kConfig, {"cache_keys=None", "Unused.", Support::NoEffect}, kHashType};

constexpr FunctionDef kFunctions[] = {
    {"ssh.check_key",
     "What authorizing a key would take: 'add', 'update' or 'exists'.",
     {kUser, kKey, {"enc", "Its type."}, {"comment", "The text after it."}, {"options", "A list of sshd's options."}},
     check_key,
     kLast},
    {"ssh.set_auth_key",
     "Authorize a key. Returns 'new', 'replace', 'no change', 'fail', 'invalid' or 'Invalid public key'.",
     {kUser,
      kKey,
      {"enc='ssh-rsa'", "Its type."},
      {"comment=''", "The text after it."},
      {"options=None", "A list of sshd's options."}},
     set_auth_key,
     kLast},
    {"ssh.rm_auth_key", "Remove an authorized key.", {kUser, kKey, kConfig, kHashType}, rm_auth_key},
};

}  // namespace

void add_ssh_auth_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
