// The pkg functions that change the machine, on apt.
#include <algorithm>
#include <ctime>

#include "host/files.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/pkg/apt.h"
#include "modules/pkg/dpkg.h"
#include "modules/pkg/targets.h"
#include "modules/tool.h"
#include "value/order.h"

namespace brine {
namespace apt {
namespace {

using pkg::Target;
using pkg::Targets;

void fail_on(const Strings& errors, std::string_view activity) {
  if (errors.empty()) return;
  std::string message = fmt::format("Problem encountered {}. Additional info follows:\n\nerrors:", activity);
  for (const std::string& error : errors) message += "\n    - " + replace_all(error, "\n", "\n      ");
  fail(Fault::Command, "{}", message);
}

// Adds to `errors` if it fails.
void apt_get(Context& context, const Args& args, const Strings& options, const Strings& operands, Strings& errors) {
  host::Command command{{"apt-get", "-q", "-y"}};
  command.argv.insert(command.argv.end(), options.begin(), options.end());
  command.argv.emplace_back("--");
  command.argv.insert(command.argv.end(), operands.begin(), operands.end());
  command.env = variables_in(args["env"]);
  if (args.flag("timeout")) command.timeout_seconds = args.number("timeout");
  const host::Finished done = run(context, std::move(command));
  if (done.status != 0) errors.push_back(done.err.empty() ? done.out : done.err);
}

Strings options_for(const Args& args, const std::string& action) {
  Strings options = {action, "-o"};
  if (args.flag("force_conf_new")) {
    options.emplace_back("DPkg::Options::=--force-confnew");
  } else {
    options.insert(options.end(), {"DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef"});
  }
  if (args.flag("force_yes")) options.emplace_back("--force-yes");
  if (args.flag("skip_verify")) options.emplace_back("--allow-unauthenticated");
  if (args.flag("only_upgrade")) options.emplace_back("--only-upgrade");
  if (args.flag("downloadonly")) options.emplace_back("--download-only");
  if (!args["install_recommends"].is_none()) {
    options.emplace_back(args.flag("install_recommends") ? "--install-recommends" : "--no-install-recommends");
  }
  if (const Value& release = args[args.flag("fromrepo") ? "fromrepo" : "repo"]; release.truthy()) {
    options.insert(options.end(), {"-t", str(release)});
  }
  return options;
}

bool lists_are_fresh(const Args& args) {
  const std::optional<struct stat> lists = host::stat_of("/var/lib/apt/lists");
  return args.flag("cache_valid_time") && lists &&
         lists->st_mtime + args.integer("cache_valid_time") > std::time(nullptr);
}

Value refresh_db(Context& context, const Args& args) {
  context.memo.get<pkg::RefreshStatus>().is_due = false;
  if (lists_are_fresh(args)) return Dict();
  const host::Finished done = run(context, {{"apt-get", "-q", "update"}});
  if (done.status != 0) fail(Fault::Command, "{}", done.err);
  Dict sources;
  Strings failures;
  for (const std::string_view line : split_lines(done.out)) {
    const auto [verdict, source, found] = partition(line, " ");
    if (verdict.starts_with("Get:"))
      sources.set(source.ends_with("B]") ? source.substr(0, source.rfind(" [")) : source, true);
    if (verdict.starts_with("Hit:")) sources.set(source, Value());
    if (verdict.starts_with("Ign:") || verdict.starts_with("Err:")) sources.set(source, false);
    if (verdict.starts_with("Err:")) failures.emplace_back(source);
  }
  if (means_true(args["failhard"]) && !failures.empty())
    fail(Fault::Command, "Error getting repos: {}", join(failures, ", "));
  return sources;
}

// There is no need to refresh when apt already offers exactly the versions that are wanted.
bool offers_all(Context& context, const Targets& targets) {
  Strings names;
  for (const Target& target : targets) {
    if (target.version.empty()) return false;
    names.push_back(target.name);
  }
  const Dict offered = candidates(context, names, {});
  return std::all_of(targets.begin(), targets.end(),
                     [&](const Target& target) { return offered.get(target.name) == target.version; });
}

// Turns conditions such as ">=1.0" into the newest version that meets them. apt takes exact ones and globs itself.
std::optional<std::string> choose_version(Context& context, const Args& args, const Target& target, Strings& errors) {
  if (target.version.find_first_of("<>!,") == std::string::npos) return std::string(trim_left(target.version, "= "));
  const Dict by_name = available_versions({target.name});
  const Strings offered = by_name.empty() ? Strings() : to_strings(by_name.begin()->value);
  for (const std::string& version : offered) {
    if (pkg::meets(context, version, target.version, pkg::VersionRules::from(args["ignore_epoch"]))) return version;
  }
  errors.push_back(fmt::format("No version matching '{}' could be found (available: {})", target.describe(),
                               offered.empty() ? "None" : join(offered, ", ")));
  return std::nullopt;
}

struct Request {
  Strings operands;  // As apt-get takes them.
  Strings names;
  Strings reinstalled;  // Among the names.
  bool downgrades = false;
  Strings errors;
};

Request request_for(Context& context, const Args& args, const Targets& targets, const Dict& installed) {
  Request request;
  for (Target target : targets) {
    if (!target.source.empty()) {
      const PackageFile file = inspect(
          context, target.source, args.optional_text("saltenv").value_or(context.saltenv()), args.flag("verify_ssl"));
      target = {file.name, file.version};
      request.operands.push_back(file.path);
    } else if (const std::optional<std::string> version = choose_version(context, args, target, request.errors)) {
      target.version = *version;
      request.operands.push_back(target.describe());
    } else {
      continue;
    }
    request.names.push_back(target.name);
    const Value* current = installed.find(target.name);
    if (!current) continue;
    const std::optional<int> order =
        target.version.empty() ? 0 : dpkg::compare_versions(target.version, current->as_str());
    if (order == 0 && args.flag("reinstall")) request.reinstalled.push_back(target.name);
    request.downgrades |= order < 0;
  }
  return request;
}

void load_debconf(Context& context, const std::string& source) {
  const std::optional<std::string> path = file::fetch(context, source, context.saltenv());
  if (!path || !tool_succeeds(context, {"debconf-set-selections", *path})) {
    fail_for("debconf", fmt::format("Unable to load debconf selections from {}", source));
  }
}

std::string selection_of(Context& context, const std::string& name) {
  const dpkg::Packages& packages = dpkg::packages(context);
  const auto found = packages.find(name);
  return found == packages.end() ? "" : found->second.selection;
}

Targets targets_of(Context& context, const Args& args) {
  if (args.flag("pkgs") && args.flag("sources"))
    Args::reject("sources", "Only one of pkgs or sources can be specified.");
  return pkg::normalized(
      context, args.flag("sources") ? pkg::parse_sources(args["sources"]) : pkg::named_targets(context, args));
}

Value install(Context& context, const Args& args) {
  const Targets targets = targets_of(context, args);
  if (targets.empty()) return Dict();
  if (means_true(args["refresh"]) && !offers_all(context, targets)) refresh_if_asked(context, args);
  if (args.flag("debconf")) load_debconf(context, args.text("debconf"));
  const Dict before = installed_versions(context);
  Request request = request_for(context, args, targets, before);
  Strings options = options_for(args, "install");
  if (request.downgrades) options.emplace_back("--allow-downgrades");
  if (!request.reinstalled.empty()) options.emplace_back("--reinstall");

  // Naming a held package lifts its hold for the moment. Other holds stay in force.
  Strings held;
  std::copy_if(request.names.begin(), request.names.end(), std::back_inserter(held),
               [&](const std::string& name) { return selection_of(context, name) == "hold"; });
  select(context, held, "install");
  if (!request.operands.empty()) apt_get(context, args, options, request.operands, request.errors);
  select(context, held, "hold");
  fail_on(request.errors, "installing package(s)");

  const Dict after = installed_versions(context);
  Dict changes = pkg::changes_between(before, after);
  for (const std::string& name : request.reinstalled)
    changes.set(name, Dict{{"old", before.get(name)}, {"new", after.get(name)}});
  return changes;
}

void add_matches(const Targets& targets, const Dict& listing, Strings& names) {
  for (const Target& target : targets) {
    if (!is_glob(target.name)) {
      if (listing.contains(target.name)) names.push_back(target.name);
      continue;
    }
    for (const Dict::Entry& entry : listing) {
      if (glob_match(target.name, entry.key.as_str())) names.push_back(str(entry.key));
    }
  }
}

Value uninstall(Context& context, const Args& args, bool purge) {
  const Targets targets = pkg::normalized(context, pkg::named_targets(context, args));
  const Dict installed = installed_versions(context), leftovers = leftover_versions(context);
  Strings names, errors;
  add_matches(targets, installed, names);
  if (purge) add_matches(targets, leftovers, names);
  if (names.empty()) return Dict();
  apt_get(context, args, {purge ? "purge" : "remove"}, names, errors);
  fail_on(errors, "removing package(s)");
  const Dict changes = pkg::changes_between(installed, installed_versions(context));
  if (!purge) return changes;
  return Dict{{"removed", pkg::changes_between(leftovers, leftover_versions(context))}, {"installed", changes}};
}

Value upgrade(Context& context, const Args& args) {
  refresh_if_asked(context, args);
  const Dict before = installed_versions(context);
  const Strings names = comma_list(args["pkgs"]);
  Strings options = options_for(args, !names.empty()              ? "install"
                                      : args.flag("dist_upgrade") ? "dist-upgrade"
                                                                  : "upgrade");
  if (!names.empty()) options.emplace_back("--only-upgrade");
  if (args.flag("download_only")) options.emplace_back("--download-only");
  if (args.flag("allow_downgrades")) options.emplace_back("--allow-downgrades");
  Strings errors;
  apt_get(context, args, options, names, errors);
  fail_on(errors, "upgrading packages");
  return pkg::changes_between(before, installed_versions(context));
}

Value autoremove(Context& context, const Args& args) {
  Strings argv = {"apt-get", "-q", args.flag("list_only") ? "--just-print" : "-y", "autoremove"};
  if (args.flag("purge")) argv.emplace_back("--purge");
  const Dict before = installed_versions(context);
  const host::Finished done = run(context, {argv});
  if (done.status != 0) fail_on({done.err}, "removing package(s)");
  if (!args.flag("list_only")) return pkg::changes_between(before, installed_versions(context));
  List names;
  for (const std::string_view line : split_lines(done.out)) {
    if (line.starts_with("Remv ") || line.starts_with("Purg ")) names.emplace_back(split_words(line).at(1));
  }
  return sorted(names);
}

Dict set_hold(Context& context, const std::string& name, bool hold) {
  const std::string before = selection_of(context, name);
  Dict report = {{"name", name}, {"changes", Dict()}, {"result", true}};
  std::string_view verdict = hold ? "is already set to be held" : "is already set not to be held";
  if (hold != (before == "hold")) {
    const char* wanted = hold ? "hold" : "install";
    select(context, {name}, wanted);
    const bool done = selection_of(context, name) == wanted;
    if (done) report.set("changes", Dict{{"old", before.empty() ? Value() : before}, {"new", wanted}});
    report.set("result", done);
    verdict = !done ? "does not have a state" : hold ? "is now being held" : "is no longer being held";
  }
  report.set("comment", fmt::format("Package {} {}.", name, verdict));
  return report;
}

Value set_holds(Context& context, const Args& args, bool hold) {
  const Targets targets = targets_of(context, args);
  if (targets.empty()) Args::reject("name", "One of name, pkgs, or sources must be specified.");
  Dict reports;
  for (const Target& target : targets) reports.set(target.name, set_hold(context, target.name, hold));
  return reports;
}

Value unpurge(Context& context, const Args& args) {
  const auto selected = [&] { return context.call("pkg.list_pkgs", {}, {{"purge_desired", true}}); };
  const Value before = selected();
  select(context, to_strings(args.rest()), "install");
  return pkg::changes_between(before.as_dict(), selected().as_dict());
}

constexpr Param kName{"name=None", "The package, or several with commas between them."};
constexpr Param kPkgs{"pkgs=None", "A list of packages, each a name or `name: version`, instead of `name`."};
constexpr Param kSources{"sources=None", "A list of package files, each as `name: URL or path`, instead of `name`."};
constexpr Param kOthers{"**kwargs", "Options of other package managers."};
constexpr Param kUnusedVersion{"version=None", "dpkg keeps one version of a package.", Support::NoEffect};
constexpr Param kDownloadOnly{"downloadonly=False", "Download the packages without installing them."};
constexpr std::initializer_list<Param> kRemoveParams = {kName, kPkgs, kOthers, kUnusedVersion};
constexpr std::initializer_list<Param> kHoldParams = {kName, kPkgs, kSources, kOthers, kUnusedVersion};

constexpr FunctionDef kFunctions[] = {
    {"pkg.refresh_db",
     "Refresh the package lists. Says of each source whether it was fetched (True), current (None) or not (False).",
     {{"cache_valid_time=0", "Do nothing if the lists are younger than this many seconds."},
      {"failhard=False", "Fail if any source cannot be fetched."},
      kOthers},
     refresh_db,
     {},
     unavailable},
    {"pkg.install",
     "Install, upgrade or downgrade packages, and return the versions that changed.",
     {kName,
      {"refresh=False", "Refresh the package lists first."},
      pkg::kFromRepo,
      pkg::kSkipVerify,
      pkg::kDebconf,
      kPkgs,
      kSources,
      {"reinstall=False", "Install again what is installed already."},
      kDownloadOnly,
      {"ignore_epoch=False", "Compare versions without their epochs."},
      {"normalize=True", "apt takes a name with or without its architecture.", Support::NoEffect},
      kOthers,
      {"version=None", "The version of `name`: exact, a glob, or conditions such as `>=1.0,<2`."},
      {"saltenv=None", "The environment of salt:// sources."}},
     install,
     pkg::kInstallOptions,
     unavailable},
    {"pkg.remove", "Remove packages, which may be globs, and keep their configuration.", kRemoveParams,
     [](Context& context, const Args& args) { return uninstall(context, args, false); }, pkg::kInstallOptions,
     unavailable},
    {"pkg.purge", "Remove packages, which may be globs, with their configuration.", kRemoveParams,
     [](Context& context, const Args& args) { return uninstall(context, args, true); }, pkg::kInstallOptions,
     unavailable},
    {"pkg.upgrade",
     "Upgrade the installed packages, and return the versions that changed.",
     {{"refresh=True", "Refresh the package lists first."},
      {"dist_upgrade=False", "Add and remove packages as upgrades need."},
      kOthers,
      {"pkgs=None", "Upgrade only these."},
      kDownloadOnly,
      {"download_only=False", "The same as `downloadonly`."},
      {"allow_downgrades=False", "Follow pins to older versions."}},
     upgrade,
     pkg::kInstallOptions,
     unavailable},
    {"pkg.autoremove",
     "Remove the packages that nothing needs any more.",
     {{"list_only=False", "Only list them."}, {"purge=False", "Remove their configuration too."}},
     autoremove,
     {},
     unavailable},
    {"pkg.hold",
     "Keep packages at their versions.",
     kHoldParams,
     [](Context& context, const Args& args) { return set_holds(context, args, true); },
     {},
     unavailable},
    {"pkg.unhold",
     "Let held packages be upgraded again.",
     kHoldParams,
     [](Context& context, const Args& args) { return set_holds(context, args, false); },
     {},
     unavailable},
    {"lowpkg.unpurge",
     "Select packages for install that were selected to be purged.",
     {{"*packages", "Their names."}},
     unpurge,
     {},
     unavailable},
};

}  // namespace
}  // namespace apt

void add_apt_change_functions(Registry& registry) { registry.add(apt::kFunctions); }

}  // namespace brine
