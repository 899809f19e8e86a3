#include "modules/pkg/apt_keys.h"

#include <algorithm>

#include "base/digest.h"
#include "base/error.h"
#include "host/files.h"
#include "host/path.h"
#include "host/temporary_folder.h"
#include "modules/tool.h"

namespace brine::apt {
namespace {

constexpr std::string_view kArmourStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

// The packets of every armoured block, or nothing if one is damaged.
std::string dearmour(std::string_view text) {
  std::string packets;
  const Views blocks = split(text, kArmourStart);
  for (size_t index = 1; index < blocks.size(); ++index) {
    const Partition block = partition(blocks[index], "-----END");
    std::string encoded;
    for (const std::string_view line : split_lines(block.before)) {
      const bool is_header_or_checksum = contains(line, ":") || (trim(line).starts_with('=') && trim(line).size() == 5);
      if (!is_header_or_checksum) encoded += line;
    }
    const std::optional<std::string> decoded = base64_decode(encoded);
    if (!block.found || !decoded) return {};
    packets += *decoded;
  }
  return packets;
}

bool starts_with_public_key(std::string_view packets) {
  // The tag of a public key packet, in the old format with each size of length, and in the new one.
  return !packets.empty() && contains("\x98\x99\x9a\xc6", packets.substr(0, 1));
}

void must_run(Context& context, host::Command command) {
  const host::Finished done = run_tool(context, std::move(command));
  if (done.status != 0) fail(Fault::Command, "Error: failed to change the keyring: {}", done.err);
}

// A home for gpg, so that root's own keys and settings play no part.
class GpgHome {
 public:
  std::string file(std::string_view name) const { return path::join(folder_.path(), name); }
  host::Command gpg(Strings words) const {
    words.insert(words.begin(), {"gpg", "--batch", "--homedir", folder_.path()});
    return {std::move(words)};
  }

 private:
  host::TemporaryFolder folder_;
};

void export_keys(Context& context, const GpgHome& home, const std::string& keyring) {
  must_run(context, home.gpg({"--armor", "--output", home.file("exported"), "--export"}));
  install_key(context, host::read_file(home.file("exported")), keyring);
}

}  // namespace

std::string fetch_key(Context& context, const std::string& source, const std::string& saltenv) {
  const Value cached = context.call("cp.cache_file", {source, saltenv});
  if (!cached.truthy()) fail(Fault::Command, "Error: file not found: {}", source);
  return host::read_file(str(cached));
}

void install_key(Context& context, const std::string& key, const std::string& keyring) {
  const std::string packets = starts_with_public_key(key) ? key : dearmour(key);
  if (!starts_with_public_key(packets))
    fail(Fault::Command, "Error: failed to add key: it is not an OpenPGP public key");
  if (keyring.empty()) {
    must_run(context, {.argv = {"apt-key", "add", "-"}, .input = packets});
    return;
  }
  // apt tells the two forms apart by the file's name.
  const bool wants_armour = keyring.ends_with(".asc");
  if (wants_armour && packets == key) fail(Fault::Command, "Error: apt cannot read a binary key from {}", keyring);
  host::make_directories(path::dirname(keyring), 0755);
  host::write_file(keyring, wants_armour ? key : packets, {.mode = 0644});
}

void receive_key(Context& context, const std::string& id, const std::string& server, const std::string& keyring) {
  const std::string_view digits = std::string_view(id).substr(id.starts_with("0x") ? 2 : 0);
  if (digits.empty() || !trim(digits, "0123456789abcdefABCDEF ").empty())
    fail(Fault::Command, "Error: '{}' is not a key ID", id);
  if (keyring.empty() && contains(ask_tool({{"apt-key", "export", id}}).out, kArmourStart)) return;
  const GpgHome home;
  if (host::is_file(keyring)) {
    must_run(context, home.gpg({"--no-autostart", "--import", keyring}));
    if (ask_tool(home.gpg({"--list-keys", id})).status == 0) return;
  }
  must_run(context, home.gpg({"--keyserver", server, "--recv-keys", id}));
  export_keys(context, home, keyring);
}

std::vector<gpg::Key> keys_in(const std::string& keyring) {
  if (keyring.empty())
    return gpg::parse_keys(ask_tool({{"apt-key", "adv", "--batch", "--list-keys", "--with-colons"}}).out);
  const GpgHome home;
  return gpg::parse_keys(ask_tool(home.gpg({"--no-autostart", "--with-colons", "--show-keys", keyring})).out);
}

bool remove_key(Context& context, const std::string& id, const std::string& keyring) {
  const std::vector<gpg::Key> keys = keys_in(keyring);
  const auto key = std::ranges::find_if(keys, [&](const gpg::Key& each) { return each.is_named(id); });
  if (key == keys.end()) return false;
  if (keyring.empty()) {
    must_run(context, {{"apt-key", "del", key->fingerprint}});
  } else if (keys.size() == 1) {
    host::remove_all(keyring);
  } else {
    const GpgHome home;
    must_run(context, home.gpg({"--no-autostart", "--import", keyring}));
    must_run(context, home.gpg({"--no-autostart", "--yes", "--delete-keys", key->fingerprint}));
    export_keys(context, home, keyring);
  }
  return true;
}

}  // namespace brine::apt
