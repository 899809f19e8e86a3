// The disk execution module.
#include <algorithm>
#include <cmath>

#include "base/regex.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/storage/mounts.h"
#include "modules/storage/params.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace storage;

// By mount point. Both that and the device may have spaces in them.
Dict df_table(std::string_view options, const Value& flags, const Views& names) {
  const std::string letters = join(to_strings(flags), "");
  if (letters.find_first_not_of("aBhHiklPtTxv") != std::string::npos) fail_for("args", "Invalid flag passed to df");
  const std::string listing = ask_tool({{"df", std::string(options) + replace_all(letters, "T", "")}}).out;
  const Regex row(R"((.*?) +([\d-]\S*) +([\d-]\S*) +([\d-]\S*) +(\d+%|-) +(/.*))");
  Dict table;
  for (const std::string_view line : split_lines(listing)) {
    if (const auto cells = row.full_match(line)) {
      table.set(cells->group(6), named_fields(names, {cells->group(1), cells->group(2), cells->group(3),
                                                      cells->group(4), cells->group(5)}));
    }
  }
  return table;
}

Dict usage(const Value& flags) {
  return df_table("-Pk", flags, {"filesystem", "1K-blocks", "used", "available", "capacity"});
}

Value percent(Context&, const Args& args) {
  Dict shares = usage({});
  for (auto& [point, row] : shares) row = row.as_dict().get("capacity");
  return args.flag("args") ? shares.get(args["args"], Dict()) : shares;
}

Value tags(Context&, const Args& args) {
  if (args.flag("device")) return block_device_tags({operand(args, "device")});
  return block_device_tags(args.flag("token") ? Strings{"--match-token", args.text("token")} : Strings());
}

Value filesystem_on(Context&, const Args& args) {
  const std::string device = operand(args, "device");
  for (const auto& [name, found] : block_device_tags({device})) {
    if (const Value* type = found.as_dict().find("TYPE")) return *type;
  }
  for (const Mount& mount : mounts()) {
    if (mount.device == device) return mount.fstype;
  }
  return "";
}

Value settings_of(const Args& args, const Strings& only) {
  const Views names =
      split_words("getro getsz getss getpbsz getiomin getioopt getalignoff getmaxsect getsize getsize64 getra getfra");
  Strings argv = {"blockdev"};
  for (const std::string_view name : names) argv.push_back(fmt::format("--{}", name));
  argv.push_back(operand(args, "device"));
  const host::Finished done = ask_tool({argv});
  if (done.status != 0) return false;
  const Dict all = named_fields(names, split_lines(done.out));
  Dict picked;
  for (const std::string& name : only) picked.set(name, all.at(name));
  return only.empty() ? all : picked;
}

Value tune(Context& context, const Args& args) {
  reject_other_keywords(args);
  Strings argv = {"blockdev"};
  Strings affected;
  for (const auto& [parameter, suffix] : {std::pair("read-ahead", "ra"), {"filesystem-read-ahead", "fra"}}) {
    if (args[parameter].is_none()) continue;
    argv += {fmt::format("--set{}", suffix), std::to_string(args.integer(parameter))};
    affected.push_back(fmt::format("get{}", suffix));
  }
  for (const std::string_view parameter : {"read-only", "read-write"}) {
    if (args[parameter].is_none()) continue;
    argv.emplace_back(means_true(args[parameter]) == (parameter == "read-only") ? "--setro" : "--setrw");
    affected.emplace_back("getro");
  }
  argv.push_back(operand(args, "device"));
  if (!affected.empty()) change_with_tool(context, argv);
  return settings_of(args, affected);
}

Value make_filesystem(Context& context, const Args& args) {
  const std::string type = operand(args, "fs_type");
  const bool is_ext = type.starts_with("ext");
  Strings argv = {"mkfs", "-t", type};
  if (args.flag("inode_size") && (is_ext || type == "xfs")) {
    argv += {"-i", fmt::format("{}{}", is_ext ? "" : "size=", args.integer("inode_size"))};
  }
  if (!args["lazy_itable_init"].is_none() && is_ext) {
    argv += {"-E", fmt::format("lazy_itable_init={}", args.integer("lazy_itable_init"))};
  }
  if (args.flag("fat") && type.ends_with("fat")) argv += {"-F", choice(args, "fat", "12 16 32")};
  if (args.flag("force") && is_ext) argv.emplace_back("-F");
  if (args.flag("force") && is_among(type, "xfs btrfs")) argv.emplace_back("-f");
  argv.push_back(operand(args, "device"));
  return tool_succeeds(context, argv);
}

std::string in_dev(const std::string& name) { return name.starts_with("/dev") ? name : "/dev/" + name; }

Value number_or_text(std::string_view text) { return parse_int(text) ? Value(parse_int(text)) : Value(text); }

// "0 (off)", or fields such as "60801/255/63, sectors = 976773168, start = 0".
Value hdparm_value(std::string_view text) {
  if (const auto explained = Regex(R"((\d+) \((.*)\))").match(text)) {
    return List{number_or_text(explained->group(1)), explained->group(2)};
  }
  List items;
  Dict named;
  const std::string fields = replace_all(text, "/", ",");
  for (const std::string_view field : split(fields, ",")) {
    const auto [name, value, found] = partition(trim(field), "=");
    if (found) named.set(trim(name), trim(value));
    if (!found && !name.empty()) items.push_back(number_or_text(name));
  }
  if (!named.empty()) items.emplace_back(named);
  return items.size() == 1 ? items.front() : items;
}

Dict hdparm_settings(const Value& disks, const std::string& letters) {
  if (!Regex("[A-Za-z]+").full_match(letters)) Args::reject("args", "'args' must be the letters of hdparm's options");
  Dict all;
  for (const std::string& disk : to_strings(disks)) {
    Dict settings;
    const std::string report = ask_tool({{"hdparm", "-" + letters, in_dev(disk)}}).out;
    for (const std::string_view line : split_lines(report)) {
      if (const auto parts = Regex(R"(\s*(.*?)(?: is)?\s*[:=]\s*(\S.*))").full_match(line)) {
        settings.set(replace_all(ascii_lower(parts->group(1)), " ", "_"), hdparm_value(parts->group(2)));
      }
    }
    all.set(in_dev(disk), settings);
  }
  return all;
}

Value protected_areas(Context& context, const Args& args) {
  Dict areas = hdparm_settings(args["disks"], "N");
  for (auto& [disk, area] : areas) {
    const List sectors = listify(area.as_dict().get("max_sectors"));
    if (sectors.size() < 2 || !sectors[0].is_int() || !sectors[1].is_int()) {
      fail_for("disks", fmt::format("{} does not report a host protected area", disk));
    }
    const int64_t visible = sectors[0].as_int(), total = sectors[1].as_int();
    area = Dict{{"total", total}};
    if (visible != total) area.as_dict().update({{"visible", visible}, {"hidden", total - visible}});
    if (args["size"].is_none()) continue;
    const std::string size = args.text("size");
    const int64_t amount = parse_int(trim_right(size, "%")).value_or(-1);
    const int64_t hidden = size.ends_with('%') ? total * amount / 100 : amount;
    if (hidden < 0 || hidden >= total) Args::reject("size", fmt::format("Cannot hide {} of {} sectors", size, total));
    change_with_tool(context,
                     {"hdparm", "--yes-i-know-what-i-am-doing", fmt::format("-Np{}", total - hidden), str(disk)});
  }
  return args["size"].is_none() ? Value(areas) : Value();
}

Value smart_attributes(Context&, const Args& args) {
  const std::string report = read_tool({"smartctl", "--attributes", in_dev(args.text("dev"))});
  const std::string header = ascii_lower(partition(partition(report, "\nID#").after, "\n").before);
  const Views columns = split_words(header);
  const auto allows = [&](std::string_view parameter, std::string_view item) {
    return args[parameter].is_none() || std::ranges::count(comma_list(args[parameter]), item) > 0;
  };
  Dict attributes;
  for (const std::string_view line : split_lines(report)) {
    const Views words = split_words(line);
    if (columns.empty() || words.size() <= columns.size() || !is_digits(words[0]) || !allows("attributes", words[0]))
      continue;
    Dict row;
    for (size_t i = 0; i < columns.size(); ++i) {
      // Only the last, the raw value, can have spaces in it.
      const std::string cell =
          i + 1 < columns.size() ? std::string(words[i + 1]) : join(std::span(words).subspan(i + 1), " ");
      if (allows("values", columns[i])) row.set(columns[i], number_or_text(cell));
    }
    attributes.set(number_or_text(words[0]), row);
  }
  return attributes;
}

Value io_statistics(Context&, const Args& args) {
  Strings argv = {"iostat", args.flag("disks") ? "-xd" : "-x"};
  for (const std::string& disk : to_strings(args["disks"])) argv.push_back(checked_operand("disks", disk));
  argv += {std::to_string(args.integer("interval")), std::to_string(args.integer("count"))};
  const std::string report = ask_tool({.argv = argv, .env = {{"LC_ALL", "C"}}}).out;
  Dict samples;  // Lists of figures, by device and then by column.
  Views header;
  for (const std::string_view line : split_lines(report)) {
    Views words = split_words(line);
    if (line.starts_with("avg-cpu") || line.starts_with("Device")) {
      header = words;
    } else if (!words.empty() && !header.empty()) {
      if (header[0].starts_with("avg-cpu")) words.insert(words.begin(), "sys");
      Dict& columns = samples.ensure(words[0], Dict()).as_dict();
      for (size_t i = 1; i < std::min(header.size(), words.size()); ++i) {
        columns.ensure(header[i], List()).as_list().emplace_back(parse_float(words[i]).value_or(0));
      }
    }
  }
  for (const auto& [device, columns] : samples) {
    for (auto& [name, figures] : columns.as_dict()) {
      double sum = 0;
      for (const Value& figure : figures.as_list()) sum += figure.as_float();
      figures = std::round(sum * 100 / static_cast<double>(figures.as_list().size())) / 100;
    }
  }
  return samples;
}

constexpr Param kDevice{"device", "The block device."};
constexpr Param kDisks{"disks", "A disk, or a list of them."};
constexpr Param kFlags{"args=None", "Letters of df's options."};

constexpr FunctionDef kFunctions[] = {
    {"disk.usage",
     "The space on each file system, by mount point.",
     {kFlags},
     [](Context&, const Args& args) { return Value(usage(args["args"])); }},
    {"disk.inodeusage",
     "The inodes on each file system, by mount point.",
     {kFlags},
     [](Context&, const Args& args) {
       return Value(df_table("-Pi", args["args"], {"filesystem", "inodes", "used", "free", "use"}));
     }},
    {"disk.percent", "How full each file system is.", {{"args=None", "Only this mount point."}}, percent},
    {"disk.blkid",
     "The type, UUID and other tags of each block device.",
     {{"device=None", "Only this one."}, {"token=None", "Only those with this tag, such as LABEL=data."}},
     tags},
    {"disk.fstype", "The type of file system on a device, or ''.", {kDevice}, filesystem_on},
    {"disk.get_fstype_from_path",
     "The type of file system that a path lies on.",
     {{"path", "Any path."}},
     [](Context&, const Args& args) { return Value(mount_holding(args.text("path")).value_or(Mount()).fstype); }},
    {"disk.dump",
     "What blockdev reports of a device, or False.",
     {kDevice, {"args=None", "Only these, such as [getro, getra]."}},
     [](Context&, const Args& args) { return settings_of(args, to_strings(args["args"])); }},
    {"disk.tune",
     "Change the settings of a device, and return them.",
     {kDevice, {"**kwargs", ""}},
     tune,
     kTuningParams},
    {"disk.format",
     "Make a file system. Returns whether it worked.",
     {kDevice,
      {"fs_type='ext4'", "Its type."},
      kFormatParams[0],
      kFormatParams[1],
      kFormatParams[2],
      {"force=False", "Go on where mkfs would refuse."}},
     make_filesystem},
    {"disk.wipe",
     "Erase the signatures of file systems from a device.",
     {kDevice},
     [](Context& context, const Args& args) {
       return Value(tool_succeeds(context, {"wipefs", "--all", operand(args, "device")}));
     }},
    {"disk.resize2fs",
     "Fit an ext file system to its device.",
     {kDevice},
     [](Context& context, const Args& args) {
       return Value(tool_succeeds(context, {"resize2fs", operand(args, "device")}));
     }},
    {"disk.iostat",
     "The averages of what iostat reports.",
     {{"interval=1", "The seconds between samples."},
      {"count=5", "The number of samples."},
      {"disks=None", kDisks.doc}},
     io_statistics,
     {},
     needs<"iostat">},
    {"disk.hdparms",
     "What hdparm reports of disks. Not tried on the real thing.",
     {kDisks, {"args='aAbBcCdgHiJkMmNnQrRuW'", "Letters of hdparm's options."}},
     [](Context&, const Args& args) {
       return Value(hdparm_settings(args["disks"], join(to_strings(args["args"]), "")));
     },
     {},
     needs<"hdparm">},
    {"disk.hpa",
     "Report or set the host protected area of disks. Not tried on the real thing.",
     {kDisks, {"size=None", "The sectors, or the percentage, to hide from now on. Data there is lost."}},
     protected_areas,
     {},
     needs<"hdparm">},
    {"disk.smart_attributes",
     "The SMART attributes of a disk, by id. Not tried on the real thing.",
     {{"dev", "The disk."}, {"attributes=None", "Only these ids."}, {"values=None", "Only these columns."}},
     smart_attributes},
};

}  // namespace

void add_disk_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
