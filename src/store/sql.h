// SQL databases. Values travel as parameters, never as part of a statement.
#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine::sql {

struct Table {
  Strings columns;
  std::vector<List> rows;
};

// Everything fails with Fault::Command, in the database's own words.
class Connection {
 public:
  virtual ~Connection() = default;

  // One statement, with the placeholders of Python's driver: ? for SQLite and %s for PostgreSQL.
  virtual Table query(std::string_view statement, const List& parameters = {}) = 0;
};

enum class Access { Read, Write };

// The file must exist.
std::unique_ptr<Connection> open_sqlite(const std::string& path, Access access, double timeout_seconds);

// Takes libpq's keywords: host, port, dbname, user, password, sslmode and so on. None leaves one out.
std::unique_ptr<Connection> open_postgres(const Dict& settings);

// A lasting connection to PostgreSQL, for Brine's own statements. Their placeholders are ?, and each is prepared once.
// It gives up on a server that is silent for too long.
class Session : public Connection {
 public:
  virtual bool is_open() const = 0;
  // Readable when the server has something to say, which the next statement takes in.
  virtual int socket() const = 0;
  // Whether any has come since the last call.
  virtual bool take_notifications() = 0;
};

// Takes a libpq connection string, which no error quotes.
std::unique_ptr<Session> open_session(const std::string& address);

}  // namespace brine::sql
