// Requests about what belongs to each minion: its grains, its pillar and its mine.
#include <algorithm>

#include "config/state_options.h"
#include "master/gate.h"
#include "master/services.h"

namespace brine::master {
namespace {

using enum Caller::Role;

// The master reads these itself, so they have a lower limit than other bodies.
constexpr size_t kMostGrainBytes = 4 << 20;
constexpr size_t kMostMineEntries = 1000, kMostMineBytes = 16 << 20;

// A body of {grains, overrides}. This stores the grains.
void take_grains(Services& services, const Request& request) {
  if (request.body.size() > kMostGrainBytes)
    fail(Fault::Command, "The grains and pillar overrides may take at most {} bytes", kMostGrainBytes);
  // Most requests bring what the last one did. Another master may have stored others since.
  Roster::Entry* entry = services.cluster ? nullptr : services.roster.find(request.caller().name);
  const size_t hash = std::hash<std::string>()(request.body);
  if (entry && entry->hash_of_stored_grains == hash) return;
  Value grains;
  try {
    grains = net::unpack(request.body).as_dict().at("grains");
    grains.as_dict().set("id", request.caller().name);
  } catch (const Error&) {
    throw net::BrokenConnection("its grains are malformed");
  }
  // One that may be a replay must not bring back old ones.
  if (request.head.get("is_repeat").truthy()) return;
  services.store->set_grains(request.caller().name, net::pack(grains));
  if (entry) entry->hash_of_stored_grains = hash;
}

Workers::Task task_for(Services& services, const Request& request) {
  const Dict head{{"op", request.text("op")},
                  {"saltenv", request.head.get("saltenv")},
                  {"pillarenv", request.head.get("pillarenv")}};
  take_grains(services, request);
  return {request.caller().name, {head, request.body}, request.reply};
}

void announce_pillar(Services& services, const std::string& minion) {
  services.events.fire("minion/refresh/" + minion, {{"Minion data cache refresh", minion}});
}

void pillar(Services& services, const Request& request) {
  Workers::Task task = task_for(services, request);
  if (!request.head.get("is_usual").truthy()) return services.workers.submit(std::move(task));
  if (const Roster::Entry* entry = services.roster.find(task.owner);
      entry && entry->pillar && entry->pillar_inputs && entry->pillar_inputs->hold_for(task.request, task.owner)) {
    announce_pillar(services, task.owner);
    return request.reply.send({{{"op", "answer"}}, entry->pillar->bytes()});
  }
  task.request.head.set("wants_inputs", !services.cluster);  // One of several masters holds no pillars of its own.
  task.inspect = [&services, asker = PeerRef(request.from)](net::Message& answer) {
    std::optional<PillarInputs> inputs = PillarInputs::take_from(answer);
    // If its key has been deleted meanwhile, so has the connection.
    const std::shared_ptr<Peer> peer = asker.lock();
    if (!peer || !peer->connection->is_open() || !answer.head.get("is_clean").truthy()) return;
    services.roster.set_pillar(peer->caller.name, answer.body, answer.head.get("blackout"), std::move(inputs));
    announce_pillar(services, peer->caller.name);
  };
  services.workers.submit(std::move(task));
}

// As in Salt, the master's config decides how a minion compiles states.
void state_options(Services& services, const Request& request) { request.reply(state_options_of(services.options)); }

std::optional<std::string> optional_name(const Request& request) {
  return request.head.get("name").is_none() ? std::nullopt : std::optional(request.text("name"));
}

void mine_set(Services& services, const Request& request) {
  const MineEntry entry{request.caller().name, request.text("name"), request.body,
                        request.head.get("readers").is_none() ? Value() : Value(request.dict("readers"))};
  size_t count = 1, bytes = entry.packed.size() + entry.name.size();
  for (const MineEntry& other : services.store->mine(entry.minion, std::nullopt)) {
    if (other.name == entry.name) continue;
    ++count;
    bytes += other.packed.size() + other.name.size();
  }
  if (count > kMostMineEntries || bytes > kMostMineBytes)
    fail(Fault::Command, "A minion's mine may hold at most {} entries and {} bytes", kMostMineEntries, kMostMineBytes);
  services.store->set_mine(entry);
  request.reply(true);
}

bool may_read(Services& services, const Caller& caller, const MineEntry& entry) {
  if (caller.role == Admin || entry.readers.is_none()) return true;
  try {
    return services.roster.matches(caller.name, Target::in(entry.readers.as_dict()));
  } catch (const Error&) {
    return false;  // Its owner's mistake must not fail the reader.
  }
}

// Packed data, by name and then by minion.
void mine_get(Services& services, const Request& request) {
  const Target target = safe_target(request.caller(), Target::in(request.head));
  services.roster.matches(request.caller().name, target);  // So that a fault in it shows even if the mine is empty.
  Dict found;
  for (const std::string& name : request.texts("names")) {
    for (const MineEntry& entry :
         found.contains(name) ? std::vector<MineEntry>() : services.store->mine(std::nullopt, name)) {
      if (services.roster.find(entry.minion) && services.roster.matches(entry.minion, target) &&
          may_read(services, request.caller(), entry)) {
        found.ensure(name, Dict()).as_dict().set(entry.minion, Value::bytes(entry.packed));
      }
    }
  }
  request.reply(found);
}

void mine_delete(Services& services, const Request& request) {
  services.store->delete_mine(request.caller().name, optional_name(request));
  request.reply(true);
}

Value cached_data(Services& services, const std::string& kind, const std::string& minion) {
  if (kind == "grains") return services.store->grains(minion).transform(Value::bytes);
  if (kind == "pillar") return services.roster.packed_pillar(minion).transform(Value::bytes);
  if (kind == "address" || kind == "program") {
    const std::shared_ptr<Peer> peer = services.roster.attending(minion);
    if (!peer) return {};
    return kind == "address" ? peer->address : peer->program();
  }
  Dict mine;
  for (const MineEntry& entry : services.store->mine(minion, std::nullopt))
    mine.set(entry.name, Value::bytes(entry.packed));
  return mine;
}

// The kind is grains, pillar, mine, or the address or program of a minion that is connected. The first two and the
// mine's entries stay packed, as unpacking a fleet's would hold up the loop for seconds.
void cached(Services& services, const Request& request) {
  const Strings minions = services.roster.select(Target::in(request.head)).minions;
  const std::string kind = request.text("kind");
  Dict found;
  for (const std::string& minion : minions) found.set(minion, cached_data(services, kind, minion));
  if (services.cluster && (kind == "address" || kind == "program")) {
    for (const auto& [minion, seat] : services.cluster->seats(minions))
      found.set(minion, kind == "address" ? seat.address : seat.program);
  }
  request.reply(found);
}

void clear(Services& services, const Request& request) {
  for (const std::string& minion : services.roster.select(Target::in(request.head)).minions) {
    for (const std::string& kind : request.texts("kinds")) {
      if (kind == "grains") services.roster.forget_grains(minion);
      if (kind == "pillar") services.roster.forget_pillar(minion);
      if (kind == "mine") services.store->delete_mine(minion, optional_name(request));
    }
  }
  request.reply(true);
}

// The roster sees the key go, and cuts the minion off after this answer.
void revoke(Services& services, const Request& request) {
  if (!services.options.at("allow_minion_key_revoke").truthy())
    fail(Fault::Command, "Permission denied: the master's 'allow_minion_key_revoke' is off");
  fleet::KeyFolder(services.options).remove(fleet::kAccepted, request.caller().name);
  request.reply(true);
}

// Answers with those that had been seen on TLS.
void allow_salt(Services& services, const Request& request) {
  const fleet::ChannelRecord& record = services.roster.tls_record();
  Strings minions = services.roster.select(Target::in(request.head)).minions;
  std::erase_if(minions, [&](const std::string& id) {
    const std::shared_ptr<Peer> peer = services.roster.attending(id);
    return !services.roster.needs_tls(id) && !record.is_waived(id) && (!peer || peer->is_stock);
  });
  for (const std::string& id : minions) record.waive(id);
  request.reply(Value::list_of(minions));
}

constexpr Handler kHandlers[] = {
    {"allow_salt", {Admin}, allow_salt},
    {"revoke", {Minion}, revoke},
    {"grains",
     {Minion},
     [](Services& services, const Request& request) {
       take_grains(services, request);
       request.reply(true);
     }},
    {"pillar", {Minion}, pillar},
    {"tops",
     {Minion},
     [](Services& services, const Request& request) { services.workers.submit(task_for(services, request)); }},
    {"state_options", {Minion}, state_options},
    {"mine_set", {Minion}, mine_set},
    {"mine_get", {Minion, Admin}, mine_get},
    {"mine_delete", {Minion}, mine_delete},
    {"cached", {Admin}, cached},
    {"clear", {Admin}, clear},
};

}  // namespace

std::span<const Handler> data_handlers() { return kHandlers; }

}  // namespace brine::master
