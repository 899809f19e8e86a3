// The mysql module's accounts and their grants.
#include <algorithm>

#include "base/digest.h"
#include "base/regex.h"
#include "modules/arguments.h"
#include "modules/lenient.h"
#include "modules/mysql/mysql.h"
#include "value/order.h"

namespace brine::mysql {
namespace {

constexpr std::string_view kAll = "ALL PRIVILEGES", kGrantOptionName = "GRANT OPTION";

std::string native_hash(const std::string& password) {
  Digest inner("sha1");
  inner.update(password);
  return "*" + ascii_upper(hex_digest("sha1", inner.finish()));
}

std::string_view socket_plugin(const Connection& server) { return server.is_mariadb() ? "unix_socket" : "auth_socket"; }

// The account that is being given a password may be the one that we log in as, and have that password by now.
Connection connect_for_account(Context& context, const Args& args) {
  Dict keywords = args.keywords();
  try {
    return {context, keywords};
  } catch (const Error& error) {
    const std::string denial = fmt::format("Access denied for user '{}'@", args["user"]);
    if (!args.flag("password") || !contains(error.message(), denial)) throw;
  }
  keywords.set("connection_pass", args["password"]);
  return {context, keywords};
}

bool user_exists(Context& context, const Args& args) {
  const Connection server = connect_for_account(context, args);
  const Value found = server.find_account(args["user"], args["host"]);
  if (found.is_none()) return false;
  const Dict& account = found.as_dict();
  Value stored = account.get(args.optional_text("password_column").value_or("Password"));
  if (!stored.truthy()) stored = account.get("authentication_string");
  const bool uses_socket = account.get("plugin") == socket_plugin(server);
  if (means_true(args["passwordless"])) {
    return means_true(args["unix_socket"]) ? uses_socket : !uses_socket && !stored.truthy();
  }
  if (args.flag("password")) return stored == native_hash(args.text("password"));
  return !args.flag("password_hash") || stored == args["password_hash"];
}

// The IDENTIFIED clause. With the usual plugin, only a hash is sent.
std::string identification(const Connection& server, const Args& args) {
  if (means_true(args["unix_socket"])) {
    if (args["host"] != "localhost") fail_for("host", "Auth via unix_socket can be set only for host=localhost");
    return fmt::format("IDENTIFIED WITH {}", socket_plugin(server));
  }
  const std::string plugin = args.text("auth_plugin"), with = "IDENTIFIED WITH " + server.literal(plugin);
  if (args.flag("password") && plugin != kNativePlugin) {
    const std::string password = server.literal(args["password"]);
    return with + (server.is_mariadb() ? " AS PASSWORD(" + password + ")" : " BY " + password);
  }
  if (args.flag("password")) return with + " AS " + server.literal(native_hash(args.text("password")));
  if (args.flag("password_hash")) return with + " AS " + server.literal(args["password_hash"]);
  if (means_true(args["allow_passwordless"])) return "IDENTIFIED BY ''";
  fail_for("password", "password or password_hash must be specified, unless allow_passwordless=True");
}

template <bool kIsNew>
bool define_user(Context& context, const Args& args) {
  const Connection server = connect_for_account(context, args);
  return server.find_account(args["user"], args["host"]).is_none() == kIsNew &&
         server.execute(fmt::format("{} USER {} {}", kIsNew ? "CREATE" : "ALTER",
                                    server.account(args["user"], args["host"]), identification(server, args)));
}

bool user_remove(Context& context, const Args& args) {
  const Connection server(context, args);
  return server.find_account(args["user"], args["host"]).truthy() &&
         server.execute("DROP USER " + server.account(args["user"], args["host"]));
}

List user_list(Context& context, const Args& args) {
  return Connection(context, args).query("SELECT User, Host FROM mysql.user").as_dicts();
}

Value user_info(Context& context, const Args& args) {
  return Connection(context, args).find_account(args["user"], args["host"]);
}

bool verify_login(Context& context, const Args& args) {
  Dict keywords = args.keywords();
  keywords.update({{"connection_user", args["user"]}, {"connection_pass", args["password"]}});
  return Connection(context, keywords).execute("DO 0");
}

// Without the hashes.
Strings grants_of(const Connection& server, const Args& args) {
  if (server.find_account(args["user"], args["host"]).is_none()) return {};
  Strings lines =
      to_strings(server.query("SHOW GRANTS FOR " + server.account(args["user"], args["host"])).first_column());
  for (std::string& line : lines) {
    line = Regex(" IDENTIFIED (?:BY|VIA) .*?(?= WITH GRANT OPTION|$)").substitute(line, "").text;
  }
  return lines;
}

Value user_grants(Context& context, const Args& args) {
  const Strings lines = grants_of({context, args}, args);
  return lines.empty() ? Value(false) : Value::list_of(lines);
}

std::string unquoted(std::string_view name) {
  if (name.size() < 2 || !contains("`'\"", name.substr(0, 1))) return std::string(name);
  return replace_all(name.substr(1, name.size() - 2), std::string(2, name[0]), name.substr(0, 1));
}

// "select, insert (a, b)" gives SELECT, INSERT (`a`) and INSERT (`b`). Nullopt if the text is anything else.
std::optional<Strings> parse_privileges(std::string_view text, bool for_mariadb) {
  constexpr std::pair<std::string_view, std::string_view> kMariadbNames[] = {
      {"REPLICATION REPLICA", "REPLICATION SLAVE"},
      {"REPLICATION CLIENT", "BINLOG MONITOR"},
      {"REPLICA MONITOR", "SLAVE MONITOR"}};
  const Regex item(R"(\s*([A-Za-z][\w\s]*)(?:\(([^()]+)\))?\s*(?:,|$))");
  Strings privileges;
  while (!trim(text).empty()) {
    const std::optional<Regex::Match> match = item.match(text);
    if (!match) return std::nullopt;
    std::string name = ascii_upper(join(split_words(match->group(1)), " "));
    if (name == "ALL") name = kAll;
    for (const auto& [alias, own] : kMariadbNames) {
      if (for_mariadb && name == alias) name = own;
    }
    if (!match->groups[2]) privileges.push_back(name);
    for (const std::string_view column : match->groups[2] ? split(match->group(2), ",") : Views()) {
      privileges.push_back(fmt::format("{} ({})", name, identifier(ascii_lower(unquoted(trim(column))))));
    }
    text.remove_prefix(match->end);
  }
  return privileges;
}

// Its groups are the privileges, the object, the user, the host and the rest.
std::optional<Regex::Match> match_grant(std::string_view line) {
  constexpr std::string_view kName = R"((`(?:``|[^`])*`|'(?:''|[^'])*'|"[^"]*"|[^\s@]+))";
  return Regex(fmt::format(R"(GRANT (.+?) ON ((?:`[^`]*`|[^`])+?) TO {0}@{0}(.*))", kName)).match(line);
}

Value tokenize_grant(Context&, const Args& args) {
  const std::string line = args.text("grant");
  const std::optional<Regex::Match> match = match_grant(line);
  if (!match) Args::reject("grant", "This is not a GRANT statement");
  List privileges;
  for (const std::string& privilege : parse_privileges(match->group(1), false).value_or(Strings())) {
    privileges.emplace_back(Regex(R"( \(`(.*)`\))").substitute(privilege, R"(.\1)").text);
  }
  return Dict{{"user", unquoted(match->group(3))},
              {"host", unquoted(match->group(4))},
              {"grant", privileges},
              {"database", match->group(2)}};
}

// In a grant on a whole database, an underscore would match any character.
std::string database_pattern(std::string_view name) { return replace_all(identifier(name), "_", "\\_"); }

std::string object_in(const Args& args) {
  std::string text = args.text("database");
  const size_t dot = text.rfind('.');
  if (dot == std::string::npos) {
    Args::reject("database", fmt::format("'database' must name tables, as in '{}.*'", text));
  }
  if (!args.flag("escape")) return text;
  const std::string database = text.substr(0, dot), table = text.substr(dot + 1);
  if (table != "*") return identifier(database) + "." + identifier(table);
  return (database == "*" ? database : database_pattern(database)) + ".*";
}

bool is_same_object(std::string_view left, std::string_view right) {
  const Regex quoting(R"([`"\\])");
  return quoting.substitute(left, "").text == quoting.substitute(right, "").text;
}

std::string requirements(const Connection& server, const Value& ssl_option) {
  Strings terms;
  for (const auto& [key, value] : ssl_option.is_list() ? repack_dictlist(ssl_option, "ssl_option") : Dict()) {
    const std::string name = ascii_upper(trim(str(key)));
    if (name == "CIPHER" || name == "ISSUER" || name == "SUBJECT") {
      terms.push_back(name + " " + server.literal(value));
    } else if (name != "SSL" && name != "X509") {
      Args::reject("ssl_option", fmt::format("Invalid SSL option : '{}'", key));
    } else if (!value.is_false()) {
      terms.push_back(name);
    }
  }
  return terms.empty() ? "" : " REQUIRE " + join(terms, " AND ");
}

bool has(const Strings& privileges, std::string_view name) { return std::ranges::count(privileges, name) > 0; }

// MySQL 8 spells out a global ALL.
bool lists_every_privilege(const Connection& server, const Strings& held) {
  return std::ranges::all_of(server.query("SHOW PRIVILEGES").first_column(), [&](const Value& privilege) {
    const std::string name = ascii_upper(str(privilege));
    return name == "USAGE" || name == "PROXY" || name == kGrantOptionName || has(held, name);
  });
}

bool grant_exists(Context& context, const Args& args) { return Grant({context, args}, args).is_whole(); }

bool grant_add(Context& context, const Args& args) {
  const Connection server(context, args);
  Grant(server, args).give(args["ssl_option"]);
  return Grant(server, args).is_whole();
}

bool grant_revoke(Context& context, const Args& args) {
  const Connection server(context, args);
  Grant(server, args).revoke();
  return !Grant(server, args).is_held_at_all();
}

constexpr Param kUser{"user", "The account's name."};
constexpr Param kGrant{"grant", "Privileges with commas between them, or ALL."};
constexpr Param kObject{"database", "The tables: db.table, db.* or *.*."};

constexpr FunctionDef kFunctions[] = {
    {"mysql.user_list", "Each account's name and host.", {}, or_empty<user_list>, kConnection, without_library},
    {"mysql.user_info",
     "An account's row in mysql.user.",
     {kUser, kHost},
     or_false<user_info>,
     kConnection,
     without_library},
    {"mysql.user_exists",
     "Whether there is such an account and, if one is given, it has that password.",
     {kUser,
      kHost,
      kPassword,
      kPasswordHash,
      {"passwordless=False", "Only if it has no password."},
      kUnixSocket,
      kPasswordColumn},
     or_false<user_exists>,
     kConnection,
     without_library},
    {"mysql.user_create",
     "Create an account.",
     {kUser,
      kHost,
      kPassword,
      kPasswordHash,
      kAllowPasswordless,
      kUnixSocket,
      {kPasswordColumn.spec, "The server knows its own columns.", Support::NoEffect},
      kAuthPlugin},
     or_false<define_user<true>>,
     kConnection,
     without_library},
    {"mysql.user_chpass",
     "Change how an account logs in.",
     {kUser,
      kHost,
      kPassword,
      kPasswordHash,
      kAllowPasswordless,
      {"unix_socket=None", kUnixSocket.doc},
      {kPasswordColumn.spec, "The server knows its own columns.", Support::NoEffect},
      kConnection[0],
      kAuthPlugin},
     or_false<define_user<false>>,
     std::span(kConnection).subspan(1),
     without_library},
    {"mysql.user_remove", "Drop an account.", {kUser, kHost}, or_false<user_remove>, kConnection, without_library},
    {"mysql.verify_login",
     "Whether an account can log in from here.",
     {kUser, kPassword},
     or_false<verify_login>,
     kConnection,
     without_library},
    {"mysql.user_grants",
     "An account's GRANT statements.",
     {kUser, kHost},
     or_false<user_grants>,
     kConnection,
     without_library},
    {"mysql.grant_exists",
     "Whether an account has all of these privileges.",
     {kGrant, kObject, kUser, kHost, kGrantOption, kEscape},
     or_false<grant_exists>,
     kConnection,
     without_library},
    {"mysql.grant_add",
     "Grant privileges.",
     {kGrant, kObject, kUser, kHost, kGrantOption, kEscape, kSslOption},
     or_false<grant_add>,
     kConnection,
     without_library},
    {"mysql.grant_revoke",
     "Revoke privileges.",
     {kGrant, kObject, kUser, kHost, kGrantOption, kEscape},
     or_false<grant_revoke>,
     kConnection,
     without_library},
    {"mysql.tokenize_grant",
     "The user, host, privileges and object of a GRANT statement.",
     {{"grant", "The statement."}},
     tokenize_grant},
    {"mysql.quote_identifier",
     "A name in backticks.",
     {{"identifier", "The name."}, {"for_grants=False", "Escape underscores, as for a grant on a whole database."}},
     [](Context&, const Args& args) {
       return Value((args.flag("for_grants") ? database_pattern : identifier)(args.text("identifier")));
     }},
};

}  // namespace

Grant::Grant(const Connection& server, const Args& args)
    : server_(server), account_(server.account(args.text("user"), args["host"])), object_(object_in(args)) {
  const std::string text = join(to_strings(args["grant"]), ",");
  wanted_ = parse_privileges(text, server.is_mariadb()).value_or(Strings());
  if (wanted_.empty()) Args::reject("grant", fmt::format("Invalid grant : '{}'", text));
  if (means_true(args["grant_option"])) wanted_.emplace_back(kGrantOptionName);
  for (const std::string& line : grants_of(server, args)) {
    const std::optional<Regex::Match> match = match_grant(line);
    if (!match || !is_same_object(match->group(2), object_)) continue;
    object_ = match->group(2);
    std::ranges::move(parse_privileges(match->group(1), server.is_mariadb()).value_or(Strings()),
                      std::back_inserter(held_));
    if (contains(match->group(5), "WITH GRANT OPTION")) held_.emplace_back(kGrantOptionName);
  }
  if (object_ == "*.*" && !server.is_mariadb() && lists_every_privilege(server, held_)) held_.emplace_back(kAll);
  std::erase(held_, "USAGE");
  std::erase(wanted_, "USAGE");  // It stands for no privilege at all.
  account_exists_ = server.find_account(args["user"], args["host"]).truthy();
}

bool Grant::holds(const std::string& privilege) const {
  return has(held_, privilege) || (privilege != kGrantOptionName && has(held_, kAll));
}

bool Grant::is_whole() const {
  return account_exists_ &&
         std::ranges::all_of(wanted_, [&](const std::string& privilege) { return holds(privilege); });
}

bool Grant::is_held_at_all() const {
  const bool has_some = std::ssize(held_) > std::ranges::count(held_, kGrantOptionName);
  return std::ranges::any_of(
      wanted_, [&](const std::string& privilege) { return privilege == kAll ? has_some : holds(privilege); });
}

std::string Grant::surplus() const {
  Strings others;
  for (const std::string& privilege : held_) {
    if (!has(wanted_, privilege) && (privilege == kGrantOptionName || !has(wanted_, kAll))) others.push_back(privilege);
  }
  return join(others, ", ");
}

void Grant::give(const Value& ssl_option) const {
  // MariaDB can be set to create the account, which would then have no password.
  if (!account_exists_) fail_for("user", fmt::format("there is no account {}", account_));
  Strings privileges = wanted_;
  const bool with_option = std::erase(privileges, kGrantOptionName) > 0;
  if (const std::string required = requirements(server_, ssl_option); !required.empty()) {
    server_.execute("ALTER USER " + account_ + required);
  }
  server_.execute(fmt::format("GRANT {} ON {} TO {}{}", privileges.empty() ? "USAGE" : join(privileges, ", "), object_,
                              account_, with_option ? " WITH GRANT OPTION" : ""));
}

// One at a time, as ALL cannot be in a list, and revoking what is not held can be an error.
void Grant::revoke() const {
  for (const std::string& privilege : wanted_) {
    if (privilege == kAll ? !held_.empty() : holds(privilege)) {
      server_.execute(fmt::format("REVOKE {} ON {} FROM {}", privilege, object_, account_));
    }
  }
}

void add_account_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::mysql
