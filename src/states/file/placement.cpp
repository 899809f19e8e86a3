// The states that put something at a path without managing its contents: copy, rename, touch and mknod.
#include <sys/sysmacros.h>

#include "host/atomic_file.h"
#include "host/forecast.h"
#include "host/path.h"
#include "host/tree.h"
#include "modules/file/body.h"
#include "modules/file/nodes.h"
#include "states/file/common.h"

namespace brine::file {
namespace {

Outcome not_overwritten(const std::string& name) {
  return ok(R"(The target file "{}" exists and will not be overwritten)", name);
}

// The place of the path itself, even if it is a link.
std::string real_place(const std::string& path) {
  const std::string plain = path::absolute(path);
  return path::join(path::resolve(path::dirname(plain)), path::basename(plain));
}

// Making room for the source must not destroy it.
void require_apart(const std::string& name, const std::string& real_source) {
  if (path::is_within(real_source, real_place(name)))
    refuse("source", R"("{}" cannot replace "{}", which holds it)", real_source, name);
}

void prepare_folder(const std::string& name, const Args& args, const Metadata& metadata) {
  const std::string folder = path::dirname(path::normalize(name));
  if (args.flag("makedirs")) metadata.make_folders(folder);
  if (!host::is_directory(folder)) refuse("name", "The target directory {} is not present", folder);
}

// What is at `name` goes only once the whole copy stands beside it.
void copy_then_swap(const std::string& source, const std::string& name, const Metadata& wanted, bool preserve) {
  const std::string staged = host::staging_name(name);
  try {
    host::copy_tree(path::resolve(source), staged, host::Links::Keep,
                    preserve ? host::Owners::Keep : host::Owners::Take);
    const Metadata owner = wanted.with_mode(std::nullopt);
    if (!preserve) host::walk(staged, [&](const host::TreeEntry& entry) { owner.enforce(entry.path, entry.info); });
    wanted.enforce(staged, require_stat(staged, false));
    host::remove_all(name);
    host::move(staged, name);
  } catch (const Error&) {
    host::remove_all(staged);
    throw;
  }
}

Outcome copy_into_place(const std::string& source, const std::string& name, const Metadata& wanted, const Args& args) {
  wanted.require_accounts();
  const std::optional<mode_t> dir_mode = parse_mode(args["dir_mode"], "dir_mode");
  prepare_folder(name, args, wanted.with_mode(dir_mode ? dir_mode : folder_mode_for(wanted.permissions.mode)));
  const bool is_tree = host::is_directory(source);
  const bool is_identical = !is_tree && host::is_file(name) && host::same_contents(source, name);
  struct stat plain = require_stat(source, true);
  plain.st_uid = ::geteuid();
  plain.st_gid = ::getegid();
  try {
    if (is_tree || host::is_directory(name)) {
      copy_then_swap(source, path::normalize(name), wanted, args.flag("preserve"));
    } else {
      Body::of_file(source).write_to(name, wanted.permissions);
    }
  } catch (const Error& error) {
    return failed(R"(Failed to copy "{}" to "{}": {})", source, name, error.message());
  }
  Outcome outcome = ok(R"(Copied "{}" to "{}"{})", source, path_argument(args, "name"),
                       is_identical ? " - files are identical but force flag is set" : "")
                        .with_change(name, source);
  if (!args.flag("preserve")) wanted.report(wanted.drift_of(plain), outcome.changes.as_dict());
  return outcome;
}

Plan plan_copy(Context& context, const Args& args) {
  std::string name = absolute_name_of(args, "file.copy");
  const std::string source = path_argument(args, "source");
  const std::optional<struct stat> info = host::stat_of(source);
  if (!info) refuse("source", R"(Source file "{}" is not present)", source);
  const mode_t source_mode = info->st_mode & ALLPERMS;
  const Metadata wanted = args.flag("preserve")
                              ? Metadata(context, info->st_uid, info->st_gid, source_mode)
                              : with_default_owner(context, wanted_user(args), args["group"],
                                                   parse_mode(args["mode"], "mode").value_or(source_mode));
  if (args.flag("subdir") && host::is_directory(name)) name = path::join(name, path::basename(trim_right(source, "/")));
  if (host::lstat_of(name) && !args.flag("force")) return not_overwritten(name);
  require_apart(name, path::resolve(source));
  if (S_ISREG(info->st_mode)) host::foresee(name, host::Foreseen::Kind::Copy, source, wanted.permissions);
  return {would(R"(File "{}" is set to be copied to "{}")", source, name),
          [=, &args] { return copy_into_place(source, name, wanted, args); }};
}

Plan plan_rename(Context&, const Args& args) {
  const std::string name = path::expand_variables(name_of(args, "file.rename"));
  const std::string source = path::expand_variables(path_argument(args, "source"));
  if (!path::is_absolute(name)) refuse("name", "Specified file {} is not an absolute path", name);
  const std::optional<struct stat> info = host::lstat_of(source);
  if (!info) return ok(R"(Source file "{}" has already been moved out of place)", source);
  const std::optional<struct stat> old = host::lstat_of(name);
  if (old && !args.flag("force")) return not_overwritten(name);
  require_apart(name, real_place(source));
  if (path::is_within(real_place(name), real_place(source)))
    refuse("name", R"("{}" cannot be moved into itself)", source);
  if (S_ISREG(info->st_mode)) {
    host::foresee(name, host::Foreseen::Kind::Copy, source, {info->st_uid, info->st_gid, info->st_mode & ALLPERMS});
    host::foresee(source, host::Foreseen::Kind::Absent);
  }
  return {would(R"(File "{}" is set to be moved to "{}")", source, name), [=, &args] {
            prepare_folder(name, args, {});
            try {
              // rename() replaces one file by another itself, unless they are two names of the same.
              if (old && (S_ISDIR(old->st_mode) || S_ISDIR(info->st_mode) || old->st_ino == info->st_ino))
                host::remove_all(name);
              host::move(source, name);
            } catch (const Error& error) {
              return failed(R"(Failed to move "{}" to "{}": {})", source, name, error.message());
            }
            return ok(R"(Moved "{}" to "{}")", source, name).with_change(name, source);
          }};
}

Plan plan_touch(Context&, const Args& args) {
  const std::string name = absolute_name_of(args, "file.touch");
  const Times times(args);
  const std::optional<struct stat> info = host::stat_of(name);
  Outcome preview = info ? would("Times set to be updated on file {}", name).with_change("touched", name)
                         : would("File {} is set to be created", name).with_change("new", name);
  if (info && times.are_those_of(*info)) return ok("File {} exists and has the correct times", name);
  if (!info) host::foresee(name, host::Foreseen::Kind::File);
  return {std::move(preview), [=, &args] {
            if (args.flag("makedirs")) host::make_directories(path::dirname(name));
            if (!host::is_directory(path::dirname(name))) return failed("Directory not present to touch file {}", name);
            times.touch(name);
            if (!info) return ok("Created empty file {}", name).with_change("new", name);
            return ok("Updated times on {} {}", S_ISDIR(info->st_mode) ? "directory" : "file", name)
                .with_change("touched", name);
          }};
}

Plan plan_mknod(Context& context, const Args& args) {
  const std::string name = name_of(args, "file.mknod");
  const NodeKind& kind = NodeKind::named(args.text("ntype"));
  const dev_t device = makedev(args.integer("major"), args.integer("minor"));
  const Metadata wanted(context, args["user"], args["group"], parse_mode(args["mode"], "mode"));
  const std::optional<struct stat> info = host::stat_of(name);
  if (!info) {
    return {would("{} {} is set to be created", kind.title, name), [=] {
              wanted.with_mode(std::nullopt).make_folders(path::dirname(name));
              return ok("").with_changes(kind.create(name, device, wanted));
            }};
  }
  if ((info->st_mode & S_IFMT) != kind.type) {
    return failed("File {} exists and is not a {}. Refusing to continue", name, ascii_lower(kind.title));
  }
  if (kind.type != S_IFIFO && info->st_rdev != device) {
    return failed("{} {} exists and has a different major/minor {}/{}. Refusing to continue", kind.title, name,
                  major(info->st_rdev), minor(info->st_rdev));
  }
  Dict changes;
  wanted.report(wanted.drift_of(*info), changes);
  if (changes.empty()) return ok("{} {} is in the correct state", kind.title, name);
  return {would("").with_changes(changes), [=] {
            wanted.enforce(name, *info, true);
            return ok("").with_changes(changes);
          }};
}

constexpr StateDef kStates[] = {
    {"file.copy",
     "Copy a file or folder on this machine, unless the copy exists.",
     {{"name", "The copy's absolute path."},
      {"source", "What to copy."},
      {"force=False", "Copy again, over whatever is there."},
      kMakedirs,
      {"preserve=False", "Keep the source's owner, group and permissions."},
      kUser,
      kGroup,
      {"mode=None", "The permissions. The default is the source's."},
      kDirMode,
      {"subdir=False", "If `name` is a folder, put the copy inside it."},
      kStrayKeys,
      kOwner},
     plan_copy},
    {"file.rename",
     "Move a file or folder, if it is still in its old place.",
     {{"name", "The new absolute path."},
      {"source", "The old path."},
      {"force=False", "Replace whatever is at the new path."},
      kMakedirs,
      kStrayKeys},
     plan_rename},
    {"file.touch",
     "Make an empty file, or set the times of one that exists.",
     {{"name", "The absolute path."},
      {"atime=None", "The access time in seconds since 1970. The default is now."},
      {"mtime=None", "The modification time, likewise."},
      kMakedirs},
     plan_touch},
    {"file.mknod",
     "Keep a device or a named pipe present.",
     {{"name", "The path."},
      {"ntype", "`c` for a character device, `b` for a block device or `p` for a pipe."},
      {"major=0", "The device's major number."},
      {"minor=0", "The device's minor number."},
      kUser,
      kGroup,
      {"mode='0600'", "The permissions, in octal."}},
     plan_mknod},
};

}  // namespace

void add_placement_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
