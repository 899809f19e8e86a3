// Grains about the hardware, real or virtual.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/regex.h"
#include "grains/groups.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"

namespace brine::grains {
namespace {

// Visits the "name: value" lines of a report.
void for_each_field(std::string_view report, const std::function<void(std::string_view, std::string_view)>& visit) {
  for (const std::string_view line : split_lines(report)) {
    if (const Partition field = partition(line, ":"); field.found) visit(trim(field.before), trim(field.after));
  }
}

Dict processors(Machine&) {
  int64_t count = 0;
  std::string_view model = "Unknown", flags;
  const std::string report = read_text("/proc/cpuinfo").value_or("");
  for_each_field(report, [&](std::string_view name, std::string_view value) {
    if (name == "processor") ++count;
    if (name == "# processors") count = parse_int(value).value_or(0);
    if (name == "vendor_id" || name == "model name" || name == "cpu") model = value;
    if (name == "Processor") model = partition(value, "-").before;
    if (name == "flags" || name == "Features") flags = value;
  });
  return {{"num_cpus", count}, {"cpu_model", model}, {"cpu_flags", Value::list_of(split_words(flags))}};
}

Dict memory(Machine&) {
  Dict grains = {{"mem_total", 0}, {"swap_total", 0}};
  for_each_field(read_text("/proc/meminfo").value_or(""), [&](std::string_view name, std::string_view value) {
    const int64_t mebibytes = parse_int(partition(value, " ").before).value_or(0) / 1024;
    if (name == "MemTotal") grains.set("mem_total", mebibytes);
    if (name == "SwapTotal") grains.set("swap_total", mebibytes);
  });
  return grains;
}

Dict firmware(Machine&) {
  Dict grains;
  if (const std::optional<std::string> model = read_text("/proc/device-tree/model")) {
    const Partition parts = partition(*model, ",");
    if (parts.found) grains.set("manufacturer", parts.before);
    grains.set("productname", parts.found ? parts.after : parts.before);
  }
  constexpr std::pair<std::string_view, const char*> kFiles[] = {
      {"serialnumber", "/proc/device-tree/system-id"},   {"serialnumber", "/proc/device-tree/serial-number"},
      {"biosversion", "/sys/class/dmi/id/bios_version"}, {"biosvendor", "/sys/class/dmi/id/bios_vendor"},
      {"boardname", "/sys/class/dmi/id/board_name"},     {"productname", "/sys/class/dmi/id/product_name"},
      {"manufacturer", "/sys/class/dmi/id/sys_vendor"},  {"biosreleasedate", "/sys/class/dmi/id/bios_date"},
      {"uuid", "/sys/class/dmi/id/product_uuid"},        {"serialnumber", "/sys/class/dmi/id/product_serial"}};
  for (const auto& [grain, file] : kFiles) {
    if (const auto text = read_text(file)) grains.set(grain, grain == "uuid" ? ascii_lower(*text) : *text);
  }
  return grains;
}

Dict efi(Machine&) {
  const Strings variables = host::glob("/sys/firmware/efi/efivars/SecureBoot-*");
  const bool secure = variables.size() == 1 && host::try_read_file(variables[0]).value_or("").ends_with('\1');
  return {{"efi", host::exists("/sys/firmware/efi/efivars")}, {"efi-secure-boot", secure}};
}

std::string_view gpu_vendor(std::string_view name) {
  for (const std::string_view known : {"nvidia", "amd", "ati", "intel", "vmware", "matrox", "aspeed"}) {
    if (Regex(fmt::format(R"(\b{}\b)", known), Regex::kIgnoreCase).search(name)) return known;
  }
  return "unknown";
}

// Only lspci has the names of PCI devices.
Dict gpus(Machine& machine) {
  const bool wanted =
      machine.option("enable_gpu_grains", true).truthy() && machine.option("enable_lspci", true).truthy();
  const std::string report = wanted ? output_of({"lspci", "-vmm"}).value_or("") : "";
  List found;
  for (const std::string_view device : split(report, "\n\n")) {
    Dict fields;
    for_each_field(device, [&](std::string_view name, std::string_view value) { fields.set(name, value); });
    const std::string kind = ascii_lower(str(fields.get("Class")));
    if (kind == "vga compatible controller" || kind == "3d controller" || kind == "display controller" ||
        kind == "processing accelerators") {
      found.emplace_back(Dict{{"vendor", gpu_vendor(str(fields.get("Vendor")))}, {"model", fields.get("Device")}});
    }
  }
  return {{"num_gpus", found.size()}, {"gpus", found}};
}

Dict disks(Machine&) {
  List spinning, solid;
  for (const std::string& device : host::glob("/sys/block/*")) {
    if (host::is_symlink(device) && contains(host::read_link(device), "/devices/virtual/")) continue;
    const std::optional<std::string> rotational = read_text(device + "/queue/rotational");
    if (rotational) (*rotational == "1" ? spinning : solid).emplace_back(path::basename(device));
  }
  return {{"disks", spinning}, {"ssds", solid}};
}

Dict raid(Machine&) {
  const std::optional<std::string> report = read_text("/proc/mdstat");
  if (!report) return {};
  std::set<std::string_view> arrays;
  for_each_field(*report, [&](std::string_view name, std::string_view) {
    if (name.starts_with("md")) arrays.insert(name);
  });
  return {{"mdadm", Value::list_of(arrays)}};
}

// LVM is installed on many machines that do not use it, and takes longer to say so than all other grains together.
bool may_have_volumes() {
  return std::ranges::any_of(host::glob("/sys/class/block/*"), [](const std::string& entry) {
    const std::string name = path::basename(entry);
    if (name.starts_with("dm-")) return true;
    const host::Descriptor device(open(("/dev/" + replace_all(name, "!", "/")).c_str(), O_NONBLOCK | O_CLOEXEC));
    std::array<char, 2048> sectors{};  // A physical volume has its label in one of the first four.
    return device && read(device.get(), sectors.data(), sectors.size()) > 0 &&
           contains(std::string_view(sectors.data(), sectors.size()), "LABELONE");
  });
}

Dict volumes(Machine&) {
  if (!host::which("lvm")) return {};
  if (!may_have_volumes()) return {{"lvm", Dict()}};
  // Closing down asynchronous I/O would take most of its time.
  const auto list = [](const std::string& columns) {
    return output_of({"lvm", "vgs", "--config", "global/use_aio=0", "--noheadings", "-o", columns}).value_or("");
  };
  const std::string names = list("vg_name"), report = names.empty() ? "" : list("vg_name,lv_name");
  Dict groups;
  for (const std::string_view name : split_words(names)) groups.set(name, List());
  for (const std::string_view line : split_lines(report)) {
    if (const Views words = split_words(line); words.size() == 2) {
      groups.ensure(words[0], List()).as_list().emplace_back(words[1]);
    }
  }
  return {{"lvm", groups}};
}

// A sign of virtualization. An empty kind or subtype leaves what earlier signs gave.
struct Sign {
  std::string_view text, kind, subtype;
};

// In the output of systemd-detect-virt or virt-what.
constexpr Sign kReportedSigns[] = {{"lxc", "container", "LXC"},
                                   {"docker", "container", "Docker"},
                                   {"podman", "container", "Podman"},
                                   {"systemd-nspawn", "systemd-nspawn"},
                                   {"amazon", "Nitro", "Amazon EC2"},
                                   {"nutanix", "kvm", "Nutanix AHV"},
                                   {"kvm", "kvm"},
                                   {"qemu", "qemu"},
                                   {"oracle", "oracle"},
                                   {"xen", "xen"},
                                   {"bochs", "bochs"},
                                   {"uml", "uml"},
                                   {"vmware", "VMware"},
                                   {"microsoft", "VirtualPC"},
                                   {"hyperv", "HyperV"},
                                   {"parallels", "Parallels"}};
// In the firmware's vendors and product, for machines that have neither program.
constexpr Sign kFirmwareSigns[] = {{"Amazon EC2", "Nitro", "Amazon EC2"},
                                   {"VMware", "VMware"},
                                   {"Virtual Machine", "VirtualPC"},
                                   {"Parallels", "Parallels"},
                                   {"Nutanix", "kvm", "Nutanix AHV"},
                                   {"QEMU", "kvm"},
                                   {"Bochs", "kvm"},
                                   {"SeaBIOS", "kvm"}};
constexpr Sign kProductSigns[] = {
    {"VirtualBox", "VirtualBox"}, {"RHEV Hypervisor", "kvm", "rhev"}, {"oVirt Node", "kvm", "ovirt"}, {"Google", "gce"},
    {"BHYVE", "bhyve"},           {"HVM domU", "xen", "Xen HVM DomU"}};
constexpr Sign kControlGroupSigns[] = {{":/lxc/", "container", "LXC"},
                                       {":/kubepods/", "", "kubernetes"},
                                       {":/libpod_parent/", "", "libpod"},
                                       {":/docker", "container", "Docker"},
                                       {":/system.slice/docker", "container", "Docker"}};
constexpr Sign kEnvironmentSigns[] = {{"container=lxc", "container", "LXC"}};

class Virtualization {
 public:
  void note(std::string_view kind, std::string_view subtype = "") {
    if (!kind.empty()) kind_ = kind;
    if (!subtype.empty()) subtype_ = subtype;
  }

  bool look_for(std::span<const Sign> signs, const std::optional<std::string>& evidence) {
    for (const Sign& sign : evidence ? signs : std::span<const Sign>()) {
      if (!contains(*evidence, sign.text)) continue;
      note(sign.kind, sign.subtype);
      return true;
    }
    return false;
  }

  Dict grains() const {
    if (subtype_.empty()) return {{"virtual", kind_}};
    return {{"virtual", kind_ == "physical" ? "virtual" : kind_}, {"virtual_subtype", subtype_}};
  }

 private:
  std::string kind_ = "physical", subtype_;
};

bool is_in_chroot() {
  const auto ours = host::stat_of("/"), init = host::stat_of("/proc/1/root/.");
  return ours && init && (ours->st_dev != init->st_dev || ours->st_ino != init->st_ino);
}

// Later signs override earlier ones, so a container hides the hypervisor below it.
Dict virtualization(Machine& machine) {
  Virtualization found;
  const std::string product = machine.text("productname");
  if (!found.look_for(kReportedSigns, output_of({host::which("virt-what") ? "virt-what" : "systemd-detect-virt"}))) {
    found.look_for(kFirmwareSigns, machine.text("manufacturer") + " " + machine.text("biosvendor") + " " + product);
  }
  if (is_in_chroot()) found.note("", "chroot");
  if (host::exists("/proc/vz/veinfo")) found.note(host::exists("/proc/vz/version") ? "openvzhn" : "openvzve");
  if (const std::optional<std::string> capabilities = read_text("/proc/xen/capabilities")) {
    found.note("xen", contains(*capabilities, "control_d") ? "Xen Dom0" : "Xen PV DomU");
  }
  if (contains(machine.text("cpu_model"), "QEMU Virtual CPU")) found.note("kvm");
  found.look_for(kProductSigns, product);
  found.look_for(kControlGroupSigns, read_text("/proc/1/cgroup"));
  found.look_for(kEnvironmentSigns, read_text("/proc/1/environ"));
  return found.grains();
}

constexpr Group kGroups[] = {
    {"num_cpus cpu_model cpu_flags", processors},
    {"mem_total swap_total", memory},
    {"biosversion biosvendor biosreleasedate boardname productname manufacturer uuid serialnumber", firmware},
    {"efi efi-secure-boot", efi},
    {"num_gpus gpus", gpus},
    {"disks ssds", disks},
    {"mdadm", raid},
    {"lvm", volumes},
    {"fibre_channel_host", [](Machine&) { return Dict{{"fibre_channel_host", host::exists("/sys/class/fc_host")}}; }},
    {"virtual virtual_subtype", virtualization},
};

}  // namespace

std::span<const Group> hardware_groups() { return kGroups; }

}  // namespace brine::grains
