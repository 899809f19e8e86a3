#include "master/cluster.h"

#include <openssl/evp.h>

#include <algorithm>

#include "base/digest.h"
#include "base/log.h"
#include "fleet/key_folder.h"

namespace brine::master {
namespace {

constexpr double kTickSeconds = 1;
constexpr size_t kMostUnsentBytes = 4 << 20;
constexpr int64_t kMailPerTurn = 64;

std::string topic_of(int64_t master) { return fmt::format("master/{}", master); }

stock::SharedKey secret_from(const net::Key& key) {
  constexpr size_t kSecretBytes = 56;
  std::string encoded(std::max(i2d_PrivateKey(key.get(), nullptr), 0), '\0');
  auto* cursor = reinterpret_cast<unsigned char*>(encoded.data());
  if (encoded.empty() || i2d_PrivateKey(key.get(), &cursor) <= 0)
    fail(Fault::Os, "Cannot read the master's key: {}", net::openssl_reason());
  return stock::SharedKey(base64_encode(hmac("sha512", encoded, kSharedStore).substr(0, kSecretBytes)));
}

}  // namespace

Cluster::Cluster(const Dict& options, const net::Key& key, Handlers handlers)
    : name_(str(options.at("id"))),
      public_key_(key.public_pem()),
      secret_(secret_from(key)),
      handlers_(std::move(handlers)) {
  // Or the fleet would be locked out, and its ids free for anyone to claim.
  Dict single = options;
  single.erase(kSharedStore);
  if (!is_true("SELECT 1 FROM master_key", {}) && !fleet::KeyFolder(single).ids(fleet::kAccepted).empty()) {
    fail(Fault::Config, "The '{}' is new, and this master has accepted keys. First run: brine-run manage.share_store",
         kSharedStore);
  }
  join();
  clock_.every(kTickSeconds);
}

void Cluster::join() {
  database_.hold([this] {
    if (!database_.is_connected()) listener_.stop();
    listener_.after(0);
  });
  database_.connect();
  database_.require_master_key(public_key_);
  // What must be on the disk is followed by FleetStore::sync(). A master that hangs or is cut off loses its place.
  database_.rows("SET synchronous_commit = off");
  database_.rows("SET idle_session_timeout = '30s'");
  number_ = database_.rows("SELECT pg_backend_pid()")[0][0].as_int();
  database_.rows("SELECT pg_advisory_lock(?, ?)", {SharedDatabase::kLocks, number_});
  database_.rows(fmt::format("LISTEN brine_{}", number_));
  // The number may have been another's.
  database_.rows("DELETE FROM masters WHERE master = ?", {number_});
  database_.rows("DELETE FROM mail WHERE master = ?", {number_});
  database_.rows("INSERT INTO masters VALUES (?, ?)", {number_, name_});
  add_topic(SharedDatabase::kEveryone);
  add_topic(topic_of(number_));
  for (const std::string& topic : followed_) add_topic(topic);
  has_event_followers_ = true;  // Until the roll has been called.
  is_joined_ = true;
  listener_.on_ready(database_.session().socket());
}

void Cluster::leave() {
  if (!std::exchange(is_joined_, false)) return;
  log::error("The master has lost its '{}', and serves no minion until that is back", kSharedStore);
  is_leader_ = false;
  listener_.stop();
  unsent_.clear();
  handlers_.on_left();
  handlers_.on_roll_call({});
}

void Cluster::tick() {
  if (is_joined()) return call_roll();
  leave();
  try {
    join();
    handlers_.on_back();
    log::warning("The master has its '{}' again", kSharedStore);
    last_failure_.clear();
  } catch (const Error& error) {
    if (std::exchange(last_failure_, error.message()) != error.message()) log::error("{}", error.message());
    leave();
    database_.disconnect();
  }
}

// Each master holds the lock of its own number, which PostgreSQL frees when the connection ends.
void Cluster::call_roll() {
  database_.rows("DELETE FROM masters WHERE master != ? AND pg_try_advisory_xact_lock(?, master)",
                 {number_, SharedDatabase::kLocks});
  if (is_leader()) database_.rows("DELETE FROM mail WHERE master NOT IN (SELECT master FROM masters)");
  std::set<int64_t> masters;
  for (const List& row : database_.rows("SELECT master FROM masters")) masters.insert(row[0].as_int());
  handlers_.on_roll_call(masters);
  for (const std::string& topic : Strings(followed_.begin(), followed_.end())) {
    if (handlers_.is_wanted(topic)) continue;
    followed_.erase(topic);
    database_.rows("DELETE FROM topics WHERE topic = ? AND master = ?", {topic, number_});
  }
  has_event_followers_ = is_true("SELECT 1 FROM topics WHERE topic = ? AND master != ?", {kEvents, number_});
  listener_.after(0);
}

bool Cluster::is_leader() {
  if (!is_joined()) return false;
  is_leader_ = is_leader_ || is_true("SELECT 1 WHERE pg_try_advisory_lock(?, ?)",
                                     {SharedDatabase::kLocks, SharedDatabase::kLeaderLock});
  return is_leader_;
}

void Cluster::post(std::string_view topic, const net::Message& message) {
  if (!is_joined()) return;
  const std::string& batch = unsent_[std::string(topic)] += net::encode(message);
  if (batch.size() > kMostUnsentBytes) return flush();
  if (!sender_.is_timing()) sender_.after(0);
}

void Cluster::post_to(int64_t master, const net::Message& message) { post(topic_of(master), message); }

void Cluster::flush() {
  for (const auto& [topic, batch] : std::exchange(unsent_, {}))
    database_.send_mail(topic, number_, secret_.seal(batch));
}

void Cluster::add_topic(std::string_view topic) {
  database_.rows("INSERT INTO topics VALUES (?, ?) ON CONFLICT DO NOTHING", {topic, number_});
}

void Cluster::follow(std::string_view topic) {
  if (!followed_.emplace(topic).second || !is_joined()) return;
  add_topic(topic);
  if (topic != kEvents) return;
  post(SharedDatabase::kEveryone, {{{"op", "wants_events"}}});
  flush();
}

void Cluster::take_mail() {
  if (!is_joined()) return leave();
  const std::vector<List> mail = database_.rows(
      R"(WITH taken AS (DELETE FROM mail WHERE master = ? AND number = ANY(ARRAY(
                          SELECT number FROM mail WHERE master = ? ORDER BY number LIMIT ?)) RETURNING *)
         SELECT sender, body FROM taken ORDER BY number)",
      {number_, number_, kMailPerTurn});
  if (std::ssize(mail) == kMailPerTurn) listener_.after(0);
  for (const List& row : mail) deliver(row[0].as_int(), row[1].as_str());
}

// A fault in one message must not cost the rest.
void Cluster::deliver(int64_t sender, std::string_view sealed) {
  const auto attempt = [](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      log::error("Dropped a message from another master: {}", error.message());
    }
  };
  if (sender == SharedDatabase::kKeyKeeper) return attempt([&] { handlers_.on_key_change(std::string(sealed)); });
  const std::optional<std::string> batch = secret_.open(sealed);
  if (!batch) return log::error("Dropped mail in the '{}' that no master has sealed", kSharedStore);
  std::string_view rest = *batch;
  while (const std::optional<net::Message> message = net::decode(rest)) {
    if (message->is("wants_events")) {
      has_event_followers_ = true;
    } else {
      attempt([&] { handlers_.on_mail(sender, *message); });
    }
  }
}

void Cluster::seat(const std::string& minion, const std::string& address, const std::string& program) {
  database_.rows(R"(INSERT INTO seats VALUES (?, ?, now(), ?, ?) ON CONFLICT (minion, master)
                    DO UPDATE SET since = now(), address = excluded.address, program = excluded.program)",
                 {minion, number_, address, program});
}

void Cluster::unseat(const std::string& minion) {
  if (is_joined()) database_.rows("DELETE FROM seats WHERE minion = ? AND master = ?", {minion, number_});
}

std::map<std::string, Cluster::Seat> Cluster::seats(const Strings& minions) {
  std::map<std::string, Seat> found;
  for (const List& row : database_.rows(R"(SELECT minion, master, address, program, blackout
                                           FROM seats LEFT JOIN pillars USING (minion)
                                           WHERE minion = ANY(string_to_array(?, '/')) ORDER BY since)",
                                        {brine::join(minions, "/")})) {
    found[str(row[0])] = {row[1].as_int(), str(row[2]), str(row[3]),
                          row[4].is_none() ? Value() : net::unpack(row[4].as_str())};
  }
  return found;
}

bool Cluster::claim_start(const std::string& minion) {
  return is_true(R"(INSERT INTO starts VALUES (?, ?) ON CONFLICT (minion)
                    DO UPDATE SET master = excluded.master, since = now()
                    WHERE starts.since < now() - interval '10 s' OR starts.master = excluded.master
                       OR NOT EXISTS (SELECT 1 FROM seats WHERE minion = starts.minion AND master = starts.master)
                    RETURNING 1)",
                 {minion, number_});
}

std::map<std::string, std::string> Cluster::accepted_keys() {
  std::map<std::string, std::string> keys;
  for (const List& row : database_.rows("SELECT minion, pem FROM keys WHERE folder = 'minions'"))
    keys.emplace(str(row[0]), str(row[1]));
  return keys;
}

void Cluster::set_pillar(const std::string& minion, std::string_view packed, const Value& blackout) {
  database_.rows(R"(INSERT INTO pillars VALUES (?, ?, ?) ON CONFLICT (minion)
                    DO UPDATE SET blackout = excluded.blackout, sealed = excluded.sealed)",
                 {minion, Value::bytes(net::pack(blackout)), Value::bytes(secret_.seal(packed, minion + '/'))});
}

// The blackout holds until the next pillar says otherwise.
void Cluster::forget_pillar(const std::string& minion) {
  database_.rows("UPDATE pillars SET sealed = '' WHERE minion = ?", {minion});
}

bool Cluster::has_pillar(const std::string& minion) {
  return is_true("SELECT 1 FROM pillars WHERE minion = ? AND octet_length(sealed) > 0", {minion});
}

std::optional<std::string> Cluster::Reader::read(const std::string& minion) {
  if (!first_ || minion < *first_ || (std::ssize(page_) == page_size_ && minion > page_.rbegin()->first)) {
    page_.clear();
    for (const List& row : cluster_.database_.rows(
             kind_ == Kind::Grains ? "SELECT minion, grains FROM minions WHERE minion >= ? ORDER BY minion LIMIT ?"
                                   : "SELECT minion, sealed FROM pillars WHERE minion >= ? ORDER BY minion LIMIT ?",
             {minion, page_size_})) {
      page_.emplace(str(row[0]), row[1]);
    }
    first_ = minion;
  }
  const auto found = page_.find(minion);
  if (found == page_.end() || found->second.is_none()) return std::nullopt;
  if (kind_ == Kind::Grains) return std::string(found->second.as_str());
  return cluster_.secret_.open(found->second.as_str(), minion + '/');
}

}  // namespace brine::master
