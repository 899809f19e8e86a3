#include "minion/credentials.h"

#include <algorithm>
#include <random>

#include "base/digest.h"
#include "base/log.h"
#include "fleet/names.h"
#include "fleet/tls_record.h"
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

// Those by which the master may accept the key.
Dict autosign_grains(const Dict& options) {
  Dict chosen;
  for (const std::string& name : to_strings(options.get("autosign_grains")))
    chosen.set(name, str(load_grains(options).as_dict().get(name)));
  return chosen;
}

std::optional<net::Address> source_address(const Dict& options, std::string_view port_option) {
  net::Address source{str(options.at("source_address")), str(options.at(port_option))};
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

Credentials::Credentials(const Dict& options) : options_(options), autosign_grains_(autosign_grains(options)) {
  if (const std::string id = str(options.at("id")); !fleet::is_minion_id(id))
    fail(Fault::Config, "{} cannot be a minion id", repr(id));
  key();
}

// It may have been deleted, by saltutil.regen_keys.
const net::Key& Credentials::key() {
  const std::string folder = str(options_.at("pki_dir"));
  if (!key_ || !host::exists(path::join(folder, "minion.pem"))) {
    key_ = net::Key::load_or_create(folder, "minion", options_.at("keysize").as_int());
    tls_.reset();
  }
  return *key_;
}

host::Descriptor Credentials::dial(const net::Address& address, size_t attempt, bool is_for_requests) const {
  return net::start_connecting(address, attempt,
                               source_address(options_, is_for_requests ? "source_ret_port" : "source_publish_port"));
}

net::Stream Credentials::approach(const net::Address& master, size_t attempt) {
  const net::Key& own = key();
  if (!tls_) tls_.emplace(own, net::Tls::Side::Client);
  std::string introduction = str(options_.at("id"));
  for (const auto& [name, value] : autosign_grains_) introduction += fmt::format("\n{}={}", name, value);
  net::Stream stream(dial(master, attempt), &*tls_);
  stream.send({.body = std::move(introduction)});
  return stream;
}

bool Credentials::may_use_salt(const net::Address& master) const {
  return options_.at("salt_channel").truthy() && !fleet::TlsRecord::of_masters(options_).has(master.text());
}

stock::Identity Credentials::identity() { return {key(), autosign_grains_}; }

std::string Credentials::explain_failure(const net::Address& master, const std::string& why) const {
  if (!why.starts_with("TLS: ") || !options_.at("salt_channel").truthy() || may_use_salt(master)) return why;
  return why +
         ". It has been seen on TLS, so Salt's channel is refused. If it is Salt's master again, run: "
         "brine-call --local saltutil.allow_salt";
}

void Credentials::check_tls_admission(const net::Address& master, const net::Stream& stream,
                                      const net::Message& verdict) {
  check_admission(stream.peer_key(), verdict);
  const auto record = fleet::TlsRecord::of_masters(options_);
  try {
    verdict.head.get("allows_salt").truthy() && !has_used_salt_ ? record.forget(master.text())
                                                                : record.mark(master.text());
  } catch (const Error& error) {
    log::error("Cannot note that the master speaks TLS: {}", error.message());  // A full disk must not stop jobs.
  }
}

void Credentials::check_salt_admission(const stock::Session& session, const net::Message& verdict) {
  if (!verdict.is("accepted")) throw NotAdmitted(verdict.text("op"), verdict.text("why"));
  check_admission(session.master_key().value(), verdict);
  has_used_salt_ = true;
}

void Credentials::check_signature(const net::Key& key, const net::Message& verdict) const {
  const std::string signer = fmt::format("{}/{}.pub", options_.at("pki_dir"), options_.at("master_sign_key_name"));
  if (!net::Key::load_public(signer).has_signed(key,
                                                base64_decode(str(verdict.head.get("signature", ""))).value_or("")))
    throw NotAdmitted("impostor",
                      fmt::format("The master's key is not signed by {}. Is master_sign_pubkey set there?", signer));
}

void Credentials::check_admission(const net::Key& key, const net::Message& verdict) const {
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
    const std::string pem = key.public_pem(), algorithm = str(options_.at("hash_type"));
    const std::string actual = net::fingerprint(pem, algorithm);
    // Salt 3008's salt-key prints a hash of the whole file.
    if (wanted != actual && replace_all(str(wanted), ":", "") != hex_digest(algorithm, pem))
      throw NotAdmitted("impostor",
                        fmt::format("The master's fingerprint is {}, which is not that in master_finger", actual));
  }
  const std::string said = verdict.text("op");
  if (said != "accepted") throw NotAdmitted(said, verdict.text("why"));
  if (!is_pinned) host::write_file(pin, key.public_pem(), {.mode = 0644});
}

}  // namespace brine
