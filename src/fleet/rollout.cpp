#include "fleet/rollout.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "base/time.h"
#include "net/watcher.h"

namespace brine::fleet {
namespace {

size_t batch_size(const Value& given, size_t minions) {
  const std::string text = str(given);
  const std::optional<double> number = parse_float(trim(text, "%"));
  if (!(number > 0) || (!contains(text, "%") && number != std::floor(*number)))
    fail(Fault::Invocation, "Invalid batch data sent: {}. Write it as 10% or 3", text);
  return std::max<size_t>(1, contains(text, "%") ? *number * minions / 100 : *number);
}

}  // namespace

Dict narrowed(Dict job, const Strings& minions) {
  job.update({{"tgt", Value::list_of(minions)}, {"tgt_type", "list"}});
  return job;
}

Strings random_subset(const Publication& targets, size_t count) {
  const std::set<std::string> offline(targets.offline.begin(), targets.offline.end());
  Strings connected, chosen;
  std::ranges::copy_if(targets.minions, std::back_inserter(connected),
                       [&](const std::string& id) { return !offline.contains(id); });
  std::sample(connected.begin(), connected.end(), std::back_inserter(chosen), count, std::random_device());
  return chosen;
}

void run_in_batches(Client& client, const Dict& job, const Strings& minions, const Batches& batches,
                    const std::function<void(const Outcome&)>& take) {
  std::deque<double> free_at(std::min(batch_size(batches.size, minions.size()), minions.size()), 0.0);
  auto next = minions.begin();
  bool has_failure = false;
  const auto goes_on = [&] {
    return next != minions.end() && !Client::is_interrupted() && !(batches.stops_on_failure && has_failure);
  };
  for (size_t running = 0; goes_on() || running > 0;) {
    Strings starting;
    for (; goes_on() && !free_at.empty() && free_at.front() <= net::now(); free_at.pop_front())
      starting.push_back(*next++);
    if (!starting.empty()) {
      if (batches.on_start) batches.on_start(starting);
      // Fewer, if a key has been deleted meanwhile.
      const size_t started = client.publish(narrowed(job, starting), Client::Mode::SendAndAwait).minions.size();
      running += started;
      free_at.insert(free_at.begin(), starting.size() - started, 0.0);
    }
    const double until_free = goes_on() && !free_at.empty() ? std::max(free_at.front() - net::now(), 0.0) : INFINITY;
    if (running == 0) {
      if (goes_on()) sleep_seconds(until_free);
    } else if (const std::optional<Outcome> outcome = client.next_outcome(until_free)) {
      --running;
      has_failure = batches.is_failure(*outcome) || has_failure;
      take(*outcome);
      free_at.push_back(net::now() + (outcome->status == Outcome::Status::Offline ? 0 : batches.pause));
    }
  }
  for (; next != minions.end(); ++next)
    take({.minion = *next,
          .status = Outcome::Status::Offline,
          .returned = "Minion did not return. [Not started]\nThe batch was stopped first.",
          .retcode = 1});
}

}  // namespace brine::fleet
