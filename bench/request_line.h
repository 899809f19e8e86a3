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
  // Descriptors are short, so the lines of a pool take turns, and are closed while idle.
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
    if (pool_ && connection_) hand_on();
  }

  void enqueue(Request request) {
    waiting_.push_back(std::move(request));
    if (waiting_.size() == 1) send_next();
  }

 private:
  void send_next() {
    if (!connection_ && pool_ && pool_->free == 0) {
      place_ = pool_->queue.insert(pool_->queue.end(), this);
      return;
    }
    if (!connection_) {
      connection_.emplace(connect_as_salt(master_, stock::Zmtp::Role::Requester),
                          std::bind_front(&RequestLine::take, this), on_end_);
      if (pool_) --pool_->free;
    }
    connection_->send({.body = waiting_.front().write()});
  }

  void take(const net::Message& reply) {
    if (reply.body.empty()) return;
    if (pool_) closer_.after(0);
    const Request done = std::move(waiting_.front());
    waiting_.pop_front();
    if (!waiting_.empty()) send_next();
    done.take_reply(reply.body);
  }

  void hand_on() {
    connection_.reset();
    ++pool_->free;
    if (pool_->queue.empty()) return;
    RequestLine& next = *pool_->queue.front();
    pool_->queue.erase(*std::exchange(next.place_, std::nullopt));
    next.send_next();
  }

  const net::Address master_;
  Pool* pool_;
  std::function<void(const std::string&)> on_end_;
  std::optional<std::list<RequestLine*>::iterator> place_;
  std::optional<net::Connection> connection_;
  net::Watcher closer_{[this] { waiting_.empty() && connection_ ? hand_on() : void(); }};
  std::deque<Request> waiting_;
};

}  // namespace brine
