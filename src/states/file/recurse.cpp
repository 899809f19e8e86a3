#include <future>

#include "base/log.h"
#include "host/path.h"
#include "states/file/directory.h"
#include "states/file/links.h"
#include "states/file/managed.h"
#include "states/file/mirror.h"

namespace brine::file {
namespace {

struct Pair {
  std::string source, target;
  std::optional<struct stat> if_alike;  // The target's, if it is a regular file with the source's bytes.
};

// Most of a large tree's time goes on these system calls, so they are shared among processors.
void compare(std::span<Pair> pairs, unsigned threads) {
  constexpr size_t kFewestToShare = 200;
  if (threads > 1 && pairs.size() >= kFewestToShare) {
    std::future<void> rest = std::async(compare, pairs.subspan(pairs.size() / 2), threads / 2);
    compare(pairs.first(pairs.size() / 2), threads / 2);
    return rest.get();
  }
  for (Pair& pair : pairs) {
    const std::optional<struct stat> info = host::lstat_of(pair.target);
    if (info && S_ISREG(info->st_mode) && host::same_contents(pair.source, pair.target)) pair.if_alike = info;
  }
}

// The plans of a tree's folders, files and links, reported as one. Those with nothing to say are not kept.
class TreeChange {
 public:
  TreeChange(Context& context, const Args& args, std::string name)
      : context_(context),
        args_(args),
        name_(std::move(name)),
        root_(path::normalize(name_)),
        for_folders_(wanted_metadata(context, args, parse_mode(args["dir_mode"], "dir_mode"))) {
    const std::optional<Mirror> mirror =
        Mirror::of(context, root_, context.saltenv(), [&](std::string_view key) { return args[key]; });
    if (!mirror) refuse("source", "Recurse failed: none of the specified sources were found");
    root_exists_ = host::is_directory(root_);
    if (!root_exists_ && host::exists(root_)) refuse("name", "The path {} exists and is not a directory", name_);
    plan_folders(*mirror);
    plan_files(*mirror);
    plan_links(*mirror);
    if (args.flag("clean")) find_strays(*mirror);
  }

  bool is_empty() const { return root_exists_ && steps_.empty() && strays_.all.empty(); }

  Outcome preview() const {
    Parts parts;
    for (const auto& [path, plan] : steps_) parts.emplace_back(path, plan.preview());
    if (!strays_.all.empty()) parts.emplace_back("removed", would("{}", join(strays_.all, "\n")));
    return summed_up(parts);
  }

  Outcome apply() const {
    for_folders_.make_folders(root_);
    for_folders_.require_accounts();
    Parts parts;
    for (const auto& [path, plan] : steps_) {
      try {
        if (root_exists_ || path::normalize(path) != root_) parts.emplace_back(path, plan.apply());
      } catch (const Error& error) {
        parts.emplace_back(path, failed("{}", error.describe()));
      }
    }
    strays_.remove();
    if (!strays_.outermost.empty())
      parts.emplace_back("removed", ok("").with_changes(Value::list_of(strays_.outermost)));
    return summed_up(parts);
  }

  Outcome unchanged() const { return ok("The directory {} is in the correct state", name_); }

 private:
  using Parts = std::vector<std::pair<std::string, Outcome>>;

  // Returns whether the step has anything to do or to report.
  template <typename Planner>
  bool add_step(const std::string& path, const Planner& planner) {
    try {
      Plan plan = planner();
      if (plan.is_settled() && plan.preview().result == true) return false;
      steps_.emplace_back(path, std::move(plan));
    } catch (const Error& error) {
      steps_.emplace_back(path, failed("{}", error.describe()));
    }
    return true;
  }

  // For a path that holds the wrong kind of thing. What replaces it can be planned only once it is gone.
  void add_replacement(const std::string& path, Outcome preview, std::function<Plan()> planner) {
    steps_.emplace_back(path, Plan(std::move(preview), [path, planner = std::move(planner)] {
                          host::remove_all(path);
                          return planner().apply();
                        }));
  }

  void plan_folders(const Mirror& mirror) {
    std::set<std::string> folders = mirror.folders;
    // Salt counts the source itself among its folders, and calls it ".".
    if (args_.flag("include_empty") && !args_.flag("include_pat") && !(root_exists_ && folders.contains(root_))) {
      folders.insert(path::join(root_, "."));
    }
    for (const std::string& folder : folders) {
      const auto planner = [this, folder] {
        return plan_folder(context_, {.name = folder, .metadata = for_folders_, .makedirs = true});
      };
      if (args_.flag("clean") && host::exists(folder) && !host::is_directory(folder)) {
        add_replacement(folder, would("Replacing {} with a directory", folder), planner);
      } else {
        add_step(folder, planner);
      }
    }
  }

  void plan_files(const Mirror& mirror) {
    const bool keep_mode = is_keep(args_["file_mode"]);
    const bool replace = args_.flag("replace");
    const bool replaces_folders = replace && args_.flag("clean");
    saltenv_ = context_.saltenv();
    sourced_ = {.templating = Template(args_), .keep_mode = keep_mode, .variables = args_.extra()};
    common_ = {
        .metadata = for_folders_.with_mode(keep_mode ? std::nullopt : parse_mode(args_["file_mode"], "file_mode")),
        .selinux = SelinuxContext::from_argument(args_["selinux"]),
        .makedirs = true,
        .follow_symlinks = args_.flag("follow_symlinks"),
        .show_changes = args_.flag("show_changes"),
        .new_file_diff = args_.flag("new_file_diff"),
        .backup = args_["backup"]};
    const bool create = args_.flag("create");
    const std::set<std::string> settled = replace ? settled_files(mirror) : std::set<std::string>();
    for (const auto& entry : mirror.files) {
      if (settled.contains(entry.first)) continue;
      if (!create && !host::is_file(entry.first)) continue;
      const bool is_needed = add_step(entry.first, [&] { return plan_one_file(entry.first, entry.second, replace); });
      if (is_needed && replaces_folders && host::is_directory(entry.first)) {
        steps_.pop_back();
        add_replacement(entry.first, would("Replacing directory {} with a file", entry.first),
                        [this, entry] { return plan_one_file(entry.first, entry.second, true); });
      }
    }
  }

  // Plain copies that are as they should be, and so need no plan.
  std::set<std::string> settled_files(const Mirror& mirror) const {
    if (!root_exists_ || sourced_.templating || sourced_.keep_mode || !common_.selinux.empty()) return {};
    std::vector<Pair> pairs;
    try {
      for (const auto& [path, url] : mirror.files)
        pairs.push_back({obtain(context_, {.source = url, .saltenv = saltenv_}, path), path});
      compare(pairs, std::min(std::thread::hardware_concurrency(), 4U));
    } catch (const Error& error) {
      log::debug("{}", error.message());  // The file's own plan meets this again, and reports it.
    }
    std::set<std::string> settled;
    for (Pair& pair : pairs) {
      if (pair.if_alike && !common_.metadata.drift_of(*pair.if_alike).any())
        settled.insert(settled.end(), std::move(pair.target));
    }
    return settled;
  }

  Plan plan_one_file(const std::string& path, const std::string& source, bool replace) const {
    FileSpec spec = common_;
    spec.name = path;
    if (!replace && host::exists(path)) return plan_file(context_, std::move(spec));
    return sourced_.plan(context_, std::move(spec), {.source = source, .saltenv = saltenv_});
  }

  void plan_links(const Mirror& mirror) {
    if (mirror.symlinks.empty()) return;
    const Metadata owner =
        with_default_owner(context_, for_folders_.user, for_folders_.group, parse_mode(args_["sym_mode"], "sym_mode"));
    const bool force = args_.flag("force_symlinks");
    for (const auto& link : mirror.symlinks) {
      add_step(link.first, [&] {
        return plan_link(
            {.name = link.first, .target = link.second, .metadata = owner, .force = force, .makedirs = true});
      });
    }
  }

  void find_strays(const Mirror& mirror) {
    if (path::resolve(root_) == "/") refuse("clean", R"(Refusing to clean "/")");
    strays_ = Strays::find(context_, root_, mirror.paths(), args_["exclude_pat"]);
  }

  Outcome summed_up(const Parts& parts) const {
    Outcome total = ok("Recursively updated {}", name_);
    Strings remarks;
    for (const auto& [path, part] : parts) {
      if (part.result == false || total.result == true) total.result = part.result;
      if (part.changes.truthy()) total.changes.as_dict().set(path, part.changes);
      if (part.result != true && part.comment.truthy())
        remarks.push_back(fmt::format("#### {} ####\n{}", path, part.comment));
    }
    if (!remarks.empty()) total.comment = trim(join(remarks, "\n\n"));
    return total.result == true && !total.changes.truthy() ? unchanged() : total;
  }

  Context& context_;
  const Args& args_;
  const std::string name_, root_;
  const Metadata for_folders_;
  bool root_exists_ = false;
  std::string saltenv_;
  SourcedFile sourced_;
  FileSpec common_;
  std::vector<std::pair<std::string, Plan>> steps_;
  Strays strays_;
};

Plan plan_recurse(Context& context, const Args& args) {
  if (args.given("mode"))
    refuse("mode", "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.");
  const auto change = std::make_shared<TreeChange>(context, args, absolute_name_of(args, "file.recurse"));
  if (change->is_empty()) return change->unchanged();
  return {[change] { return change->preview(); }, [change] { return change->apply(); }};
}

constexpr StateDef kStates[] = {
    {"file.recurse",
     "Keep a folder filled with the files of a salt:// folder.",
     {{"name", "The folder's absolute path."},
      {"source", "A salt:// folder, or a list of which the first that exists is used."},
      {"keep_source=True", "salt:// files are read in place, and never cached.", Support::NoEffect},
      {"clean=False", "Remove whatever neither the source nor another file state of this run puts in the folder."},
      {"require=None", "The requisite. `clean` spares the whole of a folder that is required."},
      kUser,
      kGroup,
      {"dir_mode=None", "The permissions of folders."},
      {"file_mode=None", "The permissions of files, or `keep` for those of their sources."},
      {"sym_mode=None", "The permissions of folders that are made for links."},
      {"template=None", "The engine that renders each file."},
      kTemplateContext,
      {"replace=True", "Whether the contents of files that exist are managed."},
      kTemplateDefaults,
      {"include_empty=False", "Also make the source's empty folders."},
      {"backup=''", "`minion` keeps a dated copy of each file that is replaced."},
      {"include_pat=None", "Copy only what matches: a glob, a regular expression after E@, or a list."},
      {"exclude_pat=None", "Neither copy nor clean what matches."},
      {"maxdepth=None", "How many levels of folders to copy."},
      {"keep_symlinks=False", "Copy links as links."},
      {"force_symlinks=False", "Remove what is in the way of a link."},
      kWinOwner,
      kWinPerms,
      kWinDenyPerms,
      kWinInheritance,
      {"merge=False", "Use every source in the list. The earlier one wins a conflict."},
      kTemplateVariables,
      kShowChanges,
      {"follow_symlinks=True", "Where a file's place holds a link, manage its target instead of replacing it."},
      {"new_file_diff=False", "Show a new file's contents as a difference."},
      {"create=True", "Whether missing files are made."},
      {"selinux=None", "For each file, a dict of seuser, serole, setype and serange."},
      {"makedirs=None", "Folders are always made.", Support::NoEffect},
      kOwner},
     plan_recurse},
};

}  // namespace

void add_recurse_state(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
