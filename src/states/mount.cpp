// The mount states.
#include <algorithm>

#include "base/regex.h"
#include "func/registry.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/indexed_text.h"
#include "modules/settings_file.h"
#include "modules/storage/mounts.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace storage;

// Options that mount(8) or one of its helpers acts on itself, so that the kernel never lists them.
constexpr std::string_view kUnlistedOptions =
    "_netdev actimeo auto backup-volfile-servers bg bind comment credentials defaults delay_connect direct-io-mode fg "
    "group intr loop noauto nobootwait nofail nointr nonempty nouser owner password port rbind reconnect remount retry "
    "secretfile soft transform_symlinks users";
// Defaults, which hold unless the kernel lists the second of the pair.
constexpr std::pair<std::string_view, std::string_view> kDefaultOptions[] = {
    {"exec", "noexec"}, {"suid", "nosuid"},   {"dev", "nodev"},
    {"async", "sync"},  {"atime", "noatime"}, {"diratime", "nodiratime"}};

bool has(const Strings& options, std::string_view option) { return std::ranges::count(options, option) > 0; }

std::string size_in_kibibytes(std::string_view size) {
  const size_t power = size.empty() ? 0 : std::string_view("kmgt").find(ascii_lower(size).back());
  const auto count = power == std::string_view::npos ? std::nullopt : parse_int(size.substr(0, size.size() - 1));
  return count ? fmt::format("{}k", *count << (10 * power)) : std::string(size);
}

// Compares the options that a state asks for with those that the kernel lists.
class Options {
 public:
  explicit Options(const Args& args)
      : args_(args), fstype_(args.text("fstype")), unlisted_(options_in(args["hidden_opts"])) {
    for (const std::string_view option : split_words(kUnlistedOptions)) unlisted_.emplace_back(option);
    unlisted_ += options_in(args["extra_mount_invisible_options"]);
    unlisted_ += options_in(args["extra_mount_invisible_keys"]);
    unlisted_ += to_strings(looked_up("extra_mount_ignore_fs_keys", fstype_));
    if (fstype_ == "ramfs") unlisted_.emplace_back("size");
  }

  bool is_unlisted(const std::string& option) const {
    return option == "user" || ascii_lower(option).starts_with("x-") || has(unlisted_, option) ||
           has(unlisted_, partition(option, "=").before);
  }

  // In the kernel's spelling.
  Strings lacking_in(const Mount& mount) const {
    Strings listed = mount.all_options();
    for (std::string& option : listed) option = as_listed(option);
    for (const auto& [option, opposite] : kDefaultOptions) {
      if (!has(listed, opposite)) listed.emplace_back(option);
    }
    Strings lacking;
    for (const std::string& given : options_in(args_["opts"])) {
      const Value translated = looked_up("extra_mount_translate_options", given);
      const std::string option = as_listed(translated.is_none() ? given : str(translated));
      if (!is_unlisted(given) && !is_unlisted(option) && !has(listed, option)) lacking.push_back(option);
    }
    std::ranges::sort(lacking);
    return lacking;
  }

 private:
  Value looked_up(std::string_view parameter, const std::string& key) const {
    if (!args_.flag(parameter)) return {};
    if (!args_[parameter].is_dict()) Args::reject(parameter, fmt::format("'{}' must be a mapping", parameter));
    return args_[parameter].as_dict().get(key);
  }

  std::string as_listed(const std::string& option) const {
    const Partition parts = partition(option, "=");
    const std::string value(parts.after);
    if (option == "tcp" || option == "udp") return "proto=" + option;
    if (!parts.found) return option;
    if (parts.before == "size") return "size=" + size_in_kibibytes(value);
    if (parts.before == "mode") return fmt::format("mode={}", trim_left(value, "0"));
    if (parts.before == "user" && fstype_ == "cifs") return "username=" + value;
    if (const auto user = parts.before == "uid" ? host::user_named(value) : std::nullopt) {
      return fmt::format("uid={}", user->uid);
    }
    if (const auto group = parts.before == "gid" ? host::group_named(value) : std::nullopt) {
      return fmt::format("gid={}", group->gid);
    }
    return option;
  }

  const Args& args_;
  std::string fstype_;
  Strings unlisted_;
};

// Adds to an outcome what mount.set_fstab did.
Outcome with_fstab_change(Outcome outcome, const Value& change) {
  if (change == "present") return outcome;
  outcome.comment = str(outcome.comment) +
                    (change == "new" ? ". Added new entry to the fstab." : ". Updated the entry in the fstab.");
  return std::move(outcome).with_change("persist", change == "new" ? "new" : "update");
}

// One run of mount.mounted.
class Mounting {
 public:
  Mounting(Context& context, const Args& args)
      : context_(context),
        args_(args),
        point_(without_final_slash(args.text("name"))),
        device_(unescaped(args.text("device"))),
        options_(options_in(args["opts"])),
        current_(mount_at(point_)) {
    if (!current_ || !args.flag("mount")) return;
    // Until it is first used, systemd only has a placeholder there.
    if (current_->fstype == "autofs" && has(options_, "x-systemd.automount")) return;
    if (!current_->is_of(device_)) {
      const auto matches = [&](const std::string& pattern) {
        return Regex(pattern).match(current_->device).has_value();
      };
      is_tolerated_ = std::ranges::any_of(to_strings(args["device_name_regex"]), matches);
      is_wrong_device_ = !is_tolerated_;
    }
    if (!is_wrong_device_) changed_options_ = join(changed_options(), ",");
  }

  Outcome preview() const {
    if (!changed_options_.empty())
      return would("Remount would be forced because options ({}) changed", changed_options_);
    Outcome outcome = preview_mount();
    if (!args_.flag("persist") || (!current_ && args_.flag("mount"))) return outcome;
    const Value change = set_fstab(true);
    if (change == "present") return with_entry_present(outcome);
    const std::string need =
        args_.flag("mount")
            ? point_ +
                  (change == "new" ? " is mounted, but needs" : " is mounted, but its fstab entry must be updated.")
            : (change == "new" ? point_ + " needs" : fmt::format("The {} fstab entry must be updated.", point_));
    return would("{}. {}{}", outcome.comment, need,
                 change == "new" ? " to be written to the fstab in order to be made persistent." : "");
  }

  Outcome apply() const {
    // A bad fstab or argument must show before anything is mounted.
    if (args_.flag("persist")) set_fstab(true);
    Outcome outcome = args_.flag("mount") ? bring_about() : prepare_only();
    if (outcome.result != true) return outcome;
    if (args_.flag("mount")) remember(outcome.changes.as_dict().contains("mount"));
    if (!args_.flag("persist")) return outcome;
    const Value change = set_fstab(false);
    return change == "present" ? with_entry_present(outcome) : with_fstab_change(outcome, change);
  }

 private:
  static Outcome with_entry_present(Outcome outcome) {
    outcome.comment = str(outcome.comment) + ". Entry already exists in the fstab.";
    return outcome;
  }

  Dict record() const { return mount_record(context_, path::resolve(point_)); }

  // The kernel omits some options and respells others. What it listed just after mounting with them stands for them.
  void remember(bool is_new_mount) const {
    Dict entry = record();
    if (entry.get("opts") != Value::list_of(options_)) entry.erase("listed");
    entry.update({{"device", device_}, {"fstype", args_["fstype"]}, {"mkmnt", args_["mkmnt"]}});
    entry.set("opts", Value::list_of(options_));
    if (is_new_mount) entry.set("listed", Value::list_of(mount_at(point_)->all_options()));
    if (Value(entry) != Value(record())) write_mount_record(context_.opts, path::resolve(point_), entry);
  }

  Strings changed_options() const {
    const Dict last = record();
    const Strings last_options = to_strings(last.get("opts"));
    if (last_options == options_ && to_strings(last.get("listed")) == current_->all_options()) return {};
    const Options comparison(args_);
    Strings changed = comparison.lacking_in(*current_);
    if (!changed.empty()) return changed;
    for (const std::string& option : last_options) {
      if (!has(options_, option) && !comparison.is_unlisted(option)) changed.push_back(option);
    }
    return changed;
  }

  // The mount whose options a bind mount shares.
  std::optional<Mount> bound_mount() const {
    const bool inherits = current_ && has(options_, "bind") && args_.flag("bind_mount_copy_active_opts");
    return inherits ? mount_holding(device_) : std::nullopt;
  }

  Value set_fstab(bool only_asks) const {
    const auto set = [&](const Strings& options, bool test) {
      return context_.call("mount.set_fstab",
                           {point_, device_, args_["fstype"], Value::list_of(options), args_["dump"], args_["pass_num"],
                            args_["config"]},
                           {{"test", test}, {"match_on", args_["match_on"]}});
    };
    if (const std::optional<Mount> source = bound_mount()) {
      Strings inherited = options_;
      for (const Strings* group : {&source->options, &source->super_options}) {
        std::ranges::copy_if(*group, std::back_inserter(inherited),
                             [&](const auto& each) { return !has(inherited, each); });
      }
      if (set(inherited, true) == "present") return "present";
    }
    return set(options_, only_asks);
  }

  Outcome already_mounted() const {
    if (!args_.flag("mount")) return ok("");
    if (!is_tolerated_) return ok("Target was already mounted");
    return ok("An umount will not be forced because device matched device_name_regex: {}", current_->device);
  }

  Outcome preview_mount() const {
    if (is_wrong_device_) {
      return would("An umount would have been forced because devices do not match.  Watched: {}", device_);
    }
    if (current_) return already_mounted();
    const bool mounts = args_.flag("mount");
    if (host::exists(point_))
      return mounts ? would("{} would be mounted", point_) : ok("{} would not be mounted", point_);
    if (args_.flag("mkmnt")) return would("{} would be created{} mounted", point_, mounts ? " and" : ", but not");
    return would("{} does not exist and would {}", point_,
                 mounts ? "not be created" : "neither be created nor mounted");
  }

  Outcome prepare_only() const {
    if (current_) return already_mounted();
    if (host::exists(point_)) return ok("{} not mounted", point_);
    if (!args_.flag("mkmnt")) return ok("{} not present and not mounted", point_);
    context_.call("file.mkdir", {point_}, {{"user", args_["user"]}});
    return ok("{} was created, not mounted", point_);
  }

  // True, or the error.
  Value call_mount(std::string_view function, const Strings& options) const {
    return context_.call(function, {point_, device_, args_["mkmnt"], args_["fstype"], Value::list_of(options)},
                         {{"user", args_["user"]}});
  }

  Value unmount(bool lazily) const {
    return context_.call("mount.umount", {point_}, {{"user", args_["user"]}, {"lazy", lazily}});
  }

  Outcome mount_anew(const Dict& changes) const {
    if (!host::exists(point_) && !args_.flag("mkmnt")) return failed("Mount directory is not present").blame("name");
    const Value mounted = call_mount("mount.mount", options_);
    if (!mounted.is_true()) return failed("{}", mounted).with_changes(changes);
    // With nofail, mount succeeds although the device is missing.
    if (!mount_at(point_)) return failed("Nothing was mounted at {}", point_).with_changes(changes).blame("device");
    return ok("Target was successfully mounted").with_changes(changes).with_change("mount", true);
  }

  Outcome change_options() const {
    const std::string fstype = args_.text("fstype");
    std::string deed = "Forced remount because";
    Value result;
    if (is_among(fstype, "nfs nfs4 cvfs") || fstype.starts_with("fuse")) {
      deed = "Forced unmount and mount because";
      if (!unmount(false).is_true()) {
        deed = "Forced a lazy unmount and mount because the previous unmount failed and because the";
        if (result = unmount(true); !result.is_true()) return failed("Unable to unmount {}: {}.", point_, result);
      }
      result = call_mount("mount.mount", options_);
    } else {
      // Later options win, so the state's own come last.
      Strings options = bound_mount().value_or(Mount()).options;
      options += options_;
      result = call_mount("mount.remount", options);
    }
    if (!result.is_true()) return failed("Unable to remount {}: {}", point_, result).blame("opts");
    return already_mounted().with_change("umount", fmt::format("{} options ({}) changed", deed, changed_options_));
  }

  Outcome bring_about() const {
    if (!current_) return mount_anew({});
    if (!is_wrong_device_) return changed_options_.empty() ? already_mounted() : change_options();
    if (const Value result = unmount(false); !result.is_true()) return failed("Unable to unmount: {}", result);
    return mount_anew({{"umount", fmt::format("Forced unmount because devices don't match. Wanted: {}, current: {}",
                                              device_, current_->device)}});
  }

  Context& context_;
  const Args& args_;
  std::string point_, device_;
  Strings options_;
  std::optional<Mount> current_;
  bool is_wrong_device_ = false;
  bool is_tolerated_ = false;
  std::string changed_options_;
};

Plan plan_mounted(Context& context, const Args& args) {
  for (const char* parameter : {"name", "device", "fstype"}) {
    if (!args.flag(parameter)) return failed("Must provide {} to mount.mounted", parameter).blame(parameter);
  }
  const Mounting mounting(context, args);
  return {[mounting] { return mounting.preview(); }, [mounting] { return mounting.apply(); }};
}

Plan remount_on_watch(Context& context, const Args& args) {
  const Value& name = args["name"];
  if (!args.flag("mount")) return ok("{} not mounted", name);
  return {would("{} would be remounted", name), [&context, &args, &name] {
            const Value result = context.call(
                "mount.remount", {name, args["device"], false, args["fstype"], args["opts"]}, {{"user", args["user"]}});
            return result.is_true() ? ok("{} remounted", name) : failed("{} failed to remount: {}", name, result);
          }};
}

// The devices that the fstab has for a mount point.
Strings devices_in_fstab(const Context& context, const Args& args, const std::string& point) {
  const std::string config = args.text("config"), key = without_final_slash(point);
  const auto index_line = [](std::string_view line, const IndexedText::Add& add) {
    if (const auto entry = FstabEntry::parse(line)) add(without_final_slash(entry->point), line);
  };
  const auto file = indexed_file(context, "fstab by point", config, [&] { return read_settings(config); });
  const std::string ours = join(file->pieces({key}, IndexedText::by_line(index_line)), "");
  Strings devices;
  for (const std::string_view line : split_lines(ours)) {
    const auto entry = FstabEntry::parse(line);
    if (entry && without_final_slash(entry->point) == key) devices.push_back(entry->device);
  }
  return devices;
}

Plan plan_unmounted(Context& context, const Args& args) {
  if (!args.flag("name")) return failed("Must provide name to mount.unmounted").blame("name");
  const std::string point = args.text("name");
  const std::optional<Mount> current = mount_at(point);
  const Strings listed = args.flag("persist") ? devices_in_fstab(context, args, point) : Strings();
  const bool purges = args.flag("device") ? has(listed, unescaped(args.text("device"))) : !listed.empty();
  std::string fstab_note;
  if (args.flag("persist") && !purges) {
    fstab_note = listed.empty() ? ". fstab entry not found"
                                : fmt::format(". fstab entry for device {} not found", args["device"]);
  }
  if (!current && !purges) return ok("Target was already unmounted{}", fstab_note);
  return {current ? would("Mount point {} is mounted but should not be", point)
                  : would("Mount point {} is unmounted but needs to be purged from {} to be made persistent", point,
                          args["config"]),
          [&context, &args, point, current, purges, fstab_note] {
            Dict changes;
            if (current) {
              const Value result = context.call("mount.umount", {point, args["device"]}, {{"user", args["user"]}});
              if (!result.is_true()) return failed("{}", result);
              context.call("mount.delete_mount_cache", {current->point});
              changes.set("umount", true);
            }
            if (purges) {
              context.call("mount.rm_fstab", {point, args.flag("device") ? args["device"] : Value(), args["config"]});
              changes.set("persist", "purged");
            }
            return ok("Target was {} unmounted{}", current ? "successfully" : "already",
                      purges ? ". Removed target from fstab" : fstab_note)
                .with_changes(changes);
          }};
}

Plan plan_swap(Context& context, const Args& args) {
  const std::string name = operand(args, "name");
  const std::string area = swap_area(name);
  const bool is_active = context.call("mount.swaps").as_dict().contains(area);
  const auto is_ours = [&](const FstabEntry& entry) {
    return entry.fstype == "swap" && swap_area(entry.device) == area;
  };
  const bool needs_entry = args.flag("persist") && !std::ranges::any_of(read_fstab(args.text("config")), is_ours);
  if (is_active && !needs_entry) return ok("Swap {} already active", name);
  return {would("Swap {} is set to be {}activated", name, is_active ? "added to the fstab and to be " : ""),
          [&context, &args, name, is_active, needs_entry] {
            Outcome outcome = ok("Swap {} {}", name, is_active ? "already active" : "activated");
            if (!is_active) outcome.changes = context.call("mount.swapon", {name}).as_dict().get("stats");
            if (outcome.changes.is_none()) return failed("Swap {} failed to activate", name).blame("name");
            if (!needs_entry) return outcome;
            return with_fstab_change(
                outcome, context.call("mount.set_fstab", {"none", name, "swap", "defaults", 0, 0, args["config"]}));
          }};
}

// The state's device, named as `mount_by` asks.
std::string fstab_device(Context& context, const Args& args) {
  std::string device = args.text("name");
  if (!args.flag("mount_by")) return device;
  const std::string tag = ascii_upper(choice(args, "mount_by", "device label uuid partlabel partuuid"));
  const bool is_path = path::is_absolute(device);
  if (tag == "DEVICE" ? is_path : device.starts_with(tag + "=")) return device;
  const Dict found = context.call("disk.blkid", {}, {{is_path ? "device" : "token", device}}).as_dict();
  if (found.size() == 1) {
    if (tag == "DEVICE") return str(found.begin()->key);
    if (const Value* value = found.begin()->value.as_dict().find(tag)) return fmt::format("{}={}", tag, *value);
  }
  Args::reject("mount_by", fmt::format("Device {} cannot be converted to {}", device, args["mount_by"]));
}

Plan plan_fstab_present(Context& context, const Args& args) {
  const std::string point = without_final_slash(args.text("fs_file"));
  const Value& config = args["config"];
  const auto set_entry = [&context, &args, point, device = fstab_device(context, args)](bool test) {
    return context.call("mount.set_fstab",
                        {point, device, args["fs_vfstype"], args["fs_mntops"], args["fs_freq"], args["fs_passno"],
                         args["config"], test, args["match_on"], args["not_change"]});
  };
  const Value change = set_entry(true);
  if (change == "present") {
    return Plan::settled(ok("{} entry is already in {}.", point, config),
                         ok("{} entry was already in {}.", point, config));
  }
  const bool is_new = change == "new";
  const bool mounts = is_new && args.flag("mount") && args["fs_vfstype"] != "swap" && !mount_at(point);
  const std::string mounting = fmt::format("{} on {}", args["name"], point);
  return {would("{} entry will be {} in {}.{}", point, is_new ? "written" : "updated", config,
                mounts ? "\nWill mount " + mounting : ""),
          [=, &context, &args] {
            set_entry(false);
            const std::string done = fmt::format("{} entry {} in {}.", point, is_new ? "added" : "updated", config);
            if (!mounts) return ok("{}", done).with_change("persist", change);
            const Value result =
                context.call("mount.mount", {point, args["name"], false, args["fs_vfstype"], args["fs_mntops"]});
            return (result.is_true() ? ok("{}\nMounted {}", done, mounting)
                                     : failed("{}\nError while mounting: {}", done, result))
                .with_change("persist", change);
          }};
}

Plan plan_fstab_absent(Context& context, const Args& args) {
  const std::string point = without_final_slash(args.text("fs_file"));
  const Value& config = args["config"];
  const Strings listed = devices_in_fstab(context, args, point);
  const std::string device = listed.empty() ? "" : fstab_device(context, args);
  if (!has(listed, unescaped(device))) return ok("{} entry is already missing in {}.", point, config);
  return {would("{} entry will be removed from {}.", point, config), [=, &context] {
            context.call("mount.rm_fstab", {point, device, config});
            return ok("{} entry removed from {}.", point, config).with_change("persist", "removed");
          }};
}

constexpr Param kPoint{"name", "The mount point."};
constexpr Param kConfig{"config='/etc/fstab'", "The fstab."};
constexpr Param kUser{"user=None", "Who runs the command."};
constexpr Param kMatchOn{"match_on='auto'", "The fields that identify the entry in the fstab. See `mount.set_fstab`."};
constexpr Param kDevice{"name", "The device: a path, a tag such as UUID=..., or a share."};
constexpr Param kFile{"fs_file", kPoint.doc};
constexpr Param kMountBy{"mount_by=None",
                         "How the fstab names the device: device, label, uuid, partlabel or partuuid."};

constexpr StateDef kStates[] = {
    {"mount.mounted",
     "Mount a file system, now and at boot. It is remounted if its options differ, or when a watched state changes.",
     {kPoint,
      {"device", "What to mount: a path, a tag such as UUID=..., or a share. Anything else there is unmounted."},
      {"fstype", "The type of file system."},
      {"mkmnt=False", "Make the mount point if it is missing."},
      {"opts='defaults'", "Mount options: a list, or text with commas."},
      {"dump=0", "The fstab's fifth field."},
      {"pass_num=0", "The order in which fsck checks it."},
      kConfig,
      {"persist=True", "Keep an entry in the fstab."},
      {"mount=True", "Mount it now."},
      kUser,
      kMatchOn,
      {"device_name_regex=None", "Patterns for other devices that may stay mounted there."},
      {"extra_mount_invisible_options=None", "Options that the kernel does not list, and that never cause a remount."},
      {"extra_mount_invisible_keys=None", "The same for options with a value, by their name."},
      {"extra_mount_ignore_fs_keys=None", "The same, as lists by type of file system."},
      {"extra_mount_translate_options=None", "How the kernel spells options, by how `opts` does."},
      {"hidden_opts=None", "The same as `extra_mount_invisible_options`."},
      {"bind_mount_copy_active_opts=True",
       "A bind mount keeps its source's options when it is remounted, and its fstab entry may list them."}},
     plan_mounted,
     remount_on_watch},
    {"mount.unmounted",
     "Unmount a file system.",
     {kPoint,
      {"device=None", "The device that is expected there."},
      kConfig,
      {"persist=False", "Also remove it from the fstab."},
      kUser},
     plan_unmounted},
    {"mount.swap",
     "Use a swap area, now and at boot. Not tried on the real thing.",
     {{"name", "The device or file."}, {"persist=True", "Keep an entry in the fstab."}, kConfig},
     plan_swap},
    {"mount.fstab_present",
     "Keep an entry in the fstab.",
     {kDevice,
      kFile,
      {"fs_vfstype", "The type of file system."},
      {"fs_mntops='defaults'", "Mount options: a list, or text with commas."},
      {"fs_freq=0", "The fifth field."},
      {"fs_passno=0", "The order in which fsck checks it."},
      kMountBy,
      kConfig,
      {"mount=True", "Mount it when the entry is added."},
      kMatchOn,
      {"not_change=False", "Leave an entry that exists as it is."},
      {"fs_mount=True", "AIX only.", Support::NoEffect}},
     plan_fstab_present},
    {"mount.fstab_absent", "Keep an entry out of the fstab.", {kDevice, kFile, kMountBy, kConfig}, plan_fstab_absent},
};

}  // namespace

void add_mount_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
