// The function of the ssh execution module that templates call.
#include "base/digest.h"
#include "func/registry.h"
#include "modules/tool.h"

namespace brine {
namespace {

std::string fingerprint(std::string_view key, const std::string& algorithm) {
  const std::string hex = hex_digest(algorithm, key);
  Views octets;
  for (size_t i = 0; i < hex.size(); i += 2) octets.push_back(std::string_view(hex).substr(i, 2));
  return join(octets, ":");
}

Value scan_host_keys(Context&, const Args& args) {
  Strings argv = {"ssh-keyscan", "-T", args.text("timeout")};
  if (args.flag("port")) argv.insert(argv.end(), {"-p", args.text("port")});
  if (args.flag("enc")) argv.insert(argv.end(), {"-t", args.text("enc")});
  if (args.flag("hash_known_hosts")) argv.emplace_back("-H");
  argv.insert(argv.end(), {"--", args.text("hostname")});
  const std::string algorithm = ascii_lower(args.optional_text("fingerprint_hash_type").value_or("sha256"));
  const std::string report = ask_tool({argv}).out;
  List entries;
  for (const std::string_view line : split_lines(report)) {
    const Views fields = split_words(line);
    const std::optional<std::string> key =
        fields.size() == 3 && fields[0] != "#" ? base64_decode(fields[2]) : std::nullopt;
    if (!key) continue;
    entries.emplace_back(Dict{{"hostname", fields[0]},
                              {"key", fields[2]},
                              {"enc", fields[1]},
                              {"fingerprint", fingerprint(*key, algorithm)}});
  }
  return entries.empty() ? Value() : entries;
}

constexpr FunctionDef kFunctions[] = {{"ssh.recv_known_host_entries",
                                       "The keys that an SSH server offers, or None.",
                                       {{"hostname", "The server."},
                                        {"enc=None", "Only this type of key."},
                                        {"port=None", "Its port, if not 22."},
                                        {"hash_known_hosts=True", "Hash the host's name in each entry."},
                                        {"timeout=5", "Seconds to wait for it."},
                                        {"fingerprint_hash_type=None", "The hash for fingerprints, if not sha256."}},
                                       scan_host_keys}};

}  // namespace

void add_ssh_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
