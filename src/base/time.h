#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace brine {

using Clock = std::chrono::system_clock;

enum class Zone { Local, Utc };

// strftime, with Python's %f for microseconds.
std::string format_time(Clock::time_point time, std::string_view format, Zone zone = Zone::Local);

void sleep_seconds(double seconds);

}  // namespace brine
