#include "host/accounts.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/answers.h"
#include "modules/postgres/postgres.h"

namespace brine::postgres {
namespace {

Value option(Context& context, std::string_view name) {
  return context.call("config.option", {fmt::format("postgres.{}", name)});
}

std::string without_nul(const Value& value) {
  std::string text = str(value);
  if (contains(text, {"\0", 1})) fail(Fault::Invocation, "PostgreSQL cannot take text with a NUL in it");
  return text;
}

// As COPY writes it: a field in quotes may hold commas, line ends and doubled quotes.
std::vector<Strings> parse_csv(std::string_view text) {
  std::vector<Strings> rows;
  Strings row(1);
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (is_quoted && text.substr(at, 2) == "\"\"") {
      row.back() += text[at++];
    } else if (text[at] == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && text[at] == ',') {
      row.emplace_back();
    } else if (!is_quoted && text[at] == '\n') {
      rows.push_back(std::exchange(row, Strings(1)));
    } else {
      row.back() += text[at];
    }
  }
  return rows;
}

}  // namespace

std::optional<std::string> find_program(Context& context, std::string_view name) {
  if (const Value folder = option(context, "bins_dir"); folder.truthy()) {
    if (std::optional<std::string> program = host::which(path::join(str(folder), name))) return program;
  }
  return host::which(name);
}

std::optional<double> time_limit(Context& context) {
  const Value seconds = option(context, "timeout");
  return seconds.truthy() ? parse_float(str(seconds)) : std::nullopt;
}

std::optional<std::string> without_psql(Context& context) {
  if (find_program(context, "psql")) return std::nullopt;
  return "Unable to load postgres module.  Make sure `postgres.bins_dir` is set.";
}

std::string identifier(const Value& name) { return '"' + replace_all(without_nul(name), "\"", "\"\"") + '"'; }

// With E, it means the same whatever standard_conforming_strings is.
std::string literal(const Value& text) {
  return "E'" + replace_all(replace_all(without_nul(text), "\\", "\\\\"), "'", "''") + "'";
}

Dict connection_from_state(const Args& args, const Value& database) {
  return {{"maintenance_db", database}, {"runas", args["user"]},   {"host", args["db_host"]},
          {"user", args["db_user"]},    {"port", args["db_port"]}, {"password", args["db_password"]}};
}

Server::Server(Context& context, const Dict& connection) : context_(context) {
  for (const std::string_view key : {"user", "host", "port", "maintenance_db", "password"}) {
    Value value = connection.get(key);
    if (!value.truthy()) value = option(context, key == "password" ? "pass" : key);
    if (value.truthy()) settings_.set(key, str(value));
  }
  settings_.ensure("maintenance_db", "postgres");
  if (connection.get("runas").truthy()) {
    settings_.set("runas", str(connection.at("runas")));
  } else if (settings_.get("host", "/").as_str().starts_with('/')) {
    settings_.set("runas", "postgres");
  }
}

// The script goes to standard input and the password into the environment, where other users see neither.
std::string Server::run(std::string script) const {
  const std::optional<std::string> psql = find_program(context_, "psql");
  if (!psql) fail(Fault::Command, "psql was not found");
  host::Command command{
      .argv = {*psql, "--quiet", "--no-psqlrc", "--no-password", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"},
      .env = {{"PATH", "/usr/local/bin:/usr/bin:/bin"}, {"PGCLIENTENCODING", "UTF8"}, {"PGDATESTYLE", "ISO, MDY"}},
      .inherit_env = false,
      .cwd = "/",
      .input = std::move(script),
      .timeout_seconds = time_limit(context_)};
  for (const auto& [key, flag] :
       {std::pair("user", "username"), {"host", "host"}, {"port", "port"}, {"maintenance_db", "dbname"}}) {
    if (const Value* value = settings_.find(key)) command.argv.push_back(fmt::format("--{}={}", flag, *value));
  }
  if (const Value* password = settings_.find("password")) command.env["PGPASSWORD"] = str(*password);
  if (const Value* runas = settings_.find("runas")) {
    command.user = str(*runas);
    if (!host::user_named(*command.user)) fail(Fault::Command, "User '{}' is not available", *runas);
  }
  host::Finished done = host::run(command);
  if (done.timed_out) fail(Fault::Command, "psql took longer than `postgres.timeout` allows");
  if (done.status != 0) fail(Fault::Command, "{}", trim(done.err));
  return std::move(done.out);
}

List Server::query(std::string_view select, bool writes) const {
  std::string script = fmt::format("COPY ({}\n) TO STDOUT WITH CSV HEADER;\n", trim_right(trim(select), ";"));
  if (writes) {
    script = fmt::format("START TRANSACTION READ WRITE;\n{}COMMIT;\n", script);
    ++context_.changes_made();
  }
  const std::vector<Strings> table = parse_csv(run(std::move(script)));
  List rows;
  for (size_t i = 1; i < table.size(); ++i) {
    Dict row;
    for (size_t column = 0; column < table[i].size(); ++column) row.set(table[0].at(column), table[i][column]);
    rows.emplace_back(std::move(row));
  }
  return rows;
}

List Server::catalogue(std::string_view select) const {
  return remembered(context_, List{"psql", settings_, select}, [&] { return Value(query(select)); }).as_list();
}

Dict Server::catalogue_by(std::string_view key, std::string_view select, bool keep_key) const {
  Dict rows;
  for (const Value& row : catalogue(select)) {
    rows.set(row.as_dict().at(key), row);
    if (!keep_key) row.as_dict().erase(key);
  }
  return rows;
}

bool Server::execute(const Strings& statements) const {
  if (statements.empty()) return true;
  ++context_.changes_made();
  run(join(statements, ";\n") + ";\n");
  return true;
}

}  // namespace brine::postgres
