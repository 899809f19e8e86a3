// Makes a simulated minion a stock one: it carries the simulator's messages over Salt's channel.
#pragma once

#include <deque>
#include <list>

#include "net/connection.h"
#include "net/sockets.h"
#include "stock/session.h"
#include "stock/zmtp.h"

namespace brine {

class StockLink;

// For minions that close their connection for requests when it is idle, because descriptors are short.
struct SharedLines {
  size_t free = 500;
  std::list<StockLink*> queue;
};

class StockLink : public net::Link {
 public:
  // Without `shared`, it keeps its connection for requests.
  StockLink(net::Address master, const std::string& id, const net::Key& key, SharedLines* shared,
            std::function<void(net::Message)> take, std::function<void(const std::string&)> end)
      : master_(std::move(master)),
        options_{{"id", id},
                 {"pki_dir", "/nonexistent"},
                 {"encryption_algorithm", "OAEP-SHA1"},
                 {"signing_algorithm", "PKCS1v15-SHA1"},
                 {"minion_sign_messages", false}},
        session_(options_, {key}),
        take_(std::move(take)),
        end_(std::move(end)),
        shared_(shared) {
    send_next();
  }
  StockLink(const StockLink&) = delete;
  StockLink& operator=(const StockLink&) = delete;
  ~StockLink() override {
    if (place_) shared_->queue.erase(*place_);
    if (shared_ && requests_) hand_on_line();
  }

  void send(const net::Message& message) override {
    if (message.is("attend")) {
      jobs_.emplace(open(session_.publish_port(), stock::Zmtp::Role::Subscriber),
                    std::bind_front(&StockLink::take_job, this), end_);
    } else if (message.is("return")) {
      std::erase(running_, Value(Dict{{"jid", message.head.at("jid")}}));
      enqueue(return_of(message.head.at("jid"), message.body), {{{"op", "stored"}, {"jid", message.head.at("jid")}}});
    } else if (message.head.contains("ref")) {
      enqueue(translate(message), {{{"op", "answer"}, {"ref", message.head.at("ref")}}});
    }
  }
  void end(std::string why) override { (requests_ ? requests_ : jobs_)->end(std::move(why)); }
  bool is_open() const override { return true; }
  void set_patience(double /*seconds*/) override {}

 private:
  net::Stream open(const std::string& port, stock::Zmtp::Role role) const {
    net::Stream stream = stock::zmtp_stream(net::start_connecting({master_.host, port}, 0), role);
    stock::zmtp_of(stream).prefers_tls = false;
    return stream;
  }

  static stock::MapWriter return_of(const Value& job_id, std::string_view packed) {
    return stock::MapWriter({{"cmd", "_return"}, {"jid", job_id}, {"retcode", 0}}).add_packed("return", packed);
  }

  static stock::MapWriter translate(const net::Message& request) {
    const Dict& head = request.head;
    if (request.is("file"))
      return stock::MapWriter({{"cmd", "_serve_file"}, {"path", head.at("path")}, {"loc", head.at("offset")}});
    if (request.is("mine_get"))
      return stock::MapWriter({{"cmd", "_mine_get"}, {"tgt", head.at("tgt")}, {"fun", head.at("names")}});
    if (request.is("mine_set"))
      return stock::MapWriter({{"cmd", "_mine"}, {"data", Dict{{head.at("name"), net::unpack(request.body)}}}});
    stock::MapWriter load({{"cmd", request.is("pillar") ? "_pillar" : "_file_envs"}});
    return request.is("pillar") ? load.add_packed("grains", stock::Fields(request.body).packed("grains")) : load;
  }

  void enqueue(stock::MapWriter load, net::Message when_done) {
    waiting_.emplace_back(std::move(load), std::move(when_done));
    if (waiting_.size() == 1) send_next();
  }

  void send_next() {
    if (!requests_ && shared_ && shared_->free == 0) {
      place_ = shared_->queue.insert(shared_->queue.end(), this);
      return;
    }
    if (!requests_) {
      requests_.emplace(open(master_.port, stock::Zmtp::Role::Requester), std::bind_front(&StockLink::take_reply, this),
                        end_);
      if (shared_) --shared_->free;
    }
    requests_->send(
        {.body = session_.master_key() ? session_.seal(waiting_.front().first) : session_.sign_in_request()});
  }

  void hand_on_line() {
    requests_.reset();
    ++shared_->free;
    if (shared_->queue.empty()) return;
    StockLink& next = *shared_->queue.front();
    shared_->queue.erase(*std::exchange(next.place_, std::nullopt));
    next.send_next();
  }

  // To spare the simulator's CPU, answers are not opened: only a refusal is short.
  void take_reply(const net::Message& reply) {
    constexpr size_t kShortestSealed = 80;
    if (reply.body.empty()) return;
    if (shared_) closer_.after(0);
    if (!session_.master_key()) return take_(session_.take_sign_in(reply.body));
    net::Message done = std::move(waiting_.front().second);
    waiting_.pop_front();
    if (reply.body.size() < kShortestSealed) done.head.set("error", true);
    if (!waiting_.empty()) send_next();
    take_(std::move(done));
  }

  // Once the master's own question is answered, the minion takes jobs.
  void take_job(const net::Message& publication) {
    if (publication.body.empty()) return;
    const Value job = net::unpack(session_.fleet_key().open(stock::Fields(publication.body).bytes("load")).value());
    const Value job_id = job.as_dict().at("jid");
    if (!contains(job_id.as_str(), "_")) {
      running_.emplace_back(Dict{{"jid", job_id}});
      return take_({{{"op", "job"}, {"job", job}}});
    }
    enqueue(return_of(job_id, net::pack(running_)), {{{"op", "pong"}}});
  }

  const net::Address master_;
  const Dict options_;
  stock::Session session_;
  std::function<void(net::Message)> take_;
  std::function<void(const std::string&)> end_;
  SharedLines* shared_;
  std::optional<std::list<StockLink*>::iterator> place_;
  std::optional<net::Connection> requests_, jobs_;
  net::Watcher closer_{[this] { waiting_.empty() && requests_ ? hand_on_line() : void(); }};
  std::deque<std::pair<stock::MapWriter, net::Message>> waiting_;
  List running_;
};

}  // namespace brine
