#include "modules/git/git.h"

#include "base/log.h"
#include "base/regex.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "host/url.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/setting.h"

namespace brine::git {
namespace {

constexpr std::string_view kSsh =
    "ssh -oStrictHostKeyChecking=accept-new -oPasswordAuthentication=no -oKbdInteractiveAuthentication=no -i ";

const std::string& complaint_in(const ToolOutput& done) { return done.err.empty() ? done.out : done.err; }

void require_success(const Strings& words, const ToolOutput& done) {
  if (done.ok()) return;
  const std::string& complaint = complaint_in(done);
  fail(Fault::Command, "Command 'git {}' failed{}{}", redacted(join(words, " ")), complaint.empty() ? "" : ": ",
       redacted(complaint));
}

std::optional<std::string> repository_of(const Args& args, std::string_view parameter) {
  if (args.flag("global")) return std::nullopt;
  if (!args.flag(parameter))
    Args::reject(parameter, fmt::format("'{}' argument required unless global=True", parameter));
  return path_in(args, parameter);
}

}  // namespace

std::optional<std::string> unavailable(Context&) {
  if (host::which("git")) return std::nullopt;
  return "The git execution module cannot be loaded: git unavailable.";
}

std::string redacted(std::string_view text) {
  return Regex(R"((https?)://\S*@)", Regex::kIgnoreCase).substitute(text, R"(\1://<redacted>@)").text;
}

std::string url_with_credentials(const Args& args, std::string_view parameter, const std::string& prefix) {
  std::string url = operand(parameter, args.text(parameter));
  const std::optional<std::string> user = args.optional_text(prefix + "https_user");
  const std::optional<std::string> password = args.optional_text(prefix + "https_pass");
  if (!user && !password) return url;
  const Url parts = Url::parse(url);
  if (parts.scheme != "https") Args::reject(prefix + "https_user", "Basic Auth only supported for HTTPS");
  return fmt::format("https://{}{}@{}", percent_encode(user.value_or("")),
                     password ? ":" + percent_encode(*password) : "", parts.host_and_port.data());
}

std::string path_in(const Args& args, std::string_view parameter) {
  const std::string given = path::expand_user(args.text(parameter));
  return path::is_absolute(given) ? given
                                  : path::join(path::expand_user("~" + args.optional_text("user").value_or("")), given);
}

std::string reason_of(const Error& error) {
  return Regex("^Command '.+' failed: ").substitute(error.message(), "", 1).text;
}

void reject_unknown_keywords(const Args& args) {
  const Strings unknown = to_strings(user_keywords(args.extra()).keys());
  if (!unknown.empty())
    Args::reject(unknown[0], "The following keyword arguments are not valid: " + join(unknown, ", "));
}

Strings init_command(const Args& args) {
  Strings words = Strings{"init"} + words_if(args.flag("bare"), {"--bare"}) +
                  option_from(args, "template", "--template") +
                  option_from(args, "separate_git_dir", "--separate-git-dir");
  // YAML drops the zero by which git tells a mode such as 0660.
  if (const Value& shared = args["shared"]; !shared.is_none())
    words.push_back(fmt::format("--shared={}{}", shared.is_int() ? "0" : "", ascii_lower(str(shared))));
  return words;
}

Git::Git(Context& context, const Args& args, std::optional<std::string> folder)
    : context_(context), args_(args), folder_(std::move(folder)) {}

ToolOutput Git::execute(const Strings& words, Streams streams, bool may_fail, Dict variables) const {
  variables.set("GIT_TERMINAL_PROMPT", "0");
  may_fail |= setting(args_, "ignore_retcode").truthy();
  // cmd.run_all would log what git says, credentials and all.
  ToolOutput done = run_user_tool(context_, Strings{"git"} + words_in(setting(args_, "git_opts")) + words,
                                  {{"cwd", folder_},
                                   {"runas", setting(args_, "user")},
                                   {"env", variables},
                                   {"redirect_stderr", streams == Streams::Merged},
                                   {"ignore_retcode", may_fail},
                                   {"output_loglevel", "quiet"},
                                   {"output_encoding", setting(args_, "output_encoding")}});
  if (!done.ok() && !may_fail) log::error("git {} failed: {}", words[0], redacted(complaint_in(done)));
  return done;
}

ToolOutput Git::run(const Strings& words, Streams streams) const {
  ToolOutput done = execute(words, streams, false);
  require_success(words, done);
  return done;
}

// Nullopt if there is no such key.
std::optional<ToolOutput> Git::execute_with_key(const std::string& identity, const Strings& words,
                                                Streams streams) const {
  std::string key = path::expand_user(identity);
  std::optional<host::TemporaryFile> private_copy;
  if (identity.starts_with("salt://")) {
    const Value saltenv = setting(args_, "saltenv");
    const auto source = file::fetch(context_, identity, saltenv.truthy() ? str(saltenv) : context_.saltenv());
    if (!source) return std::nullopt;
    const auto owner = setting(args_, "user").truthy() ? host::user_named(str(setting(args_, "user"))) : std::nullopt;
    key = private_copy.emplace().path();
    host::copy_file(*source, key, {.uid = owner ? std::optional(owner->uid) : std::nullopt});
  }
  if (!host::is_file(key)) return std::nullopt;
  return execute(words, streams, false, {{"GIT_SSH_COMMAND", std::string(kSsh) + shell::quote(path::absolute(key))}});
}

ToolOutput Git::connect(const Strings& words, Streams streams) const {
  if (!setting(args_, "identity").truthy()) return run(words, streams);
  Strings complaints, missing;
  for (const std::string& identity : to_strings(setting(args_, "identity"))) {
    const std::optional<ToolOutput> done = execute_with_key(identity, words, streams);
    if (done && done->ok()) return *done;
    if (done) complaints.push_back(redacted(complaint_in(*done)));
    if (!done) missing.push_back(identity);
  }
  if (!missing.empty()) complaints.push_back("The following identity file(s) were not found: " + join(missing, ", "));
  fail_for("identity", "Unable to authenticate using identity file:\n\n" + join(complaints, "\n"));
}

ToolOutput Git::probe(const Strings& words) const { return execute(words, Streams::Apart, true); }

std::optional<std::string> Git::ask(const Strings& words) const {
  ToolOutput done = probe(words);
  return done.ok() ? std::optional(std::move(done.out)) : std::nullopt;
}

std::optional<std::string> Git::commit_of(const std::string& revision) const {
  return ask({"rev-parse", "--quiet", "--verify", revision + "^{commit}"});
}

bool Git::is_ancestor(const std::string& older, const std::string& newer) const {
  return probe({"merge-base", "--is-ancestor", older, newer}).ok();
}

// As it is written: `git remote` would show it after the user's url.*.insteadOf rules.
std::optional<std::string> Git::url_of(const std::string& remote) const {
  return ask({"config", "--get", "remote." + remote + ".url"});
}

void Git::set_url(const std::string& remote, const std::string& url) const {
  run({"remote", url_of(remote) ? "set-url" : "add", "--", remote, url});
}

Dict Git::remote_refs(const Strings& words) const {
  const ToolOutput done = connect(Strings{"ls-remote"} + words);
  Dict refs;
  for (const std::string_view line : split_lines(done.out)) {
    if (const auto [id, ref, found] = partition(line, "\t"); found) refs.set(ref, id);
  }
  return refs;
}

Dict Git::fetch(const Strings& words) const {
  const ToolOutput done = connect(Strings{"fetch"} + words, Streams::Merged);
  const Regex update(R"([\s*+t]*(?:([0-9a-f]+)\.\.\.?([0-9a-f]+)|\[(new tag|new branch|tag update)\])\s+(\S+)\s+->)");
  Dict changes;
  for (const std::string_view line : split_lines(done.out)) {
    const std::optional<Regex::Match> match = update.match(line);
    if (!match) continue;
    const std::string_view kind = match->group(3), ref = match->group(4);
    if (kind.empty()) {
      changes.ensure("updated branches", Dict())
          .as_dict()
          .set(ref, Dict{{"old", match->group(1)}, {"new", match->group(2)}});
    } else {
      const char* heading = kind == "new tag" ? "new tags" : kind == "new branch" ? "new branches" : "updated tags";
      changes.ensure(heading, List()).as_list().emplace_back(ref);
    }
  }
  return changes;
}

Config::Config(Context& context, const Args& args, std::string_view parameter)
    : git_(context, args, repository_of(args, parameter)),
      command_{"config", args.flag("global") ? "--global" : "--local"} {
  reject_unknown_keywords(args);
}

Strings Config::records(const Strings& words) const {
  constexpr int kNotFound = 1;
  const Strings command = command_ + Strings{"--null"} + words;
  const ToolOutput done = git_.probe(command);
  if (done.status == kNotFound) return {};
  require_success(command, done);
  const Views records = split(done.out, {"\0", 1});
  return {records.begin(), records.end() - 1};
}

Strings Config::values_of(const std::string& key) const { return records({"--get-all", "--", key}); }

Dict Config::matching(const std::string& key_pattern, const std::optional<std::string>& value_pattern) const {
  Dict found;
  for (const std::string& record :
       records(Strings{"--get-regexp", "--", key_pattern} + to_strings(Value(value_pattern)))) {
    const Partition entry = partition(record, "\n");
    found.ensure(entry.before, List()).as_list().emplace_back(entry.after);
  }
  return found;
}

void Config::add(const std::string& key, const std::string& value) const {
  git_.run(command_ + Strings{"--add", "--", key, value});
}

void Config::replace(const std::string& key, const Strings& values) const {
  git_.run(command_ + Strings{"--replace-all", "--", key, values.at(0)});
  for (size_t i = 1; i < values.size(); ++i) add(key, values[i]);
}

void Config::unset(const std::string& key, const std::optional<std::string>& value_pattern, bool all) const {
  constexpr int kBadKey = 1, kNotExactlyOne = 5, kBadPattern = 6;
  const Strings command =
      command_ + Strings{all ? "--unset-all" : "--unset", "--", key} + to_strings(Value(value_pattern));
  const ToolOutput done = git_.probe(command);
  if (done.status == kBadKey) fail(Fault::Command, "Section or key is invalid");
  if (done.status == kBadPattern) fail_for("value_regex", "The value_regex is invalid");
  if (done.status != kNotExactlyOne) return require_success(command, done);
  if (values_of(key).empty()) fail(Fault::Command, "Key '{}' does not exist", key);
  if (!contains(done.err, "multiple values")) fail_for("value_regex", fmt::format("No value of '{}' matches", key));
  fail(Fault::Command, "Multiple values exist for key '{}'{}", key,
       value_pattern ? " and value_regex matches multiple values" : "");
}

Strings Config::wanted_values(const Args& args) {
  const Value& several = args["multivar"];
  if (!args["value"].is_none()) {
    if (!several.is_none()) Args::reject("multivar", "Only one of 'value' and 'multivar' is permitted");
    return {args.text("value")};
  }
  Strings values = to_strings(several.is_str() ? Value::list_of(split(several.as_str(), ",")) : several);
  if (values.empty()) Args::reject("value", "One of 'value' and 'multivar' is required");
  return values;
}

}  // namespace brine::git
