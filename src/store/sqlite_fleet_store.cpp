#include <fcntl.h>

#include <ctime>

#include "base/error.h"
#include "codec/msgpack.h"
#include "host/files.h"
#include "host/path.h"
#include "store/fleet_store.h"
#include "store/sql.h"

namespace brine {
namespace {

constexpr double kBusySeconds = 10;

// What makes each format of the one before it. Released stores have been through these, so they never change.
constexpr std::string_view kMigrations[] = {R"(
  CREATE TABLE jobs (jid TEXT PRIMARY KEY, stored INTEGER NOT NULL, job BLOB NOT NULL);
  CREATE INDEX jobs_by_age ON jobs (stored);
  CREATE TABLE returns (jid TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, minion TEXT NOT NULL,
                        retcode INTEGER, outputter TEXT, data BLOB, PRIMARY KEY (jid, minion));
  CREATE TABLE minions (minion TEXT PRIMARY KEY, key_digest TEXT NOT NULL, grains BLOB);
  CREATE TABLE mine (minion TEXT NOT NULL REFERENCES minions ON DELETE CASCADE, name TEXT NOT NULL,
                     readers BLOB NOT NULL, data BLOB NOT NULL, PRIMARY KEY (minion, name));
  CREATE INDEX mine_by_name ON mine (name))",
                                            R"(
  CREATE TABLE logins (token_digest TEXT PRIMARY KEY, expire REAL NOT NULL, login BLOB NOT NULL);
  CREATE INDEX logins_by_expiry ON logins (expire))"};
constexpr int64_t kFormatVersion = std::size(kMigrations);

Value blob(const std::optional<std::string>& bytes) { return bytes ? Value::bytes(*bytes) : Value(); }

std::optional<std::string> bytes_of(const Value& column) {
  return column.is_none() ? std::nullopt : std::optional<std::string>(column.as_str());
}

class SqliteFleetStore : public FleetStore {
 public:
  explicit SqliteFleetStore(const std::string& path)
      : path_(path), database_(sql::open_sqlite(path, sql::Access::Write, kBusySeconds)) {
    const int64_t version = number("PRAGMA user_version");
    if (version > kFormatVersion) {
      fail(Fault::Config, "{} has format {}, from a later Brine. This one reads format {}", path, version,
           kFormatVersion);
    }
    // A commit survives the death of the process at once, and a power cut after sync().
    for (const std::string_view setting : {"journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON",
                                           "secure_delete = FAST", "journal_size_limit = 16777216"}) {
      rows(fmt::format("PRAGMA {}", setting));
    }
    if (version < kFormatVersion) transaction([&] { migrate(); });
  }

  bool add_job(const Dict& job, const Strings& minions) override {
    bool is_new = false;
    transaction([&] {
      is_new = !rows("INSERT INTO jobs VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1",
                     {job.at("jid"), std::time(nullptr), blob(msgpack::dump(job))})
                    .empty();
      if (!is_new) return;
      for (const std::string& minion : minions) add_target(str(job.at("jid")), minion);
    });
    return is_new;
  }

  void add_target(const std::string& job_id, const std::string& minion) override {
    rows("INSERT INTO returns (jid, minion) VALUES (?, ?) ON CONFLICT DO NOTHING", {job_id, minion});
  }

  bool add_return(const std::string& job_id, const StoredReturn& returned) override {
    return !rows(
                "UPDATE returns SET retcode = ?, outputter = ?, data = ? WHERE jid = ? AND minion = ? AND retcode IS "
                "NULL RETURNING 1",
                {returned.retcode, returned.outputter, blob(returned.packed), job_id, returned.minion})
                .empty();
  }

  Value job(const std::string& job_id) override {
    const std::vector<List> found = rows("SELECT job FROM jobs WHERE jid = ?", {job_id});
    return found.empty() ? Value() : msgpack::load(found[0][0].as_str());
  }

  List jobs() override {
    List all;
    for (const List& row : rows("SELECT job FROM jobs ORDER BY jid")) all.push_back(msgpack::load(row[0].as_str()));
    return all;
  }

  std::vector<StoredReturn> returns(const std::string& job_id) override {
    std::vector<StoredReturn> all;
    for (const List& row :
         rows("SELECT minion, data, coalesce(retcode, 0), outputter FROM returns WHERE jid = ? ORDER BY minion",
              {job_id})) {
      all.push_back({str(row[0]), bytes_of(row[1]), row[2].as_int(), row[3]});
    }
    return all;
  }

  void prune(int64_t most_seconds, int64_t most_bytes) override {
    if (most_seconds > 0) rows("DELETE FROM jobs WHERE stored < ?", {std::time(nullptr) - most_seconds});
    const auto bytes_in_use = [&] {
      return (number("PRAGMA page_count") - number("PRAGMA freelist_count")) * number("PRAGMA page_size");
    };
    while (bytes_in_use() > most_bytes) {
      if (rows("DELETE FROM jobs WHERE jid = (SELECT jid FROM jobs ORDER BY stored LIMIT 1) RETURNING 1").empty())
        break;
    }
  }

  // SQLite holds no lock on this file, so closing it takes none away.
  void sync() override { host::check(fdatasync(host::open_file(path_ + "-wal", O_RDONLY).get()), path_); }

  void register_minion(const std::string& minion, const std::string& key_digest) override {
    rows("DELETE FROM minions WHERE minion = ? AND key_digest != ?", {minion, key_digest});
    rows("INSERT INTO minions (minion, key_digest) VALUES (?, ?) ON CONFLICT DO NOTHING", {minion, key_digest});
  }

  Dict minions() override {
    Dict all;
    for (const List& row : rows("SELECT minion, key_digest FROM minions")) all.set(row[0], row[1]);
    return all;
  }

  void forget_minion(const std::string& minion) override { rows("DELETE FROM minions WHERE minion = ?", {minion}); }

  void set_grains(const std::string& minion, const std::optional<std::string>& packed) override {
    rows("UPDATE minions SET grains = ? WHERE minion = ?", {blob(packed), minion});
  }

  std::optional<std::string> grains(const std::string& minion) override {
    const std::vector<List> found = rows("SELECT grains FROM minions WHERE minion = ?", {minion});
    return found.empty() ? std::nullopt : bytes_of(found[0][0]);
  }

  void set_mine(const MineEntry& entry) override {
    rows("INSERT OR REPLACE INTO mine VALUES (?, ?, ?, ?)",
         {entry.minion, entry.name, blob(msgpack::dump(entry.readers)), blob(entry.packed)});
  }

  std::vector<MineEntry> mine(const std::optional<std::string>& minion,
                              const std::optional<std::string>& name) override {
    std::vector<MineEntry> all;
    const std::string statement =
        fmt::format("SELECT minion, name, data, readers FROM mine WHERE {} AND {} ORDER BY minion, name",
                    minion ? "minion = ?1" : "true", name ? "name = ?2" : "true");
    for (const List& row : rows(statement, {minion, name})) {
      all.push_back({str(row[0]), str(row[1]), std::string(row[2].as_str()), msgpack::load(row[3].as_str())});
    }
    return all;
  }

  void delete_mine(const std::string& minion, const std::optional<std::string>& name) override {
    rows("DELETE FROM mine WHERE minion = ? AND name = coalesce(?, name)", {minion, name});
  }

  void add_login(const std::string& token_digest, const Dict& login) override {
    rows("DELETE FROM logins WHERE expire <= ?", {seconds_since_1970()});
    rows("INSERT INTO logins VALUES (?, ?, ?)", {token_digest, login.at("expire"), blob(msgpack::dump(login))});
  }

  Value login(const std::string& token_digest) override {
    const std::vector<List> found =
        rows("SELECT login FROM logins WHERE token_digest = ? AND expire > ?", {token_digest, seconds_since_1970()});
    return found.empty() ? Value() : msgpack::load(found[0][0].as_str());
  }

  void delete_login(const std::string& token_digest) override {
    rows("DELETE FROM logins WHERE token_digest = ?", {token_digest});
    sync();
  }

 private:
  std::vector<List> rows(std::string_view statement, const List& parameters = {}) {
    return database_->query(statement, parameters).rows;
  }

  int64_t number(std::string_view statement) { return rows(statement).at(0).at(0).as_int(); }

  void transaction(const std::function<void()>& work) {
    rows("BEGIN IMMEDIATE");
    try {
      work();
      rows("COMMIT");
    } catch (const Error&) {
      rows("ROLLBACK");
      throw;
    }
  }

  void migrate() {
    // Read again, as another process may have been quicker.
    for (int64_t version = number("PRAGMA user_version"); version < kFormatVersion; ++version) {
      for (const std::string_view statement : split(kMigrations[version], ";")) rows(statement);
      rows(fmt::format("PRAGMA user_version = {}", version + 1));
    }
  }

  std::string path_;
  std::unique_ptr<sql::Connection> database_;
};

}  // namespace

std::unique_ptr<FleetStore> open_fleet_store(const Dict& options) {
  const std::string folder = str(options.at("cachedir")), path = path::join(folder, "fleet.sqlite3");
  if (!host::exists(path)) {
    host::make_directories(folder, 0755);
    host::open_file(path, O_WRONLY | O_CREAT, 0600);  // SQLite would let everyone read it.
  }
  return std::make_unique<SqliteFleetStore>(path);
}

}  // namespace brine
