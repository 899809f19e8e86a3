// The blockdev and disk states.
#include <sys/statvfs.h>

#include <cmath>

#include "func/registry.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/storage/params.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

using namespace storage;

Plan plan_tuned(Context& context, const Args& args) {
  const std::string name = args.text("name");
  if (!context.call("file.is_blkdev", {name}).truthy()) {
    return failed("Changes to {} cannot be applied. Not a block device.", name).blame("name");
  }
  const auto read = [&context, name] {
    const Value dump = context.call("disk.dump", {name});
    if (!dump.is_dict()) fail_for("name", "Cannot read the settings of " + name);
    const Dict& held = dump.as_dict();
    return Dict{{"read-ahead", held.get("getra")},
                {"filesystem-read-ahead", held.get("getfra")},
                {"read-only", held.get("getro") == "1"},
                {"read-write", held.get("getro") != "1"}};
  };
  const Dict before = read();
  Dict wanted;
  for (const auto& [setting, held] : before) {
    const Value& value = args[setting.as_str()];
    if (value.is_none()) continue;
    if (held.is_bool() ? held.truthy() != means_true(value) : held != str(value)) wanted.set(setting, value);
  }
  if (wanted.empty()) return ok("Block device {} already in correct state", name);
  return {would("Changes to {} will be applied ", name), [=, &context] {
            context.call("disk.tune", {name}, wanted);
            Dict changes;
            for (const auto& [setting, now] : read()) {
              if (!wanted.contains(setting) || now == before.get(setting)) continue;
              changes.set(setting, fmt::format("Changed from {} to {}", before.get(setting), now));
            }
            // The kernel rounds the read-ahead down to whole pages.
            if (changes.empty()) return ok("Block device {} already in correct state", name);
            return ok("Block device {} successfully modified ", name).with_changes(changes);
          }};
}

// A device that cannot be read, or that has the signatures of two file systems, must not be taken for a blank one.
std::string filesystem_on(const std::string& device) {
  constexpr int kNothingFound = 2;
  host::read_part(device, 0, 1);
  const host::Finished done = ask_tool({{"blkid", "--probe", "--output=value", "--match-tag=TYPE", device}});
  if (done.status != 0 && done.status != kNothingFound)
    fail_for("name", "Cannot tell what is on " + device + ": " + done.err);
  return done.out;
}

Plan plan_formatted(Context& context, const Args& args) {
  const std::string name = operand(args, "name");
  const std::string type = args.text("fs_type");
  if (!host::exists(name)) return failed("{} does not exist", name).blame("name");
  const std::string reported_as = is_among(type, "fat msdos") ? "vfat" : type;
  const std::string old = filesystem_on(name);
  if (old == reported_as) return ok("{} already formatted with {}", name, type);
  if (!host::which("mkfs." + type)) return failed("Invalid fs_type: {}", type).blame("fs_type");
  return {would("Changes to {} will be applied ", name), [=, &context, &args] {
            Dict keywords = given_keywords(args, kFormatParams);
            keywords.set("force", args["force"]);
            context.call("disk.format", {name, type}, keywords);
            if (filesystem_on(name) != reported_as) return failed("Failed to format {}", name);
            return ok("{} has been formatted with {}", name, type).with_changes(Dict{{"new", type}, {"old", old}});
          }};
}

std::optional<int64_t> limit_in(const Args& args, std::string_view parameter) {
  if (args[parameter].is_none()) return std::nullopt;
  const bool is_absolute = args.flag("absolute");
  const std::optional<int64_t> limit = parse_int(trim(args.text(parameter), is_absolute ? " KB" : " %"));
  if (!limit) Args::reject(parameter, fmt::format("{} must be an integer ", parameter));
  if (!is_absolute && (*limit < 0 || *limit > 100)) {
    Args::reject(parameter, fmt::format("{} must be in the range [0, 100] ", parameter));
  }
  return limit;
}

struct Space {
  Value figure;  // The one that the limits apply to.
  Value data;
};

Space space_of_mount(const Args& args, const Value& row) {
  const auto number = [&](std::string_view name) {
    return parse_int(trim(str(row.as_dict().get(name)), "%")).value_or(0);
  };
  if (args.flag("absolute")) return {number(args.flag("free") ? "available" : "used"), row};
  return {args.flag("free") ? 100 - number("capacity") : number("capacity"), row};
}

Space space_around(const Args& args) {
  const std::string folder = args.text("name");
  struct statvfs info{};
  host::check(statvfs(host::c_path(folder), &info), folder);
  const uint64_t total = info.f_blocks * info.f_frsize, available = info.f_bavail * info.f_frsize;
  const uint64_t bytes = args.flag("free") ? available : total - available;
  const Dict data = {{folder, Dict{{"available", available}, {"total", total}}}};
  if (args.flag("absolute")) return {bytes / 1024, data};
  return {total == 0 ? 0 : std::round(static_cast<double>(bytes) / static_cast<double>(total) * 1000) / 10, data};
}

Plan plan_status(Context& context, const Args& args) {
  const std::optional<int64_t> maximum = limit_in(args, "maximum"), minimum = limit_in(args, "minimum");
  if (minimum && maximum && *minimum >= *maximum) return failed("minimum must be less than maximum ").blame("minimum");
  const Value row = context.call("disk.usage").as_dict().get(args["name"]);
  if (row.is_none() && !host::is_directory(args.text("name"))) {
    return failed("Disk mount {0} not present. Directory {0} does not exist or is not a directory", args["name"])
        .blame("name");
  }
  const Space space = row.is_none() ? space_around(args) : space_of_mount(args, row);
  const auto beyond = [&](std::string_view side, int64_t limit) {
    return failed("Disk {0} space is {1} of {2} {4} at {3} {4}", args.flag("free") ? "available" : "used", side, limit,
                  space.figure, args.flag("absolute") ? "KB" : "%");
  };
  Outcome outcome = ok("Disk used space in acceptable range");
  if (minimum && space.figure.as_float() < static_cast<double>(*minimum)) outcome = beyond("below minimum", *minimum);
  if (maximum && space.figure.as_float() > static_cast<double>(*maximum)) outcome = beyond("above maximum", *maximum);
  outcome.extra.set("data", space.data);
  return outcome;
}

constexpr Param kDevice{"name", "The block device."};

constexpr StateDef kStates[] = {
    {"blockdev.tuned", "Change the settings of a block device.", {kDevice}, plan_tuned, nullptr, kTuningParams},
    {"blockdev.formatted",
     "Make a file system on a device, unless it holds one of that type. One of another type is overwritten.",
     {kDevice, {"fs_type='ext4'", "The type."}, {"force=False", "Go on where mkfs would refuse."}},
     plan_formatted,
     nullptr,
     kFormatParams},
    {"disk.status",
     "Fail unless the space used on a file system is within limits.",
     {{"name", "A mount point, or any folder."},
      {"maximum=None", "The upper limit, as a percentage."},
      {"minimum=None", "The lower limit."},
      {"absolute=False", "The limits are in KB."},
      {"free=False", "The limits are on the free space."}},
     plan_status},
};

}  // namespace

void add_disk_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
