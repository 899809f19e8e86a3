#pragma once

#include <map>

#include "fleet/channel_record.h"
#include "fleet/key_folder.h"
#include "host/compressed.h"
#include "master/events.h"
#include "master/pillar_inputs.h"
#include "store/fleet_store.h"
#include "target/match.h"

namespace brine::master {

struct Target {
  Value expression;
  std::string type = "glob";
  std::string delimiter = ":";

  // From the keys tgt, tgt_type and delimiter.
  static Target in(const Dict& fields);
};

// The accepted minions, and what the master knows of each. The folder of accepted keys is the truth: when a key leaves
// it or changes, by whatever hand, its minion is cut off and its data dropped. With several masters, the keys, pillars
// and blackouts are in their store.
class Roster {
 public:
  struct Entry {
    std::string key;
    PeerRef attending;  // The connection over which it takes jobs.
    std::vector<PeerRef> connections;
    std::optional<host::Compressed> pillar;       // As last compiled. Packed, and kept only in memory.
    std::optional<PillarInputs> pillar_inputs;    // Of that pillar, if they are all known.
    std::optional<size_t> hash_of_stored_grains;  // Of the request that brought them.
    Value blackout;
    std::shared_ptr<Allowances> allowances = std::make_shared<Allowances>();
  };

  // `on_accepted` is told of each key that appears.
  Roster(const Dict& options, FleetStore& store, Cluster* cluster, Events& events,
         std::function<void(const std::string&)> on_accepted);

  // Takes in every change that has been made to the folder so far.
  void catch_up();
  // For changes that the kernel does not report, as on NFS.
  void rescan();
  void refresh(const std::string& id);
  // Rescans, and drops what is stored under keys that are no longer accepted.
  void reconcile();

  // Null if its key is not accepted.
  Entry* find(const std::string& id);
  // To this master.
  std::shared_ptr<Peer> attending(const std::string& id);
  // Those of the minions that take jobs from any master.
  Strings connected(Strings minions);
  size_t count_accepted() const { return entries_.size(); }
  size_t count_attending() const;
  // Fires the events that list who is connected, and how that has changed since the last time.
  void announce_presence();
  void add_connection(const std::shared_ptr<Peer>& peer);

  // From now on the minion is refused on Salt's channel, unless the administrator has waived that.
  void note_tls(const std::string& id);
  bool needs_tls(const std::string& id);
  const fleet::ChannelRecord& tls_record() const { return tls_record_; }

  struct Selection {
    Strings minions;
    // The target asks about grains or pillar that the master does not have. A guess could put them inside a `not`.
    Strings undecided;
  };
  // Both sorted.
  Selection select(const Target& target);
  bool matches(const std::string& id, const Target& target);
  Dict grains(const std::string& id);
  std::optional<std::string> packed_pillar(const std::string& id);
  bool has_pillar(const std::string& id);
  void set_pillar(const std::string& id, const std::string& packed, const Value& blackout,
                  std::optional<PillarInputs> inputs);
  void forget_grains(const std::string& id);
  void forget_pillar(const std::string& id);

 private:
  class Facts;

  target::Matcher matcher_for(const Target& target) const;
  std::optional<bool> decide(const std::string& id, const Target& target, const target::Matcher& fits, Facts& facts);
  void take_key(const std::string& id, const std::optional<std::string>& key);

  const Dict& options_;
  FleetStore& store_;
  Cluster* cluster_;  // Null for a single master.
  Events& events_;
  std::function<void(const std::string&)> on_accepted_;
  fleet::KeyFolder keys_;
  fleet::ChannelRecord tls_record_;
  std::map<std::string, Entry> entries_;
  Strings present_;
  host::Descriptor changes_;
  net::Watcher watcher_{[this] { catch_up(); }};
};

}  // namespace brine::master
