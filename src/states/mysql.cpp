// The mysql_* states.
#include "modules/mysql/mysql.h"

#include "host/files.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "states/one_call.h"
#include "value/order.h"

namespace brine::mysql {
namespace {

constexpr std::span<const Param> kLogin = std::span(kConnection).subspan(1);

Dict connection(const Args& args) { return given_keywords(args, kLogin); }

bool asks(Context& context, std::string_view function, List positional, Dict keywords) {
  return call_strictly(context, function, std::move(positional), std::move(keywords)).truthy();
}

// How the account logs in, as keywords for the module.
Dict credentials(const Context& context, const Args& args) {
  Dict keywords = passing(args, {"password_hash", "unix_socket", "password_column"}, connection(args));
  if (args.flag("password")) keywords.set("password", text_as_written(context, args, "password"));
  return keywords;
}

Plan user_present(Context& context, const Args& args) {
  const List account = {args.text("name"), args["host"]};
  const std::string who = fmt::format("{}@{}", account[0], account[1]);
  const bool uses_socket = means_true(args["unix_socket"]);
  const bool has_password = !uses_socket && (args.flag("password") || args.flag("password_hash"));
  const bool is_open = !has_password && means_true(args["allow_passwordless"]);
  if (!has_password && !is_open && !uses_socket) {
    return failed("Either password or password_hash must be specified, unless allow_passwordless is True");
  }
  const std::string_view open = is_open ? " with passwordless login" : "";
  Dict check = credentials(context, args);
  check.set("passwordless", !has_password);
  if (asks(context, "mysql.user_exists", account, check)) {
    const std::string_view how = !has_password           ? open
                                 : args.flag("password") ? " with the desired password"
                                                         : " with the desired password hash";
    return ok("User {} is already present{}", who, how);
  }

  const Dict keywords = passing(args, {"allow_passwordless", "auth_plugin"}, credentials(context, args));
  const Value found = call_strictly(context, "mysql.user_info", account, connection(args));
  if (!found.truthy()) {
    const std::string how = fmt::format("{}{}", open, uses_socket ? " using unix_socket" : "");
    return plan_call(context, {"mysql.user_create", account, keywords}, would("User {} is set to be added{}", who, how),
                     ok("The user {} has been added{}", who, how).with_change(args["name"], "Present"),
                     "Failed to create user " + who);
  }
  // The hashes of other plugins are salted, each in its own way.
  if (args.flag("password") && args["auth_plugin"] != kNativePlugin &&
      found.as_dict().get("plugin") == args["auth_plugin"]) {
    return ok("User {} is already present. Unable to verify password.", who);
  }
  const std::string_view done = has_password ? "changed" : "cleared";
  return plan_call(context, {"mysql.user_chpass", account, keywords},
                   would("Password for user {} is set to be {}", who, done),
                   ok("Password for user {} has been {}", who, done).with_change(args["name"], "Updated"),
                   fmt::format("Failed to {} password for user {}", has_password ? "change" : "clear", who));
}

Plan user_absent(Context& context, const Args& args) {
  const List account = {args.text("name"), args["host"]};
  const std::string who = fmt::format("{}@{}", account[0], account[1]);
  if (!asks(context, "mysql.user_exists", account, connection(args))) {
    return ok("User {} is not present, so it cannot be removed", who);
  }
  return plan_call(
      context, {"mysql.user_remove", account, connection(args)}, would("User {} is set to be removed", who),
      ok("User {} has been removed", who).with_change(args["name"], "Absent"), "Unable to remove user " + who);
}

// Newer servers report utf8 as utf8mb3, in the names of collations too.
bool is_same_name(const Value& wanted, const Value& current) {
  const auto plain = [](const Value& name) { return replace_all(ascii_lower(str(name)), "utf8mb3", "utf8"); };
  return plain(wanted) == plain(current);
}

Plan database_present(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Dict keywords = passing(args, {"character_set", "collate"}, connection(args));
  const Value before = call_strictly(context, "mysql.db_get", {name}, connection(args));
  if (!before.truthy()) {
    return plan_call(context, {"mysql.db_create", {name}, keywords},
                     would("Database {} is not present and needs to be created", name),
                     ok("The database {} has been created", name).with_change(name, "Present"),
                     "Failed to create database " + name);
  }
  Strings lines;
  for (const std::string_view key : {"character_set", "collate"}) {
    if (!args.flag(key) || is_same_name(args[key], before.as_dict().at(key))) continue;
    lines.push_back(fmt::format("Database {} {} != {} needs to be updated", replace_all(key, "_", " "), args[key],
                                before.as_dict().at(key)));
  }
  if (lines.empty()) return ok("Database {} is already present", name);
  const std::string comment = join(lines, "\n");
  return {would("{}\nDatabase {} is going to be updated", comment, name),
          [&context, &args, name, keywords, before, comment] {
            call_strictly(context, "mysql.alter_db", {name}, keywords);
            const Value after = call_strictly(context, "mysql.db_get", {name}, connection(args));
            Dict changes;
            for (const auto& [key, now] : after.as_dict()) {
              const Value old = before.as_dict().at(key);
              if (old != now) changes.set(key, Dict{{"before", old}, {"now", now}});
            }
            return ok("{}", comment).with_changes(changes);
          }};
}

Plan database_absent(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (!asks(context, "mysql.db_exists", {name}, connection(args))) {
    return ok("Database {} is not present, so it cannot be removed", name);
  }
  return plan_call(context, {"mysql.db_remove", {name}, connection(args)},
                   would("Database {} is present and needs to be removed", name),
                   ok("Database {} has been removed", name).with_change(name, "Absent"),
                   "Unable to remove database " + name);
}

Dict grant_keywords(const Args& args) {
  return passing(args, {"grant", "database", "user", "host", "grant_option", "escape"}, connection(args));
}

std::string describe_grant(const Args& args, std::string_view on, std::string_view to) {
  return fmt::format("{} {} {} {} {}@{}", args["grant"], on, args["database"], to, args["user"], args["host"]);
}

Plan grants_present(Context& context, const Args& args) {
  const std::string what = describe_grant(args, "on", "to");
  if (asks(context, "mysql.grant_exists", {}, grant_keywords(args))) return ok("Grant {} is already present", what);
  const Plan grant = plan_call(context, {"mysql.grant_add", {}, passing(args, {"ssl_option"}, grant_keywords(args))},
                               would("MySQL grant {} is set to be created", args["name"]),
                               ok("Grant {} has been added", what).with_change(args["name"], "Present"),
                               fmt::format("Failed to execute: \"GRANT {}\"", describe_grant(args, "ON", "TO")));
  return {grant.preview(), [&context, &args, grant] {
            const std::string surplus = args.flag("revoke_first") ? Grant({context, args}, args).surplus() : "";
            if (!surplus.empty()) {
              Dict keywords = grant_keywords(args);
              keywords.update({{"grant", surplus}, {"grant_option", false}});
              call_strictly(context, "mysql.grant_revoke", {}, keywords);
            }
            return grant.apply();
          }};
}

Plan grants_absent(Context& context, const Args& args) {
  if (!Grant({context, args}, args).is_held_at_all()) {
    return ok("Grant {} is not present, so it cannot be revoked", describe_grant(args, "on", "to"));
  }
  const std::string what = describe_grant(args, "on", "for");
  return plan_call(context, {"mysql.grant_revoke", {}, grant_keywords(args)},
                   would("MySQL grant {} is set to be revoked", args["name"]),
                   ok("Grant {} has been revoked", what).with_change(args["name"], "Absent"),
                   "Unable to revoke grant " + what);
}

// Where the result of a query is kept: nowhere, in a grain, under a key of a grain, or in a file.
class Destination {
 public:
  Destination(Context& context, const Args& args)
      : context_(context), args_(args), is_grain_(args["output"] == "grain") {
    if (is_grain_ && !args.flag("grain")) Args::reject("grain", "Error: output type 'grain' needs the grain parameter");
  }

  bool is_somewhere() const { return args_.flag("output"); }
  std::string_view kind() const { return is_grain_ ? "Grain" : "File"; }
  std::string name() const {
    if (!is_grain_) return args_.text("output");
    return args_.text("grain") + (args_.flag("key") ? ":" + args_.text("key") : "");
  }

  bool is_filled() const {
    if (!is_grain_) return is_somewhere() && host::is_file(name());
    const Value* grain = context_.grains.as_dict().find(args_["grain"]);
    return grain && (!args_.flag("key") || (grain->is_dict() && grain->as_dict().contains(args_["key"])));
  }

  // Returns what to say in `changes`.
  std::string fill(const Dict& result) const {
    if (!is_somewhere()) return "Executed";
    if (!is_grain_) {
      std::string text;
      for (const Value& row : listify(result.get("results", result))) {
        for (const auto& [column, value] : row.as_dict()) text += fmt::format("{}:{}\n", column, value);
      }
      host::write_file(name(), text);
      return "Executed. Output into " + name();
    }
    Value value = result;
    if (args_.flag("key")) {
      value = deep_copy(context_.grains.as_dict().get(args_["grain"], Dict()));
      value.as_dict().set(args_["key"], result);
    }
    context_.call("grains.setval", {args_["grain"], value});
    return "Executed. Output into grain: " + name();
  }

 private:
  Context& context_;
  const Args& args_;
  bool is_grain_;
};

// Turns each row into a dict. A script has a table of them for each statement.
void name_columns(Dict& answer, bool is_script) {
  if (!answer.contains("results")) return;
  const List headings = is_script ? answer.at("columns").as_list() : List{answer.at("columns")};
  const List tables = is_script ? answer.at("results").as_list() : List{answer.at("results")};
  List rows;
  for (size_t i = 0; i < tables.size(); ++i) {
    Result table{headings.at(i).as_list()};
    for (const Value& row : tables[i].as_list()) table.rows.push_back(row.as_list());
    for (const Value& row : table.as_dicts()) rows.push_back(row);
  }
  answer.set("results", rows);
}

Plan plan_query(Context& context, const Args& args, std::string_view function, const std::string& subject) {
  if (args.flag("check_db_exists") && !asks(context, "mysql.db_exists", {args["database"]}, connection(args))) {
    const std::string comment = fmt::format("Database {} is not present", args["database"]);
    return Plan::settled(would("{}", comment), failed("{}", comment).blame("database"));
  }
  const Destination destination(context, args);
  if (!args.flag("overwrite") && destination.is_filled()) {
    return ok("No execution needed. {} {} already set", destination.kind(), destination.name());
  }
  return {destination.is_somewhere() ? would("Query would execute, storing result in {}: {}",
                                             ascii_lower(destination.kind()), destination.name())
                                     : would("Query would execute, not storing result"),
          [&context, &args, function, subject, destination] {
            Value answer;
            try {
              answer = call_strictly(context, function, {args["database"], subject}, connection(args));
            } catch (const Error& error) {
              return failed("{}", error.message());
            }
            name_columns(answer.as_dict(), function == "mysql.file_query");
            return ok("{}", answer).with_change("query", destination.fill(answer.as_dict()));
          }};
}

Plan query_run(Context& context, const Args& args) {
  return plan_query(context, args, "mysql.query", args.text("query"));
}

Plan query_run_file(Context& context, const Args& args) {
  const std::optional<std::string> file =
      file::fetch(context, args.text("query_file"), args.optional_text("saltenv").value_or(context.saltenv()));
  if (!file) return failed("File {} does not exist", args["query_file"]).blame("query_file");
  return plan_query(context, args, "mysql.file_query", *file);
}

constexpr Param kAccount{"name", "The account's name."};
constexpr Param kDatabase{"name", "The database."};
constexpr Param kLabel{"name", "Only a label."};
constexpr Param kGrant{"grant=None", "Privileges with commas between them, or ALL."};
constexpr Param kObject{"database=None", "The tables: db.table, db.* or *.*."};
constexpr Param kUser{"user=None", "The account's name."};
constexpr Param kRunIn{"database", "The database to run it in."};
constexpr Param kOutput{"output=None", "A file for the result, or the word grain."};
constexpr Param kGrain{"grain=None", "The grain for the result."};
constexpr Param kKey{"key=None", "A key within that grain."};
constexpr Param kOverwrite{"overwrite=True", "Without this, it runs only while the file or grain is missing."};
constexpr Param kCheck{"check_db_exists=True", "Look for the database first."};
constexpr Param kFlags = std::span(kConnection).back();

constexpr StateDef kStates[] = {
    {"mysql_user.present",
     "An account with this way of logging in.",
     {kAccount, kHost, kPassword, kPasswordHash, kAllowPasswordless, kUnixSocket, kPasswordColumn, kAuthPlugin},
     or_complaint<user_present>,
     nullptr,
     kLogin,
     without_library},
    {"mysql_user.absent",
     "No such account.",
     {kAccount, kHost},
     or_complaint<user_absent>,
     nullptr,
     kLogin,
     without_library},
    {"mysql_database.present",
     "A database.",
     {kDatabase, kCharacterSet, kCollate},
     or_complaint<database_present>,
     nullptr,
     kLogin,
     without_library},
    {"mysql_database.absent",
     "No such database.",
     {kDatabase},
     or_complaint<database_absent>,
     nullptr,
     kLogin,
     without_library},
    {"mysql_grants.present",
     "An account has all of these privileges.",
     {kLabel,
      kGrant,
      kObject,
      kUser,
      kHost,
      kGrantOption,
      kEscape,
      {"revoke_first=False", "When granting, take away its other privileges on those tables."},
      kSslOption},
     or_complaint<grants_present>,
     nullptr,
     kLogin,
     without_library},
    {"mysql_grants.absent",
     "An account has none of these privileges on those tables.",
     {kLabel, kGrant, kObject, kUser, kHost, kGrantOption, kEscape},
     or_complaint<grants_absent>,
     nullptr,
     kLogin,
     without_library},
    {"mysql_query.run",
     "Run a statement.",
     {kLabel, kRunIn, {"query", "The statement."}, kOutput, kGrain, kKey, kOverwrite, kCheck, kFlags},
     or_complaint<query_run>,
     nullptr,
     kLogin,
     without_library},
    {"mysql_query.run_file",
     "Run a script.",
     {kLabel,
      kRunIn,
      {"query_file=None", "A path or URL."},
      kOutput,
      kGrain,
      kKey,
      kOverwrite,
      {"saltenv=None", "The environment of a salt:// URL."},
      kCheck,
      kFlags},
     or_complaint<query_run_file>,
     nullptr,
     kLogin,
     without_library},
};

}  // namespace

void add_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::mysql
