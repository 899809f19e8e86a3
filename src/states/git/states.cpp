// The git states, but for the workings of git.latest.
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "states/git/common.h"

namespace brine {
namespace git {
namespace {

Outcome initialize(Context& context, const Args& args, const std::string& folder, bool replaces, Dict changes) {
  if (replaces) host::remove_all(folder);
  Git(context, args).run(init_command(args) + Strings{folder});
  Journal journal;
  journal.note("Initialized {}repository in {}", args.flag("bare") ? "bare " : "", args["name"]);
  if (args.flag("template")) journal.note("Template directory set to {}", args["template"]);
  if (args.flag("separate_git_dir")) journal.note("Gitdir set to {}", args["separate_git_dir"]);
  return ok("{}", journal.text()).with_changes(std::move(changes));
}

Plan plan_present(Context& context, const Args& args) {
  const std::string folder = path_in(args, "name");
  if (host::exists(path::join(folder, args.flag("bare") ? "HEAD" : ".git"))) return ok("");
  const bool replaces = args.flag("force") && host::is_directory(folder);
  if (!replaces && host::is_directory(folder) && !host::list_directory(folder).empty()) {
    return failed(
        "Target '{}' exists, is non-empty, and is not a git repository. Set the 'force' option to True to remove this "
        "directory's contents and proceed with initializing a repository",
        args["name"]);
  }
  const char* kind = args.flag("bare") ? "bare " : "";
  Dict changes{{"new", args["name"]}};
  Outcome preview = would("New {}repository would be created", kind);
  if (replaces) {
    changes.set("forced init", true);
    preview = would(
        "Target directory {0} exists. Since force=True, the contents of {0} would be deleted, and a {1}repository "
        "would "
        "be initialized in its place.",
        args["name"], kind);
  }
  return {std::move(preview).with_changes(changes),
          [=, &context, &args] { return initialize(context, args, folder, replaces, changes); }};
}

class Detached : Endpoints {
 public:
  Detached(Context& state_context, const Args& state_args)
      : Endpoints(state_context, state_args), rev_(operand("rev", text_as_written(context, args, "rev"))) {}

  Plan plan() {
    const bool clones = !has_checkout();
    if (const std::optional<Outcome> obstacle = clones ? obstacle_to_clone() : std::nullopt) return *obstacle;
    if (!clones) head_ = git.commit_of("HEAD");
    const bool has_commit = !clones && is_id();
    old_url_ = clones || has_commit ? url : git.url_of(remote);
    fetches_ = !clones && !has_commit && args.flag("fetch_remote");
    return {[self = *this, clones] { return clones ? self.preview_clone() : self.preview(); },
            [self = *this, clones]() mutable { return self.journal_.record([&] { return self.apply(clones); }); }};
  }

 private:
  // A tag or branch may have a name that looks like an id, and those can move.
  bool is_id() const { return looks_like_id(rev_) && git.commit_of(rev_).value_or("").starts_with(ascii_lower(rev_)); }

  std::string find_commit() const {
    for (const std::string& ref : {fmt::format("refs/remotes/{}/{}", remote, rev_), "refs/tags/" + rev_}) {
      if (std::optional<std::string> commit = git.commit_of(ref)) return *commit;
    }
    if (!is_id()) Args::reject("rev", fmt::format("Revision '{}' does not exist", rev_));
    return git.commit_of(rev_).value_or("");
  }

  Outcome preview() const {
    if (old_url_ != url) return would("Remote {} would be set to {}", remote, shown_url);
    if (fetches_) return would("Repository remote {} would be fetched", remote);
    const std::string commit = find_commit();
    if (args.flag("hard_reset")) return would("Hard reset to HEAD would be performed on {}", target);
    if (commit == head_) return ok("Already checked out at correct revision");
    return would("Commit ID {} would be checked out at {}", commit, target)
        .with_change("HEAD", Dict{{"old", head_}, {"new", commit}});
  }

  Outcome apply(bool clones) {
    if (clones) {
      clone({"--no-checkout"}, journal_);
      journal_.note("{} cloned to {}", shown_url, target);
    }
    if (old_url_ != url) {
      git.set_url(remote, url);
      journal_.note("Remote {} updated from '{}' to '{}'", remote, redacted(old_url_.value_or("None")), shown_url);
    }
    const std::string branches = fmt::format("refs/heads/*:refs/remotes/{}/*", remote);
    if (fetches_ && !git.fetch({"--force", remote, branches, "+refs/tags/*:refs/tags/*"}).empty())
      journal_.note("Remote {} was fetched, resulting in updated refs", remote);
    const std::string commit = find_commit();
    if (args.flag("hard_reset")) {
      git.connect({"reset", "--hard", "HEAD"});
      journal_.note("Repository was reset to HEAD before checking out revision");
    }
    if (commit != head_) {
      git.connect(Strings{"checkout"} + words_if(args.flag("force_checkout"), {"--force"}) + Strings{commit, "--"});
      journal_.note("Commit ID {} was checked out at {}", commit, target);
      journal_.changes.set("HEAD", Dict{{"old", head_}, {"new", commit}});
    }
    if (args.flag("submodules")) {
      git.update_submodules();
      journal_.note("Submodules were updated");
    }
    if (commit == head_) journal_.note("Already checked out at correct revision");
    return ok("{}", journal_.text()).with_changes(journal_.changes);
  }

  std::string rev_;
  std::optional<std::string> head_, old_url_;
  bool fetches_ = false;
  Journal journal_;
};

Plan plan_detached(Context& context, const Args& args) {
  reject_unknown_keywords(args);
  if (!args.flag("rev")) return failed("'{}' is not a valid value for the 'rev' argument", args["rev"]).blame("rev");
  return Detached(context, args).plan();
}

Plan plan_first_clone(const Endpoints& ends, const std::optional<std::string>& branch) {
  if (ends.obstacle_to_clone())
    return failed("Target '{}' exists, is non-empty and is not a git repository", ends.target).blame("target");
  const std::string where = ends.target + (branch ? fmt::format(" with branch '{}'", *branch) : "");
  return {would("{} would be cloned to {}", ends.shown_url, where).with_change("new", ends.arrow()), [=] {
            Journal journal;
            return journal.record([&]() -> Outcome {
              ends.clone(words_if(branch.has_value(), {"--branch", branch.value_or("")}), journal);
              return ok("{} cloned to {}", ends.shown_url, where).with_change("new", ends.arrow());
            });
          }};
}

Plan plan_cloned(Context& context, const Args& args) {
  const Endpoints ends(context, args, "origin", false);
  std::optional<std::string> branch;
  if (!args["branch"].is_none()) branch = operand("branch", text_as_written(context, args, "branch"));
  if (branch == "") return failed("Invalid 'branch' argument").blame("branch");
  if (!ends.has_checkout()) return plan_first_clone(ends, branch);
  if (!branch) return ok("Repository already exists at {}", ends.target);
  const std::string current = ends.git.run({"rev-parse", "--abbrev-ref", "HEAD"}).out;
  // git clone takes a tag for a branch, and leaves HEAD detached at it.
  if (current == branch ||
      (current == "HEAD" && ends.git.commit_of("refs/tags/" + *branch) == ends.git.commit_of("HEAD")))
    return ok("Repository already exists at {} and is checked out to branch '{}'", ends.target, *branch);
  const Dict change{{"old", current}, {"new", branch}};
  return {would("Branch would be changed to '{}'", *branch).with_change("branch", change), [=]() -> Outcome {
            try {
              ends.git.connect(ends.git.commit_of(*branch) ? Strings{"checkout", *branch, "--"}
                                                           : Strings{"checkout", "-b", *branch, "origin/" + *branch});
            } catch (const Error& error) {
              return failed("Failed to change branch to '{}': {}", *branch, error.message()).blame("branch");
            }
            return ok("Branch changed to '{}'", *branch).with_change("branch", change);
          }};
}

Config config_of(Context& context, const Args& args) {
  if (!args.flag("global") && !args.flag("repo"))
    Args::reject("repo", "Non-global config options require the 'repo' argument to be set");
  return {context, args, "repo"};
}

// A dry run has to expect that an earlier state makes the repository.
bool lacks_repository(const Args& args) { return !args.flag("global") && !host::exists(path_in(args, "repo")); }

Plan plan_config_set(Context& context, const Args& args) {
  const Config config = config_of(context, args);
  const std::string key = args.text("name");
  const Strings wanted = Config::wanted_values(args);
  const Strings current = lacks_repository(args) ? Strings() : config.values_of(key);
  const std::string subject = fmt::format("{}'{}'", args.flag("global") ? "Global key " : "", key);
  const std::string shown = args["value"].is_none() ? repr(Value::list_of(wanted)) : "'" + wanted[0] + "'";
  if (current == wanted) return ok("{} is already set to {}", subject, shown);
  const char* verb = current.empty() ? "added as" : "set to";
  const Dict change{{"old", current.empty() ? Value() : Value::list_of(current)}, {"new", Value::list_of(wanted)}};
  return {would("{} would be {} {}", subject, verb, shown).with_changes(change), [=, &args]() -> Outcome {
            try {
              config.replace(key, wanted);
            } catch (const Error& error) {
              return failed("Failed to set {}'{}' to {}: {}", args.flag("global") ? "global key " : "", key, shown,
                            reason_of(error));
            }
            return ok("{} was {} {}", subject, verb, shown).with_change(key, change);
          }};
}

Plan plan_config_unset(Context& context, const Args& args) {
  const Config config = config_of(context, args);
  const std::optional<std::string> value_pattern = args.optional_text("value_regex");
  const std::string key_pattern = fmt::format("^{}$", trim_right(trim_left(args.text("name"), "^"), "$"));
  const Dict matches = lacks_repository(args) ? Dict() : config.matching(key_pattern, value_pattern);
  if (matches.empty()) return ok("No matching keys are set");
  Strings plural;
  for (const auto& [key, values] : matches) {
    if (values.as_list().size() > 1) plural.push_back(fmt::format("{} ({})", key, join(to_strings(values), ", ")));
  }
  if (!plural.empty() && !args.flag("all")) {
    return failed("{} (set 'all' to True to force removal): {}",
                  value_pattern ? "Multiple values are matched by value_regex for the following keys"
                                : "Multivar(s) matched by the key expression",
                  join(plural, "; "));
  }
  return {would("{} key(s) would have value(s) unset", matches.size()).with_changes(matches), [=]() -> Outcome {
            for (const Dict::Entry& match : matches) config.unset(str(match.key), value_pattern, true);
            return ok("Value(s) successfully unset").with_changes(matches);
          }};
}

std::optional<std::string> without_git(Context& context) {
  return unavailable(context) ? std::optional("git module could not be loaded") : std::nullopt;
}

constexpr Param kUrl{"name", "The repository's URL."};
constexpr Param kTarget{"target", "The absolute path of the checkout."};
constexpr Param kRemote{"remote='origin'", "The name to give the remote."};
constexpr Param kForceClone{"force_clone=False", "Empty a target that is not a repository."};
constexpr Param kForceCheckout{"force_checkout=False", "Discard changes that are in the way of a checkout."};
constexpr Param kSubmodules{"submodules=False", "Update submodules too."};
constexpr Param kRepo{"repo=None", "The repository, unless `global` is set."};

// clang-format off
constexpr StateDef kStates[] = {
    {"git.latest", "Clone a repository, and keep the checkout at a branch, tag or commit.",
     {kUrl, kTarget, {"rev='HEAD'", "A branch, tag or commit of the remote."},
      {"branch=None", "The local branch to use. By default, the one that is checked out."}, kUser, kPassword,
      {"update_head=True", "If False, only fetch."}, kForceCheckout, kForceClone,
      {"force_fetch=False", "Fetch branches whose history was rewritten."},
      {"force_reset=False", "Discard local commits and changes; with `remote-changes`, only if the remote has moved."},
      kSubmodules, {"bare=False", "Clone without a working tree."}, {"mirror=False", "Clone as a bare mirror."}, kRemote,
      {"fetch_tags=True", "Fetch every tag."}, {"sync_tags=True", "Delete the tags that the remote lacks."},
      {"depth=None", "Clone only this many commits."}, kIdentity, kHttpsUser, kHttpsPass,
      {"refspec_branch='*'", "A glob of the branches to fetch."}, {"refspec_tag='*'", "A glob of the tags to fetch."},
      kEncoding},
     plan_latest, nullptr, {}, without_git},
    {"git.present", "Create an empty repository if there is none.",
     {{"name", "Its path."}, {"force=False", "Replace a folder that is not a repository."},
      {"bare=True", "Without a working tree."}, kTemplate, kSeparateGitDir, kShared, kUser, kPassword, kEncoding},
     plan_present, nullptr, {}, without_git},
    {"git.detached", "Clone a repository, and check out a revision without a branch.",
     {kUrl, {"rev", "A branch, tag or commit of the remote."}, kTarget, kRemote, kUser, kPassword, kForceClone,
      kForceCheckout, {"fetch_remote=True", "If False, use only what has been fetched."},
      {"hard_reset=False", "Discard local changes first."}, kSubmodules, kIdentity, kHttpsUser, kHttpsPass, kEncoding},
     plan_detached, nullptr, {}, without_git},
    {"git.cloned", "Clone a repository once, and never fetch again.",
     {kUrl, kTarget, {"branch=None", "The branch to have checked out."}, kUser, kPassword, kIdentity, kHttpsUser,
      kHttpsPass, kEncoding},
     plan_cloned, nullptr, {}, without_git},
    {"git.config_set", "Give a setting its value or values.",
     {{"name", "The setting, such as user.email."}, kValue, kMultivar, kRepo, kUser, kPassword, kEncoding, kGlobal},
     plan_config_set, nullptr, {}, without_git},
    {"git.config_unset", "Remove settings.",
     {{"name", "A pattern for their whole names."}, kValueRegex, kRepo, kUser, kPassword, kEncoding, kGlobal,
      {"all=False", "Allow several values of one setting to go."}},
     plan_config_unset, nullptr, {}, without_git},
};
// clang-format on

}  // namespace
}  // namespace git

void add_git_states(Registry& registry) { registry.add(git::kStates); }

}  // namespace brine
