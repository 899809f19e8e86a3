#include "modules/proc.h"

#include <utmpx.h>

#include <algorithm>
#include <cstring>

#include "base/utf8.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"

namespace brine::proc {

Value figure(std::string_view text) {
  if (const std::optional<int64_t> whole = parse_int(text)) return *whole;
  const std::optional<double> real = parse_float(text);
  return real ? Value(*real) : Value(text);
}

Dict figures(std::string_view names, const Views& fields, size_t first) {
  Dict named;
  for (const std::string_view name : split_words(names)) {
    if (first < fields.size()) named.set(name, figure(fields[first++]));
  }
  return named;
}

void for_each_line(const std::string& path, const std::function<void(const Views&)>& visit) {
  const std::string text = host::try_read_file(path).value_or("");
  for (const std::string_view line : split_lines(text)) {
    if (const Views words = split_words(line); !words.empty()) visit(words);
  }
}

Dict disk_counters() {
  Dict disks;
  for_each_line("/proc/diskstats", [&](const Views& fields) {
    disks.set(fields.at(2), figures("major minor device reads_issued reads_merged sectors_read ms_spent_reading "
                                    "writes_completed writes_merged sectors_written ms_spent_writing io_in_progress "
                                    "ms_spent_in_io weighted_ms_spent_in_io",
                                    fields));
  });
  return disks;
}

Dict interface_counters() {
  Dict interfaces;
  for_each_line("/proc/net/dev", [&](const Views& fields) {
    if (!fields[0].ends_with(':')) return;
    const std::string_view name = trim_right(fields[0], ":");
    Dict counters = {{"iface", name}};
    counters.update(
        figures("rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast "
                "tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed",
                fields, 1));
    interfaces.set(name, counters);
  });
  return interfaces;
}

std::vector<Login> logins() {
  const auto text = [](const auto& field) { return std::string(field, strnlen(field, sizeof field)); };
  std::vector<Login> all;
  setutxent();
  while (const utmpx* record = getutxent()) {
    if (record->ut_type != USER_PROCESS) continue;
    all.push_back(
        {text(record->ut_user), text(record->ut_line), text(record->ut_host), record->ut_tv.tv_sec, record->ut_pid});
  }
  endutxent();
  return all;
}

std::vector<Process> Process::all() {
  std::vector<Process> processes;
  for (const std::string& entry : host::list_directory("/proc")) {
    if (is_digits(entry)) processes.push_back({static_cast<pid_t>(*parse_int(entry))});
  }
  std::ranges::sort(processes, {}, &Process::pid);
  return processes;
}

std::string Process::read(std::string_view file) const {
  return utf8::replace_invalid(host::try_read_file(fmt::format("/proc/{}/{}", pid, file)).value_or(""));
}

Strings Process::arguments() const {
  const std::string_view separator("\0", 1);
  const std::string text = read("cmdline");
  const Views words = text.empty() ? Views() : split(trim_right(text, separator), separator);
  return {words.begin(), words.end()};
}

// The kernel cuts it to 15 bytes, and the command line has the rest.
std::string Process::name() const {
  std::string cut(trim_right(read("comm"), "\n"));
  const Strings words = cut.size() < 15 ? Strings() : arguments();
  return !words.empty() && path::basename(words[0]).starts_with(cut) ? path::basename(words[0]) : cut;
}

std::string Process::user() const {
  const Strings ids = status("Uid");
  if (ids.empty()) return "";
  const std::optional<host::User> account = host::user_with_id(parse_int(ids[0]).value_or(-1));
  return account ? account->name : ids[0];
}

Strings Process::status(std::string_view key) const {
  const std::string text = read("status");
  const Views words = split_words(partition(partition(text, fmt::format("\n{}:", key)).after, "\n").before);
  return {words.begin(), words.end()};
}

}  // namespace brine::proc
