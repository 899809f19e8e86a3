// The functions that ask about paths and files, and change nothing.
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include <set>

#include "func/registry.h"
#include "host/path.h"
#include "host/tree.h"
#include "modules/file/arguments.h"
#include "modules/file/metadata.h"
#include "value/order.h"

namespace brine::file {
namespace {

double seconds(const timespec& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

std::string_view type_name(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFDIR: return "dir";
    case S_IFCHR: return "char";
    case S_IFBLK: return "block";
    case S_IFLNK: return "link";
    case S_IFIFO: return "pipe";
    case S_IFSOCK: return "socket";
    default: return "file";
  }
}

struct stat stat_argument(const Args& args) { return require_stat(path_argument(args), args.flag("follow_symlinks")); }

Value stats(Context&, const Args& args) {
  const std::string path = path_argument(args);
  const struct stat info = stat_argument(args);
  Dict result{{"inode", info.st_ino},
              {"uid", info.st_uid},
              {"gid", info.st_gid},
              {"group", group_name(info.st_gid)},
              {"user", user_name(info.st_uid)},
              {"atime", seconds(info.st_atim)},
              {"mtime", seconds(info.st_mtim)},
              {"ctime", seconds(info.st_ctim)},
              {"size", info.st_size},
              {"mode", mode_text(info.st_mode)}};
  if (args.flag("hash_type")) result.set("sum", host::file_digest(path, args.text("hash_type")));
  result.set("type", type_name(info.st_mode));
  result.set("target", args.flag("follow_symlinks") ? path::resolve(path) : path::absolute(path));
  return result;
}

Value lstat(Context&, const Args& args) {
  const auto info = host::lstat_of(absolute_path_argument(args, "path", "Path to file must be absolute."));
  if (!info) return Dict();
  return Dict{{"st_atime", seconds(info->st_atim)},
              {"st_ctime", seconds(info->st_ctim)},
              {"st_gid", info->st_gid},
              {"st_mode", info->st_mode},
              {"st_mtime", seconds(info->st_mtim)},
              {"st_nlink", info->st_nlink},
              {"st_size", info->st_size},
              {"st_uid", info->st_uid}};
}

Value file_system_stats(Context&, const Args& args) {
  const std::string path = absolute_path_argument(args, "path");
  struct statvfs info{};
  if (::statvfs(path.c_str(), &info) != 0) fail(Fault::Command, "Could not statvfs '{}'", path);
  return Dict{{"f_bavail", info.f_bavail},  {"f_bfree", info.f_bfree},   {"f_blocks", info.f_blocks},
              {"f_bsize", info.f_bsize},    {"f_favail", info.f_favail}, {"f_ffree", info.f_ffree},
              {"f_files", info.f_files},    {"f_flag", info.f_flag},     {"f_frsize", info.f_frsize},
              {"f_namemax", info.f_namemax}};
}

template <mode_t kType>
Value is_type(Context&, const Args& args) {
  const auto info = host::stat_of(path::expand_user(args.at(0).is_none() ? "" : str(args.at(0))));
  return info && (info->st_mode & S_IFMT) == kType;
}

Value access(Context&, const Args& args) {
  const std::string path = absolute_path_argument(args, "path", "Path to link must be absolute.");
  for (const auto& [letter, mode] : {std::pair{"f", F_OK}, {"r", R_OK}, {"w", W_OK}, {"x", X_OK}}) {
    if (args["mode"] == letter || args["mode"] == Value(mode)) return ::access(path.c_str(), mode) == 0;
  }
  refuse("mode", "Invalid mode specified.");
}

Value readlink(Context&, const Args& args) {
  const std::string path = path::expand_variables(path_argument(args));
  if (!path::is_absolute(path)) refuse("path", "Path to link must be absolute: {}", path);
  if (!host::is_symlink(path)) refuse("path", "A valid link was not specified: {}", path);
  return args.flag("canonicalize") ? path::resolve(path) : host::read_link(path);
}

Value readdir(Context&, const Args& args) {
  const std::string path = absolute_path_argument(args, "path", "Dir path must be absolute.");
  if (!host::is_directory(path)) refuse("path", "A valid directory was not specified: {}", path);
  Strings names = host::list_directory(path);
  names.insert(names.begin(), {".", ".."});
  return Value::list_of(names);
}

Value diskusage(Context&, const Args& args) {
  std::set<std::pair<dev_t, ino_t>> seen;
  int64_t total = 0;
  const auto count = [&](const std::string& path) {
    const auto info = host::stat_of(path);
    if (info && !S_ISDIR(info->st_mode) && seen.emplace(info->st_dev, info->st_ino).second) total += info->st_size;
  };
  count(path_argument(args));
  host::walk(path_argument(args), [&](const host::TreeEntry& entry) { count(entry.path); });
  return total;
}

Value open_files(Context&, const Args& args) {
  Dict by_pid, by_file;
  for (const std::string& process : host::glob("/proc/[0-9]*")) {
    const int64_t pid = parse_int(path::basename(process)).value_or(0);
    Strings links = host::glob(process + "/fd/*");
    links.push_back(process + "/exe");
    std::set<std::string> paths;
    for (const std::string& link : links) {
      try {
        if (std::string target = host::read_link(link); path::is_absolute(target) && host::exists(target))
          paths.insert(std::move(target));
      } catch (const Error&) {
        continue;  // Closed since, or another user's.
      }
    }
    by_pid.set(pid, Value::list_of(paths));
    for (const std::string& path : paths) by_file.ensure(path, List()).as_list().emplace_back(pid);
  }
  for (auto& [path, pids] : by_file) pids = sorted(pids.as_list());
  return args.flag("by_pid") ? by_pid : by_file;
}

template <std::string (*kFunction)(std::string_view)>
Value on_path_text(Context&, const Args& args) {
  return kFunction(args.text("path"));
}

Value join_paths(Context&, const Args& args) {
  std::string joined;
  for (const Value& part : args.rest()) joined = path::join(joined, part.as_str());
  return joined;
}

Value id_or_blank(std::optional<id_t> id) { return id ? Value(*id) : Value(""); }

Value gid_to_group(Context& context, const Args& args) {
  const std::optional<int64_t> number = parse_int(str(args["gid"]));
  const std::optional<gid_t> gid = find_gid(context, number ? Value(*number) : args["gid"]);
  return gid ? group_name(*gid) : "";
}

constexpr Param kPath[] = {{"path", "The path."}};
constexpr Param kName[] = {{"name", "The path."}};
constexpr Param kFollow{"follow_symlinks=True", "Describe a link's target instead of the link."};
constexpr Param kPathFollow[] = {kPath[0], kFollow};

constexpr FunctionDef kFunctions[] = {
    {"file.stats",
     "A file's owner, permissions, size, type and times.",
     {kPath[0], {"hash_type=None", "Also give this hash of its contents."}, kFollow},
     stats},
    {"file.lstat", "What lstat() says of a path; empty if there is nothing there.", {}, lstat, kPath},
    {"file.statvfs", "What statvfs() says of the file system that holds a path.", {}, file_system_stats, kPath},
    {"file.get_uid",
     "The number of a file's owner.",
     {},
     [](Context&, const Args& args) { return Value(stat_argument(args).st_uid); },
     kPathFollow},
    {"file.get_gid",
     "The number of a file's group.",
     {},
     [](Context&, const Args& args) { return Value(stat_argument(args).st_gid); },
     kPathFollow},
    {"file.get_user",
     "The name of a file's owner.",
     {},
     [](Context&, const Args& args) { return user_name(stat_argument(args).st_uid); },
     kPathFollow},
    {"file.get_group",
     "The name of a file's group.",
     {},
     [](Context&, const Args& args) { return group_name(stat_argument(args).st_gid); },
     kPathFollow},
    {"file.get_mode",
     "A file's permissions, in octal.",
     {},
     [](Context&, const Args& args) { return Value(mode_text(stat_argument(args).st_mode)); },
     kPathFollow},
    {"file.user_to_uid",
     "A user's number, or '' if there is no such user.",
     {{"user", "The name; None is the current user."}},
     [](Context& context, const Args& args) {
       return args["user"].is_none() ? Value(::geteuid()) : id_or_blank(find_uid(context, args["user"]));
     }},
    {"file.group_to_gid",
     "A group's number, or '' if there is no such group.",
     {{"group", "The name."}},
     [](Context& context, const Args& args) { return id_or_blank(find_gid(context, args["group"])); }},
    {"file.uid_to_user",
     "A user's name, or the number if it has none.",
     {{"uid", "The number."}},
     [](Context&, const Args& args) { return user_name(args.integer("uid")); }},
    {"file.gid_to_group", "A group's name, or the number if it has none.", {{"gid", "The number."}}, gid_to_group},
    {"file.file_exists", "Whether a path is a regular file.", {}, is_type<S_IFREG>, kPath},
    {"file.directory_exists", "Whether a path is a folder.", {}, is_type<S_IFDIR>, kPath},
    {"file.is_chrdev", "Whether a path is a character device.", {}, is_type<S_IFCHR>, kName},
    {"file.is_blkdev", "Whether a path is a block device.", {}, is_type<S_IFBLK>, kName},
    {"file.is_fifo", "Whether a path is a named pipe.", {}, is_type<S_IFIFO>, kName},
    {"file.is_link",
     "Whether a path is a symbolic link.",
     {kPath[0], {"nostat=False", "The link's target is never looked at.", Support::NoEffect}},
     [](Context&, const Args& args) { return Value(host::is_symlink(path_argument(args))); }},
    {"file.is_hardlink",
     "Whether a file has more than one name.",
     {},
     [](Context&, const Args& args) {
       const auto info = host::lstat_of(path_argument(args));
       return Value(info && info->st_nlink > 1);
     },
     kPath},
    {"file.path_exists_glob",
     "Whether any path matches a glob.",
     {},
     [](Context&, const Args& args) { return Value(!host::glob(path_argument(args)).empty()); },
     kPath},
    {"file.get_devmm",
     "A device's major and minor numbers.",
     {},
     [](Context&, const Args& args) {
       const auto info = host::stat_of(path_argument(args, "name"));
       const dev_t device = info ? info->st_rdev : 0;
       return Value::tuple({major(device), minor(device)});
     },
     kName},
    {"file.access",
     "Whether the minion may use a path.",
     {kPath[0], {"mode", "f for existence, or r, w or x."}},
     access},
    {"file.readlink",
     "The target of a symbolic link.",
     {kPath[0], {"canonicalize=False", "Follow every link to the end."}},
     readlink},
    {"file.readdir", "The names in a folder, with . and .. first.", {}, readdir, kPath},
    {"file.diskusage", "The bytes in a file, or in all the files below a folder.", {}, diskusage, kPath},
    {"file.open_files",
     "The processes that have each file open.",
     {{"by_pid=False", "List files by process instead."}},
     open_files},
    {"file.basename", "The last part of a path.", {}, on_path_text<path::basename>, kPath},
    {"file.dirname", "A path without its last part.", {}, on_path_text<path::dirname>, kPath},
    {"file.normpath", "A path without doubled slashes, . or ..", {}, on_path_text<path::normalize>, kPath},
    {"file.join", "Join the parts of a path.", {{"*args", "The parts. An absolute one starts afresh."}}, join_paths},
    {"file.pardir", "The name of the parent folder.", {}, [](Context&, const Args&) { return Value(".."); }},
};

}  // namespace

void add_query_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::file
