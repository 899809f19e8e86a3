// A simulated stock minion's connection to `ret_port`, which carries one request at a time.
#pragma once

#include <deque>
#include <list>

#include "net/connection.h"
#include "net/sockets.h"
#include "stock/zmtp.h"

namespace brine {

inline net::Stream connect_as_salt(const net::Address& address, stock::Zmtp::Role role) {
  net::Stream stream = stock::zmtp_stream(net::start_connecting(address, 0), role);
  stock::zmtp_of(stream).prefers_tls = false;
  return stream;
}

class RequestLine {
 public:
  // Descriptors are short, so the lines of a pool take turns. Each makes its first connection itself. After that a real
  // minion's would still be open, so it takes over another's if it can.
  struct Pool {
    size_t free;
    std::list<RequestLine*> queue;
  };
  struct Request {
    std::function<std::string()> write;
    std::function<void(std::string_view)> take_reply;
  };

  // Without a pool, it stays open.
  RequestLine(net::Address master, Pool* pool, std::function<void(const std::string&)> on_end)
      : master_(std::move(master)), pool_(pool), on_end_(std::move(on_end)) {}
  RequestLine(const RequestLine&) = delete;
  RequestLine& operator=(const RequestLine&) = delete;
  ~RequestLine() {
    if (place_) pool_->queue.erase(*place_);
    if (pool_ && wire_) hand_on(/*is_idle=*/false);
  }

  void enqueue(Request request) {
    waiting_.push_back(std::move(request));
    if (waiting_.size() == 1) send_next();
  }

 private:
  struct Wire {
    explicit Wire(RequestLine& first)
        : user(&first),
          connection(
              connect_as_salt(first.master_, stock::Zmtp::Role::Requester),
              [this](const net::Message& reply) { user->take(reply); },
              [this](const std::string& why) { std::function(user->on_end_)(why); }) {}

    RequestLine* user;
    net::Connection connection;
  };

  void send_next() {
    if (!wire_ && pool_ && pool_->free == 0) {
      place_ = pool_->queue.insert(pool_->queue.end(), this);
      return;
    }
    if (!wire_) {
      wire_ = std::make_unique<Wire>(*this);
      has_connected_ = true;
      if (pool_) --pool_->free;
    }
    wire_->connection.send({.body = waiting_.front().write()});
  }

  void take(const net::Message& reply) {
    if (reply.body.empty()) return;
    if (pool_) closer_.after(0);
    const Request done = std::move(waiting_.front());
    waiting_.pop_front();
    if (!waiting_.empty()) send_next();
    done.take_reply(reply.body);
  }

  void hand_on(bool is_idle) {
    RequestLine* next = pool_->queue.empty() ? nullptr : pool_->queue.front();
    if (next && next->has_connected_ && is_idle) {
      wire_->user = next;
      next->wire_ = std::move(wire_);
    } else {
      wire_.reset();
      ++pool_->free;
    }
    if (!next) return;
    pool_->queue.erase(*std::exchange(next->place_, std::nullopt));
    next->send_next();
  }

  const net::Address master_;
  Pool* pool_;
  std::function<void(const std::string&)> on_end_;
  std::optional<std::list<RequestLine*>::iterator> place_;
  std::unique_ptr<Wire> wire_;
  bool has_connected_ = false;
  net::Watcher closer_{[this] { waiting_.empty() && wire_ ? hand_on(/*is_idle=*/true) : void(); }};
  std::deque<Request> waiting_;
};

}  // namespace brine
