// The pkg and lowpkg functions that read.
#include <algorithm>

#include "modules/arguments.h"
#include "modules/pkg/apt.h"
#include "modules/pkg/dpkg.h"
#include "modules/pkg/rpm.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace pkg {
namespace {

Value shown(const Args& args, const Strings& versions) {
  return means_true(args["versions_as_list"]) ? Value::list_of(versions) : join(versions, ",");
}

Value list_pkgs(Context& context, const Args& args) {
  const bool removed = means_true(args["removed"]), purge_desired = means_true(args["purge_desired"]);
  if (!removed && !purge_desired) {
    const bool wants_lists = means_true(args["versions_as_list"]) && !(args.flag("attr") && manager(context).has(kRpm));
    return wants_lists ? manager(context).installed(context) : installed_with(context, args["attr"]);
  }
  Dict listing;
  if (!manager(context).has(kApt)) return listing;
  for (const auto& [name, package] : dpkg::packages(context)) {
    if (removed ? package.has_leftovers() : package.selection == "purge" && package.is_installed())
      listing.set(name, shown(args, {package.version}));
  }
  return listing;
}

Value version(Context& context, const Args& args) {
  Dict versions;
  bool has_glob = false;
  for (const std::string& wanted : to_strings(args.rest())) {
    if (!contains(wanted, "*")) {
      versions.set(wanted, shown(args, manager(context).versions_of(context, wanted)));
      continue;
    }
    has_glob = true;
    for (const auto& [name, its_versions] : manager(context).installed(context)) {
      if (glob_match(wanted, name.as_str())) versions.set(name, shown(args, to_strings(its_versions)));
    }
  }
  return has_glob ? versions : one_or_all(versions);
}

Value version_cmp(Context& context, const Args& args) {
  const auto comparable = [&](size_t position) {
    const std::string text = str(args.at(position));
    return args.flag("ignore_epoch") ? text.substr(text.find(':') + 1) : text;
  };
  return manager(context).compare(comparable(0), comparable(1));
}

Value latest_version(Context& context, const Args& args) {
  const Manager& tool = manager(context);
  if (tool.has(kApt) && args.extra().contains("repo"))
    Args::reject("repo", "The 'repo' argument is invalid, use 'fromrepo' instead");
  const Strings names = to_strings(args.rest());
  if (names.empty()) return "";
  refresh_if_asked(context, args);
  const Dict offered = tool.candidates(context, args, names);
  Dict latest;
  for (const std::string& given : names) {
    const std::string name = tool.normalize(context, given), candidate = str(offered.get(name, ""));
    const Strings installed = tool.versions_of(context, name);
    const bool is_newer = installed.empty() || tool.compare(candidate, installed.back()) > 0;
    latest.set(given, is_newer || means_true(args["show_installed"]) ? candidate : "");
  }
  return one_or_all(latest);
}

Value upgrade_available(Context& context, const Args& args) {
  return context.call("pkg.latest_version", {args["name"]}, user_keywords(args.extra())).truthy();
}

Value list_upgrades(Context& context, const Args& args) {
  refresh_if_asked(context, args);
  return manager(context).upgrades(context, args);
}

Value list_repo_pkgs(Context& context, const Args& args) {
  const Manager& tool = manager(context);
  const bool by_repository = args.flag("byrepo") && !tool.has(kApt);
  std::map<std::pair<std::string, std::string>, Strings> found;
  for (const Offer& offer : tool.offers(context, args, to_strings(args.rest())))
    found[{by_repository ? offer.repository : "", offer.name}].push_back(offer.version);
  Dict listing;
  for (auto& [place, versions] : found) {
    tool.sort_oldest_first(versions);
    (by_repository ? listing.ensure(place.first, Dict()).as_dict() : listing)
        .set(place.second, List(versions.rbegin(), versions.rend()));
  }
  return listing;
}

Value normalize_name(Context& context, const Args& args) {
  return manager(context).normalize(context, args.text("name"));
}

Value parse_arch(Context& context, const Args& args) {
  const std::string name = args.text("name");
  const Partition parts = manager(context).split_architecture(name);
  return Dict{{"name", parts.before}, {"arch", parts.found ? Value(parts.after) : Value()}};
}

Value owner(Context& context, const Args& args) {
  if (args.rest().empty()) return "";
  Dict owners;
  for (const std::string& path : to_strings(args.rest())) owners.set(path, manager(context).owner_of(path));
  return one_or_all(owners);
}

// The installed packages among the arguments, which may be globs; all of them if there are none.
Value installed_among(Context& context, const Args& args) {
  const Strings patterns = to_strings(args.rest());
  Dict found;
  for (const auto& [name, versions] : installed_versions(context)) {
    const auto matches = [text = name.as_str()](const std::string& pattern) { return glob_match(pattern, text); };
    if (patterns.empty() || std::ranges::any_of(patterns, matches)) found.set(name, versions);
  }
  return found;
}

Value file_dict(Context& context, const Args& args) {
  const Value installed = installed_among(context, args);
  List errors;
  for (const std::string& name : to_strings(args.rest())) {
    if (!is_glob(name) && !installed.as_dict().contains(name))
      errors.emplace_back("package " + name + " is not installed");
  }
  for (auto& [name, files] : installed.as_dict()) files = Value::list_of(manager(context).files_of(str(name)));
  return Dict{{"errors", errors}, {"packages", installed}};
}

Value file_list(Context& context, const Args& args) {
  const Value report = file_dict(context, args);
  Dict distinct;
  for (const Dict::Entry& package : report.as_dict().at("packages").as_dict()) {
    for (const Value& file : package.value.as_list()) distinct.set(file, true);
  }
  return Dict{{"errors", report.as_dict().at("errors")}, {"files", sorted(distinct.keys())}};
}

Dict rpm_info(const Args& args) {
  const Strings wanted = comma_list(args["attr"]);
  Dict by_name;
  for (const Value& record : rpm::describe_packages(to_strings(args.rest()))) {
    Dict& fields = record.as_dict();
    const Value name = fields.take("name");
    for (const Value& key : fields.keys()) {
      const bool is_kept =
          key == "edition" ? args.flag("all_versions") : wanted.empty() || std::ranges::count(wanted, str(key)) > 0;
      if (!is_kept) fields.erase(key);
    }
    if (name == "gpg-pubkey") continue;
    const Value entry = by_name.ensure(name, args.flag("all_versions") ? List() : record);
    if (entry.is_list()) entry.as_list().push_back(record);
  }
  return by_name;
}

Value package_info(Context& context, const Args& args) {
  if (!manager(context).has(kApt)) return rpm_info(args);
  Dict by_name;
  for (const Value& record : apt::describe_packages(to_strings(args.rest()), args.flag("failhard")))
    by_name.set(record.as_dict().at("package"), record);
  return by_name;
}

Value info_installed(Context& context, const Args& args) {
  const Dict renamed{{"package", "name"},        {"origin", "vendor"}, {"section", "group"},
                     {"maintainer", "packager"}, {"homepage", "url"},  {"source_rpm", "source"}};
  const Value all = package_info(context, args);
  Dict by_name;
  for (const auto& [name, entry] : all.as_dict()) {
    if (entry.is_dict() && str(entry.as_dict().take("status").value_or("ii")).at(1) != 'i') continue;
    for (const Value& record : entry.is_list() ? entry.as_list() : List{entry}) {
      for (const auto& [key, value] : std::exchange(record.as_dict(), {}))
        record.as_dict().set(renamed.get(key, key), value);
    }
    by_name.set(name, entry);
  }
  return by_name;
}

Value package_file_info(Context& context, const Args& args) {
  const PackageFile file = inspect_source(context, args.text("path"), args.text("saltenv"), args.flag("verify_ssl"));
  return Dict{{"name", file.name}, {"version", file.version}, {"arch", file.architecture}};
}

Value list_downloaded(Context& context, const Args&) { return downloaded_versions(context); }
Value list_holds(Context& context, const Args& args) {
  const Manager& tool = manager(context);
  Strings held = tool.holds(context);
  for (std::string& name : held) {
    const Strings versions = tool.versions_of(context, name);
    if (args.flag("full") && tool.has(kDnf) && !versions.empty())
      name += fmt::format("-{}{}.*", contains(versions.back(), ":") ? "" : "0:", versions.back());
  }
  return Value::list_of(held);
}

Value list_patches(Context& context, const Args& args) {
  refresh_if_asked(context, args);
  return manager(context).patches(context, args);
}

Value list_installed_patches(Context& context, const Args& args) {
  Dict installed;
  for (const auto& [id, patch] : manager(context).patches(context, args)) {
    if (patch.as_dict().get("installed").truthy()) installed.set(id, patch);
  }
  return installed;
}

constexpr const char* kKindsOfMember[] = {"mandatory", "optional", "default", "conditional"};

Value group_list(Context& context, const Args& args) { return manager(context).groups(context, args); }

Dict members_of(Context& context, const Args& args, const std::string& name, bool expand) {
  Dict group = manager(context).group(context, args, name);
  if (group.empty()) fail_for("name", fmt::format("Group '{}' not found", name));
  for (const char* kind : kKindsOfMember) group.set(kind, sorted(listify(group.get(kind))));
  if (!expand || group.get("type") != "environment group") return group;
  // An environment's members are groups, of which the optional ones are not installed with it.
  const Strings parts = to_strings(with_missing_items(listify(group.at("mandatory")), listify(group.at("default"))));
  for (const char* kind : kKindsOfMember) group.set(kind, List());
  for (const std::string& part : parts) {
    const Dict members = manager(context).group(context, args, part);
    for (const char* kind : kKindsOfMember)
      group.set(kind, sorted(with_missing_items(listify(group.at(kind)), listify(members.get(kind)))));
  }
  return group;
}

Value group_info(Context& context, const Args& args) {
  return members_of(context, args, args.text("name"), args.flag("expand"));
}

Value group_diff(Context& context, const Args& args) {
  const Dict group = members_of(context, args, args.text("name"), true);
  Dict diff;
  for (const char* kind : kKindsOfMember) {
    List present, absent;
    for (const std::string& name : to_strings(group.at(kind)))
      (manager(context).versions_of(context, name).empty() ? absent : present).emplace_back(name);
    diff.set(kind, Dict{{"installed", present}, {"not installed", absent}});
  }
  return diff;
}

constexpr Param kNames{"*names", "The packages."};
constexpr Param kPackages{"*packages", "The packages. By default, all."};
constexpr Param kGroup{"name", "The group."};
constexpr Param kAsList{"versions_as_list=False", "Give each version in a list."};
constexpr Param kRefresh{"refresh=True", "Refresh the package lists first."};
constexpr Param kIgnoreEpoch{"ignore_epoch=False", "Compare them without their epochs."};
constexpr Param kFailHard{"failhard=True", "For apt: fail if one is unknown."};
constexpr Param kAllVersions{"all_versions=False", "For rpm: give a list for each package, the newest first."};
constexpr Param kFields{"attr=None", "For rpm: only these fields."};
constexpr Param kOfSome[] = {kPackages, kOthers, kRoot};
constexpr Param kOfPaths[] = {{"*paths", "The files."}, kOthers, kRoot};
constexpr Param kLatest[] = {
    kNames,    kOthers,         kRefresh,
    kFromRepo, kCacheValidTime, {"show_installed=False", "Give the version even if it is installed."},
    kRoot};
constexpr Param kUpgrades[] = {
    kRefresh,        {"dist_upgrade=True", "For apt: as dist-upgrade would, adding and removing packages."},
    kOthers,         kFromRepo,
    kCacheValidTime, kRoot};
constexpr Param kHolds[] = {{"pattern=None", "Only tunes how Salt reads the list.", Support::NoEffect},
                            {"full=True", "For dnf: add the installed version to each name."},
                            kOthers};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"pkg.list_pkgs", "The installed packages, with their versions.",
     {kAsList, {"removed=False", "For apt: list those that are removed but not purged instead."},
      {"purge_desired=False", "For apt: list only those that are selected to be purged."}, kOthers, kRoot,
      {"attr=None", "For dnf and zypper: give each version as a dict, with `all` or some of epoch, version, release, arch, "
                    "install_date and install_date_time_t."}},
     rooted<list_pkgs>, {}, needs<kAnyManager>},
    {"pkg.version", "The installed version of a package, or ''. Several names, or a glob, give a dict.",
     {kNames, kOthers, kAsList, kRoot}, rooted<version>, {}, needs<kAnyManager>},
    {"pkg.version_cmp", "-1, 0 or 1, as the first version is older than, equal to or newer than the second.",
     {{"pkg1", "A version."}, {"pkg2", "Another."}, kIgnoreEpoch, kOthers}, version_cmp, {}, needs<kAnyManager>},
    {"pkg.latest_version", "The version that could be installed, or '' if there is no newer one. Several names give a dict.",
     {}, rooted<latest_version>, kLatest, needs<kAnyManager>},
    {"pkg.available_version", "The same as pkg.latest_version.", {}, rooted<latest_version>, kLatest, needs<kAnyManager>},
    {"pkg.upgrade_available", "Whether there is a newer version of a package.", {{"name", "The package."}, kOthers},
     upgrade_available, {}, needs<kAnyManager>},
    {"pkg.list_upgrades", "The packages that an upgrade would install, with their versions.", {}, rooted<list_upgrades>, kUpgrades,
     needs<kAnyManager>},
    {"pkg.list_updates", "The same as pkg.list_upgrades. Only for dnf and zypper.", {}, rooted<list_upgrades>, kUpgrades,
     needs<kRpm>},
    {"pkg.list_repo_pkgs", "The versions that the repositories offer, newest first.",
     {{"*args", "Names or globs. By default, every package."}, kOthers,
      {"byrepo=False", "Except for apt: give a dict for each repository."}},
     rooted<list_repo_pkgs>, {}, needs<kAnyManager>},
    {"pkg.list_downloaded", "The package files in the manager's cache, by name and version. Not for pacman or apk.",
     {kRoot, kOthers}, rooted<list_downloaded>, {}, needs<kApt | kRpm>},
    {"pkg.normalize_name", "A package's name without an architecture that goes without saying.",
     {{"name", "Such as `zsh:amd64` or `zsh.x86_64`."}}, normalize_name, {}, needs<kAnyManager>},
    {"pkg.parse_arch", "The name and the architecture in a package's name.",
     {{"name", "Such as `zsh:amd64` or `zsh.x86_64`."}}, parse_arch, {}, needs<kAnyManager>},
    {"pkg.owner", "The package that installed a file, or ''. Several paths give a dict.", {}, rooted<owner>, kOfPaths,
     needs<kAnyManager>},
    {"pkg.file_list", "The files of some packages, in one list.", {}, rooted<file_list>, kOfSome, needs<kAnyManager>},
    {"pkg.file_dict", "The files of some packages, in a list for each.", {}, rooted<file_dict>, kOfSome, needs<kAnyManager>},
    {"pkg.info_installed", "The fields of installed packages. Not for pacman or apk.", {kNames, kOthers, kFailHard, kRoot, kAllVersions, kFields},
     rooted<info_installed>, {}, needs<kApt | kRpm>},
    {"pkg.list_holds", "The held packages. Only for dnf and zypper.", {}, rooted<list_holds>, kHolds, needs<kRpm>},
    {"pkg.get_locked_packages", "The same as pkg.list_holds.", {}, rooted<list_holds>, kHolds, needs<kRpm>},
    {"pkg.list_patches", "The advisories, each with whether it is installed. Only for dnf and zypper.",
     {{"refresh=False", "Refresh the package lists first."}, kOthers, kRoot}, rooted<list_patches>, {}, needs<kRpm>},
    {"pkg.list_installed_patches", "The advisories that are installed. Only for dnf and zypper.", {kOthers, kRoot},
     rooted<list_installed_patches>, {}, needs<kRpm>},
    {"pkg.group_list", "The groups that are installed, and those that are available. Only for dnf and pacman.", {},
     rooted<group_list>, {}, needs<kDnf | kPacman>},
    {"pkg.group_info", "A group's mandatory, default, optional and conditional members. Only for dnf and pacman.",
     {kGroup, {"expand=False", "List an environment's packages instead of its groups."},
      {"ignore_groups=None", "Only tunes Salt's own search.", Support::NoEffect}, kOthers},
     rooted<group_info>, {}, needs<kDnf | kPacman>},
    {"pkg.group_diff", "Which members of a group are installed. Only for dnf and pacman.", {kGroup, kOthers}, rooted<group_diff>, {},
     needs<kDnf | kPacman>},
    {"lowpkg.bin_pkg_info", "The name, version and architecture of a package file.",
     {{"path", "Its path or URL."}, {"saltenv='base'", "The environment of a salt:// URL."},
      {"verify_ssl=True", "Check the certificate of an https:// URL."}},
     package_file_info, {}, needs<kAnyManager>},
    {"lowpkg.list_pkgs", "Installed packages, with their versions.", {}, rooted<installed_among>, kOfSome, needs<kApt | kRpm>},
    {"lowpkg.file_list", "The same as pkg.file_list.", {}, rooted<file_list>, kOfSome, needs<kApt | kRpm>},
    {"lowpkg.file_dict", "The same as pkg.file_dict.", {}, rooted<file_dict>, kOfSome, needs<kApt | kRpm>},
    {"lowpkg.info", "The fields of packages, by the names that dpkg or rpm has for them.",
     {kPackages, kOthers, kFailHard, kRoot, kAllVersions, kFields}, rooted<package_info>, {}, needs<kApt | kRpm>},
    {"lowpkg.owner", "The same as pkg.owner. Only for rpm.", {}, rooted<owner>, kOfPaths, needs<kRpm>},
    {"lowpkg.version_cmp", "The same as pkg.version_cmp. Only for rpm.",
     {{"ver1", "A version."}, {"ver2", "Another."}, kIgnoreEpoch}, version_cmp, {}, needs<kRpm>},
};
// clang-format on

}  // namespace
}  // namespace pkg

void add_pkg_query_functions(Registry& registry) { registry.add(pkg::kFunctions); }

}  // namespace brine
