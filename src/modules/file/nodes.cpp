#include "modules/file/nodes.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include <cmath>
#include <cstdio>
#include <ctime>

#include "func/registry.h"
#include "host/observer.h"
#include "host/path.h"
#include "host/place.h"
#include "host/tree.h"
#include "modules/file/arguments.h"

namespace brine::file {
namespace {

constexpr NodeKind kNodeKinds[] = {
    {"c", "Character device", S_IFCHR}, {"b", "Block device", S_IFBLK}, {"p", "Fifo pipe", S_IFIFO}};

timespec time_argument(const Args& args, std::string_view parameter) {
  const Value& value = args[parameter];
  if (value.is_none()) return {0, UTIME_NOW};
  const std::optional<double> seconds =
      value.is_number() || is_digits(str(value)) ? parse_float(str(value)) : std::nullopt;
  if (!seconds || !(std::abs(*seconds) < 1e18)) refuse(parameter, "atime and mtime must be integers");
  const double whole = std::floor(*seconds);
  return {static_cast<time_t>(whole), static_cast<long>((*seconds - whole) * 1e9)};
}

// Salt's functions report what they could not do as a CommandExecutionError.
template <typename Action>
void attempt(const std::string& what, Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.fault() != Fault::Os) throw;
    fail(Fault::Command, "{}: {}", what, error.message());
  }
}

Metadata metadata_from(const Context& context, const Args& args) {
  return {context, args["user"], args["group"], parse_mode(args["mode"], "mode")};
}

Value remove(Context&, const Args& args) {
  const std::string path = absolute_path_argument(args, "path", "File path must be absolute: {}");
  if (!host::lstat_of(path)) return false;
  remove_path(path);
  return true;
}

Value rmdir(Context&, const Args& args) {
  const std::string path = absolute_path_argument(args, "path");
  if (!host::is_directory(path)) refuse("path", "A valid directory was not specified: {}", path);
  const Pruning done = prune(path, args.flag("recurse"), args.flag("older_than") ? args.integer("older_than") : 0);
  if (!args.flag("verbose")) return done.succeeded;
  return Dict{{"deleted", done.deleted}, {"errors", done.errors}, {"result", done.succeeded}};
}

Value makedirs(Context& context, const Args& args) {
  const std::string folder = path::normalize(path::dirname(path_argument(args)));
  if (host::is_directory(folder)) return fmt::format("Directory '{}' already exists", folder);
  if (host::exists(folder)) return fmt::format("The path '{}' already exists and is not a directory", folder);
  metadata_from(context, args).make_folders(folder);
  return {};
}

Value link(Context&, const Args& args) {
  const std::string source = absolute_path_argument(args, "src");
  const std::string path = path_argument(args);
  attempt(fmt::format("Could not create '{}'", path), [&] {
    const host::Place original(source), place(path);
    host::about_to_change(path);
    host::check(::linkat(original.folder(), original.name(), place.folder(), place.name(), 0), path);
  });
  return true;
}

Value symlink(Context&, const Args& args) {
  const std::string path = absolute_path_argument(args, "path", "Link path must be absolute: {}");
  const std::string target = args.text("src");
  const bool is_link = host::is_symlink(path);
  if (is_link && path::normalize(host::read_link(path)) == path::normalize(target)) return true;
  if (host::lstat_of(path) && !args.flag("force") && !args.flag("atomic")) {
    fail(Fault::Command, "{}: {}", is_link ? "Found existing symlink" : "Existing path is not a symlink", path);
  }
  attempt(fmt::format("Could not create '{}'", path), [&] { host::put_symlink(target, path); });
  return true;
}

Value rename(Context&, const Args& args) {
  const std::string from = absolute_path_argument(args, "src");
  const std::string to = path_argument(args, "dst");
  attempt(fmt::format("Could not rename '{}' to '{}'", from, to), [&] { host::rename(from, to); });
  return true;
}

Value move(Context& context, const Args& args) {
  if (args.flag("disallow_copy_and_unlink")) return rename(context, args);
  const std::string from = absolute_path_argument(args, "src", "Source path must be absolute.");
  const std::string to = absolute_path_argument(args, "dst", "Destination path must be absolute.");
  attempt(fmt::format("Unable to move '{}' to '{}'", from, to), [&] {
    const std::string place = host::is_directory(to) ? path::join(to, path::basename(trim_right(from, "/"))) : to;
    if (place != to && host::exists(place)) fail(Fault::Os, "Destination path '{}' already exists", place);
    host::move(from, place);
  });
  return Dict{{"result", true}, {"comment", fmt::format("'{}' moved to '{}'", from, to)}};
}

Value copy(Context& context, const Args& args) {
  const std::string from = absolute_path_argument(args, "src");
  const std::string to = path_argument(args, "dst");
  const std::optional<struct stat> info = host::stat_of(from);
  if (!info) fail(Fault::Command, "No such file or directory '{}'", from);
  const bool is_tree = S_ISDIR(info->st_mode);
  if ((is_tree || host::is_directory(to)) && !args.flag("recurse")) {
    refuse("recurse", "Cannot copy overwriting a directory without recurse flag set to true!");
  }
  const Metadata like_source(context, info->st_uid, info->st_gid, info->st_mode & ALLPERMS);
  attempt(fmt::format("Could not copy '{}' to '{}'", from, to), [&] {
    if (!is_tree) return host::copy_file(from, to, like_source.permissions);
    if (args.flag("remove_existing")) {
      const std::string real_from = path::resolve(from), real_to = path::resolve(to);
      if (path::is_within(real_from, real_to) || path::is_within(real_to, real_from))
        fail(Fault::Os, "One holds the other");
      host::remove_all(to);
    }
    host::copy_tree(from, to, host::Links::Follow, host::Owners::Take);
    like_source.enforce(to, require_stat(to, true), true);
  });
  return true;
}

Value make_node(const Context& context, const Args& args, const NodeKind& kind) {
  const std::string name = path_argument(args, "name");
  const dev_t device = kind.type == S_IFIFO ? 0 : makedev(args.integer("major"), args.integer("minor"));
  Dict result{{"name", name}, {"changes", Dict()}, {"comment", ""}, {"result", false}};
  if (host::lstat_of(name)) {
    result.set("comment", fmt::format("File {} exists and cannot be overwritten", name));
  } else {
    result.update({{"changes", kind.create(name, device, metadata_from(context, args))}, {"result", true}});
  }
  return result;
}

Value mknod(Context& context, const Args& args) {
  const NodeKind& kind = NodeKind::named(args.text("ntype"));
  Metadata(context, args["user"], args["group"]).make_folders(path::dirname(path_argument(args, "name")));
  return make_node(context, args, kind);
}

constexpr Param kUser{"user=None", "The owner."};
constexpr Param kGroup{"group=None", "The group."};
constexpr Param kSource{"src", "The absolute path of what is there now."};
constexpr Param kDestination{"dst", "The new path."};
constexpr Param kDeviceParams[] = {{"name", "The path."},
                                   {"major", "The major number."},
                                   {"minor", "The minor number."},
                                   kUser,
                                   kGroup,
                                   {"mode='0660'", "The permissions."}};

constexpr FunctionDef kFunctions[] = {
    {"file.remove",
     "Remove a file, a link or a whole folder. Returns whether there was one.",
     {{"path", "The absolute path."}, {"**kwargs", "For Windows.", Support::NoEffect}},
     remove},
    {"file.rmdir",
     "Remove an empty folder.",
     {{"path", "The absolute path."},
      {"recurse=False", "First remove the empty folders inside it."},
      {"verbose=False", "Return what was removed and what could not be."},
      {"older_than=None", "Remove only folders that have not changed for this many days."}},
     rmdir},
    {"file.mkdir",
     "Make a folder, and any that are missing above it.",
     {{"dir_path", "The folder."}, kUser, kGroup, {"mode=None", "The permissions."}},
     [](Context& context, const Args& args) -> Value {
       metadata_from(context, args).make_folders(path_argument(args, "dir_path"));
       return true;
     }},
    {"file.makedirs",
     "Make the folders above a path. End it with a slash to make the last one too.",
     {{"path", "The path."}, kUser, kGroup, {"mode=None", "The permissions."}},
     makedirs},
    {"file.makedirs_perms",
     "Make a folder, and any that are missing above it.",
     {{"name", "The folder."}, kUser, kGroup, {"mode='0755'", "The permissions."}},
     [](Context& context, const Args& args) {
       metadata_from(context, args).make_folders(path_argument(args, "name"));
       return Value();
     }},
    {"file.touch",
     "Make an empty file, or set the times of one that exists.",
     {{"name", "The path."},
      {"atime=None", "The access time in seconds since 1970."},
      {"mtime=None", "The modification time."}},
     [](Context&, const Args& args) -> Value {
       const std::string name = path_argument(args, "name");
       attempt(fmt::format("Could not touch '{}'", name), [&] { Times(args).touch(name); });
       return true;
     }},
    {"file.link", "Make a hard link.", {kSource, {"path", "The link."}}, link},
    {"file.symlink",
     "Make a symbolic link.",
     {{"src", "What it points at."},
      {"path", "The link's absolute path."},
      {"force=False", "Replace a file or link that is there, in one step."},
      {"atomic=False", "The same as `force`."},
      {"follow_symlinks=True", "A link at the path is never followed.", Support::NoEffect}},
     symlink},
    {"file.rename", "Rename a file or folder within one file system.", {kSource, kDestination}, rename},
    {"file.move",
     "Move a file or folder, into `dst` if that is a folder.",
     {kSource, kDestination, {"disallow_copy_and_unlink=False", "Act as file.rename."}},
     move},
    {"file.copy",
     "Copy a file or folder, with its owner and permissions.",
     {kSource,
      kDestination,
      {"recurse=False", "Needed for a folder."},
      {"remove_existing=False", "First remove the folder at `dst`."}},
     copy},
    {"file.mknod",
     "Make a device or a named pipe.",
     {{"name", "The path."},
      {"ntype", "`c` for a character device, `b` for a block device or `p` for a pipe."},
      {"major=0", "The major number."},
      {"minor=0", "The minor number."},
      kUser,
      kGroup,
      {"mode='0600'", "The permissions."}},
     mknod},
    {"file.mknod_chrdev",
     "Make a character device.",
     {},
     [](Context& context, const Args& args) { return make_node(context, args, NodeKind::named("c")); },
     kDeviceParams},
    {"file.mknod_blkdev",
     "Make a block device.",
     {},
     [](Context& context, const Args& args) { return make_node(context, args, NodeKind::named("b")); },
     kDeviceParams},
    {"file.mknod_fifo",
     "Make a named pipe.",
     {{"name", "The path."}, kUser, kGroup, {"mode='0660'", "The permissions."}},
     [](Context& context, const Args& args) { return make_node(context, args, NodeKind::named("p")); }},
};

}  // namespace

void remove_path(const std::string& path) {
  attempt(fmt::format("Could not remove '{}'", path), [&] { host::remove_all(path); });
}

Pruning prune(const std::string& folder, bool recurse, int64_t older_than_days) {
  Strings candidates{folder};
  if (recurse) {
    host::walk(folder, [&](const host::TreeEntry& entry) {
      if (S_ISDIR(entry.info.st_mode)) candidates.push_back(entry.path);
    });
  }
  Pruning done;
  const time_t now = std::time(nullptr);
  for (auto path = candidates.rbegin(); path != candidates.rend(); ++path) {
    if (older_than_days != 0 && (now - require_stat(*path, false).st_mtime) / 86400 < older_than_days) continue;
    try {
      host::remove_empty_folder(*path);
      done.deleted.emplace_back(*path);
    } catch (const Error& error) {
      done.errors.emplace_back(List{*path, error.message()});
    }
  }
  done.succeeded = done.errors.empty() && (recurse || !done.deleted.empty());
  return done;
}

Times::Times(const Args& args) : times_{time_argument(args, "atime"), time_argument(args, "mtime")} {}

bool Times::are_those_of(const struct stat& info) const {
  const auto fits = [](const timespec& wanted, const timespec& actual) {
    return wanted.tv_nsec == UTIME_NOW || (wanted.tv_sec == actual.tv_sec && wanted.tv_nsec == actual.tv_nsec);
  };
  const bool is_any_given = times_[0].tv_nsec != UTIME_NOW || times_[1].tv_nsec != UTIME_NOW;
  return is_any_given && fits(times_[0], info.st_atim) && fits(times_[1], info.st_mtim);
}

void Times::touch(const std::string& path) const {
  if (!host::exists(path)) host::open_file(path, O_WRONLY | O_CREAT);
  const host::Place place(path, host::Place::Last::Target);
  host::check(::utimensat(place.folder(), place.name(), times_, AT_SYMLINK_NOFOLLOW), path);
}

const NodeKind& NodeKind::named(std::string_view letter) {
  for (const NodeKind& kind : kNodeKinds) {
    if (kind.letter == letter) return kind;
  }
  refuse("ntype", "Node type unavailable: '{}'. Available node types are character ('c'), block ('b'), and pipe ('p')",
         letter);
}

Dict NodeKind::create(const std::string& path, dev_t device, const Metadata& metadata) const {
  metadata.require_accounts();
  const host::Place place(path);
  host::about_to_change(path);
  host::check(::mknodat(place.folder(), place.name(), type | (S_IRUSR | S_IWUSR), type == S_IFIFO ? 0 : device), path);
  metadata.enforce(path, require_stat(path, false));
  return {{"new", fmt::format("{} {} created.", title, path)}};
}

void add_node_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::file
