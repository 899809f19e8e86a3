#include "host/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <shadow.h>

#include <cerrno>
#include <cstdio>
#include <memory>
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
struct Database {
  const char* file;
  Entry* (*next_in_file)(FILE*);
  void (*open)();
  Entry* (*next)();
  void (*close)();
};

template <typename Entry>
auto enumerate(const Database<Entry>& database, const Root& root) {
  static std::mutex mutex;  // The C library keeps one cursor and one buffer for the whole process.
  const std::lock_guard lock(mutex);
  std::vector<decltype(convert(Entry()))> all;
  if (!root) {
    database.open();
    while (const Entry* entry = database.next()) all.push_back(convert(*entry));
    database.close();
    return all;
  }
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen((*root + database.file).c_str(), "re"), std::fclose);
  while (const Entry* entry = file ? database.next_in_file(file.get()) : nullptr) all.push_back(convert(*entry));
  return all;
}

}  // namespace

std::optional<User> user_named(const std::string& name) { return look_up(getpwnam_r, name.c_str()); }
std::optional<User> user_with_id(uid_t uid) { return look_up(getpwuid_r, uid); }
std::optional<Group> group_named(const std::string& name) { return look_up(getgrnam_r, name.c_str()); }
std::optional<Group> group_with_id(gid_t gid) { return look_up(getgrgid_r, gid); }
std::optional<Shadow> shadow_of(const std::string& name) { return look_up(getspnam_r, name.c_str()); }

std::vector<User> all_users(const Root& root) {
  return enumerate<passwd>({"/etc/passwd", fgetpwent, setpwent, getpwent, endpwent}, root);
}

std::vector<Group> all_groups(const Root& root) {
  return enumerate<group>({"/etc/group", fgetgrent, setgrent, getgrent, endgrent}, root);
}

std::vector<Shadow> all_shadows(const Root& root) {
  return enumerate<spwd>({"/etc/shadow", fgetspent, setspent, getspent, endspent}, root);
}

std::vector<gid_t> group_ids_of(const User& user) {
  int count = 32;
  std::vector<gid_t> ids(count);
  while (getgrouplist(user.name.c_str(), user.gid, ids.data(), &count) < 0) ids.resize(count);
  ids.resize(count);
  return ids;
}

}  // namespace brine::host
