// Grains about this program: its configuration, its version and its process.
#include <unistd.h>

#include <cstdlib>

#include "base/digest.h"
#include "base/time.h"
#include "base/version.h"
#include "grains/groups.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"

namespace brine::grains {
namespace {

std::string_view variable(const char* name, std::string_view fallback = "") {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

Dict configured(Machine& machine) {
  Dict grains = {{"id", machine.option("id", "")}, {"master", machine.option("master", "")}};
  if (machine.option("append_domain").truthy()) grains.set("append_domain", machine.option("append_domain"));
  return grains;
}

// The low 31 bits of the id's hash.
Dict server_id(Machine& machine) {
  const std::string hash = hex_digest("sha256", machine.text("id"));
  return {{"server_id", *parse_int(hash.substr(hash.size() - 8), 16) & 0x7fffffff}};
}

Dict versions(Machine&) {
  return {{"saltversion", kSaltVersion},
          {"saltversioninfo", List{kSaltMajor, kSaltMinor}},
          {"brineversion", brine_version()}};
}

// Trees read these to choose Python packages, so they describe the system's Python.
Dict python(Machine&) {
  const std::string program = "/usr/bin/python3";
  const std::string target = host::is_symlink(program) ? host::read_link(program) : "";
  const int64_t minor = parse_int(partition(target, "python3.").after).value_or(0);
  return {{"pythonexecutable", program}, {"pythonversion", List{3, minor, 0, "final", 0}}};
}

Dict surroundings(Machine&) {
  const std::string_view search_path = trim(variable("PATH"));
  return {{"path", search_path},
          {"systempath", Value::list_of(split(search_path, ":"))},
          {"shell", variable("SHELL", "/bin/sh")},
          {"pid", getpid()},
          {"uid", geteuid()},
          {"gid", getegid()}};
}

Dict account(Machine&) {
  const std::optional<host::User> user = host::user_with_id(geteuid());
  const std::optional<host::Group> group = user ? host::group_with_id(user->gid) : std::nullopt;
  return {{"username", user ? user->name : ""}, {"groupname", group ? group->name : ""}};
}

Dict locale(Machine&) {
  const std::string_view name = variable("LC_ALL", variable("LC_CTYPE", variable("LANG", "C")));
  const Partition parts = partition(partition(name, "@").before, ".");
  // Python treats the C locale as American English in UTF-8.
  const bool is_plain = parts.before == "C" || parts.before == "POSIX";
  const bool is_utf8 = is_plain || replace_all(ascii_lower(parts.after), "-", "") == "utf8";
  const std::string encoding = is_utf8 ? "UTF-8" : std::string(parts.found ? parts.after : "ISO8859-1");
  return {{"locale_info", Dict{{"defaultlanguage", is_plain ? "en_US" : parts.before},
                               {"defaultencoding", encoding},
                               {"detectedencoding", ascii_lower(encoding)},
                               {"timezone", format_time(Clock::now(), "%Z")}}}};
}

constexpr Group kGroups[] = {
    {"id master append_domain", configured},
    {"server_id", server_id},
    {"saltversion saltversioninfo brineversion", versions},
    {"pythonexecutable pythonversion", python},
    {"path systempath shell pid uid gid", surroundings},
    {"cwd", [](Machine&) { return Dict{{"cwd", path::absolute(".")}}; }},
    {"username groupname", account},
    {"locale_info", locale},
};

}  // namespace

std::span<const Group> process_groups() { return kGroups; }

}  // namespace brine::grains
