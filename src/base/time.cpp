#include "base/time.h"

#include <fmt/core.h>

#include <ctime>
#include <thread>

namespace brine {

std::string format_time(Clock::time_point time, std::string_view format, Zone zone) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  std::string pattern;
  for (size_t i = 0; i < format.size(); ++i) {
    if (format.substr(i, 2) == "%f") {
      pattern += fmt::format("{:06}", std::chrono::duration_cast<std::chrono::microseconds>(time - seconds).count());
      ++i;
    } else {
      pattern += format[i];
      if (format.substr(i, 2) == "%%") pattern += format[i++];
    }
  }
  const std::time_t since_epoch = Clock::to_time_t(seconds);
  std::tm parts{};
  (zone == Zone::Utc ? gmtime_r : localtime_r)(&since_epoch, &parts);
  std::string text(pattern.size() * 16 + 1, '\0');  // No conversion of two characters gives more than 32.
  text.resize(std::strftime(text.data(), text.size(), pattern.c_str(), &parts));
  return text;
}

void sleep_seconds(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

}  // namespace brine
