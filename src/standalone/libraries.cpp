// Name services, character sets and the libraries that Brine loads on first use.
#include <archive.h>
#include <archive_entry.h>
#include <grp.h>
#include <iconv.h>
#include <nss.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/regex.h"
#include "host/files.h"
#include "host/process.h"
#include "standalone/standalone.h"

namespace brine::standalone {
namespace {

// What the machine's own `getent` says, if nsswitch.conf has more than files for that kind of name, such as LDAP.
std::string ask_directory(std::string_view kind, const std::string& database, const std::string& key) {
  static const std::string config = host::try_read_file("/etc/nsswitch.conf").value_or("");
  const std::optional<Regex::Match> line =
      Regex(std::string("^").append(kind) + ":([^#\n]*)", Regex::kMultiline).search(config);
  const auto is_other = [](std::string_view source) { return source != "files"; };
  if (!line || key.starts_with('-') || std::ranges::none_of(split_words(line->group(1)), is_other)) return "";
  const std::optional<std::string> program = host::which("getent");
  return program ? host::run({{*program, database, key}}).out : "";
}

std::string key_text(const char* name) { return is_digits(name) ? "-" : name; }  // getent would take it for an id.
std::string key_text(unsigned id) { return std::to_string(id); }

int read_entry(FILE* file, passwd* entry, char* buffer, size_t size, passwd** found) {
  return fgetpwent_r(file, entry, buffer, size, found);
}
int read_entry(FILE* file, group* entry, char* buffer, size_t size, group** found) {
  return fgetgrent_r(file, entry, buffer, size, found);
}

template <auto kInFiles, typename Key, typename Entry>
int look_up(const char* database, Key key, Entry* entry, char* buffer, size_t size, Entry** found) {
  if (const int failure = kInFiles(key, entry, buffer, size, found); *found || failure == ERANGE) return failure;
  std::string line = ask_directory(database, database, key_text(key));
  if (line.empty()) return 0;
  const std::unique_ptr<FILE, int (*)(FILE*)> text(fmemopen(line.data(), line.size(), "r"), std::fclose);
  return text ? read_entry(text.get(), entry, buffer, size, found) : errno;
}

void* archive_function(std::string_view wanted) {
#define BRINE_OFFER(name) \
  if (wanted == #name) return reinterpret_cast<void*>(&(name));
  BRINE_ARCHIVE_FUNCTIONS
#undef BRINE_OFFER
  return nullptr;
}

bool is_built_in_charset(const char* name) {
  return Regex(R"((UTF-?8|(US-?)?ASCII|ANSI_X3\.4-1968|UCS-?[24](LE|BE)?|WCHAR_T)(//.*)?)", Regex::kIgnoreCase)
      .full_match(name)
      .has_value();
}

}  // namespace

void keep_to_own_name_services() {
  for (const char* database : {"passwd", "group", "shadow", "initgroups", "services", "protocols"})
    __nss_configure_lookup(database, "files");
  __nss_configure_lookup("hosts", "files dns");
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these names are the linker's.
extern "C" {

decltype(getpwnam_r) __real_getpwnam_r;
decltype(getpwuid_r) __real_getpwuid_r;
decltype(getgrnam_r) __real_getgrnam_r;
decltype(getgrgid_r) __real_getgrgid_r;
decltype(getgrouplist) __real_getgrouplist;
decltype(iconv_open) __real_iconv_open;

int __wrap_getpwnam_r(const char* name, passwd* entry, char* buffer, size_t size, passwd** found) {
  return look_up<__real_getpwnam_r>("passwd", name, entry, buffer, size, found);
}
int __wrap_getpwuid_r(uid_t id, passwd* entry, char* buffer, size_t size, passwd** found) {
  return look_up<__real_getpwuid_r>("passwd", id, entry, buffer, size, found);
}
int __wrap_getgrnam_r(const char* name, group* entry, char* buffer, size_t size, group** found) {
  return look_up<__real_getgrnam_r>("group", name, entry, buffer, size, found);
}
int __wrap_getgrgid_r(gid_t id, group* entry, char* buffer, size_t size, group** found) {
  return look_up<__real_getgrgid_r>("group", id, entry, buffer, size, found);
}

passwd* __wrap_getpwnam(const char* name) {
  static passwd entry;
  static std::array<char, 4096> buffer;
  passwd* found = nullptr;
  __wrap_getpwnam_r(name, &entry, buffer.data(), buffer.size(), &found);
  return found;
}

int __wrap_getgrouplist(const char* user, gid_t primary, gid_t* groups, int* count) {
  const std::string line = ask_directory("group", "initgroups", user);
  const Views words = split_words(line);
  if (words.empty()) return __real_getgrouplist(user, primary, groups, count);
  std::vector<gid_t> all = {primary};
  for (size_t i = 1; i < words.size(); ++i) {
    if (const std::optional<int64_t> id = parse_int(words[i]); id && *id != primary) all.push_back(*id);
  }
  const int room = std::exchange(*count, static_cast<int>(all.size()));
  std::copy_n(all.begin(), std::min(room, *count), groups);
  return room < *count ? -1 : *count;
}

iconv_t __wrap_iconv_open(const char* to, const char* from) {
  return __real_iconv_open(is_built_in_charset(to) && is_built_in_charset(from) ? to : "none", from);
}

// A library's handle is the function that finds its symbols.
void* __wrap_dlopen(const char* file, int /*flags*/) {
  const std::string_view name = partition(file ? file : "", ".").before;
  return reinterpret_cast<void*>(name == "libarchive" ? archive_function : name == "libcurl" ? curl_function : nullptr);
}
void* __wrap_dlsym(void* library, const char* name) {
  return library ? reinterpret_cast<decltype(&curl_function)>(library)(name) : nullptr;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace brine::standalone
