#include "states/user_forecast.h"

#include <algorithm>

#include "base/secrets.h"
#include "host/forecast.h"
#include "modules/arguments.h"
#include "modules/words.h"

namespace brine {
namespace {

constexpr std::string_view kSettings[] = {"uid",      "gid",      "groups",     "optional_groups", "home",
                                          "shell",    "fullname", "roomnumber", "workphone",       "homephone",
                                          "other",    "date",     "mindays",    "maxdays",         "inactdays",
                                          "warndays", "expire",   "password",   "password_lock",   "empty_password"};

bool asks_for(const Args& args, std::string_view parameter) {
  return parameter == "empty_password" ? args.flag(parameter) : !args[parameter].is_none();
}

Strings sorted_groups(const Value& groups) {
  Strings names = comma_list(groups);
  std::ranges::sort(names);
  return names;
}

}  // namespace

ForeseenUser::ForeseenUser(const Args& args)
    : args_(args), record_(host::foreseen(host::Subject::User, args.text("name"))) {}

bool ForeseenUser::is_settled(std::string_view parameter) const {
  if (!asks_for(args_, parameter)) return exists();
  if (earlier(parameter).is_none()) return false;
  if (!parameter.ends_with("groups")) return str(earlier(parameter)) == str(args_[parameter]);
  const Strings had = sorted_groups(earlier(parameter)), wanted = sorted_groups(args_[parameter]);
  return args_.flag("remove_groups") ? had == wanted : std::ranges::includes(had, wanted);
}

Dict ForeseenUser::still_to_do(Dict differences) const {
  if (!exists()) return differences;
  if (earlier("createhome").truthy()) differences.erase("homeDoesNotExist");
  for (const std::string_view parameter : kSettings) {
    if (!asks_for(args_, parameter)) continue;
    const bool is_password = parameter == "password";
    const std::string_view key = is_password ? "passwd" : parameter;
    if (is_settled(parameter)) {
      differences.erase(key);
    } else if (earlier("is_new").truthy() || !earlier(parameter).is_none()) {
      differences.set(key, is_password ? Value(kMask) : args_[parameter]);
    }
  }
  if (has_its_groups()) differences.erase("groups");
  return differences;
}

void ForeseenUser::foresee(bool is_new) const {
  if (!host::Forecast::active()) return;
  Dict record = exists() ? record_->as_dict() : Dict{{"is_new", is_new}};
  for (const std::string_view parameter : kSettings) {
    if (asks_for(args_, parameter)) record.set(parameter, args_[parameter]);
  }
  if (!args_.flag("remove_groups") && args_.flag("groups"))
    record.set("groups", Value::list_of(comma_list(earlier("groups")) + comma_list(args_["groups"])));
  if (args_.flag("createhome")) record.set("createhome", true);
  host::foresee(host::Subject::User, args_.text("name"), std::move(record));
}

}  // namespace brine
