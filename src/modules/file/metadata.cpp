#include "modules/file/metadata.h"

#include <fcntl.h>

#include <cerrno>

#include "host/accounts.h"
#include "host/observer.h"
#include "host/path.h"
#include "host/place.h"
#include "modules/answers.h"
#include "modules/file/arguments.h"

namespace brine::file {
namespace {

// Asking the name service costs more than checking a whole file. Only names that exist are remembered.
struct KnownAccounts {
  Dict uids, gids;
};

template <typename Account>
std::optional<id_t> find_id(Dict& known, const Value& name, std::optional<Account> (*look_up)(const std::string&),
                            id_t Account::* field) {
  if (name.is_int())
    return name.as_int() >= 0 && name.as_int() < UINT32_MAX ? std::optional<id_t>(name.as_int()) : std::nullopt;
  if (!name.is_str()) return std::nullopt;
  if (const Value* id = known.find(name)) return id->as_int();
  const std::optional<Account> account = look_up(std::string(name.as_str()));
  if (!account) return std::nullopt;
  known.set(name, *account.*field);
  return *account.*field;
}

Value account_or_none(const Value& account) { return account.truthy() || account.is_int() ? account : Value(); }

}  // namespace

std::optional<mode_t> parse_mode(const Value& mode, std::string_view parameter) {
  if (mode.is_none() || mode.is_false() || mode == "") return std::nullopt;
  const std::string text = replace_all(trim(str(mode), "\"'"), "0o", "0");
  const std::optional<int64_t> bits = is_digits(text) ? parse_int(text, 8) : std::nullopt;
  if (!bits || *bits > ALLPERMS)
    refuse(parameter, "'{}' must be octal digits such as 0644, not {}", parameter, repr(mode));
  return *bits;
}

std::string mode_text(mode_t mode) { return fmt::format("{:04o}", mode & ALLPERMS); }

std::optional<mode_t> folder_mode_for(std::optional<mode_t> file_mode) {
  if (!file_mode) return std::nullopt;
  mode_t mode = *file_mode & ACCESSPERMS;
  for (const int shift : {0, 3, 6}) {
    if ((mode >> shift) & 7) mode |= 1U << shift;
  }
  return mode;
}

std::optional<uid_t> find_uid(const Context& context, const Value& user) {
  return find_id(until_a_change<KnownAccounts>(context).uids, user, host::user_named, &host::User::uid);
}

std::optional<gid_t> find_gid(const Context& context, const Value& group) {
  return find_id(until_a_change<KnownAccounts>(context).gids, group, host::group_named, &host::Group::gid);
}

Value user_name(uid_t uid) {
  const auto user = host::user_with_id(uid);
  return user ? Value(user->name) : Value(uid);
}

Value group_name(gid_t gid) {
  const auto group = host::group_with_id(gid);
  return group ? Value(group->name) : Value(gid);
}

Metadata::Metadata(const Context& context, const Value& wanted_user, const Value& wanted_group,
                   std::optional<mode_t> wanted_mode)
    : user(account_or_none(wanted_user)),
      group(account_or_none(wanted_group)),
      permissions{find_uid(context, user), find_gid(context, group), wanted_mode} {}

Metadata Metadata::with_mode(std::optional<mode_t> other) const {
  Metadata copy = *this;
  copy.permissions.mode = other;
  return copy;
}

void Metadata::require_accounts() const {
  const bool no_user = !user.is_none() && !permissions.uid;
  const bool no_group = !group.is_none() && !permissions.gid;
  if (!no_user && !no_group) return;
  refuse(no_user ? "user" : "group", "{}{}", no_user ? fmt::format("User {} is not available ", user) : "",
         no_group ? fmt::format("Group {} is not available", group) : "");
}

Drift Metadata::drift_of(const struct stat& info) const {
  return {.user = !user.is_none() && permissions.uid != info.st_uid,
          .group = !group.is_none() && permissions.gid != info.st_gid,
          .mode = permissions.mode && !S_ISLNK(info.st_mode) && permissions.mode != (info.st_mode & ALLPERMS)};
}

void Metadata::report(Drift drift, Dict& changes) const {
  if (drift.user) changes.set("user", user);
  if (drift.group) changes.set("group", group);
  if (drift.mode) changes.set("mode", mode_text(*permissions.mode));
}

void Metadata::enforce(const std::string& path, const struct stat& info, bool follow_links) const {
  require_accounts();
  const Drift drift = drift_of(info);
  if (!drift.any()) return;
  const bool follow = follow_links && !S_ISLNK(info.st_mode);
  const host::Place place(path, follow ? host::Place::Last::Target : host::Place::Last::Itself);
  (follow ? host::about_to_change_target : host::about_to_change)(path, host::Aspect::Permissions);
  if (drift.user || drift.group) place.set_owner(permissions.uid.value_or(-1), permissions.gid.value_or(-1));
  // A change of owner clears these two bits.
  if (drift.mode || (info.st_mode & (S_ISUID | S_ISGID)))
    place.set_mode(permissions.mode.value_or(info.st_mode & ALLPERMS));
}

void Metadata::make_folders(const std::string& path) const {
  if (path.empty() || host::is_directory(path)) return;
  require_accounts();
  const std::string folder = path::normalize(path);
  if (!host::exists(path::dirname(folder))) make_folders(path::dirname(folder));
  // Never more open than it is meant to be, even for a moment.
  host::make_directories(folder, permissions.mode ? *permissions.mode & S_IRWXU : ACCESSPERMS);
  enforce(folder, require_stat(folder, false));
}

struct stat require_stat(const std::string& path, bool follow_links) {
  auto info = follow_links ? host::stat_of(path) : std::nullopt;
  if (!info) info = host::lstat_of(path);
  if (!info) fail(Fault::Command, "Path not found: {}", path);
  return *info;
}

}  // namespace brine::file
