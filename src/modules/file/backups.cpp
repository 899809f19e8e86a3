#include "modules/file/backups.h"

#include <algorithm>
#include <ctime>

#include "base/regex.h"
#include "base/time.h"
#include "func/registry.h"
#include "host/path.h"
#include "host/tree.h"
#include "modules/file/arguments.h"

namespace brine::file {
namespace {

struct Backup {
  std::string original_name, location, time_text;
  std::pair<time_t, std::string> taken;  // Seconds, then microseconds.
};

std::string backup_folder(const Context& context, std::string_view path) {
  return fmt::format("{}/file_backup{}", context.option("cachedir"), path::dirname(path::absolute(path)));
}

// Those of every file in the folder that holds `path`, newest first.
std::vector<Backup> backups_beside(const Context& context, const std::string& path) {
  const Regex stamped(R"((.*)_(\w{3}_\w{3}_\d\d)_([\d:]{8})_(\d{6})_(\d{4}))", Regex::kDotAll, Regex::Subject::Bytes);
  std::vector<Backup> found;
  for (const host::TreeEntry& entry : host::list_tree(backup_folder(context, path), {.most_depth = 1})) {
    const std::string name = path::basename(entry.path);
    const auto match = stamped.full_match(name);
    if (!match || !S_ISREG(entry.info.st_mode)) continue;
    const std::string when =
        fmt::format("{} {} {}", replace_all(match->group(2), "_", " "), match->group(5), match->group(3));
    tm parts{};
    if (!::strptime(when.c_str(), "%a %b %d %Y %T", &parts)) continue;
    found.push_back({std::string(match->group(1)),
                     entry.path,
                     fmt::format("{}.{}", when, match->group(4)),
                     {::timegm(&parts), std::string(match->group(4))}});
  }
  std::sort(found.begin(), found.end(),
            [](const Backup& left, const Backup& right) { return left.taken > right.taken; });
  return found;
}

// By file name, then by number.
Dict numbered_backups(const Context& context, const std::string& path, size_t limit = SIZE_MAX) {
  Dict by_name;
  for (const Backup& backup : backups_beside(context, path)) {
    Dict& numbered = by_name.ensure(backup.original_name, Dict()).as_dict();
    const auto info = host::stat_of(backup.location);
    if (numbered.size() >= limit || !info) continue;
    numbered.set(numbered.size(),
                 Dict{{"Backup Time", backup.time_text}, {"Size", info->st_size}, {"Location", backup.location}});
  }
  return by_name;
}

size_t limit_of(const Args& args) { return args["limit"].is_none() ? SIZE_MAX : args.integer("limit"); }

Value list_backups(Context& context, const Args& args) {
  const std::string path = path_argument(args);
  return numbered_backups(context, path, limit_of(args)).get(path::basename(path), Dict());
}

// `act` is given the file and its backup, and says what it did.
template <typename Action>
Value with_backup(const Context& context, const Args& args, Action act) {
  const auto result = [](bool success, const std::string& comment) {
    return Dict{{"result", success}, {"comment", comment}};
  };
  const std::string path = path_argument(args);
  const std::optional<int64_t> id = parse_int(str(args["backup_id"]));
  if (!id) return result(false, fmt::format("Invalid backup_id '{}'", args["backup_id"]));
  const Value backup = numbered_backups(context, path).get(path::basename(path), Dict()).as_dict().get(Value(*id));
  if (backup.is_none()) return result(false, fmt::format("backup_id '{}' does not exist for {}", *id, path));
  return result(true, act(path, str(backup.as_dict().at("Location"))));
}

Value restore_backup(Context& context, const Args& args) {
  return with_backup(context, args, [&](const std::string& path, const std::string& location) {
    if (host::exists(path)) {
      back_up(context, path);
      host::copy_file(location, path);
    } else {
      copy_exactly(location, path);
    }
    return fmt::format("Successfully restored {} to {}", location, path);
  });
}

Value delete_backup(Context& context, const Args& args) {
  return with_backup(context, args, [](const std::string&, const std::string& location) {
    host::remove_all(location);
    return "Successfully removed " + location;
  });
}

constexpr Param kListParams[] = {{"path", "The file that was backed up."}, {"limit=None", "Show at most this many."}};
constexpr Param kChoiceParams[] = {{"path", "The file that was backed up."},
                                   {"backup_id", "The backup's number in file.list_backups."}};

constexpr FunctionDef kFunctions[] = {
    {"file.list_backups", "List a file's backups, newest first.", {}, list_backups, kListParams},
    {"file.list_backup", "Another name for file.list_backups.", {}, list_backups, kListParams},
    {"file.list_backups_dir",
     "List the backups of every file in a folder, whose path must end in a slash.",
     {},
     [](Context& context, const Args& args) -> Value {
       return numbered_backups(context, path::join(path::dirname(path_argument(args)), "any"), limit_of(args));
     },
     kListParams},
    {"file.restore_backup",
     "Put a backup back, after backing up the file as it is now.",
     {},
     restore_backup,
     kChoiceParams},
    {"file.delete_backup", "Delete one backup.", {}, delete_backup, kChoiceParams},
    {"file.remove_backup", "Another name for file.delete_backup.", {}, delete_backup, kChoiceParams},
};

}  // namespace

void back_up(const Context& context, const std::string& path) {
  const std::string folder = backup_folder(context, path);
  // The folder that the file came from may be all that kept it private.
  host::make_directories(backup_folder(context, "/"), 0700);
  host::make_directories(folder);
  copy_exactly(path, path::join(folder, path::basename(path) + format_time(Clock::now(), "_%a_%b_%d_%H:%M:%S_%f_%Y")));
}

void copy_exactly(const std::string& from, const std::string& to) {
  host::copy_tree(from, to, host::Links::Follow, host::Owners::Keep);
}

void add_backup_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::file
