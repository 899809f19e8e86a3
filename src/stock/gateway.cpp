#include "stock/gateway.h"

#include <sys/socket.h>

#include <algorithm>
#include <unordered_map>

#include "base/log.h"
#include "fleet/names.h"
#include "net/side_thread.h"
#include "stock/commands.h"
#include "stock/state_runs.h"
#include "stock/verdict.h"

namespace brine::stock {
namespace {

constexpr double kSilentSeconds = 10;
constexpr size_t kMostSilent = 1024;
constexpr size_t kMostClearBytes = 8 << 10;
constexpr double kSignInPauseSeconds = 0.25;
// A session remembers each of its nonces, and ends when it has this many.
constexpr size_t kMostNonces = 8192;
constexpr size_t kMostConnections = 64;
// A stock minion that hears anything unsealed signs in again, and in the end gives up with an error.
constexpr std::string_view kBadLoad = "bad load", kFailed = "The master could not serve the request";

const Command* find_command(std::string_view name) {
  for (const std::span<const Command> table : {job_commands(), file_commands(), data_commands()}) {
    if (const auto found = std::ranges::find(table, name, &Command::name); found != table.end()) return &*found;
  }
  return nullptr;
}

std::string complaint(std::string_view text) {
  return net::pack(Dict{{"enc", "clear"}, {"load", Dict{{"ret", text}}}});
}

struct Session {
  SharedKey key;
  double started = net::now();
  std::vector<size_t> nonces;  // Their hashes.
};

struct Account {
  net::Key key;
  Member member;
  Session session;
  std::string token;  // Once it has been checked.
  size_t connections = 0;
  StateRuns runs;
};

// A connection to `ret_port`.
struct Line {
  bool is_busy = false;
  bool has_signed_in = false;
  std::weak_ptr<Account> owner;
  net::SideThread::Ticket sealing;
  std::optional<net::Watcher> pause;
};

// A connection that has yet to show which channel it is.
struct Newcomer {
  host::Descriptor socket;
  std::optional<net::Watcher> first_byte, deadline;
};

class SaltGateway : public Gateway {
 public:
  SaltGateway(const Dict& options, const net::Key& key, Voucher voucher, Core& core, host::Descriptor publish_port)
      : options_(options),
        key_(key),
        public_pem_(trim(key.public_pem())),
        voucher_(std::move(voucher)),
        core_(core),
        publisher_(options, key, core, std::move(publish_port), std::bind_front(&SaltGateway::note_gone, this)),
        hashes_(str(options.at("hash_type"))),
        port_(core, Zmtp::Role::Router,
              {std::bind_front(&SaltGateway::take, this), std::bind_front(&SaltGateway::remove, this)}) {}

  void accept(host::Descriptor socket, std::function<void(host::Descriptor)> otherwise) override {
    if (newcomers_.size() >= kMostSilent) newcomers_.erase(newcomers_.begin());
    const uint64_t number = ++last_newcomer_;
    Newcomer& newcomer = newcomers_[number];
    newcomer.socket = std::move(socket);
    newcomer.deadline.emplace([this, number] { newcomers_.erase(number); }).after(kSilentSeconds);
    newcomer.first_byte.emplace(std::bind_front(&SaltGateway::sort, this, number, std::move(otherwise)))
        .on_ready(newcomer.socket.get());
  }

 private:
  void sort(uint64_t number, const std::function<void(host::Descriptor)>& otherwise) {
    host::Descriptor socket = std::move(newcomers_.extract(number).mapped().socket);
    char first = 0;
    if (recv(socket.get(), &first, 1, MSG_PEEK) != 1) return;
    first == Zmtp::kFirstByte ? port_.accept(std::move(socket)) : otherwise(std::move(socket));
  }

  // It may come back with another config.
  void note_gone(const std::string& id) {
    if (const auto account = accounts_.find(id); account != accounts_.end())
      account->second->member.usual_pillarenv.reset();
  }

  void remove(uint64_t number) {
    const auto line = lines_.extract(number);
    const std::shared_ptr<Account> owner = line ? line.mapped().owner.lock() : nullptr;
    if (!owner) return;
    --owner->connections;
    owner->runs.end(*owner->member.inlet, number);
  }

  void respond(uint64_t number, std::string packed) {
    const auto line = lines_.find(number);
    if (line != lines_.end() && std::exchange(line->second.is_busy, false))
      port_.send(number, {.body = std::move(packed)});
  }

  void take(uint64_t number, const net::Message& message) {
    if (!message.head.empty()) return;
    if (std::exchange(lines_[number].is_busy, true)) throw net::BrokenConnection("it does not wait for its answers");
    try {
      const Fields envelope(message.body, kMostClearBytes);
      if (envelope.get("version") != Value(kProtocolVersion))
        fail(Fault::Value, "Only version {} of Salt's protocol is accepted", kProtocolVersion);
      envelope.bytes("enc") == "aes" ? take_sealed(number, envelope) : take_clear(number, envelope.packed("load"));
    } catch (const Error& error) {
      refuse(number, error);
    }
  }

  void refuse(uint64_t number, const Error& error) {
    log::info("Refused a request from {}: {}", port_.address(number), error.message());
    respond(number, net::pack(kBadLoad));
  }

  // This is all that is served without a session.
  void take_clear(uint64_t number, std::string_view packed) {
    if (packed.size() > kMostClearBytes) fail(Fault::Value, "It is too large");
    const Fields load(packed);
    if (load.bytes("cmd") == "ping") return respond(number, net::pack(net::unpack(packed)));
    if (load.bytes("cmd") != "_auth") fail(Fault::Value, "It has not signed in");
    // Or the master would sign bytes of a stranger's choosing, which might also be a job.
    if (!is_nonce(load.bytes("nonce"))) fail(Fault::Value, "Its nonce is malformed");
    if (!is_wrapping_algorithm(load.bytes("enc_algo"))) return answer_sign_in(number, complaint("bad enc algo"));
    if (!is_signing_algorithm(load.bytes("sig_algo"))) return answer_sign_in(number, complaint("bad sig algo"));
    lines_.at(number).sealing =
        side_thread_.submit(std::bind_front(&Verdict::sealed, sign_in(load, port_.address(number)), key_),
                            std::bind_front(&SaltGateway::take_verdict, this, number));
  }

  void take_verdict(uint64_t number, std::future<std::string> sealed) {
    lines_.at(number).sealing.reset();
    try {
      answer_sign_in(number, sealed.get());
    } catch (const Error& error) {
      refuse(number, error);
    }
  }

  void answer_sign_in(uint64_t number, std::string reply) {
    Line& line = lines_.at(number);
    if (!std::exchange(line.has_signed_in, true)) return respond(number, std::move(reply));
    line.pause.emplace([this, number, reply] { respond(number, reply); }).after(kSignInPauseSeconds);
  }

  // It proves nothing, so it must take nothing from a minion: the answer is of use only to the holder of the key.
  Verdict sign_in(const Fields& load, const std::string& address) {
    const std::string id(load.bytes("id"));
    const net::Key key = net::Key::of_peer(load.bytes("pub"));
    const std::string_view standing =
        fleet::is_minion_id(id) ? core_.judge(id, key, load.get("autosign_grains", Dict()).as_dict()) : "rejected";
    Verdict verdict{MapWriter({{"nonce", load.bytes("nonce")}}), std::string(load.bytes("sig_algo"))};
    if (standing == "accepted")
      admit(account_for(id, key, address), load, verdict);
    else
      verdict.body.add("ret", standing == "full" ? Value(standing) : Value(standing == "pending"));
    return verdict;
  }

  std::shared_ptr<Account> find_account(const std::string& id) {
    core_.catch_up();
    const auto found = accounts_.find(id);
    return found != accounts_.end() && found->second->member.inlet->is_open() ? found->second : nullptr;
  }

  Account& account_for(const std::string& id, const net::Key& key, const std::string& address) {
    if (const std::shared_ptr<Account> known = find_account(id)) {
      known->runs.end_all(*known->member.inlet);
      return *known;
    }
    if (accounts_.contains(id)) publisher_.rotate_key();
    const auto ended = [this, id] {
      if (!accounts_.contains(id) || find_account(id)) return;
      accounts_.erase(id);
      publisher_.rotate_key();
    };
    return *(accounts_[id] = std::make_shared<Account>(key, Member{id, Inlet::open(core_, id, address, {}, ended)}));
  }

  Session& session_of(Account& account) const {
    if (account.session.nonces.size() >= kMostNonces ||
        net::now() - account.session.started > options_.at("publish_session").as_float())
      account.session = {};
    return account.session;
  }

  void admit(Account& account, const Fields& load, Verdict& verdict) {
    const Publisher::FleetKey& fleet = publisher_.fleet_key();
    verdict.body.add("enc", "pub")
        .add("pub_key", public_pem_)
        .add("publish_port", options_.at("publish_port"))
        .add_bytes("sig", fleet.signature);
    if (const std::string signature = voucher_(verdict.signing); !signature.empty())
      verdict.body.add("pub_sig", signature + '\n');
    verdict.grant = {.minion = account.key,
                     .wrapping = std::string(load.bytes("enc_algo")),
                     .fleet_key = fleet.key.text(),
                     .session_key = session_of(account).key.text(),
                     .token = std::string(load.bytes("token"))};
  }

  void check_token(Account& account, std::string_view token) {
    if (!account.token.empty() && are_same_secret(account.token, token)) return;
    if (!has_signed_text(account.key, kTokenText, token)) fail(Fault::Value, "Its token is not its own");
    account.token = token;
    core_.note_arrival(account.member.id);
  }

  void trust(uint64_t number, const std::shared_ptr<Account>& account) {
    Line& line = lines_.at(number);
    if (!line.owner.expired() || account->connections >= kMostConnections) return;
    line.owner = account;
    ++account->connections;
    port_.trust(number);
  }

  void take_sealed(uint64_t number, const Fields& envelope) {
    const std::shared_ptr<Account> account = find_account(std::string(envelope.bytes("id")));
    if (!account) fail(Fault::Value, "It has no session");
    Session& session = session_of(*account);
    const std::optional<std::string> plain = session.key.open(envelope.bytes("load"));
    if (!plain) fail(Fault::Value, "It is not sealed with the session's key");
    const Fields load(*plain);
    if (load.bytes("id") != account->member.id) fail(Fault::Value, "It names another minion");
    check_token(*account, load.bytes("tok"));
    const std::string_view nonce = load.bytes("nonce"), name = load.bytes("cmd");
    if (!is_nonce(nonce)) fail(Fault::Value, "Its nonce is malformed");
    const size_t mark = std::hash<std::string_view>()(nonce);
    const bool is_repeat = std::ranges::count(session.nonces, mark) > 0;
    // A minion that has waited too long for its pillar sends the same bytes again.
    if (is_repeat && name != "_pillar") fail(Fault::Value, "It is a replay");
    if (!is_repeat) {
      session.nonces.push_back(mark);
      trust(number, account);
    }
    const Sealer seal = name == "_pillar" ? pillar_sealer(account->key, envelope, std::string(nonce))
                                          : [key = session.key, nonce = std::string(nonce)](std::string_view packed) {
                                              return pack_bytes(key.seal(packed, nonce));
                                            };
    serve(*account, number,
          {options_, publisher_, hashes_, account->member, load, is_repeat,
           [this, number, seal](std::optional<std::string_view> packed) {
             respond(number, packed ? seal(*packed) : net::pack(kFailed));
           }});
  }

  using Sealer = std::function<std::string(std::string_view packed)>;

  // A pillar has a key of its own, and is signed.
  Sealer pillar_sealer(const net::Key& minion, const Fields& envelope, std::string nonce) const {
    const SharedKey key;
    const std::string signing(envelope.bytes("sig_algo"));
    if (!is_signing_algorithm(signing)) fail(Fault::Value, "It names no algorithm for signatures");
    return [this, key, signing, nonce = std::move(nonce),
            wrapped = wrap(minion, key.text(), envelope.bytes("enc_algo"))](std::string_view pillar) {
      const std::string data =
          MapWriter().add_bytes("key", wrapped).add_packed("pillar", pillar).add("nonce", nonce).packed();
      const std::string proof =
          MapWriter().add_bytes("data", data).add_bytes("sig", sign(key_, data, signing)).packed();
      return MapWriter().add_bytes("key", wrapped).add_bytes("pillar", key.seal(proof)).packed();
    };
  }

  void serve(Account& account, uint64_t number, const Request& request) {
    const Command* command = find_command(request.load.bytes("cmd"));
    try {
      if (command && command->name == "_master_opts" && lines_.at(number).owner.lock().get() == &account)
        account.runs.begin(*account.member.inlet, number);
      command ? command->translate(request) : request.reply(Dict());
    } catch (const Error& error) {
      log::warning("Failed to serve {} for {}: {}", repr(request.load.bytes("cmd")), request.member.id,
                   error.message());
      request.answer(std::nullopt);
    }
  }

  const Dict& options_;
  const net::Key key_;
  const std::string public_pem_;
  const Voucher voucher_;
  Core& core_;
  Publisher publisher_;
  FileHashes hashes_;
  Port port_;
  net::SideThread side_thread_;
  uint64_t last_newcomer_ = 0;
  std::map<uint64_t, Newcomer> newcomers_;
  std::unordered_map<uint64_t, Line> lines_;
  std::unordered_map<std::string, std::shared_ptr<Account>> accounts_;
};

}  // namespace

std::unique_ptr<Gateway> Gateway::open(const Dict& options, const net::Key& key, Voucher voucher, Core& core,
                                       host::Descriptor publish_port) {
  return std::make_unique<SaltGateway>(options, key, std::move(voucher), core, std::move(publish_port));
}

}  // namespace brine::stock
