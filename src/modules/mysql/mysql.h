// What the mysql module and its states share. MariaDB's client library, which also talks to MySQL, is loaded on first
// use.
#pragma once

#include "func/registry.h"

namespace brine::mysql {

inline constexpr Param kConnection[] = {
    {"**connection_args", "Any of those below. Each `connection_NAME` defaults to the option `mysql.NAME`."},
    {"connection_host=None", "The server. By default, the local one, through its socket."},
    {"connection_port=None", "Its port."},
    {"connection_unix_socket=None", "Its socket."},
    {"connection_user=None", "The account to log in as."},
    {"connection_pass=None", "Its password."},
    {"connection_db=None", "The database to start in."},
    {"connection_charset=None", "The connection's character set. By default, utf8mb4."},
    {"connection_default_file=None",
     "A file such as /etc/mysql/debian.cnf to read these from, in place of the options."},
    {"connection_default_group=None", "A section of that file to read as well as [client]."},
    {"client_flags=None", "A list of the protocol's flags, such as multi_statements."},
};

inline constexpr Param kHost{"host='localhost'", "The host part of the account."};
inline constexpr Param kPassword{"password=None", "Its password."};
inline constexpr Param kPasswordHash{"password_hash=None", "The hash of its password, if `password` is not given."};
inline constexpr Param kAllowPasswordless{"allow_passwordless=False", "Without a password, let it log in with none."};
inline constexpr Param kUnixSocket{"unix_socket=False", "It logs in as the system user of the same name."};
inline constexpr Param kPasswordColumn{"password_column=None", "The column of mysql.user that holds the hash."};
inline constexpr Param kAuthPlugin{"auth_plugin='mysql_native_password'", "The plugin that checks the password."};
inline constexpr Param kCharacterSet{"character_set=None", "Its default character set."};
inline constexpr Param kCollate{"collate=None", "Its default collation."};
inline constexpr Param kGrantOption{"grant_option=False", "Include the right to pass them on."};
inline constexpr Param kEscape{"escape=True", "Quote `database`. Without this, it is taken as SQL."};
inline constexpr Param kSslOption{"ssl_option=False",
                                  "What its connections must have: a list of SSL, X509, CIPHER, ISSUER and SUBJECT, "
                                  "each with a value."};
inline constexpr std::string_view kNativePlugin = "mysql_native_password";

std::optional<std::string> without_library(Context& context);

std::string identifier(std::string_view name);

struct Result {
  List columns;  // Empty for a statement that returns no rows.
  std::vector<List> rows;
  uint64_t affected = 0;

  List first_column() const;
  List as_dicts() const;
};

// Everything fails with Fault::Command, as "MySQL Error NUMBER: MESSAGE".
class Connection {
 public:
  // `keywords` has the keys of kConnection, or some of them.
  Connection(Context& context, const Dict& keywords);
  Connection(Context& context, const Args& args) : Connection(context, args.keywords()) {}
  Connection(Connection&&) noexcept;
  ~Connection();

  enum class Fields { Typed, Text };
  Result query(std::string_view statement, Fields fields = Fields::Typed) const;
  // Returns true, which is what the module's functions answer.
  bool execute(std::string_view statement) const;

  std::string literal(const Value& text) const;
  std::string account(const Value& user, const Value& host) const { return literal(user) + "@" + literal(host); }
  // Its row in mysql.user, or None.
  Value find_account(const Value& user, const Value& host) const;
  bool is_mariadb() const;

 private:
  struct Handle;
  std::unique_ptr<Handle> handle_;
};

// Privileges on a database or table, as the parameters grant, database, user, host, grant_option and escape give them.
class Grant {
 public:
  Grant(const Connection& server, const Args& args);

  bool is_whole() const;
  bool is_held_at_all() const;
  // What the account has there besides, as a value for the parameter `grant`. Empty if nothing.
  std::string surplus() const;
  void give(const Value& ssl_option) const;
  void revoke() const;

 private:
  bool holds(const std::string& privilege) const;

  const Connection& server_;
  std::string account_, object_;
  Strings wanted_, held_;  // Each as "SELECT" or "SELECT (`column`)".
  bool account_exists_ = false;
};

}  // namespace brine::mysql
