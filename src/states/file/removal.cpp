// The states that only remove things, and those that only look.
#include <algorithm>
#include <cmath>
#include <ctime>

#include "base/regex.h"
#include "host/forecast.h"
#include "host/path.h"
#include "host/tree.h"
#include "modules/file/nodes.h"
#include "states/file/common.h"
#include "value/order.h"

namespace brine::file {
namespace {

Plan plan_absent(Context&, const Args& args) {
  const std::string name = absolute_name_of(args, "file.absent");
  if (trim(path::normalize(name), "/").empty()) refuse("name", R"(Refusing to make "/" absent)");
  const std::optional<struct stat> info = host::lstat_of(name);
  if (!info) return ok("File {} is not present", name);
  const bool is_folder = S_ISDIR(info->st_mode);
  host::foresee(name, host::Foreseen::Kind::Absent);
  return {would("{} {} is set for removal", is_folder ? "Directory" : "File", name).with_change("removed", name), [=] {
            try {
              remove_path(name);
            } catch (const Error& error) {
              return failed("{}", error.message());
            }
            return ok("Removed {} {}", is_folder ? "directory" : "file", name).with_change("removed", name);
          }};
}

Plan plan_exists(Context&, const Args& args) {
  const std::string name = name_of(args, "file.exists");
  return host::exists(name) ? ok("Path {} exists", name) : failed("Specified path {} does not exist", name);
}

Plan plan_missing(Context&, const Args& args) {
  const std::string name = name_of(args, "file.missing");
  return host::exists(name) ? failed("Specified path {} exists", name) : ok("Path {} is missing", name);
}

Plan plan_pruned(Context&, const Args& args) {
  const std::string name = absolute_name_of(args, "file.pruned");
  if (!host::is_directory(name)) return ok("Directory {} is not present", name);
  return {
      would("Directory {} is set for removal", name).with_change("deleted", name), [name, &args] {
        const bool ignore_errors = args.flag("ignore_errors");
        const bool recurse = ignore_errors || args.flag("recurse");
        const Pruning done = prune(name, recurse, args.flag("older_than") ? args.integer("older_than") : 0);
        if (!done.succeeded && !ignore_errors) {
          return failed("Failed to remove directory {}", name)
              .with_changes(Dict{{"deleted", done.deleted}, {"errors", done.errors}});
        }
        if (done.deleted.empty()) return ok("");
        if (!recurse) return ok("Removed directory {}", name).with_change("deleted", name);
        return ok("Recursively removed empty directories under {}", name).with_change("deleted", sorted(done.deleted));
      }};
}

// "10", "1.5k" and "2GiB" count in 1024s, and "2GB" in 1000s.
double size_in_bytes(const Args& args) {
  if (args["size"].is_number()) return args.number("size");
  const std::string text = ascii_lower(trim(args.text("size")));
  const auto match = Regex(R"((\d+\.?\d*)\s*(?:b|([kmgtpezy])(b|ib)?)?)").full_match(text);
  if (!match) refuse("size", "'size' must be a number with an optional unit such as 10M, not {}", repr(args["size"]));
  const size_t power = match->groups[2] ? std::string_view("kmgtpezy").find(match->group(2)) + 1 : 0;
  return *parse_float(match->group(1)) * std::pow(match->group(3) == "b" ? 1000 : 1024, power);
}

// By the local calendar.
int64_t day_number(time_t time) {
  tm parts{};
  ::localtime_r(&time, &parts);
  return (time + parts.tm_gmtoff) / 86400;
}

class Tidiness {
 public:
  explicit Tidiness(const Args& args)
      : args_(args),
        age_(args.number("age")),
        size_(size_in_bytes(args)),
        clock_(choice("time_comparison", {"atime", "ctime", "mtime"})),
        logic_(choice("age_size_logical_operator", {"or", "and"})),
        only_(args.flag("age_size_only") ? choice("age_size_only", {"age", "size"}) : ""),
        matches_(args["matches"].is_none() ? Strings{".*"} : to_strings(args["matches"])),
        excluded_(to_strings(args["exclude"])) {}

  bool condemns(const host::TreeEntry& entry) const {
    const bool is_folder = S_ISDIR(entry.info.st_mode);
    if (is_folder ? !args_.flag("rmdirs") : entry.is_link() && !args_.flag("rmlinks")) return false;
    const time_t stamp = clock_ == "ctime"   ? entry.info.st_ctime
                         : clock_ == "mtime" ? entry.info.st_mtime
                                             : entry.info.st_atime;
    const bool is_old = static_cast<double>(std::abs(today_ - day_number(stamp))) >= age_;
    const bool is_big = static_cast<double>(is_folder || entry.is_link() ? 0 : entry.info.st_size) >= size_;
    const bool is_due = only_ == "age"    ? is_old
                        : only_ == "size" ? is_big
                        : logic_ == "and" ? is_old && is_big
                                          : is_old || is_big;
    const std::string name = args_.flag("full_path_match") ? entry.path : path::basename(entry.path);
    const auto fits = [&](const std::string& pattern) { return Regex(pattern).match(name).has_value(); };
    return is_due && std::any_of(matches_.begin(), matches_.end(), fits) &&
           std::none_of(excluded_.begin(), excluded_.end(), fits);
  }

 private:
  // Salt falls back on a default, which would remove other files than were meant.
  std::string choice(std::string_view parameter, std::initializer_list<std::string_view> allowed) const {
    std::string word = ascii_lower(args_.text(parameter));
    if (!std::ranges::contains(allowed, word)) {
      refuse(parameter, "'{}' must be one of {}", parameter, join(allowed, ", "));
    }
    return word;
  }

  const Args& args_;
  const double age_, size_;
  const std::string clock_, logic_, only_;
  const Strings matches_, excluded_;
  const int64_t today_ = day_number(std::time(nullptr));
};

Plan plan_tidied(Context&, const Args& args) {
  const std::string name = absolute_name_of(args, "file.tidied");
  if (!host::is_directory(name)) refuse("name", "{} does not exist or is not a directory.", name);
  const Tidiness rules(args);
  List doomed;
  const auto visit = [&](const host::TreeEntry& entry) {
    if (rules.condemns(entry)) doomed.emplace_back(entry.path);
  };
  host::walk(name, visit, {.follow_links = args.flag("followlinks")});
  if (doomed.empty()) return ok("Nothing to remove from directory {}", name);
  std::reverse(doomed.begin(), doomed.end());
  return {would("{} is set for tidy", name).with_change("removed", doomed), [=] {
            List removed;
            try {
              for (const Value& path : doomed) {
                remove_path(str(path));
                removed.push_back(path);
              }
            } catch (const Error& error) {
              return failed("{}", error.message()).with_change("removed", removed);
            }
            return ok("Removed {} files or directories from directory {}", removed.size(), name)
                .with_change("removed", removed);
          }};
}

constexpr StateDef kStates[] = {
    {"file.absent",
     "Remove a file, a link or a whole folder.",
     {{"name", "The absolute path."}, kStrayKeys},
     plan_absent},
    {"file.exists", "Fail unless a path exists.", {{"name", "The path."}, kStrayKeys}, plan_exists},
    {"file.missing", "Fail if a path exists.", {{"name", "The path."}, kStrayKeys}, plan_missing},
    {"file.pruned",
     "Remove a folder if it is empty.",
     {{"name", "The folder's absolute path."},
      {"recurse=False", "First remove the empty folders inside it."},
      {"ignore_errors=False", "As `recurse`, and succeed even if some folders are not empty."},
      {"older_than=None", "Remove only folders that have not changed for this many days."}},
     plan_pruned},
    {"file.tidied",
     "Remove the old or large files in a folder.",
     {{"name", "The folder's absolute path."},
      {"age=0", "Files at least this many days old are due."},
      {"matches=None", "Regular expressions, one of which a name must match."},
      {"rmdirs=False", "Also remove folders, with all that they hold."},
      {"size=0", "Files at least this large are due. With the default, and `OR`, all are."},
      {"exclude=None", "Regular expressions for names that stay."},
      {"full_path_match=False", "Match whole paths instead of names."},
      {"followlinks=False", "Go into linked folders."},
      {"time_comparison='atime'", "Which time gives the age: atime, ctime or mtime."},
      {"age_size_logical_operator='OR'", "Whether a file must be old AND large, or old OR large."},
      {"age_size_only=None", "`age` or `size`, to go by that alone."},
      {"rmlinks=True", "Also remove links."},
      kStrayKeys},
     plan_tidied},
};

}  // namespace

void add_removal_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
