// The pkg functions that read, on apt.
#include "modules/arguments.h"
#include "modules/pkg/apt.h"
#include "modules/pkg/dpkg.h"
#include "modules/pkg/targets.h"
#include "modules/tool.h"
#include "value/order.h"

namespace brine {
namespace apt {
namespace {

Value shown(const Args& args, const std::string& version) {
  if (!means_true(args["versions_as_list"])) return version;
  return version.empty() ? List() : List{version};
}

// One name gives its answer alone, and several give a dict.
Value one_or_all(const Dict& answers) { return answers.size() == 1 ? answers.begin()->value : answers; }

Value list_pkgs(Context& context, const Args& args) {
  const bool removed = means_true(args["removed"]), purge_desired = means_true(args["purge_desired"]);
  Dict listing;
  for (const auto& [name, package] : dpkg::packages(context)) {
    if (removed ? package.has_leftovers()
                : (!purge_desired || package.selection == "purge") && package.is_installed()) {
      listing.set(name, shown(args, package.version));
    }
  }
  return listing;
}

std::string installed_version(const dpkg::Packages& packages, std::string_view name) {
  const auto found = packages.find(name);
  return found != packages.end() && found->second.is_installed() ? found->second.version : "";
}

Value version(Context& context, const Args& args) {
  const dpkg::Packages& packages = dpkg::packages(context);
  Dict versions;
  bool has_glob = false;
  for (const std::string& wanted : to_strings(args.rest())) {
    if (!contains(wanted, "*")) {
      versions.set(wanted, shown(args, installed_version(packages, wanted)));
      continue;
    }
    has_glob = true;
    for (const auto& [name, package] : packages) {
      if (package.is_installed() && glob_match(wanted, name)) versions.set(name, shown(args, package.version));
    }
  }
  return has_glob ? versions : one_or_all(versions);
}

Value version_cmp(Context&, const Args& args) {
  const auto comparable = [&](std::string_view parameter) {
    const std::string text = str(args[parameter]);
    return args.flag("ignore_epoch") ? text.substr(text.find(':') + 1) : text;
  };
  return dpkg::compare_versions(comparable("pkg1"), comparable("pkg2"));
}

Value latest_version(Context& context, const Args& args) {
  if (args.extra().contains("repo")) Args::reject("repo", "The 'repo' argument is invalid, use 'fromrepo' instead");
  const Strings names = to_strings(args.rest());
  if (names.empty()) return "";
  refresh_if_asked(context, args);
  const Dict offered = candidates(context, names, args["fromrepo"]);
  const dpkg::Packages& packages = dpkg::packages(context);
  Dict latest;
  for (const std::string& name : names) {
    const std::string candidate = str(offered.get(name, ""));
    const bool is_newer = dpkg::compare_versions(candidate, installed_version(packages, name)) > 0;
    latest.set(name, is_newer || means_true(args["show_installed"]) ? candidate : "");
  }
  return one_or_all(latest);
}

Value list_upgrades(Context& context, const Args& args) {
  refresh_if_asked(context, args);
  Strings argv = {"apt-get", "--just-print", args.flag("dist_upgrade") ? "dist-upgrade" : "upgrade"};
  if (args.flag("fromrepo")) argv.insert(argv.end(), {"-t", args.text("fromrepo")});
  const host::Finished done = ask_tool({argv});
  if (done.status != 0) fail(Fault::Command, "Failed to get upgrades: {}", done.err.empty() ? done.out : done.err);
  Dict upgrades;
  for (const std::string_view line : split_lines(done.out)) {
    const Views words = split_words(line);
    if (words.size() > 2 && words[0] == "Conf") upgrades.set(words[1], trim_left(words[2], "("));
  }
  return upgrades;
}

Value normalize_name(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Partition parts = partition(name, ":");
  const bool is_native = parts.after == "all" || parts.after == "any" || context.grain("osarch") == parts.after;
  return is_native ? parts.before : name;
}

Value get_selections(Context& context, const Args& args) {
  const std::optional<std::string> pattern = args.optional_text("pattern"), state = args.optional_text("state");
  Dict by_selection;
  if (state) by_selection.set(*state, List());
  for (const auto& [name, package] : dpkg::packages(context)) {
    if ((!state || package.selection == *state) && (!pattern || glob_match(*pattern, name))) {
      by_selection.ensure(package.selection, List()).as_list().emplace_back(name);
    }
  }
  return by_selection;
}

Value owner(Context&, const Args& args) {
  if (args.rest().empty()) return "";
  Dict owners;
  for (const std::string& path : to_strings(args.rest())) {
    const std::string report = ask_tool({{"dpkg-query", "--search", "--", path}}).out;
    std::string_view name;
    for (const std::string_view line : split_lines(report)) {
      if (name.empty() && !contains(line, "diversion ")) name = partition(line, ":").before;
    }
    owners.set(path, name);
  }
  return one_or_all(owners);
}

Value package_file_info(Context& context, const Args& args) {
  const PackageFile file = inspect(context, args.text("path"), args.text("saltenv"), args.flag("verify_ssl"));
  return Dict{{"name", file.name}, {"version", file.version}, {"arch", file.architecture}};
}

constexpr Param kNames{"*names", "The packages."};
constexpr Param kOthers{"**kwargs", "Options of other package managers."};
constexpr Param kAsList{"versions_as_list=False", "Give each version in a list."};
constexpr Param kRefresh{"refresh=True", "Refresh the package lists first."};
constexpr std::initializer_list<Param> kLatestParams = {
    kNames,
    kOthers,
    kRefresh,
    pkg::kFromRepo,
    pkg::kCacheValidTime,
    {"show_installed=False", "Give the version even if it is installed."}};

constexpr FunctionDef kFunctions[] = {
    {"pkg.list_pkgs",
     "The installed packages, with their versions.",
     {kAsList,
      {"removed=False", "List those that are removed but not purged instead."},
      {"purge_desired=False", "List only those that are selected to be purged."},
      kOthers},
     list_pkgs,
     {},
     unavailable},
    {"pkg.version",
     "The installed version of a package, or ''. Several names, or a glob, give a dict.",
     {kNames, kOthers, kAsList},
     version,
     {},
     unavailable},
    {"pkg.version_cmp",
     "-1, 0 or 1, as the first version is older than, equal to or newer than the second.",
     {{"pkg1", "A version."},
      {"pkg2", "Another."},
      {"ignore_epoch=False", "Compare them without their epochs."},
      kOthers},
     version_cmp,
     {},
     unavailable},
    {"pkg.latest_version",
     "The version that could be installed, or '' if there is no newer one. Several names give a dict.",
     kLatestParams,
     latest_version,
     {},
     unavailable},
    {"pkg.available_version", "The same as pkg.latest_version.", kLatestParams, latest_version, {}, unavailable},
    {"pkg.upgrade_available",
     "Whether there is a newer version of a package.",
     {{"name", "The package."}, kOthers},
     [](Context& context, const Args& args) -> Value {
       return context.call("pkg.latest_version", {args["name"]}).truthy();
     },
     {},
     unavailable},
    {"pkg.list_upgrades",
     "The packages that an upgrade would install, with their versions.",
     {kRefresh,
      {"dist_upgrade=True", "As dist-upgrade would, adding and removing packages."},
      kOthers,
      pkg::kFromRepo,
      pkg::kCacheValidTime},
     list_upgrades,
     {},
     unavailable},
    {"pkg.list_repo_pkgs",
     "The versions that the repositories offer, newest first.",
     {{"*args", "Names or globs. By default, every package."}, kOthers},
     [](Context&, const Args& args) -> Value { return available_versions(to_strings(args.rest())); },
     {},
     unavailable},
    {"pkg.normalize_name",
     "A package's name without an architecture that goes without saying.",
     {{"name", "Such as `zsh:amd64`."}},
     normalize_name,
     {},
     unavailable},
    {"pkg.get_selections",
     "Package names by what they are selected for: install, hold, deinstall or purge.",
     {{"pattern=None", "Only names that match this glob."}, {"state=None", "Only this selection."}},
     get_selections,
     {},
     unavailable},
    {"pkg.owner",
     "The package that installed a file, or ''. Several paths give a dict.",
     {{"*paths", "The files."}, kOthers},
     owner,
     {},
     unavailable},
    {"lowpkg.bin_pkg_info",
     "The name, version and architecture of a package file.",
     {{"path", "Its path or URL."},
      {"saltenv='base'", "The environment of a salt:// URL."},
      {"verify_ssl=True", "Check the certificate of an https:// URL."}},
     package_file_info,
     {},
     unavailable},
};

}  // namespace
}  // namespace apt

void add_apt_query_functions(Registry& registry) { registry.add(apt::kFunctions); }

}  // namespace brine
