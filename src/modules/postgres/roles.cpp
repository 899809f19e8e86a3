// The postgres module's users and groups, which are both roles, and their passwords.
#include <openssl/evp.h>
#include <utf8proc.h>

#include "base/digest.h"
#include "base/regex.h"
#include "codec/json.h"
#include "modules/arguments.h"
#include "modules/lenient.h"
#include "modules/postgres/postgres.h"

namespace brine::postgres {
namespace {

constexpr int kScramRounds = 4096;

std::optional<Regex::Match> match_scram(std::string_view text) {
  return Regex(R"(SCRAM-SHA-256\$(\d{1,9}):([^$]+)\$.+)").full_match(text);
}

bool is_hash(std::string_view text) { return match_scram(text) || Regex("md5[0-9a-f]{32}").full_match(text); }

std::string md5_hash(std::string_view role, const std::string& password) {
  return "md5" + hex_digest("md5", password + std::string(role));
}

// RFC 4013, as a client does it at login. As there, text that is not UTF-8 is taken as it is.
std::string sasl_prepared(const std::string& password) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto options = utf8proc_option_t(UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_IGNORE);
  const auto size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(password.data()), std::ssize(password), &mapped, options);
  std::string prepared = size < 0 ? password : std::string(reinterpret_cast<char*>(mapped), size);
  std::free(mapped);
  return prepared;
}

// RFC 5802, in the form that pg_authid holds.
std::string scram_hash(const std::string& password, std::string_view salt, int rounds) {
  const std::string prepared = sasl_prepared(password);
  std::string salted(32, '\0');
  PKCS5_PBKDF2_HMAC(prepared.data(), prepared.size(), reinterpret_cast<const unsigned char*>(salt.data()), salt.size(),
                    rounds, EVP_sha256(), salted.size(), reinterpret_cast<unsigned char*>(salted.data()));
  Digest stored_key("sha256");
  stored_key.update(hmac("sha256", salted, "Client Key"));
  return fmt::format("SCRAM-SHA-256${}:{}${}:{}", rounds, base64_encode(salt), base64_encode(stored_key.finish()),
                     base64_encode(hmac("sha256", salted, "Server Key")));
}

enum class Hashing { Md5, Scram, ByServer };

Hashing hashing_for(const Value& encrypted) {
  if (encrypted.is_none() || encrypted.is_true() || encrypted == "md5") return Hashing::Md5;
  if (encrypted == "scram-sha-256") return Hashing::Scram;
  if (encrypted.is_false()) return Hashing::ByServer;
  Args::reject("encrypted", fmt::format("Unknown password algorithm: {}", encrypted));
}

std::string password_clause(std::string_view role, const Value& password, const Value& encrypted) {
  if (password.is_false() || password == "") return "PASSWORD NULL";
  std::string text = str(password);
  const Hashing hashing = hashing_for(encrypted);
  if (!is_hash(text) && hashing != Hashing::ByServer) {
    text = hashing == Hashing::Md5 ? md5_hash(role, text) : scram_hash(text, random_bytes(16), kScramRounds);
  }
  return "PASSWORD " + literal(text);
}

Dict roles_on(const Server& server, bool with_passwords) {
  Dict roles = server.catalogue_by(
      "name", fmt::format(R"(SELECT rolname AS name, rolsuper AS superuser, rolinherit AS "inherits privileges",
        rolcreaterole AS "can create roles", rolcreatedb AS "can create databases",
        NULL AS "can update system catalogs", rolcanlogin AS "can login", rolreplication AS replication,
        rolconnlimit AS connections, rolvaliduntil::timestamp(0) AS "expiry time", rolconfig AS "defaults variables",
        {} to_json(ARRAY(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid)) AS groups
        FROM pg_roles r)",
                          with_passwords ? "(SELECT rolpassword FROM pg_authid WHERE oid = r.oid) AS password," : ""));
  for (const auto& [name, entry] : roles) {
    Dict& role = entry.as_dict();
    for (const RoleFlag& flag : kRoleFlags) role.set(flag.key, role.at(flag.key) == "t");
    role.set("can update system catalogs", nullptr);
    role.set("connections", parse_int(role.at("connections").as_str()));
    role.set("groups", json::load(role.at("groups").as_str()));
    if (role.at("expiry time") == "" || role.at("expiry time") == "infinity") role.set("expiry time", nullptr);
  }
  return roles;
}

Dict user_list(Context& context, const Args& args) { return roles_on({context, args}, args.flag("return_password")); }

Value role_get(Context& context, const Args& args) { return user_list(context, args).get(args.text("name")); }

bool user_exists(Context& context, const Args& args) {
  return roles_on({context, args}, false).contains(args.text("name"));
}

// `role` is as it is now. A flag that already holds is left out, as only a superuser may even mention some.
Strings definition(std::string_view verb, const std::string& name, const Dict& wanted, const Dict& role) {
  Strings words = {std::string(verb), "ROLE", identifier(name)};
  for (const RoleFlag& flag : kRoleFlags) {
    const Value value = wanted.get(flag.parameter);
    if (value.is_none() || role.get(flag.key) == Value(value.truthy())) continue;
    words.push_back(fmt::format("{}{}", value.truthy() ? "" : "NO", flag.keyword));
  }
  if (const Value limit = wanted.get("connlimit"); !limit.is_none()) {
    if (!parse_int(str(limit))) Args::reject("connlimit", "'connlimit' must be an integer");
    words.push_back("CONNECTION LIMIT " + str(limit));
  }
  if (const Value password = wanted.get("rolepassword"); !password.is_none()) {
    words.push_back(password_clause(name, password, wanted.get("encrypted")));
  }
  if (wanted.get("valid_until").truthy()) words.push_back("VALID UNTIL " + literal(wanted.at("valid_until")));
  Strings statements = {"BEGIN", join(words, " ")};
  for (const std::string& group : comma_list(wanted.get("groups"))) {
    if (!group.empty()) statements.push_back(fmt::format("GRANT {} TO {}", identifier(group), identifier(name)));
  }
  statements.emplace_back("COMMIT");
  return statements;
}

// The role's name is the first parameter, whether that is `username` or `groupname`.
template <bool kLogsIn>
bool create(Context& context, const Args& args) {
  const Server server(context, args);
  const std::string name = str(args.at(0));
  Dict wanted = args.keywords();
  if (args["login"].is_none()) wanted.set("login", kLogsIn);
  return !roles_on(server, false).contains(name) && server.execute(definition("CREATE", name, wanted, {}));
}

bool update(Context& context, const Args& args) {
  const Server server(context, args);
  const std::string name = str(args.at(0));
  const Value role = roles_on(server, false).get(name);
  return role.truthy() && server.execute(definition("ALTER", name, args.keywords(), role.as_dict()));
}

bool drop(Context& context, const Args& args) {
  const Server server(context, args);
  return roles_on(server, false).contains(str(args.at(0))) && server.execute({"DROP ROLE " + identifier(args.at(0))});
}

constexpr Param kName{"name", "The role."};
constexpr Param kUsername{"username", "The role."};
constexpr Param kGroupname{"groupname", "The role."};
constexpr Param kConnlimit{"connlimit=None", "How many connections it may have at once."};
constexpr Param kRolePassword{"rolepassword=None", "Its password or a hash of it, or False for none."};
constexpr Param kListing[] = {
    kUser, kHost, kPort, kDatabase, kPassword, kRunas, {"return_password=False", "Add the hash of the password."}};

constexpr FunctionDef kFunctions[] = {
    {"postgres.user_list", "Every role with its attributes.", {}, or_false<user_list>, kListing, without_psql},
    {"postgres.role_get", "A role's attributes, or None.", {kName}, or_empty<role_get>, kListing, without_psql},
    {"postgres.user_exists",
     "Whether there is such a role.",
     {kName},
     or_false<user_exists>,
     kConnection,
     without_psql},
    {"postgres.user_create",
     "Create a role that may log in.",
     {kUsername, kUser, kHost, kPort, kDatabase, kPassword, kCreatedb, kCreateroles, kInherit, kLogin, kConnlimit,
      kEncrypted, kSuperuser, kReplication, kRolePassword, kValidUntil, kGroups},
     or_false<create<true>>,
     kConnection,
     without_psql},
    {"postgres.user_update",
     "Change a role.",
     {kUsername, kUser, kHost, kPort, kDatabase, kPassword, kCreatedb, kCreateroles, kEncrypted, kSuperuser, kInherit,
      kLogin, kConnlimit, kReplication, kRolePassword, kValidUntil, kGroups},
     or_false<update>,
     kConnection,
     without_psql},
    {"postgres.user_remove", "Drop a role.", {kUsername}, or_false<drop>, kConnection, without_psql},
    {"postgres.group_create",
     "Create a role that may not log in.",
     {kGroupname, kUser, kHost, kPort, kDatabase, kPassword, kCreatedb, kCreateroles, kEncrypted, kLogin, kInherit,
      kSuperuser, kReplication, kRolePassword, kGroups},
     or_false<create<false>>,
     kConnection,
     without_psql},
    {"postgres.group_update",
     "Change a role.",
     {kGroupname, kUser, kHost, kPort, kDatabase, kPassword, kCreatedb, kCreateroles, kEncrypted, kInherit, kLogin,
      kSuperuser, kReplication, kRolePassword, kGroups},
     or_false<update>,
     kConnection,
     without_psql},
    {"postgres.group_remove", "Drop a role.", {kGroupname}, or_false<drop>, kConnection, without_psql},
};

}  // namespace

bool is_password(std::string_view role, const Value& password, const Value& encrypted, std::string_view stored) {
  const Hashing hashing = hashing_for(encrypted);
  if (password.is_false() || password == "") return stored.empty();
  const std::string text = str(password);
  if (is_hash(text)) return text == stored;
  const std::optional<Regex::Match> scram = match_scram(stored);
  if (!scram) return hashing != Hashing::Scram && stored == md5_hash(role, text);
  // A password that is right is not hashed again with MD5 merely because that is the default.
  return (hashing != Hashing::Md5 || encrypted.is_none()) &&
         stored == scram_hash(text, base64_decode(scram->group(2)).value_or(""), *parse_int(scram->group(1)));
}

void add_role_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::postgres
