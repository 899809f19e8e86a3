#include "store/fleet_store.h"

#include <fcntl.h>

#include <ctime>

#include "base/error.h"
#include "codec/msgpack.h"
#include "host/files.h"
#include "host/path.h"
#include "store/schema.h"
#include "store/shared_database.h"

namespace brine {
namespace {

constexpr double kBusySeconds = 10;

// What makes each format of the one before it.
constexpr std::string_view kMigrations[] = {schema::kJobsAndMinions, schema::kLogins};
constexpr int64_t kFormatVersion = std::size(kMigrations);

Value blob(const std::optional<std::string>& bytes) { return bytes ? Value::bytes(*bytes) : Value(); }

std::optional<std::string> bytes_of(const Value& column) {
  return column.is_none() ? std::nullopt : std::optional<std::string>(column.as_str());
}

// All that SQLite and PostgreSQL do alike.
class SqlFleetStore : public FleetStore {
 public:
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

  bool has_return(const std::string& job_id, const std::string& minion) override {
    return !rows("SELECT 1 FROM returns WHERE jid = ? AND minion = ? AND retcode IS NOT NULL", {job_id, minion})
                .empty();
  }

  void prune(int64_t most_seconds, int64_t most_bytes) override {
    if (most_seconds > 0) rows("DELETE FROM jobs WHERE stored < ?", {std::time(nullptr) - most_seconds});
    shrink_to(most_bytes);
  }

  void register_minion(const std::string& minion, const std::string& key_digest) override {
    rows("DELETE FROM minions WHERE minion = ? AND key_digest != ?", {minion, key_digest});
    rows("INSERT INTO minions (minion, key_digest) VALUES (?, ?) ON CONFLICT DO NOTHING", {minion, key_digest});
  }

  Dict minions() override {
    Dict all;
    for (const List& row : rows("SELECT minion, key_digest FROM minions")) all.set(row[0], row[1]);
    return all;
  }

  void forget_minion(const std::string& minion, const std::string& key_digest) override {
    rows("DELETE FROM minions WHERE minion = ? AND key_digest = ?", {minion, key_digest});
  }

  void set_grains(const std::string& minion, const std::optional<std::string>& packed) override {
    rows("UPDATE minions SET grains = ? WHERE minion = ?", {blob(packed), minion});
  }

  std::optional<std::string> grains(const std::string& minion) override {
    const std::vector<List> found = rows("SELECT grains FROM minions WHERE minion = ?", {minion});
    return found.empty() ? std::nullopt : bytes_of(found[0][0]);
  }

  void set_mine(const MineEntry& entry) override {
    rows(
        "INSERT INTO mine VALUES (?, ?, ?, ?) ON CONFLICT (minion, name) DO UPDATE SET readers = excluded.readers, "
        "data = excluded.data",
        {entry.minion, entry.name, blob(msgpack::dump(entry.readers)), blob(entry.packed)});
  }

  std::vector<MineEntry> mine(const std::optional<std::string>& minion,
                              const std::optional<std::string>& name) override {
    std::vector<MineEntry> all;
    const std::string statement =
        fmt::format("SELECT minion, name, data, readers FROM mine WHERE {} AND {} ORDER BY minion, name",
                    minion ? "minion = ?" : "true", name ? "name = ?" : "true");
    List wanted{minion, name};
    std::erase_if(wanted, [](const Value& field) { return field.is_none(); });
    for (const List& row : rows(statement, wanted)) {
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

  // Each placeholder is a ?.
  virtual std::vector<List> rows(std::string_view statement, const List& parameters) = 0;
  std::vector<List> rows(std::string_view statement) { return rows(statement, {}); }
  // Drops the oldest jobs.
  virtual void shrink_to(int64_t most_bytes) = 0;
};

class SqliteFleetStore : public SqlFleetStore {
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

  void shrink_to(int64_t most_bytes) override {
    const auto bytes_in_use = [&] {
      return (number("PRAGMA page_count") - number("PRAGMA freelist_count")) * number("PRAGMA page_size");
    };
    while (bytes_in_use() > most_bytes) {
      // Not by `stored`, or each new job would be the first to go once the clock had been set back.
      if (rows("DELETE FROM jobs WHERE rowid = (SELECT min(rowid) FROM jobs) RETURNING 1").empty()) break;
    }
  }

  // SQLite holds no lock on this file, so closing it takes none away.
  void sync() override { host::check(fdatasync(host::open_file(path_ + "-wal", O_RDONLY).get()), path_); }

  using SqlFleetStore::rows;
  std::vector<List> rows(std::string_view statement, const List& parameters) override {
    return database_->query(statement, parameters).rows;
  }

 private:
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

class PostgresFleetStore : public SqlFleetStore {
 public:
  // In one statement, as each takes a trip to the server. No id has a slash in it.
  bool add_job(const Dict& job, const Strings& minions) override {
    return !rows(R"(WITH job AS (INSERT INTO jobs VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING jid),
                         targets AS (INSERT INTO returns (jid, minion)
                                     SELECT jid, unnest(string_to_array(?, '/')) FROM job)
                    SELECT 1 FROM job)",
                 {job.at("jid"), std::time(nullptr), blob(msgpack::dump(job)), join(minions, "/")})
                .empty();
  }

  // Its files do not shrink, so this goes by the size of what the jobs and returns hold. `xmin` gives the order in
  // which jobs came, whatever the masters' clocks said.
  void shrink_to(int64_t most_bytes) override {
    constexpr int64_t kBytesPerRow = 150;
    rows(R"(WITH sizes AS (SELECT jid, age(xmin) AS age, octet_length(job) + (
                             SELECT coalesce(sum(coalesce(pg_column_size(data), 0) + ?), 0) FROM returns
                             WHERE returns.jid = jobs.jid) AS size FROM jobs),
                 totals AS (SELECT jid, sum(size) OVER (ORDER BY age, jid DESC) AS total FROM sizes)
            DELETE FROM jobs WHERE jid IN (SELECT jid FROM totals WHERE total > ?))",
         {kBytesPerRow, most_bytes});
  }

  // A commit waits for the disk only if it has written something.
  void sync() override {
    database_.transaction([&] { database_.rows("UPDATE format SET version = version"); });
  }

  std::vector<List> rows(std::string_view statement, const List& parameters) override {
    return database_.rows(statement, parameters);
  }

 private:
  SharedDatabase& database_ = SharedDatabase::instance();
};

std::string sqlite_path(const Dict& options) { return path::join(str(options.at("cachedir")), "fleet.sqlite3"); }

int64_t copy_table(SqliteFleetStore& from, std::string_view table) {
  const std::string next = fmt::format("SELECT *, rowid FROM {} WHERE rowid > ? ORDER BY rowid LIMIT 16", table);
  int64_t count = 0;
  Value last = 0;
  for (std::vector<List> batch; !(batch = from.rows(next, {last})).empty(); count += std::ssize(batch)) {
    for (List& row : batch) {
      last = row.back();
      row.pop_back();
      SharedDatabase::instance().rows(
          fmt::format("INSERT INTO {} VALUES ({}) ON CONFLICT DO NOTHING", table, join(Strings(row.size(), "?"), ", ")),
          row);
    }
  }
  return count;
}

}  // namespace

Dict copy_to_shared_store(const Dict& options) {
  Dict counts;
  if (!host::exists(sqlite_path(options))) return counts;
  SqliteFleetStore from(sqlite_path(options));
  for (const std::string_view table : schema::kTables) counts.set(table, copy_table(from, table));
  return counts;
}

std::unique_ptr<FleetStore> open_fleet_store(const Dict& options) {
  if (has_shared_store(options)) return std::make_unique<PostgresFleetStore>();
  const std::string path = sqlite_path(options);
  if (!host::exists(path)) {
    host::make_directories(path::dirname(path), 0755);
    host::open_file(path, O_WRONLY | O_CREAT, 0600);  // SQLite would let everyone read it.
  }
  return std::make_unique<SqliteFleetStore>(path);
}

}  // namespace brine
