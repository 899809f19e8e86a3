// What the postgres module and its states share. SQL goes through psql, run as a system user, so that peer
// authentication, that user's password file and Debian's choice of cluster all apply.
#pragma once

#include "func/registry.h"

namespace brine::postgres {

inline constexpr Param kUser{"user=None", "The role to log in as. By default, the option `postgres.user`."};
inline constexpr Param kHost{"host=None", "A host, or a socket's folder. By default, the option `postgres.host`."};
inline constexpr Param kPort{"port=None", "By default, the option `postgres.port`."};
inline constexpr Param kDatabase{"maintenance_db=None",
                                 "The database to connect to. By default, `postgres.maintenance_db` or postgres."};
inline constexpr Param kPassword{"password=None", "To log in with. By default, the option `postgres.pass`."};
inline constexpr Param kRunas{"runas=None", "The system user to run psql as. For a local server, postgres."};
inline constexpr Param kConnection[] = {kUser, kHost, kPort, kDatabase, kPassword, kRunas};

// The same, as the states and the schema functions spell them.
inline constexpr Param kSystemUser{"user=None", kRunas.doc};
inline constexpr Param kDbUser{"db_user=None", kUser.doc};
inline constexpr Param kDbPassword{"db_password=None", kPassword.doc};
inline constexpr Param kDbHost{"db_host=None", kHost.doc};
inline constexpr Param kDbPort{"db_port=None", kPort.doc};
inline constexpr Param kSchemaConnection[] = {kSystemUser, kDbUser, kDbPassword, kDbHost, kDbPort};

inline constexpr Param kCreatedb{"createdb=None", "Whether it may create databases."};
inline constexpr Param kCreateroles{"createroles=None", "Whether it may create roles."};
inline constexpr Param kEncrypted{"encrypted=None",
                                  "How to hash the password: md5, the default, scram-sha-256, or False to leave it to "
                                  "the server."};
inline constexpr Param kSuperuser{"superuser=None", "Whether it is a superuser."};
inline constexpr Param kInherit{"inherit=None", "Whether it has the privileges of its groups."};
inline constexpr Param kLogin{"login=None", "Whether it may log in."};
inline constexpr Param kReplication{"replication=None", "Whether it may stream the write-ahead log."};
inline constexpr Param kValidUntil{"valid_until=None", "When the password expires."};
inline constexpr Param kGroups{"groups=None", "Roles to make it a member of. It stays in any others."};

inline constexpr Param kTablespace{"tablespace=None", "Its default tablespace."};
inline constexpr Param kEncoding{"encoding=None", "Its character encoding."};
inline constexpr Param kCollate{"lc_collate=None", "Its sort order."};
inline constexpr Param kCtype{"lc_ctype=None", "Its character classes."};
inline constexpr Param kOwner{"owner=None", "The role that owns it."};
inline constexpr Param kOwnerRecurse{"owner_recurse=False", "Give a new owner all that is in the database too."};
inline constexpr Param kTemplate{"template=None", "The database to copy."};
inline constexpr Param kOptions{"options=None", "A dict of settings, such as seq_page_cost."};

inline constexpr Param kIfNotExists{"if_not_exists=None", "It is looked for first in any case.", Support::NoEffect};
inline constexpr Param kIfExists{"if_exists=None", kIfNotExists.doc, Support::NoEffect};
inline constexpr Param kSchema{"schema=None", "The schema to put it in."};
inline constexpr Param kExtVersion{"ext_version=None", "The version to install or upgrade to."};
inline constexpr Param kFromVersion{"from_version=None", "An old, unpackaged version to take over."};
inline constexpr Param kRestrict{"restrict=None", "Refuse if anything depends on it."};
inline constexpr Param kCascade{"cascade=None", "Drop what depends on it. This is the default without `restrict`."};

inline constexpr Param kGrantee{"name", "The role, or public."};
inline constexpr Param kObjectName{"object_name", "The object, or ALL tables, sequences or functions in the schema."};
inline constexpr Param kObjectType{"object_type",
                                   "table, sequence, function, schema, database, tablespace, language or group."};
inline constexpr Param kPrivileges{"privileges=None", "Such as SELECT and INSERT, or ALL. A group takes none."};
inline constexpr Param kGrantOption{"grant_option=None", "Whether the role may pass them on."};
inline constexpr Param kPrepend{"prepend='public'", "The schema of a table, sequence or function."};

inline constexpr Param kVersion{"version", "PostgreSQL's major version."};
inline constexpr Param kClusterSettings[] = {{"port=None", "Its port. By default, the next free one."},
                                             kEncoding,
                                             {"locale=None", "Its locale."},
                                             {"datadir=None", "Its data directory."},
                                             {"allow_group_access=None", "Let the owner's group read the data."},
                                             {"data_checksums=None", "Keep a checksum of each page."},
                                             {"wal_segsize=None", "The size of a log segment, in megabytes."}};
inline constexpr Param kDatadir{"name", "The data directory."};
inline constexpr Param kAuth{"auth='password'", "The method of authentication to write in pg_hba.conf."};
inline constexpr Param kInitUser{"user=None", "The superuser's name. By default, that of `runas`."};
inline constexpr Param kInitPassword{"password=None", "The superuser's password."};
inline constexpr Param kInitEncoding{"encoding='UTF8'", kEncoding.doc};
inline constexpr Param kLocale = kClusterSettings[2];
inline constexpr Param kInitRunas{"runas=None", "The system user who owns it. By default, postgres."};
inline constexpr Param kWaldir{"waldir=None", "Another folder for the write-ahead log."};
inline constexpr Param kChecksums{"checksums=False", kClusterSettings[5].doc};

// Each flag of a role: its parameter, its keyword in SQL, and its key in `postgres.user_list`.
struct RoleFlag {
  std::string_view parameter, keyword, key;
};
inline constexpr RoleFlag kRoleFlags[] = {
    {"createdb", "CREATEDB", "can create databases"},
    {"inherit", "INHERIT", "inherits privileges"},
    {"login", "LOGIN", "can login"},
    {"createroles", "CREATEROLE", "can create roles"},
    {"replication", "REPLICATION", "replication"},
    {"superuser", "SUPERUSER", "superuser"},
};

// Why a function is unavailable.
std::optional<std::string> without_psql(Context& context);
std::optional<std::string> without_clusters(Context& context);
std::optional<std::string> find_program(Context& context, std::string_view name);
// The option `postgres.timeout`.
std::optional<double> time_limit(Context& context);

std::string identifier(const Value& name);
std::string literal(const Value& text);

// The keywords for the module's functions, from arguments spelt as in a state.
Dict connection_from_state(const Args& args, const Value& database);

// Everything fails with Fault::Command, in the server's words.
class Server {
 public:
  // `connection` has the keys of kConnection, or some of them.
  Server(Context& context, const Dict& connection);
  Server(Context& context, const Args& args) : Server(context, args.keywords()) {}

  // Each row as a dict of text, in which NULL is empty.
  List query(std::string_view select, bool writes = false) const;
  // The same, but asked once for as long as nothing changes.
  List catalogue(std::string_view select) const;
  // Those rows by the column `key`, which is taken out of them unless `keep_key`.
  Dict catalogue_by(std::string_view key, std::string_view select, bool keep_key = false) const;
  // Stops at the first that fails. Returns true, which is what the module's functions answer.
  bool execute(const Strings& statements) const;

 private:
  std::string run(std::string script) const;

  Context& context_;
  Dict settings_;
};

// Whether `stored`, a role's entry in pg_authid, is that of the password, hashed as `encrypted` asks.
bool is_password(std::string_view role, const Value& password, const Value& encrypted, std::string_view stored);

// Privileges on an object, as the parameters kGrantee to kPrepend give them.
class Grant {
 public:
  explicit Grant(const Args& args);

  bool is_whole(const Server& server, bool with_grant_option) const;
  bool is_held_at_all(const Server& server) const;
  bool give(const Server& server, bool with_grant_option) const;
  bool revoke(const Server& server) const;

 private:
  std::string subject(const Server& server) const;

  std::string role_, object_, type_, schema_;
  Strings privileges_;
};

}  // namespace brine::postgres
