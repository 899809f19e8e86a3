// The process's log: standard error and a file, each with its own level.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>

namespace brine::log {

enum class Level { All, Garbage, Trace, Debug, Profile, Info, Warning, Error, Critical, Quiet };

// Salt's names: "warning", "quiet" and so on.
std::optional<Level> parse_level(std::string_view name);

struct Sink {
  Level level = Level::Warning;
  std::string format = "[%(levelname)-8s] %(message)s";  // With the fields of Python's logging.
  std::string date_format = "%H:%M:%S";
};

void set_console(Sink sink);
// `destination` is a path, or a syslog socket as file:///dev/log[/FACILITY]. It is opened by the first message.
void set_file(Sink sink, std::string destination);

bool enabled(Level level);
void write(Level level, std::string_view message);

// Nothing is logged while one of these lives.
class Silence {
 public:
  Silence();
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence();
};

template <Level kLevel>
struct Writer {
  template <typename... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) const {
    if (enabled(kLevel)) write(kLevel, fmt::vformat(format, fmt::make_format_args(args...)));
  }
};

inline constexpr Writer<Level::Trace> trace;
inline constexpr Writer<Level::Debug> debug;
inline constexpr Writer<Level::Profile> profile;
inline constexpr Writer<Level::Info> info;
inline constexpr Writer<Level::Warning> warning;
inline constexpr Writer<Level::Error> error;
inline constexpr Writer<Level::Critical> critical;

}  // namespace brine::log
