// The functions of the ssh execution module for users' and this machine's keys.
#include <algorithm>

#include "base/digest.h"
#include "base/regex.h"
#include "func/registry.h"
#include "host/file_version.h"
#include "host/guarded_file.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/one_line.h"
#include "modules/ssh/key_line.h"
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
std::string_view status_of(Context& context, const std::string& path, const KeyLine& wanted) {
  using LinesByKey = std::multimap<std::string, KeyLine>;
  const LinesByKey& lines = context.memo.get<host::ParsedFile<LinesByKey>>().of(path, [&] {
    LinesByKey all;
    const host::GuardedFile file(path);
    for (const std::string_view line : split(file.contents(), "\n")) {
      if (const std::optional<KeyLine> parsed = KeyLine::parse(line)) all.emplace(parsed->key, *parsed);
    }
    return all;
  });
  const auto [first, last] = lines.equal_range(wanted.key);
  if (first == last) return "add";
  return std::all_of(first, last, [&](const auto& entry) { return entry.second.is_same_as(wanted); }) ? "exists"
                                                                                                      : "update";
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

Value check_key(Context& context, const Args& args) {
  const KeyLine wanted = wanted_line(args);
  const std::optional<host::User> user = host::user_named(args.text("user"));
  return user ? status_of(context, keys_path(args, *user), wanted) : "add";
}

Value set_auth_key(Context& context, const Args& args) {
  const KeyLine wanted = wanted_line(args);
  if (split_words(wanted.key).size() != 1) return "invalid";
  const std::optional<host::User> user = host::user_named(args.text("user"));
  if (!user) return "fail";
  if (!base64_decode(wanted.key)) return "Invalid public key";
  const std::string path = keys_path(args, *user);
  const std::string_view status = status_of(context, path, wanted);
  if (status == "exists") return "no change";
  host::GuardedFile file(path);
  const std::string& before = file.contents();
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
  if (status_of(context, keys_path(args, *user), unwanted) == "add") return "Key not present";
  host::GuardedFile file(keys_path(args, *user));
  ++context.changes_made();
  file.write(with_key_replaced(file.contents(), unwanted.key, ""), *user);
  return "Key removed";
}

Dict keys_of_user(const Args& args, const std::string& name) {
  const std::optional<host::User> user = host::user_named(name);
  const std::string contents = user ? host::GuardedFile(keys_path(args, *user)).contents() : "";
  Dict keys;
  for (const std::string_view text : split_lines(contents)) {
    const std::optional<KeyLine> line = KeyLine::parse(text);
    const std::optional<std::string> fingerprint =
        line ? line->fingerprint(args["fingerprint_hash_type"]) : std::nullopt;
    if (!fingerprint) continue;
    keys.set(line->key, Dict{{"enc", line->type},
                             {"comment", join(split_words(line->comment), " ")},
                             {"options", line->options.empty() ? List() : Value::list_of(split(line->options, ","))},
                             {"fingerprint", *fingerprint}});
  }
  return keys;
}

Strings chosen_users(Context& context, const Args& args) {
  return to_strings(args.flag("user") ? args["user"] : context.call("user.list_users"));
}

Value auth_keys(Context& context, const Args& args) {
  if (args.flag("user") && !args["user"].is_list()) return keys_of_user(args, args.text("user"));
  Dict by_user;
  for (const std::string& user : chosen_users(context, args)) {
    if (const Dict keys = keys_of_user(args, user); !keys.empty()) by_user.set(user, keys);
  }
  return by_user;
}

// What one of the functions above answers, by key.
Dict for_each_in_source(Context& context, const Args& args, std::string_view function) {
  Dict answers;
  for (const KeyLine& line : ssh::keys_in_source(context, args.text("source"), args.text("saltenv"))) {
    Dict keywords{{"config", args["config"]}};
    if (function != "ssh.rm_auth_key")
      keywords.update(
          {{"enc", line.type}, {"comment", line.comment}, {"options", args.extra().get("options", line.options)}});
    answers.set(line.key, context.call(function, {args.text("user"), line.key}, keywords));
  }
  return answers;
}

// The first of the choices that any key got, else the last.
Value gravest(const Dict& answers, const List& choices) {
  return *std::find_if(choices.begin(), choices.end() - 1, [&](const Value& choice) {
    return std::ranges::count(answers, choice, &Dict::Entry::value) > 0;
  });
}

Value host_keys(Context&, const Args& args) {
  const std::string folder = args.optional_text("keydir").value_or("/etc/ssh");
  Dict keys;
  for (const std::string& name : host::list_directory(folder)) {
    const std::optional<Regex::Match> parts = Regex(R"(ssh_host_(.+)_key((-cert)?\.pub)?)").full_match(name);
    if (!parts || (!parts->groups[2] && !args.flag("private")) || (parts->groups[3] && !args.flag("certs"))) continue;
    keys.set(fmt::format("{}{}", parts->group(1), parts->group(2)),
             trim(host::try_read_file(path::join(folder, name)).value_or("")));
  }
  return keys;
}

Value user_keys(Context& context, const Args& args) {
  Strings names;
  for (const std::string_view parameter : {"pubfile", "prvfile"}) {
    if (args.flag(parameter)) names.push_back(args.text(parameter));
    for (const std::string_view type : args[parameter].is_none() ? split_words("rsa dsa ecdsa ed25519") : Views())
      names.push_back(fmt::format("id_{}{}", type, parameter == "pubfile" ? ".pub" : ""));
  }
  Dict by_user;
  for (const std::string& name : chosen_users(context, args)) {
    const std::optional<host::User> user = host::user_named(name);
    for (const std::string& key : user ? names : Strings()) {
      const std::string file = path::join(path::join(user->home, ".ssh"), key);
      if (host::is_file(file))
        by_user.ensure(name, Dict()).as_dict().set(path::basename(key), trim(host::GuardedFile(file).contents()));
    }
  }
  return by_user;
}

// OpenSSH's own format names the cipher after its magic word.
Value is_encrypted(Context&, const Args& args) {
  const std::string text = host::read_file(args.text("key"));
  const std::optional<Regex::Match> block =
      Regex(R"(BEGIN [\w ]*PRIVATE KEY-----(.*?)-----END)", Regex::kDotAll).search(text);
  if (!block) fail(Fault::Command, "{} is not a private key", args["key"]);
  if (contains(block->group(0), "ENCRYPTED")) return true;
  const std::string bytes = base64_decode(block->group(1)).value_or("");
  constexpr size_t kCipherAt = 19;
  return bytes.starts_with("openssh-key-v1") && bytes.size() > kCipherAt &&
         !bytes.substr(kCipherAt).starts_with("none");
}

constexpr Param kUsers{"user=None", "A user, or a list. By default, all."};
constexpr Param kUser{"user", "Whose keys."};
constexpr Param kKey{"key", "The public key, in base64."};
constexpr Param kConfig{"config='.ssh/authorized_keys'", "The file, from the user's home. It may have %u, %h and %%."};
constexpr Param kHashType{"fingerprint_hash_type=None", "Keys are compared whole.", Support::NoEffect};
constexpr Param kLast[] = {kConfig, {"cache_keys=None", "Unused.", Support::NoEffect}, kHashType};

constexpr Param kFileParams[] = {kUser,     {"source", "A file of keys."},
                                 kConfig,   {"saltenv='base'", "Its environment."},
                                 kHashType, {"**kwargs", "`options` takes the place of those in the file."}};

constexpr FunctionDef kFunctions[] = {
    {"ssh.auth_keys",
     "The authorized keys.",
     {kUsers, kConfig, {"fingerprint_hash_type=None", "The hash for fingerprints, if not sha256."}},
     auth_keys},
    {"ssh.check_key_file",
     "ssh.check_key for each key in a file.",
     {},
     [](Context& context, const Args& args) { return Value(for_each_in_source(context, args, "ssh.check_key")); },
     kFileParams},
    {"ssh.set_auth_key_from_file",
     "ssh.set_auth_key for each key in a file.",
     {},
     [](Context& context, const Args& args) {
       return gravest(for_each_in_source(context, args, "ssh.set_auth_key"),
                      {"fail", "Invalid public key", "replace", "new", "no change"});
     },
     kFileParams},
    {"ssh.rm_auth_key_from_file",
     "ssh.rm_auth_key for each key in a file.",
     {},
     [](Context& context, const Args& args) {
       return gravest(for_each_in_source(context, args, "ssh.rm_auth_key"),
                      {"Key not removed", "Key removed", "Key not present"});
     },
     kFileParams},
    {"ssh.host_keys",
     "This machine's keys.",
     {{"keydir=None", "Their folder, if not /etc/ssh."},
      {"private=True", "With the private ones."},
      {"certs=True", "With the certificates."}},
     host_keys},
    {"ssh.user_keys",
     "Users' own keys.",
     {kUsers,
      {"pubfile=None", "The public key's file, or False for none. By default, the usual names."},
      {"prvfile=None", "Likewise the private key's."}},
     user_keys},
    {"ssh.key_is_encrypted", "Whether a private key needs a passphrase.", {{"key", "Its file."}}, is_encrypted},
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
