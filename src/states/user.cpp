// The user states.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "func/registry.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/forecast.h"
#include "host/password.h"
#include "modules/arguments.h"
#include "states/user_forecast.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr std::string_view kRedacted = "XXX-REDACTED-XXX";
constexpr const char* kGecosFields[] = {"fullname", "roomnumber", "workphone", "homephone", "other"};

struct AgeField {
  std::string_view parameter, shadow_key;
};
constexpr AgeField kAgeFields[] = {{"date", "lstchg"},     {"mindays", "min"},   {"maxdays", "max"},
                                   {"inactdays", "inact"}, {"warndays", "warn"}, {"expire", "expire"}};

Dict user_info(Context& context, const Args& args) {
  return context.call("user.info", {args.text("name")}, args.flag("local") ? Dict{{"root", "/"}} : Dict()).as_dict();
}

// Of a group given by name or by id.
std::optional<int64_t> group_id(const std::string& group) {
  if (is_digits(group)) return parse_int(group);
  const std::optional<host::Group> found = host::group_named(group);
  return found ? std::optional<int64_t>(found->gid) : std::nullopt;
}

std::set<int64_t> group_ids(const Strings& groups) {
  std::set<int64_t> ids;
  for (const std::string& group : groups) {
    if (const std::optional<int64_t> id = group_id(group)) ids.insert(*id);
  }
  return ids;
}

// Days since 1970 for YYYY-MM-DD, else the number itself.
int64_t days_in(const Args& args, std::string_view parameter) {
  std::tm date{};
  const std::string text = args.text(parameter);
  const char* end = strptime(text.c_str(), "%Y-%m-%d", &date);
  return end && !*end ? timegm(&date) / 86400 : args.integer(parameter);
}

// Compares one user with what user.present asks for, and brings it into line.
class Account {
 public:
  Account(Context& context, const Args& args) : context_(context), args_(args), name_(args.text("name")) {
    for (const char* parameter : {"groups", "optional_groups"}) {
      for (const std::string& group : comma_list(args[parameter])) {
        if (host::group_named(group)) {
          groups_.push_back(group);
        } else if (parameter == std::string_view("groups")) {
          missing_groups_.push_back(group);
        }
      }
    }
  }

  const Strings& missing_groups() const { return missing_groups_; }

  // The new value of each attribute that differs.
  Dict differences(const Dict& user) const {
    Dict changes;
    if (is_set("uid") && user.get("uid") != Value(args_.integer("uid"))) changes.set("uid", args_["uid"]);
    const Value primary = primary_group();
    if (!primary.is_none() && user.get("gid") != Value(group_id(str(primary)))) changes.set("gid", primary);
    if (const std::optional<Strings> groups = groups_to_set(user, primary))
      changes.set("groups", Value::list_of(*groups));
    const Value home = args_.flag("home") ? args_["home"] : user.get("home");
    if (home != user.get("home")) changes.set("home", home);
    if (args_.flag("createhome") && !host::is_directory(str(home))) changes.set("homeDoesNotExist", home);
    if (args_.flag("shell") && args_["shell"] != user.get("shell")) changes.set("shell", args_["shell"]);
    changes.update(shadow_differences());
    for (const char* field : kGecosFields) {
      if (!args_[field].is_none() && user.get(field) != args_.text(field)) changes.set(field, args_.text(field));
    }
    return changes;
  }

  Outcome create() const {
    Dict keywords = {{"name", name_}, {"groups", groups_.empty() ? Value() : Value::list_of(groups_)}};
    for (const char* parameter :
         {"uid", "gid", "home", "shell", "unique", "system", "createhome", "nologinit", "local", "usergroup"}) {
      keywords.set(parameter, args_[parameter]);
    }
    for (const char* field : kGecosFields) keywords.set(field, args_.optional_text(field));
    if (!context_.call("user.add", {}, keywords).is_true()) return failed("Failed to create new user {}", name_);

    Dict changes = user_info(context_, args_);
    if (!args_.flag("createhome")) changes.set("home", "");
    apply_to_shadow(shadow_differences(true));
    if (args_.flag("password") || args_.flag("empty_password"))
      changes.set("password", args_.flag("empty_password") ? "" : kRedacted);
    for (const AgeField& field : kAgeFields) {
      if (args_.flag(field.parameter) || (field.parameter == "date" && is_set("date")))
        changes.set(field.parameter, args_[field.parameter]);
    }
    if (const Dict left = shadow_differences(); !left.empty()) {
      return failed("User {} created but failed to set {}", name_, join(to_strings(left.keys()), ", "))
          .with_changes(changes);
    }
    return ok("New user {} created", name_).with_changes(changes);
  }

  Outcome update(const Dict& user, const Dict& wanted) const {
    Dict before = shadow();
    apply_to_shadow(wanted);
    apply_to_passwd(wanted);
    const Dict now = user_info(context_, args_);
    Dict changes;
    for (const auto& [key, value] : now) {
      if (value != user.get(key)) changes.set(key, value);
    }
    for (const auto& [key, value] : shadow()) {
      if (value != before.get(key)) changes.set(key, key == "passwd" ? kRedacted : value);
    }
    if (const Dict left = differences(now); !left.empty()) {
      return failed("These values could not be changed: {}", Value(left)).with_changes(changes);
    }
    return changes.empty() ? up_to_date() : ok("Updated user {}", name_).with_changes(changes);
  }

  Outcome up_to_date() const { return ok("User {} is present and up to date", name_); }

 private:
  bool is_set(std::string_view parameter) const { return !args_[parameter].is_none() && args_[parameter] != ""; }
  Dict shadow() const { return context_.call("shadow.info", {name_}).as_dict(); }

  Value primary_group() const {
    if (is_set("gid")) return args_["gid"];
    return args_.flag("usergroup") && host::group_named(name_) ? Value(name_) : Value();
  }

  // The primary group, old or new, is no membership, and neither is the user's own group unless it is asked for.
  std::optional<Strings> groups_to_set(const Dict& user, const Value& primary) const {
    if (args_["groups"].is_none() && groups_.empty()) return std::nullopt;
    const Strings current = to_strings(user.get("groups"));
    std::set<std::string> names(groups_.begin(), groups_.end());
    if (!args_.flag("remove_groups")) names.insert(current.begin(), current.end());
    const std::optional<int64_t> primary_id = primary.is_none() ? user.get("gid").as_int() : group_id(str(primary));
    std::erase_if(names, [&](const std::string& name) { return group_id(name) == primary_id; });
    const Strings wanted(names.begin(), names.end());

    const std::set<int64_t> wanted_ids = group_ids(wanted);
    std::set<int64_t> current_ids = group_ids(current);
    current_ids.erase(user.get("gid").as_int());
    if (primary_id) current_ids.erase(*primary_id);
    if (const std::optional<int64_t> own = group_id(name_); own && !wanted_ids.contains(*own)) current_ids.erase(*own);
    return wanted_ids == current_ids ? std::nullopt : std::optional(wanted);
  }

  bool needs_password(std::string hash, bool is_new) const {
    if (!args_.flag("password") || args_.flag("empty_password")) return false;
    if (!args_.flag("enforce_password") && !is_new) return hash == "!" && args_["password"] != "!";
    const std::string password = text_as_written(context_, args_, "password");
    if (args_.flag("password_lock") && hash != password && hash.starts_with('!')) hash.erase(0, 1);
    return args_.flag("hash_password") ? !host::password_matches(password, hash) : hash != password;
  }

  Dict shadow_differences(bool is_new = false) const {
    const bool sets_age = std::any_of(std::begin(kAgeFields), std::end(kAgeFields),
                                      [&](const AgeField& field) { return is_set(field.parameter); });
    if (!sets_age && !args_.flag("password") && !args_.flag("empty_password") && !is_set("password_lock")) return {};
    const Dict entry = shadow();
    const std::string hash = str(entry.get("passwd"));
    Dict changes;
    if (needs_password(hash, is_new)) changes.set("passwd", kRedacted);
    if (args_.flag("empty_password") && !hash.empty() && !(hash == "!" && args_.flag("password_lock")))
      changes.set("empty_password", true);
    const bool replaces_hash = !changes.empty();
    for (const AgeField& field : kAgeFields) {
      if (!is_set(field.parameter) || (field.parameter == "expire" && !args_.flag("expire"))) continue;
      const bool is_disturbed = field.parameter == "date" && replaces_hash;
      if (is_disturbed || entry.get(field.shadow_key) != Value(days_in(args_, field.parameter)))
        changes.set(field.parameter, args_[field.parameter]);
    }
    if (is_set("password_lock") && args_.flag("password_lock") != (hash.starts_with('!') && !replaces_hash)) {
      changes.set("password_lock", args_["password_lock"]);
    }
    return changes;
  }

  void apply_to_shadow(const Dict& wanted) const {
    if (wanted.contains("passwd")) {
      const Value password = text_as_written(context_, args_, "password");
      context_.call("shadow.set_password",
                    {name_, args_.flag("hash_password") ? context_.call("shadow.gen_password", {password}) : password});
    }
    if (wanted.contains("empty_password")) context_.call("shadow.del_password", {name_});
    if (wanted.contains("password_lock"))
      context_.call(args_.flag("password_lock") ? "shadow.lock_password" : "shadow.unlock_password", {name_});
    for (const AgeField& field : kAgeFields) {
      if (wanted.contains(field.parameter))
        context_.call(fmt::format("shadow.set_{}", field.parameter), {name_, days_in(args_, field.parameter)});
    }
  }

  void apply_to_passwd(const Dict& wanted) const {
    if (wanted.contains("home")) context_.call("user.chhome", {name_, wanted.get("home"), args_["persist_home"]});
    for (const auto& [key, value] : wanted) {
      const bool is_plain = key == "uid" || key == "gid" || key == "shell" || std::ranges::contains(kGecosFields, key);
      if (is_plain) context_.call(fmt::format("user.ch{}", key), {name_, value});
    }
    if (wanted.contains("groups"))
      context_.call("user.chgroups", {name_, wanted.get("groups"), !args_.flag("remove_groups")});
    if (wanted.contains("homeDoesNotExist")) make_home(str(wanted.get("homeDoesNotExist")));
  }

  void make_home(const std::string& home) const {
    if (host::is_directory(home)) return;
    const Dict user = user_info(context_, args_);
    host::make_directories(home, 0755);
    const host::Descriptor folder = host::open_file(home, O_DIRECTORY | O_NOFOLLOW);
    if (fchmod(folder.get(), 0755) != 0 ||
        fchown(folder.get(), user.get("uid").as_int(), user.get("gid").as_int()) != 0)
      fail_errno(home);
  }

  Context& context_;
  const Args& args_;
  std::string name_;
  Strings groups_;  // Those that exist, of `groups` and `optional_groups`.
  Strings missing_groups_;
};

std::optional<Outcome> refuse_id_change(const Args& args, const Dict& user, const Dict& wanted) {
  std::string reasons;
  const char* at_fault = nullptr;
  for (const char* id : {"uid", "gid"}) {
    if (!wanted.contains(id) || !user.contains(id) || args.flag(fmt::format("allow_{}_change", id))) continue;
    reasons += fmt::format(
        "\n- Changing {0} ({1} -> {2}) not permitted, set allow_{0}_change to True to force this change. "
        "Note that this will not change file ownership.",
        id, user.get(id), wanted.get(id));
    at_fault = id;
  }
  if (!at_fault) return std::nullopt;
  return failed("Encountered error checking for needed changes. Additional info follows:\n{}", reasons).blame(at_fault);
}

Plan plan_present(Context& context, const Args& args) {
  for (const char* field : {"fullname", "roomnumber", "workphone", "homephone"}) {
    if (contains(args.optional_text(field).value_or(""), ","))
      return failed("Unsupported char ',' in {}", args[field]).blame(field);
  }
  const Account account(context, args);
  const ForeseenUser earlier(args);
  const Dict user = earlier.is_deleted() ? Dict() : user_info(context, args);
  const bool exists = !user.empty() || earlier.exists();
  const Dict wanted = earlier.still_to_do(user.empty() ? Dict() : account.differences(user));
  if (std::optional<Outcome> refusal = refuse_id_change(args, user, wanted)) return std::move(*refusal);
  // In a dry run, an earlier state may be the one that would create these.
  const std::string pending = earlier.has_its_groups() ? "" : join(account.missing_groups(), ",");
  if (exists && wanted.empty() && pending.empty()) return account.up_to_date();
  earlier.foresee(/*is_new=*/!exists);

  std::string comment = "The following user attributes are set to be changed:\n";
  for (const auto& [key, value] : wanted) comment += fmt::format("{}: {}\n", key, value);
  if (!pending.empty()) comment += fmt::format("groups (pending creation): {}\n", pending);
  if (!exists) {
    comment = fmt::format("User {} set to be added{}", args["name"],
                          pending.empty() ? "" : " (pending groups: " + pending + ")");
  }
  return {would("{}", comment), [account, user, wanted, pending] {
            if (!pending.empty()) return failed("The following group(s) are not present: {}", pending).blame("groups");
            return user.empty() ? account.create() : account.update(user, wanted);
          }};
}

Plan plan_absent(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Value* foreseen = host::foreseen(host::Subject::User, name);
  const Dict user = user_info(context, args);
  if (foreseen ? foreseen->is_none() : user.empty()) return ok("User {} is not present", name);
  host::foresee(host::Subject::User, name, {});
  return {
      would("User {} set for removal", name), [&context, &args, name, user]() -> Outcome {
        if (!context.call("user.delete", {name, args["purge"], args["force"]}, {{"local", args["local"]}}).truthy()) {
          return failed("Failed to remove user {}", name);
        }
        Dict changes;
        for (const std::string& group : to_strings(user.get("groups"))) {
          if (!host::group_named(group)) changes.set(group + " group", "removed");
        }
        return ok("Removed user {}", name).with_changes(changes).with_change(name, "removed");
      }};
}

constexpr Param kName{"name", "The user."};
constexpr Param kLocal{"local=False", "Consider only local accounts, and use libuser's tools."};

constexpr StateDef kStates[] = {
    {"user.present",
     "Create a user, or bring one into line.",
     {kName,
      {"uid=None", "Its id. By default, the next free one."},
      {"gid=None", "The name or id of its primary group."},
      {"usergroup=None", "Whether its primary group has its own name. By default, as login.defs says."},
      {"groups=None", "Its other groups, which must exist."},
      {"optional_groups=None", "Further groups, where they exist."},
      {"remove_groups=True", "When groups are given, take it out of all others."},
      {"home=None", "Its home folder."},
      {"createhome=True", "Create the home folder if it is missing."},
      {"persist_home=False", "When `home` changes, move the old folder there."},
      {"password=None", "Its password hash."},
      {"hash_password=False", "`password` is the password itself."},
      {"enforce_password=True", "Replace a password that the user has changed."},
      {"empty_password=False", "Let it log in without a password."},
      {"shell=None", "Its login shell."},
      {"unique=True", "Refuse an id that is taken."},
      {"system=False", "Choose an id from the system's range."},
      {"fullname=None", "A GECOS field."},
      {"roomnumber=None", "A GECOS field."},
      {"workphone=None", "A GECOS field."},
      {"homephone=None", "A GECOS field."},
      {"other=None", "The last GECOS field, which may hold commas."},
      {"loginclass=None", "BSD only.", Support::NoEffect},
      {"date=None", "When the password was last changed, in days since 1970 or as YYYY-MM-DD."},
      {"mindays=None", "Days before the password may be changed again."},
      {"maxdays=None", "Days that a password lasts."},
      {"inactdays=None", "Days for which an expired password can still be changed."},
      {"warndays=None", "Days of warning before the password expires."},
      {"expire=None", "When the account expires, in days since 1970 or as YYYY-MM-DD; -1 for never."},
      {"win_homedrive=None", "Windows only.", Support::NoEffect},
      {"win_profile=None", "Windows only.", Support::NoEffect},
      {"win_logonscript=None", "Windows only.", Support::NoEffect},
      {"win_description=None", "Windows only.", Support::NoEffect},
      {"nologinit=False", "Leave it out of lastlog and faillog."},
      {"allow_uid_change=False", "Change the id of an existing user. Files outside its home keep the old one."},
      {"allow_gid_change=False", "Change the primary group of an existing user."},
      {"password_lock=None", "Whether its password is locked."},
      kLocal},
     plan_present},
    {"user.absent",
     "Delete a user.",
     {kName, {"purge=False", "Delete its home and mail too."}, {"force=False", "Even if it is logged in."}, kLocal},
     plan_absent},
};

}  // namespace

void add_user_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
