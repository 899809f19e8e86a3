#include "master/events.h"

#include <algorithm>

#include "base/log.h"
#include "fleet/names.h"

namespace brine::master {

void Events::subscribe(PeerRef peer, Filter filter) {
  subscribers_.emplace_back(std::move(peer), std::move(filter));
  if (cluster_) cluster_->follow(Cluster::kEvents);
}

bool Events::has_peers() {
  std::erase_if(subscribers_, [](const auto& entry) { return entry.first.expired(); });
  return !subscribers_.empty();
}

bool Events::has_subscribers() {
  return has_peers() || (reactor_ && !reactor_->is_idle()) || (cluster_ && cluster_->has_event_followers());
}

void Events::show(const net::Message& event) {
  if (!has_peers()) return;
  const std::string tag = event.text("tag");
  for (const auto& [peer, filter] : subscribers_) {
    if (!filter || filter(tag, event.dict("data"))) peer.lock()->send(event);
  }
}

void Events::fire_once(std::string_view tag, Dict data) {
  // The keys that a master starts with are no news.
  if (reactor_ && (!cluster_ || cluster_->is_leader())) fire(tag, std::move(data));
}

void Events::fire(std::string_view tag, Dict data, const std::string& packed_return) {
  if (!has_subscribers()) return;
  const net::Message event = fleet::event_message(tag, std::move(data), packed_return);
  try {
    show(event);
    if (reactor_) reactor_->offer(event);
    if (cluster_ && cluster_->has_event_followers()) cluster_->post(Cluster::kEvents, event);
  } catch (const Error& error) {
    log::warning("Dropped the event {}: {}", tag, error.message());
  }
}

bool minion_may_fire(std::string_view minion, std::string_view tag) {
  constexpr std::string_view kReserved[] = {
      "salt/auth",      "salt/key",      "salt/run",   "salt/runner", "salt/wheel",   "salt/cloud",
      "salt/cluster",   "salt/presence", "salt/event", "salt/batch",  "salt/minion",  "salt/beacon",
      "minion/refresh", "minion_start",  "syndic",     "salt/netapi", "salt/reactors"};
  const auto is_below = [&](std::string_view root) { return tag == root || tag.starts_with(fmt::format("{}/", root)); };
  // A line break would make up a second event in the output of state.event.
  if (tag.empty() || fleet::is_job_id(tag) || std::ranges::any_of(tag, [](unsigned char c) { return c < ' '; }))
    return false;
  if (is_below(fmt::format("salt/minion/{}/start", minion))) return false;
  // The news of a state run has the job's id before the minion's.
  const Views parts = split(tag, "/");
  if (is_below("salt/state_result")) return parts.size() > 4 && parts[3] == minion;
  if (is_below("salt/job")) return parts.size() == 6 && parts[3] == "prog" && parts[4] == minion;
  return is_below(fmt::format("salt/minion/{}", minion)) || is_below(fmt::format("salt/beacon/{}", minion)) ||
         std::ranges::none_of(kReserved, is_below);
}

}  // namespace brine::master
