// The remotes that the config names, for gitfs and for git_pillar.
#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine::git {

enum class Role { Files, Pillar };

class Remote {
 public:
  // `entry` is a URL, or maps one to its settings. Fails with Fault::Config, by name, on what is not understood.
  Remote(const Dict& options, Role role, const Value& entry);

  // Its own setting, or else the option with that name after `gitfs_` or `git_pillar_`.
  Value setting(std::string_view name) const { return settings_.get(name); }
  // Empty if it is not set.
  std::string text(std::string_view name) const;
  // For gitfs: the `ref`, `root` or `mountpoint` of an environment. A `ref` is empty if it has none.
  std::string text_for(const std::string& saltenv, std::string_view name) const;
  // For gitfs: the environments that these branches and tags make.
  Strings environments(const Strings& refs) const;
  bool exposes(const std::string& saltenv) const;

  // Seconds from one fetch to the next.
  double interval() const { return parse_float(text("update_interval")).value_or(0); }
  bool is_ssh() const;
  // As in the config, but without a URL's credentials.
  const std::string& title() const { return title_; }
  const std::string& url() const { return url_; }
  // Its cache, which it shares with any remote that fetches the same.
  const std::string& folder() const { return folder_; }

 private:
  void check_credentials() const;

  std::string url_, title_, folder_;
  Dict settings_;
  Dict environments_;  // The settings of each that has any.
};

using Remotes = std::vector<Remote>;

// Whether a name in `fileserver_backend` is that of gitfs.
inline bool is_backend(std::string_view name) { return name == "git" || name == "gitfs"; }

// Whether it could be the ID of an object, or the start of one.
inline bool is_hash(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

Remotes read_remotes(const Dict& options, Role role, const Value& entries);
// All that are in use.
Remotes configured_remotes(const Dict& options, Role role);

}  // namespace brine::git
