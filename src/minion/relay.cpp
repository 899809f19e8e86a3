#include "minion/relay.h"

#include "fleet/answers.h"
#include "fleet/client.h"
#include "host/files.h"
#include "host/path.h"

namespace brine {
namespace {

host::Descriptor listen_privately(const std::string& path) {
  host::make_directories(path::dirname(path), 0755);
  return net::listen_on(path, 0600);
}

}  // namespace

Relay::Relay(const Dict& options, std::function<Uplink*(const Value&)> route,
             std::function<std::optional<Value>(const net::Message&)> obey)
    : path_(fleet::minion_socket_path(options)),
      route_(std::move(route)),
      obey_(std::move(obey)),
      listener_(listen_privately(path_), std::bind_front(&Relay::accept, this)) {}

Relay::~Relay() { unlink(path_.c_str()); }

void Relay::accept(host::Descriptor socket) {
  const int64_t reference = ++last_reference_;
  callers_[reference].connection.emplace(net::Stream(std::move(socket)),
                                         std::bind_front(&Relay::forward, this, reference),
                                         [this, reference](const std::string&) { callers_.erase(reference); });
}

std::optional<Value> Relay::answer_here(Caller& caller, const net::Message& request) {
  if (request.is("subscribe")) return caller.is_subscriber = true;
  if (!request.is("fire")) return obey_(request);
  const net::Message event = fleet::event_message(request.text("tag"), request.dict("data"));
  for (auto& [reference, other] : callers_) {
    if (other.is_subscriber) other.connection->send(event);
  }
  obey_(request);
  return true;
}

void Relay::forward(int64_t reference, net::Message request) {
  Caller& caller = callers_.at(reference);
  try {
    if (const std::optional<Value> answer = answer_here(caller, request))
      return caller.connection->send(fleet::answer_with(*answer));
  } catch (const Error& error) {
    return caller.connection->send(fleet::refusal(error.message()));
  }
  Uplink* uplink = route_(request.head.get("via"));
  if (!uplink) return caller.connection->send({{{"op", "no_master"}}});
  if (std::optional<Dict> referral = uplink->referral())
    return caller.connection->send({{{"op", "ask_salt"}, {"referral", std::move(*referral)}}});
  caller.awaits = uplink;
  request.head.set("ref", reference);
  uplink->send(request);
}

void Relay::deliver(const Uplink& uplink, const net::Message& answer) {
  const auto caller = callers_.find(answer.integer("ref"));
  if (caller == callers_.end() || caller->second.awaits != &uplink) return;
  caller->second.awaits = nullptr;
  caller->second.connection->send(answer);
}

void Relay::abandon(const Uplink& uplink) {
  for (auto& [reference, caller] : callers_) {
    if (caller.awaits == &uplink) caller.connection->end("the master is gone");
  }
}

}  // namespace brine
