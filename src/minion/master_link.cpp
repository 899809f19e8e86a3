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

net::Message await(net::Stream& stream, double seconds) {
  for (const double deadline = net::now() + seconds; net::now() < deadline;) {
    if (std::optional<net::Message> message = stream.wait(deadline - net::now())) return std::move(*message);
  }
  throw net::BrokenConnection("it did not answer in time");
}

}  // namespace

MasterLink::MasterLink(Dict options, std::optional<std::string> origin)
    : options_(std::move(options)), origin_(std::move(origin)), has_reached_master_(origin_.has_value()) {
  refuse_unsupported_options(options_, Use::WithMaster);
}

void MasterLink::connect_directly() {
  if (!credentials_) credentials_.emplace(options_);
  std::vector<net::Address> masters = master_addresses(options_);
  std::ranges::stable_partition(masters, [&](const net::Address& master) { return master.text() == origin_; });
  Strings faults;
  for (const net::Address& master : masters) {
    // Twice, as a name often has an address in each IP version.
    for (const size_t attempt : {attempts_, attempts_ + 1}) {
      try {
        net::Stream stream = credentials_->approach(master, attempt);
        credentials_->check_admission(stream, await(stream, kHandshakeSeconds));
        stream_.emplace(std::move(stream));
        return;
      } catch (const Error& error) {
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
  stream_.reset();
  if (host::Descriptor daemon =
          through_daemon ? net::connect_to(fleet::minion_socket_path(options_)) : host::Descriptor()) {
    stream_.emplace(std::move(daemon));
  } else {
    connect_directly();
  }
}

net::Message MasterLink::exchange(const net::Message& request) {
  const auto send_and_await = [&] {
    stream_->receive();  // Throws if the peer has hung up meanwhile, while it is still safe to try again.
    was_sent_ = true;
    stream_->send(request);
    return await(*stream_, kAnswerSeconds);
  };
  if (!stream_ || owner_ != getpid()) connect(true);
  net::Message answer = send_and_await();
  if (!answer.is("no_master")) return answer;
  was_sent_ = false;
  connect(false);
  return send_and_await();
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
      const net::Message answer = exchange(request);
      has_reached_master_ = true;
      return fleet::open_answer(answer);
    } catch (const net::BrokenConnection& error) {
      stream_.reset();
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
