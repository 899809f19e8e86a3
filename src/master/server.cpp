// Takes connections, establishes who is at the other end, and hands their requests to the handlers.
#include "master/server.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <unordered_map>

#include "base/digest.h"
#include "base/log.h"
#include "config/options.h"
#include "fleet/client.h"
#include "host/accounts.h"
#include "host/path.h"
#include "host/tree.h"
#include "master/enrolment.h"
#include "master/gate.h"
#include "master/passwords.h"
#include "master/services.h"
#include "minion/process.h"
#include "net/sockets.h"
#include "stock/crypto.h"
#include "stock/gateway.h"

namespace brine::master {
namespace {

using Role = Caller::Role;

// All that a peer may send before its key is accepted.
constexpr net::Limits kIntroduction{.head = 0, .body = 4096};
constexpr double kStrangerSeconds = 10, kHandshakeSeconds = 3;
constexpr size_t kMostStrangers = 1024;
// For a connection without a heartbeat, as brine-call's is.
constexpr double kIdleSeconds = 900;

const Handler* find_handler(const net::Message& message, Role role) {
  for (const std::span<const Handler> table : {job_handlers(), file_handlers(), data_handlers(), login_handlers()}) {
    for (const Handler& handler : table) {
      if (message.is(handler.operation) && std::ranges::count(handler.roles, role)) return &handler;
    }
  }
  return nullptr;
}

// For minions that trust the signing key rather than this master's own. It gives "" if that is not asked for. Without
// one of Salt's algorithms, it uses Brine's.
stock::Gateway::Voucher voucher_for(const Dict& options, const net::Key& key) {
  const std::string folder = str(options.at("pki_dir"));
  const bool signs = options.at("master_sign_pubkey").truthy();
  if (!signs || options.at("master_use_pubkey_signature").truthy()) {
    const std::string file = path::join(folder, str(options.at("master_pubkey_signature")));
    return [fixed = signs ? std::string(trim(host::read_file(file))) : ""](std::string_view) { return fixed; };
  }
  return [key, made = std::map<std::string, std::string>(),
          signer = net::Key::load_or_create(folder, str(options.at("master_sign_key_name")),
                                            options.at("keysize").as_int())](std::string_view algorithm) mutable {
    std::string& signature = made[std::string(algorithm)];
    if (signature.empty())
      signature =
          base64_encode(algorithm.empty() ? signer.sign(key) : stock::sign(signer, trim(key.public_pem()), algorithm));
    return signature;
  };
}

// A TLS connection whose key has yet to be accepted.
struct Stranger {
  net::Stream* stream = nullptr;
  std::optional<Applicant> applicant;
  double arrived = net::now();
};

struct Ports {
  host::Descriptor requests;
  host::Descriptor publications;  // None without Salt's channel.
};

class Server final : stock::Core {
 public:
  Server(const Dict& options, const net::Key& key, Ports ports)
      : options_(options),
        tls_(key, net::Tls::Side::Server),
        signature_(voucher_for(options, key)("")),
        local_(net::listen_on(fleet::master_socket_path(options), options.get("publisher_acl").truthy() ? 0666 : 0600),
               std::bind_front(&Server::accept_local, this)),
        services_(options, key, {std::bind_front(&Server::admit_pending, this), [this] { dismiss_minions(); }}),
        remote_(std::move(ports.requests), std::bind_front(&Server::accept_remote, this)) {
    if (ports.publications)
      gateway_ = stock::Gateway::open(options, key, voucher_for(options, key), *this, std::move(ports.publications));
    if (options.get("external_auth").truthy() || options.get("rest_cherrypy").truthy())
      login_.emplace(net::listen_on(fleet::login_socket_path(options), 0666),
                     std::bind_front(&Server::accept_guest, this));
    housekeeping_.every(std::max(options.at("loop_interval").as_float(), 1.0));
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() override {
    unlink(fleet::master_socket_path(options_).c_str());
    unlink(fleet::login_socket_path(options_).c_str());
  }

 private:
  net::Connection& add_peer(Peer peer, net::Stream stream) {
    const uint64_t number = ++last_number_;
    const auto connection =
        std::make_shared<net::Connection>(std::move(stream), std::bind_front(&Server::take, this, number),
                                          std::bind_front(&Server::remove, this, number));
    connection->push_back();
    peer.connection = connection;
    peers_[number] = std::make_shared<Peer>(std::move(peer));
    return *connection;
  }

  void accept_local(host::Descriptor socket) {
    const uid_t uid = net::peer_user(socket);
    const std::optional<host::User> user = host::user_with_id(uid);
    const Caller caller{uid == 0 || uid == geteuid() ? Role::Admin : Role::User,
                        user ? user->name : std::to_string(uid)};
    net::Connection& connection = add_peer({caller}, net::Stream(std::move(socket)));
    if (caller.role != Role::Admin) connection.stream().limits.body = 0;
  }

  void accept_guest(host::Descriptor socket) {
    add_peer({{Role::Guest}}, net::Stream(std::move(socket))).stream().limits.body = 0;
  }

  // Without its shared store, a master can neither keep a return nor know whose key is still good. Its minions try
  // another, and send again what it has not confirmed.
  bool is_cut_off() const { return services_.cluster && !services_.cluster->is_joined(); }

  void dismiss_minions() {
    for (const auto& [number, peer] : peers_) {
      if (!peer->address.empty()) peer->connection->end("the master has lost its shared store");
    }
  }

  void accept_remote(host::Descriptor socket) {
    if (is_cut_off()) return;
    if (!gateway_) return accept_tls(std::move(socket));
    gateway_->accept(std::move(socket), std::bind_front(&Server::accept_tls, this));
  }

  void accept_tls(host::Descriptor socket) {
    // The oldest makes way, so that idle connections cannot keep a real minion out. But it first gets time for its
    // handshake, or when a whole fleet comes at once none would ever finish.
    if (strangers_.size() >= kMostStrangers && net::now() - strangers_.begin()->second.arrived < kHandshakeSeconds)
      return;
    if (strangers_.size() >= kMostStrangers)
      peers_.at(strangers_.extract(strangers_.begin()).key())->connection->end("too many peers are waiting");
    const std::string address = net::peer_address(socket);
    net::Connection& connection = add_peer({.address = address}, net::Stream(std::move(socket), &tls_));
    strangers_[last_number_].stream = &connection.stream();
    connection.stream().limits = kIntroduction;
    connection.set_patience(kStrangerSeconds);
  }

  uint64_t connect(const std::string& id, const std::string& address, std::shared_ptr<net::Link> link) override {
    if (!services_.roster.find(id)) throw net::BrokenConnection("its key has just been removed");
    const auto peer = std::make_shared<Peer>(Peer{{Role::Minion, id}, address, std::move(link), /*is_stock=*/true});
    services_.roster.add_connection(peer);
    services_.workers.note_arrival();
    peers_[++last_number_] = peer;
    return last_number_;
  }

  std::string_view judge(const std::string& id, const net::Key& key, const Dict& grains) override {
    return consider({id, grains, key}, /*is_stock=*/true).name;
  }

  size_t count_accepted() override { return services_.roster.count_accepted(); }
  void catch_up() override { services_.roster.catch_up(); }

  bool has_pillar_of(const std::string& id) override { return services_.roster.has_pillar(id); }

  // The waiver has served its purpose.
  void note_arrival(const std::string& id) override { services_.roster.tls_record().forget(id); }

  void remove(uint64_t number, const std::string& why) override {
    const std::shared_ptr<Peer> peer = std::move(peers_.extract(number).mapped());
    strangers_.erase(number);
    if (!peer->address.empty())
      log::info("The connection of {} from {} ended: {}", peer->caller.name.empty() ? "a stranger" : peer->caller.name,
                peer->address, why);
    services_.jobs.note_gone(*peer);
    if (services_.cluster && peer->caller.role == Role::Minion && !services_.roster.attending(peer->caller.name))
      services_.cluster->unseat(peer->caller.name);
  }

  void take(uint64_t number, net::Message message) override {
    const std::shared_ptr<Peer> peer = peers_.at(number);
    services_.roster.catch_up();  // Its key may just have been deleted.
    if (!peer->connection->is_open()) return;
    if (peer->caller.role == Role::Stranger) return enrol(number, message);
    if (peer->caller.role == Role::Guest || peer->caller.role == Role::External)
      peer->caller = holder_of_token(options_, *services_.store, digest_of_token(str(message.head.get("token", ""))));
    const Handler* handler = find_handler(message, peer->caller.role);
    const Reply reply(peer, message.head.get("ref").is_int() ? message.head.at("ref") : Value());
    if (!handler && peer->caller.role == Role::Guest)
      return reply.send(fleet::refusal(fleet::Denied("Permission denied: the token is missing, wrong or expired")));
    try {
      if (!handler) throw net::BrokenConnection("it sent a request that is not for it to send");
      if (peer->allowances && !peer->allowances->requests.take()) {
        const std::string why = peer->allowances->requests.describe("requests");
        // A return has no answer that could refuse it. The minion keeps it for its next connection.
        if (!message.head.contains("ref")) throw net::BrokenConnection(why);
        throw TooFast(why);
      }
      handler->handle(services_, {std::move(message), peer, reply});
    } catch (const TooFast& error) {
      if (peer->allowances->warnings.take()) log::warning("Refusing {}: {}", peer->caller.name, error.message());
      reply.send(fleet::refusal(error.message()));
    } catch (const net::BrokenConnection& error) {
      log::warning("Disconnecting {}: {}", peer->caller.name, error.message());
      throw;
    } catch (const Error& error) {
      log::warning("Refused '{}' from {}: {}", handler->operation, peer->caller.name, error.message());
      const auto* denied = dynamic_cast<const fleet::Denied*>(&error);
      reply.send(denied ? fleet::refusal(*denied) : fleet::refusal(error.message()));
    }
  }

  void enrol(uint64_t number, const net::Message& introduction) {
    auto& [stream, applicant, arrived] = strangers_.at(number);
    if (applicant) throw net::BrokenConnection("it spoke before its key was accepted");
    applicant.emplace(introduction.body, stream->peer_key());
    decide(number);
  }

  void admit_pending(const std::string& id) {
    for (const auto& [number, stranger] : strangers_) {
      if (stranger.applicant && stranger.applicant->id == id) due_.push_back(number);
    }
    decider_.after(0);
  }

  // For both channels. A minion that it admits is in the roster, with that key.
  Verdict consider(const Applicant& applicant, bool is_stock) {
    Roster& roster = services_.roster;
    const auto most = static_cast<size_t>(options_.at("max_minions").as_int());
    Verdict verdict = most > 0 && !roster.attending(applicant.id) && roster.count_attending() >= most
                          ? kFull
                          : master::judge(options_, applicant);
    if (verdict.name == kAdmitted.name) {
      roster.refresh(applicant.id);
      const Roster::Entry* entry = roster.find(applicant.id);
      if (!entry || !applicant.key.is(entry->key)) throw net::BrokenConnection("its key has just been removed");
      if (is_stock && roster.needs_tls(applicant.id)) {
        log::warning(
            "Refused {0} on Salt's channel, as it has been seen on TLS. To let it back, run: brine-run "
            "manage.allow_salt {0}",
            applicant.id);
        verdict = kNeedsTls;
      }
    }
    if (services_.events.has_subscribers()) {
      services_.events.fire("salt/auth",
                            {{"result", verdict.event_action == "accept" || verdict.event_action == "pend"},
                             {"act", verdict.event_action},
                             {"id", applicant.id},
                             {"pub", applicant.key.public_pem()}});
    }
    return verdict;
  }

  void decide(uint64_t number) {
    const std::shared_ptr<Peer> peer = peers_.at(number);
    const Stranger stranger = strangers_.at(number);
    const std::string& id = stranger.applicant.value().id;
    Roster& roster = services_.roster;
    const Verdict verdict = consider(*stranger.applicant, /*is_stock=*/false);
    if (verdict.name != kAdmitted.name)
      return peer->send({{{"op", verdict.name}, {"why", verdict.why}, {"signature", signature_}}});
    peer->caller = {Role::Minion, id};
    roster.add_connection(peer);
    services_.workers.note_arrival();
    strangers_.erase(number);
    stranger.stream->limits = {};
    peer->connection->set_patience(kIdleSeconds);
    // A brine-call beside a running salt-minion must not lock that out. Brine's daemon does, when it takes over the
    // jobs.
    if (const std::shared_ptr<Peer> daemon = roster.attending(id); !daemon || !daemon->is_stock) roster.note_tls(id);
    peer->send({{{"op", verdict.name},
                 {"is_known", has_pillar_of(id)},
                 {"allows_salt", roster.tls_record().is_waived(id)},
                 {"signature", signature_}}});
  }

  void decide_due() {
    for (const uint64_t number : std::exchange(due_, {})) {
      try {
        if (strangers_.contains(number)) decide(number);
      } catch (const Error& error) {
        peers_.at(number)->connection->end(error.message());
      }
    }
  }

  const Dict& options_;
  const net::Tls tls_;
  const std::string signature_;
  net::Listener local_;  // Before the store is touched, as it fails if another master has it.
  Services services_;
  net::Listener remote_;
  std::optional<net::Listener> login_;
  uint64_t last_number_ = 0;
  std::unordered_map<uint64_t, std::shared_ptr<Peer>> peers_;
  std::map<uint64_t, Stranger> strangers_;
  std::unique_ptr<stock::Gateway> gateway_;  // Null without Salt's channel.
  std::vector<uint64_t> due_;                // Strangers under whose id a key has been accepted.
  net::Watcher decider_{[this] { decide_due(); }};
  net::Watcher housekeeping_{[this] {
    services_.roster.rescan();
    services_.jobs.prune();
    if (options_.at("presence_events").truthy()) services_.roster.announce_presence();
  }};
};

// What root made, or what an earlier master that ran as root left, goes to the master's user.
void prepare_folders(const Dict& options) {
  const std::optional<host::User> user = geteuid() == 0 ? host::user_named(str(options.at("user"))) : std::nullopt;
  const auto hand_over = [&](const std::string& path) {
    host::check(lchown(path.c_str(), user->uid, user->gid), path);
  };
  const bool changes_user = user && user->uid != 0;
  for (const std::string_view option : {"pki_dir", "cachedir", "sock_dir"}) {
    const std::string folder = str(options.at(option));
    host::make_directories(folder, option == "pki_dir" ? 0700 : 0755);
    // Not if it is the user's already, who could then swap links into it.
    if (!changes_user || host::lstat_of(folder).value().st_uid != 0 || host::is_symlink(folder)) continue;
    const std::vector<host::TreeEntry> entries = host::list_tree(folder);
    std::for_each(entries.rbegin(), entries.rend(), [&](const host::TreeEntry& entry) { hand_over(entry.path); });
    hand_over(folder);
  }
  give_log_to_user(options, str(options.at("log_file")));
}

Ports open_ports(const Dict& options) {
  const std::string interface =
      options.get("ipv6").truthy() && options.at("interface") == "0.0.0.0" ? "::" : str(options.at("interface"));
  const auto open = [&](std::string_view option) {
    return net::listen_on(net::Address{std::string(trim(interface, "[]")), str(options.at(option))});
  };
  Ports ports{open("ret_port"), host::Descriptor()};
  try {
    if (options.at("salt_channel").truthy()) ports.publications = open("publish_port");
  } catch (const Error& error) {
    // A second master on one machine may have set only its ret_port.
    log::error("Stock Salt minions are not served, as the publish_port cannot be opened: {}", error.message());
  }
  return ports;
}

// A connection takes a descriptor, and the usual soft limit is about a thousand.
void allow_many_connections() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int run_master(Dict options, const std::function<void()>& when_ready) {
  refuse_unsupported_options(options, Use::MasterDaemon);
  check_external_auth(options);
  Ports ports = open_ports(options);
  allow_many_connections();
  prepare_folders(options);
  become_user(options);
  const fleet::KeyFolder keys(options);
  for (const std::string_view group :
       {fleet::kPending, fleet::kRejected, fleet::kDenied, std::string_view("minions_autosign")})
    host::make_directories(keys.path_of(group));
  Server server(options, net::Key::load_or_create(str(options.at("pki_dir")), "master", options.at("keysize").as_int()),
                std::move(ports));
  when_ready();
  net::run_loop();
  return 0;
}

}  // namespace brine::master
