#include "schedule/calendar.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/regex.h"
#include "base/strings.h"

namespace brine::schedule {
namespace {

constexpr time_t kDay = 86400;
// Dates fall on the same weekdays again after this long.
constexpr time_t kCycle = kDay * 366 * 28;
constexpr int kLastWeek = 5;

constexpr std::string_view kMonths[] = {"january", "february", "march",     "april",   "may",      "june",
                                        "july",    "august",   "september", "october", "november", "december"};
constexpr std::string_view kWeekdays[] = {"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"};

struct Field {
  std::string_view title;
  int first, last;
  std::span<const std::string_view> names;

  std::optional<int> named(std::string_view word) const {
    const auto found = std::ranges::find_if(names, [&](std::string_view name) { return name.starts_with(word); });
    return word.size() < 3 || found == names.end() ? std::nullopt : std::optional<int>(first + (found - names.begin()));
  }

  int number(std::string_view word) const {
    const int64_t value = is_digits(word) ? parse_int(word).value_or(-1) : named(word).value_or(-1);
    if (value < first || value > last) fail(Fault::Value, "'{}' is no {}", word, title);
    return static_cast<int>(value);
  }

  // A list of values and ranges, each perhaps with a step. A range may wrap round, as fri-mon does.
  std::bitset<64> read(std::string_view text) const {
    std::bitset<64> set;
    for (const std::string_view item : split(text, ",")) {
      const Partition stepped = partition(item, "/"), range = partition(stepped.before, "-");
      const int64_t step = stepped.found ? parse_int(stepped.after).value_or(0) : 1;
      if (step < 1) fail(Fault::Value, "'{}' is no step", stepped.after);
      const bool is_all = stepped.before == "*" || stepped.before == "?";
      const int from = is_all ? first : number(range.before);
      const int to = range.found ? number(range.after) : is_all || stepped.found ? last : from;
      const int size = last - first + 1;
      for (int i = 0; i <= (to - from + size) % size; ++i) {
        if (i % step == 0) set.set(first + (from - first + i) % size);
      }
    }
    return set;
  }
};

constexpr Field kSecond{"second", 0, 59}, kMinute{"minute", 0, 59}, kHour{"hour", 0, 23};
constexpr Field kDayOfMonth{"day of the month", 1, 31}, kMonth{"month", 1, 12, kMonths};
constexpr Field kWeekday{"day of the week", 0, 7, kWeekdays};

std::bitset<64> only(int number) { return uint64_t{1} << number; }

std::bitset<64> in_every_week(int weekday) {
  std::bitset<64> set;
  for (int week = 0; week < kLastWeek; ++week) set.set(7 * week + weekday % 7);
  return set;
}

std::tm parts_of(time_t reading) {
  std::tm parts{};
  gmtime_r(&reading, &parts);
  return parts;
}

time_t new_year(int year) {
  std::tm parts{.tm_mday = 1, .tm_year = year - 1900};
  return timegm(&parts);
}

time_t offset_at(time_t time) {
  std::tm parts{};
  localtime_r(&time, &parts);
  return parts.tm_gmtoff;
}

// The first second with another offset than `before` has. `after` is one such.
time_t change_between(time_t before, time_t after) {
  const time_t offset = offset_at(before);
  while (after - before > 1) {
    const time_t middle = before + (after - before) / 2;
    (offset_at(middle) == offset ? before : after) = middle;
  }
  return after;
}

// When the clock first shows this, or passes it.
time_t first_time_showing(time_t reading) {
  const time_t by_old = reading - offset_at(reading - kDay), by_new = reading - offset_at(reading + kDay);
  for (const time_t time : {by_old, by_new}) {
    if (time + offset_at(time) == reading) return time;
  }
  return change_between(by_new, by_old);
}

// Takes the parts of a date out of its text, wherever they stand.
class DateText {
 public:
  explicit DateText(std::string_view text) : rest_(ascii_lower(text)) {}

  // The groups of the first match. Empty if there is none.
  Strings take(std::string_view pattern) {
    const std::optional<Regex::Match> match = Regex(pattern).search(rest_);
    if (!match) return {};
    Strings groups;
    for (size_t i = 0; i < match->groups.size(); ++i) groups.emplace_back(match->group(i));
    rest_ = fmt::format("{} {}", rest_.substr(0, match->begin), rest_.substr(match->end));
    return groups;
  }

  std::string_view rest() const { return trim(rest_, " \t,.-"); }

 private:
  std::string rest_;
};

struct Date {
  std::string year, month, day, weekday;
};

Date take_date(DateText& text) {
  Date date;
  if (const Strings iso = text.take(R"(\b(\d{4})([-/.]?)(\d\d?)\2(\d\d?)(?:t|\b))"); !iso.empty()) {
    date = {iso[1], iso[3], iso[4]};
  } else if (const Strings us = text.take(R"(\b(\d\d?)([-/.])(\d\d?)(?:\2(\d{4}|\d\d))?\b)"); !us.empty()) {
    date = {us[4].size() == 2 ? "20" + us[4] : us[4], us[1], us[3]};
    if (parse_int(date.month) > 12) std::swap(date.month, date.day);
  } else if (const Strings name = text.take(R"(\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)");
             !name.empty()) {
    const Strings year = text.take(R"(\b\d{4}\b)"), day = text.take(R"(\b(\d\d?)(?:st|nd|rd|th)?\b)");
    date = {year.empty() ? "" : year[0], name[0], day.empty() ? "" : day[1]};
  }
  if (const Strings name = text.take(R"(\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)"); !name.empty())
    date.weekday = name[0];
  return date;
}

}  // namespace

void Times::set_clock(int hour, int minute, int second) {
  hours_ = only(hour);
  minutes_ = only(minute);
  seconds_ = only(second);
}

// With fri#2 for the second Friday of the month, and L5 for the last.
void Times::read_weekdays(std::string_view field) {
  weekdays_.reset();
  for (const std::string_view item : split(field, ",")) {
    const Partition nth = partition(item, "#");
    const bool is_last = item.starts_with('l');
    const int week = nth.found ? Field{"week of the month", 1, 5}.number(nth.after) - 1 : kLastWeek;
    const Set days = kWeekday.read(nth.before.substr(is_last ? 1 : 0));
    for (int day = 0; day <= kWeekday.last; ++day) {
      if (days[day]) weekdays_ |= nth.found || is_last ? only(7 * week + day % 7) : in_every_week(day);
    }
  }
}

Times Times::of_cron(std::string_view line) {
  constexpr std::pair<std::string_view, std::string_view> kWords[] = {
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
      {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}};
  const std::string lower = ascii_lower(trim(line));
  const auto* word = std::ranges::find_if(kWords, [&](const auto& entry) { return entry.first == lower; });
  const Views fields = split_words(word == std::end(kWords) ? std::string_view(lower) : word->second);
  if (fields.size() != 5 && fields.size() != 6) fail(Fault::Value, "'{}' does not have five or six fields", line);
  Times times;
  times.minutes_ = kMinute.read(fields[0]);
  times.hours_ = kHour.read(fields[1]);
  times.days_.reset();
  for (const std::string_view item : split(fields[2], ","))
    times.days_ |= item == "l" ? only(0) : kDayOfMonth.read(item);
  times.months_ = kMonth.read(fields[3]);
  times.read_weekdays(fields[4]);
  times.seconds_ = fields.size() == 6 ? kSecond.read(fields[5]) : only(0);
  times.takes_either_day_ = !trim(fields[2], "*?").empty() && !trim(fields[4], "*?").empty();
  if (!times.first_reading_from(0)) fail(Fault::Value, "the day of '{}' never comes", line);
  return times;
}

Times Times::of_date(std::string_view text) {
  DateText rest(text);
  Strings clock = rest.take(R"((?<![\d:])(\d\d?)(?::(\d\d)(?::(\d\d))?)? ?([ap])\.?m\b)");
  if (clock.empty()) clock = rest.take(R"((?<![\d:])(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?())");
  const Date date = take_date(rest);
  while (!rest.take(R"(\b(?:at|on|of)\b)").empty()) {
  }
  if (!rest.rest().empty() || (clock.empty() && date.month.empty() && date.weekday.empty()))
    fail(Fault::Value, "'{}' is not a date or a time on the local clock", text);
  Times times;
  times.set_clock(0, 0, 0);
  if (!clock.empty()) {
    const int hour = clock[4].empty() ? kHour.number(clock[1]) : Field{"hour", 0, 12}.number(clock[1]) % 12;
    times.set_clock(hour + (clock[4] == "p" ? 12 : 0), clock[2].empty() ? 0 : kMinute.number(clock[2]),
                    clock[3].empty() ? 0 : kSecond.number(clock[3]));
  }
  if (!date.year.empty()) times.year_ = Field{"year", 1970, 9999}.number(date.year);
  if (!date.month.empty()) {
    times.months_ = only(kMonth.number(date.month));
    times.days_ = only(kDayOfMonth.number(date.day));
  } else if (!date.weekday.empty()) {
    times.weekdays_ = in_every_week(kWeekday.number(date.weekday));
  }
  if (!times.first_reading_from(0)) fail(Fault::Value, "there is no such day as '{}'", text);
  return times;
}

Times Times::of_format(const std::string& text, const std::string& format) {
  std::tm parts{.tm_mday = 1};
  const char* const end = strptime(text.c_str(), format.c_str(), &parts);
  if (!end || *end) fail(Fault::Value, "'{}' does not have the form {}", text, format);
  if (parts.tm_year == 0) fail(Fault::Value, "'{}' has no year", text);
  return of_date(fmt::format("{}-{}-{} {}:{:02}:{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                             parts.tm_hour, parts.tm_min, parts.tm_sec));
}

bool Times::has_day(const std::tm& day) const {
  if (!months_[day.tm_mon + 1]) return false;
  std::tm last{.tm_mday = 0, .tm_mon = day.tm_mon + 1, .tm_year = day.tm_year};
  const int days_left = parts_of(timegm(&last)).tm_mday - day.tm_mday;
  const bool by_date = days_[day.tm_mday] || (days_left == 0 && days_[0]);
  const bool by_week =
      weekdays_[7 * ((day.tm_mday - 1) / 7) + day.tm_wday] || (days_left < 7 && weekdays_[7 * kLastWeek + day.tm_wday]);
  return takes_either_day_ ? by_date || by_week : by_date && by_week;
}

std::optional<time_t> Times::first_reading_from(time_t reading) const {
  if (year_) reading = std::max(reading, new_year(*year_));
  const time_t end = year_ ? new_year(*year_ + 1) : reading + kCycle;
  const auto skip_rest_of = [&](time_t unit) { reading += unit - reading % unit; };
  while (reading < end) {
    const std::tm parts = parts_of(reading);
    if (!has_day(parts)) {
      skip_rest_of(kDay);
    } else if (!hours_[parts.tm_hour]) {
      skip_rest_of(3600);
    } else if (!minutes_[parts.tm_min]) {
      skip_rest_of(60);
    } else if (!seconds_[parts.tm_sec]) {
      ++reading;
    } else {
      return reading;
    }
  }
  return std::nullopt;
}

std::optional<time_t> Times::next_after(time_t time) const {
  const time_t offset = offset_at(time);
  std::optional<time_t> reading = first_reading_from(time + offset + 1);
  if (!is_hourly()) {
    while (reading && first_time_showing(*reading) <= time) reading = first_reading_from(*reading + 1);
    return reading ? std::optional(first_time_showing(*reading)) : std::nullopt;
  }
  // It goes by what the clock shows, on each side of a change.
  for (time_t from = time; reading; reading = first_reading_from(from + offset_at(from))) {
    const time_t found = *reading - offset_at(from);
    if (offset_at(found) == offset_at(from)) return found;
    from = change_between(from, found);
  }
  return std::nullopt;
}

std::optional<time_t> Times::as_of(time_t now) const {
  const time_t today = (now + offset_at(now)) / kDay * kDay;
  const std::optional<time_t> reading = first_reading_from(year_           ? 0
                                                           : months_.all() ? today
                                                                           : new_year(parts_of(today).tm_year + 1900));
  return reading ? std::optional(first_time_showing(*reading)) : std::nullopt;
}

}  // namespace brine::schedule
