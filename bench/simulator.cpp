// Many minions in one process, each with a key and a real connection of its own. They run nothing: what they ask of the
// master, and what they return, comes as JSON lines on standard input. Each line is answered once it is carried out.
//
//   fleet-simulator PORTS COUNT FOLDER CHANNEL     Writes the public keys into FOLDER, and prints a line.
//                                          Commas separate the ports. A minion starts at any, and fails over to the
//                                          next.
//   {"do": "connect"}                      Ends when all take jobs. They reconnect as real ones do.
//   {"do": "settle"}                       Ends when all that they asked on connecting has been answered, too.
//   {"do": "ask", "count": N, "requests": [{"head": ..., "body": ...}, ...]}      N minions at once, each in order.
//   {"do": "serve", "requests": [...], "return": ..., "hold": false}              What each does for a job.
//   {"do": "release"}                      Sends the returns that were held. Ends when all are stored.
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/ssl.h>
#include <sys/resource.h>

#include <cmath>
#include <cstdio>
#include <deque>
#include <map>
#include <random>

#include "codec/json.h"
#include "host/files.h"
#include "net/connection.h"
#include "net/sockets.h"
#include "stock_link.h"

namespace brine {
namespace {

constexpr double kHeartbeat = 10, kReportSeconds = 3, kFirstRetry = 1, kLongestRetry = 10;
constexpr size_t kMostGreeting = 500, kSpareDescriptors = 1000;

using Number = std::shared_ptr<BIGNUM>;
Number new_number() { return {BN_new(), BN_free}; }

// Thousands of keys would take an hour to make, so each is a pair out of a few primes. No such key is safe.
class KeyMaker {
 public:
  KeyMaker() { BN_set_word(exponent_.get(), 65537); }

  net::Key next() {
    while (partner_ + 1 >= primes_.size()) {
      const Number prime = new_number();
      BN_generate_prime_ex(prime.get(), 1024, 0, nullptr, nullptr, nullptr);
      if (BN_mod_word(prime.get(), 65537) != 1) primes_.push_back(prime);
      partner_ = 0;
    }
    return key_of(primes_.back(), primes_[partner_++]);
  }

 private:
  Number inverse(const Number& value, const Number& modulus) {
    return {BN_mod_inverse(nullptr, value.get(), modulus.get(), scratch_.get()), BN_free};
  }
  Number product(const Number& left, const Number& right) {
    Number result = new_number();
    BN_mul(result.get(), left.get(), right.get(), scratch_.get());
    return result;
  }
  static Number less_one(const Number& value) {
    Number result(BN_dup(value.get()), BN_free);
    BN_sub_word(result.get(), 1);
    return result;
  }

  net::Key key_of(const Number& p, const Number& q) {
    const std::pair<const char*, Number> parts[] = {
        {OSSL_PKEY_PARAM_RSA_N, product(p, q)},
        {OSSL_PKEY_PARAM_RSA_E, exponent_},
        {OSSL_PKEY_PARAM_RSA_D, inverse(exponent_, product(less_one(p), less_one(q)))},
        {OSSL_PKEY_PARAM_RSA_FACTOR1, p},
        {OSSL_PKEY_PARAM_RSA_FACTOR2, q},
        {OSSL_PKEY_PARAM_RSA_EXPONENT1, inverse(exponent_, less_one(p))},
        {OSSL_PKEY_PARAM_RSA_EXPONENT2, inverse(exponent_, less_one(q))},
        {OSSL_PKEY_PARAM_RSA_COEFFICIENT1, inverse(q, p)}};
    const std::shared_ptr<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
    for (const auto& [name, value] : parts) OSSL_PARAM_BLD_push_BN(builder.get(), name, value.get());
    const std::shared_ptr<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
    const std::shared_ptr<EVP_PKEY_CTX> maker(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr), EVP_PKEY_CTX_free);
    EVP_PKEY* key = nullptr;
    if (EVP_PKEY_fromdata_init(maker.get()) != 1 ||
        EVP_PKEY_fromdata(maker.get(), &key, EVP_PKEY_KEYPAIR, parameters.get()) != 1)
      fail(Fault::Os, "Cannot make a key: {}", net::openssl_reason());
    return net::Key(key);
  }

  std::shared_ptr<BN_CTX> scratch_{BN_CTX_new(), BN_CTX_free};
  Number exponent_ = new_number();
  std::vector<Number> primes_;
  size_t partner_ = 0;
};

using Requests = std::vector<net::Message>;

// What the minions have been told, and how far they are with it.
struct Orders {
  Strings ports;
  bool is_stock = false;  // The CHANNEL is ZeroMQ, and not TLS.
  Requests at_start, for_job;
  std::string returned = net::pack(true);
  bool holds_returns = false;
  size_t absent = 0, greeting = 0, unsettled = 0, unfinished = 0, refusals = 0;
  bool is_awaited = false, is_settling = false;
  RequestLine::Pool own_lines{500}, report_lines{200};
  std::minstd_rand chance{std::random_device()()};

  void answer_if_done() {
    if (!is_awaited || absent > 0 || unfinished > 0 || (is_settling && unsettled > 0)) return;
    is_awaited = false;
    fmt::print("{} refusals\n", std::exchange(refusals, 0));
    std::fflush(stdout);
  }
};

class Minion {
 public:
  Minion(Orders& orders, std::string id, const net::Key& key, bool keeps_line)
      : orders_(orders),
        id_(std::move(id)),
        stock_(id_, key, keeps_line ? nullptr : &orders.own_lines, orders.report_lines),
        tls_(key, net::Tls::Side::Client) {
    // OpenSSL's own first choice. The system's may be slower, and would be paid here for every minion.
    SSL_CTX_set1_groups_list(tls_.get(), "X25519:P-256:P-384");
  }

  void start() {
    if (std::exchange(has_started_, true)) return;
    ++orders_.absent;
    retry();
  }

  void ask(const Requests& requests, std::function<void()> then, size_t next = 0) {
    if (next == requests.size()) return then();
    net::Message request = requests[next];
    request.head.set("ref", ++last_reference_);
    awaited_[last_reference_] = [this, &requests, then = std::move(then), next] { ask(requests, then, next + 1); };
    connection_->send(request);
  }

  void release() {
    for (const Value& job_id : std::exchange(held_, {})) {
      ++orders_.unfinished;
      unconfirmed_.push_back(job_id);
      if (has_attended_) send_return(job_id);
    }
  }

 private:
  void send_return(const Value& job_id) {
    connection_->send({{{"op", "return"}, {"jid", job_id}, {"retcode", 0}, {"out", "nested"}}, orders_.returned});
  }

  void retry() {
    const double ceiling = std::min(std::ldexp(kFirstRetry, attempts_++), kLongestRetry);
    retry_.after(std::uniform_real_distribution(0.0, ceiling)(orders_.chance));
  }

  // Real minions each have a processor. With more handshakes than this, ours would answer too late for all of them.
  void connect() {
    if (orders_.greeting >= kMostGreeting)
      return retry_.after(std::uniform_real_distribution(0.1, 1.0)(orders_.chance));
    ++orders_.greeting;
    is_greeting_ = true;
    const net::Address master{"127.0.0.1", orders_.ports[turn_++ % orders_.ports.size()]};
    try {
      const auto on_message = std::bind_front(&Minion::take, this);
      const auto on_end = [this](const std::string&) { end(); };
      if (orders_.is_stock) {
        connection_ = std::make_unique<StockLink>(master, stock_, on_message, on_end);
        return;
      }
      net::Stream stream(net::start_connecting(master, 0), &tls_);
      stream.send({.body = id_});
      connection_ = std::make_unique<net::Connection>(std::move(stream), on_message, on_end);
      connection_->set_patience(3 * kHeartbeat);
    } catch (const Error&) {
      end();
    }
  }

  void end() {
    orders_.greeting -= std::exchange(is_greeting_, false);
    connection_.reset();
    has_attended_ = false;
    awaited_.clear();
    orders_.unsettled -= std::exchange(is_unsettled_, false);
    pulse_.stop();
    report_deadline_.stop();
    orders_.absent += std::exchange(is_present_, false);
    retry();
  }

  void attend() {
    report_deadline_.stop();
    has_attended_ = true;
    connection_->send({{{"op", "attend"}, {"jobs", held_}, {"heartbeat", kHeartbeat}}});
    connection_->send({{{"op", "ping"}}});
    for (const Value& job_id : unconfirmed_) send_return(job_id);
  }

  void take(const net::Message& message) {
    if (message.is("accepted")) {
      attempts_ = 0;
      orders_.greeting -= std::exchange(is_greeting_, false);
      pulse_.every(kHeartbeat);
      report_deadline_.after(kReportSeconds);
      is_unsettled_ = true;
      ++orders_.unsettled;
      ask(orders_.at_start, [this] {
        orders_.unsettled -= std::exchange(is_unsettled_, false);
        if (!has_attended_) attend();
      });
    } else if (message.is("pong")) {
      if (has_attended_ && !std::exchange(is_present_, true)) --orders_.absent;
    } else if (message.is("answer")) {
      orders_.refusals += message.head.contains("error");
      awaited_.extract(message.integer("ref")).mapped()();
    } else if (message.is("job")) {
      const Value job_id = message.dict("job").at("jid");
      connection_->send({{{"op", "started"}, {"jid", job_id}}});
      ask(orders_.for_job, [this, job_id] {
        held_.push_back(job_id);
        if (!orders_.holds_returns) release();
      });
    } else if (message.is("stored")) {
      orders_.unfinished -= std::erase(unconfirmed_, message.head.at("jid"));
    }
    orders_.answer_if_done();
  }

  Orders& orders_;
  std::string id_;
  StockMinion stock_;
  net::Tls tls_;
  std::unique_ptr<net::Link> connection_;
  std::map<int64_t, std::function<void()>> awaited_;
  List held_, unconfirmed_;
  int64_t last_reference_ = 0;
  size_t turn_ = orders_.chance();
  int attempts_ = 0;
  bool has_started_ = false, is_greeting_ = false, is_unsettled_ = false, has_attended_ = false, is_present_ = false;
  net::Watcher retry_{[this] { connect(); }};
  net::Watcher report_deadline_{[this] { attend(); }};
  net::Watcher pulse_{[this] { connection_->send({{{"op", "ping"}}}); }};
};

class Simulator {
 public:
  Simulator(std::string_view ports, size_t count, const std::string& folder, std::string_view channel)
      : orders_{.is_stock = channel == "ZeroMQ"} {
    for (const std::string_view port : split(ports, ",")) orders_.ports.emplace_back(port);
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    KeyMaker keys;
    for (size_t i = 0; i < count; ++i) {
      const net::Key key = keys.next();
      const std::string id = fmt::format("sim{}", i);
      host::write_file(fmt::format("{}/{}", folder, id), key.public_pem());
      minions_.emplace_back(orders_, id, key, count + i + kSpareDescriptors < limit.rlim_cur);
    }
    input_.on_ready(STDIN_FILENO);
    obey({});
  }

 private:
  static Requests requests_in(const Dict& order) {
    Requests all;
    for (const Value& each : List(order.at("requests").as_list())) {
      const Value body = each.as_dict().get("body");
      all.push_back({each.as_dict().at("head").as_dict(), body.is_none() ? "" : net::pack(body)});
    }
    return all;
  }

  void read_order() {
    std::string line;
    for (int byte = 0; (byte = std::getchar()) != '\n'; line += static_cast<char>(byte)) {
      if (byte == EOF) _exit(0);
    }
    obey(json::load(line).as_dict());
  }

  void obey(const Dict& order) {
    const Value verb = order.get("do");
    if (verb == "connect") {
      orders_.at_start = requests_in(order);
      for (Minion& minion : minions_) minion.start();
    } else if (verb == "ask") {
      asked_ = requests_in(order);
      orders_.unfinished += order.at("count").as_int();
      for (int64_t i = 0; i < order.at("count").as_int(); ++i)
        minions_.at(i).ask(asked_, [this] { --orders_.unfinished; });
    } else if (verb == "serve") {
      orders_.for_job = requests_in(order);
      orders_.returned = net::pack(order.at("return"));
      orders_.holds_returns = order.get("hold").truthy();
    } else if (verb == "release") {
      for (Minion& minion : minions_) minion.release();
    }
    orders_.is_awaited = true;
    orders_.is_settling = verb == "settle";
    orders_.answer_if_done();
  }

  Orders orders_;
  Requests asked_;
  std::deque<Minion> minions_;
  net::Watcher input_{[this] { read_order(); }};
};

}  // namespace
}  // namespace brine

int main(int argc, char** argv) try {
  if (argc != 5) brine::fail(brine::Fault::Config, "usage: fleet-simulator PORTS COUNT FOLDER TLS|ZeroMQ");
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const brine::Simulator simulator(argv[1], std::stoul(argv[2]), argv[3], argv[4]);
  brine::net::run_loop();
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
