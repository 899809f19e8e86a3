#include "states/file/directory.h"

#include "host/forecast.h"
#include "host/path.h"
#include "host/tree.h"

namespace brine::file {
namespace {

// How a folder and its contents differ from the spec.
class FolderChange {
 public:
  FolderChange(Context& context, FolderSpec spec) : spec_(std::move(spec)) {
    observe_obstacle();
    is_new_ = !obstacle_.empty() || !host::is_directory(spec_.name);
    if (is_new_) {
      findings_.set(spec_.name, Dict{{"directory", "new"}});
      return;
    }
    observe_contents();
    if (!spec_.children_only) observe(spec_.name, require_stat(spec_.name, spec_.follow_symlinks), spec_.metadata);
    if (spec_.clean) observe_strays(context);
    // A preview says how the machine would differ from what it is now.
    if (const host::Foreseen* coming = host::only_foreseen(spec_.name); coming && (coming->is_implied || !is_empty()))
      findings_ = {{spec_.name, Dict{{"directory", "new"}}}};
  }

  bool is_empty() const { return findings_.empty(); }
  const std::string& name() const { return spec_.name; }

  Outcome preview() const {
    Dict changes;
    if (!obstacle_.empty() && spec_.backup_name) {
      const std::string& backup = *spec_.backup_name;
      if (host::lstat_of(backup))
        changes.set("forced", fmt::format("Existing file at backup path {} would be removed", backup));
      changes.set("backup", fmt::format("{} would be renamed to {}", spec_.name, backup));
      changes.update(findings_);
      return would("{} would be backed up and replaced with a new directory", spec_.name).with_changes(changes);
    }
    if (!obstacle_.empty()) changes.set("forced", obstacle_ + " would be forcibly replaced");
    changes.update(findings_);
    std::string comment = "The following files will be changed:\n";
    for (const auto& [path, differences] : findings_) {
      for (const auto& [key, value] : differences.as_dict()) comment += fmt::format("{}: {} - {}\n", path, key, value);
    }
    return would("{}", comment).with_changes(changes);
  }

  Outcome apply() const {
    spec_.metadata.require_accounts();
    return is_new_ ? create() : repair();
  }

 private:
  struct Repair {
    std::string path;
    struct stat info;
    const Metadata* wanted;
  };

  void observe_obstacle() {
    const std::optional<struct stat> info = host::lstat_of(spec_.name);
    if (!info || S_ISDIR(info->st_mode)) return;
    const bool is_file = !S_ISLNK(info->st_mode) || host::is_file(spec_.name);
    if (!is_file && spec_.allow_symlink && !spec_.force) return;
    obstacle_ = is_file ? "File" : "Symlink";
    if (spec_.force) return;
    if (!spec_.backup_name)
      refuse("name", "Specified location {} exists and is a {}", spec_.name, ascii_lower(obstacle_));
    if (host::lstat_of(*spec_.backup_name)) {
      refuse("backupname", "File exists where the backup target {} should go", *spec_.backup_name);
    }
  }

  void observe(const std::string& path, const struct stat& info, const Metadata& wanted) {
    const Drift drift = wanted.drift_of(info);
    if (!drift.any()) return;
    wanted.report(drift, findings_.ensure(path, Dict()).as_dict());
    repairs_.push_back({path, info, &wanted});
  }

  void observe_contents() {
    const Recursion& recursion = spec_.recursion;
    if (!recursion.user && !recursion.group && !recursion.mode) return;
    for_folders_ = spec_.metadata.with_mode(recursion.mode ? spec_.metadata.permissions.mode : std::nullopt);
    if (!recursion.user) std::tie(for_folders_.user, for_folders_.permissions.uid) = std::pair(Value(), std::nullopt);
    if (!recursion.group) std::tie(for_folders_.group, for_folders_.permissions.gid) = std::pair(Value(), std::nullopt);
    for_files_ = for_folders_.with_mode(recursion.mode ? spec_.file_mode : std::nullopt);
    const auto visit = [&](const host::TreeEntry& entry) {
      const bool is_folder = entry.leads_to_folder();
      if (is_folder ? recursion.ignore_dirs : recursion.ignore_files) return;
      const bool follow = spec_.follow_symlinks && entry.is_link();
      observe(entry.path, follow ? require_stat(entry.path, true) : entry.info, is_folder ? for_folders_ : for_files_);
    };
    host::walk(spec_.name, visit, {.most_depth = recursion.most_depth});
  }

  void observe_strays(Context& context) {
    strays_ = Strays::find(context, path::normalize(spec_.name), {}, spec_.exclude_pat);
    for (const std::string& path : strays_.all) findings_.set(path, Dict{{"removed", "Removed due to clean"}});
  }

  Outcome create() const {
    if (!spec_.makedirs && !host::is_directory(path::dirname(spec_.name))) {
      return failed("No directory to create {} in", spec_.name).with_changes(findings_).blame("name");
    }
    Dict changes;
    if (!obstacle_.empty() && spec_.backup_name) {
      host::remove_all(*spec_.backup_name);
      host::move(spec_.name, *spec_.backup_name);
    } else if (!obstacle_.empty()) {
      host::remove_all(spec_.name);
      changes.set("forced", obstacle_ + " was forcibly replaced");
    }
    spec_.metadata.make_folders(spec_.name);
    changes.update(findings_);
    return ok("").with_changes(changes);
  }

  Outcome repair() const {
    Dict changes = spec_.recursion.silent ? Dict{{"recursion", "Changes silenced"}} : findings_;
    Strings errors;
    // The folder itself comes last in the list, but must be opened up first.
    for (auto step = repairs_.rbegin(); step != repairs_.rend(); ++step) {
      try {
        step->wanted->enforce(step->path, step->info, spec_.follow_symlinks);
        step->wanted->report(step->wanted->drift_of(step->info), changes);
      } catch (const Error& error) {
        if (host::lstat_of(step->path)) errors.push_back(error.message());
      }
    }
    strays_.remove();
    Outcome outcome = ok("Directory {}{} updated", spec_.name, spec_.children_only ? "/*" : "");
    if (!strays_.outermost.empty()) {
      changes.set("removed", Value::list_of(strays_.outermost));
      outcome = ok("Files cleaned from directory {}", spec_.name);
    }
    if (spec_.recursion.user && spec_.metadata.user.is_none()) {
      outcome =
          failed("user not specified, but configured as a target for recursive ownership management").blame("recurse");
    } else if (spec_.recursion.group && spec_.metadata.group.is_none()) {
      outcome =
          failed("group not specified, but configured as a target for recursive ownership management").blame("recurse");
    }
    if (!errors.empty()) {
      outcome = failed("{}\n\nThe following errors were encountered:\n\n- {}", outcome.comment, join(errors, "\n- "));
    }
    return std::move(outcome).with_changes(std::move(changes));
  }

  const FolderSpec spec_;
  Metadata for_folders_, for_files_;
  std::string obstacle_;  // "File" or "Symlink", if one has to make way.
  bool is_new_ = false;
  std::vector<Repair> repairs_;
  Strays strays_;
  Dict findings_;  // By path, as both reports list them.
};

Recursion recursion_from(const Args& args) {
  Recursion recursion;
  if (!args["max_depth"].is_none()) recursion.most_depth = args.integer("max_depth");
  if (!args.flag("recurse")) return recursion;
  if (!args["recurse"].is_sequence()) refuse("recurse", R"("recurse" must be formed as a list of strings)");
  for (const Value& word : args["recurse"].as_list()) {
    bool* const flag = word == "user"           ? &recursion.user
                       : word == "group"        ? &recursion.group
                       : word == "mode"         ? &recursion.mode
                       : word == "ignore_files" ? &recursion.ignore_files
                       : word == "ignore_dirs"  ? &recursion.ignore_dirs
                       : word == "silent"       ? &recursion.silent
                                                : nullptr;
    if (!flag)
      refuse("recurse",
             R"(Types for "recurse" limited to "user", "group", "mode", "ignore_files", "ignore_dirs", "silent".)");
    *flag = true;
  }
  if (recursion.ignore_files && recursion.ignore_dirs) {
    refuse("recurse", R"(Must not specify "recurse" options "ignore_files" and "ignore_dirs" at the same time.)");
  }
  return recursion;
}

Plan plan_directory(Context& context, const Args& args) {
  std::string name = absolute_name_of(args, "file.directory");
  name.resize(std::max<size_t>(trim_right(name, "/").size(), 1));
  if (args.flag("clean") && !args["max_depth"].is_none()) refuse("clean", "Cannot specify both max_depth and clean");
  // What an empty template variable leaves of a path such as /{{ app }}.
  if (args.flag("clean") && path::resolve(name) == "/") refuse("clean", R"(Refusing to clean "/")");
  const std::string_view mode_parameter = args.flag("dir_mode") || !args.given("mode") ? "dir_mode" : "mode";
  const std::optional<mode_t> dir_mode = parse_mode(args[mode_parameter], mode_parameter);
  return plan_folder(context,
                     {.name = std::move(name),
                      .metadata = wanted_metadata(context, args, dir_mode),
                      .makedirs = args.flag("makedirs"),
                      .file_mode = args.flag("file_mode") ? parse_mode(args["file_mode"], "file_mode") : dir_mode,
                      .recursion = recursion_from(args),
                      .clean = args.flag("clean"),
                      .exclude_pat = args["exclude_pat"],
                      .follow_symlinks = args.flag("follow_symlinks"),
                      .force = args.flag("force"),
                      .allow_symlink = args.flag("allow_symlink"),
                      .children_only = args.flag("children_only"),
                      .backup_name = text_if_set(args, "backupname")});
}

constexpr StateDef kStates[] = {
    {"file.directory",
     "Keep a folder present, with the given owner and permissions.",
     {{"name", "The folder's absolute path."},
      kUser,
      kGroup,
      {"recurse=None", "What to carry down the tree (user, group, mode), and how (ignore_files, ignore_dirs, silent)."},
      {"max_depth=None", "How many levels `recurse` goes down."},
      {"dir_mode=None", "The permissions of folders."},
      {"file_mode=None", "The permissions of files under `recurse`. The default is `dir_mode`."},
      kMakedirs,
      {"clean=False", "Remove whatever no file state of this run puts in the folder."},
      {"require=None", "The requisite. `clean` spares the whole of a folder that is required."},
      {"exclude_pat=None", "What `clean` spares: a glob, a regular expression after E@, or a list."},
      {"follow_symlinks=False", "Change the targets of links instead of the links."},
      {"force=False", "Replace a file or link that is in the way."},
      {"backupname=None", "Where to move a file or link that is in the way."},
      {"allow_symlink=True", "Accept a link to a folder."},
      {"children_only=False", "Leave the folder's own owner and permissions alone."},
      kWinOwner,
      kWinPerms,
      kWinDenyPerms,
      kWinInheritance,
      kWinPermsReset,
      kStrayKeys,
      {"mode=None", "Another name for `dir_mode`."},
      kOwner},
     plan_directory},
};

}  // namespace

Plan plan_folder(Context& context, FolderSpec spec) {
  const host::Permissions permissions = spec.metadata.permissions;
  const auto change = std::make_shared<FolderChange>(context, std::move(spec));
  if (change->is_empty()) return ok("The directory {} is in the correct state", change->name());
  if (!host::is_symlink(change->name())) host::foresee(change->name(), host::Foreseen::Kind::Folder, {}, permissions);
  return {[change] { return change->preview(); }, [change] { return change->apply(); }};
}

void add_directory_state(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
