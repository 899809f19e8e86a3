// What the git states share.
#pragma once

#include "modules/git/git.h"

namespace brine::git {

Plan plan_latest(Context& context, const Args& args);

// The steps of a change, as they are foreseen or as they are taken.
struct Journal {
  Strings steps;
  Dict changes;

  template <typename... Values>
  void note(fmt::format_string<Values...> format, Values&&... values) {
    steps.push_back(fmt::vformat(format, fmt::make_format_args(values...)));
  }
  std::string text() const { return join(steps, ". ") + (steps.size() > 1 ? "." : ""); }
  Outcome failure(std::string_view reason) const;
  // Takes some steps. If one fails, the outcome still tells of those before it.
  Outcome record(const std::function<Outcome()>& work) const;
};

// Where a state's repository comes from and goes to.
struct Endpoints {
  Endpoints(Context& state_context, const Args& state_args, std::string_view remote_name, bool may_replace);
  // With the arguments `remote` and `force_clone`.
  Endpoints(Context& state_context, const Args& state_args)
      : Endpoints(state_context, state_args, state_args.text("remote"), state_args.flag("force_clone")) {}

  // Whether the target is the top of a checkout, and not merely inside one.
  bool has_checkout() const;
  std::string arrow() const { return shown_url + " => " + target; }
  // Why there can be no clone in the target.
  std::optional<Outcome> obstacle_to_clone() const;
  Outcome preview_clone() const;
  // Empties the target first if `force_clone` is set.
  void clone(const Strings& options, Journal& journal) const;

  Context& context;
  const Args& args;
  std::string url, shown_url, target, remote;
  bool replaces_folder;
  Git git;
};

// Whether a revision could be a commit's id, or the start of one.
bool looks_like_id(std::string_view revision);

}  // namespace brine::git
