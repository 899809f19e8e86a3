// The postgres module's privileges on objects, and membership of groups.
#include <algorithm>

#include "codec/json.h"
#include "modules/arguments.h"
#include "modules/lenient.h"
#include "modules/postgres/postgres.h"

namespace brine::postgres {
namespace {

struct ObjectType {
  std::string_view name;
  std::string_view privileges;
  // Gives each object's name, its name in SQL, its owner, its ACL and the ACL that holds while that is NULL.
  std::string_view objects;
  bool is_in_schema = false;  // If so, `objects` ends in a condition that wants the schema.
};

constexpr ObjectType kTypes[] = {
    {"table", "INSERT SELECT UPDATE DELETE TRUNCATE REFERENCES TRIGGER MAINTAIN",
     "SELECT relname, c.oid::regclass::text, relowner, relacl, acldefault('r', relowner) FROM pg_class c "
     "JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname = ",
     true},
    {"sequence", "SELECT UPDATE USAGE",
     "SELECT relname, c.oid::regclass::text, relowner, relacl, acldefault('s', relowner) FROM pg_class c "
     "JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'S' AND nspname = ",
     true},
    {"function", "EXECUTE",
     "SELECT proname, p.oid::regprocedure::text, proowner, proacl, acldefault('f', proowner) FROM pg_proc p "
     "JOIN pg_namespace n ON n.oid = pronamespace WHERE prokind <> 'p' AND nspname = ",
     true},
    {"schema", "USAGE CREATE",
     "SELECT nspname, quote_ident(nspname), nspowner, nspacl, acldefault('n', nspowner) FROM pg_namespace"},
    {"database", "CREATE TEMPORARY CONNECT",
     "SELECT datname, quote_ident(datname), datdba, datacl, acldefault('d', datdba) FROM pg_database"},
    {"tablespace", "CREATE",
     "SELECT spcname, quote_ident(spcname), spcowner, spcacl, acldefault('t', spcowner) FROM pg_tablespace"},
    {"language", "USAGE",
     "SELECT lanname, quote_ident(lanname), lanowner, lanacl, acldefault('l', lanowner) FROM pg_language"},
    {"group"},
};

const ObjectType& type_named(std::string_view name) {
  const auto* const type = std::ranges::find(kTypes, name, &ObjectType::name);
  if (type == std::end(kTypes)) Args::reject("object_type", fmt::format("Invalid object_type: {} provided", name));
  return *type;
}

bool means_every_object(std::string_view name, const ObjectType& type) {
  return type.is_in_schema && ascii_upper(name) == "ALL";
}

struct Securable {
  std::string sql_name, owner;
  bool has_own_acl = false;
  Dict acl;          // By role, each privilege and whether it may be passed on.
  Strings possible;  // What ALL stands for, which depends on the server's version.
};

// All objects of the type are read at once, so that many states need one psql between them.
std::vector<Securable> find_objects(const Server& server, const ObjectType& type, const std::string& schema,
                                    const std::string& name) {
  std::string source = std::string(type.objects) + (type.is_in_schema ? literal(schema) : "");
  const bool is_signature = type.name == "function" && name.ends_with(')');
  if (is_signature) source += fmt::format(" AND p.oid = to_regprocedure({})", literal(identifier(schema) + "." + name));
  std::vector<Securable> found;
  for (const Value& entry : server.catalogue(fmt::format(
           R"(SELECT name, sql_name, pg_get_userbyid(owner) AS owner, acl IS NOT NULL AS has_own_acl,
             (SELECT string_agg(privilege_type, ',') FROM aclexplode(initial) WHERE grantee = owner) AS possible,
             to_json(ARRAY(SELECT json_build_array(CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END,
               privilege_type, is_grantable) FROM aclexplode(nullif(coalesce(acl, initial), '{{}}')))) AS acl
             FROM ({}) AS objects (name, sql_name, owner, acl, initial))",
           source))) {
    const Dict& row = entry.as_dict();
    if (row.at("name") != name && !is_signature && !means_every_object(name, type)) continue;
    Securable object{.sql_name = str(row.at("sql_name")),
                     .owner = str(row.at("owner")),
                     .has_own_acl = row.at("has_own_acl") == "t",
                     .possible = comma_list(row.at("possible"))};
    const Value items = json::load(row.at("acl").as_str());
    for (const Value& item : items.as_list()) {
      const List& fields = item.as_list();
      Value& is_grantable = object.acl.ensure(fields[0], Dict()).as_dict().ensure(fields[1], false);
      is_grantable = is_grantable.truthy() || fields[2].truthy();
    }
    found.push_back(std::move(object));
  }
  return found;
}

// Each with whether it may add others.
Dict members_of(const Server& server, const std::string& group) {
  Dict members;
  for (const Value& entry : server.catalogue(
           "SELECT pg_get_userbyid(roleid) AS role, pg_get_userbyid(member) AS member, bool_or(admin_option) AS admin "
           "FROM pg_auth_members GROUP BY 1, 2 ORDER BY 2")) {
    const Dict& row = entry.as_dict();
    if (row.at("role") == group) members.set(row.at("member"), row.at("admin") == "t");
  }
  return members;
}

Dict privileges_list(Context& context, const Args& args) {
  const Server server(context, args);
  const ObjectType& type = type_named(ascii_lower(args.text("object_type")));
  if (type.name == "group") return members_of(server, args.text("name"));
  Dict roles;
  for (const Securable& object : find_objects(server, type, args.text("prepend"), args.text("name"))) {
    if (object.has_own_acl) roles.update(object.acl);
  }
  return roles;
}

bool has_privileges(Context& context, const Args& args) {
  return Grant(args).is_whole({context, args}, args.flag("grant_option"));
}

bool privileges_grant(Context& context, const Args& args) {
  return !has_privileges(context, args) && Grant(args).give({context, args}, args.flag("grant_option"));
}

bool privileges_revoke(Context& context, const Args& args) {
  const Server server(context, args);
  const Grant grant(args);
  return grant.is_held_at_all(server) && grant.revoke(server);
}

constexpr Param kPlace[] = {kPrepend, kDatabase, kUser, kHost, kPort, kPassword, kRunas};

constexpr FunctionDef kFunctions[] = {
    {"postgres.privileges_list",
     "By role, the privileges on an object and whether each may be passed on.",
     {{"name", "The object."}, kObjectType},
     or_empty<privileges_list>,
     kPlace,
     without_psql},
    {"postgres.has_privileges",
     "Whether a role owns an object or has been granted all of these privileges.",
     {kGrantee, kObjectName, kObjectType, kPrivileges, kGrantOption},
     or_false<has_privileges>,
     kPlace,
     without_psql},
    {"postgres.privileges_grant",
     "Grant privileges. Returns False if the role has them.",
     {kGrantee, kObjectName, kObjectType, kPrivileges, kGrantOption},
     or_false<privileges_grant>,
     kPlace,
     without_psql},
    {"postgres.privileges_revoke",
     "Revoke privileges. Returns False if the role has none of them.",
     {kGrantee, kObjectName, kObjectType, kPrivileges},
     or_false<privileges_revoke>,
     kPlace,
     without_psql},
};

}  // namespace

Grant::Grant(const Args& args)
    : role_(args.text("name")),
      object_(args.text("object_name")),
      type_(ascii_lower(args.text("object_type"))),
      schema_(args.optional_text("prepend").value_or("public")) {
  if (ascii_lower(role_) == "public") role_ = "public";
  const Views known = split_words(type_named(type_).privileges);
  if (type_ == "group") {
    if (args.flag("privileges"))
      Args::reject("privileges", "The privileges option should not be set for object_type group");
    return;
  }
  const std::string given = join(comma_list(args["privileges"]), ",");
  for (const std::string_view word : split(given, ",")) {
    privileges_.push_back(ascii_upper(trim(word)));
    if (privileges_.back() != "ALL" && std::ranges::count(known, privileges_.back()) == 0) {
      Args::reject("privileges", fmt::format("Invalid privilege(s): {} provided for object {}", given, type_));
    }
  }
  if (std::ranges::count(privileges_, "ALL") > 0) privileges_ = {"ALL"};
}

bool Grant::is_whole(const Server& server, bool with_grant_option) const {
  const auto suffices = [&](const Value* held) { return held && (held->truthy() || !with_grant_option); };
  if (type_ == "group") return suffices(members_of(server, object_).find(role_));
  const ObjectType& type = type_named(type_);
  const std::vector<Securable> objects = find_objects(server, type, schema_, object_);
  if (objects.empty()) {
    return means_every_object(object_, type) && !find_objects(server, type_named("schema"), "", schema_).empty();
  }
  return std::ranges::all_of(objects, [&](const Securable& object) {
    const Value held = object.acl.get(role_, Dict());
    return object.owner == role_ ||
           std::ranges::all_of(privileges_[0] == "ALL" ? object.possible : privileges_,
                               [&](const std::string& privilege) { return suffices(held.as_dict().find(privilege)); });
  });
}

bool Grant::is_held_at_all(const Server& server) const {
  if (type_ == "group") return members_of(server, object_).contains(role_);
  return std::ranges::any_of(find_objects(server, type_named(type_), schema_, object_), [&](const Securable& object) {
    const Value* held = object.acl.find(role_);
    return held && std::ranges::any_of(privileges_, [&](const std::string& privilege) {
             return privilege == "ALL" || held->as_dict().contains(privilege);
           });
  });
}

// What stands between GRANT and TO.
std::string Grant::subject(const Server& server) const {
  if (type_ == "group") return identifier(object_);
  Strings names;
  for (const Securable& object : find_objects(server, type_named(type_), schema_, object_)) {
    names.push_back(object.sql_name);
  }
  if (names.empty()) fail_for("object_name", fmt::format("there is no {} '{}'", type_, object_));
  return fmt::format("{} ON {} {}", join(privileges_, ", "), type_, join(names, ", "));
}

// Without the right to grant, the server only warns. So these two look at what came of it.
bool Grant::give(const Server& server, bool with_grant_option) const {
  const std::string_view option = !with_grant_option ? ""
                                  : type_ == "group" ? " WITH ADMIN OPTION"
                                                     : " WITH GRANT OPTION";
  server.execute({fmt::format("GRANT {} TO {}{}", subject(server), identifier(role_), option)});
  return is_whole(server, with_grant_option);
}

bool Grant::revoke(const Server& server) const {
  server.execute({fmt::format("REVOKE {} FROM {}", subject(server), identifier(role_))});
  return !is_held_at_all(server);
}

void add_privilege_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::postgres
