#include "stock/session.h"

#include <ctime>

#include "host/files.h"
#include "host/path.h"

namespace brine::stock {
namespace {

net::Message refusal_in(const Fields& body) {
  const Value said = body.get("ret");
  if (said == "full") return {{{"op", "full"}, {"why", "The master has no room for another minion"}}};
  if (said.is_true())
    return {
        {{"op", "pending"},
         {"why", "The master is waiting for this minion's key to be accepted. On the master, run: salt-key -a ID"}}};
  return {{{"op", "rejected"}, {"why", "The master has rejected this minion's key, or has another under its id"}}};
}

// A master that cannot go on says so in a bare string.
void require_map(std::string_view reply) {
  if (const std::string_view said = bytes_in(reply); !said.empty())
    throw net::BrokenConnection("the master answered " + repr(said.substr(0, 200)));
}

}  // namespace

Session::Session(const Dict& options, Identity identity)
    : options_(options),
      identity_(std::move(identity)),
      wrapping_(str(options.at("encryption_algorithm"))),
      signing_(str(options.at("signing_algorithm"))) {}

// Salt's token is left out: the signature over the nonce already shows that the master holds its key.
std::string Session::sign_in_request() {
  if (public_pem_.empty()) public_pem_ = trim(identity_.key.public_pem());
  Dict load{{"cmd", "_auth"},        {"id", options_.at("id")}, {"nonce", nonce_ = new_nonce()},
            {"enc_algo", wrapping_}, {"sig_algo", signing_},    {"pub", public_pem_}};
  if (!identity_.autosign_grains.empty()) load.set("autosign_grains", identity_.autosign_grains);
  return net::pack(Dict{{"enc", "clear"}, {"version", kProtocolVersion}, {"load", std::move(load)}});
}

void Session::require_signed(const net::Key& key, std::string_view packed, std::string_view signature) const {
  if (!has_signed(key, packed, signature, signing_) || Fields(packed).bytes("nonce") != nonce_)
    throw net::BrokenConnection("an answer is not signed by the master, or is to another request");
}

SharedKey Session::unwrap_key(std::string_view wrapped) const {
  return SharedKey(unwrap(identity_.key, wrapped, wrapping_).value_or(""));
}

net::Message Session::take_sign_in(std::string_view reply) {
  require_map(reply);
  const Fields envelope(reply);
  if (!envelope.has("sig")) require_map(Fields(envelope.packed("load")).packed("ret"));
  const std::string_view packed = envelope.bytes("load");
  const Fields body(packed);
  if (!body.has("pub_key")) {
    // Before the first admission there is no key to check a refusal with.
    const std::string pin = path::join(str(options_.at("pki_dir")), "minion_master.pub");
    if (host::exists(pin)) require_signed(net::Key::load_public(pin), packed, envelope.bytes("sig"));
    return refusal_in(body);
  }
  if (!master_key_) master_key_ = net::Key::of_peer(body.bytes("pub_key"));
  require_signed(*master_key_, packed, envelope.bytes("sig"));
  key_ = unwrap_key(body.bytes("session"));
  wrapped_fleet_key_ = body.bytes("aes");
  fleet_key_.reset();
  // As in Salt, the minion's own option counts unless it is 4506.
  const Value port = options_.get("publish_port", 4506);
  publish_port_ = str(str(port) == "4506" ? body.get("publish_port") : port);
  return {{{"op", "accepted"}, {"is_known", true}, {"signature", body.bytes("pub_sig")}}};
}

const SharedKey& Session::fleet_key() {
  if (!fleet_key_) fleet_key_ = unwrap_key(wrapped_fleet_key_);
  return *fleet_key_;
}

Dict Session::share() const {
  return {{"key", key_.value().text()}, {"token", Value::bytes(token_)}, {"master", master_key_.value().public_pem()}};
}

void Session::resume(const Dict& shared) {
  key_.emplace(str(shared.at("key")));
  token_ = shared.at("token").as_str();
  master_key_ = net::Key::of_peer(shared.at("master").as_str());
}

std::string Session::seal(MapWriter load) {
  if (token_.empty()) token_ = sign_text(identity_.key, kTokenText);
  load.add("id", options_.at("id")).add("ts", std::time(nullptr));
  if (options_.at("minion_sign_messages").truthy()) load.add_bytes("sig", sign(identity_.key, load.packed(), signing_));
  load.add("nonce", nonce_ = new_nonce()).add_bytes("tok", token_);
  return MapWriter({{"enc", "aes"},
                    {"version", kProtocolVersion},
                    {"id", options_.at("id")},
                    {"enc_algo", wrapping_},
                    {"sig_algo", signing_}})
      .add_bytes("load", key_.value().seal(load.packed()))
      .packed();
}

std::optional<std::string> Session::open(std::string_view reply) const {
  return key_.value().open(bytes_in(reply), nonce_);
}

std::optional<std::string> Session::open_pillar(std::string_view reply) const {
  if (!bytes_in(reply).empty()) return std::nullopt;
  const Fields envelope(reply);
  if (!envelope.has("key")) return std::nullopt;
  const std::string opened = unwrap_key(envelope.bytes("key")).open(envelope.bytes("pillar")).value_or("");
  const Fields proof(opened);
  require_signed(master_key_.value(), proof.bytes("data"), proof.bytes("sig"));
  const Fields data(proof.bytes("data"));
  if (data.bytes("key") != envelope.bytes("key")) throw net::BrokenConnection("a pillar was meant for another minion");
  return std::string(data.packed("pillar"));
}

}  // namespace brine::stock
