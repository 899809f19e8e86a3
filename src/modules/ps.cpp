// The ps execution module. Its figures are named and counted as psutil does it.
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <csignal>

#include "base/regex.h"
#include "base/time.h"
#include "func/registry.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/proc.h"
#include "modules/storage/mounts.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

using proc::figures, proc::for_each_line, proc::Process;

double share(double part, double whole) { return whole > 0 ? std::round(part / whole * 1000) / 10 : 0; }
double in_seconds(const Value& ticks) { return ticks.as_float() / static_cast<double>(sysconf(_SC_CLK_TCK)); }

// The first figure of each line of a file such as /proc/meminfo, by the word before it.
Dict first_figures(const std::string& path) {
  Dict all;
  for_each_line(path, [&](const Views& words) { all.update(figures(trim_right(words[0], ":"), words, 1)); });
  return all;
}

int64_t boot_time() { return first_figures("/proc/stat").at("btime").as_int(); }

// From its stat file, in which the name comes first and may hold anything. Empty once it has ended.
Dict accounting_of(const Process& process) {
  const std::string text = process.read("stat");
  return figures("state ppid - - - - - - - - - user system children_user children_system - nice num_threads - started",
                 split_words(std::string_view(text).substr(text.rfind(')') + 1)));
}

std::string_view state_in(const Dict& accounting) {
  const Views names = split_words("running sleeping disk-sleep stopped tracing-stop zombie dead idle parked");
  const size_t position = std::string_view("RSDTtZXIP").find(str(accounting.get("state")));
  return position < names.size() ? names[position] : "?";
}

Dict times_in(const Dict& accounting) {
  Dict times;
  for (const std::string_view name : split_words("user system children_user children_system"))
    times.set(name, in_seconds(accounting.get(name, 0)));
  return times;
}

Dict memory_of(const Process& process) {
  Dict sizes = figures("vms rss shared text lib data dirty", split_words(process.read("statm")));
  for (auto& [name, size] : sizes) size = size.as_int() * sysconf(_SC_PAGESIZE);
  Dict ordered = {{"rss", sizes.get("rss", 0)}};
  ordered.update(sizes);
  return ordered;
}

Dict memory() {
  const Dict kibibytes = first_figures("/proc/meminfo");
  const auto bytes = [&](std::string_view name) { return kibibytes.get(name, 0).as_int() * 1024; };
  const int64_t total = bytes("MemTotal"), used = total - bytes("MemAvailable");
  return {{"total", total},
          {"available", total - used},
          {"percent", share(used, total)},
          {"used", used},
          {"free", bytes("MemFree")},
          {"active", bytes("Active")},
          {"inactive", bytes("Inactive")},
          {"buffers", bytes("Buffers")},
          {"cached", bytes("Cached") + bytes("SReclaimable")},
          {"shared", bytes("Shmem")},
          {"slab", bytes("Slab")}};
}

Value swap(Context&, const Args&) {
  const Dict kibibytes = first_figures("/proc/meminfo"), pages = first_figures("/proc/vmstat");
  const int64_t total = kibibytes.get("SwapTotal", 0).as_int() * 1024,
                unused = kibibytes.get("SwapFree", 0).as_int() * 1024;
  return Dict{{"total", total},
              {"used", total - unused},
              {"free", unused},
              {"percent", share(total - unused, total)},
              {"sin", pages.get("pswpin", 0).as_int() * sysconf(_SC_PAGESIZE)},
              {"sout", pages.get("pswpout", 0).as_int() * sysconf(_SC_PAGESIZE)}};
}

List values_of(const Dict& fields) {
  List values;
  for (const Dict::Entry& field : fields) values.push_back(field.value);
  return values;
}

Dict describe(const Process& process, const Dict& accounting) {
  const auto link = [&](std::string_view name) {
    char target[PATH_MAX] = {};
    return readlink(fmt::format("/proc/{}/{}", process.pid, name).c_str(), target, sizeof target - 1) > 0
               ? Value(target)
               : Value();
  };
  const auto ids = [&](std::string_view key) {
    const Strings words = process.status(key);
    return values_of(figures("real effective saved", {words.begin(), words.end()}));
  };
  const Dict sizes = memory_of(process);
  return {{"pid", process.pid},
          {"ppid", accounting.get("ppid")},
          {"name", process.name()},
          {"exe", link("exe")},
          {"cwd", link("cwd")},
          {"cmdline", Value::list_of(process.arguments())},
          {"status", state_in(accounting)},
          {"username", process.user()},
          {"uids", ids("Uid")},
          {"gids", ids("Gid")},
          {"create_time", static_cast<double>(boot_time()) + in_seconds(accounting.get("started", 0))},
          {"nice", accounting.get("nice")},
          {"num_threads", accounting.get("num_threads")},
          {"num_fds", host::glob(fmt::format("/proc/{}/fd/*", process.pid)).size()},
          {"cpu_times", values_of(times_in(accounting))},
          {"memory_info", values_of(sizes)},
          {"memory_percent", sizes.get("rss").as_float() * 100 / memory().at("total").as_float()}};
}

// kill() would take 0 and below for groups of processes.
Process process_in(const Args& args) {
  const int64_t pid = args.integer("pid");
  if (pid <= 0 || pid > INT32_MAX) Args::reject("pid", fmt::format("{} is not the id of a process", pid));
  return {static_cast<pid_t>(pid)};
}

Value process_details(Context&, const Args& args) {
  const Process process = process_in(args);
  const Dict accounting = accounting_of(process);
  if (accounting.empty()) fail_for("pid", fmt::format("process PID not found (pid={})", process.pid));
  Dict all = describe(process, accounting), picked;
  for (const Value& name : listify(args["attrs"])) {
    if (!all.contains(name))
      fail_for("attrs", fmt::format("invalid attr name '{}'. There are: {}", name, join(to_strings(all.keys()), ", ")));
    picked.set(name, all.at(name));
  }
  return picked.empty() ? all : picked;
}

Value busiest(Context&, const Args& args) {
  const auto time_used = [](const Process& process) {
    const Dict times = times_in(accounting_of(process));
    return times.at("user").as_float() + times.at("system").as_float();
  };
  std::vector<std::pair<double, pid_t>> ranking;
  for (const Process& process : Process::all()) ranking.emplace_back(time_used(process), process.pid);
  sleep_seconds(args.number("interval"));
  for (auto& [time, pid] : ranking) time -= time_used({pid});
  std::ranges::sort(ranking);
  List rows;
  for (const auto& [time, pid] : ranking) {
    const Dict accounting = accounting_of({pid});
    if (accounting.empty() || std::ssize(rows) >= args.integer("num_processes")) continue;
    const Dict all = describe({pid}, accounting);
    rows.emplace_back(Dict{{"cmd", all.get(all.get("cmdline").truthy() ? "cmdline" : "name")},
                           {"user", all.get("username")},
                           {"status", all.get("status")},
                           {"pid", pid},
                           {"create_time", all.get("create_time")},
                           {"cpu", times_in(accounting)},
                           {"mem", memory_of({pid})}});
  }
  return rows;
}

// Never this process, whose own command line holds the pattern.
List matching(const Args& args, bool is_regex) {
  const Regex pattern(is_regex ? args.text("pattern") : Regex::escape(args.text("pattern")));
  List pids;
  for (const Process& process : Process::all()) {
    if (process.pid == getpid() || !pattern.search(args.flag("full") ? join(process.arguments(), " ") : process.name()))
      continue;
    if (args["user"].is_none() || process.user() == args.text("user")) pids.emplace_back(process.pid);
  }
  return pids;
}

bool send_signal(pid_t pid, const Args& args) {
  if (kill(pid, static_cast<int>(args.integer("signal"))) == 0) return true;
  if (errno != ESRCH) fail_errno(std::to_string(pid));
  return false;
}

Value kill_matching(Context&, const Args& args) {
  if (args.text("pattern").empty()) Args::reject("pattern", "An empty pattern would match every process");
  List pids = matching(args, false);
  std::erase_if(pids, [&](const Value& pid) { return !send_signal(static_cast<pid_t>(pid.as_int()), args); });
  return pids.empty() ? Value() : Dict{{"killed", pids}};
}

Value in_state(Context&, const Args& args) {
  List found;
  for (const Process& process : Process::all()) {
    if (state_in(accounting_of(process)) == args.text("status"))
      found.emplace_back(Dict{{"pid", process.pid}, {"name", process.name()}});
  }
  return found;
}

List processor_times(bool of_each) {
  List all;
  for_each_line("/proc/stat", [&](const Views& words) {
    if (!words[0].starts_with("cpu") || (words[0] != "cpu") != of_each) return;
    Dict times = figures("user nice system idle iowait irq softirq steal guest guest_nice", words, 1);
    for (auto& [name, time] : times) time = in_seconds(time);
    all.emplace_back(times);
  });
  return all;
}

Value processor_use(Context&, const Args& args) {
  const List before = processor_times(args.flag("per_cpu"));
  sleep_seconds(args.flag("interval") ? args.number("interval") : 0);
  const List after = processor_times(args.flag("per_cpu"));
  List shares;
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    const auto passed = [&](std::string_view names) {
      double sum = 0;
      for (const std::string_view name : split_words(names))
        sum += after[i].as_dict().at(name).as_float() - before[i].as_dict().at(name).as_float();
      return sum;
    };
    const double busy = passed("user nice system irq softirq steal");
    shares.emplace_back(share(busy, busy + passed("idle iowait")));
  }
  return args.flag("per_cpu") ? shares : shares.at(0);
}

Dict space_at(const std::string& path) {
  struct statvfs info{};
  host::check(statvfs(host::c_path(path), &info), path);
  const uint64_t used = (info.f_blocks - info.f_bfree) * info.f_frsize, unused = info.f_bavail * info.f_frsize;
  return {{"total", info.f_blocks * info.f_frsize},
          {"used", used},
          {"free", unused},
          {"percent", share(used, used + unused)}};
}

template <bool kWithSpace>
Value partitions(Context&, const Args& args) {
  std::string on_devices = "zfs";
  for_each_line("/proc/filesystems", [&](const Views& words) { on_devices.append(" ").append(words[0]); });
  List all;
  for (const storage::Mount& mount : storage::mounts()) {
    if (!args.flag("all") && !is_among(mount.fstype, on_devices)) continue;
    Dict entry = {{"device", mount.device},
                  {"mountpoint", mount.point},
                  {"fstype", mount.fstype},
                  {"opts", join(mount.all_options(), ",")}};
    if (kWithSpace && host::exists(mount.point)) entry.update(space_at(mount.point));
    all.emplace_back(entry);
  }
  return all;
}

struct Counter {
  std::string_view name, kernel_name;
  int64_t unit = 1;
};

// Those of one device, False if there is no such device, or the sums over all.
Value counters_of(const Dict& devices, const Value& wanted, std::initializer_list<Counter> counters) {
  if (wanted.truthy() && !devices.contains(wanted)) return false;
  Dict sums;
  for (const auto& [name, kernel_name, unit] : counters) {
    int64_t sum = 0;
    for (const auto& [device, figures] : devices) {
      if (!wanted.truthy() || device == wanted) sum += figures.as_dict().get(kernel_name, 0).as_int() * unit;
    }
    sums.set(name, sum);
  }
  return sums;
}

Value network_counters(Context&, const Args& args) {
  return counters_of(proc::interface_counters(), args["interface"],
                     {{"bytes_sent", "tx_bytes"},
                      {"bytes_recv", "rx_bytes"},
                      {"packets_sent", "tx_packets"},
                      {"packets_recv", "rx_packets"},
                      {"errin", "rx_errs"},
                      {"errout", "tx_errs"},
                      {"dropin", "rx_drop"},
                      {"dropout", "tx_drop"}});
}

Value disk_counters(Context&, const Args& args) {
  Dict disks = proc::disk_counters();
  // A partition is counted in its disk.
  for (const Value& name : args.flag("device") ? List() : disks.keys()) {
    if (!host::exists("/sys/block/" + replace_all(name.as_str(), "/", "!"))) disks.erase(name);
  }
  return counters_of(disks, args["device"],
                     {{"read_count", "reads_issued"},
                      {"write_count", "writes_completed"},
                      {"read_bytes", "sectors_read", 512},
                      {"write_bytes", "sectors_written", 512},
                      {"read_time", "ms_spent_reading"},
                      {"write_time", "ms_spent_writing"},
                      {"read_merged_count", "reads_merged"},
                      {"write_merged_count", "writes_merged"},
                      {"busy_time", "ms_spent_in_io"}});
}

Value users(Context&, const Args&) {
  List all;
  for (const auto& [user, terminal, host, started, pid] : proc::logins()) {
    all.emplace_back(Dict{{"name", user},
                          {"terminal", terminal},
                          {"host", host},
                          {"started", static_cast<double>(started)},
                          {"pid", pid}});
  }
  return all;
}

List lines_matching(Strings argv, const std::string& pattern) {
  const std::string listing = read_tool(std::move(argv));
  Views lines = split_lines(listing);
  std::erase_if(lines, [&](std::string_view line) { return !Regex(pattern).search(line); });
  return {lines.begin(), lines.end()};
}

Value process_lines(Context&, const Args& args) {
  List lines = lines_matching({"ps", "auxww"}, args.text("name"));
  std::erase_if(lines, [](const Value& line) { return parse_int(split_words(line.as_str()).at(1)) == getpid(); });
  return List{args.text("name"), lines, fmt::format("{} occurrence(s).", lines.size())};
}

constexpr Param kPid{"pid", "The id of the process."};
constexpr Param kPattern{"pattern", "Text that the name of the process holds."};
constexpr Param kUser{"user=None", "Only this user's processes."};
constexpr Param kFull{"full=False", "Match the whole command line."};
constexpr Param kSignal{"signal=15", "The signal's number."};
constexpr Param kEach{"per_cpu=False", "A list with an item for each processor."};
constexpr Param kAll{"all=False", "Also those that are not on a device."};
constexpr Param kName{"name", "What to look for."};

constexpr FunctionDef kFunctions[] = {
    {"ps.get_pid_list",
     "The ids of all processes.",
     {},
     [](Context&, const Args&) {
       List pids;
       for (const Process& process : Process::all()) pids.emplace_back(process.pid);
       return Value(pids);
     }},
    {"ps.proc_info",
     "The details of a process.",
     {kPid, {"attrs=None", "Only these, such as [name, cmdline]."}},
     process_details},
    {"ps.top",
     "The processes that use the most processor time.",
     {{"num_processes=5", "How many."}, {"interval=3", "The seconds to watch them for."}},
     busiest},
    {"ps.status", "The processes that are in a state.", {{"status", "Such as running, sleeping or zombie."}}, in_state},
    {"ps.pgrep",
     "The ids of the matching processes, or None.",
     {kPattern, kUser, kFull, {"pattern_is_regex=False", "The pattern is a regular expression."}},
     [](Context&, const Args& args) {
       const List pids = matching(args, args.flag("pattern_is_regex"));
       return pids.empty() ? Value() : pids;
     }},
    {"ps.pkill",
     "Signal the matching processes. Returns their ids, or None.",
     {kPattern, kUser, kSignal, kFull},
     kill_matching},
    {"ps.kill_pid",
     "Signal a process. False if there is none.",
     {kPid, kSignal},
     [](Context&, const Args& args) { return Value(send_signal(process_in(args).pid, args)); }},
    {"ps.cpu_percent",
     "How busy the processors are.",
     {{"interval=0.1", "The seconds to watch them for."}, kEach},
     processor_use},
    {"ps.cpu_times",
     "The seconds that the processors have spent in each state.",
     {kEach},
     [](Context&, const Args& args) {
       return args.flag("per_cpu") ? processor_times(true) : processor_times(false).at(0);
     }},
    {"ps.num_cpus",
     "The number of processors.",
     {},
     [](Context&, const Args&) { return Value(sysconf(_SC_NPROCESSORS_ONLN)); }},
    {"ps.virtual_memory", "The use of memory, in bytes.", {}, [](Context&, const Args&) { return Value(memory()); }},
    {"ps.total_physical_memory",
     "The bytes of memory.",
     {},
     [](Context&, const Args&) { return memory().at("total"); }},
    {"ps.swap_memory", "The use of swap, in bytes.", {}, swap},
    {"ps.disk_partitions", "The mounted file systems.", {kAll}, partitions<false>},
    {"ps.disk_partition_usage", "The mounted file systems, with their space.", {kAll}, partitions<true>},
    {"ps.disk_usage",
     "The space on a file system, in bytes.",
     {{"path", "Any path on it."}},
     [](Context&, const Args& args) { return Value(space_at(args.text("path"))); }},
    {"ps.boot_time",
     "When the machine booted, in seconds since 1970.",
     {{"time_format=None", "Give it as text instead, as strftime would."}},
     [](Context&, const Args& args) -> Value {
       if (!args.flag("time_format")) return boot_time();
       return format_time(Clock::from_time_t(boot_time()), args.text("time_format"));
     }},
    {"ps.network_io_counters",
     "The traffic on all interfaces.",
     {{"interface=None", "Only on this one."}},
     network_counters},
    {"ps.disk_io_counters", "The traffic on all disks.", {{"device=None", "Only on this one."}}, disk_counters},
    {"ps.get_users", "Who is logged in.", {}, users},
    {"ps.psaux", "The lines of `ps aux` that match a regular expression.", {kName}, process_lines},
    {"ps.lsof",
     "What lsof prints for a command.",
     {{"name", "The start of its name."}},
     [](Context&, const Args& args) -> Value {
       return List{args.text("name"), ask_tool({{"lsof", "-c", operand(args, "name")}}).out};
     }},
    {"ps.netstat",
     "The lines of `netstat -nap` that hold a text.",
     {kName},
     [](Context&, const Args& args) -> Value {
       return List{args.text("name"), lines_matching({"netstat", "-nap"}, Regex::escape(args.text("name")))};
     },
     {},
     needs<"netstat">},
    {"ps.ss",
     "The lines of `ss -neap` that hold a text.",
     {kName},
     [](Context&, const Args& args) -> Value {
       return List{args.text("name"), lines_matching({"ss", "-neap"}, Regex::escape(args.text("name")))};
     },
     {},
     needs<"ss">},
};

}  // namespace

void add_ps_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
