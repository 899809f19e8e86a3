// The postgres_* states.
#include "modules/postgres/postgres.h"

#include <algorithm>

#include "base/regex.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "states/one_call.h"
#include "value/operators.h"

namespace brine::postgres {
namespace {

Dict connection(const Args& args) { return connection_from_state(args, args["maintenance_db"]); }

Dict schema_connection(const Args& args) {
  return passing(args, {"user", "db_user", "db_password", "db_host", "db_port"});
}

// Only an answer from the server shows that something is gone. A dry run may come before the server is started.
Plan plan_absence(const std::function<bool()>& is_there, Outcome gone, Plan removal) {
  try {
    if (is_there()) return removal;
  } catch (const Error& error) {
    if (error.fault() != Fault::Command) throw;
    if (!Regex(R"(FATAL: +database ".*" does not exist)").search(error.message())) {
      return Plan::settled(std::move(gone), failed("{}", error.message()));
    }
  }
  return gone;
}

Plan plan_drop(Context& context, const Args& args, std::string_view kind, std::string_view exists, std::string drop,
               Dict keywords) {
  const std::string name = args.text("name");
  return plan_absence([&] { return call_strictly(context, exists, {name}, connection(args)).truthy(); },
                      ok("{} {} is not present{} so it cannot be removed", kind, name, kind == "Language" ? "" : ","),
                      plan_call(context, {std::move(drop), {name}, std::move(keywords)},
                                would("{} {} is set to be removed", kind, name),
                                ok("{} {} has been removed", kind, name).with_change(name, "Absent"),
                                fmt::format("{} {} failed to be removed", kind, name)));
}

// The password as it was spelt, so that 012345 stays what it is.
Value password_in(const Context& context, const Args& args, std::string_view parameter) {
  const Value& password = args[parameter];
  return password.is_int() || password.is_float() ? text_as_written(context, args, parameter) : password;
}

Dict role_differences(Context& context, const Args& args, const Dict& role) {
  Dict update;
  for (const RoleFlag& flag : kRoleFlags) {
    const Value& wanted = args[flag.parameter];
    if (!wanted.is_none() && wanted.truthy() != role.at(flag.key).truthy()) update.set(flag.parameter, wanted);
  }
  const Value password = password_in(context, args, "password");
  if (!password.is_none() &&
      (args.flag("refresh_password") ||
       !is_password(args.text("name"), password, args["encrypted"], role.at("password").as_str()))) {
    update.set("password", true);
  }
  if (const Value until = args.keywords().get("valid_until"); until.truthy()) {
    const List rows = Server(context, connection(args))
                          .catalogue(fmt::format("SELECT {}::timestamptz::timestamp(0) AS time", literal(until)));
    const Value expiry = role.at("expiry time");
    if (rows.at(0).as_dict().at("time") != (expiry.truthy() ? str(expiry) : "infinity"))
      update.set("valid_until", until);
  }
  for (const std::string& group : comma_list(args["groups"])) {
    if (!group.empty() && !op::is_in(group, role.at("groups")))
      update.ensure("groups", List()).as_list().emplace_back(group);
  }
  return update;
}

template <bool kIsUser>
Plan role_present(Context& context, const Args& args) {
  const std::string_view kind = kIsUser ? "user" : "group", title = kIsUser ? "User" : "Group";
  const std::string name = args.text("name");
  Dict lookup = connection(args);
  // Only a superuser may read the hashes, and hosted servers have none.
  lookup.set("return_password", !args["password"].is_none() && !args.flag("refresh_password"));
  const Value role = context.call("postgres.role_get", {name}, lookup);
  const Dict update = role.is_none() ? Dict() : role_differences(context, args, role.as_dict());
  if (!role.is_none() && update.empty()) return ok("{} {} is already present", title, name);

  Dict keywords = passing(args, {"encrypted", "groups"}, connection(args));
  for (const RoleFlag& flag : kRoleFlags) keywords.set(flag.parameter, args[flag.parameter]);
  if (kIsUser) keywords.set("valid_until", args["valid_until"]);
  if (role.is_none() || update.contains("password")) {
    const bool uses_default = kIsUser && args["password"].is_none();
    keywords.set("rolepassword", password_in(context, args, uses_default ? "default_password" : "password"));
  }
  const std::string_view verb = role.is_none() ? "create" : "update";
  Outcome preview = would("{} {} is set to be {}d", title, name, verb);
  if (!update.empty()) preview.changes = Dict{{name, update}};
  return plan_call(
      context, {fmt::format("postgres.{}_{}", kind, verb), {name}, keywords}, preview,
      ok("The {} {} has been {}d", kind, name, verb).with_change(name, role.is_none() ? "Present" : Value(update)),
      fmt::format("Failed to {} {} {}", verb, kind, name));
}

// The server takes UTF-8 for UTF8, and en_US.utf8 is the same locale as en_US.UTF-8.
bool is_same_codeset(const Value& left, const Value& right) {
  const auto plain = [](const Value& name) {
    return ascii_lower(replace_all(replace_all(str(name), "-", ""), "_", ""));
  };
  return plain(left) == plain(right);
}

Plan database_present(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Value found = context.call("postgres.db_list", {}, connection(args)).as_dict().get(name);
  if (found.is_none()) {
    return plan_call(
        context,
        {"postgres.db_create",
         {name},
         passing(args, {"tablespace", "encoding", "lc_collate", "lc_ctype", "owner", "template"}, connection(args))},
        would("Database {} is set to be created", name),
        ok("The database {} has been created", name).with_change(name, "Present"), "Failed to create database " + name);
  }
  for (const auto& [parameter, key] :
       {std::pair("encoding", "Encoding"), {"lc_collate", "Collate"}, {"lc_ctype", "Ctype"}}) {
    if (args.flag(parameter) && !is_same_codeset(args[parameter], found.as_dict().at(key))) {
      return failed("Database {} has wrong parameters which couldn't be changed on fly.", name).blame(parameter);
    }
  }
  Dict changes;
  for (const auto& [parameter, key] : {std::pair("tablespace", "Tablespace"), {"owner", "Owner"}}) {
    if (args.flag(parameter) && found.as_dict().at(key) != args.text(parameter))
      changes.set(parameter, args[parameter]);
  }
  if (changes.empty()) return ok("Database {} is already present", name);
  changes.update(passing(args, {"owner_recurse"}, connection(args)));
  return plan_call(context, {"postgres.db_alter", {name}, changes},
                   would("Database {} exists, but parameters need to be changed", name),
                   ok("Parameters for database {} have been changed", name).with_change(name, "Parameters changed"),
                   "Failed to change parameters for database " + name);
}

Plan extension_present(Context& context, const Args& args) {
  const std::string name = args.text("name");
  Dict keywords = passing(args, {"schema"}, connection(args));
  if (args.flag("ext_version")) keywords.set("ext_version", text_as_written(context, args, "ext_version"));
  const Value facts = context.call("postgres.create_metadata", {name}, keywords);
  if (facts == Value(List{"EXTENSION INSTALLED"})) return ok("Extension {} is already present", name);
  const bool is_new = op::is_in("EXTENSION NOT INSTALLED", facts);
  const std::string_view done = is_new ? "Installed" : "Upgraded";
  return plan_call(context, {"postgres.create_extension", {name}, passing(args, {"from_version"}, keywords)},
                   would("Extension {} is set to be {}", name, ascii_lower(done)),
                   ok("The extension {} has been {}", name, ascii_lower(done)).with_change(name, done),
                   fmt::format("Failed to {} extension {}", is_new ? "install" : "upgrade", name));
}

ModuleCall privileges_call(const Args& args, std::string function) {
  Dict keywords = passing(args, {"name", "object_name", "object_type", "prepend"}, connection(args));
  if (args.flag("privileges")) keywords.set("privileges", join(comma_list(args["privileges"]), ","));
  if (args.given("grant_option")) keywords.set("grant_option", args.keywords().at("grant_option"));
  return {std::move(function), {}, std::move(keywords)};
}

Plan privileges_present(Context& context, const Args& args) {
  const ModuleCall grant = privileges_call(args, "postgres.privileges_grant");
  if (context.call("postgres.has_privileges", {}, grant.keywords).truthy()) {
    return ok("The requested privilege(s) are already set");
  }
  const Value &role = args["name"], what = grant.keywords.get("privileges", args["object_name"]);
  return plan_call(context, grant, would("The privilege(s): {} are set to be granted to {}", what, role),
                   ok("The privilege(s): {} have been granted to {}", what, role).with_change(role, "Present"),
                   fmt::format("Failed to grant privilege(s): {} to {}", what, role));
}

Plan privileges_absent(Context& context, const Args& args) {
  ModuleCall revoke = privileges_call(args, "postgres.privileges_revoke");
  revoke.keywords.erase("grant_option");
  const Value &role = args["name"], what = revoke.keywords.get("privileges", args["object_name"]);
  return plan_absence(
      [&] { return Grant(args).is_held_at_all({context, connection(args)}); },
      ok("The requested privilege(s) are not set so cannot be revoked"),
      plan_call(context, revoke, would("The privilege(s): {} are set to be revoked from {}", what, role),
                ok("The privilege(s): {} have been revoked from {}", what, role).with_change(role, "Absent"),
                fmt::format("Failed to revoke privilege(s): {} from {}", what, role)));
}

Plan schema_present(Context& context, const Args& args) {
  const std::string name = args.text("name"), database = args.text("dbname");
  if (context.call("postgres.schema_exists", {database, name}, schema_connection(args)).truthy()) {
    return ok("Schema {} already exists in database {}", name, database);
  }
  return plan_call(context,
                   {"postgres.schema_create", {database, name}, passing(args, {"owner"}, schema_connection(args))},
                   would("Schema {} is set to be created in database {}.", name, database),
                   ok("Schema {} has been created in database {}", name, database).with_change(name, "Present"),
                   fmt::format("Failed to create schema {} in database {}", name, database));
}

Plan schema_absent(Context& context, const Args& args) {
  const std::string name = args.text("name"), database = args.text("dbname");
  return plan_absence(
      [&] {
        return call_strictly(context, "postgres.schema_exists", {database, name}, schema_connection(args)).truthy();
      },
      ok("Schema {} is not present in database {}, so it cannot be removed", name, database),
      plan_call(context, {"postgres.schema_remove", {database, name}, schema_connection(args)},
                would("Schema {} is set to be removed from database {}", name, database),
                ok("Schema {} has been removed from database {}", name, database).with_change(name, "Absent"),
                fmt::format("Schema {} failed to be removed", name)));
}

Plan tablespace_present(Context& context, const Args& args) {
  const std::string name = args.text("name"), folder = path::normalize(args.text("directory"));
  const Value found = context.call("postgres.tablespace_list", {}, connection(args)).as_dict().get(name);
  if (found.is_none()) {
    return plan_call(context,
                     {"postgres.tablespace_create", {name, folder, args["options"], args["owner"]}, connection(args)},
                     would("Tablespace {} is set to be created", name),
                     ok("The tablespace {} has been created", name).with_change(name, "Present"),
                     "Failed to create tablespace " + name);
  }
  const Dict& current = found.as_dict();
  if (current.at("Location") != folder) {
    return failed(
               "Tablespace {} is not at the right location. This is unfixable without dropping and recreating the "
               "tablespace.",
               name)
        .blame("directory");
  }
  Dict changes;
  if (args.flag("owner") && current.at("Owner") != args.text("owner")) changes.set("owner", args["owner"]);
  const Strings settings = comma_list(trim(current.at("Opts").as_str(), "{}"));
  for (const auto& [key, value] : args.flag("options") ? args["options"].as_dict() : Dict()) {
    if (std::ranges::count(settings, fmt::format("{}={}", key, value)) == 0) {
      changes.ensure("options", Dict()).as_dict().set(key, value);
    }
  }
  if (changes.empty()) return ok("Tablespace {} is already present", name);
  Dict keywords = connection(args);
  keywords.update({{"new_owner", changes.get("owner")}, {"set_option", changes.get("options")}});
  const bool has_options = changes.contains("options");
  return plan_call(context, {"postgres.tablespace_alter", {name}, keywords},
                   would("Tablespace {} {} to be altered", name, has_options ? "options" : "owner"),
                   ok("Tablespace {} {} changed", name, has_options ? "opts" : "owner").with_change(name, changes),
                   "Failed to alter tablespace " + name);
}

Plan language_present(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (context.call("postgres.language_exists", {name}, connection(args)).truthy()) {
    return ok("Language {} is already installed", name);
  }
  return plan_call(context, {"postgres.language_create", {name}, connection(args)},
                   would("Language {} is set to be installed", name),
                   ok("Language {} has been installed", name).with_change(name, "Present"),
                   "Failed to install language " + name);
}

Plan cluster_present(Context& context, const Args& args) {
  const std::string cluster = fmt::format("{}/{}", args["version"], args["name"]);
  const Value found = context.call("postgres.cluster_list", {true}).as_dict().get(cluster);
  if (found.is_none()) {
    return plan_call(
        context, {"postgres.cluster_create", {args["version"], args["name"]}, given_keywords(args, kClusterSettings)},
        would("Cluster {} is set to be created", cluster),
        ok("The cluster {} has been created", cluster).with_change(cluster, "Present"),
        "Failed to create cluster " + cluster);
  }
  for (const std::string_view parameter : {"port", "datadir"}) {
    if (args.flag(parameter) &&
        path::normalize(args.text(parameter)) != path::normalize(str(found.as_dict().at(parameter)))) {
      return failed("Cluster {} has wrong parameters which couldn't be changed on fly.", cluster).blame(parameter);
    }
  }
  return ok("Cluster {} is already present", cluster);
}

Plan cluster_absent(Context& context, const Args& args) {
  const std::string cluster = fmt::format("{}/{}", args["version"], args["name"]);
  if (!context.call("postgres.cluster_exists", {args["version"], args["name"]}).truthy()) {
    return ok("Cluster {} is not present, so it cannot be removed", cluster);
  }
  return plan_call(context, {"postgres.cluster_remove", {args["version"], args["name"], true}},
                   would("Cluster {} is set to be removed", cluster),
                   ok("Cluster {} has been removed", cluster).with_change(args["name"], "Absent"),
                   "Failed to remove cluster " + cluster);
}

Plan initdb_present(Context& context, const Args& args) {
  const std::string subject = "Postgres data directory " + args.text("name");
  if (context.call("postgres.datadir_exists", {args["name"]}).truthy()) return ok("{} is already present", subject);
  return plan_call(context,
                   {"postgres.datadir_init",
                    {},
                    passing(args, {"name", "user", "auth", "encoding", "locale", "runas", "waldir", "checksums"},
                            {{"password", password_in(context, args, "password")}})},
                   would("{} is set to be initialized", subject),
                   ok("{} has been initialized", subject).with_change(args["name"], "Present"),
                   subject + " initialization failed");
}

constexpr Param kName{"name", "Its name."};
constexpr Param kInDatabase{"maintenance_db", "The database."};
constexpr Param kDbname{"dbname", "The database."};
constexpr Param kRolePassword{"password=None", "Its password or a hash of it, or False for none."};
constexpr Param kRefresh{"refresh_password=None", "Set the password on every run, for a server that hides the hashes."};
// Salt has these in two orders.
constexpr Param kUserLast[] = {kSystemUser, kDatabase, kDbPassword, kDbHost, kDbPort, kDbUser};
constexpr Param kUserFirst[] = {kSystemUser, kDatabase, kDbUser, kDbPassword, kDbHost, kDbPort};

constexpr StateDef kStates[] = {
    {"postgres_user.present",
     "A role that may log in. Attributes that are not given stay as they are.",
     {kName,
      kCreatedb,
      kCreateroles,
      kEncrypted,
      kSuperuser,
      kReplication,
      kInherit,
      kLogin,
      kRolePassword,
      {"default_password=None", "A password for a new role, which is not enforced afterwards."},
      kRefresh,
      kValidUntil,
      kGroups},
     or_complaint<role_present<true>>,
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_user.absent",
     "No such role.",
     {kName},
     [](Context& context, const Args& args) {
       return plan_drop(context, args, "User", "postgres.user_exists", "postgres.user_remove", connection(args));
     },
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_group.present",
     "A role that may not log in. Attributes that are not given stay as they are.",
     {kName, kCreatedb, kCreateroles, kEncrypted, kSuperuser, kInherit, kLogin, kReplication, kRolePassword, kRefresh,
      kGroups},
     role_present<false>,
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_group.absent",
     "No such role.",
     {kName},
     [](Context& context, const Args& args) {
       return plan_drop(context, args, "Group", "postgres.user_exists", "postgres.group_remove", connection(args));
     },
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_database.present",
     "A database. Its encoding and locale cannot be changed later.",
     {kName, kTablespace, kEncoding, kCollate, kCtype, kOwner, kOwnerRecurse, kTemplate},
     database_present,
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_database.absent",
     "No such database.",
     {kName},
     [](Context& context, const Args& args) {
       return plan_drop(context, args, "Database", "postgres.db_exists", "postgres.db_remove", connection(args));
     },
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_extension.present",
     "An extension in the database `maintenance_db`.",
     {kName, kIfNotExists, kSchema, kExtVersion, kFromVersion},
     extension_present,
     nullptr,
     kUserFirst,
     without_psql},
    {"postgres_extension.absent",
     "No such extension in the database `maintenance_db`.",
     {kName, kIfExists, kRestrict, kCascade},
     [](Context& context, const Args& args) {
       return plan_drop(context, args, "Extension", "postgres.is_installed_extension", "postgres.drop_extension",
                        passing(args, {"restrict", "cascade"}, connection(args)));
     },
     nullptr,
     kUserFirst,
     without_psql},
    {"postgres_privileges.present",
     "A role has all of these privileges.",
     {kGrantee, kObjectName, kObjectType, kPrivileges, kGrantOption, kPrepend, kDatabase},
     privileges_present,
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_privileges.absent",
     "A role has been granted none of these privileges.",
     {kGrantee, kObjectName, kObjectType, kPrivileges, kPrepend, kDatabase},
     privileges_absent,
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_schema.present",
     "A schema in a database.",
     {kDbname, kName, {"owner=None", "The owner of a new one."}},
     schema_present,
     nullptr,
     kSchemaConnection,
     without_psql},
    {"postgres_schema.absent",
     "No such schema. One that holds anything is not dropped.",
     {kDbname, kName},
     schema_absent,
     nullptr,
     kSchemaConnection,
     without_psql},
    {"postgres_tablespace.present",
     "A tablespace.",
     {kName, {"directory", "Its folder, which must exist and belong to the server's user."}, kOptions, kOwner},
     tablespace_present,
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_tablespace.absent",
     "No such tablespace.",
     {kName},
     [](Context& context, const Args& args) {
       return plan_drop(context, args, "Tablespace", "postgres.tablespace_exists", "postgres.tablespace_remove",
                        connection(args));
     },
     nullptr,
     kUserFirst,
     without_psql},
    {"postgres_language.present",
     "A procedural language in a database.",
     {kName, kInDatabase},
     language_present,
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_language.absent",
     "No such language in a database.",
     {kName, kInDatabase},
     [](Context& context, const Args& args) {
       return plan_drop(context, args, "Language", "postgres.language_exists", "postgres.language_remove",
                        connection(args));
     },
     nullptr,
     kUserLast,
     without_psql},
    {"postgres_cluster.present",
     "One of Debian's clusters.",
     {kVersion, kName},
     cluster_present,
     nullptr,
     kClusterSettings,
     without_clusters},
    {"postgres_cluster.absent",
     "No such cluster. It is stopped, and its data is deleted.",
     {kVersion, kName},
     cluster_absent,
     nullptr,
     {},
     without_clusters},
    {"postgres_initdb.present",
     "A data directory, made by initdb.",
     {kDatadir, kInitUser, kInitPassword, kAuth, kInitEncoding, kLocale, kInitRunas, kWaldir, kChecksums},
     initdb_present,
     nullptr,
     {},
     without_psql},
};

}  // namespace

void add_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::postgres
