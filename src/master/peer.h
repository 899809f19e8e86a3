// Those who are connected to the master, and their requests.
#pragma once

#include <map>
#include <set>

#include "fleet/answers.h"
#include "master/allowance.h"
#include "net/connection.h"

namespace brine::master {

// Who is asking. It comes from a minion's key, from the kernel or from a token, never from what a message claims.
struct Caller {
  // On the login socket, a request with a valid token is an External's, and any other a Guest's.
  enum class Role { Stranger, Minion, User, Admin, Guest, External };

  Role role = Role::Stranger;
  std::string name;                 // A minion id or a user name.
  std::string eauth, token_digest;  // An External's.
  List rules;                       // Likewise: what `external_auth` grants.
};

struct Peer {
  Caller caller;
  std::string address;
  std::shared_ptr<net::Link> connection;
  bool is_stock = false;  // It is on Salt's channel.
  bool is_subscriber = false;
  std::string version;                           // Brine's, if it has said.
  std::set<std::string> jobs;                    // Those that the minion has started, and not yet returned.
  std::map<std::string, std::string> revisions;  // Of gitfs, for a stock minion's state jobs.
  std::shared_ptr<Allowances> allowances;        // A minion's.

  std::string program() const { return is_stock ? "Salt" : std::string(trim("Brine " + version)); }
  void send(const net::Message& message) { connection->send(message); }
};

using PeerRef = std::weak_ptr<Peer>;

// Answers one request, now or later. If the asker has gone, nothing happens.
class Reply {
 public:
  Reply(PeerRef asker, Value reference) : asker_(std::move(asker)), reference_(std::move(reference)) {}
  // For a task that is done for nobody.
  static Reply none() {
    Reply reply({}, {});
    reply.has_asker_ = false;
    return reply;
  }

  void operator()(const Value& data) const { send(fleet::answer_with(data)); }
  void send(net::Message answer) const {
    answer.head.set("ref", reference_);
    if (const std::shared_ptr<Peer> peer = asker_.lock()) peer->send(answer);
  }
  bool is_wanted() const { return !has_asker_ || !asker_.expired(); }

 private:
  PeerRef asker_;
  Value reference_;
  bool has_asker_ = true;
};

struct Request : net::Message {
  std::shared_ptr<Peer> from;
  Reply reply;

  const Caller& caller() const { return from->caller; }
};

}  // namespace brine::master
