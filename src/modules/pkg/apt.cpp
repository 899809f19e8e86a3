// apt and dpkg, for Debian and its descendants.
#include "modules/pkg/apt.h"

#include <algorithm>
#include <ctime>

#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/pkg/dpkg.h"
#include "modules/tool.h"
#include "modules/words.h"
#include "value/order.h"

namespace brine {
namespace apt {
namespace {

using pkg::Step;

Strings apt_get(const Args& args, const std::string& action) {
  const auto is_set = [&](std::string_view name) { return setting(args, name).truthy(); };
  Strings argv = {"apt-get", "-q", "-y", action, "-o"};
  argv += is_set("force_conf_new")
              ? Strings{"DPkg::Options::=--force-confnew"}
              : Strings{"DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef"};
  for (const auto& [name, option] : {std::pair{"force_yes", "--force-yes"},
                                     {"skip_verify", "--allow-unauthenticated"},
                                     {"only_upgrade", "--only-upgrade"},
                                     {"downloadonly", "--download-only"},
                                     {"download_only", "--download-only"},
                                     {"allow_downgrades", "--allow-downgrades"}}) {
    if (is_set(name)) argv.emplace_back(option);
  }
  if (!setting(args, "install_recommends").is_none())
    argv.emplace_back(is_set("install_recommends") ? "--install-recommends" : "--no-install-recommends");
  if (const Value release = pkg::chosen_repository(args); release.truthy()) argv += {"-t", str(release)};
  return argv;
}

bool lists_are_fresh(const Args& args) {
  const std::optional<struct stat> lists = host::stat_of("/var/lib/apt/lists");
  return args.flag("cache_valid_time") && lists &&
         lists->st_mtime + args.integer("cache_valid_time") > std::time(nullptr);
}

void load_debconf(Context& context, const std::string& source) {
  const std::optional<std::string> path = file::fetch(context, source, context.saltenv());
  if (!path || !tool_succeeds(context, {"debconf-set-selections", *path}))
    fail_for("debconf", fmt::format("Unable to load debconf selections from {}", source));
}

Dict ask_policy(const Value& release, const Strings& names) {
  Strings argv = {"apt-cache", "-q", "policy"};
  if (release.truthy()) argv += {"-o", fmt::format("APT::Default-Release={}", release)};
  const host::Finished done = ask_tool({.argv = argv + Strings{"--"} + names, .env = {{"LC_ALL", "C"}}});
  if (done.status != 0) fail(Fault::Command, "{}", done.err);
  Dict found;
  std::string_view name;
  for (const std::string_view line : split_lines(done.out)) {
    if (!line.starts_with(' ') && line.ends_with(':')) name = line.substr(0, line.size() - 1);
    const Partition field = partition(trim(line), ": ");
    if (field.before == "Candidate" && field.after != "(none)") found.set(name, field.after);
  }
  return found;
}

struct KnownCandidates {
  uint64_t as_of = 0;
  Dict versions;  // None for a package that has none.
};

// Others may be patterns to apt, or come back spelt differently.
bool is_plain_name(const std::string& name) {
  return !name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == name.npos &&
         name[0] != '-';
}

Strings names_in_run(const Context& context) {
  Strings names;
  for (const Value& chunk : context.state->all_chunks()) {
    const Dict& low = chunk.as_dict();
    if (low.get("state") != "pkg" || (low.get("fun") != "installed" && low.get("fun") != "latest")) continue;
    for (const Value& item : listify(low.get("pkgs", low.get("name")))) {
      const std::string name = str(item.is_dict() && item.truthy() ? item.as_dict().begin()->key : item);
      if (is_plain_name(name)) names.push_back(name);
    }
  }
  return names;
}

class Apt : public pkg::Manager {
 public:
  std::string_view provider() const override { return "aptpkg"; }
  unsigned features() const override { return pkg::kApt; }

  Dict installed(Context& context) const override {
    Dict versions;
    for (const auto& [name, package] : dpkg::packages(context)) {
      if (package.is_installed()) versions.set(name, List{package.version});
    }
    return versions;
  }

  Strings versions_of(Context& context, const std::string& name) const override {
    const dpkg::Packages& packages = dpkg::packages(context);
    const auto found = packages.find(name);
    return found != packages.end() && found->second.is_installed() ? Strings{found->second.version} : Strings();
  }

  std::optional<int> compare(std::string_view left, std::string_view right) const override {
    return dpkg::compare_versions(left, right);
  }

  Partition split_architecture(std::string_view name) const override { return partition(name, ":"); }
  bool is_native(Context& context, std::string_view architecture) const override {
    return architecture == "all" || architecture == "any" || context.grain("osarch") == architecture;
  }

  pkg::PackageFile inspect(Context& context, const std::string& path) const override {
    const host::Finished done =
        ask_tool({{"dpkg-deb", "--showformat=${Package} ${Version} ${Architecture}", "--show", "--", path}});
    const Views fields = split_words(done.out);
    if (done.status != 0 || fields.size() != 3) fail(Fault::Command, "{}", done.err);
    return file_of(context, path, fields);
  }

  std::string owner_of(const std::string& path) const override {
    const std::string report = ask_tool({{"dpkg-query", "--search", "--", path}}).out;
    for (const std::string_view line : split_lines(report)) {
      if (!contains(line, "diversion ")) return std::string(partition(line, ":").before);
    }
    return "";
  }

  Strings files_of(const std::string& name) const override {
    const std::string report = ask_tool({{"dpkg-query", "--listfiles", "--", name}}).out;
    const Views lines = split_lines(report);
    return {lines.begin(), lines.end()};
  }

  pkg::Offers offers(Context&, const Args&, const Strings& names) const override {
    const host::Finished done =
        ask_tool({names.empty() ? Strings{"apt-cache", "dump"} : Strings{"apt-cache", "show", "--"} + names});
    pkg::Offers found;
    std::string name;
    for (const std::string_view line : split_lines(done.out)) {
      const Partition field = partition(names.empty() ? trim(line) : line, ": ");
      if (field.before == "Package") name = field.after;
      if (field.before == "Version") found.push_back({name, std::string(field.after)});
    }
    return found;
  }

  // apt takes as long to answer for one package as for a hundred, so it is also asked about those of the other states.
  Dict candidates(Context& context, const Args& args, const Strings& names) const override {
    const Value release = pkg::chosen_repository(args);
    if (release.truthy() || !context.state || !std::ranges::all_of(names, is_plain_name))
      return ask_policy(release, names);
    auto& known = context.memo.get<KnownCandidates>();
    const auto is_known = [&](const std::string& name) { return known.versions.contains(name); };
    if (known.as_of != context.changes_made() || !std::ranges::all_of(names, is_known)) {
      const Strings all = names + names_in_run(context);
      known = {context.changes_made(), ask_policy({}, all)};
      for (const std::string& name : all) known.versions.ensure(name, {});
    }
    Dict found;
    for (const std::string& name : names) {
      if (const Value version = known.versions.at(name); !version.is_none()) found.set(name, version);
    }
    return found;
  }

  Dict upgrades(Context&, const Args& args) const override {
    const host::Finished done =
        ask_tool({Strings{"apt-get", "--just-print", args.flag("dist_upgrade") ? "dist-upgrade" : "upgrade"} +
                  option_from(args, "fromrepo", "-t")});
    if (done.status != 0) fail(Fault::Command, "Failed to get upgrades: {}", done.err.empty() ? done.out : done.err);
    Dict found;
    for (const std::string_view line : split_lines(done.out)) {
      const Views words = split_words(line);
      if (words.size() > 2 && words[0] == "Conf") found.set(words[1], trim_left(words[2], "("));
    }
    return found;
  }

  // apt names each NAME_VERSION_ARCHITECTURE.deb, so none has to be opened.
  std::vector<pkg::PackageFile> downloads(Context& context) const override {
    const std::string folder = ask_tool({{"apt-config", "shell", "X", "Dir::Cache::Archives/d"}}).out;
    std::vector<pkg::PackageFile> files;
    for (const std::string& file : host::glob(path::join(trim(partition(folder, "=").after, "'"), "*.deb"))) {
      const std::string stem = replace_all(path::basename(file.substr(0, file.rfind('.'))), "%3a", ":");
      if (const Views parts = split(stem, "_"); parts.size() == 3) files.push_back(file_of(context, file, parts));
    }
    return files;
  }

  Value refresh(Context& context, const Args& args) const override {
    if (lists_are_fresh(args)) return Dict();
    const host::Finished done = must_run(context, args, {"apt-get", "-q", "update"});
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

  void install(Context& context, const Args& args, const pkg::Steps& steps) const override {
    if (args.flag("debconf")) load_debconf(context, args.text("debconf"));
    const auto has_any = [&](Step::Kind kind) { return std::ranges::count(steps, kind, &Step::kind) > 0; };
    Strings argv = apt_get(args, "install") + words_if(has_any(Step::Kind::Downgrade), {"--allow-downgrades"}) +
                   words_if(has_any(Step::Kind::Reinstall), {"--reinstall"}) + Strings{"--"};
    for (const Step& step : steps)
      argv.push_back(step.file.empty() ? pkg::Target{step.name, step.version}.describe() : step.file);
    must_run(context, args, argv);
  }

  void remove(Context& context, const Args& args, const pkg::Steps& steps, bool purge) const override {
    Strings argv = {"apt-get", "-q", "-y", purge ? "purge" : "remove", "--"};
    for (const Step& step : steps) argv.push_back(step.name);
    must_run(context, args, argv);
  }

  void upgrade(Context& context, const Args& args, const Strings& names) const override {
    must_run(context, args,
             names.empty() ? apt_get(args, args.flag("dist_upgrade") ? "dist-upgrade" : "upgrade")
                           : apt_get(args, "install") + Strings{"--only-upgrade", "--"} + names);
  }

  Strings holds(Context& context) const override {
    Strings names;
    for (const auto& [name, package] : dpkg::packages(context)) {
      if (package.selection == "hold") names.push_back(name);
    }
    return names;
  }

  void set_holds(Context& context, const Strings& names, bool hold) const override {
    select(context, names, hold ? "hold" : "install");
  }

 private:
  bool is_locked(const host::Finished& done) const override {
    return contains(done.err, "Could not get lock") || contains(done.err, "locked by another process");
  }

  // From its name, version and architecture.
  pkg::PackageFile file_of(Context& context, const std::string& path, const Views& fields) const {
    return {path, normalize(context, fmt::format("{}:{}", fields[0], fields[2])), std::string(fields[1]),
            std::string(fields[2])};
  }
};

}  // namespace

Dict leftover_versions(Context& context) {
  Dict versions;
  for (const auto& [name, package] : dpkg::packages(context)) {
    if (package.has_leftovers()) versions.set(name, package.version);
  }
  return versions;
}

std::string selection_of(Context& context, const std::string& name) {
  const dpkg::Packages& packages = dpkg::packages(context);
  const auto found = packages.find(name);
  return found == packages.end() ? "" : found->second.selection;
}

void select(Context& context, const Strings& names, std::string_view selection) {
  if (names.empty()) return;
  std::string lines;
  for (const std::string& name : names) {
    if (name.find_first_of(kWhitespace) != std::string::npos)
      fail(Fault::Invocation, "'{}' is not a package name", name);
    lines += fmt::format("{} {}\n", name, selection);
  }
  const host::Finished done = pkg::apt_manager().run(context, {.argv = {"dpkg", "--set-selections"}, .input = lines});
  if (done.status != 0) fail(Fault::Command, "Failed to select {} for {}: {}", join(names, ", "), selection, done.err);
}

}  // namespace apt

const pkg::Manager& pkg::apt_manager() {
  static const apt::Apt instance;
  return instance;
}

}  // namespace brine
