// The mysql module's queries, databases, plugins and replication.
#include <chrono>
#include <cmath>

#include "host/files.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/lenient.h"
#include "modules/mysql/mysql.h"

namespace brine::mysql {
namespace {

using Stopwatch = std::chrono::steady_clock;

double seconds_since(Stopwatch::time_point start) {
  return std::chrono::duration<double>(Stopwatch::now() - start).count();
}

Value rounded(double number, int digits) { return std::round(number * std::pow(10, digits)) / std::pow(10, digits); }

Connection connect_to_database(Context& context, const Args& args) {
  Dict keywords = args.keywords();
  keywords.set("connection_db", args["database"]);
  ++context.changes_made();
  return {context, keywords};
}

Value rows_of(const Result& result) {
  List rows;
  for (const List& row : result.rows) rows.push_back(Value::tuple(row));
  return Value::tuple(std::move(rows));
}

Dict query(Context& context, const Args& args) {
  const Connection server = connect_to_database(context, args);
  const Stopwatch::time_point start = Stopwatch::now();
  const Result result = server.query(args.text("query"), Connection::Fields::Text);
  const double seconds = seconds_since(start);
  const std::string human = seconds < 0.2 ? str(rounded(seconds * 1000, 1)) + "ms" : str(rounded(seconds, 2)) + "s";
  Dict answer = {{"query time", Dict{{"human", human}, {"raw", str(rounded(seconds, 5))}}}};
  if (result.columns.empty()) {
    answer.set("rows affected", result.affected);
  } else {
    answer.update({{"rows returned", result.rows.size()},
                   {"columns", Value::tuple(result.columns)},
                   {"results", rows_of(result)}});
  }
  return answer;
}

// The length of the quoted text or comment that `script` starts with, or 0.
size_t opaque_length(std::string_view script) {
  const auto through = [&](std::string_view end, size_t from) {
    const size_t at = script.find(end, from);
    return at == std::string_view::npos ? script.size() : at + end.size();
  };
  const bool is_dashes = script.starts_with("--") && (script.size() == 2 || contains(kWhitespace, script.substr(2, 1)));
  if (is_dashes || script.starts_with('#')) return through("\n", 1);
  if (script.starts_with("/*")) return through("*/", 2);
  const char quote = script[0];
  if (quote != '\'' && quote != '"' && quote != '`') return 0;
  size_t at = 1;
  while (at < script.size() && script[at] != quote) at += script[at] == '\\' && quote != '`' ? 2 : 1;
  return std::min(at + 1, script.size());
}

// As the command-line client divides a script, DELIMITER included.
Views statements_in(std::string_view script) {
  Views statements;
  std::string_view delimiter = ";";
  const char* start = nullptr;
  const auto finish = [&] {
    if (start) statements.emplace_back(std::exchange(start, nullptr), script.data());
  };
  while (!(script = trim_left(script)).empty()) {
    if (!start && ascii_lower(script.substr(0, 10)) == "delimiter ") {
      const Partition line = partition(script.substr(10), "\n");
      if (!trim(line.before).empty()) delimiter = trim(line.before);
      script = line.after;
    } else if (script.starts_with(delimiter)) {
      finish();
      script.remove_prefix(delimiter.size());
    } else {
      const size_t length = opaque_length(script);
      // The server runs what is in /*! */.
      const bool is_comment = length > 0 && contains("#-/", script.substr(0, 1)) && !script.starts_with("/*!");
      if (!start && !is_comment) start = script.data();
      script.remove_prefix(std::max<size_t>(length, 1));
    }
  }
  finish();
  return statements;
}

Dict file_query(Context& context, const Args& args) {
  const std::optional<std::string> file = file::fetch(context, args.text("file_name"), context.saltenv());
  if (!file) fail_for("file_name", fmt::format("File {} does not exist", args["file_name"]));
  const std::string script = host::read_file(*file);
  const Connection server = connect_to_database(context, args);
  const Stopwatch::time_point start = Stopwatch::now();
  List columns, results;
  uint64_t returned = 0, affected = 0;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  for (const std::string_view statement :
       statements_in(std::string_view(script).substr(script.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0))) {
    const Result result = server.query(statement, Connection::Fields::Text);
    affected += result.affected;
    returned += result.rows.size();
    if (result.columns.empty()) continue;
    columns.push_back(Value::tuple(result.columns));
    results.push_back(rows_of(result));
  }
  const double seconds = seconds_since(start);
  Dict answer;
  for (const auto& [key, value] :
       Dict{{"rows returned", returned}, {"columns", columns}, {"results", results}, {"rows affected", affected}}) {
    if (value.truthy()) answer.set(key, value);
  }
  answer.set("query time", Dict{{"raw", rounded(seconds, 5)}, {"human", str(rounded(seconds, 2)) + "s"}});
  return answer;
}

Result ask(Context& context, const Args& args, std::string_view statement) {
  return Connection(context, args).query(statement);
}

Value first_row(const Result& result) { return result.rows.empty() ? Value(List()) : result.as_dicts()[0]; }

Dict status(Context& context, const Args& args) {
  Dict counters;
  for (const List& row : ask(context, args, "SHOW STATUS").rows) counters.set(row.at(0), row.at(1));
  return counters;
}

std::string version(Context& context, const Args& args) {
  return str(ask(context, args, "SELECT VERSION()").first_column().at(0));
}
List processlist(Context& context, const Args& args) { return ask(context, args, "SHOW FULL PROCESSLIST").as_dicts(); }
List showvariables(Context& context, const Args& args) { return ask(context, args, "SHOW VARIABLES").as_dicts(); }
List showglobal(Context& context, const Args& args) { return ask(context, args, "SHOW GLOBAL VARIABLES").as_dicts(); }
Value master_status(Context& context, const Args& args) { return first_row(ask(context, args, "SHOW MASTER STATUS")); }
Value slave_status(Context& context, const Args& args) { return first_row(ask(context, args, "SHOW SLAVE STATUS")); }
List db_list(Context& context, const Args& args) { return ask(context, args, "SHOW DATABASES").first_column(); }

Value slave_lag(Context& context, const Args& args) {
  return or_else(context, -3, [&]() -> Value {
    const Value slave = slave_status(context, args);
    if (!slave.truthy()) return -1;
    return slave.as_dict().at("Slave_IO_Running") == "Yes" ? slave.as_dict().at("Seconds_Behind_Master") : -2;
  });
}

std::string free_slave(Context& context, const Args& args) {
  const Connection server(context, args);
  if (server.query("SHOW SLAVE STATUS").rows.empty()) fail(Fault::Command, "This server is not a replica");
  for (const std::string_view statement : {"STOP SLAVE", "RESET MASTER", "RESET SLAVE ALL"}) server.execute(statement);
  return server.query("SHOW SLAVE STATUS").rows.empty() ? "promoted" : "failed";
}

Dict describe_database(const Connection& server, const Args& args) {
  const Value row =
      first_row(server.query("SELECT DEFAULT_CHARACTER_SET_NAME AS character_set, DEFAULT_COLLATION_NAME AS `collate` "
                             "FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = " +
                             server.literal(args["name"])));
  return row.truthy() ? row.as_dict() : Dict();
}

Dict db_get(Context& context, const Args& args) { return describe_database({context, args}, args); }
bool db_exists(Context& context, const Args& args) { return !db_get(context, args).empty(); }

std::string database_definition(const Connection& server, const Args& args) {
  std::string text = " DATABASE " + identifier(args.text("name"));
  if (args.flag("character_set")) text += " CHARACTER SET " + server.literal(args["character_set"]);
  if (args.flag("collate")) text += " COLLATE " + server.literal(args["collate"]);
  return text;
}

bool db_create(Context& context, const Args& args) {
  const Connection server(context, args);
  return describe_database(server, args).empty() && server.execute("CREATE" + database_definition(server, args));
}

bool alter_db(Context& context, const Args& args) {
  const Connection server(context, args);
  return (!args.flag("character_set") && !args.flag("collate")) ||
         server.execute("ALTER" + database_definition(server, args));
}

bool db_remove(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (name == "mysql" || name == "information_schema")
    fail_for("name", fmt::format("DB '{}' may not be removed", name));
  const Connection server(context, args);
  return !describe_database(server, args).empty() && server.execute("DROP DATABASE " + identifier(name));
}

Value db_tables(Context& context, const Args& args) {
  const Connection server(context, args);
  if (describe_database(server, args).empty()) return false;
  return server.query("SHOW TABLES IN " + identifier(args.text("name"))).first_column();
}

// The function mysql.db_check runs CHECK TABLE, and so on.
List maintain_tables(Context& context, const Args& args) {
  const Connection server(context, args);
  const std::string verb = ascii_upper(partition(args.function(), "db_").after),
                    database = identifier(args.text("name"));
  const auto maintain = [&](const Value& table) {
    return server.query(fmt::format("{} TABLE {}.{}", verb, database, identifier(str(table)))).as_dicts();
  };
  if (args.flag("table")) return maintain(args["table"]);
  List reports;
  for (const Value& table : server.query("SHOW TABLES IN " + database).first_column())
    reports.emplace_back(maintain(table));
  return reports;
}

List plugins_list(Context& context, const Args& args) {
  return ask(context, args, "SELECT PLUGIN_NAME AS name, PLUGIN_STATUS AS status FROM information_schema.PLUGINS")
      .as_dicts();
}

std::string plugin_status(Context& context, const Args& args) {
  for (const Value& plugin : plugins_list(context, args)) {
    if (ascii_lower(str(plugin.as_dict().at("name"))) == ascii_lower(args.text("name")))
      return str(plugin.as_dict().at("status"));
  }
  return "";
}

bool plugin_add(Context& context, const Args& args) {
  if (!plugin_status(context, args).empty()) return true;
  const Connection server(context, args);
  const std::string name = args.text("name"), library = args.optional_text("soname").value_or(name + ".so");
  return server.execute(fmt::format("INSTALL PLUGIN {} SONAME {}", identifier(name), server.literal(library)));
}

bool plugin_remove(Context& context, const Args& args) {
  return plugin_status(context, args).empty() ||
         Connection(context, args).execute("UNINSTALL PLUGIN " + identifier(args.text("name")));
}

constexpr Param kName{"name", "The database."};
constexpr Param kDatabase{"database", "The database to run it in."};
constexpr Param kTable{"table=None", "One table, rather than all."};
constexpr Param kPlugin{"name", "The plugin."};

constexpr FunctionDef kFunctions[] = {
    {"mysql.query",
     "Run a statement. Returns its `columns` and `results` as text, or `rows affected`.",
     {kDatabase, {"query", "The statement."}},
     or_false<query>,
     kConnection,
     without_library},
    {"mysql.file_query",
     "Run a script in one session, up to its first error. It may use DELIMITER.",
     {kDatabase, {"file_name", "A path or URL."}},
     or_false<file_query>,
     kConnection,
     without_library},
    {"mysql.status", "The server's counters.", {}, or_empty<status>, kConnection, without_library},
    {"mysql.version", "The server's version.", {}, or_empty<version>, kConnection, without_library},
    {"mysql.processlist",
     "The server's connections and what each is doing.",
     {},
     or_empty<processlist>,
     kConnection,
     without_library},
    {"mysql.showvariables", "A session's settings.", {}, or_empty<showvariables>, kConnection, without_library},
    {"mysql.showglobal", "The server's settings.", {}, or_empty<showglobal>, kConnection, without_library},
    {"mysql.get_master_status",
     "The position in the binary log.",
     {},
     or_empty<master_status>,
     kConnection,
     without_library},
    {"mysql.get_slave_status", "The state of a replica.", {}, or_empty<slave_status>, kConnection, without_library},
    {"mysql.slave_lag",
     "Seconds behind the primary; -1 if it is no replica, -2 if that is stopped, -3 on an error.",
     {},
     slave_lag,
     kConnection,
     without_library},
    {"mysql.free_slave",
     "Stop replicating, forget the primary and delete the binary logs.",
     {},
     or_empty<free_slave>,
     kConnection,
     without_library},
    {"mysql.db_list", "The names of the databases.", {}, or_empty<db_list>, kConnection, without_library},
    {"mysql.db_get",
     "A database's character set and collation.",
     {kName},
     or_empty<db_get>,
     kConnection,
     without_library},
    {"mysql.db_exists",
     "Whether there is such a database.",
     {kName},
     or_false<db_exists>,
     kConnection,
     without_library},
    {"mysql.db_tables",
     "A database's tables, or False if it does not exist.",
     {kName},
     or_false<db_tables>,
     kConnection,
     without_library},
    {"mysql.db_create",
     "Create a database.",
     {kName, kCharacterSet, kCollate},
     or_false<db_create>,
     kConnection,
     without_library},
    {"mysql.alter_db",
     "Change a database's defaults.",
     {kName, kCharacterSet, kCollate},
     or_false<alter_db>,
     kConnection,
     without_library},
    {"mysql.db_remove", "Drop a database.", {kName}, or_false<db_remove>, kConnection, without_library},
    {"mysql.db_check",
     "Check tables for errors.",
     {kName, kTable},
     or_empty<maintain_tables>,
     kConnection,
     without_library},
    {"mysql.db_repair", "Repair tables.", {kName, kTable}, or_empty<maintain_tables>, kConnection, without_library},
    {"mysql.db_optimize", "Compact tables.", {kName, kTable}, or_empty<maintain_tables>, kConnection, without_library},
    {"mysql.plugins_list", "Each plugin's name and status.", {}, or_empty<plugins_list>, kConnection, without_library},
    {"mysql.plugin_status",
     "A plugin's status, which is empty if it is not installed.",
     {kPlugin},
     or_empty<plugin_status>,
     kConnection,
     without_library},
    {"mysql.plugin_add",
     "Install a plugin.",
     {kPlugin, {"soname=None", "Its library. By default, NAME.so."}},
     or_false<plugin_add>,
     kConnection,
     without_library},
    {"mysql.plugin_remove", "Uninstall a plugin.", {kPlugin}, or_false<plugin_remove>, kConnection, without_library},
};

}  // namespace

void add_database_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::mysql
