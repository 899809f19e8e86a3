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
  struct Handlers {
    std::function<void(const std::string&)> on_key_accepted;
    std::function<void()> on_store_lost;
  };

  Services(const Dict& settings, const net::Key& key, Handlers handlers)
      : options(settings),
        cluster(has_shared_store(options)
                    ? std::make_unique<Cluster>(options, key, cluster_handlers(std::move(handlers.on_store_lost)))
                    : nullptr),
        roster(options, *store, cluster.get(), events, std::move(handlers.on_key_accepted)) {
    events.subscribe(reactor);  // Only now, as the keys that the roster starts with are no news.
  }

  Cluster::Handlers cluster_handlers(std::function<void()> on_left) {
    return {.on_mail =
                [this](int64_t sender, const net::Message& mail) {
                  mail.is("event") ? events.show(mail) : jobs.take_mail(sender, mail);
                },
            .on_key_change = [this](const std::string& id) { roster.refresh(id); },
            .is_wanted =
                [this](const std::string& topic) {
                  return topic == Cluster::kEvents ? events.has_peers() : jobs.is_watched(topic);
                },
            .on_roll_call = [this](const std::set<int64_t>& masters) { jobs.note_masters(masters); },
            .on_left = std::move(on_left),
            .on_back =
                [this] {
                  roster.reconcile();
                  jobs.catch_up();
                }};
  }

  const Dict& options;
  std::unique_ptr<Cluster> cluster;  // Null for a single master.
  std::unique_ptr<FleetStore> store = open_fleet_store(options);
  Events events{cluster.get()};
  Roster roster;
  JobBoard jobs{options, *store, cluster.get(), roster, events};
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
  Chores chores{options, cluster.get(), nursery, events};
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
