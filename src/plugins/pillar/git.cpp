// git_pillar: pillar files in git remotes.
#include <algorithm>

#include "base/log.h"
#include "func/registry.h"
#include "pillar/pillar.h"
#include "plugins/pillar/parameters.h"
#include "roots/git/trees.h"

namespace brine {
namespace {

// What a remote is to serve, and as which environment.
struct Choice {
  std::string ref, saltenv;
  bool follows_minion;
};

Choice choose(const git::Remote& remote, const std::string& asked) {
  const std::string branch = remote.text("branch"), base = remote.text("base"), named = remote.text("env");
  const bool follows = branch == "__env__";
  if (follows && !remote.text("all_saltenvs").empty()) return {remote.text("all_saltenvs"), asked, false};
  const std::string ref = !follows ? branch : asked == "base" ? base : asked;
  const std::string saltenv = named == "__env__" ? asked : !named.empty() ? named : ref == base ? "base" : ref;
  return {ref, saltenv, follows && ref != base};
}

// Nullopt if the remote has no branch for the minion's environment, which only some remotes may have.
std::optional<git::Mount> mount_of(const git::Remote& remote, const Choice& choice, const git::Pins& pins) {
  const std::shared_ptr<git::Snapshot>& snapshot = pins.of(remote);
  std::optional<std::string> tree = snapshot->tree_of(choice.ref, remote.setting("ref_types"));
  if (!tree) tree = snapshot->tree_of(remote.text("fallback"), remote.setting("ref_types"));
  if (!tree && choice.follows_minion) {
    log::warning("The git remote {} has no branch or tag '{}', and gives no pillar", remote.title(), choice.ref);
    return std::nullopt;
  }
  if (!tree) fail(Fault::Command, "The git remote {} has no branch or tag '{}'", remote.title(), choice.ref);
  if (!snapshot->resolve(*tree, remote.text("root")))
    fail(Fault::Command, "The root '{}' is not in '{}' of the git remote {}", remote.text("root"), choice.ref,
         remote.title());
  return git::Mount{snapshot, *tree, remote.text("root"), remote.text("mountpoint")};
}

Value from_git(Context& context, const Args& args) {
  const Dict& options = context.opts.as_dict();
  const Value only = pillar_environments(options).at("pillarenv");
  const std::string asked = str(only.truthy()                     ? only
                                : options.get("saltenv").truthy() ? options.at("saltenv")
                                                                  : "base");
  git::Remotes remotes = git::read_remotes(options, git::Role::Pillar, args.rest());
  std::erase_if(remotes,
                [&](const git::Remote& remote) { return only.truthy() && choose(remote, asked).saltenv != asked; });
  auto& pins = context.memo.get<git::Pins>();
  pins.take(remotes, git::fetches_for_each_job(options));

  std::vector<std::pair<std::string, git::Mount>> all;
  for (const git::Remote& remote : remotes) {
    const Choice choice = choose(remote, asked);
    if (std::optional<git::Mount> mount = mount_of(remote, choice, pins))
      all.emplace_back(choice.saltenv, std::move(*mount));
  }
  for (const auto& [saltenv, own] : all) {
    if (!own.mountpoint.empty()) continue;  // It is only for the others to include.
    git::Mounts mounts{own};
    for (const auto& [other_saltenv, other] : all) {
      if (options.at("git_pillar_includes").truthy() && other_saltenv == saltenv && &other != &own)
        mounts.push_back(other);
    }
    add_pillar_files(context, std::make_shared<git::Environment>(saltenv, std::move(mounts)), saltenv);
  }
  return context.pillar;
}

constexpr FunctionDef kSources[] = {
    {"git.ext_pillar",
     "The pillar that the top file of each git remote gives.",
     {kMinionId, kPillarSoFar, {"*repos", "Each is `BRANCH URL`, perhaps with settings."}},
     from_git}};

}  // namespace

void add_git_source(Registry& registry) { registry.add(kSources, Plugin::Pillar); }

}  // namespace brine
