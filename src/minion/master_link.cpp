#include "minion/master_link.h"

#include <algorithm>
#include <cmath>

#include "base/time.h"
#include "config/options.h"
#include "fleet/answers.h"
#include "fleet/client.h"
#include "net/watcher.h"
#include "pillar/pillar.h"
#include "value/nested.h"

namespace brine {
namespace {

constexpr double kHandshakeSeconds = 5;
// Longer than a master lets any request take.
constexpr double kAnswerSeconds = 660;

bool may_repeat(std::string_view operation) {
  return operation != "peer_publish" && operation != "peer_run" && operation != "event" && operation != "beacon" &&
         operation != "revoke";
}

}  // namespace

MasterLink::MasterLink(Dict options, std::optional<std::string> origin)
    : options_(std::move(options)), origin_(std::move(origin)), has_reached_master_(origin_.has_value()) {
  refuse_unsupported_options(options_, Use::WithMaster);
}

Credentials& MasterLink::credentials() { return credentials_ ? *credentials_ : credentials_.emplace(options_); }

void MasterLink::disconnect() {
  stream_.reset();
  salt_.reset();
}

// Returns whether the master is Salt's.
bool MasterLink::greet_salt(const net::Address& master, size_t attempt) {
  salt_ = std::make_unique<stock::Client>(options_, credentials().identity(), credentials().dial(master, attempt));
  return salt_->shake_hands(kHandshakeSeconds);
}

void MasterLink::follow(const Dict& referral) {
  disconnect();
  if (!greet_salt({str(referral.at("host")), str(referral.at("port"))}, referral.at("attempt").as_int()))
    throw net::BrokenConnection("it is no longer Salt's");
  salt_->session().resume(referral.at("session").as_dict());
}

void MasterLink::connect_to(const net::Address& master, size_t attempt) {
  if (credentials().may_use_salt(master) && greet_salt(master, attempt))
    return credentials().check_salt_admission(salt_->session(), salt_->sign_in());
  disconnect();
  try {
    stream_.emplace(credentials().approach(master, attempt));
    credentials().check_tls_admission(master, *stream_, stream_->await(kHandshakeSeconds));
  } catch (const net::BrokenConnection& error) {
    throw net::BrokenConnection(credentials().explain_failure(master, error.message()));
  }
}

void MasterLink::connect_directly() {
  std::vector<net::Address> masters = master_addresses(options_);
  std::ranges::stable_partition(masters, [&](const net::Address& master) { return master.text() == origin_; });
  Strings faults;
  for (const net::Address& master : masters) {
    // Twice, as a name often has an address in each IP version.
    for (const size_t attempt : {attempts_, attempts_ + 1}) {
      try {
        return connect_to(master, attempt);
      } catch (const Error& error) {
        disconnect();
        if (error.fault() != Fault::Os) throw;
        if (attempt == attempts_) faults.push_back(fmt::format("{}: {}", master.text(), error.message()));
      }
    }
  }
  attempts_ += 2;
  throw net::BrokenConnection(join(faults, "; "));
}

void MasterLink::connect(bool through_daemon) {
  owner_ = getpid();
  disconnect();
  host::Descriptor daemon = through_daemon ? net::connect_to(fleet::minion_socket_path(options_)) : host::Descriptor();
  is_through_daemon_ = static_cast<bool>(daemon);
  if (is_through_daemon_) {
    stream_.emplace(std::move(daemon));
  } else {
    connect_directly();
  }
}

Value MasterLink::exchange(const net::Message& request) {
  if ((!stream_ && !salt_) || owner_ != getpid()) connect(true);
  while (stream_) {
    stream_->receive();  // Throws if the peer has hung up meanwhile, while it is still safe to try again.
    was_sent_ = true;
    stream_->send(request);
    const net::Message answer = stream_->await(kAnswerSeconds);
    if (answer.is("answer")) {
      has_reached_master_ = true;
      return fleet::open_answer(answer);
    }
    was_sent_ = false;
    if (!is_through_daemon_) throw net::BrokenConnection("it sent an unknown message");
    answer.is("ask_salt") ? follow(answer.dict("referral")) : connect(false);
  }
  salt_->check_connection();
  was_sent_ = has_reached_master_ = true;
  return salt_->ask(request);
}

Value MasterLink::ask(std::string_view operation, Dict fields, const Value& data) {
  if (const Value chosen = fields.take("via_master").value_or(Value()); chosen.truthy()) {
    for (const net::Address& master : master_addresses(options_)) {
      if (chosen == master.host || chosen == master.text())
        return MasterLink(merge(options_, {{"master", master.text()}})).ask(operation, std::move(fields), data);
    }
    fail(Fault::Invocation, "Could not find match for {} in list of configured masters {}", chosen,
         options_.at("master"));
  }
  // The master matches targets against the usual pillar, and not one that a job asks for from another environment.
  if (operation == "pillar") fields.set("is_usual", Value(fields) == Value(pillar_environments(options_)));
  fields.update({{"op", operation}, {"via", origin_}});
  const net::Message request{std::move(fields), data.is_none() ? "" : net::pack(data)};
  const double deadline = net::now() + options_.at("request_channel_timeout").as_float();
  for (double pause = 0.05;; pause = std::min(2 * pause, 2.0)) {
    try {
      was_sent_ = false;
      return exchange(request);
    } catch (const net::BrokenConnection& error) {
      disconnect();
      if (was_sent_ && !may_repeat(operation))
        fail(Fault::Command, "The master was lost after it was asked, and may have acted: {}", error.message());
      if (!has_reached_master_)
        fail(Fault::Command, "Cannot reach the master: {}. To run without one, pass --local", error.message());
      if (net::now() > deadline || operation == "progress")
        fail(Fault::Command, "The master has gone away: {}", error.message());
      sleep_seconds(pause);
    }
  }
}

}  // namespace brine
