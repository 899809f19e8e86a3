// The functions of the ssh execution module for the keys of other hosts.
#include <algorithm>

#include "base/digest.h"
#include "func/registry.h"
#include "host/guarded_file.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/indexed_text.h"
#include "modules/one_line.h"
#include "modules/ssh/key_line.h"
#include "modules/ssh/params.h"
#include "modules/tool.h"
#include "value/order.h"

namespace brine {
namespace ssh {
namespace {

using Keys = std::vector<KeyLine>;

std::string one_word(const Args& args, std::string_view parameter) {
  std::string text = args.flag(parameter) ? one_line(args, parameter) : "";
  if (split_words(text).size() != 1) fail_for(parameter, fmt::format("{} argument required, as one word", parameter));
  return text;
}

// As the file has it.
std::string host_of(const Args& args) {
  const std::string name = ascii_lower(one_word(args, "hostname"));
  return !args.flag("port") || args.integer("port") == 22 ? name : fmt::format("[{}]:{}", name, args["port"]);
}

std::string hashed(std::string_view host, const std::string& salt = random_bytes(20)) {
  return fmt::format("|1|{}|{}", base64_encode(salt), base64_encode(hmac("sha1", salt, host)));
}

// Patterns and lines with a marker, such as @cert-authority, are for many hosts, and so are never this one's to change.
bool is_for(const KeyLine& line, const std::string& host) {
  if (line.options.starts_with("|1|"))
    return line.options == hashed(host, base64_decode(split(line.options, "|")[2]).value_or(""));
  const std::string names = ascii_lower(line.options);
  return !names.starts_with('@') && std::ranges::count(split(names, ","), host) > 0;
}

Value described(const Keys& keys, const Value& algorithm) {
  List entries;
  for (const KeyLine& line : keys) {
    entries.emplace_back(Dict{{"hostname", line.options},
                              {"key", line.key},
                              {"enc", line.type},
                              {"fingerprint", line.fingerprint(algorithm)}});
  }
  return entries.empty() ? Value() : entries;
}

Keys keys_in(std::string_view text) {
  Keys keys;
  for (const std::string_view each : split_lines(text)) {
    if (std::optional<KeyLine> line = KeyLine::parse(each)) keys.push_back(std::move(*line));
  }
  return keys;
}

std::string line_of(const KeyLine& line) { return std::string(trim(line.text())) + '\n'; }

constexpr const char* kAnyHashed = "|";  // Each has a salt of its own, so it cannot be looked up.

void index_line(std::string_view text, const IndexedText::Add& add) {
  const std::optional<KeyLine> line = KeyLine::parse(text);
  if (!line) return;
  if (line->options.starts_with("|1|")) return add(kAnyHashed, text);
  for (const std::string_view name : split(line->options, ",")) add(ascii_lower(name), text);
}

class KnownHosts {
 public:
  explicit KnownHosts(const Args& args) : owner_(owner_of(args)), path_(path_of(args, owner_)) {}

  const std::string& path() const { return path_; }
  void require() const {
    if (!host::GuardedFile(path_).exists()) fail(Fault::Command, "Known hosts file {} does not exist", path_);
  }

  Keys keys_of(Context& context, const std::string& host) const {
    const auto file = indexed_file(context, "known_hosts", path_, [&] { return host::GuardedFile(path_).contents(); });
    Keys keys = keys_in(join(file->pieces({host, kAnyHashed}, IndexedText::by_line(index_line)), ""));
    std::erase_if(keys, [&](const KeyLine& line) { return !is_for(line, host); });
    return keys;
  }

  // `replace` gives what is to stand in place of a line, or nullopt to keep it.
  void rewrite(Context& context, const std::function<std::optional<std::string>(const KeyLine&)>& replace,
               const Keys& added = {}) {
    const host::GuardedFile file(path_);
    std::string text;
    for (const std::string_view each : split_lines(file.contents())) {
      const std::optional<KeyLine> line = KeyLine::parse(each);
      text += (line ? replace(*line) : std::nullopt).value_or(fmt::format("{}\n", each));
    }
    for (const KeyLine& line : added) text += line_of(line);
    ++context.changes_made();
    file.write(text, owner_);
    // Every user's ssh reads the machine's own file.
    if (!file.exists() && path_ == kMachinesFile) host::check(chmod(path_.c_str(), 0644), path_);
  }

 private:
  static host::User owner_of(const Args& args) {
    const std::optional<host::User> user =
        args.flag("user") ? host::user_named(args.text("user")) : host::user_with_id(geteuid());
    if (!user) fail_for("user", fmt::format("User {} does not exist", args["user"]));
    return *user;
  }

  static std::string path_of(const Args& args, const host::User& owner) {
    const std::string name = known_hosts_name(args);
    if (!args.flag("user") && !path::is_absolute(name))
      fail_for("config", R"(If not specifying a "user", specify an absolute "config".)");
    return path::join(owner.home, name);
  }

  host::User owner_;
  std::string path_;
};

// The line's other hosts keep their key.
std::string without_host(KeyLine line, const std::string& host) {
  Strings others = line.options.starts_with('|') ? Strings() : comma_list(line.options);
  std::erase_if(others, [&](const std::string& name) { return ascii_lower(name) == host; });
  line.options = join(others, ",");
  return others.empty() ? "" : line_of(line);
}

Keys scan(const Args& args) {
  Strings argv = {"ssh-keyscan", "-T", args.text("timeout")};
  if (args.flag("port")) argv.insert(argv.end(), {"-p", args.text("port")});
  if (args.flag("enc")) argv.insert(argv.end(), {"-t", args.text("enc")});
  if (args.flag("hash_known_hosts")) argv.emplace_back("-H");
  argv.insert(argv.end(), {"--", one_word(args, "hostname")});
  return keys_in(ask_tool({argv}).out);
}

bool is_asked_for(const KeyLine& line, const Args& args) {
  if (args.flag("key")) return args["key"] == line.key;
  return !args.flag("fingerprint") ||
         line.fingerprint(args["fingerprint_hash_type"]) == ascii_lower(args.text("fingerprint"));
}

Value check(Context& context, const Args& args) {
  const Keys known = KnownHosts(args).keys_of(context, host_of(args));
  return known.empty()                                                                               ? "add"
         : std::ranges::any_of(known, [&](const KeyLine& line) { return is_asked_for(line, args); }) ? "exists"
                                                                                                     : "update";
}

// With a fingerprint, only the key that has it: nothing vouches for the server's others.
Keys wanted_keys(const Args& args, const std::string& host) {
  if (args.flag("key"))
    return {{args.flag("hash_known_hosts") ? hashed(host) : host, one_word(args, "enc"), one_word(args, "key")}};
  Keys offered = scan(args);
  if (offered.empty()) fail(Fault::Command, "Unable to receive remote host keys");
  std::erase_if(offered, [&](const KeyLine& line) { return !is_asked_for(line, args); });
  if (offered.empty())
    fail_for("fingerprint",
             "Remote host public keys found but none of their fingerprints match the one you have provided");
  return offered;
}

Value set(Context& context, const Args& args) {
  KnownHosts file(args);
  const std::string host = host_of(args);
  const Keys known = file.keys_of(context, host);
  const auto bare = [](const Keys& keys) {
    List all;
    for (const KeyLine& line : keys) all.emplace_back(line.key);
    return sorted(std::move(all));
  };
  const bool is_pinned = args.flag("key") || args.flag("fingerprint");
  if (is_pinned && check(context, args) == "exists") return Dict{{"status", "exists"}, {"keys", bare(known)}};
  const Keys wanted = wanted_keys(args, host);
  const auto is_replaced = [&](const KeyLine& line) {
    return !args.flag("enc") || std::ranges::count(wanted, line.type, &KeyLine::type) > 0;
  };
  Keys replaced;
  std::ranges::copy_if(known, std::back_inserter(replaced), is_replaced);
  if (bare(replaced) == bare(wanted)) return Dict{{"status", "exists"}, {"keys", bare(replaced)}};
  file.rewrite(
      context,
      [&](const KeyLine& line) {
        return is_for(line, host) && is_replaced(line) ? std::optional(without_host(line, host)) : std::nullopt;
      },
      wanted);
  const Value added = args.flag("key")
                          ? List(1, Dict{{"hostname", args["hostname"]}, {"enc", args["enc"]}, {"key", args["key"]}})
                          : described(wanted, args["fingerprint_hash_type"]);
  return Dict{{"status", "updated"}, {"old", described(known, args["fingerprint_hash_type"])}, {"new", added}};
}

Value remove(Context& context, const Args& args) {
  KnownHosts file(args);
  file.require();
  const std::string host = host_of(args);
  file.rewrite(context, [&](const KeyLine& line) {
    return is_for(line, host) ? std::optional(without_host(line, host)) : std::nullopt;
  });
  return Dict{{"status", "removed"}, {"comment", file.path() + " updated."}};
}

Value hash_all(Context& context, const Args& args) {
  KnownHosts file(args);
  file.require();
  file.rewrite(context, [](KeyLine line) -> std::optional<std::string> {
    if (line.options.find_first_of("|@*?!") != std::string::npos) return std::nullopt;
    std::string lines;
    for (const std::string& name : comma_list(line.options)) {
      line.options = hashed(ascii_lower(name));
      lines += line_of(line);
    }
    return lines;
  });
  return Dict{{"status", "updated"}, {"comment", file.path() + " updated."}};
}

// These functions report a failure in their return.
template <Value (*kRun)(Context&, const Args&)>
Value reporting(Context& context, const Args& args) {
  try {
    return kRun(context, args);
  } catch (const Error& error) {
    context.retcode() = 1;
    return Dict{{"status", "error"}, {"error", error.message()}};
  }
}

Value entries(Context& context, const Args& args) {
  return described(KnownHosts(args).keys_of(context, host_of(args)), args["fingerprint_hash_type"]);
}

constexpr Param kHost = {"hostname=None", "The server."}, kRequiredHost = {"hostname", kHost.doc};

constexpr FunctionDef kFunctions[] = {
    {"ssh.recv_known_host_entries",
     "The keys that an SSH server offers, or None.",
     {kRequiredHost, kKeyType, kPort, kHashHosts, kTimeout, kHashType},
     [](Context&, const Args& args) { return described(scan(args), args["fingerprint_hash_type"]); }},
    {"ssh.get_known_host_entries",
     "The keys that are known for a server, or None.",
     {{"user", kOwner.doc}, kRequiredHost, kFile, kPort, kHashType},
     reporting<entries>},
    {"ssh.check_known_host",
     "What knowing a server's key would take: 'add', 'update' or 'exists'.",
     {kOwner, kHost, kHostKey, kFingerprint, kFile, kPort, kHashType},
     reporting<check>},
    {"ssh.set_known_host",
     "Store a server's key. Unless it is given, the server is asked for it.",
     {kOwner, kHost, kFingerprint, kHostKey, kPort, kKeyType, kFile, kHashHosts, kTimeout, kHashType},
     reporting<set>},
    {"ssh.rm_known_host", "Forget a server's keys.", {kOwner, kHost, kFile, kPort}, reporting<remove>},
    {"ssh.hash_known_hosts", "Hash the names in the file.", {kOwner, kFile}, reporting<hash_all>},
};

}  // namespace
}  // namespace ssh

void add_known_host_functions(Registry& registry) { registry.add(ssh::kFunctions); }

}  // namespace brine
