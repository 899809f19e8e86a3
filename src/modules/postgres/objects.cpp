// The postgres module's queries, databases, tablespaces, schemas, languages and extensions.
#include "modules/lenient.h"
#include "modules/pkg/dpkg.h"
#include "modules/postgres/postgres.h"

namespace brine::postgres {
namespace {

// " KEYWORD quoted" if the parameter has a value.
std::string clause(const Args& args, std::string_view parameter, std::string_view keyword,
                   std::string (*quote)(const Value&)) {
  return args.flag(parameter) ? fmt::format(" {} {}", keyword, quote(args[parameter])) : "";
}

template <Dict (*kList)(Context&, const Args&)>
bool is_listed(Context& context, const Args& args) {
  return kList(context, args).contains(args.text("name"));
}

template <Dict (*kList)(Context&, const Args&)>
Value entry_in(Context& context, const Args& args) {
  return kList(context, args).get(args.text("name"));
}

std::string version(Context& context, const Args& args) {
  const List rows = Server(context, args).catalogue("SELECT current_setting('server_version') AS version");
  return str(rows.at(0).as_dict().at("version"));
}

List psql_query(Context& context, const Args& args) {
  return Server(context, args).query(args.text("query"), args.flag("write"));
}

Dict databases(Context& context, const Args& args) {
  return Server(context, args).catalogue_by("Name", R"(SELECT datname AS "Name", pg_get_userbyid(datdba) AS "Owner",
    pg_encoding_to_char(encoding) AS "Encoding", datcollate AS "Collate", datctype AS "Ctype",
    datacl AS "Access privileges", spcname AS "Tablespace"
    FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace)");
}

bool db_create(Context& context, const Args& args) {
  return Server(context, args)
      .execute({"CREATE DATABASE " + identifier(args["name"]) + clause(args, "tablespace", "TABLESPACE", identifier) +
                clause(args, "owner", "OWNER", identifier) + clause(args, "template", "TEMPLATE", identifier) +
                clause(args, "encoding", "ENCODING", literal) + clause(args, "lc_collate", "LC_COLLATE", literal) +
                clause(args, "lc_ctype", "LC_CTYPE", literal)});
}

// A sequence that belongs to a table follows it, and what belongs to an extension stays with the extension's owner.
bool hand_over(Context& context, const Args& args, const Value& database, const Value& owner) {
  Dict connection = args.keywords();
  connection.set("maintenance_db", database);
  const Server server(context, connection);
  const List objects = server.query(R"(WITH own AS (
      SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
    SELECT object FROM (
      SELECT oid, 'SCHEMA ' || quote_ident(nspname) FROM own
      UNION ALL SELECT oid, 'TABLE ' || oid::regclass FROM pg_class c
        WHERE relnamespace IN (SELECT oid FROM own) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND NOT (
          relkind = 'S' AND EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype IN ('a', 'i')))
      UNION ALL SELECT oid, 'ROUTINE ' || oid::regprocedure FROM pg_proc WHERE pronamespace IN (SELECT oid FROM own)
    ) AS objects (id, object) WHERE NOT EXISTS (SELECT FROM pg_depend WHERE objid = id AND deptype = 'e'))");
  const std::string to_owner = " OWNER TO " + identifier(owner);
  Strings statements = {"BEGIN", "ALTER DATABASE " + identifier(database) + to_owner};
  for (const Value& row : objects) statements.push_back("ALTER " + str(row.as_dict().at("object")) + to_owner);
  statements.emplace_back("COMMIT");
  return server.execute(statements);
}

bool owner_to(Context& context, const Args& args) {
  return hand_over(context, args, args["dbname"], args["ownername"]);
}

bool db_alter(Context& context, const Args& args) {
  const std::string alter = "ALTER DATABASE " + identifier(args["name"]);
  Strings statements;
  if (args.flag("owner") && args.flag("owner_recurse")) {
    hand_over(context, args, args["name"], args["owner"]);
  } else if (args.flag("owner")) {
    statements.push_back(alter + clause(args, "owner", "OWNER TO", identifier));
  }
  if (args.flag("tablespace")) statements.push_back(alter + clause(args, "tablespace", "SET TABLESPACE", identifier));
  return Server(context, args).execute(statements);
}

bool db_remove(Context& context, const Args& args) {
  const std::string name = identifier(args["name"]);
  return Server(context, args)
      .execute({fmt::format("REVOKE CONNECT ON DATABASE {} FROM public", name),
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND datname = " +
                    literal(args["name"]),
                "DROP DATABASE " + name});
}

Dict tablespaces(Context& context, const Args& args) {
  return Server(context, args).catalogue_by("Name", R"(SELECT spcname AS "Name", pg_get_userbyid(spcowner) AS "Owner",
    spcacl AS "ACL", spcoptions AS "Opts", pg_tablespace_location(oid) AS "Location" FROM pg_tablespace)");
}

std::string settings_list(const Value& options) {
  Strings settings;
  for (const auto& [name, value] : options.as_dict()) settings.push_back(identifier(name) + " = " + literal(value));
  return "(" + join(settings, ", ") + ")";
}

bool tablespace_create(Context& context, const Args& args) {
  return Server(context, args)
      .execute({"CREATE TABLESPACE " + identifier(args["name"]) + clause(args, "owner", "OWNER", identifier) +
                clause(args, "location", "LOCATION", literal) + clause(args, "options", "WITH", settings_list)});
}

bool tablespace_alter(Context& context, const Args& args) {
  const auto in_brackets = [](const Value& name) { return "(" + identifier(name) + ")"; };
  Strings statements;
  for (const std::string& change :
       {clause(args, "new_owner", "OWNER TO", identifier), clause(args, "set_option", "SET", settings_list),
        clause(args, "reset_option", "RESET", in_brackets), clause(args, "new_name", "RENAME TO", identifier)}) {
    if (!change.empty()) statements.push_back("ALTER TABLESPACE " + identifier(args["name"]) + change);
  }
  return Server(context, args).execute(statements);
}

bool tablespace_remove(Context& context, const Args& args) {
  return Server(context, args).execute({"DROP TABLESPACE " + identifier(args["name"])});
}

Server schema_server(Context& context, const Args& args) {
  return {context, connection_from_state(args, args["dbname"])};
}

Dict schemas(Context& context, const Args& args) {
  return schema_server(context, args)
      .catalogue_by("name",
                    "SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner, nspacl AS acl FROM pg_namespace");
}

bool schema_create(Context& context, const Args& args) {
  return !is_listed<schemas>(context, args) && schema_server(context, args)
                                                   .execute({"CREATE SCHEMA " + identifier(args["name"]) +
                                                             clause(args, "owner", "AUTHORIZATION", identifier)});
}

bool schema_remove(Context& context, const Args& args) {
  return is_listed<schemas>(context, args) &&
         schema_server(context, args).execute({"DROP SCHEMA " + identifier(args["name"])});
}

Dict languages(Context& context, const Args& args) {
  Dict names = Server(context, args).catalogue_by("lanname", "SELECT lanname FROM pg_language");
  for (auto& [name, value] : names) value = name;
  return names;
}

// Since PostgreSQL 9.1, a language comes and goes as an extension.
bool language_create(Context& context, const Args& args) {
  return !is_listed<languages>(context, args) &&
         Server(context, args).execute({"CREATE EXTENSION " + identifier(args["name"])});
}

Dict available_extensions(Context& context, const Args& args) {
  return Server(context, args).catalogue_by("name", "SELECT * FROM pg_available_extensions()", true);
}

Dict installed_extensions(Context& context, const Args& args) {
  return Server(context, args)
      .catalogue_by(
          "extname",
          "SELECT e.*, nspname AS schema_name FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace", true);
}

bool language_remove(Context& context, const Args& args) {
  if (!is_listed<languages>(context, args)) return false;
  const std::string kind = is_listed<installed_extensions>(context, args) ? "EXTENSION " : "LANGUAGE ";
  return Server(context, args).execute({"DROP " + kind + identifier(args["name"])});
}

bool is_available_extension(Context& context, const Args& args) {
  for (const auto& [name, row] : available_extensions(context, args)) {
    if (ascii_lower(name.as_str()) == ascii_lower(args.text("name"))) return true;
  }
  return false;
}

bool needs_upgrade(const Dict& extension, const Args& args) {
  return args.flag("ext_version") &&
         dpkg::compare_versions(extension.at("extversion").as_str(), args.text("ext_version")) == -1;
}

bool needs_move(const Dict& extension, const Args& args) {
  return args.flag("schema") && extension.at("extrelocatable") == "t" &&
         extension.at("schema_name") != args.text("schema");
}

Value create_metadata(Context& context, const Args& args) {
  const Value extension = or_empty<entry_in<installed_extensions>>(context, args);
  if (extension.is_none()) return List{"EXTENSION NOT INSTALLED"};
  List facts = {"EXTENSION INSTALLED"};
  if (needs_upgrade(extension.as_dict(), args)) facts.emplace_back("EXTENSION TO UPGRADE");
  if (needs_move(extension.as_dict(), args)) facts.emplace_back("EXTENSION TO MOVE");
  return facts;
}

bool create_extension(Context& context, const Args& args) {
  const std::string subject = " EXTENSION " + identifier(args["name"]);
  const Value extension = entry_in<installed_extensions>(context, args);
  Strings statements;
  if (extension.is_none()) {
    statements.push_back("CREATE" + subject + clause(args, "schema", "SCHEMA", identifier) +
                         clause(args, "ext_version", "VERSION", literal) +
                         clause(args, "from_version", "FROM", literal));
  } else {
    if (needs_move(extension.as_dict(), args)) {
      statements.push_back("ALTER" + subject + clause(args, "schema", "SET SCHEMA", identifier));
    }
    if (needs_upgrade(extension.as_dict(), args)) {
      statements.push_back("ALTER" + subject + clause(args, "ext_version", "UPDATE TO", literal));
    }
  }
  return Server(context, args).execute(statements);
}

bool drop_extension(Context& context, const Args& args) {
  const bool cascades = !args.flag("restrict") && (args["cascade"].is_none() || args.flag("cascade"));
  return Server(context, args)
      .execute({"DROP EXTENSION IF EXISTS " + identifier(args["name"]) + (cascades ? " CASCADE" : "")});
}

constexpr Param kName{"name", "Its name."};
constexpr Param kDbname{"dbname", "The database."};
constexpr Param kInDatabase{"maintenance_db", "The database."};
constexpr Param kLoginOnly[] = {kUser, kHost, kPort, kPassword, kRunas};

constexpr FunctionDef kFunctions[] = {
    {"postgres.version", "The server's version.", {}, or_empty<version>, kConnection, without_psql},
    {"postgres.psql_query",
     "Run a query. Returns each row as a dict of text.",
     {{"query", "A SELECT, or a statement with RETURNING."},
      kUser,
      kHost,
      kPort,
      kDatabase,
      kPassword,
      kRunas,
      {"write=False", "Run it in a transaction that may write."}},
     or_empty<psql_query>,
     {},
     without_psql},
    {"postgres.db_list", "Every database with its settings.", {}, or_empty<databases>, kConnection, without_psql},
    {"postgres.db_exists",
     "Whether there is such a database.",
     {kName},
     or_false<is_listed<databases>>,
     kConnection,
     without_psql},
    {"postgres.db_create",
     "Create a database.",
     {kName, kUser, kHost, kPort, kDatabase, kPassword, kTablespace, kEncoding, kCollate, kCtype, kOwner, kTemplate},
     or_false<db_create>,
     kConnection,
     without_psql},
    {"postgres.db_alter",
     "Change a database's owner or tablespace.",
     {kName, kUser, kHost, kPort, kDatabase, kPassword, kTablespace, kOwner, kOwnerRecurse},
     or_false<db_alter>,
     kConnection,
     without_psql},
    {"postgres.db_remove",
     "End the connections to a database, and drop it.",
     {kName},
     or_false<db_remove>,
     kConnection,
     without_psql},
    {"postgres.owner_to",
     "Give a database with its schemas, tables, sequences and functions to a role.",
     {kDbname, {"ownername", "The role."}},
     or_false<owner_to>,
     kLoginOnly,
     without_psql},
    {"postgres.tablespace_list",
     "Every tablespace with its settings.",
     {},
     or_empty<tablespaces>,
     kConnection,
     without_psql},
    {"postgres.tablespace_exists",
     "Whether there is such a tablespace.",
     {kName},
     or_false<is_listed<tablespaces>>,
     kConnection,
     without_psql},
    {"postgres.tablespace_create",
     "Create a tablespace.",
     {kName, {"location", "Its folder."}, kOptions, kOwner},
     or_false<tablespace_create>,
     kConnection,
     without_psql},
    {"postgres.tablespace_alter",
     "Change a tablespace.",
     {kName,
      kUser,
      kHost,
      kPort,
      kDatabase,
      kPassword,
      {"new_name=None", "A new name."},
      {"new_owner=None", "A new owner."},
      {"set_option=None", kOptions.doc},
      {"reset_option=None", "A setting to return to its default."}},
     or_false<tablespace_alter>,
     kConnection,
     without_psql},
    {"postgres.tablespace_remove",
     "Drop a tablespace.",
     {kName},
     or_false<tablespace_remove>,
     kConnection,
     without_psql},
    {"postgres.schema_list", "A database's schemas.", {kDbname}, or_empty<schemas>, kSchemaConnection, without_psql},
    {"postgres.schema_get",
     "A schema's owner and privileges, or None.",
     {kDbname, kName},
     or_empty<entry_in<schemas>>,
     kSchemaConnection,
     without_psql},
    {"postgres.schema_exists",
     "Whether there is such a schema.",
     {kDbname, kName},
     or_false<is_listed<schemas>>,
     kSchemaConnection,
     without_psql},
    {"postgres.schema_create",
     "Create a schema.",
     {kDbname, kName, kOwner},
     or_false<schema_create>,
     kSchemaConnection,
     without_psql},
    {"postgres.schema_remove",
     "Drop a schema, which must be empty.",
     {kDbname, kName},
     or_false<schema_remove>,
     kSchemaConnection,
     without_psql},
    {"postgres.language_list", "A database's languages.", {kInDatabase}, or_empty<languages>, kLoginOnly, without_psql},
    {"postgres.language_exists",
     "Whether a database has a language.",
     {kName, kInDatabase},
     or_false<is_listed<languages>>,
     kLoginOnly,
     without_psql},
    {"postgres.language_create",
     "Install a language in a database.",
     {kName, kInDatabase},
     or_false<language_create>,
     kLoginOnly,
     without_psql},
    {"postgres.language_remove",
     "Remove a language from a database.",
     {kName, kInDatabase},
     or_false<language_remove>,
     kLoginOnly,
     without_psql},
    {"postgres.available_extensions",
     "The extensions that could be installed.",
     {},
     or_empty<available_extensions>,
     kConnection,
     without_psql},
    {"postgres.installed_extensions",
     "A database's extensions.",
     {},
     or_empty<installed_extensions>,
     kConnection,
     without_psql},
    {"postgres.get_available_extension",
     "One of `postgres.available_extensions`, or None.",
     {kName},
     or_empty<entry_in<available_extensions>>,
     kConnection,
     without_psql},
    {"postgres.get_installed_extension",
     "One of `postgres.installed_extensions`, or None.",
     {kName},
     or_empty<entry_in<installed_extensions>>,
     kConnection,
     without_psql},
    {"postgres.is_available_extension",
     "Whether an extension could be installed.",
     {kName},
     or_false<is_available_extension>,
     kConnection,
     without_psql},
    {"postgres.is_installed_extension",
     "Whether a database has an extension.",
     {kName},
     or_false<is_listed<installed_extensions>>,
     kConnection,
     without_psql},
    {"postgres.create_metadata",
     "Whether an extension is installed, and is to be upgraded or moved.",
     {kName, kExtVersion, kSchema},
     create_metadata,
     kConnection,
     without_psql},
    {"postgres.create_extension",
     "Install, upgrade or move an extension.",
     {kName, kIfNotExists, kSchema, kExtVersion, kFromVersion},
     or_false<create_extension>,
     kConnection,
     without_psql},
    {"postgres.drop_extension",
     "Remove an extension.",
     {kName, kIfExists, kRestrict, kCascade},
     or_false<drop_extension>,
     kConnection,
     without_psql},
};

}  // namespace

void add_object_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::postgres
