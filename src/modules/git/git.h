// Running git, for the git functions and states.
#pragma once

#include "func/registry.h"
#include "modules/user_tool.h"
#include "modules/words.h"

namespace brine::git {

std::optional<std::string> unavailable(Context& context);

// Any text, without the credentials of the web addresses in it.
std::string redacted(std::string_view text);
// The URL in a parameter, with those of `{prefix}https_user` and `{prefix}https_pass` in it.
std::string url_with_credentials(const Args& args, std::string_view parameter, const std::string& prefix = "");
// A relative path starts at the home of `user`.
std::string path_in(const Args& args, std::string_view parameter);
// What git said, from the error of a failed command.
std::string reason_of(const Error& error);
void reject_unknown_keywords(const Args& args);

enum class Streams { Apart, Merged };

// git in one folder. Of `user`, `identity`, `saltenv`, `git_opts`, `ignore_retcode` and `output_encoding`, it heeds
// those that the arguments have.
class Git {
 public:
  // Without a folder, it runs in the user's home.
  Git(Context& context, const Args& args, std::optional<std::string> folder = {});

  // Fails with Fault::Command unless git succeeds.
  ToolOutput run(const Strings& words, Streams streams = Streams::Apart) const;
  // The same for a command that may reach a remote, where each identity is tried in turn.
  ToolOutput connect(const Strings& words, Streams streams = Streams::Apart) const;
  // For a question whose answer may be no, which is then neither logged nor an error.
  ToolOutput probe(const Strings& words) const;
  std::optional<std::string> ask(const Strings& words) const;

  std::optional<std::string> commit_of(const std::string& revision) const;
  bool is_ancestor(const std::string& older, const std::string& newer) const;
  std::optional<std::string> url_of(const std::string& remote) const;
  void set_url(const std::string& remote, const std::string& url) const;
  // Object ids by ref, from the arguments of ls-remote.
  Dict remote_refs(const Strings& words) const;
  // The refs that changed, under "new branches", "updated tags" and so on.
  Dict fetch(const Strings& words) const;
  void update_submodules() const { connect({"submodule", "update", "--init", "--recursive"}); }

 private:
  ToolOutput execute(const Strings& words, Streams streams, bool may_fail, Dict variables = {}) const;
  std::optional<ToolOutput> execute_with_key(const std::string& identity, const Strings& words, Streams streams) const;

  Context& context_;
  const Args& args_;
  std::optional<std::string> folder_;
};

// One config file: the user's if the `global` argument is set, else that of the repository in `parameter`.
class Config {
 public:
  Config(Context& context, const Args& args, std::string_view parameter);

  // Empty if it is not set.
  Strings values_of(const std::string& key) const;
  // Lists of values by key.
  Dict matching(const std::string& key_pattern, const std::optional<std::string>& value_pattern) const;
  void add(const std::string& key, const std::string& value) const;
  void replace(const std::string& key, const Strings& values) const;
  void unset(const std::string& key, const std::optional<std::string>& value_pattern, bool all) const;

  // From the arguments `value` and `multivar`.
  static Strings wanted_values(const Args& args);

 private:
  Strings records(const Strings& words) const;

  Git git_;
  Strings command_;
};

inline constexpr Param kUser{"user=None", "Run git as this user."};
inline constexpr Param kPassword{"password=None", "Windows only.", Support::NoEffect};
inline constexpr Param kEncoding{"output_encoding=None", "The encoding of git's output, if not UTF-8."};
inline constexpr Param kIdentity{"identity=None", "A private SSH key, as a path or salt:// URL, or a list to try."};
inline constexpr Param kHttpsUser{"https_user=None", "A user name to put into an https:// URL."};
inline constexpr Param kHttpsPass{"https_pass=None", "The password for `https_user`."};
inline constexpr Param kKeywords{"**kwargs", "Only those that follow."};
inline constexpr Param kGlobal{"global=False", "Use the user's own config, not a repository's."};
inline constexpr Param kValue{"value=None", "The one value."};
inline constexpr Param kMultivar{"multivar=None", "Several values, as a list or with commas between them."};
inline constexpr Param kValueRegex{"value_regex=None", "Only values that match this."};
inline constexpr Param kTemplate{"template=None", "A folder of files to start the repository with."};
inline constexpr Param kSeparateGitDir{"separate_git_dir=None", "Keep the repository's own files in this folder."};
inline constexpr Param kShared{"shared=None", "Who may write to it, as for `git init --shared`."};

// The words of git init, from the arguments `bare`, `template`, `separate_git_dir` and `shared`.
Strings init_command(const Args& args);

}  // namespace brine::git
