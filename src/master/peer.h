// Those who are connected to the master, and their requests.
#pragma once

#include <set>

#include "fleet/answers.h"
#include "net/connection.h"

namespace brine::master {

// Who is asking. It comes from a minion's key or from the kernel, never from a message.
struct Caller {
  enum class Role { Stranger, Minion, User, Admin };

  Role role = Role::Stranger;
  std::string name;  // A minion id or a user name.
};

struct Peer {
  Caller caller;
  std::string address;
  std::shared_ptr<net::Link> connection;
  bool is_stock = false;       // It is on Salt's channel.
  std::string version;         // Brine's, if it has said.
  std::set<std::string> jobs;  // Those that the minion has started, and not yet returned.

  void send(const net::Message& message) { connection->send(message); }
};

using PeerRef = std::weak_ptr<Peer>;

// Answers one request, now or later. If the asker has gone, nothing happens.
class Reply {
 public:
  Reply(PeerRef asker, Value reference) : asker_(std::move(asker)), reference_(std::move(reference)) {}

  void operator()(const Value& data) const { send(fleet::answer_with(data)); }
  void send(net::Message answer) const {
    answer.head.set("ref", reference_);
    if (const std::shared_ptr<Peer> peer = asker_.lock()) peer->send(answer);
  }
  bool is_wanted() const { return !asker_.expired(); }

 private:
  PeerRef asker_;
  Value reference_;
};

struct Request : net::Message {
  std::shared_ptr<Peer> from;
  Reply reply;

  const Caller& caller() const { return from->caller; }
};

}  // namespace brine::master
