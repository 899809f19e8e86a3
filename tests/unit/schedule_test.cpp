#include <gtest/gtest.h>

#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "base/time.h"
#include "codec/yaml.h"
#include "schedule/timetable.h"

namespace brine::schedule {
namespace {

// In 2030, Berlin's clocks go from 2:00 to 3:00 on 31 March, and from 3:00 to 2:00 on 27 October.
class Schedule : public testing::Test {
 protected:
  void SetUp() override {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
  }
  void TearDown() override {
    unsetenv("TZ");
    tzset();
  }

  static time_t at(const std::string& text) { return Times::of_date(text).next_after(0).value(); }
  static std::string shown(time_t time) { return format_time(Clock::from_time_t(time), "%m-%d %H:%M %Z"); }

  static std::string following(const Times& times, const std::string& from, int count) {
    Strings found;
    for (std::optional<time_t> time = at(from); count-- > 0 && (time = times.next_after(*time));)
      found.push_back(shown(*time));
    return join(found, ", ");
  }

  void assign(std::string_view schedule) { timetable_.assign(yaml::load(schedule).as_dict(), {{"tea", "4pm"}}, now_); }
  void start(const std::string& time, std::string_view schedule) {
    set_clock(time);
    assign(schedule);
  }
  void set_clock(const std::string& time) { now_.clock = static_cast<double>(at(time)); }

  // Sleeps as a daemon would, and gives what ran and when.
  std::string pass(double minutes) {
    Strings runs;
    for (double left = 60 * minutes;;) {
      for (const Timetable::Run& run : timetable_.take_due(now_))
        runs.push_back(run.function + format_time(Clock::from_time_t(std::lround(now_.clock)), " %H:%M"));
      if (left <= 0) return join(runs, ", ");
      const double pause = std::min(timetable_.pause(now_), left);
      now_ = {now_.clock + pause, now_.steady + pause};
      left -= pause;
    }
  }

  Value note(std::string_view key) const { return timetable_.status("j", now_, kTimeFormat).get(key); }

  log::Silence silence_;
  int64_t running_ = 0;
  Now now_{};
  Timetable timetable_{[this](const std::string&) { return running_; }};
};

TEST_F(Schedule, CronLines) {
  const std::pair<const char*, const char*> cases[] = {
      {"*/20 9-10 * * *", "01-01 09:00 CET, 01-01 09:20 CET"},  {"0 0 13 * fri", "01-04 00:00 CET, 01-11 00:00 CET"},
      {"0 0 L * *", "01-31 00:00 CET, 02-28 00:00 CET"},        {"0 0 * * tue#2", "01-08 00:00 CET, 02-12 00:00 CET"},
      {"0 0 * * L5", "01-25 00:00 CET, 02-22 00:00 CET"},       {"0 0 * * sat-mon", "01-05 00:00 CET, 01-06 00:00 CET"},
      {"5/30 1 1 JUL *", "07-01 01:05 CEST, 07-01 01:35 CEST"}, {"@weekly", "01-06 00:00 CET, 01-13 00:00 CET"},
      {"0 0 * * 7", "01-06 00:00 CET, 01-13 00:00 CET"},        {"0 0 29 2 *", "02-29 00:00 CET, 02-29 00:00 CET"}};
  for (const auto& [line, expected] : cases)
    EXPECT_EQ(following(Times::of_cron(line), "2030-01-01", 2), expected) << line;
  for (const char* line : {"", "* * * *", "60 * * * *", "*/0 * * * *", "0 0 30 2 *", "R * * * *", "1,,2 * * * *"})
    EXPECT_THROW(Times::of_cron(line), Error) << line;
}

TEST_F(Schedule, Dates) {
  const std::pair<const char*, const char*> cases[] = {{"5:00pm", "01-01 17:00 CET, 01-02 17:00 CET"},
                                                       {"12 a.m.", "01-02 00:00 CET, 01-03 00:00 CET"},
                                                       {"Monday 17:30", "01-07 17:30 CET, 01-14 17:30 CET"},
                                                       {"2030-06-01T08:00:00", "06-01 08:00 CEST"},
                                                       {"6/1/2030 8:00am", "06-01 08:00 CEST"},
                                                       {"Sat, 1st of June 2030 at 8am", "06-01 08:00 CEST"},
                                                       {"Dec 24 6pm", "12-24 18:00 CET, 12-24 18:00 CET"},
                                                       {"2020-01-01", ""}};
  for (const auto& [text, expected] : cases)
    EXPECT_EQ(following(Times::of_date(text), "2030-01-01", 2), expected) << text;
  for (const char* text : {"", "soon", "25:00", "13pm", "2030-02-30", "17:00+02:00", "monsoon 5pm", "5pm UTC"})
    EXPECT_THROW(Times::of_date(text), Error) << text;
}

TEST_F(Schedule, DaylightSaving) {
  const Times nightly = Times::of_cron("30 2 * * *"), hourly = Times::of_cron("30 * * * *");
  EXPECT_EQ(following(nightly, "2030-03-30", 3), "03-30 02:30 CET, 03-31 03:00 CEST, 04-01 02:30 CEST");
  EXPECT_EQ(following(nightly, "2030-10-27", 2), "10-27 02:30 CEST, 10-28 02:30 CET");
  EXPECT_EQ(shown(nightly.next_after(at("2030-10-27 2:10") + 3600).value()), "10-28 02:30 CET");
  EXPECT_EQ(following(hourly, "2030-03-31 1:00", 2), "03-31 01:30 CET, 03-31 03:30 CEST");
  EXPECT_EQ(following(hourly, "2030-10-27 2:00", 3), "10-27 02:30 CEST, 10-27 02:30 CET, 10-27 03:30 CET");
}

TEST_F(Schedule, AnIntervalIgnoresTheClock) {
  start("2030-01-01 12:00", "j: {function: f, hours: 1, minutes: 30}");
  EXPECT_EQ(pass(100), "f 12:00, f 13:30");
  set_clock("2030-01-01 9:00");
  EXPECT_EQ(pass(100), "f 10:20");
}

TEST_F(Schedule, ASmallJumpNeitherLosesNorRepeatsARun) {
  start("2030-01-01 11:00", "j: {function: f, when: [12pm, '12:30']}");
  set_clock("2030-01-01 13:00");
  EXPECT_EQ(pass(1), "f 13:00");
  set_clock("2030-01-01 11:00");
  EXPECT_EQ(pass(600), "");
}

TEST_F(Schedule, ALargeJumpIsACorrection) {
  start("2030-01-01 11:00", "j: {function: f, cron: '0 12 * * *'}");
  set_clock("2035-01-01 20:00");
  EXPECT_EQ(pass(1), "");
  set_clock("2030-01-01 11:00");
  EXPECT_EQ(pass(120), "f 12:00");
}

TEST_F(Schedule, AnHourlyJobFollowsTheClockBack) {
  start("2030-01-01 11:50", "j: {function: f, cron: '*/15 * * * *'}");
  EXPECT_EQ(pass(15), "f 12:00");
  set_clock("2030-01-01 10:05");
  EXPECT_EQ(pass(15), "f 10:15");
}

TEST_F(Schedule, Conditions) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "f 21:00, f 00:00, f 03:00"},
      {"run_on_start: false", "f 00:00, f 03:00"},
      {"enabled: false", ""},
      {"dry_run: true", ""},
      {"range: {start: 10pm, end: 2am}", "f 00:00"},
      {"range: {start: 10pm, end: 2am, invert: true}", "f 21:00, f 03:00"},
      {"range: {start: Wed 1am, end: Friday 5pm}", "f 03:00"},
      {"skip_during_range: {start: 10pm, end: 1am}, run_after_skip_range: true", "f 21:00, f 01:00, f 03:00"},
      {"after: 2030-01-01 22:00", "f 00:00, f 03:00"},
      {"until: 2030-01-02 01:00", "f 21:00, f 00:00"},
      {"skip_explicit: [time: '2030-01-02T00:00:00'], run_explicit: [time: '2030-01-02T00:10:00']",
       "f 21:00, f 00:10, f 03:00"}};
  for (const auto& [keys, expected] : cases) {
    assign("{}");
    start("2030-01-01 21:00", fmt::format("j: {{function: f, hours: 3, {}}}", keys));
    EXPECT_EQ(pass(400), expected) << keys;
  }
}

TEST_F(Schedule, SettingsForAllJobs) {
  start("2030-01-01 15:00",
        "{j: {function: f, when: [tea, 6pm]}, skip_function: g, splay: {start: 60, end: 60},"
        " skip_during_range: {start: 5pm, end: 7pm}}");
  EXPECT_EQ(pass(240), "f 16:01, g 18:01");
  assign("{j: {function: f, seconds: 1}, enabled: false}");
  EXPECT_EQ(pass(1), "");
}

TEST_F(Schedule, AJobKeepsItsPlaceAndItsLimit) {
  start("2030-01-01 12:00", "j: {function: f, hours: 1, maxrunning: 2}");
  EXPECT_EQ(pass(30), "f 12:00");
  assign("j: {function: f, hours: 1, maxrunning: 2, enabled: true}");
  running_ = 1;
  EXPECT_EQ(pass(60), "f 13:00");
  running_ = 2;
  EXPECT_EQ(pass(60), "");
  EXPECT_EQ(note("_skip_reason"), "maxrunning");
  EXPECT_EQ(note("_next_fire_time"), "2030-01-01T15:00:00");
}

TEST_F(Schedule, AFaultyJobNeverRuns) {
  for (const char* job : {"[]", "{seconds: 1}", "{function: f, seconds: -1}", "{function: f, when: 17:00}",
                          "{function: f, seconds: 1, cron: '@daily'}", "{function: f, seconds: 1, range: 5}",
                          "{function: f, once: 5pm}", "{function: f, seconds: 1, splay: {start: 2, end: 1}}"}) {
    start("2030-01-01", fmt::format("j: {}", job));
    EXPECT_EQ(pass(2000), "") << job;
    EXPECT_TRUE(note("_error").truthy()) << job;
    EXPECT_TRUE(std::isinf(timetable_.pause(now_))) << job;
  }
}

}  // namespace
}  // namespace brine::schedule
