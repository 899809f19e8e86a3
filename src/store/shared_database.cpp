#include "store/shared_database.h"

#include <unistd.h>

#include <map>

#include "base/error.h"
#include "store/schema.h"
#include "value/withheld.h"

namespace brine {
namespace {

// The unlogged tables hold only what is true of masters that are connected, so a crash may empty them.
constexpr std::string_view kForSeveralMasters = R"(
  CREATE TABLE master_key (is_one BOOLEAN PRIMARY KEY DEFAULT true CHECK (is_one), pem TEXT NOT NULL);
  CREATE TABLE keys (folder TEXT, minion TEXT, pem TEXT NOT NULL, PRIMARY KEY (folder, minion));
  CREATE TABLE channels (minion TEXT PRIMARY KEY, key_digest TEXT, since TIMESTAMPTZ NOT NULL DEFAULT now());
  CREATE TABLE pillars (minion TEXT PRIMARY KEY REFERENCES minions ON DELETE CASCADE, blackout BLOB NOT NULL,
                        sealed BLOB NOT NULL);
  CREATE UNLOGGED TABLE masters (master INT PRIMARY KEY, name TEXT NOT NULL);
  CREATE UNLOGGED TABLE seats (minion TEXT, master INT REFERENCES masters ON DELETE CASCADE,
                               since TIMESTAMPTZ NOT NULL DEFAULT now(), address TEXT NOT NULL, program TEXT NOT NULL,
                               PRIMARY KEY (minion, master));
  CREATE UNLOGGED TABLE starts (minion TEXT PRIMARY KEY REFERENCES minions ON DELETE CASCADE, master INT NOT NULL,
                                since TIMESTAMPTZ NOT NULL DEFAULT now());
  CREATE UNLOGGED TABLE topics (topic TEXT, master INT REFERENCES masters ON DELETE CASCADE,
                                PRIMARY KEY (topic, master));
  CREATE UNLOGGED TABLE mail (master INT, number BIGSERIAL, sender INT NOT NULL, body BLOB NOT NULL,
                              PRIMARY KEY (master, number)))";

// What makes each format of the one before it.
constexpr std::string_view kMigrations[] = {schema::kJobsAndMinions, schema::kLogins, kForSeveralMasters};
constexpr int64_t kFormatVersion = std::size(kMigrations);

std::string in_own_words(std::string_view statement) {
  constexpr std::pair<std::string_view, std::string_view> kTypes[] = {
      {" BLOB", " BYTEA"}, {" INTEGER", " BIGINT"}, {" REAL", " DOUBLE PRECISION"}, {" TEXT", " TEXT COLLATE \"C\""}};
  std::string text(statement);
  for (const auto& [theirs, ours] : kTypes) text = replace_all(text, theirs, ours);
  return text;
}

}  // namespace

SharedDatabase& SharedDatabase::instance() {
  // Never destroyed: a child that said goodbye on its parent's connection would end that.
  static std::map<pid_t, SharedDatabase>& by_process = *new std::map<pid_t, SharedDatabase>;
  return by_process[getpid()];
}

void SharedDatabase::connect() {
  const Value address = withheld_options().get(kSharedStore);
  if (!address.is_str()) fail(Fault::Config, "The option '{}' must be a libpq connection string", kSharedStore);
  try {
    session_ = sql::open_session(str(address));
    // A plan is kept for the session, and one that was made for an empty table must not scan it when it is full.
    for (const std::string_view setting :
         {"search_path = brine", "client_min_messages = error", "enable_seqscan = off", "jit = off",
          "default_transaction_isolation = 'read committed'", "idle_in_transaction_session_timeout = '30s'"}) {
      rows(fmt::format("SET {}", setting));
    }
    if (format() < kFormatVersion) migrate();
  } catch (Error& error) {
    disconnect();
    error.reword(fmt::format("Cannot use the '{}': {}", kSharedStore, error.message()));
    throw;
  }
}

int64_t SharedDatabase::format() {
  if (rows("SELECT 1 FROM pg_tables WHERE schemaname = 'brine' AND tablename = 'format'").empty()) return 0;
  const int64_t version = rows("SELECT coalesce(max(version), 0) FROM format")[0][0].as_int();
  if (version > kFormatVersion)
    fail(Fault::Config, "it has format {}, from a later Brine. This one reads format {}", version, kFormatVersion);
  return version;
}

void SharedDatabase::migrate() {
  rows("SELECT pg_advisory_lock(?, ?)", {kLocks, kSchemaLock});
  transaction([&] {
    // Read again, as another master may have been quicker.
    int64_t version = format();
    if (version == 0) {
      if (rows("SELECT 1 FROM pg_namespace WHERE nspname = 'brine'").empty()) rows("CREATE SCHEMA brine");
      rows("CREATE TABLE format AS SELECT 0 AS version");
    }
    for (; version < kFormatVersion; ++version) {
      for (const std::string_view statement : split(kMigrations[version], ";")) rows(in_own_words(statement));
    }
    rows("UPDATE format SET version = ?", {version});
  });
  rows("SELECT pg_advisory_unlock(?, ?)", {kLocks, kSchemaLock});
}

std::vector<List> SharedDatabase::rows(std::string_view statement, const List& parameters) {
  if (!is_connected() && (on_news_ || is_in_transaction_))
    fail(Fault::Command, "The master has lost its '{}', and is trying to reach it again", kSharedStore);
  if (!is_connected()) connect();
  try {
    std::vector<List> found = session_->query(statement, parameters).rows;
    if (on_news_ && session_->take_notifications()) on_news_();
    return found;
  } catch (const Error&) {
    if (on_news_) on_news_();
    throw;
  }
}

void SharedDatabase::transaction(const std::function<void()>& work) {
  if (is_in_transaction_) return work();
  rows("BEGIN");
  is_in_transaction_ = true;
  try {
    rows("SET LOCAL synchronous_commit = on");
    work();
    rows("COMMIT");
    is_in_transaction_ = false;
  } catch (const Error&) {
    is_in_transaction_ = false;
    if (is_connected()) rows("ROLLBACK");
    throw;
  }
}

void SharedDatabase::send_mail(std::string_view topic, int64_t sender, std::string_view body) {
  rows(R"(WITH sent AS (INSERT INTO mail (master, sender, body)
                        SELECT master, ?::int, ?::bytea FROM topics WHERE topic = ? AND master != ? RETURNING master)
          SELECT pg_notify('brine_' || master, '') FROM sent)",
       {sender, Value::bytes(body), topic, sender});
}

void SharedDatabase::require_master_key(std::string_view public_pem) {
  transaction([&] { rows("INSERT INTO master_key (pem) VALUES (?) ON CONFLICT DO NOTHING", {public_pem}); });
  if (rows("SELECT 1 FROM master_key WHERE pem = ?", {public_pem}).empty()) {
    fail(Fault::Config,
         "The masters of this '{}' have another key. Copy master.pem and master.pub from the pki_dir of one of them",
         kSharedStore);
  }
}

}  // namespace brine
