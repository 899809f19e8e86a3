#include <mariadb/mysql.h>

#include <algorithm>

#include "base/utf8.h"
#include "host/files.h"
#include "host/library.h"
#include "modules/mysql/mysql.h"
#include "value/order.h"

namespace brine::mysql {
namespace {

constexpr const char* kLibrary = "libmariadb.so.3";
constexpr unsigned kConnectSeconds = 30;

struct Api {
  host::Library library{kLibrary};
  BRINE_LOADED(library, mysql_init);
  BRINE_LOADED(library, mysql_close);
  BRINE_LOADED(library, mysql_options);
  BRINE_LOADED(library, mysql_real_connect);
  BRINE_LOADED(library, mysql_errno);
  BRINE_LOADED(library, mysql_error);
  BRINE_LOADED(library, mysql_autocommit);
  BRINE_LOADED(library, mysql_get_server_info);
  BRINE_LOADED(library, mysql_real_escape_string);
  BRINE_LOADED(library, mysql_real_query);
  BRINE_LOADED(library, mysql_next_result);
  BRINE_LOADED(library, mysql_affected_rows);
  BRINE_LOADED(library, mysql_store_result);
  BRINE_LOADED(library, mysql_free_result);
  BRINE_LOADED(library, mysql_num_fields);
  BRINE_LOADED(library, mysql_fetch_fields);
  BRINE_LOADED(library, mysql_fetch_row);
  BRINE_LOADED(library, mysql_fetch_lengths);
};

constexpr std::pair<std::string_view, unsigned long> kClientFlags[] = {
    {"found_rows", CLIENT_FOUND_ROWS},       {"compress", CLIENT_COMPRESS},
    {"local_files", CLIENT_LOCAL_FILES},     {"ignore_space", CLIENT_IGNORE_SPACE},
    {"interactive", CLIENT_INTERACTIVE},     {"multi_statements", CLIENT_MULTI_STATEMENTS},
    {"multi_results", CLIENT_MULTI_RESULTS}, {"no_schema", CLIENT_NO_SCHEMA},
    {"transactions", CLIENT_TRANSACTIONS},   {"ssl", CLIENT_SSL}};

unsigned long client_flags(const Value& names) {
  if (!names.is_none() && !names.is_list()) Args::reject("client_flags", "Error: client_flags must be a list.");
  unsigned long flags = CLIENT_MULTI_RESULTS;
  for (const std::string& name : to_strings(names)) {
    const auto* const flag = std::ranges::find(kClientFlags, name, [](const auto& known) { return known.first; });
    if (flag == std::end(kClientFlags))
      Args::reject("client_flags", fmt::format("'{}' is not a MySQL client flag", name));
    flags |= flag->second;
  }
  return flags;
}

// As text, by their names without "connection_".
Dict settings_for(Context& context, const Dict& keywords) {
  const bool uses_options = !keywords.get("connection_default_file").truthy();
  Dict settings;
  for (const std::string name :
       {"host", "port", "unix_socket", "user", "pass", "db", "charset", "default_file", "default_group"}) {
    const Value* given = keywords.find("connection_" + name);
    const bool from_option = !given && (uses_options || name == "charset");
    const Value value = from_option ? context.call("config.option", {"mysql." + name}) : given ? *given : Value();
    if (value.truthy()) settings.set(name, str(value));
  }
  settings.ensure("charset", "utf8mb4");
  return settings;
}

Value read_field(std::string_view bytes, const MYSQL_FIELD& field, Connection::Fields fields) {
  if (fields == Connection::Fields::Typed && IS_NUM(field.type)) {
    if (const std::optional<int64_t> whole = parse_int(bytes)) return *whole;
    if (const std::optional<double> real = parse_float(bytes)) return *real;
  }
  return utf8::is_valid(bytes) ? Value(bytes) : Value::bytes(bytes);
}

}  // namespace

struct Connection::Handle {
  const Api api;
  const std::unique_ptr<MYSQL, void (*)(MYSQL*)> owner{api.mysql_init(nullptr), api.mysql_close};
  MYSQL* const link = owner.get();

  void check() const {
    if (api.mysql_errno(link) != 0)
      fail(Fault::Command, "MySQL Error {}: {}", api.mysql_errno(link), api.mysql_error(link));
  }

  // The rows of the statement's next result take the place of any before.
  void read_result(Result& result, Fields fields) const {
    const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> rows(api.mysql_store_result(link), api.mysql_free_result);
    check();
    if (!rows) {
      result.affected += api.mysql_affected_rows(link);
      return;
    }
    const std::span columns(api.mysql_fetch_fields(rows.get()), api.mysql_num_fields(rows.get()));
    result = {.affected = result.affected};
    for (const MYSQL_FIELD& column : columns) result.columns.emplace_back(column.name);
    while (MYSQL_ROW row = api.mysql_fetch_row(rows.get())) {
      const unsigned long* const sizes = api.mysql_fetch_lengths(rows.get());
      List& values = result.rows.emplace_back(columns.size());
      for (size_t i = 0; i < columns.size(); ++i) {
        if (row[i]) values[i] = read_field({row[i], sizes[i]}, columns[i], fields);
      }
    }
  }
};

std::optional<std::string> without_library(Context&) {
  if (dlopen(kLibrary, RTLD_LAZY | RTLD_LOCAL)) return std::nullopt;
  return "The mysql module needs libmariadb.so.3, from the package libmariadb3.";
}

std::string identifier(std::string_view name) { return '`' + replace_all(name, "`", "``") + '`'; }

Connection::Connection(Context& context, const Dict& keywords) : handle_(std::make_unique<Handle>()) {
  const Dict settings = settings_for(context, keywords);
  const auto text = [&](std::string_view name) {
    const Value* value = settings.find(name);
    return value ? value->as_str().data() : nullptr;
  };
  const auto set = [&](mysql_option option, const void* value) {
    if (value) handle_->api.mysql_options(handle_->link, option, value);
  };
  const std::optional<int64_t> port = parse_int(settings.get("port", "0").as_str());
  if (!port) Args::reject("connection_port", "'connection_port' must be an integer");
  const unsigned long flags = client_flags(keywords.get("client_flags"));
  // Otherwise a server could ask for any file on this machine.
  const unsigned may_send_files = (flags & CLIENT_LOCAL_FILES) != 0;
  set(MYSQL_OPT_LOCAL_INFILE, &may_send_files);
  set(MYSQL_OPT_CONNECT_TIMEOUT, &kConnectSeconds);
  set(MYSQL_SET_CHARSET_NAME, text("charset"));
  set(MYSQL_READ_DEFAULT_FILE, text("default_file"));
  set(MYSQL_READ_DEFAULT_GROUP, text("default_group"));
  const my_bool yes = 1;
  if (flags & CLIENT_SSL) set(MYSQL_OPT_SSL_ENFORCE, &yes);
  // For localhost the library takes its default socket, even if that is another server's or there is none.
  const unsigned tcp = MYSQL_PROTOCOL_TCP;
  const bool has_other_port = *port != 0 && *port != MARIADB_PORT;
  const bool has_no_socket = !text("default_file") && !text("default_group") && !host::exists(MARIADB_UNIX_ADDR);
  if (!text("unix_socket") && (has_other_port || has_no_socket)) set(MYSQL_OPT_PROTOCOL, &tcp);
  if (!handle_->api.mysql_real_connect(handle_->link, text("host"), text("user"), text("pass"), text("db"), *port,
                                       text("unix_socket"), flags)) {
    handle_->check();
  }
  handle_->api.mysql_autocommit(handle_->link, 1);
}

Connection::Connection(Connection&&) noexcept = default;
Connection::~Connection() = default;

Result Connection::query(std::string_view statement, Fields fields) const {
  Result result;
  int status = handle_->api.mysql_real_query(handle_->link, statement.data(), statement.size());
  for (; status == 0; status = handle_->api.mysql_next_result(handle_->link)) handle_->read_result(result, fields);
  handle_->check();
  return result;
}

bool Connection::execute(std::string_view statement) const {
  query(statement);
  return true;
}

std::string Connection::literal(const Value& text) const {
  const std::string raw = str(text);
  std::string escaped(2 * raw.size() + 1, '\0');
  escaped.resize(handle_->api.mysql_real_escape_string(handle_->link, escaped.data(), raw.data(), raw.size()));
  return "'" + escaped + "'";
}

Value Connection::find_account(const Value& user, const Value& host) const {
  const List rows =
      query(fmt::format("SELECT * FROM mysql.user WHERE User = {} AND Host = LOWER({})", literal(user), literal(host)))
          .as_dicts();
  return rows.empty() ? Value() : rows[0];
}

bool Connection::is_mariadb() const { return contains(handle_->api.mysql_get_server_info(handle_->link), "MariaDB"); }

List Result::first_column() const {
  List values;
  for (const List& row : rows) values.push_back(row.at(0));
  return values;
}

List Result::as_dicts() const {
  List dicts;
  for (const List& row : rows) {
    Dict fields;
    for (size_t i = 0; i < row.size(); ++i) fields.set(columns[i], row[i]);
    dicts.emplace_back(std::move(fields));
  }
  return dicts;
}

}  // namespace brine::mysql
