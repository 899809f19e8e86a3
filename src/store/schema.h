// The tables that both kinds of store have, in SQLite's words. Released stores have been through these steps, so they
// never change.
#pragma once

#include <string_view>

namespace brine::schema {

inline constexpr std::string_view kJobsAndMinions = R"(
  CREATE TABLE jobs (jid TEXT PRIMARY KEY, stored INTEGER NOT NULL, job BLOB NOT NULL);
  CREATE INDEX jobs_by_age ON jobs (stored);
  CREATE TABLE returns (jid TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, minion TEXT NOT NULL,
                        retcode INTEGER, outputter TEXT, data BLOB, PRIMARY KEY (jid, minion));
  CREATE TABLE minions (minion TEXT PRIMARY KEY, key_digest TEXT NOT NULL, grains BLOB);
  CREATE TABLE mine (minion TEXT NOT NULL REFERENCES minions ON DELETE CASCADE, name TEXT NOT NULL,
                     readers BLOB NOT NULL, data BLOB NOT NULL, PRIMARY KEY (minion, name));
  CREATE INDEX mine_by_name ON mine (name))";

inline constexpr std::string_view kLogins = R"(
  CREATE TABLE logins (token_digest TEXT PRIMARY KEY, expire REAL NOT NULL, login BLOB NOT NULL);
  CREATE INDEX logins_by_expiry ON logins (expire))";

// Each comes after those that it refers to.
inline constexpr std::string_view kTables[] = {"jobs", "returns", "minions", "mine", "logins"};

}  // namespace brine::schema
