#include "states/file/common.h"

#include "base/log.h"
#include "host/accounts.h"
#include "host/path.h"

namespace brine::file {

std::string name_of(const Args& args, std::string_view function) {
  if (!args.flag("name")) refuse("name", "Must provide name to {}", function);
  return path_argument(args, "name");
}

std::string absolute_name_of(const Args& args, std::string_view function) {
  std::string name = name_of(args, function);
  if (!path::is_absolute(name)) refuse("name", "Specified file {} is not an absolute path", name);
  return name;
}

Value wanted_user(const Args& args) {
  if (args.flag("user") || args["owner"].is_none()) return args["user"];
  log::warning(R"(Use of argument owner found, "owner" is invalid, please use "user")");
  return args["owner"];
}

Metadata wanted_metadata(const Context& context, const Args& args, std::optional<mode_t> mode) {
  return {context, wanted_user(args), args["group"], mode};
}

Metadata with_default_owner(const Context& context, Value user, Value group, std::optional<mode_t> mode) {
  if (user.is_none()) user = context.option("user");
  if (group.is_none()) {
    const std::optional<uid_t> uid = find_uid(context, user);
    const std::optional<host::User> account = uid ? host::user_with_id(*uid) : std::nullopt;
    group = group_name(account ? account->gid : 0);
  }
  return {context, user, group, mode};
}

Plan amended(Plan plan, const std::function<void(Outcome&)>& adjust) {
  const auto adjusted = [adjust](Outcome outcome) {
    adjust(outcome);
    return outcome;
  };
  if (plan.is_settled()) return Plan::settled(adjusted(plan.preview()), adjusted(plan.apply()));
  const auto inner = std::make_shared<Plan>(std::move(plan));
  return {[=] { return adjusted(inner->preview()); }, [=] { return adjusted(inner->apply()); }};
}

Plan with_warning(Plan plan, std::string warning) {
  return amended(std::move(plan), [warning = std::move(warning)](Outcome& outcome) {
    outcome.extra.ensure("warnings", List()).as_list().emplace_back(warning);
  });
}

}  // namespace brine::file
