// The git execution module.
#include <algorithm>

#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/git/git.h"

namespace brine {
namespace git {
namespace {

Git in_cwd(Context& context, const Args& args) {
  reject_unknown_keywords(args);
  return {context, args, path_in(args, "cwd")};
}

// The subcommand, then `opts`.
Strings with_options(const Args& args, Strings subcommand) {
  subcommand += words_in(args["opts"]);
  if (subcommand.back() == "--") subcommand.pop_back();
  return subcommand;
}

bool has_any_option(const Args& args, const Strings& options) {
  const Strings given = words_in(args["opts"]);
  return std::ranges::find_first_of(given, options) != given.end();
}

// What a subcommand prints, given `opts` and then its operands.
Value output_of(Context& context, const Args& args, Strings subcommand, const Strings& rest = {},
                Streams streams = Streams::Apart) {
  return in_cwd(context, args).connect(with_options(args, std::move(subcommand)) + rest, streams).out;
}

Value lines_of(const ToolOutput& done) { return Value::list_of(split_lines(done.out)); }

Strings operands_in(const Args& args, std::string_view parameter) {
  return operands(parameter, comma_list(args[parameter]));
}

Value add(Context& context, const Args& args) {
  return output_of(context, args, {"add", "--verbose"}, {"--", args.text("filename")});
}

Value archive(Context& context, const Args& args) {
  const std::string prefix = args.optional_text("prefix").value_or(path::basename(path_in(args, "cwd")) + "/");
  in_cwd(context, args)
      .run(Strings{"archive", "--prefix=" + prefix, "--output", path_in(args, "output")} +
           option_from(args, "format", "--format") + operand_from(args, "rev"));
  return true;
}

Value branch(Context& context, const Args& args) {
  output_of(context, args, {"branch"}, operand_from(args, "name"));
  return true;
}

Value checkout(Context& context, const Args& args) {
  if (args["rev"].is_none() && !has_any_option(args, {"-b", "-B"}))
    Args::reject("rev", "'rev' argument is required unless -b or -B in opts");
  return output_of(context, args, Strings{"checkout"} + words_if(args.flag("force"), {"--force"}),
                   operand_from(args, "rev"), Streams::Merged);
}

Value clone(Context& context, const Args& args) {
  if (!args.flag("url")) Args::reject("url", "Missing 'url' argument");
  const std::string folder = path_in(args, "cwd");
  const std::string target = args.flag("name") ? path::join(folder, args.text("name")) : folder;
  Git(context, args).connect(with_options(args, {"clone"}) + Strings{"--", url_with_credentials(args, "url"), target});
  return true;
}

Value commit(Context& context, const Args& args) {
  return output_of(context, args, {"commit", "-m", args.text("message")}, option_from(args, "filename", "--"));
}

Value config_get(Context& context, const Args& args) {
  const Strings values = Config(context, args, "cwd").values_of(args.text("key"));
  if (values.empty()) return {};
  return args.flag("all") ? Value::list_of(values) : values.back();
}

Value config_get_regexp(Context& context, const Args& args) {
  return Config(context, args, "cwd").matching(args.text("key"), args.optional_text("value_regex"));
}

Value config_set(Context& context, const Args& args) {
  const Config config(context, args, "cwd");
  const std::string key = args.text("key");
  const Strings values = Config::wanted_values(args);
  if (args.flag("add") && args["multivar"].is_none()) {
    config.add(key, values[0]);
  } else {
    config.replace(key, values);
  }
  return Value::list_of(config.values_of(key));
}

Value config_unset(Context& context, const Args& args) {
  Config(context, args, "cwd").unset(args.text("key"), args.optional_text("value_regex"), args.flag("all"));
  return true;
}

Value current_branch(Context& context, const Args& args) {
  return in_cwd(context, args).run({"rev-parse", "--abbrev-ref", "HEAD"}).out;
}

Value describe(Context& context, const Args& args) {
  return in_cwd(context, args).run(Strings{"describe", "--always"} + operand_from(args, "rev")).out;
}

Value diff(Context& context, const Args& args) {
  const bool no_index = args.flag("no_index"), cached = args.flag("cached");
  if (no_index && cached) fail_for("cached", "The 'no_index' and 'cached' options cannot be used together");
  const Strings words = with_options(args, {"diff"}) + words_if(no_index, {"--no-index"}) +
                        words_if(cached, {"--cached"}) + words_if(!no_index, operand_from(args, "item1")) +
                        words_if(!no_index && !cached, operand_from(args, "item2")) + Strings{"--"} +
                        comma_list(args["paths"]);
  const Git git = in_cwd(context, args);
  if (!no_index) return git.run(words, Streams::Merged).out;
  const ToolOutput done = git.probe(words);  // Its status says whether the files differ.
  return done.err + done.out;
}

Value discard_local_changes(Context& context, const Args& args) {
  return in_cwd(context, args).run({"checkout", "--", args.text("path")}, Streams::Merged).out;
}

Value fetch(Context& context, const Args& args) {
  return in_cwd(context, args)
      .fetch(words_if(args.flag("force"), {"--force"}) + words_in(args["opts"]) + operand_from(args, "remote") +
             operands_in(args, "refspecs"));
}

Value init(Context& context, const Args& args) {
  return Git(context, args).run(with_options(args, init_command(args)) + Strings{path_in(args, "cwd")}).out;
}

// The top of the linked worktree that `cwd` is in.
std::optional<std::string> worktree_of(Context& context, const Args& args) {
  if (!host::is_directory(path_in(args, "cwd"))) return std::nullopt;
  const std::optional<std::string> top = in_cwd(context, args).ask({"rev-parse", "--show-toplevel"});
  return top && host::try_read_file(*top + "/.git").value_or("").starts_with("gitdir: /") ? top : std::nullopt;
}

Value is_worktree(Context& context, const Args& args) { return worktree_of(context, args).has_value(); }

Value names_under(Context& context, const Args& args, const char* prefix) {
  return lines_of(in_cwd(context, args).run({"for-each-ref", "--format=%(refname:lstrip=2)", prefix}));
}

Value list_branches(Context& context, const Args& args) {
  return names_under(context, args, args.flag("remote") ? "refs/remotes/" : "refs/heads/");
}

Value list_tags(Context& context, const Args& args) { return names_under(context, args, "refs/tags/"); }

Value list_worktrees(Context& context, const Args& args) {
  if (args.flag("all") && args.flag("stale")) fail_for("all", "'all' and 'stale' cannot both be set to True");
  const Git git = in_cwd(context, args);
  const ToolOutput listing = git.run({"worktree", "list", "--porcelain"});
  Dict worktrees;
  for (const std::string_view stanza : split(listing.out, "\n\n")) {
    Dict fields;
    for (const std::string_view line : split_lines(stanza))
      fields.set(partition(line, " ").before, partition(line, " ").after);
    const bool is_stale = !host::is_directory(str(fields.get("worktree"))), is_detached = fields.contains("detached");
    if (!fields.contains("HEAD") || (!args.flag("all") && is_stale != args.flag("stale"))) continue;
    Dict entry{{"stale", is_stale}, {"HEAD", fields.get("HEAD")}, {"detached", is_detached}, {"branch", Value()}};
    if (!is_detached) {
      entry.set("branch", partition(str(fields.get("branch")), "refs/heads/").after);
    } else if (const Value tags = lines_of(git.run({"tag", "--points-at", str(fields.get("HEAD"))})); tags.truthy()) {
      entry.set("tags", tags);
    }
    worktrees.set(fields.get("worktree"), entry);
  }
  return worktrees;
}

Value ls_remote(Context& context, const Args& args) {
  const Git git = args["cwd"].is_none() ? Git(context, args) : in_cwd(context, args);
  return git.remote_refs(words_in(args["opts"]) + Strings{url_with_credentials(args, "remote")} +
                         operand_from(args, "ref"));
}

Value merge(Context& context, const Args& args) {
  return output_of(context, args, {"merge"}, operand_from(args, "rev"));
}

Value merge_base(Context& context, const Args& args) {
  Strings modes;
  for (const char* mode : {"octopus", "independent", "is_ancestor", "fork_point"}) {
    if (args.flag(mode)) modes.push_back("--" + replace_all(mode, "_", "-"));
  }
  const Strings refs = operands_in(args, "refs");
  if (args.flag("all") && modes.size() > (args.flag("octopus") ? 1 : 0))
    Args::reject("all", "The 'all' argument is not compatible with 'independent', 'is_ancestor', or 'fork_point'");
  if (modes.size() > 1)
    fail(Fault::Invocation, "Only one of 'octopus', 'independent', 'is_ancestor', and 'fork_point' is permitted");
  if (args.flag("is_ancestor") && refs.size() != 2)
    Args::reject("refs", "Two refs/commits are required if 'is_ancestor' is True");
  if (args.flag("fork_point") && refs.size() > 1)
    Args::reject("refs", "At most one ref/commit can be passed if 'fork_point' is specified");
  const Strings words = with_options(args, {"merge-base"}) + words_if(args.flag("all"), {"--all"}) + modes +
                        words_if(args.flag("fork_point"), operand_from(args, "fork_point")) + refs;
  if (args.flag("is_ancestor")) return in_cwd(context, args).probe(words).ok();
  const Value bases = lines_of(in_cwd(context, args).run(words));
  return args.flag("all") ? bases : bases.as_list().at(0);
}

Value merge_tree(Context& context, const Args& args) {
  const Git git = in_cwd(context, args);
  const Strings refs = operand_from(args, "ref1") + operand_from(args, "ref2");
  const std::optional<std::string> base = args.flag("base") ? args.text("base") : git.ask(Strings{"merge-base"} + refs);
  if (!base) fail(Fault::Command, "Unable to determine merge base for {}", join(refs, " and "));
  return git.run(Strings{"merge-tree", operand("base", *base)} + refs).out;
}

Value pull(Context& context, const Args& args) { return output_of(context, args, {"pull"}); }

Value push(Context& context, const Args& args) {
  if (args.flag("ref") && !args.flag("remote")) Args::reject("remote", "'remote' is required with 'ref'");
  return output_of(context, args, {"push"}, operand_from(args, "remote") + operand_from(args, "ref"));
}

Value rebase(Context& context, const Args& args) {
  if (has_any_option(args, {"-i", "--interactive"})) Args::reject("opts", "Interactive rebases are not supported");
  return output_of(context, args, {"rebase"}, words_in(args["rev"]));
}

Dict remotes_of(const Git& git, bool redact) {
  const ToolOutput listing = git.run({"remote", "--verbose"});
  Dict remotes;
  for (const std::string_view line : split_lines(listing.out)) {
    const Partition entry = partition(line, "\t");
    for (const std::string_view use : {"fetch", "push"}) {
      const Partition url = partition(entry.after, fmt::format(" ({})", use));
      if (url.found)
        remotes.ensure(entry.before, Dict()).as_dict().set(use, redact ? Value(redacted(url.before)) : url.before);
    }
  }
  return remotes;
}

Value remotes(Context& context, const Args& args) {
  return remotes_of(in_cwd(context, args), args.flag("redact_auth"));
}

Value remote_get(Context& context, const Args& args) {
  const Value urls = remotes(context, args).as_dict().get(args.text("remote"));
  if (urls.is_none())
    fail(Fault::Command, "Remote '{}' not present in git checkout located at {}", args["remote"], args["cwd"]);
  return urls;
}

Value remote_refs(Context& context, const Args& args) {
  reject_unknown_keywords(args);
  return Git(context, args)
      .remote_refs(words_if(args.flag("heads"), {"--heads"}) + words_if(args.flag("tags"), {"--tags"}) +
                   Strings{url_with_credentials(args, "url")} + operand_from(args, "filter"));
}

Value remote_set(Context& context, const Args& args) {
  const Git git = in_cwd(context, args);
  const std::string remote = args.text("remote"), push_key = "remote." + remote + ".pushurl";
  git.set_url(remote, url_with_credentials(args, "url"));
  git.probe({"config", "--unset-all", push_key});
  if (args.flag("push_url")) git.run({"config", push_key, url_with_credentials(args, "push_url", "push_")});
  return remotes_of(git, true).at(remote);
}

Value reset(Context& context, const Args& args) { return output_of(context, args, {"reset"}); }

Value rev_parse(Context& context, const Args& args) {
  return output_of(context, args, {"rev-parse"}, to_strings(args["rev"]));
}

Value revision(Context& context, const Args& args) {
  return in_cwd(context, args)
      .run(Strings{"rev-parse"} + words_if(args.flag("short"), {"--short"}) + operand_from(args, "rev"))
      .out;
}

Value rm(Context& context, const Args& args) { return output_of(context, args, {"rm"}, {"--", args.text("filename")}); }
Value stash(Context& context, const Args& args) { return output_of(context, args, {"stash", args.text("action")}); }

Value status(Context& context, const Args& args) {
  const Dict headings{{"M", "modified"}, {"A", "new"}, {"D", "deleted"}, {"??", "untracked"}};
  const ToolOutput listing = in_cwd(context, args).run({"status", "-z", "--porcelain"});
  const Views entries = split(listing.out, {"\0", 1});
  Dict files;
  for (size_t i = 0; i < entries.size() && entries[i].size() > 3; ++i) {
    const std::string_view code = trim(entries[i].substr(0, 2));
    files.ensure(headings.get(code, code), List()).as_list().emplace_back(entries[i].substr(3));
    if (contains(code, "R") || contains(code, "C")) ++i;  // The old name follows.
  }
  return files;
}

Value submodule(Context& context, const Args& args) {
  return output_of(context, args, {"submodule", args.text("command")});
}

Value symbolic_ref(Context& context, const Args& args) {
  if (args.flag("value") && has_any_option(args, {"-d", "--delete"}))
    Args::reject("value", "Value cannot be set for symbolic ref if -d/--delete is included in opts");
  return output_of(context, args, {"symbolic-ref"}, operand_from(args, "ref") + operand_from(args, "value"));
}

Value tag(Context& context, const Args& args) {
  if (has_any_option(args, {"-m", "--message"}))
    Args::reject("opts", R"(Tag messages must be passed in the "message" argument)");
  if (has_any_option(args, {"-a", "--annotate"}) && !args.flag("message"))
    Args::reject("message", "An annotated tag needs a 'message'");
  const bool deletes = has_any_option(args, {"-d", "--delete"});
  return output_of(context, args, Strings{"tag"} + option_from(args, "message", "-m"),
                   operand_from(args, "name") + words_if(!deletes, operand_from(args, "ref")), Streams::Merged);
}

Value version(Context& context, const Args& args) {
  const std::string number(split_words(Git(context, args).run({"--version"}).out).at(2));
  if (!args.flag("versioninfo")) return number;
  List parts;
  for (const std::string_view part : split(number, "."))
    parts.push_back(is_digits(part) ? Value(parse_int(part)) : part);
  return parts;
}

Value worktree_add(Context& context, const Args& args) {
  if (args.flag("branch") && args.flag("detach"))
    Args::reject("detach", "Only one of 'branch' and 'detach' is allowed");
  const std::string folder = args.text("worktree_path");
  const Strings mode = args.flag("detach") ? Strings{"--detach"}
                                           : Strings{args.flag("reset_branch") ? "-B" : "-b",
                                                     args.optional_text("branch").value_or(path::basename(folder))};
  return output_of(context, args, Strings{"worktree", "add"} + mode + words_if(args.flag("force"), {"--force"}),
                   Strings{"--", folder} + operand_from(args, "ref"), Streams::Merged);
}

Value worktree_prune(Context& context, const Args& args) {
  return output_of(context, args,
                   Strings{"worktree", "prune"} + words_if(args.flag("dry_run"), {"--dry-run"}) +
                       words_if(args.flag("verbose"), {"--verbose"}) + option_from(args, "expire", "--expire"),
                   {}, Streams::Merged);
}

Value worktree_rm(Context& context, const Args& args) {
  const std::string folder = path_in(args, "cwd");
  if (!host::exists(folder)) fail_for("cwd", folder + " does not exist");
  if (worktree_of(context, args) != path::resolve(folder)) fail_for("cwd", folder + " is not a git worktree");
  host::remove_all(folder);
  return true;
}

constexpr Param kCwd{"cwd", "The checkout."};
constexpr Param kOptionalCwd{"cwd=None", "The checkout."};
constexpr Param kOpts{"opts=''", "Further options for the subcommand, as text or a list."};
constexpr Param kGitOpts{"git_opts=''", "Options for git itself, which go before the subcommand."};
constexpr Param kQuiet{"ignore_retcode=False", "Do not log a failure."};
constexpr Param kSaltenv{"saltenv='base'", "The environment of a salt:// `identity`."};
constexpr Param kRev{"rev=None", "The revision."};
constexpr Param kRevOrHead{"rev='HEAD'", "The revision."};
constexpr Param kForce{"force=False", "Pass --force."};
constexpr Param kFilename{"filename", "The file or folder, from the top of the checkout."};
constexpr Param kKey{"key", "The setting, such as user.email."};
constexpr Param kRemote{"remote='origin'", "The remote's name."};
constexpr Param kRedact{"redact_auth=True", "Hide the credentials in URLs."};

// How most of the signatures end.
constexpr Param kPlain[] = {kUser, kPassword, kQuiet, kEncoding};
constexpr Param kLocal[] = {kOpts, kGitOpts, kUser, kPassword, kQuiet, kEncoding};
constexpr Param kLocalWithKey[] = {kOpts, kGitOpts, kUser, kPassword, kIdentity, kQuiet, kEncoding};
constexpr Param kNetworked[] = {kOpts, kGitOpts, kUser, kPassword, kIdentity, kQuiet, kSaltenv, kEncoding};
constexpr Param kConfig[] = {kOptionalCwd, kUser, kPassword, kQuiet, kEncoding, kKeywords, kGlobal};
constexpr std::initializer_list<Param> kRegexpParams = {{"key", "A pattern for settings' names."}, kValueRegex};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"git.add", "Stage a file.", {kCwd, kFilename}, add, kLocal, unavailable},
    {"git.archive", "Export a revision as a tar or zip file.",
     {kCwd, {"output", "The file to write."}, kRevOrHead,
      {"prefix=None", "What to put before each name. By default, the checkout's name and a slash."}, kGitOpts, kUser,
      kPassword, kQuiet, kEncoding, kKeywords, {"format=None", "The format, if the name of `output` does not tell."}},
     archive, {}, unavailable},
    {"git.branch", "Create, move or delete a branch.", {kCwd, {"name=None", "The branch."}}, branch, kLocal, unavailable},
    {"git.checkout", "Check out a revision.", {kCwd, kRev, kForce}, checkout, kLocal, unavailable},
    {"git.clone", "Clone a repository.",
     {{"cwd", "Where to put it."}, {"url=None", "The repository."}, {"name=None", "A folder to make inside `cwd`."},
      kOpts, kGitOpts, kUser, kPassword, kIdentity, kHttpsUser, kHttpsPass, kQuiet, kSaltenv, kEncoding},
     clone, {}, unavailable},
    {"git.commit", "Commit what is staged.",
     {kCwd, {"message", "The commit message."}, kOpts, kGitOpts, kUser, kPassword,
      {"filename=None", "Commit this file instead."}, kQuiet, kEncoding},
     commit, {}, unavailable},
    {"git.config_get", "The value of a setting, or None.",
     {kKey, kOptionalCwd, kUser, kPassword, kQuiet, kEncoding, kKeywords, {"all=False", "List all of its values."}},
     config_get, kConfig, unavailable},
    {"git.config_get_regexp", "The settings whose names match, each with a list of values.", kRegexpParams,
     config_get_regexp, kConfig, unavailable},
    {"git.config_get_regex", "The same as git.config_get_regexp.", kRegexpParams, config_get_regexp, kConfig, unavailable},
    {"git.config_set", "Change a setting, and list its values.",
     {kKey, kValue, kMultivar, kOptionalCwd, kUser, kPassword, kQuiet, kEncoding, kKeywords,
      {"add=False", "Keep the values that it has."}},
     config_set, kConfig, unavailable},
    {"git.config_unset", "Remove a setting.",
     {kKey, kValueRegex, kOptionalCwd, kUser, kPassword, kQuiet, kEncoding, kKeywords,
      {"all=False", "Allow several values to go."}},
     config_unset, kConfig, unavailable},
    {"git.current_branch", "The branch that is checked out, or HEAD if none is.", {kCwd}, current_branch, kPlain,
     unavailable},
    {"git.describe", "A revision's name after the nearest tag, or else its short id.", {kCwd, kRevOrHead}, describe,
     kPlain, unavailable},
    {"git.diff", "The differences between revisions, the index and the files.",
     {kCwd, {"item1=None", "The older revision."}, {"item2=None", "The newer one."}, kOpts, kGitOpts, kUser, kPassword,
      {"no_index=False", "Compare the two files in `paths`."}, {"cached=False", "Compare what is staged."},
      {"paths=None", "Only these files."}, kEncoding},
     diff, {}, unavailable},
    {"git.discard_local_changes", "Undo the changes that are not staged.", {kCwd, {"path='.'", "Only below this."}},
     discard_local_changes, kPlain, unavailable},
    {"git.fetch", "Fetch from a remote, and return the refs that changed.",
     {kCwd, {"remote=None", "The remote."}, kForce, {"refspecs=None", "What to fetch, instead of what is configured."}},
     fetch, kNetworked, unavailable},
    {"git.init", "Create a repository.",
     {kCwd, {"bare=False", "Without a working tree."}, kTemplate, kSeparateGitDir, kShared}, init, kLocal, unavailable},
    {"git.is_worktree", "Whether a folder is in a linked worktree.", {kCwd, kUser, kPassword, kEncoding}, is_worktree, {},
     unavailable},
    {"git.list_branches", "The names of the branches.", {kCwd, {"remote=False", "List the remotes' instead."}},
     list_branches, kPlain, unavailable},
    {"git.list_tags", "The names of the tags.", {kCwd}, list_tags, kPlain, unavailable},
    {"git.list_worktrees", "The worktrees by path, each with its commit and branch.",
     {kCwd, {"stale=False", "List those whose folders are gone instead."}, kUser, kPassword, kEncoding, kKeywords,
      {"all=False", "List both kinds."}},
     list_worktrees, {}, unavailable},
    {"git.ls_remote", "A remote's refs, with their ids.",
     {kOptionalCwd, {"remote='origin'", "A remote's name or a URL."}, {"ref=None", "Only refs that match this."}, kOpts,
      kGitOpts, kUser, kPassword, kIdentity, kHttpsUser, kHttpsPass, kQuiet, kEncoding, kSaltenv},
     ls_remote, {}, unavailable},
    {"git.merge", "Merge a revision into the current branch.", {kCwd, kRev}, merge, kLocalWithKey, unavailable},
    {"git.merge_base", "The best common ancestor of some revisions.",
     {kCwd, {"refs=None", "The revisions."}, {"octopus=False", "For a merge of all of them at once."},
      {"is_ancestor=False", "Say whether the first is an ancestor of the second."},
      {"independent=False", "Give one that cannot be reached from the others."},
      {"fork_point=None", "Find where the revision left this branch."}, kOpts, kGitOpts, kUser, kPassword, kQuiet,
      kEncoding, kKeywords, {"all=False", "List every such ancestor."}},
     merge_base, {}, unavailable},
    {"git.merge_tree", "What merging two revisions would do.",
     {kCwd, {"ref1", "A revision."}, {"ref2", "Another."}, {"base=None", "Their common ancestor."}}, merge_tree, kPlain,
     unavailable},
    {"git.pull", "Fetch and merge the upstream branch.", {kCwd}, pull, kNetworked, unavailable},
    {"git.push", "Push to a remote.", {kCwd, {"remote=None", "The remote."}, {"ref=None", "A branch or refspec."}}, push,
     kNetworked, unavailable},
    {"git.rebase", "Rebase the current branch.", {kCwd, {"rev='master'", "Onto this revision."}}, rebase, kLocal,
     unavailable},
    {"git.remote_get", "The fetch and push URLs of a remote.", {kCwd, kRemote, kUser, kPassword, kRedact}, remote_get,
     kPlain, unavailable},
    {"git.remote_refs", "The refs of the repository at a URL, with their ids.",
     {{"url", "The repository."}, {"heads=False", "Only branches."}, {"tags=False", "Only tags."}, kUser, kPassword,
      kIdentity, kHttpsUser, kHttpsPass, kQuiet, kEncoding, kSaltenv, kKeywords,
      {"filter=None", "Only refs that match this."}},
     remote_refs, {}, unavailable},
    {"git.remote_set", "Add a remote, or change its URLs.",
     {kCwd, {"url", "The repository."}, kRemote, kUser, kPassword, kHttpsUser, kHttpsPass,
      {"push_url=None", "Another URL to push to."}, {"push_https_user=None", "A user name for `push_url`."},
      {"push_https_pass=None", "The password for it."}},
     remote_set, kPlain, unavailable},
    {"git.remotes", "Every remote, with its fetch and push URLs.", {kCwd, kUser, kPassword, kRedact}, remotes, kPlain,
     unavailable},
    {"git.reset", "Reset the index, the branch or the files, as `opts` say.", {kCwd}, reset, kLocalWithKey, unavailable},
    {"git.rev_parse", "What `git rev-parse` prints.", {kCwd, kRev}, rev_parse, kLocal, unavailable},
    {"git.revision", "The id of a revision.", {kCwd, kRevOrHead, {"short=False", "Abbreviate it."}}, revision, kPlain,
     unavailable},
    {"git.rm", "Remove a file and stage that.", {kCwd, kFilename}, rm, kLocal, unavailable},
    {"git.stash", "Set changes aside, or bring them back.", {kCwd, {"action='save'", "Such as list or pop."}}, stash,
     kLocal, unavailable},
    {"git.status", "The files that are modified, new, deleted or untracked.", {kCwd}, status, kPlain, unavailable},
    {"git.submodule", "Run a `git submodule` command.", {kCwd, {"command", "Such as update or sync."}}, submodule,
     kNetworked, unavailable},
    {"git.symbolic_ref", "Read or set a symbolic ref.",
     {kCwd, {"ref", "Such as HEAD."}, {"value=None", "The ref to point it at."}}, symbolic_ref, kLocal, unavailable},
    {"git.tag", "Create or delete a tag.",
     {kCwd, {"name", "The tag."}, {"ref='HEAD'", "What to tag."}, {"message=None", "Annotate it with this."}}, tag,
     kLocal, unavailable},
    {"git.version", "The version of git.", {{"versioninfo=False", "Give it as a list of its parts."}}, version, {},
     unavailable},
    {"git.worktree_add", "Check out a new branch in a linked worktree.",
     {kCwd, {"worktree_path", "Where to put it."}, {"ref=None", "The revision to start from."},
      {"reset_branch=None", "Move the branch if it exists."}, {"force=None", "Pass --force."},
      {"detach=False", "Make no branch."}, kOpts, kGitOpts, kUser, kPassword, kQuiet, kEncoding, kKeywords,
      {"branch=None", "The branch's name. By default, the folder's."}},
     worktree_add, {}, unavailable},
    {"git.worktree_prune", "Forget the worktrees whose folders are gone.",
     {kCwd, {"dry_run=False", "Only report them."}, {"verbose=True", "Report them."},
      {"expire=None", "Only those older than this."}},
     worktree_prune, kLocal, unavailable},
    {"git.worktree_rm", "Delete a linked worktree's folder.", {kCwd, kUser, kEncoding}, worktree_rm, {}, unavailable},
};
// clang-format on

}  // namespace
}  // namespace git

void add_git_functions(Registry& registry) { registry.add(git::kFunctions); }

}  // namespace brine
