// Returners that keep jobs in Salt's tables `salt_returns` and `jids`.
#include "store/sql.h"

#include "base/time.h"
#include "codec/json.h"
#include "plugins/returners/settings.h"

namespace brine {
namespace {

using Connection = std::unique_ptr<sql::Connection>;

// Its `full_ret` is JSON text, and holds the return alone.
struct Sqlite {
  static constexpr std::string_view kPlaceholder = "?";

  static Connection open(Context& context) {
    const ReturnerSettings settings(context, "sqlite3");
    return sql::open_sqlite(settings.required("database"), sql::Access::Write,
                            parse_float(settings.text("timeout", "5")).value_or(5));
  }
  static Value read(const Value& stored) { return json::load(stored.as_str()); }
  static Value read_job(const Value& stored) { return Dict{{"return", read(stored)}}; }

  static Value store(Context& context, const Args& args) {
    const Dict& job = args["ret"].as_dict();
    open(context)->query(
        "INSERT INTO salt_returns (fun, jid, id, fun_args, date, full_ret, success) VALUES (?, ?, ?, ?, ?, ?, ?)",
        {job.at("fun"), job.at("jid"), job.at("id"),
         job.get("fun_args").truthy() ? Value(str(job.at("fun_args"))) : Value(),
         format_time(Clock::now(), "%Y-%m-%d %H:%M:%S.%f"), json::dump(job.at("return")), job.get("success", "")});
    return {};
  }
};

// Its `full_ret` is jsonb, and holds the whole job.
struct Postgres {
  static constexpr std::string_view kPlaceholder = "%s";

  static Connection open(Context& context) {
    const ReturnerSettings settings(context, "returner.pgjsonb");
    Dict keywords{{"host", settings.get("host", "localhost")},
                  {"port", settings.get("port", 5432)},
                  {"dbname", settings.get("db", "salt")},
                  {"user", settings.get("user", "salt")},
                  {"password", settings.get("pass", "salt")}};
    for (const std::string_view name : {"connect_timeout", "sslmode", "sslcert", "sslkey", "sslrootcert", "sslcrl"}) {
      if (const Value value = settings.get(name); !value.is_none()) keywords.set(name, value);
    }
    return sql::open_postgres(keywords);
  }
  static Value read(const Value& stored) { return stored; }
  static Value read_job(const Value& stored) { return stored; }

  static Value store(Context& context, const Args& args) {
    const Dict& job = args["ret"].as_dict();
    // jsonb has no way to hold a NUL.
    const auto as_jsonb = [](const Value& data) {
      Strings pieces;
      const std::string text = json::dump(data);
      for (const std::string_view piece : split(text, "\\\\"))
        pieces.push_back(replace_all(piece, "\\u0000", "\\ufffd"));
      return join(pieces, "\\\\");
    };
    open(context)->query(
        "INSERT INTO salt_returns (fun, jid, return, id, success, full_ret, alter_time) VALUES (%s, %s, %s, %s, %s, "
        "%s, now())",
        {job.at("fun"), job.at("jid"), as_jsonb(job.at("return")), job.at("id"), json::dump(job.get("success", false)),
         as_jsonb(job)});
    return {};
  }
};

// The latest `full_ret` of each minion, among the rows in which a column has a value.
template <typename Database>
Dict by_minion(Context& context, std::string_view column, const Value& wanted, Value (*read)(const Value&)) {
  const std::string statement = fmt::format(
      "SELECT id, full_ret FROM (SELECT id, full_ret, row_number() OVER (PARTITION BY id ORDER BY jid DESC) AS age "
      "FROM salt_returns WHERE {} = {}) AS ranked WHERE age = 1",
      column, Database::kPlaceholder);
  Dict found;
  for (const List& row : Database::open(context)->query(statement, {str(wanted)}).rows) found.set(row[0], read(row[1]));
  return found;
}

template <typename Database>
Value get_jid(Context& context, const Args& args) {
  return by_minion<Database>(context, "jid", args["jid"], Database::read_job);
}

template <typename Database>
Value get_fun(Context& context, const Args& args) {
  return by_minion<Database>(context, "fun", args["fun"], Database::read);
}

// Only a master writes to `jids`, so jobs that were run without one are taken from their returns.
template <typename Database>
Value get_jids(Context& context, const Args& /*args*/) {
  const Connection database = Database::open(context);
  Dict jobs;
  for (const List& row : database->query("SELECT jid, fun, id FROM salt_returns ORDER BY jid").rows) {
    jobs.set(str(row[0]), describe_job(str(row[0]), {{"fun", row[1]}, {"tgt", row[2]}}));
  }
  for (const List& row : database->query("SELECT jid, load FROM jids").rows) {
    jobs.set(str(row[0]), describe_job(str(row[0]), Database::read(row[1]).as_dict()));
  }
  return jobs;
}

template <typename Database>
Value get_minions(Context& context, const Args& /*args*/) {
  List minions;
  for (const List& row : Database::open(context)->query("SELECT DISTINCT id FROM salt_returns ORDER BY id").rows)
    minions.push_back(row[0]);
  return minions;
}

constexpr FunctionDef kReturners[] = {
    {"sqlite3.returner", "Store the job.", {kReturn}, Sqlite::store},
    {"sqlite3.get_jid", "See ret.get_jid.", {kJobId}, get_jid<Sqlite>},
    {"sqlite3.get_fun", "See ret.get_fun.", {kFunction}, get_fun<Sqlite>},
    {"sqlite3.get_jids", "See ret.get_jids.", {}, get_jids<Sqlite>},
    {"sqlite3.get_minions", "See ret.get_minions.", {}, get_minions<Sqlite>},
    {"pgjsonb.returner", "Store the job.", {kReturn}, Postgres::store},
    {"pgjsonb.get_jid", "See ret.get_jid.", {kJobId}, get_jid<Postgres>},
    {"pgjsonb.get_fun", "See ret.get_fun.", {kFunction}, get_fun<Postgres>},
    {"pgjsonb.get_jids", "See ret.get_jids.", {}, get_jids<Postgres>},
    {"pgjsonb.get_minions", "See ret.get_minions.", {}, get_minions<Postgres>},
};

}  // namespace

void add_sql_returners(Registry& registry) { registry.add(kReturners, Plugin::Returner); }

}  // namespace brine
