#include "minion/credentials.h"

#include <algorithm>
#include <random>

#include "base/digest.h"
#include "fleet/names.h"
#include "grains/grains.h"
#include "host/files.h"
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

std::string minion_socket_path(const Dict& options) {
  const Value identity =
      List{options.get("id"), options.get("pki_dir"), options.get("master"), options.get("master_port")};
  return path::join(str(options.at("sock_dir")),
                    fmt::format("minion-{}.sock", hex_digest("sha256", repr(identity)).substr(0, 12)));
}

Credentials::Credentials(const Dict& options)
    : options_(options),
      tls_(net::Key::load_or_create(str(options.at("pki_dir")), "minion", options.at("keysize").as_int()),
           net::Tls::Side::Client),
      introduction_(introduction(options)) {}

net::Stream Credentials::approach(const net::Address& master, size_t attempt) const {
  net::Stream stream(net::start_connecting(master, attempt), &tls_);
  stream.send({.body = introduction_});
  return stream;
}

void Credentials::check_admission(const net::Stream& stream, const net::Message& verdict) const {
  const net::Key key = stream.peer_key();
  const std::string pin = path::join(str(options_.at("pki_dir")), "minion_master.pub");
  const bool is_pinned = host::lstat_of(pin).has_value();
  if (is_pinned && !key.is(host::read_file(pin))) {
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
