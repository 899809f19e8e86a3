#include "states/file/links.h"

#include <cstdio>

#include "host/forecast.h"
#include "host/observer.h"
#include "host/path.h"
#include "host/place.h"
#include "host/tree.h"

namespace brine::file {
namespace {

// Salt asks for the accounts of a link even in a dry run.
void check_beforehand(const Metadata& owner, const std::string& name) {
  Strings faults;
  if (!owner.permissions.uid) faults.push_back(fmt::format("User {} does not exist", owner.user));
  if (!owner.permissions.gid) faults.push_back(fmt::format("Group {} does not exist", owner.group));
  if (!path::is_absolute(name)) faults.push_back(fmt::format("Specified file {} is not an absolute path", name));
  if (faults.empty()) return;
  refuse(!owner.permissions.uid   ? "user"
         : !owner.permissions.gid ? "group"
                                  : "name",
         "{}{}", join(faults, ". "), faults.size() > 1 ? "." : "");
}

std::string owner_text(const Metadata& owner) { return fmt::format("{}:{}", owner.user, owner.group); }

Plan plan_ownership(const SymlinkSpec& spec, const struct stat& info) {
  const std::string wanted = owner_text(spec.metadata);
  if (!spec.metadata.drift_of(info).any()) {
    return Plan::settled(ok("The symlink {} is present", spec.name),
                         ok("Symlink {} is present and owned by {}", spec.name, wanted));
  }
  const std::string current = fmt::format("{}:{}", user_name(info.st_uid), group_name(info.st_gid));
  return {would("The symlink {} is present, but the ownership of the symlink would be changed from {} to {}", spec.name,
                current, wanted)
              .with_change("ownership", current),
          [=] {
            spec.metadata.enforce(spec.name, info);
            return ok("Set ownership of symlink {} to {}", spec.name, wanted).with_change("ownership", wanted);
          }};
}

void move_aside(const SymlinkSpec& spec) {
  if (!path::is_absolute(*spec.backup_name) && contains(*spec.backup_name, "/")) {
    refuse("backupname", "Backupname must be an absolute path or a file name: {}", *spec.backup_name);
  }
  const std::string backup = path::join(path::dirname(spec.name), *spec.backup_name);
  if (path::is_within(path::normalize(spec.name), path::normalize(backup))) {
    refuse("backupname", "The backup {} would replace {} itself", backup, spec.name);
  }
  if (host::lstat_of(backup) && !spec.force) {
    refuse("backupname", "Symlink & backup dest exists and Force not set. {} -> {} - backup: {}", spec.name,
           spec.target, backup);
  }
  host::remove_all(backup);
  try {
    if (spec.backup_by_rename_only) {
      host::rename(spec.name, backup);
    } else {
      host::move(spec.name, backup);
    }
  } catch (const Error& error) {
    refuse("backupname", "Unable to rename {} to backup {} -> : {}", spec.name, backup, error.message());
  }
}

Outcome create_link(const SymlinkSpec& spec, const std::optional<struct stat>& obstacle) {
  const std::string folder = path::dirname(spec.name);
  if (spec.makedirs) spec.metadata.make_folders(folder);
  if (!host::is_directory(folder)) return failed("Directory {} for symlink is not present", folder).blame("name");
  if (obstacle && spec.backup_name) move_aside(spec);
  try {
    // Whatever its manual says, Salt leaves a folder alone, so one that holds anything may hold a site's data.
    if (obstacle && S_ISDIR(obstacle->st_mode) && spec.force && host::list_directory(spec.name).empty())
      host::remove_empty_folder(spec.name);
    host::put_symlink(spec.target, spec.name);
  } catch (const Error& error) {
    return failed("Unable to create new symlink {} -> {}: {}", spec.name, spec.target, error.message());
  }
  spec.metadata.enforce(spec.name, require_stat(spec.name, false));
  return ok("Created new symlink {} -> {}", spec.name, spec.target).with_change("new", spec.name);
}

Plan plan_symlink(Context& context, const Args& args) {
  std::string name = name_of(args, "file.symlink");
  name.resize(std::max<size_t>(trim_right(name, "/").size(), 1));
  Value user = wanted_user(args);
  Value group = args["group"];
  if (args.flag("inherit_user_and_group") && host::is_symlink(name)) {
    const struct stat info = require_stat(name, false);
    if (user.is_none()) user = user_name(info.st_uid);
    if (group.is_none()) group = group_name(info.st_gid);
  }
  if (args["target"].is_none() || args["target"] == "") refuse("target", "The symlink {} needs a target", name);
  const SymlinkSpec spec{.name = std::move(name),
                         .target = text_as_written(context, args, "target"),
                         .metadata = with_default_owner(context, user, group, parse_mode(args["mode"], "mode")),
                         .force = args.flag("force"),
                         .makedirs = args.flag("makedirs"),
                         .atomic = args.flag("atomic"),
                         .backup_name = text_if_set(args, "backupname"),
                         .backup_by_rename_only = args.flag("disallow_copy_and_unlink")};
  Plan plan = plan_link(spec);
  if (!plan.is_settled()) host::foresee(spec.name, host::Foreseen::Kind::Link, spec.target, spec.metadata.permissions);
  return plan;
}

Plan plan_hardlink(Context& context, const Args& args) {
  const std::string name = name_of(args, "file.hardlink");
  const std::string target = args.text("target");
  const Metadata owner =
      with_default_owner(context, wanted_user(args), args["group"], parse_mode(args["dir_mode"], "dir_mode"));
  check_beforehand(owner, name);
  if (!path::is_absolute(target)) refuse("target", "Specified target {} is not an absolute path", target);
  if (!host::exists(target)) refuse("target", "Target {} for hard link does not exist", target);
  if (host::is_directory(target)) refuse("target", "Unable to hard link from directory {}", target);
  if (host::is_directory(name)) refuse("name", "Unable to hard link to directory {}", name);

  const std::optional<struct stat> old = host::lstat_of(name);
  const struct stat wanted = require_stat(target, false);
  if (old && old->st_dev == wanted.st_dev && old->st_ino == wanted.st_ino) {
    return Plan::settled(ok("The hard link {} is presently targetting {}", name, target),
                         ok("Target of hard link {} is already pointing to {}", name, target));
  }
  const bool is_link = old && old->st_nlink > 1;
  if (old && !is_link && !args.flag("force")) {
    return Plan::settled(
        failed("File or directory exists where the hard link {} should be. Did you mean to use force?", name),
        failed("File exists where the hard link {} should be", name));
  }
  Outcome preview =
      !old      ? would("Hard link {} to {} is set for creation", name, target).with_change("new", name)
      : is_link ? would("Link {} target is set to be changed to {}", name, target).with_change("change", name)
                : would("The file or directory {} is set for removal to make way for a new hard link targeting {}",
                        name, target);
  return {std::move(preview), [=, &args] {
            const std::string folder = path::dirname(name);
            if (args.flag("makedirs")) owner.make_folders(folder);
            if (!host::is_directory(folder)) return failed("Directory {} for hard link is not present", folder);
            host::put_hard_link(target, name);
            Outcome outcome = ok("{} hard link {} -> {}", is_link ? "Set target of" : "Created new", name, target);
            if (old && !is_link) outcome.changes.as_dict().set("forced", "File for hard link was forcibly replaced");
            return std::move(outcome).with_change("new", name);
          }};
}

constexpr StateDef kStates[] = {
    {"file.symlink",
     "Keep a symbolic link pointing at a target.",
     {{"name", "The link's absolute path."},
      {"target", "What it points at."},
      {"force=False", "Remove a file or an empty folder that is in the way."},
      {"backupname=None", "Where to move a file or folder that is in the way."},
      kMakedirs,
      kUser,
      kGroup,
      {"mode=None", "The permissions of folders that are made."},
      kWinOwner,
      kWinPerms,
      kWinDenyPerms,
      {"win_inheritance=None", "For Windows.", Support::NoEffect},
      {"atomic=False", "Replace a file that is in the way. A link is always swapped in one step."},
      {"disallow_copy_and_unlink=False", "Fail if the backup would have to be copied to another file system."},
      {"inherit_user_and_group=False", "Keep the owner and group of the link that is there."},
      {"follow_symlinks=True", "A link at the name is never followed.", Support::NoEffect},
      kStrayKeys,
      kOwner},
     plan_symlink},
    {"file.hardlink",
     "Keep a path a hard link to a file.",
     {{"name", "The link's absolute path."},
      {"target", "The file's absolute path."},
      {"force=False", "Replace a file that is in the way."},
      kMakedirs,
      {"user=None", "The owner of folders that are made."},
      {"group=None", "The group of folders that are made."},
      kDirMode,
      kStrayKeys,
      kOwner},
     plan_hardlink},
};

}  // namespace

Plan plan_link(SymlinkSpec spec) {
  check_beforehand(spec.metadata, spec.name);
  const std::optional<struct stat> info = host::lstat_of(spec.name);
  const bool is_link = info && S_ISLNK(info->st_mode);
  if (is_link && path::normalize(host::read_link(spec.name)) == path::normalize(spec.target))
    return plan_ownership(spec, *info);

  Outcome preview;
  if (is_link) {
    preview =
        would("Link {} target is set to be changed to {}", spec.name, spec.target).with_change("change", spec.name);
  } else if (!info) {
    const std::string folder = path::dirname(spec.name);
    const std::string remark = host::is_directory(folder) ? ""
                               : spec.makedirs ? fmt::format("\n{} will be created", folder)
                                               : fmt::format("\nDirectory {} for symlink is not present", folder);
    preview =
        would("Symlink {} to {} is set for creation{}", spec.name, spec.target, remark).with_change("new", spec.name);
  } else if (spec.force || spec.atomic || spec.backup_name) {
    preview = would("The file or directory {} is set for removal to make way for a new symlink targeting {}", spec.name,
                    spec.target);
  } else {
    const std::string_view kind = S_ISREG(info->st_mode)   ? "File"
                                  : S_ISDIR(info->st_mode) ? "Directory"
                                                           : "File system entry";
    return Plan::settled(
        failed("File or directory exists where the symlink {} should be. Did you mean to use force?", spec.name)
            .blame("name"),
        failed("{} exists where the symlink {} should be", kind, spec.name).blame("name"));
  }
  return {std::move(preview),
          [spec = std::move(spec), obstacle = is_link ? std::nullopt : info] { return create_link(spec, obstacle); }};
}

void add_link_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
