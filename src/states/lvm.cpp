// The lvm states.
#include <cmath>

#include "base/regex.h"
#include "func/registry.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/storage/params.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

using namespace storage;

struct Volume {
  std::string_view kind;     // "Volume Group"
  std::string_view display;  // The function that finds it.
  std::string name, path;

  // Its fields, or None.
  Value look_up(Context& context) const {
    const Value found = context.call(display, {path}, {{"quiet", true}});
    return found.truthy() ? found.as_dict().begin()->value : Value();
  }
};

Volume physical_volume(const Args& args) {
  return {"Physical Volume", "lvm.pvdisplay", args.text("name"), operand(args, "name")};
}

Volume volume_group(const Args& args) {
  return {"Volume Group", "lvm.vgdisplay", args.text("name"), operand(args, "name")};
}

Volume logical_volume(const Args& args, std::string_view name_parameter) {
  const std::string name = operand(args, name_parameter);
  const std::string group = operand(args, "vgname");
  return {"Logical Volume", "lvm.lvdisplay", name, fmt::format("/dev/{}/{}", partition(group, "/").before, name)};
}

// The functions return their error either as it is or under a key such as "Output from vgcreate".
std::string message_in(const Value& result) {
  return str(result.is_dict() && result.truthy() ? (result.as_dict().end() - 1)->value : result);
}

Plan creation(Context& context, const Volume& volume, const std::function<Value()>& create) {
  return {would("{} {} is set to be created", volume.kind, volume.name), [&context, volume, create] {
            const Value result = create();
            if (volume.look_up(context).is_none()) {
              return failed("Failed to create {} {}. Error: {}", volume.kind, volume.name, message_in(result));
            }
            return ok("Created {} {}", volume.kind, volume.name).with_change("created", result);
          }};
}

Plan removal(Context& context, const Volume& volume, std::string_view if_absent, std::string_view function,
             const List& arguments) {
  if (volume.look_up(context).is_none()) return ok("{} {} {}", volume.kind, volume.name, if_absent);
  return {would("{} {} is set to be removed", volume.kind, volume.name), [&context, volume, function, arguments] {
            const Value result = context.call(function, arguments);
            if (!volume.look_up(context).is_none()) {
              return failed("Failed to remove {} {}. Error: {}", volume.kind, volume.name, result);
            }
            return ok("Removed {} {}", volume.kind, volume.name).with_change("removed", result);
          }};
}

Plan plan_pv_present(Context& context, const Args& args) {
  const Volume volume = physical_volume(args);
  if (!volume.look_up(context).is_none()) return ok("Physical Volume {} already present", volume.name);
  return creation(context, volume, [&context, &args] {
    return context.call("lvm.pvcreate", {args["name"], args["override"], args["force"]},
                        given_keywords(args, kPhysicalVolumeOptions));
  });
}

// Empty for a physical volume that is in no group, and nullopt for a device that is none.
std::optional<std::string> group_of(Context& context, const std::string& device) {
  const Value fields = Volume{"", "lvm.pvdisplay", device, path::resolve(device)}.look_up(context);
  if (fields.is_none()) return std::nullopt;
  const std::string group = str(fields.as_dict().get("Volume Group Name"));
  return group.starts_with('#') ? "" : group;
}

Plan plan_members(Context& context, const Args& args) {
  const std::string name = args.text("name");
  std::string comment = fmt::format("Volume Group {} already present", name);
  Strings additions;
  bool is_possible = true;
  for (const std::string& device : comma_list(args["devices"])) {
    const std::optional<std::string> group = group_of(context, device);
    if (group == "") {
      additions.push_back(device);
    } else {
      is_possible &= group == name;
      comment += group ? fmt::format("\n{} is part of {}", device, group == name ? "Volume Group" : *group)
                       : fmt::format("\npv {} is not present", device);
    }
  }
  if (!is_possible) return failed("{}", comment).blame("devices");
  if (additions.empty()) return ok("{}", comment);
  return {
      would("{}\n{} is set to be added", comment, join(additions, ", ")), [=, &context, &args] {
        const Value result = context.call("lvm.vgextend", {name, Value::list_of(additions), args["force"]});
        Dict changes;
        for (const std::string& device : additions) {
          if (group_of(context, device) != name) {
            return failed("{}\n{} could not be added: {}", comment, device, message_in(result)).with_changes(changes);
          }
          changes.set(device, "added to " + name);
        }
        return ok("{}", comment).with_changes(changes);
      }};
}

Plan plan_vg_present(Context& context, const Args& args) {
  const Volume group = volume_group(args);
  if (!group.look_up(context).is_none()) return plan_members(context, args);
  return creation(context, group, [&context, &args] {
    return context.call("lvm.vgcreate", {args["name"], args["devices"], args["force"]},
                        given_keywords(args, kVolumeGroupOptions));
  });
}

double size_in_sectors(const Args& args) {
  const std::string size = ascii_lower(args.text("size"));
  const auto parts = Regex(R"((\d+(?:\.\d+)?)(?:([skmgtpe])(?:i?b)?)?)").full_match(size);
  if (!parts) Args::reject("size", fmt::format("Size {} is invalid.", args["size"]));
  const double count = parse_float(parts->group(1)).value_or(0);
  const std::string_view unit = parts->groups[2].value_or("m");
  return unit == "s" ? count : count * 2 * std::pow(1024, std::string_view("kmgtpe").find(unit));
}

int64_t number_in(const Value& fields, std::string_view name) {
  return parse_int(str(fields.as_dict().get(name))).value_or(0);
}

int64_t extents_of(const Value& fields) { return number_in(fields, "Current Logical Extents Associated"); }

// LVM rounds up to whole extents, and to the same number of them on each stripe.
int64_t wanted_extents(const Args& args, const Value& fields) {
  const double extent =
      static_cast<double>(number_in(fields, "Logical Volume Size")) / static_cast<double>(extents_of(fields));
  const int64_t count =
      args.flag("size") ? std::llround(std::ceil(size_in_sectors(args) / extent)) : args.integer("extents");
  const int64_t stripes = args.flag("stripes") ? std::max<int64_t>(args.integer("stripes"), 1) : 1;
  return (count + stripes - 1) / stripes * stripes;
}

Plan plan_size(Context& context, const Args& args, const Volume& volume, const Value& fields) {
  if (contains(str(args["extents"]), "%")) {
    return ok("Logical Volume {} already present, {} won't be resized.", volume.name, args["extents"]);
  }
  const int64_t held = extents_of(fields);
  const int64_t wanted = args.flag("size") || args.flag("extents") ? wanted_extents(args, fields) : held;
  if (wanted == held) return ok("Logical Volume {} already present", volume.name);
  if (wanted < held && !args.flag("force")) {
    return failed("To reduce a Logical Volume option 'force' must be True.")
        .blame(args.flag("size") ? "size" : "extents");
  }
  return {would("Logical Volume {} is set to be resized", volume.name), [&context, &args, volume, held] {
            const Value result = context.call(
                "lvm.lvresize", {args["size"], volume.path, args["extents"], args["force"], args["resizefs"]});
            if (extents_of(volume.look_up(context)) == held) {
              return failed("Failed to resize Logical Volume {}.\nError: {}", volume.name, message_in(result));
            }
            return ok("Resized Logical Volume {}", volume.name).with_change("resized", result);
          }};
}

Plan plan_lv_present(Context& context, const Args& args) {
  if (args.flag("size") && args.flag("extents"))
    return failed("Only one of extents or size can be specified.").blame("extents");
  if (args.flag("size")) size_in_sectors(args);
  const bool is_snapshot = args.flag("snapshot");
  const Volume volume = logical_volume(args, is_snapshot ? "snapshot" : "name");
  if (const Value fields = volume.look_up(context); !fields.is_none()) return plan_size(context, args, volume, fields);
  return creation(context, volume, [&context, &args, is_snapshot, name = volume.name] {
    return context.call("lvm.lvcreate",
                        {name, args["vgname"], args["size"], args["extents"], is_snapshot ? args["name"] : Value(),
                         args["pv"], args["thinvolume"], args["thinpool"], args["force"]},
                        given_keywords(args, kLogicalVolumeOptions));
  });
}

constexpr Param kDevice{"name", "The device."};
constexpr Param kGroupName{"name", "The volume group."};
constexpr Param kGroup{"vgname=None", "Its volume group."};

constexpr StateDef kStates[] = {
    {"lvm.pv_present",
     "Make a device a physical volume.",
     {kDevice,
      {"force=True", "Answer yes to LVM's questions, such as whether to wipe a file system."},
      {"override=True", "A device that is one already is always left alone.", Support::NoEffect}},
     plan_pv_present,
     nullptr,
     kPhysicalVolumeOptions,
     needs<"lvm">},
    {"lvm.pv_absent",
     "Stop a device being a physical volume.",
     {kDevice},
     [](Context& context, const Args& args) {
       return removal(context, physical_volume(args), "does not exist", "lvm.pvremove", {args["name"]});
     },
     nullptr,
     {},
     needs<"lvm">},
    {"lvm.vg_present",
     "Make a volume group, or add physical volumes to it.",
     {kGroupName,
      {"devices=None", "Its physical volumes: a list, or text with commas."},
      {"force=False", "Answer yes to LVM's questions."}},
     plan_vg_present,
     nullptr,
     kVolumeGroupOptions,
     needs<"lvm">},
    {"lvm.vg_absent",
     "Remove a volume group, with the logical volumes in it.",
     {kGroupName},
     [](Context& context, const Args& args) {
       return removal(context, volume_group(args), "already absent", "lvm.vgremove", {args["name"]});
     },
     nullptr,
     {},
     needs<"lvm">},
    {"lvm.lv_present",
     "Make a logical volume, or change its size.",
     {{"name", "The logical volume."},
      kGroup,
      kVolumeSize,
      kVolumeExtents,
      {"snapshot=None", "Make a snapshot of `name` instead, under this name."},
      {"pv=''", "The physical volume to put it on."},
      kThinVolume,
      kThinPool,
      {"force=False", "Allow it to shrink, and answer yes to LVM's questions."},
      kResizeFilesystem},
     plan_lv_present,
     nullptr,
     kLogicalVolumeOptions,
     needs<"lvm">},
    {"lvm.lv_absent",
     "Remove a logical volume.",
     {{"name", "The logical volume."}, kGroup},
     [](Context& context, const Args& args) {
       return removal(context, logical_volume(args, "name"), "already absent", "lvm.lvremove",
                      {args["name"], args["vgname"]});
     },
     nullptr,
     {},
     needs<"lvm">},
};

}  // namespace

void add_lvm_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
