#include "minion/credentials.h"

#include <algorithm>
#include <random>

#include "base/digest.h"
#include "fleet/names.h"
#include "grains/grains.h"
#include "host/files.h"
#include "host/network.h"
#include "host/path.h"
#include "value/order.h"

namespace brine {
namespace {

// "host", "host:port", an IPv6 address, or "[address]:port".
net::Address parse_address(std::string_view text, const std::string& default_port) {
  const bool has_port = text.starts_with('[') ? contains(text, "]:") : std::ranges::count(text, ':') == 1;
  const size_t colon = has_port ? text.rfind(':') : text.size();
  return {std::string(trim(text.substr(0, colon), "[]")),
          has_port ? std::string(text.substr(colon + 1)) : default_port};
}

// The id, then a line for each grain by which the master may accept the key.
std::string introduction(const Dict& options) {
  std::string text = str(options.at("id"));
  if (!fleet::is_minion_id(text)) fail(Fault::Config, "{} cannot be a minion id", repr(text));
  for (const std::string& name : to_strings(options.get("autosign_grains"))) {
    text += fmt::format("\n{}={}", name, load_grains(options).as_dict().get(name));
  }
  return text;
}

net::Tls own_tls(const Dict& options) {
  return {net::Key::load_or_create(str(options.at("pki_dir")), "minion", options.at("keysize").as_int()),
          net::Tls::Side::Client};
}

std::optional<net::Address> source_address(const Dict& options) {
  net::Address source{str(options.at("source_address")), str(options.at("source_ret_port"))};
  if (const Value name = options.at("source_interface_name"); name.truthy()) {
    std::vector<host::Interface> chosen = host::interfaces();
    std::erase_if(chosen, [&](const host::Interface& interface) { return name != interface.name; });
    const std::vector<ip::Address> addresses = host::addresses_of(chosen, options.get("ipv6").truthy() ? 6 : 4, true);
    if (addresses.empty()) fail(Fault::Os, "The interface {} has no address", name);
    source.host = addresses.front().str();
  }
  return source.host.empty() && source.port == "0" ? std::nullopt : std::optional(source);
}

}  // namespace

std::vector<net::Address> master_addresses(const Dict& options) {
  std::vector<net::Address> addresses;
  for (const std::string& master : to_strings(options.get("master")))
    addresses.push_back(parse_address(master, str(options.get("master_port"))));
  if (addresses.empty()) fail(Fault::Config, "The option 'master' names no master");
  if (options.get("random_master").truthy() || options.get("master_shuffle").truthy())
    std::ranges::shuffle(addresses, std::random_device());
  return addresses;
}

Credentials::Credentials(const Dict& options)
    : options_(options), tls_(own_tls(options)), introduction_(introduction(options)) {}

net::Stream Credentials::approach(const net::Address& master, size_t attempt) {
  // As after saltutil.regen_keys.
  if (!host::exists(path::join(str(options_.at("pki_dir")), "minion.pem"))) tls_ = own_tls(options_);
  net::Stream stream(net::start_connecting(master, attempt, source_address(options_)), &tls_);
  stream.send({.body = introduction_});
  return stream;
}

void Credentials::check_signature(const net::Key& key, const net::Message& verdict) const {
  const std::string signer = fmt::format("{}/{}.pub", options_.at("pki_dir"), options_.at("master_sign_key_name"));
  if (!net::Key::load_public(signer).has_signed(key,
                                                base64_decode(str(verdict.head.get("signature", ""))).value_or("")))
    throw NotAdmitted("impostor",
                      fmt::format("The master's key is not signed by {}. Is master_sign_pubkey set there?", signer));
}

void Credentials::check_admission(const net::Stream& stream, const net::Message& verdict) const {
  const net::Key key = stream.peer_key();
  const std::string pin = path::join(str(options_.at("pki_dir")), "minion_master.pub");
  const bool has_pin = host::lstat_of(pin).has_value(), is_pinned = has_pin && key.is(host::read_file(pin));
  if (options_.at("verify_master_pubkey_sign").truthy()) {
    if (!is_pinned || options_.at("always_verify_signature").truthy()) check_signature(key, verdict);
  } else if (has_pin && !is_pinned) {
    throw NotAdmitted(
        "impostor",
        fmt::format("The master's key is not the one in {}. If it was changed on purpose, remove that file", pin));
  }
  if (const Value wanted = options_.get("master_finger"); wanted.truthy()) {
    const std::string actual = net::fingerprint(key.public_pem(), str(options_.at("hash_type")));
    if (wanted != actual)
      throw NotAdmitted("impostor",
                        fmt::format("The master's fingerprint is {}, which is not that in master_finger", actual));
  }
  const std::string said = verdict.text("op");
  if (said != "accepted") throw NotAdmitted(said, verdict.text("why"));
  if (!is_pinned) host::write_file(pin, key.public_pem(), {.mode = 0644});
}

}  // namespace brine
