// git.latest
#include <map>

#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "states/git/common.h"

namespace brine::git {
namespace {

constexpr std::string_view kHeads = "refs/heads/", kTags = "refs/tags/";
constexpr std::string_view kBranchAdvice =
    "This can happen when the default branch on the remote repository is renamed or deleted. If you are unable to fix "
    "the remote repository, you can work around this by setting the 'branch' argument (which will ensure that the "
    "named branch is created if it does not already exist).";

std::string short_id(const std::optional<std::string>& id) { return id ? id->substr(0, 7) : "None"; }

// What `rev` stands for in the remote repository.
struct Goal {
  enum class Kind { Nothing, Head, Branch, Tag, Commit };

  Goal(std::string revision, const Dict& refs, const std::string& remote) : rev(std::move(revision)) {
    const std::string tag = std::string(kTags) + rev;
    const std::pair<Kind, std::string> candidates[] = {{Kind::Head, rev == "HEAD" ? rev : ""},
                                                       {Kind::Branch, std::string(kHeads) + rev},
                                                       {Kind::Tag, tag + "^{}"},
                                                       {Kind::Tag, tag}};
    for (const auto& [its_kind, ref] : candidates) {
      if (kind == Kind::Nothing && refs.contains(ref)) std::tie(kind, id) = std::pair(its_kind, str(refs.at(ref)));
    }
    if (kind == Kind::Nothing && looks_like_id(rev)) std::tie(kind, id) = std::pair(Kind::Commit, ascii_lower(rev));
    if (kind == Kind::Branch) upstream = remote + "/" + rev;
  }

  bool is_at(const std::optional<std::string>& commit) const {
    return commit ? !id.empty() && commit->starts_with(id) : id.empty();
  }
  bool is_named() const { return kind == Kind::Branch || kind == Kind::Tag; }
  std::string describe() const {
    if (kind == Kind::Commit) return short_id(id);
    return fmt::format("{} ({})",
                       kind == Kind::Head  ? "remote HEAD"
                       : kind == Kind::Tag ? rev
                                           : upstream,
                       short_id(id));
  }

  std::string rev;
  Kind kind = Kind::Nothing;
  std::string id;        // Of the commit, and perhaps only the start of it.
  std::string upstream;  // The branch to track, if it is one.
};

// The local repository's refs, read with as few commands as may be.
struct Refs {
  struct Ref {
    std::string commit, upstream;
  };

  Refs() = default;
  explicit Refs(const Git& git) {
    const ToolOutput listing =
        git.run({"for-each-ref", "--format=%(HEAD)\t%(refname)\t%(objectname)\t%(*objectname)\t%(upstream:short)\t."});
    for (const std::string_view line : split_lines(listing.out)) {
      const Views fields = split(line, "\t");
      const std::string commit(fields.at(3).empty() ? fields[2] : fields[3]);
      all.emplace(fields[1], Ref{commit, std::string(fields.at(4))});
      if (fields[0] == "*") std::tie(head, branch) = std::pair(commit, std::string(fields[1].substr(kHeads.size())));
    }
    if (!head) head = git.commit_of("HEAD");
  }

  const Ref* find(std::string_view prefix, const std::string& name) const {
    const auto found = all.find(std::string(prefix) + name);
    return found == all.end() ? nullptr : &found->second;
  }
  std::string upstream() const { return branch ? find(kHeads, *branch)->upstream : ""; }

  std::map<std::string, Ref> all;
  std::optional<std::string> head;
  std::optional<std::string> branch;  // None if HEAD is detached, or nothing is committed.
};

class Latest : Endpoints {
 public:
  Latest(Context& state_context, const Args& state_args, Dict remote_refs)
      : Endpoints(state_context, state_args),
        remote_refs_(std::move(remote_refs)),
        goal_(text_as_written(context, args, "rev"), remote_refs_, remote),
        is_bare_(args.flag("bare") || args.flag("mirror")) {
    if (args.flag("branch")) branch_ = operand("branch", text_as_written(context, args, "branch"));
  }

  Plan plan() {
    if (!args["depth"].is_none() && !goal_.is_named()) {
      return failed("When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository")
          .blame("depth");
    }
    if (goal_.id.empty() && goal_.rev != "HEAD")
      return failed("No revision matching '{}' exists in the remote repository", goal_.rev).blame("rev");
    if (is_bare_ ? !host::is_directory(path::join(target, "refs")) : !has_checkout()) {
      if (std::optional<Outcome> obstacle = obstacle_to_clone()) return *obstacle;
      return {preview_clone().with_change("new", arrow()), action(&Latest::create)};
    }
    local_ = Refs(git);
    old_url_ = git.url_of(remote);
    if (is_bare_) return {preview_bare(), action(&Latest::update_bare)};
    return plan_update();
  }

 private:
  Plan::Action action(Outcome (Latest::*work)()) const {
    return [self = *this, work]() mutable { return self.journal_.record([&] { return (self.*work)(); }); };
  }

  Outcome up_to_date(const Journal& journal, std::string_view heading) const {
    return ok("Repository {} is up-to-date{}", target,
              journal.steps.empty() ? "" : fmt::format("\n\n{}: {}", heading, journal.text()))
        .with_changes(journal.changes);
  }

  // Tells of the move of HEAD, if there was one.
  Outcome conclude() {
    const std::optional<std::string> head = git.commit_of("HEAD");
    if (!is_bare_ && !goal_.is_at(head)) return journal_.failure("Failed to update repository");
    if (head == local_.head && !journal_.changes.contains("new")) return up_to_date(journal_, "Changes made");
    if (head != local_.head) journal_.changes.set("revision", Dict{{"old", local_.head}, {"new", head}});
    return ok("{}", journal_.text()).with_changes(journal_.changes);
  }

  Outcome create() {
    const bool is_mirror = args.flag("mirror");
    clone(words_if(is_bare_, {is_mirror ? "--mirror" : "--bare"}) +
              words_if(args.flag("depth"), option_from(args, "depth", "--depth") + Strings{"--branch", goal_.rev}),
          journal_);
    journal_.changes.set("new", arrow());
    journal_.note("{} cloned to {}{}", shown_url, target,
                  is_mirror  ? " as mirror"
                  : is_bare_ ? " as bare repository"
                             : "");
    if (is_bare_ || goal_.id.empty()) return conclude();
    Refs cloned(git);
    if (branch_ && !cloned.find(kHeads, *branch_)) {
      start_branch();
      journal_.note("Branch '{}' checked out, with {} as a starting point", *branch_, goal_.describe());
      cloned = Refs(git);
    }
    if (!cloned.head)
      return journal_.failure(fmt::format("Remote HEAD refers to a ref that does not exist. {}", kBranchAdvice));
    if (!goal_.is_at(cloned.head)) {
      git.connect({"reset", "--hard", goal_.id});
      journal_.note("Repository was reset to {}", goal_.describe());
    }
    track(cloned.upstream());
    update_submodules();
    return conclude();
  }

  void start_branch() const {
    git.connect(Strings{"checkout"} + words_if(args.flag("force_checkout"), {"--force"}) +
                Strings{"-b", *branch_, goal_.upstream.empty() ? goal_.id : "refs/remotes/" + goal_.upstream, "--"});
  }

  // What has to happen to the upstream of a branch, or nothing. With `rev: HEAD` any upstream will do.
  std::string tracking_change(const std::string& upstream) const {
    if (goal_.kind == Goal::Kind::Head || upstream == goal_.upstream) return "";
    return goal_.upstream.empty() ? "unset" : (upstream.empty() ? "set to " : "updated to ") + goal_.upstream;
  }

  void track(const std::string& upstream) {
    const std::string change = tracking_change(upstream);
    if (change.empty()) return;
    git.run(
        {"branch", goal_.upstream.empty() ? "--unset-upstream" : "--set-upstream-to=refs/remotes/" + goal_.upstream});
    journal_.note("Tracking branch was {}", change);
  }

  void update_submodules() const {
    try {
      if (args.flag("submodules")) git.update_submodules();
    } catch (const Error& error) {
      fail(Fault::Command, "Failed to update submodules: {}", reason_of(error));
    }
  }

  void correct_url() {
    if (old_url_ == url) return;
    git.set_url(remote, url);
    if (old_url_) return journal_.note("Remote '{}' changed from {} to {}", remote, redacted(*old_url_), redacted(url));
    journal_.note("Remote '{}' set to {}", remote, redacted(url));
    journal_.changes.set("new", shown_url + " => " + remote);
  }

  // Whether any ref changed.
  bool fetch() const {
    const Strings refspecs = {fmt::format("refs/heads/{0}:refs/remotes/{1}/{0}", args["refspec_branch"], remote),
                              fmt::format("+refs/tags/{0}:refs/tags/{0}", args["refspec_tag"])};
    try {
      return !git.fetch(words_if(args.flag("force_fetch"), {"--force"}) + Strings{remote} +
                        words_if(args.flag("fetch_tags"), refspecs))
                  .empty();
    } catch (const Error& error) {
      fail(Fault::Command,
           "Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able to "
           "fast-forward. Output of the fetch command follows:\n\n{}",
           reason_of(error));
    }
  }

  Outcome preview_bare() const {
    Journal foreseen;
    foreseen.note("Bare repository at {} would be fetched", target);
    if (!args.flag("mirror") || goal_.is_at(local_.head)) return up_to_date(foreseen, "Changes that would be made");
    return would("{}", foreseen.text()).with_change("revision", Dict{{"old", local_.head}, {"new", goal_.id}});
  }

  Outcome update_bare() {
    correct_url();
    journal_.note("Bare repository at {} was fetched{}", target, fetch() ? ", resulting in updated refs" : "");
    return conclude();
  }

  bool switches_branch() const { return branch_ && branch_ != local_.branch; }
  const Refs::Ref* other_branch() const { return switches_branch() ? local_.find(kHeads, *branch_) : nullptr; }
  // The commit that the update starts from, once the right branch is checked out.
  std::optional<std::string> base() const {
    if (!switches_branch()) return local_.head;
    return other_branch() ? other_branch()->commit : goal_.id;
  }
  bool leaves_head() const { return !args.flag("update_head") && !switches_branch() && !goal_.is_at(local_.head); }
  bool is_fast_forward() const { return !base() || goal_.is_at(base()) || git.is_ancestor(*base(), goal_.id); }

  bool has_goal() const {
    if (!goal_.is_named()) return goal_.is_at(local_.head) || git.commit_of(goal_.id);
    const Refs::Ref* copy =
        goal_.kind == Goal::Kind::Tag ? local_.find(kTags, goal_.rev) : local_.find("refs/remotes/", goal_.upstream);
    return copy && copy->commit == goal_.id;
  }

  void compare_tags() {
    for (const auto& [ref, id] : remote_refs_) {
      const std::string_view name = ref.as_str();
      if (!name.starts_with(kTags) || name.ends_with("^{}") || local_.all.contains(str(ref))) continue;
      if (args.flag("fetch_tags") && glob_match(args.text("refspec_tag"), name.substr(kTags.size())))
        new_tags_.emplace_back(name.substr(kTags.size()));
    }
    for (const auto& [name, ref] : local_.all) {
      if (args.flag("sync_tags") && name.starts_with(kTags) && !remote_refs_.contains(name))
        stale_tags_.push_back(name.substr(kTags.size()));
    }
  }

  void note_tags(Journal& journal, std::string_view tense) const {
    if (!new_tags_.empty()) journal.changes.set("new_tags", Value::list_of(new_tags_));
    if (stale_tags_.empty()) return;
    journal.changes.set("deleted_tags", Value::list_of(stale_tags_));
    journal.note("The following tags {} removed from the local checkout: {}", tense, join(stale_tags_, ", "));
  }

  Plan plan_update() {
    if (goal_.id.empty()) {
      if (!local_.head) return up_to_date({}, "");
      return failed("Remote repository is empty, cannot update from a non-empty to an empty repository");
    }
    is_dirty_ = local_.head && git.probe({"diff", "--quiet", "HEAD", "--"}).status == 1;
    if (is_dirty_ && goal_.is_at(local_.head) && !args["force_reset"].is_true()) {
      return ok(
          "Repository {} is up-to-date, but with uncommitted changes. Set 'force_reset' to True to purge uncommitted "
          "changes.",
          target);
    }
    has_goal_ = has_goal();
    const Refs::Ref* tag = goal_.kind == Goal::Kind::Tag ? local_.find(kTags, goal_.rev) : nullptr;
    if (tag && !has_goal_ && !args.flag("force_reset")) {
      return failed(
          "'{}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local SHA1 ({}). Set 'force_reset' "
          "to "
          "True to force this update.",
          goal_.rev, short_id(goal_.id), short_id(tag->commit));
    }
    if (has_goal_ && leaves_head()) return head_left_alone();
    if (has_goal_) can_fast_forward_ = is_fast_forward();
    if (!args.flag("force_reset") && !leaves_head() && (is_dirty_ || can_fast_forward_ == false)) return refuse_reset();
    compare_tags();
    Outcome foreseen = preview_update();
    if (foreseen.comment == up_to_date({}, "").comment && !args.flag("submodules")) return foreseen;
    return {std::move(foreseen), action(&Latest::update)};
  }

  Outcome head_left_alone() const {
    std::string goal = goal_.describe();
    if (goal_.kind == Goal::Kind::Head) goal = "Remote head (" + short_id(goal_.id) + ")";
    return ok("{} is already present and local HEAD ({}) does not match, but update_head=False. HEAD has not been "
              "updated locally.",
              goal, short_id(local_.head))
        .with_changes(journal_.changes);
  }

  std::string advice_on_branch() const {
    const std::string current = local_.branch.value_or("HEAD");
    if (branch_ || current == goal_.rev) return "";
    if (goal_.kind != Goal::Kind::Head) {
      return fmt::format(
          " The desired rev ({0}) differs from the name of the local branch ({1}), if the desired rev is a branch name "
          "then a forced update could possibly be avoided by setting the 'branch' argument to '{0}' instead.",
          goal_.rev, current);
    }
    if (remote_refs_.get(std::string(kHeads) + current) == goal_.id) return "";
    for (const auto& [ref, id] : remote_refs_) {
      if (id != goal_.id || !ref.as_str().starts_with(kHeads)) continue;
      return fmt::format(
          " The default remote branch ({0}) differs from the local branch ({1}). To follow it, set the 'branch' "
          "argument to '{0}'.",
          ref.as_str().substr(kHeads.size()), current);
    }
    return "";
  }

  Outcome refuse_reset() const {
    const std::string from = is_dirty_ && !goal_.is_at(base()) ? fmt::format("from {} ", short_id(base())) : "";
    return journal_.failure(fmt::format(
        "Repository would be updated {}to {}{}, but {}.{}", from, short_id(goal_.id),
        switches_branch() ? fmt::format(" (after checking out local branch '{}')", *branch_) : "",
        is_dirty_ ? "there are uncommitted changes. Set 'force_reset' to True (or 'remote-changes') to force this "
                    "update and discard these changes"
                  : "this is not a fast-forward merge. Set 'force_reset' to True to force this update",
        advice_on_branch()));
  }

  bool needs_reset() const { return can_fast_forward_ == false || (is_dirty_ && args["force_reset"].is_true()); }

  void foresee_move(Journal& foreseen) const {
    const char* verb = needs_reset() && has_goal_ ? "hard-reset" : can_fast_forward_ ? "fast-forwarded" : "updated";
    if (other_branch()) {
      foreseen.note("Branch '{}' would be checked out and {} to {}", *branch_, verb, short_id(goal_.id));
    } else if (switches_branch()) {
      foreseen.note("New branch '{}' would be checked out, with {} as a starting point", *branch_, goal_.describe());
    } else if (leaves_head()) {
      foreseen.note("Local HEAD ({}) does not match {} but update_head=False, HEAD would not be updated locally",
                    short_id(local_.head), goal_.describe());
    } else if (!goal_.is_at(local_.head)) {
      foreseen.note("Repository would be {} from {} to {}", verb, short_id(local_.head), short_id(goal_.id));
    }
    const std::string tracking = tracking_change(other_branch()      ? other_branch()->upstream
                                                 : switches_branch() ? ""
                                                                     : local_.upstream());
    if (!tracking.empty()) foreseen.note("Tracking branch would be {}", tracking);
    if (!goal_.is_at(local_.head) && !leaves_head())
      foreseen.changes.set("revision", Dict{{"old", local_.head}, {"new", goal_.id}});
  }

  Outcome preview_update() const {
    if (is_dirty_ && goal_.is_at(local_.head)) {
      return would(
                 "{} is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local "
                 "changes would be reset. To only reset when there are changes in the remote repository, set "
                 "'force_reset' to 'remote-changes'.",
                 target)
          .with_change("forced update", true);
    }
    Journal foreseen;
    if (old_url_ != url)
      foreseen.note("Remote '{}' would be changed from {} to {}", remote, redacted(old_url_.value_or("None")),
                    redacted(url));
    if (!has_goal_ || !new_tags_.empty()) foreseen.note("Remote '{}' would be fetched", remote);
    note_tags(foreseen, "would be");
    foresee_move(foreseen);
    if (!foreseen.changes.empty()) return would("{}", foreseen.text()).with_changes(foreseen.changes);
    return leaves_head() ? ok("{}", foreseen.text()) : up_to_date(foreseen, "Changes that would be made");
  }

  void catch_up_with_remote() {
    correct_url();
    if (!stale_tags_.empty()) git.run(Strings{"tag", "--delete", "--"} + stale_tags_);
    const bool has_news = (!has_goal_ || !new_tags_.empty()) && fetch();
    note_tags(journal_, "were");
    if (has_news) journal_.note("{} was fetched, resulting in updated refs", shown_url);
    if (has_goal_) return;
    if (!git.commit_of(goal_.id))
      fail_for("rev", fmt::format("Fetch did not successfully retrieve rev '{}' from {}", goal_.rev, shown_url));
    can_fast_forward_ = is_fast_forward();
  }

  void switch_branch() {
    if (is_dirty_ && !args.flag("force_checkout")) {
      fail(Fault::Command,
           "Local branch '{}' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed.",
           local_.branch.value_or("HEAD"));
    }
    if (!other_branch()) {
      start_branch();
      return journal_.note("New branch '{}' was checked out, with {} as a starting point", *branch_, goal_.describe());
    }
    git.connect(Strings{"checkout"} + words_if(args.flag("force_checkout"), {"--force"}) + Strings{*branch_, "--"});
    journal_.note("'{}' was checked out", *branch_);
  }

  void fast_forward() {
    if (goal_.kind == Goal::Kind::Tag || goal_.kind == Goal::Kind::Commit) {
      git.connect({"reset", "--hard", goal_.id});
      return journal_.note("Repository was reset to {} (fast-forward)", goal_.rev);
    }
    if (local_.head && !local_.branch && !branch_) fail(Fault::Command, "Unable to fast-forward, HEAD is detached");
    git.connect({"merge", "--ff-only", goal_.id});
    journal_.note("Repository was fast-forwarded to {}", goal_.describe());
  }

  Outcome update() {
    catch_up_with_remote();
    if (leaves_head()) return head_left_alone();
    if (can_fast_forward_ == false && !args.flag("force_reset")) return refuse_reset();
    if (switches_branch()) switch_branch();
    const bool resets = can_fast_forward_ == false || (needs_reset() && has_goal_);
    if (resets || is_dirty_) git.connect({"reset", "--hard", resets ? goal_.id : "HEAD"});
    if (is_dirty_) journal_.note("Uncommitted changes were discarded");
    if (resets) {
      journal_.changes.set("forced update", true);
      journal_.note("Repository was hard-reset to {}", goal_.describe());
    }
    if (local_.head || branch_) track(Refs(git).upstream());
    if (!resets && !goal_.is_at(base())) fast_forward();
    if (!local_.head && !branch_) track(Refs(git).upstream());  // Only now is there a branch.
    update_submodules();
    return conclude();
  }

  Dict remote_refs_;
  Goal goal_;
  bool is_bare_;
  std::optional<std::string> branch_;

  Refs local_;
  std::optional<std::string> old_url_;
  bool is_dirty_ = false;
  bool has_goal_ = false;                 // Before any fetch.
  std::optional<bool> can_fast_forward_;  // Unknown until the goal has been fetched.
  Strings new_tags_, stale_tags_;
  Journal journal_;
};

}  // namespace

Plan plan_latest(Context& context, const Args& args) {
  reject_unknown_keywords(args);
  const Value& force_reset = args["force_reset"];
  if (!force_reset.is_bool() && force_reset != "remote-changes")
    return failed("'force_reset' must be one of True, False, or 'remote-changes'").blame("force_reset");
  if (!args.flag("rev")) return failed("'{}' is not a valid value for the 'rev' argument", args["rev"]).blame("rev");
  if (args["rev"] != "HEAD" && (args.flag("bare") || args.flag("mirror")))
    return failed("'rev' is not compatible with the 'mirror' and 'bare' arguments").blame("rev");
  const Endpoints endpoints(context, args);
  Dict remote_refs;
  try {
    remote_refs = Git(context, args).remote_refs({endpoints.url});
  } catch (const Error& error) {
    return failed("Failed to check remote refs: {}", reason_of(error));
  }
  try {
    return Latest(context, args, std::move(remote_refs)).plan();
  } catch (const Error& error) {
    return failed("{}", reason_of(error)).blame(error.argument());
  }
}

}  // namespace brine::git
