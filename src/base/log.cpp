#include "base/log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/log_control.h"
#include "base/log_outlet.h"
#include "base/secrets.h"
#include "base/strings.h"
#include "base/syslog.h"
#include "base/time.h"
#include "base/utf8.h"

namespace brine::log {
namespace {

constexpr std::array<std::string_view, 10> kLevelNames = {"all",  "garbage", "trace", "debug",    "profile",
                                                          "info", "warning", "error", "critical", "quiet"};
constexpr std::string_view kJournalSocket = "/run/systemd/journal/socket";
// With its escapes, that much still fits into a datagram.
constexpr size_t kMostSentBytes = 10'000;

constexpr std::string_view kEraseLine = "\r\033[K";

struct Sinks {
  Sink console;
  Sink file{.level = Level::Quiet};
  std::string destination;
  std::optional<Outlet> outlet;  // In place of the file.
  std::optional<Outlet> extra;
  int64_t most_bytes = 0, backups = 0;
  bool indents_console = false;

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
  std::string level_name = name_of(level);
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

std::string indented(std::string_view message) { return join(split_lines(message), "\n    "); }

int priority_of(Level level) {
  constexpr std::array kPriorities = {LOG_INFO, LOG_WARNING, LOG_ERR, LOG_CRIT};
  const int rank = static_cast<int>(level) - static_cast<int>(Level::Info);
  return rank < 0 ? LOG_DEBUG : kPriorities.at(rank);
}

// On one line, with control characters as rsyslog shows them.
std::string syslog_record(int facility, Level level, std::string_view message) {
  std::string record = fmt::format("<{}>", facility | priority_of(level));
  const std::string line = format_line(sinks().file, level, message);
  for (const char byte : trim_right(line, "\n"))
    record += static_cast<unsigned char>(byte) < ' ' ? fmt::format("#{:03o}", int{byte}) : std::string(1, byte);
  return record;
}

// In the journal's own protocol, where a value that is given with its length may hold anything.
std::string journal_record(Level level, std::string_view message) {
  std::string record =
      fmt::format("PRIORITY={}\nSYSLOG_IDENTIFIER={}\nMESSAGE\n", priority_of(level), program_invocation_short_name);
  for (int byte = 0; byte < 8; ++byte) record += static_cast<char>(uint64_t{message.size()} >> (8 * byte));
  return record.append(message) + '\n';
}

// Nullopt for a plain path.
std::optional<Outlet> outlet_for(std::string_view destination, Level least) {
  const auto [scheme, rest, is_url] = partition(destination, "://");
  if (!is_url) return std::nullopt;
  if (scheme == "journal") return Outlet(Outlet::Kind::Local, std::string(kJournalSocket), "", least, journal_record);
  if (scheme != "file" && scheme != "udp" && scheme != "tcp")
    fail(Fault::Config, "The log_file must be a path, or start with file://, udp://, tcp:// or journal://");
  const size_t slash = std::min(rest.rfind('/'), rest.size());
  const std::string_view last = trim_left(rest.substr(slash), "/");
  const bool has_facility = scheme == "file" ? ascii_upper(last).starts_with("LOG_") : !last.empty();
  const std::optional<int> facility = has_facility ? syslog_code(last) : LOG_USER;
  if (!facility || (*facility & LOG_PRIMASK) != 0) fail(Fault::Config, "The syslog facility '{}' is not known", last);
  const std::string_view place = has_facility ? rest.substr(0, slash) : trim_right(rest, "/");
  const auto encode = [facility = *facility, ending = scheme == "tcp" ? "\n" : ""](Level level,
                                                                                   std::string_view message) {
    return syslog_record(facility, level, message) + ending;
  };
  if (scheme == "file") return Outlet(Outlet::Kind::Local, std::string(place), "", least, encode);
  const size_t colon = place.ends_with(']') ? std::string_view::npos : place.rfind(':');
  return Outlet(scheme == "tcp" ? Outlet::Kind::Tcp : Outlet::Kind::Udp,
                std::string(trim(place.substr(0, colon), "[]")),
                std::string(colon == std::string_view::npos ? "514" : place.substr(colon + 1)), least, encode);
}

// Returns whether the open file is no longer the log. Several processes may find it full, and one of them renames it.
bool rotate(const Sinks& all, int descriptor, size_t coming) {
  struct stat opened{}, named{};
  if (all.most_bytes <= 0 || all.backups <= 0 || fstat(descriptor, &opened) != 0 || opened.st_size == 0 ||
      std::cmp_less(opened.st_size + coming, all.most_bytes) || flock(descriptor, LOCK_EX | LOCK_NB) != 0)
    return false;
  if (stat(all.destination.c_str(), &named) != 0 || named.st_ino != opened.st_ino) return true;
  const auto backup = [&](int64_t number) { return fmt::format("{}.{}", all.destination, number); };
  for (int64_t number = all.backups; number > 1; --number) rename(backup(number - 1).c_str(), backup(number).c_str());
  return rename(all.destination.c_str(), backup(1).c_str()) == 0;
}

void write_file(Sinks& all, const std::string& line) {
  // Opened for each line, so that the file can be rotated and a child process needs nothing from its parent.
  const auto open_log = [&] { return open(all.destination.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640); };
  int descriptor = open_log();
  if (descriptor < 0) {
    for (size_t slash = 0; (slash = all.destination.find('/', slash + 1)) != std::string::npos;) {
      mkdir(all.destination.substr(0, slash).c_str(), 0755);
    }
    descriptor = open_log();
  }
  if (descriptor >= 0 && rotate(all, descriptor, line.size())) close(std::exchange(descriptor, open_log()));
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

std::string name_of(Level level) { return ascii_upper(kLevelNames.at(static_cast<size_t>(level))); }

void set_console(Sink sink) { sinks().console = std::move(sink); }

void set_file(Sink sink, std::string destination) {
  sinks().outlet = outlet_for(destination, sink.level);
  sinks().file = std::move(sink);
  sinks().destination = std::move(destination);
}

void set_extra_outlet(Outlet outlet) { sinks().extra = std::move(outlet); }

void resolve_outlets() {
  for (std::optional<Outlet>* outlet : {&sinks().outlet, &sinks().extra}) {
    if (*outlet && !(*outlet)->resolve()) warning("The name of a listener for the log cannot be resolved");
  }
}

void set_rotation(int64_t most_bytes, int64_t backups) {
  sinks().most_bytes = most_bytes;
  sinks().backups = backups;
}

void indent_on_console() { sinks().indents_console = true; }

Silence::Silence() { ++sinks().silences; }
Silence::~Silence() { --sinks().silences; }

bool enabled(Level level) {
  const Sinks& all = sinks();
  return all.silences == 0 &&
         level >= std::min({all.console.level, all.file.level, all.extra ? all.extra->least() : Level::Quiet});
}

void write(Level level, std::string_view message) {
  Sinks& all = sinks();
  if (all.diversion && all.diversion(level, message)) return;
  const std::string shown = for_output(message);
  if (level >= all.console.level) {
    const std::string line =
        fmt::format("{}{}{}", all.status.empty() ? "" : kEraseLine,
                    format_line(all.console, level, all.indents_console ? indented(shown) : shown), all.status);
    std::fwrite(line.data(), 1, line.size(), stderr);
  }
  if (!all.outlet && level >= all.file.level) write_file(all, format_line(all.file, level, indented(shown)));
  for (std::optional<Outlet>* outlet : {&all.outlet, &all.extra}) {
    if (*outlet) (*outlet)->write(level, utf8::replace_invalid(std::string_view(shown).substr(0, kMostSentBytes)));
  }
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
