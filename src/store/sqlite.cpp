#include <sqlite3.h>

#include <map>

#include "host/library.h"
#include "store/sql.h"

namespace brine::sql {
namespace {

struct Api {
  host::Library library{"libsqlite3.so.0"};
  BRINE_LOADED(library, sqlite3_open_v2);
  BRINE_LOADED(library, sqlite3_close);
  BRINE_LOADED(library, sqlite3_errmsg);
  BRINE_LOADED(library, sqlite3_busy_timeout);
  BRINE_LOADED(library, sqlite3_prepare_v2);
  BRINE_LOADED(library, sqlite3_finalize);
  BRINE_LOADED(library, sqlite3_step);
  BRINE_LOADED(library, sqlite3_bind_parameter_count);
  BRINE_LOADED(library, sqlite3_bind_int64);
  BRINE_LOADED(library, sqlite3_bind_double);
  BRINE_LOADED(library, sqlite3_bind_text64);
  BRINE_LOADED(library, sqlite3_bind_blob64);
  BRINE_LOADED(library, sqlite3_column_count);
  BRINE_LOADED(library, sqlite3_column_name);
  BRINE_LOADED(library, sqlite3_reset);
  BRINE_LOADED(library, sqlite3_bind_null);
  BRINE_LOADED(library, sqlite3_column_type);
  BRINE_LOADED(library, sqlite3_column_int64);
  BRINE_LOADED(library, sqlite3_column_double);
  BRINE_LOADED(library, sqlite3_column_blob);
  BRINE_LOADED(library, sqlite3_column_bytes);
};

class Sqlite : public Connection {
 public:
  Sqlite(const std::string& path, Access access, double timeout_seconds)
      : path_(path), database_(nullptr, api_.sqlite3_close) {
    sqlite3* opened = nullptr;
    const int status = api_.sqlite3_open_v2(
        path.c_str(), &opened, access == Access::Read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE, nullptr);
    database_.reset(opened);
    check(status);
    api_.sqlite3_busy_timeout(opened, static_cast<int>(timeout_seconds * 1000));
  }

  Table query(std::string_view text, const List& parameters) override {
    sqlite3_stmt* prepared = prepare(text);
    const Statement rewinder(prepared, api_.sqlite3_reset);
    for (int i = 0; i < api_.sqlite3_bind_parameter_count(prepared); ++i) {
      if (i >= std::ssize(parameters))
        fail(Fault::Command, "The statement has more placeholders than values: {}", text);
      bind(prepared, i + 1, parameters[i]);
    }
    Table table;
    const int width = api_.sqlite3_column_count(prepared);
    for (int i = 0; i < width; ++i) table.columns.emplace_back(api_.sqlite3_column_name(prepared, i));
    while (check(api_.sqlite3_step(prepared)) == SQLITE_ROW) {
      List& row = table.rows.emplace_back();
      for (int i = 0; i < width; ++i) row.push_back(column(prepared, i));
    }
    return table;
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  // Parsing a statement takes longer than running most.
  sqlite3_stmt* prepare(std::string_view text) {
    constexpr size_t kMostKept = 100;
    if (const auto known = statements_.find(text); known != statements_.end()) return known->second.get();
    if (statements_.size() >= kMostKept) statements_.clear();
    sqlite3_stmt* prepared = nullptr;
    check(api_.sqlite3_prepare_v2(database_.get(), text.data(), static_cast<int>(text.size()), &prepared, nullptr));
    statements_.emplace(text, Statement(prepared, api_.sqlite3_finalize));
    return prepared;
  }

  int check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    fail(Fault::Command, "{}: {}", path_, api_.sqlite3_errmsg(database_.get()));
  }

  void bind(sqlite3_stmt* statement, int position, const Value& value) const {
    if (value.is_none()) {
      check(api_.sqlite3_bind_null(statement, position));
    } else if (value.is_float()) {
      check(api_.sqlite3_bind_double(statement, position, value.as_float()));
    } else if (value.is_number()) {
      check(api_.sqlite3_bind_int64(statement, position, value.as_int()));
    } else if (value.is_bytes()) {
      check(api_.sqlite3_bind_blob64(statement, position, value.as_str().data(), value.as_str().size(), SQLITE_STATIC));
    } else {
      check(api_.sqlite3_bind_text64(statement, position, value.as_str().data(), value.as_str().size(), SQLITE_STATIC,
                                     SQLITE_UTF8));
    }
  }

  Value column(sqlite3_stmt* statement, int position) const {
    const int type = api_.sqlite3_column_type(statement, position);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_INTEGER) return api_.sqlite3_column_int64(statement, position);
    if (type == SQLITE_FLOAT) return api_.sqlite3_column_double(statement, position);
    const auto* start = static_cast<const char*>(api_.sqlite3_column_blob(statement, position));
    const std::string_view bytes(start, api_.sqlite3_column_bytes(statement, position));
    return type == SQLITE_BLOB ? Value::bytes(bytes) : bytes;
  }

  Api api_;
  std::string path_;
  std::unique_ptr<sqlite3, decltype(api_.sqlite3_close)> database_;
  std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace

std::unique_ptr<Connection> open_sqlite(const std::string& path, Access access, double timeout_seconds) {
  return std::make_unique<Sqlite>(path, access, timeout_seconds);
}

}  // namespace brine::sql
