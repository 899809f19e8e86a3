// The pkgrepo states, for apt.
#include <algorithm>

#include "modules/arguments.h"
#include "modules/pkg/apt.h"
#include "modules/pkg/apt_repos.h"

namespace brine {
namespace {

using apt::Source;
using apt::SourceLists;

constexpr std::string_view kDryRunCaveat =
    "This may cause pkg states to behave differently than stated if this action is repeated without test=True, due to "
    "the differences in the configured repositories.";

Dict changes_between(const Source& old, const Source& wanted) {
  const Dict before = old.describe();
  Dict changes;
  for (const auto& [key, value] : wanted.describe()) {
    if (key != "file" && key != "enabled" && value != before.get(key))
      changes.set(key, Dict{{"new", value}, {"old", before.get(key)}});
  }
  return changes;
}

bool has_other_entries(const SourceLists& lists, const std::string& file, const Source* own) {
  return std::ranges::any_of(
      lists.all(), [&](const Source* source) { return source != own && source->file == file && !source->disabled; });
}

Outcome configure(Context& context, const Args& args, const Dict& changes) {
  Dict keywords = given_keywords(args, apt::kRepoOptions);
  keywords.set("saltenv", context.saltenv());
  try {
    context.call("pkg.mod_repo", {args["name"]}, keywords);
  } catch (const Error& error) {
    return failed("Failed to configure repo '{}': {}", args["name"], error.message()).blame(error.argument());
  }
  return ok("Configured package repo '{}'", args["name"]).with_changes(changes);
}

Plan plan_managed(Context& context, const Args& args) {
  if (!args.flag("allow_insecure_key") && trim(args.optional_text("key_url").value_or("")).starts_with("http:"))
    return failed("Cannot have 'key_url' using http with 'allow_insecure_key' set to False").blame("key_url");
  Source wanted = apt::wanted_source(args, "name");
  const SourceLists lists(wanted.file);
  const Source* old = apt::current_source(lists, apt::named_source(args, "name"), wanted);
  Dict changes{{"repo", args["name"]}};
  if (old) {
    wanted.inherit_from(*old);
    const bool has_comment = wanted.comment.empty() || trim(old->comment) == trim(wanted.comment);
    const bool needs_cleaning = args.flag("clean_file") && has_other_entries(lists, wanted.file, old);
    if (old->is_equivalent(wanted) && has_comment && !needs_cleaning)
      return ok("Package repo '{}' already configured", args["name"]);
    changes = changes_between(*old, wanted);
  }
  return {would("Package repo '{}' would be configured. {}", args["name"], kDryRunCaveat).with_changes(changes),
          [&context, &args, changes] { return configure(context, args, changes); }};
}

Plan plan_absent(Context& context, const Args& args) {
  const Source unwanted = apt::named_source(args, "name");
  const SourceLists lists;
  const auto matches = [&](const Source* source) {
    return source->overlaps(unwanted) && source->has_architectures_of(unwanted);
  };
  if (std::ranges::none_of(lists.all(), matches)) return ok("Package repo {} is absent", args["name"]);
  return {would("Package repo '{}' will be removed. {}", args["name"], kDryRunCaveat), [&]() -> Outcome {
            context.call("pkg.del_repo", {args["name"]});
            return ok("Removed repo {}", args["name"]).with_change("repo", args["name"]);
          }};
}

constexpr Param kName{"name", "The entry, as a line of sources.list."};
constexpr Param kPpa{"ppa=None", "A Launchpad archive, as owner/name.", Support::Refused};
constexpr Param kCopr{"copr=None", "Not for apt.", Support::NoEffect};

constexpr StateDef kStates[] = {
    {"pkgrepo.managed",
     "Add a package repository, or bring one into line.",
     {kName, kPpa, kCopr, {"allow_insecure_key=True", "Allow a `key_url` that starts with http:."}},
     plan_managed,
     nullptr,
     apt::kRepoOptions,
     apt::unavailable},
    {"pkgrepo.absent",
     "Remove a package repository, or some of its components.",
     {kName,
      kPpa,
      kCopr,
      {"keyid=None", "A key to remove as well.", Support::Refused},
      {"keyid_ppa=False", "Remove the PPA's key as well.", Support::Refused}},
     plan_absent,
     nullptr,
     {},
     apt::unavailable},
};

}  // namespace

void add_pkgrepo_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
