// The shadow execution module.
#include "host/password.h"
#include "modules/accounts/common.h"
#include "modules/tool.h"
#include "value/order.h"

namespace brine {
namespace accounts {
namespace {

std::optional<host::Shadow> find_shadow(const Args& args) {
  return find_entry(str(args["name"]), root_of(args), host::shadow_of, host::all_shadows);
}

Value info(Context&, const Args& args) {
  const std::optional<host::Shadow> found = find_shadow(args);
  const host::Shadow entry = found.value_or(host::Shadow());
  Dict fields = {{"name", entry.name},           {"passwd", entry.password}, {"lstchg", entry.last_change},
                 {"min", entry.min_days},        {"max", entry.max_days},    {"warn", entry.warn_days},
                 {"inact", entry.inactive_days}, {"expire", entry.expiry}};
  for (Dict::Entry& field : fields) {
    if (!found) field.value = "";
  }
  return fields;
}

Value list_users(Context&, const Args& args) {
  List names;
  for (const host::Shadow& entry : host::all_shadows(root_of(args).value_or(""))) names.emplace_back(entry.name);
  return sorted(names);
}

// Through a pipe, since anyone can read a command's arguments.
bool store_hash(Context& context, const Args& args, const std::string& hash) {
  const std::string name = args.text("name");
  if ((name + hash).find_first_of(":\n") != std::string::npos) {
    Args::reject("password", "A user name or password hash cannot hold a colon or a line break");
  }
  host::Command command{.argv = {"chpasswd", "--encrypted"}, .input = name + ":" + hash + "\n"};
  if (const host::Root root = root_of(args)) command.argv.insert(command.argv.end(), {"--root", *root});
  return run_tool(context, std::move(command)).status == 0;
}

template <bool kLocked>
Value set_lock(Context& context, const Args& args) {
  const std::optional<host::Shadow> entry = find_shadow(args);
  if (!entry) return false;
  return entry->password.starts_with('!') == kLocked ||
         tool_succeeds(context, command_on(args, {"passwd", kLocked ? "-l" : "-u"}));
}

// The days are the function's second argument.
template <char kOption>
Value set_age(Context& context, const Args& args) {
  return find_shadow(args) && tool_succeeds(context, command_on(args, {"chage", {'-', kOption}, str(args.at(1))}));
}

constexpr Param kName{"name", "The user."};

constexpr FunctionDef kFunctions[] = {
    {"shadow.info",
     "A user's password hash and its ageing. Every field is '' if there is no such user.",
     {kName, kRoot},
     info},
    {"shadow.list_users", "The users in /etc/shadow.", {kRoot}, list_users},
    {"shadow.default_hash",
     "The hash of an account that has never had a password.",
     {},
     [](Context&, const Args&) -> Value { return "!"; }},
    {"shadow.gen_password",
     "Hash a password.",
     {{"password", "The password."},
      {"crypt_salt=None", "The salt. By default, a random one."},
      {"algorithm='sha512'", "sha512, sha256, blowfish, md5, crypt or yescrypt."}},
     [](Context&, const Args& args) -> Value {
       return host::hash_password(args.text("password"), args.text("algorithm"), args.optional_text("crypt_salt"));
     }},
    {"shadow.set_password",
     "Set a user's password hash.",
     {kName, {"password", "The hash."}, {"use_usermod=False", "chpasswd is always used.", Support::NoEffect}, kRoot},
     [](Context& context, const Args& args) -> Value { return store_hash(context, args, args.text("password")); }},
    {"shadow.del_password",
     "Let a user log in without a password.",
     {kName, kRoot},
     [](Context& context, const Args& args) -> Value {
       return tool_succeeds(context, command_on(args, {"passwd", "-d"}));
     }},
    {"shadow.lock_password", "Lock a user's password.", {kName, kRoot}, set_lock<true>},
    {"shadow.unlock_password", "Unlock a user's password.", {kName, kRoot}, set_lock<false>},
    {"shadow.set_date",
     "Set when a password was last changed.",
     {kName, {"date", "Days since 1970, or YYYY-MM-DD."}, kRoot},
     set_age<'d'>},
    {"shadow.set_expire",
     "Set when an account expires.",
     {kName, {"expire", "Days since 1970, YYYY-MM-DD, or -1 for never."}, kRoot},
     set_age<'E'>},
    {"shadow.set_mindays",
     "Set how soon a password may be changed again.",
     {kName, {"mindays", "Days."}, kRoot},
     set_age<'m'>},
    {"shadow.set_maxdays", "Set how long a password lasts.", {kName, {"maxdays", "Days."}, kRoot}, set_age<'M'>},
    {"shadow.set_warndays",
     "Set how early a user is warned that the password will expire.",
     {kName, {"warndays", "Days."}, kRoot},
     set_age<'W'>},
    {"shadow.set_inactdays",
     "Set how long an expired password can still be changed.",
     {kName, {"inactdays", "Days."}, kRoot},
     set_age<'I'>},
};

}  // namespace
}  // namespace accounts

void add_shadow_functions(Registry& registry) { registry.add(accounts::kFunctions); }

}  // namespace brine
