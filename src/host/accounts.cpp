#include "host/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <shadow.h>

#include <cerrno>
#include <mutex>

namespace brine::host {
namespace {

std::string text(const char* field) { return field ? field : ""; }

User convert(const passwd& entry) {
  return {text(entry.pw_name),  text(entry.pw_passwd), text(entry.pw_gecos), text(entry.pw_dir),
          text(entry.pw_shell), entry.pw_uid,          entry.pw_gid};
}

Group convert(const group& entry) {
  Group converted{text(entry.gr_name), text(entry.gr_passwd), entry.gr_gid};
  for (char** member = entry.gr_mem; member && *member; ++member) converted.members.emplace_back(*member);
  return converted;
}

Shadow convert(const spwd& entry) {
  return {text(entry.sp_namp), text(entry.sp_pwdp), entry.sp_lstchg, entry.sp_min,
          entry.sp_max,        entry.sp_warn,       entry.sp_inact,  entry.sp_expire};
}

// Calls one of the getpwnam_r family, with a buffer that grows until the entry fits.
template <typename Key, typename Entry>
auto look_up(int (*find)(Key, Entry*, char*, size_t, Entry**), Key key) -> std::optional<decltype(convert(Entry()))> {
  std::vector<char> buffer(1024);
  Entry entry{};
  Entry* found = nullptr;
  while (find(key, &entry, buffer.data(), buffer.size(), &found) == ERANGE) buffer.resize(buffer.size() * 4);
  if (!found) return std::nullopt;
  return convert(entry);
}

template <typename Entry>
auto enumerate(void (*open)(), Entry* (*next)(), void (*close)()) {
  static std::mutex mutex;  // The C library keeps one cursor for the whole process.
  const std::lock_guard lock(mutex);
  std::vector<decltype(convert(Entry()))> all;
  open();
  while (const Entry* entry = next()) all.push_back(convert(*entry));
  close();
  return all;
}

}  // namespace

std::optional<User> user_named(const std::string& name) { return look_up(getpwnam_r, name.c_str()); }
std::optional<User> user_with_id(uid_t uid) { return look_up(getpwuid_r, uid); }
std::optional<Group> group_named(const std::string& name) { return look_up(getgrnam_r, name.c_str()); }
std::optional<Group> group_with_id(gid_t gid) { return look_up(getgrgid_r, gid); }
std::optional<Shadow> shadow_of(const std::string& name) { return look_up(getspnam_r, name.c_str()); }

std::vector<User> all_users() { return enumerate(setpwent, getpwent, endpwent); }
std::vector<Group> all_groups() { return enumerate(setgrent, getgrent, endgrent); }

std::vector<gid_t> group_ids_of(const User& user) {
  int count = 32;
  std::vector<gid_t> ids(count);
  while (getgrouplist(user.name.c_str(), user.gid, ids.data(), &count) < 0) ids.resize(count);
  ids.resize(count);
  return ids;
}

}  // namespace brine::host
