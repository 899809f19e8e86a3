#pragma once

#include <span>

#include "master/chores.h"
#include "master/job_board.h"
#include "master/workers.h"
#include "roots/file_roots.h"
#include "roots/local_roots.h"

namespace brine::master {

// What the handlers of requests work with.
struct Services {
  Services(const Dict& settings, std::function<void(const std::string&)> on_key_accepted)
      : options(settings), roster(options, *store, events, std::move(on_key_accepted)) {
    events.subscribe(reactor);  // Only now, as the keys that the roster starts with are no news.
  }

  const Dict& options;
  std::unique_ptr<FleetStore> store = open_fleet_store(options);
  Events events;
  Roster roster;
  JobBoard jobs{options, *store, roster, events};
  // A pool for each kind of task, so that none can starve another: an orchestration waits for minions' pillars.
  Nursery nursery{options};
  Workers workers{nursery, Nursery::Work::ForMinion, limits_for_minions(options)};
  Workers commands{nursery, Nursery::Work::Errand, limits_for_commands(options)};
  Workers logins{nursery, Nursery::Work::Errand, limits_for_logins(options)};
  Workers reactions{nursery, Nursery::Work::Errand, limits_for_reactions(options)};
  Reactor reactor{options, [this](const net::Message& task) {
                    reactions.submit({str(task.head.at("files")), task, Reply::none()});
                  }};
  int64_t refused_logins = 0;
  Chores chores{options, nursery, events};
  ServedRoots files{options};
};

// What it throws as net::BrokenConnection ends the connection. Any other error is its answer.
struct Handler {
  std::string_view operation;
  std::initializer_list<Caller::Role> roles;  // Those that may ask at all.
  void (*handle)(Services&, const Request&);
};

std::span<const Handler> file_handlers();
std::span<const Handler> job_handlers();
std::span<const Handler> data_handlers();
std::span<const Handler> login_handlers();

}  // namespace brine::master
