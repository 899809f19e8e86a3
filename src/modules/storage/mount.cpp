// The mount execution module.
#include <algorithm>

#include "func/registry.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/indexed_text.h"
#include "modules/one_line.h"
#include "modules/settings_file.h"
#include "modules/storage/mounts.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace storage;

// One of these can be mounted in many places under one name, so its entry is known by where it is mounted.
constexpr std::string_view kKnownByMountPoint =
    "none tmpfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup nfs nfs4 glusterfs btrfs ceph";

Dict details_of(const Mount& mount, const Dict& tags) {
  return {{"mountid", mount.id},
          {"parentid", mount.parent_id},
          {"major", mount.major},
          {"minor", mount.minor},
          {"root", escaped(mount.root)},
          {"opts", Value::list_of(mount.options)},
          {"fstype", mount.fstype},
          {"device", replace_all(mount.device, " ", "\\ ")},
          {"alt_device", mount.device},
          {"superopts", Value::list_of(mount.super_options)},
          {"device_uuid", tags.contains("UUID") ? Value(ascii_lower(str(tags.get("UUID")))) : Value()},
          {"device_label", tags.get("LABEL")}};
}

Value active(Context&, const Args& args) {
  const std::vector<Mount> all = mounts();
  Strings devices;
  for (const Mount& mount : all) {
    if (mount.device.starts_with("/dev/")) devices.push_back(mount.device);
  }
  const bool is_extended = args.flag("extended");
  const Dict tags = is_extended && !devices.empty() ? block_device_tags(devices) : Dict();
  Dict table;
  for (const Mount& mount : all) {
    table.set(escaped(mount.point), is_extended ? details_of(mount, tags.get(mount.device, Dict()).as_dict())
                                                : Dict{{"device", escaped(mount.device)},
                                                       {"alt_device", mount.device},
                                                       {"fstype", mount.fstype},
                                                       {"opts", Value::list_of(mount.all_options())}});
  }
  return table;
}

Value fstab(Context&, const Args& args) {
  Dict table;
  for (const FstabEntry& entry : read_fstab(args.text("config"))) {
    std::string key = escaped(entry.point);
    while (table.contains(key)) key += '_';
    table.set(key, Dict{{"device", escaped(entry.device)},
                        {"fstype", entry.fstype},
                        {"opts", Value::list_of(entry.options)},
                        {"dump", entry.dump},
                        {"pass", entry.pass}});
  }
  return table;
}

// By the names that `match_on` uses, and so that equal fields compare equal.
Dict comparable(FstabEntry entry) {
  std::ranges::sort(entry.options);
  return {{"device", entry.device}, {"name", without_final_slash(entry.point)},
          {"fstype", entry.fstype}, {"opts", join(entry.options, ",")},
          {"dump", entry.dump},     {"pass_num", entry.pass}};
}

std::string fstab_field(const Args& args, std::string_view parameter) {
  std::string field = unescaped(operand(args, parameter));
  if (field.starts_with('#')) Args::reject(parameter, fmt::format("'{}' must not start with #", parameter));
  return field;
}

Strings identifying_fields(const Args& args, const Dict& known) {
  if (args["match_on"] == "auto") return {is_among(args.text("fstype"), kKnownByMountPoint) ? "name" : "device"};
  Strings fields = to_strings(args["match_on"]);
  if (fields.empty() || !std::ranges::all_of(fields, [&](const std::string& field) { return known.contains(field); })) {
    Args::reject("match_on", fmt::format("Unrecognized keys in match_on: {}. It takes auto, or any of {}",
                                         args["match_on"], Value(known.keys())));
  }
  return fields;
}

Value set_fstab(Context& context, const Args& args) {
  FstabEntry wanted{fstab_field(args, "device"),          fstab_field(args, "name"),
                    fstab_field(args, "fstype"),          options_in(args["opts"]),
                    std::to_string(args.integer("dump")), std::to_string(args.integer("pass_num"))};
  one_line("opts", join(wanted.options, ","));
  if (wanted.options.empty()) wanted.options = {"defaults"};
  const Dict fields = comparable(wanted);
  const Strings identity = identifying_fields(args, fields);
  const std::string config = args.text("config");
  if (!host::is_file(config)) fail_for("config", fmt::format("Bad config file \"{}\"", config));
  const auto identity_of = [&](const Dict& entry) {
    List values;
    for (const std::string& field : identity) values.push_back(entry.get(field));
    return repr(values);
  };
  const auto index_line = [&](std::string_view line, const IndexedText::Add& add) {
    if (const std::optional<FstabEntry> entry = FstabEntry::parse(line)) add(identity_of(comparable(*entry)), line);
  };
  bool found = false;
  const auto edited = [&](std::string_view before) {
    std::string after;
    for (const std::string_view line : split_lines(before, true)) {
      const std::optional<FstabEntry> entry = FstabEntry::parse(line);
      const Dict held = entry ? comparable(*entry) : Dict();
      const bool is_ours = identity_of(held) == identity_of(fields);
      found |= is_ours;
      const bool is_stale = is_ours && !args.flag("not_change") && Value(held) != Value(fields);
      after += is_stale ? wanted.line() + "\n" : std::string(line);
    }
    if (!found) append_line(after, wanted.line());
    return after;
  };
  const auto file =
      indexed_file(context, "fstab " + join(identity, " "), config, [&] { return host::read_file(config); });
  const std::string ours = join(file->pieces({identity_of(fields)}, IndexedText::by_line(index_line)), "");
  if (edited(ours) == ours) return "present";
  if (!args.flag("test")) host::write_file(config, edited(file->text()));
  return found ? "change" : "new";
}

Value remove_from_fstab(Context&, const Args& args) {
  const std::string point = without_final_slash(unescaped(args.text("name")));
  const std::optional<std::string> device = args.optional_text("device");
  const std::string before = host::read_file(args.text("config"));
  std::string after;
  for (const std::string_view line : split_lines(before, true)) {
    const auto entry = FstabEntry::parse(line);
    if (!entry || without_final_slash(entry->point) != point || (device && entry->device != unescaped(*device))) {
      after += line;
    }
  }
  if (after != before) host::write_file(args.text("config"), after);
  return true;
}

// True, or what the program complained of.
Value run_as_user(Context& context, const Args& args, host::Command command) {
  command.user = args.optional_text("user");
  ++context.changes_made();
  const host::Finished done = run_tool(context, std::move(command));
  return done.status == 0 ? Value(true) : Value(complaint(done));
}

Value run_mount(Context& context, const Args& args, bool is_remount) {
  const std::string point = args.text("name");
  if (args.flag("mkmnt") && !host::exists(point)) context.call("file.mkdir", {point}, {{"user", args["user"]}});
  host::Command command{{"mount"}};
  Strings options;
  for (const std::string& option : options_in(args["opts"])) {
    // mount.cifs also takes it from the environment, where other users cannot see it.
    if (option.starts_with("password=") && is_among(str(args["fstype"]), "cifs smb3")) {
      command.env["PASSWD"] = partition(option, "=").after;
    } else if (option != "remount" && (args.flag("device") || option != "defaults")) {
      options.push_back(option);
    }
  }
  if (is_remount) options.emplace_back("remount");
  if (!options.empty()) command.argv += {"-o", join(options, ",")};
  if (args.flag("fstype")) command.argv += {"-t", args.text("fstype")};
  if (args.flag("device")) command.argv += {"--source", unescaped(args.text("device"))};
  command.argv += {"--target", point};
  return run_as_user(context, args, command);
}

Value unmount(Context& context, const Args& args) {
  const std::optional<Mount> mount = mount_at(args.text("name"));
  if (!mount) return fmt::format("{} does not have anything mounted", args["name"]);
  if (args.flag("device") && !mount->is_of(unescaped(args.text("device")))) {
    return fmt::format("{} has {} mounted, not {}", args["name"], mount->device, args["device"]);
  }
  Strings argv = {"umount", mount->point};
  if (args.flag("lazy")) argv.insert(argv.begin() + 1, "--lazy");
  return run_as_user(context, args, {argv});
}

Dict swaps() {
  Dict table;
  const std::string listing = read_settings("/proc/swaps");
  for (const std::string_view line : split_lines(listing)) {
    const Views fields = split_words(line);
    if (!line.starts_with('/')) continue;
    table.set(unescaped(fields[0]),
              named_fields({"type", "size", "used", "priority"}, {fields.begin() + 1, fields.end()}));
  }
  return table;
}

Value swap_on(Context& context, const Args& args) {
  const std::string area = swap_area(operand(args, "name"));
  const bool is_new = !swaps().contains(area);
  if (is_new) {
    Strings argv = {"swapon", area};
    if (!args["priority"].is_none()) argv.push_back(fmt::format("--priority={}", args.integer("priority")));
    run_tool(context, {argv});
  }
  const Value stats = swaps().get(area);
  return stats.is_none() ? Dict() : Dict{{"stats", stats}, {"new", is_new}};
}

Value swap_off(Context& context, const Args& args) {
  const std::string area = swap_area(operand(args, "name"));
  if (!swaps().contains(area)) return {};
  return tool_succeeds(context, {"swapoff", area});
}

Value is_fuse_program(Context&, const Args& args) {
  const std::optional<std::string> program = host::which(args.text("cmd"));
  return program && contains(ask_tool({{"ldd", *program}}).out, "libfuse");
}

Value remember_mount(Context& context, const Args& args) {
  write_mount_record(context.opts, args.text("real_name"),
                     Dict{{"device", args["device"]},
                          {"fstype", args["fstype"]},
                          {"mkmnt", args["mkmnt"]},
                          {"opts", args["mount_opts"]}});
  return true;
}

constexpr Param kPoint{"name", "The mount point."};
constexpr Param kRealPoint{"real_name", "The mount point, without links."};
constexpr Param kDevice{"device", "What is mounted: a path, a tag such as UUID=..., or a share."};
constexpr Param kType{"fstype", "The type of file system."};
constexpr Param kAnyType{"fstype=''", kType.doc};
constexpr Param kOptions{"opts='defaults'", "Mount options: a list, or text with commas."};
constexpr Param kConfig{"config='/etc/fstab'", "The fstab."};
constexpr Param kMakePoint{"mkmnt=False", "Make the mount point if it is missing."};
constexpr Param kUser{"user=None", "Who runs the command."};
constexpr Param kUtility{"util='mount'", "guestfs or qemu_nbd, for the disks of virtual machines.", Support::Refused};
constexpr Param kSwap{"name", "The swap device or file."};
constexpr Param kPath{"path", "Any path."};

constexpr FunctionDef kFunctions[] = {
    {"mount.active",
     "What is mounted, by mount point.",
     {{"extended=False", "Add device numbers, UUIDs and labels."}},
     active},
    {"mount.is_mounted",
     "Whether something is mounted at a path.",
     {kPoint},
     [](Context&, const Args& args) { return Value(mount_at(args.text("name")).has_value()); }},
    {"mount.get_mount_from_path",
     "The mount point that a path lies in.",
     {kPath},
     [](Context&, const Args& args) {
       return Value(mount_holding(args.text("path")).value_or(Mount{.point = "/"}).point);
     }},
    {"mount.get_device_from_path",
     "The device that a path lies on.",
     {kPath},
     [](Context&, const Args& args) {
       const std::optional<Mount> mount = mount_holding(args.text("path"));
       return mount ? Value(mount->device) : Value();
     }},
    {"mount.fstab", "The entries of the fstab, by mount point.", {kConfig}, fstab},
    {"mount.set_fstab",
     "Add or correct an entry of the fstab. Returns 'new', 'change' or 'present'.",
     {kPoint,
      kDevice,
      kType,
      kOptions,
      {"dump=0", "The fifth field."},
      {"pass_num=0", "The order in which fsck checks it."},
      kConfig,
      {"test=False", "Only say what would be done."},
      {"match_on='auto'",
       "The fields that identify the entry: name, device, fstype, opts, dump or pass_num. auto is name for virtual "
       "and network file systems and btrfs, and else device."},
      {"not_change=False", "Leave an entry that exists as it is."},
      {"**kwargs", ""}},
     set_fstab},
    {"mount.rm_fstab",
     "Remove an entry from the fstab.",
     {kPoint, {"device", "Its device, or None for any."}, kConfig},
     remove_from_fstab},
    {"mount.mount",
     "Mount a file system. Returns True, or the error.",
     {kPoint,
      {"device=False", "What to mount. By default, what the fstab says."},
      kMakePoint,
      kAnyType,
      kOptions,
      kUser,
      kUtility},
     [](Context& context, const Args& args) { return run_mount(context, args, false); }},
    {"mount.remount",
     "Change the options of a mount, or mount it if it is not. Returns True, or the error.",
     {kPoint, kDevice, kMakePoint, kAnyType, kOptions, kUser},
     [](Context& context, const Args& args) {
       return run_mount(context, args, mount_at(args.text("name")).has_value());
     }},
    {"mount.umount",
     "Unmount a file system. Returns True, or the error.",
     {kPoint,
      {"device=None", "Only if this is what is mounted there."},
      kUser,
      kUtility,
      {"lazy=False", "Detach it even while it is in use."}},
     unmount},
    {"mount.is_fuse_exec", "Whether a program is linked with FUSE.", {{"cmd", "The program."}}, is_fuse_program},
    {"mount.swaps", "The swap areas in use.", {}, [](Context&, const Args&) { return Value(swaps()); }},
    {"mount.swapon",
     "Start using a swap area. Not tried on the real thing.",
     {kSwap, {"priority=None", "Areas with a higher one are used first."}},
     swap_on},
    {"mount.swapoff",
     "Stop using a swap area. None if it is not in use. Not tried on the real thing.",
     {kSwap},
     swap_off},
    {"mount.read_mount_cache",
     "What `mount.mounted` last asked for at a mount point.",
     {kPoint},
     [](Context& context, const Args& args) { return read_mount_records(context.opts).get(args["name"], Dict()); }},
    {"mount.write_mount_cache",
     "Record what was asked for at a mount point.",
     {kRealPoint, kDevice, {"mkmnt", kMakePoint.doc}, kType, {"mount_opts", "A list of mount options."}},
     remember_mount},
    {"mount.delete_mount_cache",
     "Forget what was asked for at a mount point.",
     {kRealPoint},
     [](Context& context, const Args& args) {
       write_mount_record(context.opts, args.text("real_name"), {});
       return Value(true);
     }},
};

}  // namespace

void add_mount_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
