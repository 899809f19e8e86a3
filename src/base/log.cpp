#include "base/log.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <utility>

#include "base/log_control.h"
#include "base/secrets.h"
#include "base/strings.h"
#include "base/syslog.h"
#include "base/time.h"

namespace brine::log {
namespace {

constexpr std::array<std::string_view, 10> kLevelNames = {"all",  "garbage", "trace", "debug",    "profile",
                                                          "info", "warning", "error", "critical", "quiet"};
constexpr std::string_view kSyslog = "file:///dev/log";

constexpr std::string_view kEraseLine = "\r\033[K";

struct Sinks {
  Sink console;
  Sink file{.level = Level::Quiet};
  std::string destination;

  int silences = 0;
  Diversion::Taker diversion;
  std::string status;
  std::set<std::string> warned;
};

Sinks& sinks() {
  static Sinks instance;
  return instance;
}

std::string field_text(std::string_view field, const Sink& sink, Level level, std::string_view message) {
  std::string level_name = ascii_upper(kLevelNames.at(static_cast<size_t>(level)));
  if (field == "message" || field == "colormsg") return std::string(message);
  if (field == "levelname") return level_name;
  if (field == "bracketlevel" || field == "colorlevel") return fmt::format("[{:<8}]", level_name);
  if (field == "name") return "brine";
  if (field == "bracketname" || field == "colorname") return "[brine]";
  if (field == "process") return std::to_string(getpid());
  if (field == "bracketprocess" || field == "colorprocess") return fmt::format("[{:>5}]", getpid());
  if (field == "asctime") return format_time(Clock::now(), sink.date_format);
  if (field == "msecs") return format_time(Clock::now(), "%f").substr(0, 3);
  return field == "lineno" ? "0" : "";
}

// Fills in each %(field)-8s of the sink's format.
std::string format_line(const Sink& sink, Level level, std::string_view message) {
  const Views pieces = split(sink.format, "%(");
  std::string line(pieces.front());
  for (size_t i = 1; i < pieces.size(); ++i) {
    const Partition piece = partition(pieces[i], ")");
    const size_t type_at = std::min(piece.after.find_first_of("sdf"), piece.after.size());
    const int64_t width = parse_int(piece.after.substr(0, type_at)).value_or(0);
    const std::string text = field_text(piece.before, sink, level, message);
    line += width < 0 ? fmt::format("{:<{}}", text, -width) : fmt::format("{:>{}}", text, width);
    line += piece.after.substr(std::min(type_at + 1, piece.after.size()));
  }
  return line + '\n';
}

void write_syslog(std::string_view destination, Level level, const std::string& line) {
  const int facility = syslog_code(trim(destination.substr(kSyslog.size()), "/")).value_or(LOG_USER);
  constexpr std::array kPriorities = {LOG_INFO, LOG_WARNING, LOG_ERR, LOG_CRIT};
  const int rank = static_cast<int>(level) - static_cast<int>(Level::Info);
  syslog(facility | (rank < 0 ? LOG_DEBUG : kPriorities.at(rank)), "%s", line.c_str());
}

void write_file(Sinks& all, Level level, const std::string& line) {
  if (all.destination.starts_with(kSyslog)) return write_syslog(all.destination, level, line);
  // Opened for each line, so that the file can be rotated and a child process needs nothing from its parent.
  const auto open_log = [&] { return open(all.destination.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640); };
  int descriptor = open_log();
  if (descriptor < 0) {
    for (size_t slash = 0; (slash = all.destination.find('/', slash + 1)) != std::string::npos;) {
      mkdir(all.destination.substr(0, slash).c_str(), 0755);
    }
    descriptor = open_log();
  }
  const bool is_written = descriptor >= 0 && ::write(descriptor, line.data(), line.size()) >= 0;
  if (descriptor >= 0) close(descriptor);
  if (descriptor < 0 && errno == EMFILE) return;
  if (!is_written) {
    all.file.level = Level::Quiet;
    warning("Cannot write to the log file {}", all.destination);
  }
}

}  // namespace

std::optional<Level> parse_level(std::string_view name) {
  const std::string lower = ascii_lower(name);
  const auto* found = std::ranges::find(kLevelNames, lower == "warn" ? "warning" : lower);
  if (found == kLevelNames.end()) return std::nullopt;
  return static_cast<Level>(found - kLevelNames.begin());
}

void set_console(Sink sink) { sinks().console = std::move(sink); }

void set_file(Sink sink, std::string destination) {
  sinks().file = std::move(sink);
  sinks().destination = std::move(destination);
}

Silence::Silence() { ++sinks().silences; }
Silence::~Silence() { --sinks().silences; }

bool enabled(Level level) {
  return sinks().silences == 0 && level >= std::min(sinks().console.level, sinks().file.level);
}

void write(Level level, std::string_view message) {
  Sinks& all = sinks();
  if (all.diversion && all.diversion(level, message)) return;
  const std::string shown = for_output(message);
  if (level >= all.console.level) {
    const std::string line =
        fmt::format("{}{}{}", all.status.empty() ? "" : kEraseLine, format_line(all.console, level, shown), all.status);
    std::fwrite(line.data(), 1, line.size(), stderr);
  }
  if (level >= all.file.level) write_file(all, level, format_line(all.file, level, shown));
}

void warn_once(const std::string& message) {
  if (sinks().warned.insert(message).second) warning("{}", message);
}

Diversion::Diversion(Taker take) : earlier_(sinks().diversion) {
  sinks().warned.clear();
  sinks().diversion = [take = std::move(take), this](Level level, std::string_view message) {
    return take(level, message) || (earlier_ && earlier_(level, message));
  };
}

Diversion::~Diversion() { sinks().diversion = std::move(earlier_); }

bool can_show_status() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && isatty(STDOUT_FILENO) == 1 && terminal && std::string_view(terminal) != "dumb";
}

void show_status(std::string_view text) {
  if (text.empty() && sinks().status.empty()) return;
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  // A line that wrapped could not be erased, and a minion's text must not drive the terminal.
  std::string line = for_output(text);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  line.resize(std::min<size_t>(line.size(), window.ws_col > 0 ? window.ws_col - 1 : 79));
  sinks().status = line;
  line.insert(0, kEraseLine);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace brine::log
