// The status execution module.
#include <unistd.h>
#include <utmpx.h>

#include <array>
#include <cstdlib>

#include "base/regex.h"
#include "base/time.h"
#include "base/utf8.h"
#include "func/registry.h"
#include "host/files.h"

namespace brine {
namespace {

int logged_in_users() {
  int count = 0;
  setutxent();
  while (const utmpx* record = getutxent()) count += record->ut_type == USER_PROCESS ? 1 : 0;
  endutxent();
  return count;
}

Value uptime(Context&, const Args&) {
  const int64_t seconds = parse_int(partition(host::read_file("/proc/uptime"), ".").before).value_or(0);
  const Clock::time_point boot = Clock::now() - std::chrono::seconds(seconds);
  return Dict{{"seconds", seconds},
              {"since_iso", format_time(boot, "%Y-%m-%dT%H:%M:%S.%f", Zone::Utc)},
              {"since_t", Clock::to_time_t(boot)},
              {"days", seconds / 86400},
              {"time", fmt::format("{}:{}", seconds % 86400 / 3600, seconds % 3600 / 60)},
              {"users", logged_in_users()}};
}

Value load_averages(Context&, const Args&) {
  std::array<double, 3> loads{};
  if (getloadavg(loads.data(), loads.size()) != 3) fail(Fault::Command, "The load averages cannot be read");
  return Dict{{"1-min", loads[0]}, {"5-min", loads[1]}, {"15-min", loads[2]}};
}

Value memory(Context&, const Args&) {
  Dict figures;
  const std::string report = host::read_file("/proc/meminfo");
  for (const std::string_view line : split_lines(report)) {
    const Views words = split_words(line);
    if (words.size() < 2) continue;
    Dict figure = {{"value", words[1]}};
    if (words.size() > 2) figure.set("unit", words[2]);
    figures.set(trim_right(words[0], ":"), figure);
  }
  return figures;
}

Value matching_processes(Context&, const Args& args) {
  const Regex pattern(args.text("sig"));
  Strings pids;
  for (const std::string& pid : host::list_directory("/proc")) {
    if (!is_digits(pid) || parse_int(pid) == getpid()) continue;
    const std::string line = replace_all(host::try_read_file("/proc/" + pid + "/cmdline").value_or(""), {"\0", 1}, " ");
    if (!line.empty() && pattern.search(utf8::replace_invalid(trim(line)))) pids.push_back(pid);
  }
  return join(pids, "\n");
}

constexpr FunctionDef kFunctions[] = {
    {"status.time",
     "The local time.",
     {{"format='%A, %d. %B %Y %I:%M%p'", "As for strftime."}},
     [](Context&, const Args& args) -> Value { return format_time(Clock::now(), args.text("format")); }},
    {"status.uptime", "How long the machine has been up.", {}, uptime},
    {"status.loadavg", "The load averages.", {}, load_averages},
    {"status.meminfo", "The figures in /proc/meminfo.", {}, memory},
    {"status.nproc",
     "The number of processors.",
     {},
     [](Context& context, const Args&) { return context.grain("num_cpus"); }},
    {"status.pid",
     "The ids of the processes whose command line matches, a line each.",
     {{"sig", "A regular expression."}},
     matching_processes},
};

}  // namespace

void add_status_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
