// Makes a simulated minion a stock one: it carries the simulator's messages over Salt's channel.
#pragma once

#include "request_line.h"
#include "stock/session.h"

namespace brine {

// What a stock minion keeps from one connection to the next.
struct StockMinion {
  StockMinion(const std::string& id, const net::Key& key, RequestLine::Pool* own, RequestLine::Pool& for_report)
      : options{{"id", id},
                {"pki_dir", "/nonexistent"},
                {"encryption_algorithm", kWrapping},
                {"signing_algorithm", "PKCS1v15-SHA1"},
                {"minion_sign_messages", false}},
        session(options, {key}),
        own_pool(own),
        report_pool(for_report) {}

  static constexpr std::string_view kWrapping = "OAEP-SHA1";
  Dict options;
  stock::Session session;
  RequestLine::Pool* own_pool;
  RequestLine::Pool& report_pool;
};

// It comes back as a real one does: it signs in, subscribes and answers the master's roll call. Only then is it
// "accepted". What it asks before it attends stands for the master's `pillar.ls`, and has a connection of its own.
class StockLink : public net::Link {
 public:
  StockLink(const net::Address& master, StockMinion& minion, std::function<void(net::Message)> take,
            std::function<void(const std::string&)> end)
      : host_(master.host),
        session_(minion.session),
        take_(std::move(take)),
        end_(std::move(end)),
        own_line_(master, minion.own_pool, end_),
        report_line_(master, &minion.report_pool, end_) {
    own_line_.enqueue({[this] { return sign_in_request(); }, std::bind_front(&StockLink::take_sign_in, this)});
  }

  void send(const net::Message& message) override {
    if (message.is("attend")) {
      has_attended_ = true;
      if (report_id_.is_none()) return take_({{{"op", "pong"}}});
      enqueue(own_line_, return_of(report_id_, stock::kPackedNone), {{"op", "pong"}});
    } else if (message.is("return")) {
      const Value job_id = message.head.at("jid");
      std::erase(running_, Value(Dict{{"jid", job_id}}));
      enqueue(own_line_, return_of(job_id, message.body), {{"op", "stored"}, {"jid", job_id}});
    } else if (message.head.contains("ref")) {
      enqueue(has_attended_ ? own_line_ : report_line_, translate(message),
              {{"op", "answer"}, {"ref", message.head.at("ref")}});
    }
  }
  void end(std::string why) override { jobs_.value().end(std::move(why)); }
  bool is_open() const override { return true; }
  void set_patience(double /*seconds*/) override {}

 private:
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

  // A stock minion that knows the master's key sends a token, which costs the master a decryption.
  std::string sign_in_request() {
    const Value request = net::unpack(session_.sign_in_request());
    if (const auto& key = session_.master_key()) {
      const std::string token = stock::wrap(*key, stock::SharedKey().text(), StockMinion::kWrapping);
      request.as_dict().at("load").as_dict().set("token", Value::bytes(token));
    }
    return net::pack(request);
  }

  void take_sign_in(std::string_view reply) {
    if (!session_.take_sign_in(reply).is("accepted")) throw net::BrokenConnection("the master has refused the key");
    jobs_.emplace(connect_as_salt({host_, session_.publish_port()}, stock::Zmtp::Role::Subscriber),
                  std::bind_front(&StockLink::take_job, this), end_);
  }

  // To spare the simulator's CPU, answers are not opened: only a refusal is short.
  void enqueue(RequestLine& line, stock::MapWriter load, Dict when_done) {
    line.enqueue({[this, load = std::move(load)] { return session_.seal(load); },
                  [this, when_done = std::move(when_done)](std::string_view reply) {
                    constexpr size_t kShortestSealed = 80;
                    net::Message done{when_done};
                    if (reply.size() < kShortestSealed) done.head.set("error", true);
                    take_(std::move(done));
                  }});
  }

  // All minions get the same key, so to spare the simulator's CPU, one decrypts it for the rest.
  std::string open_job(std::string_view sealed) {
    static stock::SharedKey fleet_key;
    if (std::optional<std::string> plain = fleet_key.open(sealed)) return std::move(*plain);
    fleet_key = session_.fleet_key();
    return fleet_key.open(sealed).value();
  }

  // The master's own questions have an underscore in their ids.
  void take_job(const net::Message& publication) {
    if (publication.body.empty()) return;
    const Value job = net::unpack(open_job(stock::Fields(publication.body).bytes("load")));
    const Value job_id = job.as_dict().at("jid");
    if (!contains(job_id.as_str(), "_")) {
      running_.emplace_back(Dict{{"jid", job_id}});
      take_({{{"op", "job"}, {"job", job}}});
    } else if (job.as_dict().at("fun").is_list()) {
      report_id_ = job_id;
    } else {
      const bool is_first = !std::exchange(has_heard_roll_call_, true);
      enqueue(own_line_, return_of(job_id, net::pack(running_)), {{"op", is_first ? "accepted" : "pong"}});
    }
  }

  const std::string host_;
  stock::Session& session_;
  std::function<void(net::Message)> take_;
  std::function<void(const std::string&)> end_;
  RequestLine own_line_, report_line_;
  std::optional<net::Connection> jobs_;
  bool has_heard_roll_call_ = false, has_attended_ = false;
  Value report_id_;
  List running_;
};

}  // namespace brine
