// pkg.latest and pkg.uptodate
#include <algorithm>

#include "modules/arguments.h"
#include "states/pkg/common.h"
#include "value/order.h"

namespace brine::pkg {
namespace {

constexpr size_t kMostNamed = 10;

// Both hold versions by name.
struct Survey {
  Dict outdated;  // The version to install.
  Dict current;   // Installed and up to date.
};

Dict predicted_changes(Context& context, const Dict& new_versions) {
  foresee_versions(new_versions);
  Dict changes;
  for (const auto& [name, version] : new_versions) {
    changes.set(name, Dict{{"new", version}, {"old", join(versions_installed(context, str(name)), ",")}});
  }
  return changes;
}

Outcome preview_latest(Context& context, const Survey& survey) {
  std::string comment =
      "The following packages would be installed/upgraded: " + join(sorted_names(survey.outdated), ", ");
  if (survey.current.size() > kMostNamed) {
    comment += fmt::format("\n{} packages are already up-to-date", survey.current.size());
  } else if (!survey.current.empty()) {
    Strings described;
    for (const auto& [name, version] : sorted_by_key(survey.current))
      described.push_back(fmt::format("{} ({})", name, version));
    comment += "\nThe following packages are already up-to-date: " + join(described, ", ");
  }
  return would("{}", comment).with_changes(predicted_changes(context, survey.outdated));
}

Outcome install_latest(Context& context, const Args& args, const Survey& survey) {
  Dict keywords = given_keywords(args, kInstallOptions);
  keywords.set("pkgs", survey.outdated.keys());
  Outcome outcome = change_packages(context, "pkg.install", std::move(keywords));
  if (outcome.result == false) {
    outcome.comment = fmt::format("An error was encountered while installing package(s): {}", outcome.comment);
    return outcome;
  }
  Strings upgraded, stuck;
  for (const auto& [name, version] : sorted_by_key(survey.outdated)) {
    const Strings installed = versions_installed(context, str(name));
    (std::count(installed.begin(), installed.end(), str(version)) > 0 ? upgraded : stuck).push_back(str(name));
  }
  Strings sentences;
  if (!stuck.empty()) sentences.push_back("The following packages failed to update: " + join(stuck, ", "));
  if (!upgraded.empty())
    sentences.push_back("The following packages were successfully installed/upgraded: " + join(upgraded, ", "));
  if (survey.current.size() > kMostNamed) {
    sentences.push_back(fmt::format("{} packages were already up-to-date ", survey.current.size()));
  } else if (!survey.current.empty()) {
    sentences.push_back("The following packages were already up-to-date: " + join(sorted_names(survey.current), ", "));
  }
  return {stuck.empty(), join(sentences, " "), outcome.changes};
}

Outcome all_up_to_date(const Strings& names) {
  if (names.size() > kMostNamed) return ok("All {} packages are up-to-date.", names.size());
  if (names.size() == 1) return ok("Package {} is already up-to-date", names[0]);
  return ok("All packages are up-to-date ({}).", join(names, ", "));
}

Outcome upgrade(Context& context, const Args& args, const Dict& upgrades) {
  Dict keywords = given_keywords(args, kInstallOptions);
  keywords.update({{"refresh", false},
                   {"dist_upgrade", args["dist_upgrade"]},
                   {"allow_downgrades", args["allow_downgrades"]},
                   {"download_only", args.flag("download_only") || args.flag("downloadonly")}});
  keywords.update(args.extra());
  if (args.flag("pkgs")) keywords.set("pkgs", upgrades.keys());
  Outcome outcome = change_packages(context, "pkg.upgrade", std::move(keywords));
  if (outcome.result == false) return outcome;
  Strings stuck;
  for (const Dict::Entry& entry : upgrades) {
    if (args.flag("pkgs") && !outcome.changes.as_dict().contains(entry.key)) stuck.push_back(str(entry.key));
  }
  if (stuck.empty()) return ok("Upgrade ran successfully").with_changes(outcome.changes);
  return failed("The following package(s) failed to update: {}", join(stuck, ", ")).with_changes(outcome.changes);
}

}  // namespace

Plan plan_latest(Context& context, const Args& args) {
  if (args.flag("sources")) return failed(R"(The "sources" parameter is not supported.)").blame("sources");
  if (lists_no_packages(args)) return ok("No packages to install provided");
  const Strings names = names_of(wanted_targets(context, args));
  Dict newer;
  try {
    newer = newer_versions(context, names, repository_options(args), wants_refresh(context, args));
  } catch (const Error& error) {
    return failed("An error was encountered while checking the newest available version of package(s): {}",
                  error.message());
  }
  Survey survey;
  Strings problems;
  for (const std::string& name : names) {
    if (newer.get(name).truthy()) {
      survey.outdated.set(name, newer.get(name));
    } else if (const Strings installed = versions_installed(context, name); !installed.empty()) {
      survey.current.set(name, join(installed, ","));
    } else {
      problems.push_back(fmt::format("No information found for '{}'.", name));
    }
  }
  if (!problems.empty()) return failed("{}", join(problems, " ")).blame(args.flag("pkgs") ? "pkgs" : "name");
  if (survey.outdated.empty()) return all_up_to_date(sorted_names(survey.current));
  return {preview_latest(context, survey), [&context, &args, survey] { return install_latest(context, args, survey); }};
}

Plan plan_uptodate(Context& context, const Args& args) {
  if (!args["refresh"].is_bool()) return failed("refresh must be either True or False").blame("refresh");
  // Named packages are upgraded even if that takes new dependencies.
  Dict keywords = repository_options(args);
  keywords.update(args.extra());
  keywords.update({{"refresh", args["refresh"]}, {"dist_upgrade", args.flag("dist_upgrade") || args.flag("pkgs")}});
  const Value offered = context.call("pkg.list_upgrades", {}, std::move(keywords));
  Dict upgrades = args["pkgs"].is_none() ? offered.as_dict() : Dict();
  for (const Value& name : listify(args["pkgs"])) {
    if (const Value* version = offered.as_dict().find(name)) upgrades.set(name, *version);
  }
  if (upgrades.empty()) return ok("System is already up-to-date");
  return {would("System update will be performed").with_changes(predicted_changes(context, upgrades)),
          [&context, &args, upgrades] { return upgrade(context, args, upgrades); }};
}

}  // namespace brine::pkg
