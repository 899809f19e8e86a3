// The fileserver and git_pillar runners.
#include "host/files.h"

#include <algorithm>

#include "base/log.h"
#include "modules/arguments.h"
#include "roots/file_roots.h"
#include "roots/git/fetch.h"
#include "runners/runners.h"
#include "value/order.h"

namespace brine {
namespace {

// Those of the configured ones that `backend` names or, with a minus in front, does not.
Strings chosen_backends(const Context& context, const Args& args) {
  const Strings asked = comma_list(args["backend"]);
  const auto is_exclusion = [](const std::string& word) { return word.starts_with('-'); };
  Strings backends = to_strings(context.option("fileserver_backend"));
  std::erase_if(backends, [&](const std::string& name) {
    const bool is_named = std::ranges::any_of(asked, [&](const std::string& word) {
      return trim_left(word, "-") == name || (git::is_backend(name) && git::is_backend(trim_left(word, "-")));
    });
    return is_named == std::ranges::all_of(asked, is_exclusion);
  });
  if (backends.empty())
    Args::reject("backend", fmt::format("{} leaves no backend of 'fileserver_backend'", repr(args["backend"])));
  return backends;
}

FileRoots roots_of(Context& context, const Strings& backends) {
  return {context.opts.as_dict(), backends, context.memo.get<git::Pins>()};
}

// With `names`, only those that have one of them as their name, or as part of their URL.
git::Remotes chosen_remotes(const Context& context, const Args& args, const Value& names = {}) {
  if (std::ranges::none_of(chosen_backends(context, args), git::is_backend)) return {};
  git::Remotes remotes = git::configured_remotes(context.opts.as_dict(), git::Role::Files);
  if (!names.truthy()) return remotes;
  std::erase_if(remotes, [&](const git::Remote& remote) {
    return std::ranges::none_of(comma_list(names), [&](const std::string& name) {
      return remote.text("name") == name || contains(remote.url(), name);
    });
  });
  if (remotes.empty()) fail(Fault::Invocation, "No gitfs remote matches {}", repr(names));
  return remotes;
}

// The job asked for it, so from now on it reads the new commits.
std::vector<git::Fetched> fetch_now(Context& context, const git::Remotes& remotes) {
  std::vector<git::Fetched> results = git::fetch(remotes);
  context.memo.get<git::Pins>().release();
  if (std::ranges::any_of(results, [](const git::Fetched& result) { return !result.fault.empty(); }))
    context.retcode() = 1;
  return results;
}

Value update_files(Context& context, const git::Remotes& remotes) {
  const std::vector<git::Fetched> results = fetch_now(context, remotes);
  if (!remotes.empty() && context.option("fileserver_events").truthy()) {
    try {
      client_for(context).ask("event", {{"tag", git::kUpdateTag}, {"data", git::update_event(results)}});
    } catch (const Error& error) {
      log::warning("The event of the update is lost: {}", error.message());
    }
  }
  return std::ranges::all_of(results, [](const git::Fetched& result) { return result.fault.empty(); });
}

Value update(Context& context, const Args& args) {
  return update_files(context, chosen_remotes(context, args, args["remotes"]));
}

Value clear_cache(Context& context, const Args& args) {
  const git::Remotes remotes = chosen_remotes(context, args);
  for (const git::Remote& remote : remotes) host::remove_all(remote.folder());
  return update_files(context, remotes);
}

template <bool kLocks>
Value set_locks(Context& context, const Args& args) {
  List reports;
  for (const git::Remote& remote : chosen_remotes(context, args, args["remote"])) {
    if (git::current_state(remote).empty() || host::exists(git::freeze_path(remote)) == kLocks) continue;
    kLocks ? host::write_file(git::freeze_path(remote), "") : host::remove_all(git::freeze_path(remote));
    reports.emplace_back(
        fmt::format("{} update lock for gitfs remote '{}'", kLocks ? "Set" : "Removed", remote.title()));
  }
  if (reports.empty()) return kLocks ? "No locks were set" : "No locks were removed";
  return Dict{{kLocks ? "locked" : "cleared", reports}};
}

Value environments(Context& context, const Args& args) {
  const Strings backends = chosen_backends(context, args);
  if (!args.flag("sources")) return Value::list_of(roots_of(context, backends).environments());
  Dict by_backend;
  for (const std::string& name : backends)
    by_backend.set(name, Value::list_of(roots_of(context, {name}).environments()));
  return by_backend;
}

FileServer::Listing listing_of(Context& context, const Args& args) {
  return roots_of(context, chosen_backends(context, args)).list(args.text("saltenv"), "");
}

template <auto kPart>
Value listed(Context& context, const Args& args) {
  return Value::list_of(listing_of(context, args).*kPart);
}

Value links(Context& context, const Args& args) {
  Dict targets;
  for (const auto& [name, target] : listing_of(context, args).symlinks) targets.set(name, target);
  return targets;
}

Value update_pillar(Context& context, const Args& args) {
  git::Remotes remotes = git::configured_remotes(context.opts.as_dict(), git::Role::Pillar);
  if (remotes.empty()) fail(Fault::Command, "No git_pillar remotes are configured");
  std::erase_if(remotes, [&](const git::Remote& remote) {
    return (args.flag("branch") && args.text("branch") != remote.text("branch")) ||
           (args.flag("repo") && args.text("repo") != remote.url() && args.text("repo") != remote.text("name"));
  });
  if (remotes.empty()) fail(Fault::Command, "Specified git branch/repo not found in ext_pillar config");
  const std::vector<git::Fetched> results = fetch_now(context, remotes);
  Dict report;
  for (size_t i = 0; i < remotes.size(); ++i)
    report.set(remotes[i].title(), !results[i].fault.empty() ? Value(false)
                                   : results[i].has_changed  ? Value(true)
                                                             : Value());
  return report;
}

constexpr Param kSaltenv = {"saltenv='base'", "The environment."};
constexpr Param kBackend = {"backend=None", "Only these backends or, with a minus before each, all but these."};
constexpr Param kRemote = {"remote=None", "Only the remotes with this name, or this in their URL."};

constexpr FunctionDef kRunners[] = {
    {"fileserver.envs",
     "The environments.",
     {kBackend, {"sources=False", "Give those of each backend."}},
     environments},
    {"fileserver.file_list", "An environment's files.", {kSaltenv, kBackend}, listed<&FileServer::Listing::files>},
    {"fileserver.dir_list",
     "An environment's folders.",
     {kSaltenv, kBackend},
     listed<&FileServer::Listing::directories>},
    {"fileserver.empty_dir_list",
     "An environment's empty folders.",
     {kSaltenv, kBackend},
     listed<&FileServer::Listing::empty_directories>},
    {"fileserver.symlink_list", "An environment's links, and where they lead.", {kSaltenv, kBackend}, links},
    {"fileserver.update",
     "Fetch the gitfs remotes now. Gives False if one fails.",
     {kBackend, {"remotes=None", "Only the remotes with one of these names, or one of these in their URL."}},
     update},
    {"fileserver.clear_cache", "Delete the cache of each gitfs remote, and fetch it afresh.", {kBackend}, clear_cache},
    {"fileserver.clear_file_list_cache",
     "Nothing to do: no list of files is ever stale.",
     {{"saltenv=None", "The environment.", Support::NoEffect}, {"backend=None", "The backend.", Support::NoEffect}},
     [](Context&, const Args&) { return Value(true); }},
    {"fileserver.lock",
     "Keep the commits that are in service, by fetching no more.",
     {kBackend, kRemote},
     set_locks<true>},
    {"fileserver.clear_lock", "Undo fileserver.lock.", {kBackend, kRemote}, set_locks<false>},
    {"git_pillar.update",
     "Fetch the git_pillar remotes now. Gives True for each that has changed, None if it has not, and False if it "
     "failed.",
     {{"branch=None", "Only those with this branch."}, {"repo=None", "Only those with this URL or name."}},
     update_pillar},
};

}  // namespace

void add_file_runners(Registry& registry) { registry.add(kRunners, Plugin::Runner); }

}  // namespace brine
