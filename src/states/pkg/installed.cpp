// pkg.installed
#include <algorithm>

#include "base/log.h"
#include "modules/arguments.h"
#include "modules/words.h"
#include "output/output.h"
#include "states/pkg/common.h"
#include "value/order.h"

namespace brine::pkg {
namespace {

// For a package that the lists do not have yet. It is older than any that a later state could ask for.
constexpr const char* kUnknownVersion = "0~";

// The wanted packages, sorted by what they need.
struct Work {
  Targets install, reinstall, satisfied;
  Dict altered;     // What pkg.verify says of each package that is to be reinstalled for that reason.
  Strings unpurge;  // Installed, but selected to be purged.
  Strings rehold;   // Held or not, against `hold`.
  bool refresh = false;
  bool compared_versions = false;

  bool changes_packages() const { return !install.empty() || !reinstall.empty() || !unpurge.empty(); }
};

bool is_met(Context& context, const Args& args, const Target& target, const Strings& installed) {
  VersionRules rules = VersionRules::from(args["ignore_epoch"]);
  rules.allow_updates = args.flag("allow_updates") && target.source.empty();
  return std::any_of(installed.begin(), installed.end(),
                     [&](const std::string& version) { return meets(context, version, target.version, rules); });
}

// Where there are no holds, `hold: False` is met as it stands.
bool heeds_hold(Context& context, const Args& args) {
  return args.flag("hold") || (args.given("hold") && context.has_function("pkg.unhold"));
}

bool verifies(const Args& args) { return args["pkg_verify"].is_true() || args["pkg_verify"].is_list(); }

Value altered_files(Context& context, const Args& args, const std::string& name) {
  if (!verifies(args)) return {};
  return context.call("pkg.verify", {name},
                      args["pkg_verify"].is_list() ? repack_dictlist(args["pkg_verify"], "pkg_verify") : Dict());
}

std::string listed(const Value& files) {
  return std::string(trim_right(output::format("nested", {files, Dict{{"color", false}}})));
}

// Replaces the version "latest" with a number.
void resolve_latest(Context& context, const Args& args, Targets& targets, bool& refresh) {
  Strings names;
  for (const Target& target : targets) {
    if (target.version == "latest") names.push_back(target.name);
  }
  if (names.empty()) return;
  const Dict newer = newer_versions(context, names, repository_options(args), std::exchange(refresh, false));
  for (Target& target : targets) {
    if (target.version != "latest") continue;
    target.version = str(newer.get(target.name, ""));
    const Strings installed = versions_installed(context, target.name);
    if (target.version.empty() && !installed.empty()) target.version = installed.back();
  }
}

Work find_work(Context& context, const Args& args, Targets targets) {
  Work work{.refresh = wants_refresh(context, args)};
  resolve_latest(context, args, targets, work.refresh);
  const Value to_be_purged = context.call("pkg.list_pkgs", {}, {{"purge_desired", true}});
  const Dict held = args.given("hold") ? held_packages(context) : Dict();
  for (Target& target : targets) {
    if (to_be_purged.as_dict().contains(target.name)) work.unpurge.push_back(target.name);
    if (args.given("hold") && args.flag("hold") != held.contains(target.name)) work.rehold.push_back(target.name);
    const Strings installed = versions_installed(context, target.name);
    if (installed.empty() || args.flag("reinstall")) {
      (installed.empty() ? work.install : work.reinstall).push_back(target);
      continue;
    }
    work.compared_versions |= !target.version.empty();
    if (!target.source.empty()) {
      const Value file = context.call("lowpkg.bin_pkg_info", {target.source, context.saltenv(), args["verify_ssl"]});
      target.version = str(file.as_dict().at("version"));
    }
    if (!is_met(context, args, target, installed)) {
      work.install.push_back(target);
    } else if (const Value files = altered_files(context, args, target.name); files.truthy()) {
      work.altered.set(target.name, files);
      work.reinstall.push_back({target.name, installed.back(), target.source});
    } else {
      work.satisfied.push_back(target);
    }
  }
  return work;
}

Strings descriptions(const Targets& targets) {
  Strings texts;
  for (const Target& target : targets) texts.push_back(target.source.empty() ? target.describe() : target.name);
  return texts;
}

bool is_range(const Target& target) { return target.version.find_first_of("<>!") != std::string::npos; }

// The versions that a real run would install, where the package lists tell. A range is left open, as in Salt.
Dict expected_versions(Context& context, const Args& args, const Work& work) {
  Strings unpinned;
  Targets pinned;
  for (const Target& target : work.install) {
    if (!target.source.empty() || is_range(target)) continue;
    if (target.version.empty()) {
      unpinned.push_back(target.name);
    } else {
      pinned.push_back(target);
    }
  }
  try {
    if (work.refresh && !unpinned.empty()) context.call("pkg.refresh_db", {}, repository_options(args));
  } catch (const Error& error) {
    log::warning("The package lists could not be refreshed: {}", error.message());
  }
  Dict expected;
  try {
    expected = newer_versions(context, unpinned, repository_options(args), false);
  } catch (const Error&) {
    // An earlier state may be about to add the repository that `fromrepo` names.
    expected = newer_versions(context, unpinned, {}, false);
  }
  if (pinned.empty()) return expected;
  const Value offered =
      context.call("pkg.list_repo_pkgs", iterate(Value::list_of(names_of(pinned))), repository_options(args));
  for (const Target& target : pinned) {
    for (const std::string& version : to_strings(offered.as_dict().get(target.name))) {
      if (meets(context, version, target.version, {})) expected.ensure(target.name, version);
    }
  }
  return expected;
}

Outcome preview(Context& context, const Args& args, const Work& work) {
  const Dict expected = expected_versions(context, args, work);
  for (const Target& target : work.install) {
    const Value version = expected.get(target.name);

    const bool is_pinned = !target.version.empty() && !is_range(target);
    foresee_versions({{target.name, version.truthy() ? version : is_pinned ? target.version : kUnknownVersion}});
  }
  Dict changes;
  Strings lines;
  const auto announce = [&](const Strings& names, std::string_view what) {
    if (!names.empty()) lines.push_back(fmt::format("The following packages would {}: {}", what, join(names, ", ")));
    for (const std::string& name : names) {
      changes.set(name, Dict{{"new", expected.get(name).truthy() ? expected.get(name) : "installed"}, {"old", ""}});
    }
  };
  announce(names_of(work.install), "be installed/updated");
  announce(work.unpurge, "have their selection status changed from 'purge' to 'install'");
  if (work.altered.empty()) announce(descriptions(work.reinstall), "be reinstalled");
  for (const auto& [name, files] : work.altered) {
    lines += {fmt::format("Package '{}' would be reinstalled because the following files have been altered:", name),
              listed(files)};
    changes.set(name, Dict());
  }
  return would("{}", join(lines, "\n")).with_changes(changes);
}

// Brings the holds into line, and adds that to the outcome. Returns a line for each package.
Strings apply_holds(Context& context, const Args& args, const Strings& names, Outcome& outcome) {
  if (!heeds_hold(context, args) || names.empty()) return {};
  const Value reports =
      context.call(args.flag("hold") ? "pkg.hold" : "pkg.unhold", {}, {{"pkgs", Value::list_of(names)}});
  Strings lines;
  for (const auto& [name, entry] : reports.as_dict()) {
    const Dict& report = entry.as_dict();
    lines.push_back(str(report.get("comment")));
    if (!report.get("result").truthy()) outcome.result = false;
    if (!report.get("changes").truthy()) continue;
    Dict& change = outcome.changes.as_dict().ensure(name, Dict()).as_dict();
    for (const auto& [side, selection] : report.get("changes").as_dict()) {
      change.set(side, change.get(side).truthy() ? fmt::format("{}\n{}", change.get(side), selection) : selection);
    }
  }
  return lines;
}

Outcome run_installer(Context& context, const Args& args, const Work& work) {
  List items = as_items(work.install);
  std::ranges::copy(as_items(work.reinstall), std::back_inserter(items));
  if (items.empty()) return ok("");
  Dict keywords = given_keywords(args, kInstallOptions);
  keywords.update({{args.flag("sources") ? "sources" : "pkgs", items},
                   {"refresh", work.refresh},
                   {"reinstall", !work.reinstall.empty()},
                   {"ignore_epoch", args["ignore_epoch"]},
                   {"saltenv", context.saltenv()}});
  return change_packages(context, "pkg.install", std::move(keywords));
}

// Names them, or counts them if that would be long.
void summarize(Strings& lines, const Targets& targets, bool is_brief, std::string_view what, std::string_view ending) {
  if (targets.empty()) return;
  lines.push_back(is_brief ? fmt::format("The following packages were {}: {}", what, join(descriptions(targets), ", "))
                           : fmt::format("{} targeted package{} {}{}", targets.size(),
                                         targets.size() > 1 ? "s were" : " was", what, ending));
}

Outcome install(Context& context, const Args& args, const Work& work, const Strings& all_names) {
  Outcome outcome = run_installer(context, args, work);
  if (outcome.result == false) return outcome;
  Dict& changes = outcome.changes.as_dict();
  Targets installed, missing;
  for (const Target& target : work.install) {
    (is_met(context, args, target, versions_installed(context, target.name)) ? installed : missing).push_back(target);
  }
  Strings lines;
  if (!missing.empty()) {
    lines.push_back("The following packages failed to install/update: " + join(descriptions(missing), ", "));
    outcome.result = false;
  }
  summarize(lines, installed, join(descriptions(installed), ", ").size() < 20, "installed/updated", ".");
  for (std::string& line : apply_holds(context, args, all_names, outcome)) lines.push_back(std::move(line));
  summarize(lines, work.satisfied, work.satisfied.size() <= 20, "already installed", "");
  for (const Target& target : work.reinstall) {
    const std::string described = work.altered.contains(target.name) ? target.name : descriptions({target})[0];
    if (const Value still = work.altered.empty() ? Value() : altered_files(context, args, target.name);
        still.truthy()) {
      lines +=
          {"Reinstall was not successful for package " + described + ". The following files could not be remediated:",
           listed(still)};
      outcome.result = false;
    } else if (const Value* files = work.altered.find(target.name)) {
      lines += {"Package " + described + " was reinstalled. The following files were remediated:", listed(*files)};
    } else {
      const bool done = changes.contains(target.name);
      lines.push_back(done ? "Package " + described + " was reinstalled."
                           : "Reinstall was not successful for package " + described + ".");
      if (!done) outcome.result = false;
    }
  }
  if (!work.unpurge.empty()) {
    changes.set("purge_desired", context.call("lowpkg.unpurge", List(work.unpurge.begin(), work.unpurge.end())));
  }
  outcome.comment = join(lines, "\n");
  return outcome;
}

Plan plan_only_holds(Context& context, const Args& args, const Work& work, const Strings& names) {
  const std::string comment = fmt::format("All specified packages are already installed{}",
                                          work.compared_versions ? " and are at the desired version" : "");
  if (!heeds_hold(context, args)) return ok("{}", comment);
  const std::string_view wanted = args.flag("hold") ? "to be held" : "not to be held";
  Strings lines = {comment};
  for (const std::string& name : names) {
    const bool differs = std::ranges::contains(work.rehold, name);
    lines.push_back(fmt::format("Package {} is {}set {}.", name, differs ? "" : "already ", wanted));
  }
  if (work.rehold.empty()) return ok("{}", join(lines, ".\n"));
  return {would("{}", join(lines, ".\n")), [&context, &args, names, comment] {
            Outcome outcome = ok("");
            outcome.comment = comment + ".\n" + join(apply_holds(context, args, names, outcome), ".\n");
            return outcome;
          }};
}

}  // namespace

Plan plan_installed(Context& context, const Args& args) {
  if (lists_no_packages(args) && !args.flag("sources")) return ok("No packages to install provided");
  if (verifies(args) && !context.has_function("pkg.verify"))
    return failed("pkg.verify not implemented").blame("pkg_verify");
  if (args.flag("pkgs") && args.flag("sources"))
    return failed(R"(Only one of "pkgs" and "sources" is permitted.)").blame("sources");
  const Targets targets =
      args.flag("sources") ? normalized(context, parse_sources(args["sources"])) : wanted_targets(context, args);
  const Strings names = names_of(targets);
  const Work work = find_work(context, args, targets);
  if (args.flag("downloadonly") && work.changes_packages()) {
    if (args.flag("sources"))
      return failed(R"(Only one of "downloadonly" and "sources" is permitted.)").blame("sources");
    return plan_download_of(context, args, work.install, work.refresh);
  }
  if (!work.changes_packages()) return plan_only_holds(context, args, work, names);
  return {[&context, &args, work] { return preview(context, args, work); },
          [&context, &args, work, names] { return install(context, args, work, names); }};
}

}  // namespace brine::pkg
