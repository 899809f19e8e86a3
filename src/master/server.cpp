// Takes connections, establishes who is at the other end, and hands their requests to the handlers.
#include "master/server.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/digest.h"
#include "base/log.h"
#include "config/options.h"
#include "fleet/client.h"
#include "host/accounts.h"
#include "host/path.h"
#include "host/tree.h"
#include "master/enrolment.h"
#include "master/services.h"
#include "minion/process.h"
#include "net/sockets.h"

namespace brine::master {
namespace {

using Role = Caller::Role;

// All that a peer may send before its key is accepted.
constexpr net::Limits kIntroduction{.head = 0, .body = 4096};
constexpr double kStrangerSeconds = 10;
constexpr size_t kMostStrangers = 1024;
// For a connection without a heartbeat, as brine-call's is.
constexpr double kIdleSeconds = 900;

const Handler* find_handler(const net::Message& message, Role role) {
  for (const std::span<const Handler> table : {job_handlers(), file_handlers(), data_handlers()}) {
    for (const Handler& handler : table) {
      if (message.is(handler.operation) && std::ranges::count(handler.roles, role)) return &handler;
    }
  }
  return nullptr;
}

// In base64, for minions that trust the signing key rather than this master's own. Empty if it is not asked for.
std::string signature_of(const Dict& options, const net::Key& key) {
  if (!options.at("master_sign_pubkey").truthy()) return "";
  const std::string folder = str(options.at("pki_dir"));
  if (options.at("master_use_pubkey_signature").truthy())
    return std::string(trim(host::read_file(path::join(folder, str(options.at("master_pubkey_signature"))))));
  return base64_encode(
      net::Key::load_or_create(folder, str(options.at("master_sign_key_name")), options.at("keysize").as_int())
          .sign(key));
}

class Server {
 public:
  Server(const Dict& options, const net::Key& key, host::Descriptor port)
      : options_(options),
        tls_(key, net::Tls::Side::Server),
        signature_(signature_of(options, key)),
        local_(net::listen_on(fleet::master_socket_path(options), options.get("publisher_acl").truthy() ? 0666 : 0600),
               std::bind_front(&Server::accept_local, this)),
        services_(options, std::bind_front(&Server::admit_pending, this)),
        remote_(std::move(port), std::bind_front(&Server::accept_remote, this)) {
    housekeeping_.every(std::max(options.at("loop_interval").as_float(), 1.0));
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() { unlink(fleet::master_socket_path(options_).c_str()); }

 private:
  Peer& add_peer(uint64_t number, Caller caller, net::Stream stream) {
    Peer& peer = *(peers_[number] = std::make_shared<Peer>(std::move(caller)));
    peer.connection.emplace(std::move(stream), std::bind_front(&Server::take, this, number),
                            std::bind_front(&Server::remove, this, number));
    peer.connection->push_back();
    return peer;
  }

  void accept_local(host::Descriptor socket) {
    const uid_t uid = net::peer_user(socket);
    const std::optional<host::User> user = host::user_with_id(uid);
    const Caller caller{uid == 0 || uid == geteuid() ? Role::Admin : Role::User,
                        user ? user->name : std::to_string(uid)};
    Peer& peer = add_peer(++last_number_, caller, net::Stream(std::move(socket)));
    if (caller.role != Role::Admin) peer.connection->stream().limits.body = 0;
  }

  void accept_remote(host::Descriptor socket) {
    // The oldest makes way, so that idle connections cannot keep a real minion out.
    if (strangers_.size() >= kMostStrangers)
      peers_.at(strangers_.extract(strangers_.begin()).key())->connection->end("too many peers are waiting");
    const std::string address = net::peer_address(socket);
    Peer& peer = add_peer(++last_number_, {}, net::Stream(std::move(socket), &tls_));
    strangers_[last_number_];
    peer.address = address;
    peer.connection->stream().limits = kIntroduction;
    peer.connection->set_patience(kStrangerSeconds);
  }

  void remove(uint64_t number, const std::string& why) {
    const std::shared_ptr<Peer> peer = std::move(peers_.extract(number).mapped());
    strangers_.erase(number);
    if (!peer->address.empty())
      log::info("The connection of {} from {} ended: {}", peer->caller.name.empty() ? "a stranger" : peer->caller.name,
                peer->address, why);
    services_.jobs.note_gone(*peer);
  }

  void take(uint64_t number, net::Message message) {
    const std::shared_ptr<Peer> peer = peers_.at(number);
    services_.roster.catch_up();  // Its key may just have been deleted.
    if (!peer->connection->is_open()) return;
    if (peer->caller.role == Role::Stranger) return enrol(number, message);
    const Handler* handler = find_handler(message, peer->caller.role);
    const Reply reply(peer, message.head.get("ref").is_int() ? message.head.at("ref") : Value());
    try {
      if (!handler) throw net::BrokenConnection("it sent a request that is not for it to send");
      handler->handle(services_, {std::move(message), peer, reply});
    } catch (const net::BrokenConnection& error) {
      log::warning("Disconnecting {}: {}", peer->caller.name, error.message());
      throw;
    } catch (const Error& error) {
      log::warning("Refused '{}' from {}: {}", handler->operation, peer->caller.name, error.message());
      reply.send(fleet::refusal(error.message()));
    }
  }

  void enrol(uint64_t number, const net::Message& introduction) {
    std::optional<Applicant>& applicant = strangers_.at(number);
    if (applicant) throw net::BrokenConnection("it spoke before its key was accepted");
    applicant.emplace(introduction.body, peers_.at(number)->connection->stream().peer_key());
    decide(number);
  }

  void admit_pending(const std::string& id) {
    for (const auto& [number, applicant] : strangers_) {
      if (applicant && applicant->id == id) due_.push_back(number);
    }
    decider_.after(0);
  }

  void decide(uint64_t number) {
    const std::shared_ptr<Peer> peer = peers_.at(number);
    const Applicant applicant = strangers_.at(number).value();
    Roster& roster = services_.roster;
    const auto most = static_cast<size_t>(options_.at("max_minions").as_int());
    const Verdict verdict = most > 0 && !roster.attending(applicant.id) && roster.count_attending() >= most
                                ? kFull
                                : judge(options_, applicant);
    const bool is_admitted = verdict.name == kAdmitted.name;
    if (services_.events.has_subscribers()) {
      services_.events.fire("salt/auth", {{"result", is_admitted || verdict.name == "pending"},
                                          {"act", verdict.event_action},
                                          {"id", applicant.id},
                                          {"pub", applicant.key.public_pem()}});
    }
    if (!is_admitted) return peer->send({{{"op", verdict.name}, {"why", verdict.why}, {"signature", signature_}}});
    roster.refresh(applicant.id);
    const Roster::Entry* entry = roster.find(applicant.id);
    if (!entry || !applicant.key.is(entry->key)) return peer->connection->end("its key has just been removed");
    peer->caller = {Role::Minion, applicant.id};
    roster.add_connection(peer);
    strangers_.erase(number);
    peer->connection->stream().limits = {};
    peer->connection->set_patience(kIdleSeconds);
    peer->send({{{"op", verdict.name}, {"is_known", entry->pillar.has_value()}, {"signature", signature_}}});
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
  uint64_t last_number_ = 0;
  std::map<uint64_t, std::shared_ptr<Peer>> peers_;
  std::map<uint64_t, std::optional<Applicant>> strangers_;
  std::vector<uint64_t> due_;  // Strangers under whose id a key has been accepted.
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
  if (const std::string log = str(options.at("log_file")); changes_user && !contains(log, "://")) {
    host::make_directories(path::dirname(log), 0755);
    host::check(fchown(host::open_file(log, O_WRONLY | O_CREAT | O_NOFOLLOW, 0640).get(), user->uid, user->gid), log);
  }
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
  const std::string interface =
      options.get("ipv6").truthy() && options.at("interface") == "0.0.0.0" ? "::" : str(options.at("interface"));
  host::Descriptor port = net::listen_on(net::Address{std::string(trim(interface, "[]")), str(options.at("ret_port"))});
  allow_many_connections();
  prepare_folders(options);
  become_user(options);
  const fleet::KeyFolder keys(options);
  for (const std::string_view group :
       {fleet::kPending, fleet::kRejected, fleet::kDenied, std::string_view("minions_autosign")})
    host::make_directories(keys.path_of(group));
  Server server(options, net::Key::load_or_create(str(options.at("pki_dir")), "master", options.at("keysize").as_int()),
                std::move(port));
  when_ready();
  net::run_loop();
  return 0;
}

}  // namespace brine::master
