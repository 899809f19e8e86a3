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

}  // namespace brine::sql
