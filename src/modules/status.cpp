// The status execution module.
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/regex.h"
#include "base/time.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/network.h"
#include "modules/proc.h"
#include "modules/storage/mounts.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

using proc::figure, proc::figures, proc::for_each_line, proc::Process;

Value uptime(Context&, const Args&) {
  const int64_t seconds = parse_int(partition(host::read_file("/proc/uptime"), ".").before).value_or(0);
  const Clock::time_point boot = Clock::now() - std::chrono::seconds(seconds);
  return Dict{{"seconds", seconds},
              {"since_iso", format_time(boot, "%Y-%m-%dT%H:%M:%S.%f", Zone::Utc)},
              {"since_t", Clock::to_time_t(boot)},
              {"days", seconds / 86400},
              {"time", fmt::format("{}:{}", seconds % 86400 / 3600, seconds % 3600 / 60)},
              {"users", proc::logins().size()}};
}

Value load_averages(Context&, const Args&) {
  std::array<double, 3> loads{};
  if (getloadavg(loads.data(), loads.size()) != 3) fail(Fault::Command, "The load averages cannot be read");
  return Dict{{"1-min", loads[0]}, {"5-min", loads[1]}, {"15-min", loads[2]}};
}

Value memory(Context&, const Args&) {
  Dict amounts;
  for_each_line("/proc/meminfo", [&](const Views& words) {
    amounts.set(trim_right(words[0], ":"), named_fields({"value", "unit"}, {words.begin() + 1, words.end()}));
  });
  return amounts;
}

Value matching_processes(Context&, const Args& args) {
  const Regex pattern(args.text("sig"));
  Strings pids;
  for (const Process& process : Process::all()) {
    const std::string line = join(process.arguments(), " ");
    if (process.pid != getpid() && !line.empty() && pattern.search(line)) pids.push_back(std::to_string(process.pid));
  }
  return join(pids, "\n");
}

Value processes(Context&, const Args&) {
  Dict all;
  for (const Process& process : Process::all()) {
    const Strings words = process.arguments();
    all.set(std::to_string(process.pid),
            Dict{{"user", process.user()}, {"cmd", words.empty() ? "[" + process.name() + "]" : join(words, " ")}});
  }
  return all;
}

Value processor_counters(Context&, const Args&) {
  Dict counters;
  for_each_line("/proc/stat", [&](const Views& words) {
    if (words[0] == "cpu") {
      counters.set("cpu", figures("user nice system idle iowait irq softirq steal", words, 1));
    } else if (words[0] == "intr" || words[0] == "softirq") {
      List each;
      for (const std::string_view word : std::span(words).subspan(2)) each.push_back(figure(word));
      counters.set(words[0], Dict{{"total", figure(words[1])}, {words[0] == "intr" ? "irqs" : "softirqs", each}});
    } else {
      counters.set(words[0], figure(words.at(1)));
    }
  });
  return counters;
}

Value processor_details(Context&, const Args&) {
  Dict details;
  const std::string report = host::read_file("/proc/cpuinfo");
  for (const std::string_view line : split_lines(report)) {
    const auto [name, value, found] = partition(line, ":");
    if (found) details.set(trim(name), trim(name) == "flags" ? Value::list_of(split_words(value)) : trim(value));
  }
  return details;
}

Value memory_counters(Context&, const Args&) {
  Dict counters;
  for_each_line("/proc/vmstat", [&](const Views& words) { counters.update(figures(words[0], words, 1)); });
  return counters;
}

// Each group is a line of names and a line of figures.
Value protocol_counters(Context&, const Args&) {
  Dict groups;
  std::string names;
  for_each_line("/proc/net/netstat", [&](const Views& words) {
    if (!names.empty()) groups.set(trim_right(words[0], ":"), figures(names, words, 1));
    names = names.empty() ? join(std::span(words).subspan(1), " ") : "";
  });
  return groups;
}

Value space(Context&, const Args& args) {
  Strings paths = to_strings(args.rest());
  Strings types = paths.empty() ? Strings{"*"} : paths;
  std::erase_if(paths, [](const std::string& path) { return !path.starts_with('/'); });
  for (const storage::Mount& mount : storage::mounts()) {
    if (std::ranges::any_of(types, [&](const std::string& type) { return glob_match(type, mount.fstype); }))
      paths.push_back(mount.point);
  }
  Dict all;
  for (const std::string& path : paths) {
    struct statvfs info{};
    if (statvfs(host::c_path(path), &info) != 0) continue;
    all.set(path, Dict{{"available", info.f_bavail * info.f_frsize}, {"total", info.f_blocks * info.f_frsize}});
  }
  return all;
}

// Whether w has a column for where a user comes from depends on how it was built, so its heading is read.
Value sessions(Context&, const Args&) {
  const std::string listing = proc::logins().empty() ? "" : read_tool({"w"});
  const Partition table = partition(partition(listing, "\n").after, "\n");
  const std::string heading = replace_all(ascii_lower(table.before), "@", "");
  const Views columns = split_words(heading);
  List all;
  for (const std::string_view line : split_lines(table.after)) {
    const Views words = split_words(line);
    if (columns.empty() || words.size() < columns.size()) continue;
    Dict session = named_fields(columns, words);
    session.set("what", join(std::span(words).subspan(columns.size() - 1), " "));
    session.erase("from");
    all.emplace_back(session);
  }
  return all;
}

Value everything(Context& context, const Args&) {
  Dict all;
  for (const std::string_view name :
       split_words("cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats w")) {
    all.set(name, context.call(fmt::format("status.{}", name)));
  }
  return all;
}

Value selection(Context& context, const Args&) {
  Dict picked;
  const Value options = context.call("config.dot_vals", {"status"});
  for (const auto& [option, names] : options.as_dict()) {
    const std::string_view function = option.as_str().substr(0, option.as_str().rfind('.'));
    if (function == "status.custom" || !context.has_function(function)) continue;
    const Value all = context.call(function);
    for (const Value& name : listify(names)) picked.set(name, all.as_dict().get(name, "UNKNOWN"));
  }
  return picked;
}

Value is_connected(Context& context, const Args& args) {
  const std::vector<ip::Address> addresses =
      args.flag("master") ? host::resolve(args.text("master")) : std::vector<ip::Address>();
  if (addresses.empty()) return {};
  const Value connections = context.call("network.active_tcp");
  return std::ranges::any_of(connections.as_dict(), [&](const Dict::Entry& connection) {
    const Dict& ends = connection.value.as_dict();
    const std::string port = str(ends.get("remote_port"));
    return (port == str(context.option("master_port")) || port == str(context.option("publish_port"))) &&
           std::ranges::count(addresses, ip::Address::parse(str(ends.get("remote_addr")))) > 0;
  });
}

Value is_reachable(Context& context, const Args& args) {
  return args.flag("master") && context.call("network.connect", {args["master"], context.option("master_port")})
                                    .as_dict()
                                    .get("result")
                                    .truthy();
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
    {"status.procs", "The user and command line of each process, by id.", {}, processes},
    {"status.cpustats", "The figures in /proc/stat.", {}, processor_counters},
    {"status.cpuinfo", "What /proc/cpuinfo says of the last processor.", {}, processor_details},
    {"status.vmstats", "The figures in /proc/vmstat.", {}, memory_counters},
    {"status.netstats", "The figures in /proc/net/netstat.", {}, protocol_counters},
    {"status.diskstats",
     "The counters of each disk.",
     {},
     [](Context&, const Args&) { return Value(proc::disk_counters()); }},
    {"status.netdev",
     "The counters of each interface.",
     {},
     [](Context&, const Args&) { return Value(proc::interface_counters()); }},
    {"status.diskusage",
     "The total and available bytes of file systems.",
     {{"*args", "Paths, and globs for types of file system. By default, all."}},
     space},
    {"status.w", "Who is logged in, and what they are running.", {}, sessions},
    {"status.version",
     "The kernel's description of itself.",
     {},
     [](Context&, const Args&) -> Value { return trim(host::read_file("/proc/version")); }},
    {"status.all_status", "What most of the other status functions return, by name.", {}, everything},
    {"status.custom", "The figures that options such as `status.cpustats.default` list.", {}, selection},
    {"status.master",
     "Whether this machine has a connection to a master. None if the name is unknown.",
     {{"master=None", "Its name or address."},
      {"connected=True", "The minion notices a lost connection itself.", Support::NoEffect}},
     is_connected},
    {"status.ping_master",
     "Whether a master's port accepts connections.",
     {{"master", "Its name or address."}},
     is_reachable},
};

}  // namespace

void add_status_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
