// The lvm execution module.
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/storage/params.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

using namespace storage;

// The names of the fields that a display command prints with --colon.
struct Listing {
  std::string_view command, fields;
};
constexpr Listing kPhysicalVolumes{
    "pvdisplay",
    "Physical Volume Device:Volume Group Name:Physical Volume Size (kB):Internal Physical Volume Number:"
    "Physical Volume Status:Physical Volume (not) Allocatable:Current Logical Volumes Here:Physical Extent Size (kB):"
    "Total Physical Extents:Free Physical Extents:Allocated Physical Extents"};
constexpr Listing kVolumeGroups{
    "vgdisplay",
    "Volume Group Name:Volume Group Access:Volume Group Status:Internal Volume Group Number:Maximum Logical Volumes:"
    "Current Logical Volumes:Open Logical Volumes:Maximum Logical Volume Size:Maximum Physical Volumes:"
    "Current Physical Volumes:Actual Physical Volumes:Volume Group Size (kB):Physical Extent Size (kB):"
    "Total Physical Extents:Allocated Physical Extents:Free Physical Extents:UUID"};
constexpr Listing kLogicalVolumes{
    "lvdisplay",
    "Logical Volume Name:Volume Group Name:Logical Volume Access:Logical Volume Status:"
    "Internal Logical Volume Number:Open Logical Volumes:Logical Volume Size:Current Logical Extents Associated:"
    "Allocated Logical Extents:Allocation Policy:Read Ahead Sectors:Major Device Number:Minor Device Number"};

Dict display(const Listing& listing, const std::string& name) {
  Strings argv = {std::string(listing.command), "--colon"};
  if (!name.empty()) argv += {"--", name};
  const host::Finished done = ask_tool({argv});
  const Views names = split(listing.fields, ":");
  Dict found;
  for (const std::string_view line : split_lines(done.out)) {
    const Views fields = split(trim(line), ":");
    if (fields.size() >= names.size()) found.set(fields[0], named_fields(names, fields));
  }
  return found;
}

bool is_physical_volume(const std::string& device) { return !display(kPhysicalVolumes, device).empty(); }

Value display_physical_volumes(Context&, const Args& args) {
  Dict volumes = display(kPhysicalVolumes, args.text("pvname"));
  if (!args.flag("real")) return volumes;
  Dict by_real_path;
  for (const auto& [device, fields] : volumes) {
    const std::string real = path::resolve(device.as_str());
    fields.as_dict().set("Real Physical Volume Device", real);
    by_real_path.set(real, fields);
  }
  return by_real_path;
}

Dict versions() {
  Dict all;
  const std::string report = ask_tool({{"lvm", "version"}}).out;
  for (const std::string_view line : split_lines(report)) {
    if (const Partition parts = partition(line, ":"); parts.found) all.set(trim(parts.before), trim(parts.after));
  }
  return all;
}

Strings options_from(const Args& args, std::span<const Param> params) {
  reject_other_keywords(args);
  Strings words;
  for (const Param& param : params) {
    const auto [name, fallback, found] = partition(param.spec, "=");
    const Value& value = args[name];
    if (fallback == "False") {
      if (value.truthy()) words.push_back(fmt::format("--{}", name));
    } else if (!value.is_none()) {
      words += {fmt::format("--{}", name), value.is_bool() ? (value.truthy() ? "y" : "n") : args.text(name)};
    }
  }
  return words;
}

Strings devices_in(const Args& args) {
  Strings devices = comma_list(args["devices"]);
  for (const std::string& device : devices) checked_operand("devices", device);
  return devices;
}

// Nullopt, or the error. With -qq, LVM answers no to its own questions.
std::optional<std::string> error_from(Context& context, const Args& args, Strings argv) {
  const std::string_view consent = argv[0] == "lvresize" ? "--force" : "--yes";
  argv.emplace_back(args.flag("force") ? consent : "-qq");
  ++context.changes_made();
  const host::Finished done = run_tool(context, {std::move(argv)});
  return done.status == 0 ? std::nullopt : std::optional(complaint(done));
}

// Runs the command on the devices that are not yet physical volumes, or on those that are.
Value on_devices(Context& context, const Args& args, Strings argv, bool must_be_volumes) {
  const size_t option_count = argv.size();
  for (const std::string& device : devices_in(args)) {
    if (!must_be_volumes && !host::exists(device)) return device + " does not exist";
    if (is_physical_volume(device) == must_be_volumes) {
      argv.push_back(device);
    } else if (!args.flag("override")) {
      return must_be_volumes ? device + " is not a physical volume"
                             : fmt::format("Device \"{}\" is already an LVM physical volume.", device);
    }
  }
  const std::optional<std::string> error = argv.size() == option_count ? std::nullopt : error_from(context, args, argv);
  return error ? Value(*error) : Value(true);
}

Value create_physical_volumes(Context& context, const Args& args) {
  if (!args.flag("devices")) return "Error: at least one device is required";
  Strings argv = {"pvcreate"};
  argv += options_from(args, kPhysicalVolumeOptions);
  return on_devices(context, args, argv, false);
}

Value add_to_group(Context& context, const Args& args, bool creates) {
  if (!args.flag("vgname") || !args.flag("devices")) return "Error: vgname and device(s) are both required";
  const std::string group = operand(args, "vgname");
  Strings argv = {creates ? "vgcreate" : "vgextend", group};
  argv += devices_in(args);
  if (creates) argv += options_from(args, kVolumeGroupOptions);
  const std::string output =
      error_from(context, args, argv)
          .value_or(fmt::format("Volume group \"{}\" successfully {}", group, creates ? "created" : "extended"));
  Dict result = creates ? display(kVolumeGroups, group) : Dict();
  result.set("Output from " + argv[0], output);
  return result;
}

std::optional<std::string_view> fault_in_size(const Args& args) {
  if (args.flag("size") && args.flag("extents")) return "Error: Please specify only one of size or extents";
  if (!args.flag("size") && !args.flag("extents")) return "Error: Either size or extents must be specified";
  return std::nullopt;
}

Strings size_option(const Args& args) {
  return args.flag("size") ? Strings{"--size", args.text("size")} : Strings{"--extents", args.text("extents")};
}

Value create_logical_volume(Context& context, const Args& args) {
  const bool is_thin = args.flag("thinvolume");
  if (const auto fault = fault_in_size(args)) return *fault;
  if (is_thin && args.flag("thinpool")) return "Error: Please set only one of thinvolume or thinpool to True";
  if (is_thin && args.flag("extents")) return "Error: Thin volume size cannot be specified as extents";
  const std::string name = operand(args, "lvname");
  const std::string group = operand(args, "vgname");
  Strings argv = {"lvcreate", args.flag("thinpool") ? "--thinpool" : "--name", name};
  argv += is_thin ? Strings{"--thin", "--virtualsize", args.text("size")} : size_option(args);
  argv += args.flag("snapshot") ? Strings{"--snapshot", group + "/" + args.text("snapshot")} : Strings{group};
  for (const std::string& device : comma_list(args["pv"])) argv.push_back(checked_operand("pv", device));
  argv += options_from(args, kLogicalVolumeOptions);
  const std::string output =
      error_from(context, args, argv).value_or(fmt::format("Logical volume \"{}\" created.", name));
  Dict result = display(kLogicalVolumes, fmt::format("/dev/{}/{}", partition(group, "/").before, name));
  result.set("Output from lvcreate", output);
  return result;
}

Value resize(Context& context, const Args& args, const std::string& command, std::string_view deed) {
  if (const auto fault = fault_in_size(args)) Args::reject("size", std::string(*fault));
  Strings argv = {command, operand(args, "lvpath")};
  argv += size_option(args);
  if (args.flag("resizefs")) argv.emplace_back("--resizefs");
  const std::string success = fmt::format("Logical volume \"{}\" successfully {}.", args["lvpath"], deed);
  return Dict{{"Output from " + command, error_from(context, args, argv).value_or(success)}};
}

Value remove_group(Context& context, const Args& args) {
  return error_from(context, args, {"vgremove", operand(args, "vgname")})
      .value_or(fmt::format("Volume group \"{}\" successfully removed", args["vgname"]));
}

Value remove_logical_volume(Context& context, const Args& args) {
  return error_from(context, args, {"lvremove", operand(args, "vgname") + "/" + operand(args, "lvname")})
      .value_or(fmt::format("Logical volume \"{}\" successfully removed", args["lvname"]));
}

constexpr Param kQuiet{"quiet=False", "One that does not exist is never logged as an error.", Support::NoEffect};
constexpr Param kDevices{"devices", "A list, or text with commas."};
constexpr Param kGroup{"vgname", "The volume group."};
constexpr Param kVolume{"lvname", "The logical volume."};
constexpr Param kForced{"force=True", "Answer yes to LVM's questions."};
constexpr Param kUnforced{"force=False", kForced.doc};
constexpr Param kOverride{"override=True", "Skip the devices that this does not apply to, instead of failing."};
constexpr Param kKeywords{"**kwargs", ""};
constexpr Param kResizeParams[] = {
    kVolumeSize, {"lvpath=None", "Its path, such as /dev/data/logs."}, kVolumeExtents, kUnforced, kResizeFilesystem};

constexpr FunctionDef kFunctions[] = {
    {"lvm.version",
     "The version of LVM.",
     {},
     [](Context&, const Args&) { return versions().get("LVM version"); },
     {},
     needs<"lvm">},
    {"lvm.fullversion",
     "The versions of LVM, its library and its driver.",
     {},
     [](Context&, const Args&) { return Value(versions()); },
     {},
     needs<"lvm">},
    {"lvm.pvdisplay",
     "The physical volumes, by device.",
     {{"pvname=''", "Only this one."}, {"real=False", "Follow links in the devices' paths."}, kQuiet},
     display_physical_volumes,
     {},
     needs<"lvm">},
    {"lvm.vgdisplay",
     "The volume groups, by name.",
     {{"vgname=''", "Only this one."}, kQuiet},
     [](Context&, const Args& args) { return Value(display(kVolumeGroups, args.text("vgname"))); },
     {},
     needs<"lvm">},
    {"lvm.lvdisplay",
     "The logical volumes, by path.",
     {{"lvname=''", "Only this one."}, kQuiet},
     [](Context&, const Args& args) { return Value(display(kLogicalVolumes, args.text("lvname"))); },
     {},
     needs<"lvm">},
    {"lvm.pvcreate",
     "Make physical volumes. Returns True, or the error.",
     {kDevices, kOverride, kForced, kKeywords},
     create_physical_volumes,
     kPhysicalVolumeOptions,
     needs<"lvm">},
    {"lvm.pvremove",
     "Remove physical volumes. Returns True, or the error.",
     {kDevices, kOverride, kForced},
     [](Context& context, const Args& args) { return on_devices(context, args, {"pvremove"}, true); },
     {},
     needs<"lvm">},
    {"lvm.pvresize",
     "Fit physical volumes to their devices. Returns True, or the error.",
     {kDevices, kOverride, kForced},
     [](Context& context, const Args& args) { return on_devices(context, args, {"pvresize"}, true); },
     {},
     needs<"lvm">},
    {"lvm.vgcreate",
     "Make a volume group.",
     {kGroup, kDevices, kUnforced, kKeywords},
     [](Context& context, const Args& args) { return add_to_group(context, args, true); },
     kVolumeGroupOptions,
     needs<"lvm">},
    {"lvm.vgextend",
     "Add physical volumes to a group.",
     {kGroup, kDevices, kUnforced},
     [](Context& context, const Args& args) { return add_to_group(context, args, false); },
     {},
     needs<"lvm">},
    {"lvm.vgremove", "Remove a volume group.", {kGroup, kForced}, remove_group, {}, needs<"lvm">},
    {"lvm.lvcreate",
     "Make a logical volume.",
     {kVolume,
      kGroup,
      kVolumeSize,
      kVolumeExtents,
      {"snapshot=None", "Make it a snapshot of this volume."},
      {"pv=None", "The physical volume to put it on."},
      kThinVolume,
      kThinPool,
      kUnforced,
      kKeywords},
     create_logical_volume,
     kLogicalVolumeOptions,
     needs<"lvm">},
    {"lvm.lvremove", "Remove a logical volume.", {kVolume, kGroup, kForced}, remove_logical_volume, {}, needs<"lvm">},
    {"lvm.lvresize",
     "Change the size of a logical volume.",
     {},
     [](Context& context, const Args& args) { return resize(context, args, "lvresize", "resized"); },
     kResizeParams,
     needs<"lvm">},
    {"lvm.lvextend",
     "Make a logical volume larger.",
     {},
     [](Context& context, const Args& args) { return resize(context, args, "lvextend", "extended"); },
     kResizeParams,
     needs<"lvm">},
};

}  // namespace

void add_lvm_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
