// Times on the local clock that come round: a cron line, or a date that leaves parts out. Nothing here reads the clock.
#pragma once

#include <bitset>
#include <ctime>
#include <optional>
#include <string>

namespace brine::schedule {

class Times {
 public:
  // These fail with Fault::Value.
  // Five fields, perhaps followed by the second; or a word such as @daily.
  static Times of_cron(std::string_view line);
  // "5:00pm" is every day, "Monday 17:00" every week, and "2030-01-31T17:00:00" once.
  static Times of_date(std::string_view text);
  // One time, by strptime's rules.
  static Times of_format(const std::string& text, const std::string& format);

  // A time that daylight saving skips comes when the clock has jumped. One that it repeats comes once, unless
  // is_hourly().
  std::optional<time_t> next_after(time_t time) const;
  // The one that is meant on the day of `now`, which may have passed.
  std::optional<time_t> as_of(time_t now) const;

  bool is_hourly() const { return hours_.count() == 24; }
  bool is_single() const { return year_.has_value(); }

 private:
  using Set = std::bitset<64>;

  void set_clock(int hour, int minute, int second);
  void read_weekdays(std::string_view field);
  bool has_day(const std::tm& day) const;
  // Both are readings of the local clock, counted as if it showed UTC.
  std::optional<time_t> first_reading_from(time_t reading) const;

  std::optional<int> year_;
  Set months_ = ~Set(), days_ = ~Set();  // Day 0 is the last of the month.
  Set weekdays_ = ~Set();                // A row of seven for each of the five weeks of a month, then one for its last.
  bool takes_either_day_ = false;
  Set hours_, minutes_, seconds_;
};

}  // namespace brine::schedule
