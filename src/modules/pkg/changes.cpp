// The pkg functions that change the machine.
#include <algorithm>

#include "modules/arguments.h"
#include "modules/pkg/apt.h"
#include "value/order.h"

namespace brine {
namespace pkg {
namespace {

// Several things may go wrong in one call, and the rest of its work is still done.
class Problems {
 public:
  void add(std::string problem) { all_.push_back(std::move(problem)); }

  template <typename Work>
  void attempt(Work work) {
    try {
      work();
    } catch (const Error& error) {
      if (error.fault() != Fault::Command || !error.argument().empty()) throw;
      add(error.message());
    }
  }

  void fail_if_any(std::string_view activity) const {
    if (all_.empty()) return;
    std::string message = fmt::format("Problem encountered {}. Additional info follows:\n\nerrors:", activity);
    for (const std::string& problem : all_) message += "\n    - " + replace_all(problem, "\n", "\n      ");
    fail(Fault::Command, "{}", message);
  }

 private:
  Strings all_;
};

// Holds that are lifted for as long as it lives.
class LiftedHolds {
 public:
  LiftedHolds(Context& context, Strings names, Problems& problems)
      : context_(context), names_(std::move(names)), problems_(problems) {
    if (!names_.empty()) manager(context_).set_holds(context_, names_, false);
  }
  LiftedHolds(const LiftedHolds&) = delete;
  LiftedHolds& operator=(const LiftedHolds&) = delete;
  ~LiftedHolds() {
    try {
      if (!names_.empty()) manager(context_).set_holds(context_, names_, true);
    } catch (const Error& error) {
      problems_.add(error.message());
    }
  }

 private:
  Context& context_;
  Strings names_;
  Problems& problems_;
};

Value refresh_db(Context& context, const Args& args) {
  context.memo.get<RefreshStatus>().is_due = false;
  return manager(context).refresh(context, args);
}

// There is no need for apt to refresh when it already offers exactly the versions that are wanted.
bool offers_all(Context& context, const Args& args, const Targets& targets) {
  Strings names;
  for (const Target& target : targets) {
    if (target.version.empty() || !manager(context).has(kApt)) return false;
    names.push_back(target.name);
  }
  const Dict offered = manager(context).candidates(context, args, names);
  return std::ranges::all_of(targets, [&](const Target& target) { return offered.get(target.name) == target.version; });
}

// Turns conditions such as ">=1.0" into the newest version that meets them. apt takes a glob itself.
std::string choose_version(Context& context, const Args& args, const Target& target) {
  const Manager& tool = manager(context);
  if (target.version.find_first_of(tool.has(kApt) ? "<>!," : "<>!,*") == std::string::npos)
    return std::string(trim_left(target.version, "= "));
  Strings offered;
  for (const Offer& offer : tool.offers(context, args, {target.name})) {
    if (offer.name == target.name || tool.has(kApt)) offered.push_back(offer.version);
  }
  tool.sort_oldest_first(offered);
  std::ranges::reverse(offered);
  for (const std::string& version : offered) {
    if (meets(context, version, target.version, VersionRules::from(args["ignore_epoch"]))) return version;
  }
  fail(Fault::Command, "No version matching '{}' could be found (available: {})", target.describe(),
       offered.empty() ? "None" : join(offered, ", "));
}

Step step_for(Context& context, const Args& args, const Target& target) {
  Step step{target.name};
  if (target.source.empty()) {
    step.version = choose_version(context, args, target);
  } else {
    const PackageFile file = inspect_source(
        context, target.source, args.optional_text("saltenv").value_or(context.saltenv()), args.flag("verify_ssl"));
    step = {file.name, file.version, file.path};
  }
  const Strings current = manager(context).versions_of(context, step.name);
  step.is_installed = !current.empty();
  if (current.empty()) return step;
  const auto order_to = [&](std::string_view version) {
    // A version that is given without its epoch has that of the package.
    if (step.file.empty() && !contains(step.version, ":")) version = version.substr(version.find(':') + 1);
    return step.version.empty() ? 0 : manager(context).compare(step.version, version).value_or(1);
  };
  if (args.flag("reinstall") && std::ranges::count(current, 0, order_to) > 0) step.kind = Step::Kind::Reinstall;
  if (order_to(current.front()) < 0) step.kind = Step::Kind::Downgrade;
  return step;
}

Targets targets_of(Context& context, const Args& args) {
  if (args.flag("pkgs") && args.flag("sources"))
    Args::reject("sources", "Only one of pkgs or sources can be specified.");
  return normalized(context, args.flag("sources") ? parse_sources(args["sources"]) : named_targets(context, args));
}

// Naming a held package lifts its hold for the moment, where that is allowed. Other holds stay in force.
void take_steps(Context& context, const Args& args, Steps& steps, Problems& problems) {
  const Manager& tool = manager(context);
  Strings held = tool.holds(context);
  std::erase_if(held, [&](const std::string& name) { return std::ranges::count(steps, name, &Step::name) == 0; });
  if (!held.empty() && !tool.has(kApt) && !args.flag("update_holds")) {
    problems.add(fmt::format(
        "The following package(s) could not be updated because they are being held: {}. Set 'update_holds' to True to "
        "temporarily unhold these packages so that they can be updated.",
        join(held, ", ")));
    std::erase_if(steps, [&](const Step& step) { return std::ranges::count(held, step.name) > 0; });
    held.clear();
  }
  const LiftedHolds lifted(context, held, problems);
  if (!steps.empty()) problems.attempt([&] { tool.install(context, args, steps); });
}

void install_patches(Context& context, const Args& args) {
  const Strings ids = comma_list(args["advisory_ids"]);
  const Dict known = manager(context).patches(context, args);
  for (const std::string& id : ids) {
    if (!known.contains(id)) fail_for("advisory_ids", fmt::format(R"(Advisory id "{}" not found)", id));
  }
  manager(context).install_patches(context, args, ids);
}

Value install(Context& context, const Args& args) {
  const Targets targets = args.flag("advisory_ids") ? Targets() : targets_of(context, args);
  if (targets.empty() && !args.flag("advisory_ids")) return Dict();
  const bool only_downloads = args.flag("downloadonly");
  if (only_downloads && !manager(context).has(kApt | kRpm))
    Args::reject("downloadonly", fmt::format("'downloadonly' is not for {}", manager(context).provider()));
  if (means_true(args["refresh"]) && (targets.empty() || !offers_all(context, args, targets)))
    refresh_if_asked(context, args);
  // As in Salt, apt reports no change for a download.
  const bool surveys_cache = only_downloads && manager(context).has(kRpm);
  const auto survey = [&] {
    return surveys_cache ? downloaded_versions(context) : installed_with(context, args["diff_attr"]);
  };
  const Dict before = survey();
  Problems problems;
  Steps steps;
  for (const Target& target : targets) problems.attempt([&] { steps.push_back(step_for(context, args, target)); });
  if (targets.empty()) problems.attempt([&] { install_patches(context, args); });
  take_steps(context, args, steps, problems);
  problems.fail_if_any("installing package(s)");

  const Dict after = survey();
  Dict changes = changes_between(before, after);
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::Reinstall && !only_downloads)
      changes.set(step.name, Dict{{"old", before.get(step.name)}, {"new", after.get(step.name)}});
  }
  return changes;
}

// A step for each listed package that a target names or matches, or for each of its versions if only some are meant.
void add_removals(Context& context, const Args& args, const Targets& targets, const Dict& listing, Steps& steps) {
  for (const Target& target : targets) {
    for (const Value& name : is_glob(target.name) ? listing.keys() : List{target.name}) {
      if (!listing.contains(name) || !glob_match(target.name, name.as_str())) continue;
      const Strings all = comma_list(listing.at(name));
      Strings meant = all;
      std::erase_if(meant, [&](const std::string& version) {
        return !meets(context, version, target.version, VersionRules::from(setting(args, "ignore_epoch")));
      });
      if (meant == all) meant = {""};
      for (const std::string& version : meant) steps.push_back({str(name), version});
    }
  }
}

Value uninstall(Context& context, const Args& args, bool purge) {
  const Targets targets = normalized(context, named_targets(context, args));
  const bool has_leftovers = purge && manager(context).has(kApt);
  const Dict installed = installed_versions(context),
             leftovers = has_leftovers ? apt::leftover_versions(context) : Dict();
  Steps steps;
  add_removals(context, args, targets, installed, steps);
  add_removals(context, args, targets, leftovers, steps);
  // zypper's patterns are in no listing.
  for (const Target& target : targets) {
    if (!installed.contains(target.name) && !manager(context).versions_of(context, target.name).empty())
      steps.push_back({target.name});
  }
  if (steps.empty()) return Dict();
  Problems problems;
  problems.attempt([&] { manager(context).remove(context, args, steps, purge); });
  problems.fail_if_any("removing package(s)");
  const Dict changes = changes_between(installed, installed_versions(context));
  if (!has_leftovers) return changes;
  return Dict{{"removed", changes_between(leftovers, apt::leftover_versions(context))}, {"installed", changes}};
}

Value remove(Context& context, const Args& args) { return uninstall(context, args, false); }
Value purge(Context& context, const Args& args) { return uninstall(context, args, true); }

Value upgrade(Context& context, const Args& args) {
  refresh_if_asked(context, args);
  const Dict before = installed_with(context, args["diff_attr"]);
  Problems problems;
  problems.attempt(
      [&] { manager(context).upgrade(context, args, comma_list(args[args.flag("pkgs") ? "pkgs" : "name"])); });
  problems.fail_if_any("upgrading packages");
  return changes_between(before, installed_with(context, args["diff_attr"]));
}

Value update(Context& context, const Args& args) {
  Dict keywords = args.keywords();
  keywords.set("obsoletes", args["obsoletes"]);
  return context.call("pkg.upgrade", {}, std::move(keywords));
}

// What Salt says of a package, by whether it is to be held.
struct HoldWords {
  std::string_view unchanged, done, failed;
};
constexpr HoldWords kAptWords[] = {
    {"is already set not to be held", "is no longer being held", "does not have a state"},
    {"is already set to be held", "is now being held", "does not have a state"}};
constexpr HoldWords kRpmWords[] = {{"is not being held", "is no longer held", "was unable to be unheld"},
                                   {"is already set to be held", "is now being held", "was unable to be held"}};

Dict set_hold(Context& context, const std::string& name, bool hold) {
  const Manager& tool = manager(context);
  const auto selection = [&]() -> Value {
    if (!tool.has(kApt)) return std::ranges::count(tool.holds(context), name) > 0 ? "hold" : "";
    const std::string selected = apt::selection_of(context, name);
    return selected.empty() ? Value() : selected;
  };
  const HoldWords& words = (tool.has(kApt) ? kAptWords : kRpmWords)[hold ? 1 : 0];
  const Value before = selection();
  const bool differs = hold != (before == "hold");
  if (differs) tool.set_holds(context, {name}, hold);
  const Value after = differs ? selection() : before;
  const bool is_done = hold == (after == "hold");
  return {{"name", name},
          {"changes", differs && is_done ? Dict{{"old", before}, {"new", after}} : Dict()},
          {"result", is_done},
          {"comment", fmt::format("Package {} {}.", name,
                                  !differs  ? words.unchanged
                                  : is_done ? words.done
                                            : words.failed)}};
}

Value set_holds(Context& context, const Args& args, bool hold) {
  const Targets targets = targets_of(context, args);
  if (targets.empty()) Args::reject("name", "One of name, pkgs, or sources must be specified.");
  Dict reports;
  for (const Target& target : targets) reports.set(target.name, set_hold(context, target.name, hold));
  return reports;
}

Value hold(Context& context, const Args& args) { return set_holds(context, args, true); }
Value unhold(Context& context, const Args& args) { return set_holds(context, args, false); }

Value group_install(Context& context, const Args& args) {
  Dict wanted;
  for (const std::string& name : comma_list(args["name"])) {
    const Value members = context.call("pkg.group_info", {name, true}, repository_options(args));
    for (const Value& member : members.as_dict().at("default").as_list()) wanted.set(member, true);
    for (const std::string& skipped : comma_list(args["skip"])) wanted.erase(skipped);
    for (const Value& member : members.as_dict().at("mandatory").as_list()) wanted.set(member, true);
  }
  for (const std::string& name : comma_list(args["include"])) wanted.set(name, true);
  for (const Value& name : installed_versions(context).keys()) wanted.erase(name);
  Dict keywords = user_keywords(args.extra());
  keywords.set("pkgs", wanted.keys());
  return context.call("pkg.install", {}, std::move(keywords));
}

constexpr Param kName{"name=None", "The package, or several with commas between them."};
constexpr Param kPkgs{"pkgs=None", "A list of packages, each a name or `name: version`, instead of `name`."};
constexpr Param kDiffAttr{"diff_attr=None",
                          "For dnf and zypper: report each change with these fields, as `attr` of pkg.list_pkgs does."};
constexpr Param kSources{"sources=None", "A list of package files, each as `name: URL or path`, instead of `name`."};
constexpr std::initializer_list<Param> kRemoveParams = {
    kName, kPkgs, kOthers, {"version=None", "Only versions that meet this."}};
constexpr std::initializer_list<Param> kHoldParams = {
    kName, kPkgs, kSources, kOthers, {"version=None", "A hold is always at the installed version.", Support::NoEffect}};
constexpr std::initializer_list<Param> kRefreshParams = {
    kCacheValidTime, {"failhard=False", "For apt: fail if any source cannot be fetched."}, kOthers, kRoot};
constexpr std::initializer_list<Param> kUpgradeParams = {
    {"refresh=True", "Refresh the package lists first."},
    {"dist_upgrade=False", "For apt and zypper: add and remove packages as upgrades need."},
    {"**kwargs", "For dnf: any of its options, without the dashes."},
    kNormalize,
    kDiffAttr,
    kName,
    {"pkgs=None", "Upgrade only these."},
    kDownloadOnly,
    {"download_only=False", "The same as `downloadonly`."},
    {"allow_downgrades=False", "For apt: follow pins to older versions."},
    {"minimal=False", "For dnf: go only as far as fixes need."},
    {"obsoletes=True", "For dnf: replace packages that are obsolete."},
    {"security=False", "For dnf: only security fixes."},
    {"bugfix=False", "For dnf: only bug fixes."},
    {"exclude=None", "For dnf: packages to leave out."},
    {"dryrun=False", "For zypper: only try it."}};
constexpr std::initializer_list<Param> kUpdateParams = {kName,
                                                        {"pkgs=None", "Upgrade only these."},
                                                        {"refresh=True", "Refresh the package lists first."},
                                                        {"skip_verify=False", "Accept unsigned packages."},
                                                        kNormalize,
                                                        {"minimal=False", "Go only as far as fixes need."},
                                                        {"obsoletes=False", "Replace packages that are obsolete."},
                                                        {"**kwargs", "As for pkg.upgrade."}};
constexpr std::initializer_list<Param> kGroupParams = {{"name", "The group, or several with commas between them."},
                                                       {"skip=()", "Default members to leave out."},
                                                       {"include=()", "Further packages to install."},
                                                       {"**kwargs", "Options of pkg.install."}};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"pkg.refresh_db",
     "Refresh the package lists. Most managers say of each source whether it was fetched (True), current (None) or not "
     "(False); dnf says whether there are upgrades.",
     kRefreshParams, rooted<refresh_db>, {}, needs<kAnyManager>},
    {"pkg.clean_metadata", "The same as pkg.refresh_db. Only for dnf.", kRefreshParams, rooted<refresh_db>, {}, needs<kDnf>},
    {"pkg.install", "Install, upgrade or downgrade packages, and return the versions that changed. For apk, yum and dnf 5: not tried on "
     "the real thing.",
     {kName, {"refresh=False", "Refresh the package lists first."}, kFromRepo, kSkipVerify, kDebconf, kPkgs, kSources,
      {"reinstall=False", "Install again what is installed already."}, kDownloadOnly,
      {"ignore_epoch=False", "Compare versions without their epochs."}, kNormalize, kOthers, kDiffAttr,
      {"version=None", "The version of `name`: exact, a glob, or conditions such as `>=1.0,<2`."},
      {"advisory_ids=None", "For dnf and zypper: install these advisories' fixes instead."},
      {"saltenv=None", "The environment of salt:// sources."}},
     rooted<install>, kInstallOptions, needs<kAnyManager>},
    {"pkg.remove", "Remove packages, which may be globs, and keep their configuration.", kRemoveParams, rooted<remove>,
     kInstallOptions, needs<kAnyManager>},
    {"pkg.purge", "Remove packages, which may be globs, with their configuration. pacman also removes what only they need.",
     kRemoveParams, rooted<purge>, kInstallOptions, needs<kAnyManager>},
    {"pkg.upgrade", "Upgrade the installed packages, and return the versions that changed.", kUpgradeParams, rooted<upgrade>,
     kInstallOptions, needs<kAnyManager>},
    {"pkg.update", "The same as pkg.upgrade, but for `obsoletes`. Only for dnf.", kUpdateParams, update, {}, needs<kDnf>},
    {"pkg.hold", "Keep packages at their versions. Not for pacman or apk.", kHoldParams, rooted<hold>, {}, needs<kApt | kRpm>},
    {"pkg.unhold", "Let held packages be upgraded again. Not for pacman or apk.", kHoldParams, rooted<unhold>, {},
     needs<kApt | kRpm>},
    {"pkg.group_install", "Install the members of a group. Only for dnf.", kGroupParams, rooted<group_install>, {}, needs<kDnf>},
    {"pkg.groupinstall", "The same as pkg.group_install.", kGroupParams, rooted<group_install>, {}, needs<kDnf>},
};
// clang-format on

}  // namespace
}  // namespace pkg

void add_pkg_change_functions(Registry& registry) { registry.add(pkg::kFunctions); }

}  // namespace brine
