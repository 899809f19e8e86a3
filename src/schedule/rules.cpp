#include "schedule/rules.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "value/order.h"

namespace brine::schedule {
namespace {

constexpr std::pair<std::string_view, double> kUnits[] = {
    {"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}};

// The last two are notes that Salt leaves in _schedule.conf.
constexpr std::string_view kKeys =
    "function func fun args kwargs name seconds minutes hours days when once once_fmt cron splay range after until "
    "skip_during_range run_after_skip_range skip_explicit run_explicit enabled run_on_start maxrunning jid_include "
    "dry_run returner return_config return_kwargs return_job metadata run saved";

// Reads a key that is set, and blames it for any fault.
void read(const Dict& entry, std::string_view key, const std::function<void(const Value&)>& take) {
  try {
    if (const Value value = entry.get(key); !value.is_none()) take(value);
  } catch (const Error& error) {
    throw Error(Error(Fault::Config, fmt::format("Invalid '{}': {}", key, error.message())).blame(key));
  }
}

double amount(const Value& value) {
  constexpr double kMost = 1e9;
  const std::optional<double> number = parse_float(str(value));
  if (!number || !(*number >= 0 && *number <= kMost)) fail(Fault::Value, "{} is not a number from 0 up", repr(value));
  return *number;
}

Times date_in(const Value& value) {
  if (value.is_int()) fail(Fault::Value, "{} is a number. YAML makes one of a time such as 17:00, so quote it", value);
  return Times::of_date(str(value));
}

Window window_in(const Value& value) {
  if (!value.is_dict() || !value.as_dict().contains("start") || !value.as_dict().contains("end"))
    fail(Fault::Value, "it must be a mapping with a start and an end");
  const Dict& given = value.as_dict();
  const Window window{date_in(given.at("start")), date_in(given.at("end")), given.get("invert").truthy()};
  if (window.start.is_single() && window.end.is_single() && window.end.next_after(0) <= window.start.next_after(0))
    fail(Fault::Value, "its end must come after its start");
  return window;
}

std::vector<Times> explicit_times(const Value& items) {
  std::vector<Times> times;
  for (const Value& item : items.as_list())
    times.push_back(Times::of_format(str(item.as_dict().at("time")), str(item.as_dict().get("time_fmt", kTimeFormat))));
  return times;
}

void read_timing(Rules& rules, const Dict& entry, const Dict& whens) {
  for (const auto& unit : kUnits) {
    read(entry, unit.first,
         [&](const Value& count) { rules.interval = rules.interval.value_or(0) + amount(count) * unit.second; });
  }
  if (rules.interval == 0) rules.interval = 1;
  int kinds = rules.interval ? 1 : 0;
  for (const std::string_view key : {"when", "cron", "once"}) kinds += entry.get(key).is_none() ? 0 : 1;
  if (kinds > 1) fail(Fault::Config, "Unable to use more than one of \"when\", \"cron\", \"once\" and an interval.");
  read(entry, "when", [&](const Value& all) {
    for (const Value& each : listify(all)) rules.times.push_back(date_in(whens.get(each, each)));
  });
  read(entry, "cron", [&](const Value& line) { rules.times = {Times::of_cron(str(line))}; });
  read(entry, "once", [&](const Value& time) {
    // Salt's YAML makes a date of its own of one that has no quotes, which then needs no format.
    const Value format = entry.get("once_fmt");
    rules.times = {format.truthy() ? Times::of_format(str(time), str(format)) : date_in(time)};
    if (!rules.times.front().is_single()) fail(Fault::Value, "{} has no year", repr(time));
  });
  read(entry, "splay", [&](const Value& splay) {
    if (!splay.truthy()) return;
    rules.most_splay = std::llround(amount(splay.is_dict() ? splay.as_dict().get("end") : splay));
    rules.least_splay =
        splay.is_dict() ? std::llround(amount(splay.as_dict().get("start"))) : std::min<int64_t>(rules.most_splay, 1);
    if (rules.most_splay < rules.least_splay) fail(Fault::Value, "its end must not be less than its start");
  });
}

}  // namespace

bool is_setting(const Value& key) {
  return key == "enabled" || key == "splay" || key == "skip_during_range" || key == "skip_function";
}

bool Window::contains(time_t time) const {
  const std::optional<time_t> next_start = start.next_after(time), next_end = end.next_after(time - 1);
  return (next_end && (!next_start || *next_end < *next_start)) != is_inverted;
}

Rules::Rules(const Value& entry, const Dict& whens) {
  if (!entry.is_dict()) fail(Fault::Config, "A job must be a mapping, not {}", entry.type_name());
  const Dict& given = entry.as_dict();
  for (const std::string_view key : {"fun", "func", "function"})
    read(given, key, [&](const Value& name) { function = name.as_str(); });
  if (function.empty()) throw Error(Error(Fault::Config, "The job has no 'function'").blame("function"));
  read(given, "kwargs", [](const Value& keywords) {
    if (!keywords.is_dict()) fail(Fault::Value, "it must be a mapping");
  });
  read_timing(*this, given, whens);
  read(given, "run_explicit", [&](const Value& items) { extra_times = explicit_times(items); });
  read(given, "skip_explicit", [&](const Value& items) { skipped_times = explicit_times(items); });
  read(given, "range", [&](const Value& window) { range = window_in(window); });
  read(given, "skip_during_range", [&](const Value& window) {
    if (window.truthy()) skipped_range = window_in(window);
  });
  read(given, "after", [&](const Value& time) { after = date_in(time); });
  read(given, "until", [&](const Value& time) { until = date_in(time); });
  read(given, "maxrunning", [&](const Value& most) { most_running = std::max(std::llround(amount(most)), 1LL); });
  if (!given.get("jid_include", true).truthy()) most_running = INT64_MAX;
  is_enabled = given.get("enabled", true).truthy();
  runs_on_start = given.get("run_on_start", interval.has_value()).truthy();
  runs_after_skipped_range = given.get("run_after_skip_range").truthy();
}

std::string_view Rules::objection(time_t now) const {
  if (!is_enabled) return "disabled";
  if (after && now < after->as_of(now)) return "after_not_passed";
  if (until && now >= until->as_of(now)) return "until_passed";
  if (range && !range->contains(now)) return range->is_inverted ? "in_skip_range" : "not_in_range";
  return skipped_range && skipped_range->contains(now) ? "in_skip_range" : "";
}

List unknown_keys(const Dict& entry) {
  const Views known = split_words(kKeys);
  List keys = entry.keys();
  std::erase_if(keys,
                [&](const Value& key) { return str(key).starts_with('_') || std::ranges::count(known, str(key)); });
  return keys;
}

}  // namespace brine::schedule
