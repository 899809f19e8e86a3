// Running a job on some of its targets, or on a few at a time.
#pragma once

#include "fleet/client.h"

namespace brine::fleet {

// The same job, for these minions only.
Dict narrowed(Dict job, const Strings& minions);

// Of those that are connected.
Strings random_subset(const Publication& targets, size_t count);

struct Batches {
  Value size;        // A count, or a percentage such as "10%".
  double pause = 0;  // Seconds after each return, before its place is taken.
  bool stops_on_failure = false;
  std::function<void(const Strings&)> on_start;
  // It is asked once about each outcome.
  std::function<bool(const Outcome&)> is_failure = [](const Outcome& outcome) { return outcome.retcode != 0; };
};

// Starts another minion each time that one has finished. Every minion gets an outcome, even one that never starts.
void run_in_batches(Client& client, const Dict& job, const Strings& minions, const Batches& batches,
                    const std::function<void(const Outcome&)>& take);

}  // namespace brine::fleet
