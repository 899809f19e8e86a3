#include "states/git/common.h"

#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"

namespace brine::git {
namespace {

std::string target_of(const Args& args) {
  if (!args.flag("target")) Args::reject("target", "'target' argument is required");
  std::string target = args.text("target");
  if (!path::is_absolute(target)) Args::reject("target", fmt::format("target '{}' is not an absolute path", target));
  if (host::is_file(target))
    Args::reject("target", fmt::format("Target '{}' exists and is a regular file, cannot proceed", target));
  return target;
}

}  // namespace

Outcome Journal::failure(std::string_view reason) const {
  return failed("{}{}", reason, steps.empty() ? "" : "\n\nChanges already made: " + text()).with_changes(changes);
}

Outcome Journal::record(const std::function<Outcome()>& work) const {
  try {
    return work();
  } catch (const Error& error) {
    return failure(reason_of(error)).blame(error.argument());
  }
}

Endpoints::Endpoints(Context& state_context, const Args& state_args, std::string_view remote_name, bool may_replace)
    : context(state_context),
      args(state_args),
      url(url_with_credentials(args, "name")),
      shown_url(redacted(args.text("name"))),
      target(target_of(args)),
      remote(operand("remote", remote_name)),
      replaces_folder(may_replace && host::is_directory(target)),
      git(context, args, target) {
  if (remote.empty()) Args::reject("remote", "'remote' argument is required");
}

bool Endpoints::has_checkout() const { return host::exists(path::join(target, ".git")); }

std::optional<Outcome> Endpoints::obstacle_to_clone() const {
  if (replaces_folder || !host::is_directory(target) || host::list_directory(target).empty()) return std::nullopt;
  return failed(
      "Target '{}' exists, is non-empty and is not a git repository. Set the 'force_clone' option to True to remove "
      "this directory's contents and proceed with cloning the remote repository",
      target);
}

Outcome Endpoints::preview_clone() const {
  if (!replaces_folder) return would("Repository {} would be cloned to {}", shown_url, target);
  return would(
             "Target directory {0} exists. Since force_clone=True, the contents of {0} would be deleted, and {1} would "
             "be cloned into this directory.",
             target, shown_url)
      .with_change("forced clone", true);
}

void Endpoints::clone(const Strings& options, Journal& journal) const {
  const Git outside(context, args);
  try {
    if (replaces_folder) {
      outside.remote_refs({url, "HEAD"});  // Nothing is deleted for a repository that cannot be reached.
      for (const std::string& name : host::list_directory(target)) host::remove_all(path::join(target, name));
      journal.changes.set("forced clone", true);
    }
    outside.connect(Strings{"clone"} + words_if(remote != "origin", {"--origin", remote}) + options +
                    Strings{"--", url, target});
  } catch (Error& error) {
    error.reword("Clone failed: " + reason_of(error));
    throw;
  }
}

bool looks_like_id(std::string_view revision) {
  constexpr size_t kLongestId = 64;
  return revision.size() <= kLongestId && trim(revision, "0123456789abcdefABCDEF").empty();
}

}  // namespace brine::git
