#include "master/roster.h"

#include <sys/inotify.h>

#include <algorithm>
#include <array>

#include "base/digest.h"
#include "base/log.h"
#include "fleet/names.h"
#include "host/files.h"

namespace brine::master {
namespace {

std::string digest_of(const std::string& key) { return hex_digest("sha256", trim(key)); }

Dict unpacked(const std::optional<std::string>& packed) {
  return packed ? std::move(net::unpack(*packed).as_dict()) : Dict();
}

}  // namespace

// Minions' packed grains and pillars, for the length of one request.
class Roster::Facts {
 public:
  // From a shared store, that many are read at once.
  explicit Facts(Roster& roster, int64_t page_size = 1) : roster_(roster) {
    if (!roster.cluster_) return;
    grains_.emplace(*roster.cluster_, Cluster::Reader::Kind::Grains, page_size);
    pillars_.emplace(*roster.cluster_, Cluster::Reader::Kind::Pillar, page_size);
  }

  std::optional<std::string> grains(const std::string& id) {
    return grains_ ? grains_->read(id) : roster_.store_.grains(id);
  }

  std::optional<std::string> pillar(const std::string& id) {
    if (pillars_) return pillars_->read(id);
    const Entry* entry = roster_.find(id);
    return entry && entry->pillar ? std::optional(entry->pillar->bytes()) : std::nullopt;
  }

 private:
  Roster& roster_;
  std::optional<Cluster::Reader> grains_, pillars_;
};

Target Target::in(const Dict& fields) {
  return {fields.get("tgt"), str(fields.get("tgt_type", "glob")), str(fields.get("delimiter", ":"))};
}

Roster::Roster(const Dict& options, FleetStore& store, Cluster* cluster, Events& events,
               std::function<void(const std::string&)> on_accepted)
    : options_(options),
      store_(store),
      cluster_(cluster),
      events_(events),
      keys_(options),
      tls_record_(options),
      changes_(host::check(inotify_init1(IN_NONBLOCK | IN_CLOEXEC), "inotify")) {
  watcher_.on_ready(changes_.get());
  reconcile();
  on_accepted_ = std::move(on_accepted);
}

void Roster::reconcile() {
  const Dict stored = store_.minions();  // First, as another master may be adding to it.
  rescan();
  for (const auto& [id, digest] : stored) {
    const Entry* entry = find(str(id));
    if (!entry || digest != digest_of(entry->key)) store_.forget_minion(str(id), str(digest));
  }
}

void Roster::rescan() {
  if (cluster_) {
    std::map<std::string, std::string> keys = cluster_->accepted_keys();
    for (const auto& [id, entry] : entries_) keys.try_emplace(id);
    for (const auto& [id, key] : keys) take_key(id, key);
    return;
  }
  const std::string folder = keys_.path_of(fleet::kAccepted);
  host::make_directories(folder);
  constexpr uint32_t kChanges =
      IN_CREATE | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF;
  host::check(inotify_add_watch(changes_.get(), folder.c_str(), kChanges), folder);
  const Strings on_disk = keys_.ids(fleet::kAccepted);
  std::set<std::string> ids(on_disk.begin(), on_disk.end());
  for (const auto& [id, entry] : entries_) ids.insert(id);
  for (const std::string& id : ids) refresh(id);
}

void Roster::catch_up() {
  alignas(inotify_event) std::array<char, 4096> buffer;
  for (ssize_t size = 0; (size = read(changes_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + size;) {
      const auto* change = reinterpret_cast<const inotify_event*>(next);
      next += sizeof *change + change->len;
      // One without a name concerns the folder itself, or says that changes were missed.
      if (change->len == 0) rescan();
      if (change->len > 0 && fleet::is_minion_id(change->name)) refresh(change->name);
    }
  }
}

void Roster::refresh(const std::string& id) {
  std::optional<std::string> key;
  try {
    key = keys_.read(fleet::kAccepted, id);
  } catch (const Error& error) {
    return log::error("Cannot read the key of {}: {}", id, error.message());
  }
  take_key(id, key);
}

void Roster::take_key(const std::string& id, const std::optional<std::string>& key) {
  if (const Entry* old = find(id)) {
    if (key && trim(*key) == trim(old->key)) return;
    for (const PeerRef& each : old->connections) {
      if (const std::shared_ptr<Peer> peer = each.lock()) peer->connection->end("its key was deleted");
    }
    const std::string old_key = std::move(entries_.extract(id).mapped().key);
    store_.forget_minion(id, digest_of(old_key));
    tls_record_.forget_key(id, old_key);
    events_.fire_once("salt/key",
                      {{"result", true}, {"act", keys_.read(fleet::kRejected, id) ? "reject" : "delete"}, {"id", id}});
  }
  if (!key || trim(*key).empty()) return;
  entries_[id].key = *key;
  events_.fire_once("salt/key", {{"result", true}, {"act", "accept"}, {"id", id}});
  if (on_accepted_) on_accepted_(id);
}

Roster::Entry* Roster::find(const std::string& id) {
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : &found->second;
}

std::shared_ptr<Peer> Roster::attending(const std::string& id) {
  const Entry* entry = find(id);
  std::shared_ptr<Peer> peer = entry ? entry->attending.lock() : nullptr;
  return peer && peer->connection->is_open() ? peer : nullptr;
}

Strings Roster::connected(Strings minions) {
  const auto seats = cluster_ ? cluster_->seats(minions) : std::map<std::string, Cluster::Seat>();
  std::erase_if(minions, [&](const std::string& id) { return cluster_ ? !seats.contains(id) : !attending(id); });
  return minions;
}

size_t Roster::count_attending() const {
  return std::ranges::count_if(entries_, [](const auto& entry) { return !entry.second.attending.expired(); });
}

void Roster::announce_presence() {
  Strings present, arrived, lost;
  for (const auto& [id, entry] : entries_) present.push_back(id);
  present = connected(std::move(present));
  std::ranges::set_difference(present, present_, std::back_inserter(arrived));
  std::ranges::set_difference(present_, present, std::back_inserter(lost));
  if (present != present_)
    events_.fire_once("salt/presence/change", {{"new", Value::list_of(arrived)}, {"lost", Value::list_of(lost)}});
  events_.fire_once("salt/presence/present", {{"present", Value::list_of(present)}});
  present_ = std::move(present);
}

void Roster::add_connection(const std::shared_ptr<Peer>& peer) {
  constexpr size_t kMostConnections = 64;
  Entry& entry = entries_.at(peer->caller.name);
  std::erase_if(entry.connections, [](const PeerRef& each) { return each.expired(); });
  if (entry.connections.size() >= kMostConnections) throw net::BrokenConnection("the minion has too many connections");
  entry.connections.push_back(peer);
  peer->allowances = entry.allowances;
  store_.register_minion(peer->caller.name, digest_of(entry.key));
}

void Roster::note_tls(const std::string& id) {
  if (tls_record_.is_waived(id)) return;
  const Entry& entry = entries_.at(id);
  for (const PeerRef& each : entry.connections) {
    if (const std::shared_ptr<Peer> peer = each.lock(); peer && peer->is_stock)
      peer->connection->end("it has moved to TLS");
  }
  try {
    tls_record_.mark(id, entry.key);
  } catch (const Error& error) {
    log::error("Cannot note that {} speaks TLS: {}", id, error.message());  // A full disk must not stop jobs.
  }
}

bool Roster::needs_tls(const std::string& id) {
  const Entry* entry = find(id);
  return entry && tls_record_.has(id, entry->key);
}

Dict Roster::grains(const std::string& id) { return unpacked(store_.grains(id)); }

std::optional<std::string> Roster::packed_pillar(const std::string& id) { return Facts(*this).pillar(id); }

bool Roster::has_pillar(const std::string& id) {
  const Entry* entry = find(id);
  return entry && (cluster_ ? cluster_->has_pillar(id) : entry->pillar.has_value());
}

void Roster::set_pillar(const std::string& id, const std::string& packed, const Value& blackout,
                        std::optional<PillarInputs> inputs) {
  if (cluster_) return cluster_->set_pillar(id, packed, blackout);
  Entry& entry = entries_.at(id);
  entry.pillar.emplace(packed);
  entry.pillar_inputs = std::move(inputs);
  entry.blackout = blackout;
}

void Roster::forget_grains(const std::string& id) {
  store_.set_grains(id, std::nullopt);
  if (Entry* entry = find(id)) entry->hash_of_stored_grains.reset();
}

void Roster::forget_pillar(const std::string& id) {
  cluster_ ? cluster_->forget_pillar(id) : entries_.at(id).pillar.reset();
}

bool Roster::matches(const std::string& id, const Target& target) {
  Facts facts(*this);
  return decide(id, target, matcher_for(target), facts) == true;
}

target::Matcher Roster::matcher_for(const Target& target) const {
  return target::matcher_for(target.type, target.expression, target.delimiter, options_.get("nodegroups"));
}

std::optional<bool> Roster::decide(const std::string& id, const Target& target, const target::Matcher& fits,
                                   Facts& facts) {
  bool is_known = true;
  const auto on_demand = [&](const auto& packed) {
    return Dict::deferred([&is_known, packed] {
      const std::optional<std::string> data = packed();
      is_known &= data.has_value();
      return unpacked(data);
    });
  };
  const target::Minion minion{id, on_demand([&] { return facts.grains(id); }),
                              on_demand([&] { return facts.pillar(id); }), options_.get("nodegroups")};
  try {
    const bool verdict = fits(minion);
    return is_known ? std::optional(verdict) : std::nullopt;
  } catch (const Error& error) {
    // One minion's odd grains must not spoil the target for the rest. A fault in the target shows without them.
    fits({id, Dict(), Dict(), minion.nodegroups});
    log::warning("Cannot match {} against {}: {}", id, target.expression, error.message());
    return std::nullopt;
  }
}

Roster::Selection Roster::select(const Target& target) {
  constexpr int64_t kPageSize = 100;
  catch_up();
  Facts facts(*this, kPageSize);
  Selection selection;
  // A large fleet may be taken in many small batches.
  if (target.type == "list") {
    std::ranges::copy_if(target::listed_ids(target.expression), std::back_inserter(selection.minions),
                         [&](const std::string& id) { return entries_.contains(id); });
    return selection;
  }
  const target::Matcher fits = matcher_for(target);
  for (const auto& [id, entry] : entries_) {
    const std::optional<bool> verdict = decide(id, target, fits, facts);
    if (verdict != false) (verdict ? selection.minions : selection.undecided).push_back(id);
  }
  return selection;
}

}  // namespace brine::master
