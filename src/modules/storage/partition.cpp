// The partition execution module, which drives parted and sfdisk.
#include "base/regex.h"
#include "func/registry.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

constexpr std::string_view kUnits = "s B kB KiB MB MiB GB GiB TB TiB % cyl chs compact";
constexpr std::string_view kFilesystems =
    "btrfs ext2 ext3 ext4 fat fat16 fat32 hfs hfs+ hfsx linux-swap NTFS ntfs reiserfs ufs xfs";

bool is_block_device(const std::string& path) {
  const auto info = host::stat_of(path);
  return info && S_ISBLK(info->st_mode);
}

std::string checked_device(std::string_view parameter, const std::string& path) {
  if (!is_block_device(path)) fail_for(parameter, "Invalid device passed to partition module.");
  return checked_operand(parameter, path);
}

std::string device_in(const Args& args) { return checked_device("device", args.text("device")); }

std::string number_in(const Args& args, std::string_view parameter) { return std::to_string(args.integer(parameter)); }

// parted splits each of its arguments into words, so one with a space in it could hold a second command.
std::string matching(const Args& args, std::string_view parameter, std::string_view pattern) {
  std::string text = args.text(parameter);
  if (!Regex(pattern).full_match(text)) {
    Args::reject(parameter, fmt::format("Invalid {} passed to {}: \"{}\"", parameter, args.function(), text));
  }
  return text;
}

std::string boundary_in(const Args& args, std::string_view parameter) {
  return matching(args, parameter, fmt::format("-?[0-9.]+({}|[KMGT])?", join(split_words(kUnits), "|")));
}

std::string flag_in(const Args& args) { return matching(args, "flag", "[a-z_-]+"); }

// YAML reads a bare on or off as a boolean.
std::string state_in(const Args& args) {
  return args["state"].is_bool() ? (args.flag("state") ? "on" : "off") : choice(args, "state", "on off");
}

Strings parted_command(const std::string& device, const Strings& words) {
  Strings argv = {"parted", "--machine", "--script", "--", device};
  argv += words;
  return argv;
}

Value parted(Context& context, const Args& args, const Strings& words) {
  return lines_in(change_with_tool(context, parted_command(device_in(args), words)));
}

// A colon or backslash in a name has a backslash before it.
Strings columns_of(std::string_view line) {
  Strings columns(1);
  line = trim_right(line, ";");
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == ':') {
      columns.emplace_back();
    } else {
      columns.back() += line[i] == '\\' && i + 1 < line.size() ? line[++i] : line[i];
    }
  }
  return columns;
}

Value list_partitions(Context&, const Args& args) {
  const Strings words = args.flag("unit") ? Strings{"unit", choice(args, "unit", kUnits), "print"} : Strings{"print"};
  // It fails for a disk without a table, but still describes the disk.
  const std::string listing = ask_tool({parted_command(device_in(args), words)}).out;
  Views names = {"number", "start", "end", "size", "file system", "name", "flags"};
  if (args["unit"] == "chs") std::erase(names, "size");
  Dict disk, partitions;
  for (const std::string_view line : split_lines(listing)) {
    const Strings columns = columns_of(line);
    const Views fields(columns.begin(), columns.end());
    if (is_digits(fields[0])) {
      partitions.set(fields[0], named_fields(names, fields));
    } else if (disk.empty() && fields.size() >= 7) {
      disk = named_fields(
          {"disk", "size", "interface", "logical sector", "physical sector", "partition table", "model", "disk flags"},
          fields);
    }
  }
  return Dict{{"info", disk}, {"partitions", partitions}};
}

Value probe(Context& context, const Args& args) {
  Strings argv = {"partprobe"};
  for (const Value& device : args.rest()) argv.push_back(checked_device("devices", str(device)));
  return lines_in(change_with_tool(context, argv));
}

Value check_alignment(Context&, const Args& args) {
  // With --script it would print nothing.
  const host::Finished done = ask_tool({{"parted", "--machine", device_in(args), "align-check",
                                         choice(args, "part_type", "minimal optimal"), number_in(args, "partition")}});
  if (done.out.empty()) fail(Fault::Command, "parted failed: {}", done.err);
  return lines_in(done.out);
}

Value make_partition(Context& context, const Args& args) {
  Strings words = {"mkpart", choice(args, "part_type", "primary logical extended")};
  if (args.flag("fs_type")) words.push_back(choice(args, "fs_type", kFilesystems));
  words += {boundary_in(args, "start"), boundary_in(args, "end")};
  return parted(context, args, words);
}

Value make_label(Context& context, const Args& args) {
  const std::string type = choice(args, "label_type", "aix amiga bsd dvh gpt loop mac msdos pc98 sun");
  return lines_in(change_with_tool(context, parted_command(operand(args, "device"), {"mklabel", type})));
}

Value make_filesystem(Context& context, const Args& args) {
  const std::string type = ascii_lower(choice(args, "fs_type", kFilesystems));
  Strings argv = {type == "linux-swap" ? "mkswap" : "mkfs." + type};
  if (type == "fat16" || type == "fat32") argv = {"mkfs.fat", "-F", type.substr(3)};
  argv.push_back(device_in(args));
  return lines_in(change_with_tool(context, argv));
}

// parted can no longer move a start, so that has to be where it is.
Value resize(Context& context, const Args& args) {
  const std::string start = boundary_in(args, "start");
  const std::string_view unit = trim_left(start, "-0123456789.");
  const std::string number = number_in(args, "minor");
  const Value table = context.call("partition.list", {args["device"], unit.empty() ? "MB" : unit});
  const std::string held =
      str(table.as_dict().at("partitions").as_dict().get(number, Dict()).as_dict().get("start", ""));
  const auto amount = [](std::string_view text) {
    return parse_float(text.substr(0, text.find_first_not_of("0123456789.")));
  };
  if (held.empty()) fail_for("minor", fmt::format("{} has no partition {}", args["device"], number));
  if (amount(held) != amount(start))
    fail_for("start", fmt::format("The partition starts at {}, which cannot be moved", held));
  return parted(context, args, {"resizepart", number, boundary_in(args, "end")});
}

Value system_types(Context&, const Args&) {
  Dict types;
  const std::string listing = read_tool({"sfdisk", "--list-types"});
  for (const std::string_view line : split_lines(listing)) {
    const Views words = split_words(line);
    if (words.size() > 1 && words[0] != "Id") types.set(words[0], words[1]);
  }
  return types;
}

Value get_id(Context&, const Args& args) {
  return lines_in(trim(read_tool({"sfdisk", "--part-type", device_in(args), number_in(args, "minor")})));
}

Value set_id(Context& context, const Args& args) {
  return lines_in(change_with_tool(context, {"sfdisk", "--part-type", device_in(args), number_in(args, "minor"),
                                             matching(args, "system_id", "[0-9A-Fa-f][0-9A-Fa-f-]*")}));
}

constexpr Param kDevice{"device", "The disk."};
constexpr Param kMinor{"minor", "The partition's number."};
constexpr Param kPartition{"partition", kMinor.doc};
constexpr Param kStart{"start", "Where it starts, such as 1MiB or 0%."};
constexpr Param kEnd{"end", "Where it ends."};
constexpr Param kFlag{"flag", "As parted names it."};
constexpr Param kState{"state", "on or off."};
constexpr Param kCreationParams[] = {kDevice,
                                     {"part_type", "primary, logical or extended."},
                                     {"fs_type=None", "The file system that it is meant for. None is made."},
                                     {"start=None", kStart.doc},
                                     {"end=None", kEnd.doc}};

constexpr FunctionDef kFunctions[] = {
    {"partition.exists",
     "Whether a path is a block device.",
     {{"device=''", "The path."}},
     [](Context&, const Args& args) { return Value(is_block_device(args.text("device"))); },
     {},
     needs<"parted">},
    {"partition.get_block_device",
     "The names of the disks, without RAM disks, loop devices and optical drives.",
     {},
     [](Context&, const Args&) {
       return lines_in(read_tool({"lsblk", "--noheadings", "--nodeps", "--output=KNAME", "--exclude=1,7,11"}));
     },
     {},
     needs<"parted">},
    {"partition.list",
     "A disk and its partitions.",
     {kDevice, {"unit=None", "For sizes and positions, such as s or MiB."}},
     list_partitions,
     {},
     needs<"parted">},
    {"partition.probe",
     "Have the kernel read partition tables again.",
     {{"*devices", "The disks. By default, all."}},
     probe,
     {},
     needs<"parted">},
    {"partition.align_check",
     "Say whether a partition is aligned.",
     {kDevice, {"part_type", "minimal or optimal."}, kPartition},
     check_alignment,
     {},
     needs<"parted">},
    {"partition.mklabel",
     "Write an empty partition table.",
     {kDevice, {"label_type", "Such as gpt or msdos."}},
     make_label,
     {},
     needs<"parted">},
    {"partition.mkpart", "Add a partition.", {}, make_partition, kCreationParams, needs<"parted">},
    {"partition.mkpartfs", "The same as `partition.mkpart`.", {}, make_partition, kCreationParams, needs<"parted">},
    {"partition.mkfs",
     "Make a file system.",
     {{"device", "The partition."}, {"fs_type", "Such as ext4, fat32 or linux-swap."}},
     make_filesystem,
     {},
     needs<"parted">},
    {"partition.resize", "Move the end of a partition.", {kDevice, kMinor, kStart, kEnd}, resize, {}, needs<"parted">},
    {"partition.rm",
     "Remove a partition.",
     {kDevice, kMinor},
     [](Context& context, const Args& args) { return parted(context, args, {"rm", number_in(args, "minor")}); },
     {},
     needs<"parted">},
    {"partition.rescue",
     "Look for a lost partition.",
     {kDevice, kStart, kEnd},
     [](Context& context, const Args& args) {
       return parted(context, args, {"rescue", boundary_in(args, "start"), boundary_in(args, "end")});
     },
     {},
     needs<"parted">},
    {"partition.name",
     "Name a partition.",
     {kDevice, kPartition, {"name", "Letters, digits, spaces, underscores and dashes."}},
     [](Context& context, const Args& args) {
       return parted(context, args,
                     {"name", number_in(args, "partition"), "'" + matching(args, "name", "[\\w -]*") + "'"});
     },
     {},
     needs<"parted">},
    {"partition.set",
     "Set a flag of a partition.",
     {kDevice, kMinor, kFlag, kState},
     [](Context& context, const Args& args) {
       return parted(context, args, {"set", number_in(args, "minor"), flag_in(args), state_in(args)});
     },
     {},
     needs<"parted">},
    {"partition.toggle",
     "Invert a flag of a partition.",
     {kDevice, kPartition, kFlag},
     [](Context& context, const Args& args) {
       return parted(context, args, {"toggle", number_in(args, "partition"), flag_in(args)});
     },
     {},
     needs<"parted">},
    {"partition.disk_set",
     "Set a flag of a disk.",
     {kDevice, kFlag, kState},
     [](Context& context, const Args& args) {
       return parted(context, args, {"disk_set", flag_in(args), state_in(args)});
     },
     {},
     needs<"parted">},
    {"partition.disk_toggle",
     "Invert a flag of a disk.",
     {kDevice, kFlag},
     [](Context& context, const Args& args) { return parted(context, args, {"disk_toggle", flag_in(args)}); },
     {},
     needs<"parted">},
    {"partition.system_types", "The types of partition, by id.", {}, system_types, {}, needs<"parted">},
    {"partition.get_id", "The type of a partition.", {kDevice, kMinor}, get_id, {}, needs<"parted">},
    {"partition.set_id",
     "Set the type of a partition.",
     {kDevice, kMinor, {"system_id", "An id such as 8e, or a GUID."}},
     set_id,
     {},
     needs<"parted">},
};

}  // namespace

void add_partition_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
