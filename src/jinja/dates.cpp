#include "jinja/dates.h"

#include <cmath>
#include <ctime>

#include "base/error.h"
#include "base/inputs.h"
#include "base/regex.h"
#include "base/strings.h"
#include "base/time.h"
#include "value/number.h"

namespace brine::jinja {
namespace {

constexpr const char* kDayLayouts[] = {"%Y-%m-%d", "%m/%d/%Y", "%Y/%m/%d",  "%d.%m.%Y",
                                       "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"};

// Each reader takes what it understands from the front of the text, and moves the time accordingly.
class DateReader {
 public:
  explicit DateReader(std::string_view text) : text_(ascii_lower(trim(text))), rest_(text_) {
    const std::time_t now = std::time(nullptr);
    localtime_r(&now, &time_);
  }

  std::optional<std::time_t> run() {
    if (text_.empty()) return std::nullopt;
    if (!named_day()) calendar_day();
    time_of_day();
    while (shift()) {
    }
    time_.tm_isdst = -1;
    return rest_.empty() ? std::optional(std::mktime(&time_)) : std::nullopt;
  }

 private:
  std::optional<Regex::Match> take(std::string_view pattern) {
    std::optional<Regex::Match> match = Regex(pattern).match(rest_);
    if (match) rest_ = trim_left(rest_.substr(match->end));
    return match;
  }

  static int number(const Regex::Match& match, size_t group) {
    return static_cast<int>(parse_int(match.group(group)).value_or(0));
  }

  void set_clock(int hour, int minute, int second) {
    time_.tm_hour = hour;
    time_.tm_min = minute;
    time_.tm_sec = second;
  }

  bool named_day() {
    const auto word = take("now|today|midnight|noon|tomorrow|yesterday");
    if (!word || word->group(0) == "now") return word.has_value();
    time_.tm_mday += word->group(0) == "tomorrow" ? 1 : word->group(0) == "yesterday" ? -1 : 0;
    set_clock(word->group(0) == "noon" ? 12 : 0, 0, 0);
    return true;
  }

  void calendar_day() {
    const auto try_layout = [&](const char* layout) {
      std::tm day{};
      const char* end = strptime(text_.c_str(), layout, &day);
      if (!end || day.tm_year < -900) return false;  // %Y would also take the 12 of 12/01/02.
      time_ = day;
      rest_ = trim_left(end);
      return true;
    };
    if (text_.size() == 8 && is_digits(text_) && try_layout("%Y%m%d")) return;
    for (const char* layout : kDayLayouts) {
      if (try_layout(layout)) return;
    }
  }

  // As in Salt, a zone is read and then dropped, so the clock shows what was written.
  void time_of_day() {
    const auto clock =
        take(R"(t?([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.\d+)?)? ?(?:([ap])m)? ?(?:z|utc|gmt|[-+]\d\d:?\d\d)?)");
    if (!clock) return;
    const int hour = number(*clock, 1);
    set_clock(clock->groups[4] ? hour % 12 + (clock->group(4) == "p" ? 12 : 0) : hour, number(*clock, 2),
              number(*clock, 3));
  }

  bool shift() {
    const auto step =
        take(R"((?:([-+]?) ?(\d{1,8})|(next|last)) ?(sec|min|hour|day|week|month|year)(?:ond|ute)?s?\b(?: ago)?)");
    if (!step) return false;
    const bool is_back = (step->group(1) == "-" || step->group(3) == "last") != contains(text_, " ago");
    const int amount = (step->groups[3] ? 1 : number(*step, 2)) * (is_back ? -1 : 1);
    const std::string_view unit = step->group(4);
    int& field = unit == "sec"     ? time_.tm_sec
                 : unit == "min"   ? time_.tm_min
                 : unit == "hour"  ? time_.tm_hour
                 : unit == "month" ? time_.tm_mon
                 : unit == "year"  ? time_.tm_year
                                   : time_.tm_mday;
    field += unit == "week" ? amount * 7 : amount;
    return true;
  }

  std::string text_;
  std::string_view rest_;
  std::tm time_{};
};

std::optional<double> seconds_of(const Value& date) {
  if (!date.is_str()) return date.as_float();
  if (const std::optional<std::time_t> written = DateReader(date.as_str()).run()) return static_cast<double>(*written);
  return read_float(trim_left(date.as_str(), "@"));
}

}  // namespace

std::string format_date(const Value& date, std::string_view format) {
  constexpr double kMostSeconds = 9e9;  // The clock counts nanoseconds in 64 bits.
  Inputs::note_unrepeatable();
  if (date.is_none()) return format_time(Clock::now(), format);
  const std::optional<double> seconds = seconds_of(date);
  if (!seconds || !(std::abs(*seconds) < kMostSeconds)) fail(Fault::Value, "Unable to parse {}", date);
  return format_time(Clock::time_point(std::chrono::microseconds(std::llround(*seconds * 1e6))), format);
}

}  // namespace brine::jinja
