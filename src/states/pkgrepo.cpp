// The pkgrepo states.
#include <algorithm>

#include "base/log.h"
#include "host/forecast.h"
#include "modules/answers.h"
#include "modules/arguments.h"
#include "modules/pkg/apt.h"
#include "modules/pkg/apt_repos.h"
#include "modules/pkg/rpm_repos.h"

namespace brine {
namespace {

using apt::Source;
using apt::SourceLists;

constexpr std::string_view kDryRunCaveat =
    "This may cause pkg states to behave differently than stated if this action is repeated without test=True, due to "
    "the differences in the configured repositories.";

bool is_apt(const Context& context) { return pkg::manager(context).has(pkg::kApt); }

// What the pkg functions know it by.
std::string repository_of(const Context& context, const Args& args) {
  const std::string service = is_apt(context) ? "ppa" : "copr";
  if (!args.flag(service)) return args.text("name");
  return args.text(service).starts_with(service + ":") ? args.text(service) : service + ":" + args.text(service);
}

Dict changes_between(const Source& old, const Source& wanted) {
  const Dict before = old.describe();
  Dict changes;
  for (const auto& [key, value] : wanted.describe()) {
    if (key != "file" && key != "enabled" && value != before.get(key))
      changes.set(key, Dict{{"new", value}, {"old", before.get(key)}});
  }
  return changes;
}

// Every list, and `file` too. They are read once for all the states that find nothing to change.
const SourceLists& current_lists(const Context& context, const std::string& file = {}) {
  auto& known = until_a_change<std::map<std::string, SourceLists>>(context, host::foreseen_edits());
  const std::string extra_file = SourceLists::is_read_by_apt(file) ? "" : file;
  return known.try_emplace(extra_file, extra_file).first->second;
}

// Nullopt if apt has it as it is wanted.
std::optional<Dict> apt_changes(const Context& context, const Args& args, const std::string& repository) {
  std::vector<Source> wanted = apt::wanted_sources(context, args, repository);
  const std::string file = wanted[0].file;
  const SourceLists& lists = current_lists(context, file);
  std::optional<Source> named = apt::named_source(context, args, repository);
  std::vector<const Source*> own;
  for (Source& source : wanted) {
    const Source* old = apt::prepare_replacement(lists, args, std::exchange(named, std::nullopt), source);
    if (!old) return Dict{{"repo", repository}};
    const bool has_comment = source.comment.empty() || trim(old->comment) == trim(source.comment);
    if (!old->is_equivalent(source) || !has_comment) return changes_between(*old, source);
    own.push_back(old);
  }
  const auto is_stray = [&](const Source* source) {
    return source->file == file && !source->disabled && std::ranges::count(own, source) == 0;
  };
  if (args.flag("clean_file") && std::ranges::any_of(lists.all(), is_stray)) return changes_between(*own[0], wanted[0]);
  return std::nullopt;
}

std::optional<Dict> rpm_changes(Context& context, const std::string& repository, const Dict& keywords) {
  const Value current = context.call("pkg.get_repo", {repository}, {{"basedir", keywords.get("basedir")}});
  if (!current.truthy()) return Dict{{"repo", repository}};
  Dict changes = rpm::differences(context, current.as_dict(), keywords);
  return changes.empty() ? std::nullopt : std::optional(std::move(changes));
}

Plan plan_managed(Context& context, const Args& args) {
  if (!args.flag("allow_insecure_key") && trim(args.optional_text("key_url").value_or("")).starts_with("http:"))
    return failed("Cannot have 'key_url' using http with 'allow_insecure_key' set to False").blame("key_url");
  if (args.extra().contains("repo"))
    return failed(
               "'repo' is not a supported argument for this state. The 'name' argument is probably what was intended.")
        .blame("repo");
  if (!args["enabled"].is_none() && !args["disabled"].is_none())
    return failed("Only one of enabled/disabled is allowed").blame("disabled");
  const std::string repository = repository_of(context, args);
  Dict keywords = given_keywords(args, apt::kRepoOptions);
  keywords.set("saltenv", context.saltenv());
  if (is_apt(context)) {
    for (const Value& key : args.extra().keys())
      log::warning("'{}' is not an argument of pkgrepo.managed on apt, and has no effect on '{}'", key, args["name"]);
  } else {
    keywords.set("name", keywords.take("humanname").value_or(args["name"]));
    keywords.update(args.extra());
    if (args["enabled"].is_none() && args["disabled"].is_none()) keywords.set("enabled", true);
  }
  const auto changes =
      is_apt(context) ? apt_changes(context, args, repository) : rpm_changes(context, repository, keywords);
  if (!changes) return ok("Package repo '{}' already configured", args["name"]);
  const Dict foreseen = changes->contains("repo") ? Dict{{"repo", args["name"]}} : *changes;
  return {would("Package repo '{}' would be configured. {}", args["name"], kDryRunCaveat).with_changes(foreseen),
          [=, &context, &args]() -> Outcome {
            try {
              context.call("pkg.mod_repo", {repository}, keywords);
            } catch (const Error& error) {
              return failed("Failed to configure repo '{}': {}", args["name"], error.message()).blame(error.argument());
            }
            return ok("Configured package repo '{}'", args["name"]).with_changes(*changes);
          }};
}

bool is_present(Context& context, const Args& args, const std::string& repository) {
  if (!is_apt(context)) return context.call("pkg.get_repo", {repository}, {{"basedir", args["basedir"]}}).truthy();
  if (!repository.starts_with("ppa:") && !Source::parse(repository)) {
    log::warning("'{}' is not a line of sources.list, so no repository can match it", repository);
    return false;
  }
  const Source unwanted = apt::named_source(context, args, repository);
  const SourceLists& lists = current_lists(context);
  return std::ranges::any_of(lists.all(), [&](const Source* source) {
    return source->overlaps(unwanted) && source->has_architectures_of(unwanted);
  });
}

Outcome remove(Context& context, const Args& args, const std::string& repository, bool removes_key) {
  context.call("pkg.del_repo", {repository}, {{"basedir", args["basedir"]}});
  const Dict changes{{"repo", repository}};
  if (!removes_key) return ok("Removed repo {}", repository).with_changes(changes);
  Dict keywords = args.keywords();
  keywords.set("name", repository);
  try {
    const Value key = context.call("pkg.del_repo_key", {}, std::move(keywords));
    return ok("Removed repo {}, and keyid {}", repository, key).with_changes(changes).with_change("keyid", key);
  } catch (const Error& error) {
    return failed("Removed repo {}, but failed to remove key: {}", repository, error.message()).with_changes(changes);
  }
}

Plan plan_absent(Context& context, const Args& args) {
  const std::string repository = repository_of(context, args);
  const bool removes_key = args.flag("keyid") || args.flag("keyid_ppa");
  if (removes_key && !context.has_function("pkg.del_repo_key"))
    return failed("Repo key management is not implemented for this platform").blame("keyid");
  if (!is_present(context, args, repository)) return ok("Package repo {} is absent", repository);
  return {would("Package repo '{}' will be removed. {}", repository, kDryRunCaveat),
          [=, &context, &args] { return remove(context, args, repository, removes_key); }};
}

constexpr Param kName{"name",
                      "For apt, the entry, as a line of sources.list. For dnf and zypper, the repository's id."};
constexpr Param kPpa{"ppa=None", "For apt on Ubuntu: a Launchpad archive, as owner/name."};
constexpr Param kCopr{"copr=None", "For dnf: a project at Copr, as owner/name. Not tried on the real thing."};

// clang-format off
constexpr StateDef kStates[] = {
    {"pkgrepo.managed", "Add a package repository, or bring one into line.",
     {kName, kPpa, kCopr, apt::kAptKey, {"**kwargs", "For dnf and zypper: any setting, such as baseurl. None removes it."},
      {"allow_insecure_key=True", "Allow a `key_url` that starts with http:."}},
     plan_managed, nullptr, apt::kRepoOptions, pkg::needs<pkg::kApt | pkg::kRpm>},
    {"pkgrepo.absent", "Remove a package repository, or some of its components.",
     {kName, kPpa, kCopr, {"keyid=None", "For apt: a key to remove as well."},
      {"keyid_ppa=False", "Remove the PPA's key as well."}, apt::kAptKey, apt::kKeyDir, apt::kBaseDir,
      {"ppa_auth=None", "A PPA is found without it.", Support::NoEffect}},
     plan_absent, nullptr, {}, pkg::needs<pkg::kApt | pkg::kRpm>},
};
// clang-format on

}  // namespace

void add_pkgrepo_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
