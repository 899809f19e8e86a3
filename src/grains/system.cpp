// Grains about the kernel and the operating system.
#include <sys/utsname.h>

#include "base/error.h"
#include "base/shell.h"
#include "grains/groups.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"

namespace brine::grains {
namespace {

Dict kernel(Machine&) {
  utsname names{};
  uname(&names);
  return {{"kernel", names.sysname},
          {"nodename", names.nodename},
          {"kernelrelease", names.release},
          {"kernelversion", names.version},
          {"cpuarch", names.machine}};
}

Dict kernel_parameters(Machine&) {
  const std::optional<std::string> line = read_text("/proc/cmdline");
  if (!line) return {};
  Strings words;
  try {
    words = shell::split(*line);
  } catch (const Error&) {  // The kernel allows a quote that is never closed.
    for (const std::string_view word : split_words(*line)) words.emplace_back(word);
  }
  List parameters;
  for (const std::string& word : words) {
    const Partition parts = partition(word, "=");
    parameters.push_back(Value::tuple({parts.before, parts.found ? Value(parts.after) : Value()}));
  }
  return {{"kernelparams", parameters}};
}

// The package manager's name for the architecture. On the two common ones it need not be asked.
Dict package_architecture(Machine& machine) {
  const std::string cpu = machine.text("cpuarch");
  const std::string family = machine.text("os_family");
  const bool is_common = (cpu == "x86_64" || cpu == "aarch64") && sizeof(void*) == 8;
  std::optional<std::string> name;
  if (family == "Debian") {
    name = !is_common ? output_of({"dpkg", "--print-architecture"}) : cpu == "x86_64" ? "amd64" : "arm64";
  } else if (!is_common && (family == "RedHat" || family == "Suse")) {
    name = output_of({"rpm", "--eval", "%{_host_cpu}"});
  }
  return {{"osarch", name.value_or(cpu)}};
}

std::string init_system() {
  if (host::exists("/run/systemd/system")) return "systemd";
  const std::string line = replace_all(read_text("/proc/1/cmdline").value_or(""), {"\0", 1}, " ");
  const Views words = split_words(line);
  if (words.empty()) return "unknown";
  if (const std::optional<std::string> program = host::which(words[0]); program && program->ends_with("bin/init")) {
    const std::string binary = ascii_lower(host::try_read_file(*program).value_or(""));
    for (const char* name : {"upstart", "sysvinit", "systemd"}) {
      if (contains(binary, name)) return name;
    }
  }
  for (const std::string_view word : words) {
    std::string name = path::basename(word);
    if (name == "supervisord" || name == "dumb-init" || name == "tini" || name == "runit") return name;
    if (name == "my_init") return "runit";
  }
  return "unknown";
}

Dict systemd(Machine&) {
  if (!host::which("systemctl") || !host::which("localectl")) return {};
  const std::string report = output_of({"systemctl", "--version"}).value_or("");
  const Views lines = split_lines(report);
  const Views words = split_words(report);
  const bool understood = lines.size() > 1 && words.size() > 1 && words[0] == "systemd";
  return {
      {"systemd", Dict{{"version", understood ? words[1] : "UNDEFINED"}, {"features", understood ? lines[1] : ""}}}};
}

Dict selinux(Machine&) {
  if (!host::which("selinuxenabled")) return {};
  const std::optional<std::string> enforce = read_text("/sys/fs/selinux/enforce");
  const char* mode = !enforce ? "Disabled" : *enforce == "1" ? "Enforcing" : "Permissive";
  return {{"selinux", Dict{{"enabled", enforce.has_value()}, {"enforced", mode}}}};
}

Dict machine_id(Machine&) {
  for (const char* path : {"/etc/machine-id", "/var/lib/dbus/machine-id"}) {
    if (const std::optional<std::string> id = read_text(path)) return {{"machine_id", *id}};
  }
  return {};
}

constexpr Group kGroups[] = {
    {"os os_family oscodename osfullname osrelease osrelease_info osmajorrelease osfinger lsb_distrib_id "
     "lsb_distrib_release lsb_distrib_codename lsb_distrib_description",
     [](Machine&) { return distribution_grains(); }},
    {"kernel nodename kernelrelease kernelversion cpuarch", kernel},
    {"kernelparams", kernel_parameters},
    {"osarch", package_architecture},
    {"init", [](Machine&) { return Dict{{"init", init_system()}}; }},
    {"systemd", systemd},
    {"selinux", selinux},
    {"machine_id", machine_id},
    {"ps", [](Machine&) { return Dict{{"ps", "ps -efHww"}}; }},
    {"transactional",
     [](Machine&) { return Dict{{"transactional", host::which("transactional-update").has_value()}}; }},
};

}  // namespace

std::span<const Group> system_groups() { return kGroups; }

}  // namespace brine::grains
