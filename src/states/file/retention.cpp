#include <algorithm>
#include <cstring>
#include <ctime>
#include <set>

#include "base/time.h"
#include "host/path.h"
#include "modules/file/nodes.h"
#include "states/file/common.h"

namespace brine::file {
namespace {

struct Dated {
  Clock::time_point time;
  std::string name;

  auto operator<=>(const Dated&) const = default;
};

// For each rule, a format that tells its periods apart.
constexpr std::pair<std::string_view, std::string_view> kPeriods[] = {
    {"most_recent", ""},        {"first_of_hour", "%F %H"},  {"first_of_day", "%F"},
    {"first_of_week", "%G %V"}, {"first_of_month", "%Y %m"}, {"first_of_year", "%Y"}};

// Makes a zone the process's own for a while.
class ZoneScope {
 public:
  explicit ZoneScope(const std::string& name) {
    if (name.starts_with('/') || contains(name, "..") || !host::is_file("/usr/share/zoneinfo/" + name))
      refuse("timezone", "'{}' is not the name of a time zone", name);
    if (const char* own = std::getenv("TZ")) earlier_ = own;
    setenv("TZ", name.c_str(), 1);
    tzset();
  }
  ZoneScope(const ZoneScope&) = delete;
  ZoneScope& operator=(const ZoneScope&) = delete;
  ~ZoneScope() {
    earlier_ ? setenv("TZ", earlier_->c_str(), 1) : unsetenv("TZ");
    tzset();
  }

 private:
  std::optional<std::string> earlier_;
};

// strptime, with Python's %f for a fraction of a second.
std::optional<Clock::time_point> parse_time(const std::string& text, std::string_view format) {
  constexpr size_t kFractionDigits = 6;
  const Partition around = partition(format, "%f");
  tm parts{.tm_mday = 1, .tm_isdst = -1};
  const char* end = ::strptime(text.c_str(), std::string(around.before).c_str(), &parts);
  std::string fraction;
  if (end && around.found) {
    fraction.assign(end, std::min(std::strspn(end, "0123456789"), kFractionDigits));
    end = fraction.empty() ? nullptr : ::strptime(end + fraction.size(), std::string(around.after).c_str(), &parts);
  }
  if (!end || *end) return std::nullopt;
  fraction.resize(kFractionDigits, '0');
  return Clock::from_time_t(std::mktime(&parts)) + std::chrono::microseconds(std::stoi(fraction));
}

std::optional<Clock::time_point> time_of(const std::string& folder, const std::string& name,
                                         const std::optional<std::string>& format) {
  if (format) return parse_time(name, *format);
  const std::optional<struct stat> info = host::lstat_of(path::join(folder, name));
  if (!info) return std::nullopt;
  return Clock::from_time_t(info->st_mtime) + std::chrono::nanoseconds(info->st_mtim.tv_nsec);
}

// The first file of each of the latest periods. `files` is oldest first.
void retain(std::set<std::string>& kept, const std::vector<Dated>& files, const Value& rule, const Value& count) {
  const auto* period =
      std::find_if(std::begin(kPeriods), std::end(kPeriods), [&](const auto& known) { return rule == known.first; });
  const std::optional<int64_t> wanted = count == "all" ? INT32_MAX : parse_int(str(count));
  if (period == std::end(kPeriods) || !wanted || *wanted < 0)
    refuse("retain", "'{}: {}' is not a retention rule", rule, count);
  Strings firsts;
  std::string current;
  for (const Dated& file : files) {
    std::string label = period->second.empty() ? file.name : format_time(file.time, period->second);
    if (label != current) firsts.push_back(file.name);
    current = std::move(label);
  }
  // Salt keeps one week more than it is asked to, and keeping fewer would lose backups that a site counts on.
  const size_t most = *wanted + (rule == "first_of_week" ? 1 : 0);
  kept.insert(firsts.end() - static_cast<ptrdiff_t>(std::min(most, firsts.size())), firsts.end());
}

Plan plan_retention(Context&, const Args& args) {
  const std::string name = name_of(args, "file.retention_schedule");
  if (!host::is_directory(name)) refuse("name", "Name provided to file.retention must be a directory");
  if (!args["retain"].is_dict()) refuse("retain", "'retain' must be a dict of rules and counts");
  const std::optional<std::string> format = text_if_set(args, "strptime_format");
  std::optional<ZoneScope> zone;
  if (args.flag("timezone")) zone.emplace(str(args["timezone"]));
  std::vector<Dated> files;
  std::set<std::string> ignored{".", ".."}, kept, doomed;
  for (const std::string& entry : host::list_directory(name)) {
    const auto time = time_of(name, entry, format);
    time ? files.push_back({*time, entry}) : void(ignored.insert(entry));
  }
  std::sort(files.begin(), files.end());
  for (const auto& [rule, count] : args["retain"].as_dict()) retain(kept, files, rule, count);
  for (const Dated& file : files) {
    if (!kept.contains(file.name)) doomed.insert(file.name);
  }

  Outcome preview = ok("{} backups would have been removed from {}.\n", doomed.size(), name);
  Outcome done = ok("{} backups were removed from {}.\n", doomed.size(), name);
  if (doomed.empty()) return Plan::settled(preview, done);
  const auto descending = [](const std::set<std::string>& names) { return List(names.rbegin(), names.rend()); };
  preview.result.reset();
  preview.changes = done.changes =
      Dict{{"retained", descending(kept)}, {"deleted", descending(doomed)}, {"ignored", descending(ignored)}};
  return {preview, [=] {
            for (const std::string& entry : doomed) remove_path(path::join(name, entry));
            return done;
          }};
}

constexpr StateDef kStates[] = {
    {"file.retention_schedule",
     "Thin out the backups in a folder.",
     {{"name", "The folder."},
      {"retain", "How many to keep, or `all`, by rule: most_recent, and first_of_ hour, day, week, month or year."},
      {"strptime_format=None", "Read each backup's time from its name instead of from when it was changed."},
      {"timezone=None", "The zone in which days begin, such as Europe/Paris. By default, the machine's."}},
     plan_retention},
};

}  // namespace

void add_retention_state(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
