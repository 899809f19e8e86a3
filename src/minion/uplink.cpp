#include "minion/uplink.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/log.h"

namespace brine {
namespace {

constexpr double kDefaultHeartbeat = 10;
// A master keeps a pending minion waiting for this long, at most, before it hangs up.
constexpr double kPendingSeconds = 15;

double random_fraction() {
  std::random_device source;
  return std::uniform_real_distribution()(source);
}

}  // namespace

Uplink::Uplink(const Dict& options, Credentials& credentials, std::vector<net::Address> masters, Handlers handlers)
    : options_(options), credentials_(credentials), masters_(std::move(masters)), handlers_(std::move(handlers)) {
  retry_.after(random_fraction() * options.at("random_startup_delay").as_float());
}

bool Uplink::serves(const Value& master) const {
  return std::ranges::any_of(masters_, [&](const net::Address& address) { return master == address.text(); });
}

double Uplink::heartbeat() const {
  const double chosen = options_.at("master_alive_interval").as_float();
  return chosen > 0 ? std::min(chosen, 60.0) : kDefaultHeartbeat;
}

void Uplink::send(const net::Message& message) {
  if (is_admitted_) connection_->send(message);
}

void Uplink::connect() {
  refused_at_.reset();
  try {
    connection_.emplace(options_, credentials_, masters_[current_], attempts_ / masters_.size(),
                        std::bind_front(&Uplink::take, this), std::bind_front(&Uplink::end, this));
    connection_->set_patience(std::max(3 * heartbeat(), options_.at("auth_timeout").as_float()));
  } catch (const Error& error) {
    end(error.message());
  }
}

void Uplink::take(net::Message message) {
  if (is_admitted_) return handlers_.message(*this, std::move(message));
  try {
    connection_->check_admission(message);
  } catch (const NotAdmitted& refusal) {
    refused_at_ = net::now();
    if (refusal.verdict == "rejected" && !options_.at("rejected_retry").truthy()) handlers_.rejected(refusal.message());
    if (std::exchange(last_complaint_, refusal.message()) != refusal.message())
      log::error("{}: {}", master(), refusal.message());
    // A pending minion stays on the line, and is let in the moment that its key is accepted.
    return refusal.verdict == "pending" ? connection_->set_patience(kPendingSeconds)
                                        : connection_->end(refusal.message());
  }
  log::info("Connected to the master {}", master());
  is_admitted_ = true;
  attempts_ = 0;
  refused_at_.reset();
  last_complaint_.clear();
  connection_->set_patience(3 * heartbeat());
  pulse_.every(heartbeat());
  const double pause = options_.at("master_failback_interval").as_float();
  if (current_ != 0 && options_.at("master_failback").truthy()) failback_.every(pause > 0 ? pause : heartbeat());
  handlers_.admitted(*this, message.head.get("is_known").truthy());
}

// The present master is kept until the first has shown that it would admit the minion.
void Uplink::probe_first_master() {
  const auto judge = [this](const net::Message& verdict) {
    probe_->check_admission(verdict);
    probe_->end("it is back");
    if (!is_admitted_ || current_ == 0) return;
    is_failing_back_ = true;
    connection_->end("the first master is back");
  };
  try {
    probe_.emplace(options_, credentials_, masters_.front(), probes_++, judge,
                   [this](const std::string&) { probe_.reset(); });
  } catch (const Error& error) {
    log::debug("The first master is not back: {}", error.message());
  }
}

void Uplink::end(const std::string& why) {
  connection_.reset();
  pulse_.stop();
  failback_.stop();
  if (!refused_at_ && std::exchange(last_complaint_, why) != why)
    log::warning("No connection to the master {}: {}", master(), why);
  if (std::exchange(is_admitted_, false)) handlers_.lost(*this);
  current_ = std::exchange(is_failing_back_, false) ? 0 : (current_ + 1) % masters_.size();
  const auto rounds = static_cast<int>(std::min<size_t>(attempts_++ / masters_.size(), 10));
  // At random, so that a fleet does not come back all at once.
  const double ceiling =
      std::min(std::ldexp(options_.at("recon_default").as_float(), rounds), options_.at("recon_max").as_float()) / 1000;
  retry_.after(refused_at_ ? *refused_at_ + options_.at("acceptance_wait_time").as_float() - net::now()
                           : random_fraction() * ceiling);
}

}  // namespace brine
