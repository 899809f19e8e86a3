// pacman, for Arch, and apk, for Alpine. Both keep one version of a package, and have databases that are plain to read.
#include <algorithm>

#include "base/regex.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/pkg/rpm.h"
#include "modules/tool.h"
#include "modules/words.h"

namespace brine::pkg {
namespace {

Strings lines_from(Strings argv) {
  const host::Finished done = ask_tool({.argv = std::move(argv), .env = {{"LC_ALL", "C"}}});
  const Views lines = split_lines(done.out);
  return {lines.begin(), lines.end()};
}

// From NAME-VERSION-RELEASE. Nothing if it is not that.
Offer split_name(std::string_view text) {
  const std::optional<Regex::Match> match = Regex(R"((\S+)-([^-\s]+-[^-\s]+))").full_match(text);
  return match ? Offer{std::string(match->group(1)), std::string(match->group(2))} : Offer();
}

bool matches_any(const Strings& patterns, std::string_view name) {
  return patterns.empty() ||
         std::ranges::any_of(patterns, [&](const std::string& pattern) { return glob_match(pattern, name); });
}

Strings names_in(const Steps& steps) {
  Strings names;
  for (const Step& step : steps) names.push_back(step.name);
  return names;
}

class Pacman : public CachingManager {
 public:
  std::string_view provider() const override { return "pacmanpkg"; }
  unsigned features() const override { return kPacman; }
  std::optional<int> compare(std::string_view left, std::string_view right) const override {
    return rpm::compare_versions(left, right, rpm::Dialect::Pacman);
  }

  PackageFile inspect(Context&, const std::string& path) const override {
    const host::Finished done = ask_tool({{"pacman", "-Qp", "--", path}});
    if (done.status != 0) fail(Fault::Command, "{}", done.err);
    const Partition fields = partition(done.out, " ");
    return {path, std::string(fields.before), std::string(fields.after)};
  }

  std::string owner_of(const std::string& path) const override {
    return ask_tool({{"pacman", "-Qqo", "--", path}}).out;
  }
  Strings files_of(const std::string& name) const override { return lines_from({"pacman", "-Qql", "--", name}); }

  Offers offers(Context&, const Args&, const Strings& names) const override {
    Offers found;
    for (const std::string& line : lines_from({"pacman", "-Sl"})) {
      const Views words = split_words(line);
      if (words.size() > 2 && matches_any(names, words[1]))
        found.push_back({std::string(words[1]), std::string(words[2]), std::string(words[0])});
    }
    return found;
  }

  // The first repository that has a package wins, whatever its version.
  Dict candidates(Context& context, const Args& args, const Strings& names) const override {
    Dict first;
    for (const Offer& offer : offers(context, args, names)) first.ensure(offer.name, offer.version);
    return first;
  }

  Dict upgrades(Context&, const Args&) const override {
    Dict found;
    for (const std::string& line : lines_from({"pacman", "-Qu"})) {
      if (const Views words = split_words(line); words.size() == 4)
        found.set(words[0], words[3]);  // Else it is ignored.
    }
    return found;
  }

  Value refresh(Context& context, const Args& args) const override {
    const host::Finished done = must_run(context, args, {"pacman", "-Sy"});
    Dict fetched;
    for (const std::string_view line : split_lines(done.out)) {
      if (line.starts_with(' ')) fetched.set(split_words(line).at(0), !line.ends_with("is up to date"));
    }
    return fetched;
  }

  void install(Context& context, const Args& args, const Steps& steps) const override {
    const bool from_files = !steps[0].file.empty();
    const bool reinstalls = std::ranges::count(steps, Step::Kind::Reinstall, &Step::kind) > 0;
    // Arch does not support new packages on an old system.
    const bool upgrades_all = args["sysupgrade"].is_none() ? means_true(args["refresh"]) : args.flag("sysupgrade");
    Strings argv = Strings{"pacman",
                           from_files     ? "-U"
                           : upgrades_all ? "-Su"
                                          : "-S",
                           "--noconfirm", "--noprogressbar"} +
                   words_if(!reinstalls, {"--needed"}) + Strings{"--"};
    for (const Step& step : steps) argv.push_back(from_files ? step.file : Target{step.name, step.version}.describe());
    must_run(context, args, argv);
  }

  void remove(Context& context, const Args& args, const Steps& steps, bool purge) const override {
    must_run(context, args,
             Strings{"pacman", purge ? "-Rs" : "-R", "--noconfirm", "--noprogressbar", "--"} + names_in(steps));
  }

  void upgrade(Context& context, const Args& args, const Strings& names) const override {
    const bool only_downloads = args.flag("downloadonly") || args.flag("download_only");
    must_run(context, args,
             Strings{"pacman", names.empty() ? "-Su" : "-S", "--needed", "--noconfirm", "--noprogressbar"} +
                 words_if(only_downloads, {"--downloadonly"}) + Strings{"--"} + names);
  }

  Dict groups(Context& context, const Args&) const override {
    std::map<std::string, std::pair<size_t, size_t>> counts;  // Of members that are installed, and of all.
    for (const std::string& line : lines_from({"pacman", "-Sgg"})) {
      const Partition entry = partition(line, " ");
      auto& [present, all] = counts[std::string(entry.before)];
      present += versions_of(context, std::string(entry.after)).size();
      ++all;
    }
    Dict found{{"installed", List()}, {"partially_installed", List()}, {"available", List()}};
    for (const auto& [name, count] : counts)
      found.at(count.first == 0             ? "available"
               : count.first < count.second ? "partially_installed"
                                            : "installed")
          .as_list()
          .emplace_back(name);
    return found;
  }

  Dict group(Context&, const Args&, const std::string& name) const override {
    const Strings members = lines_from({"pacman", "-Sgq", "--", name});
    return members.empty() ? Dict() : Dict{{"default", Value::list_of(members)}};
  }

 private:
  // Each package has a folder, named NAME-VERSION-RELEASE.
  Installed read_database(Context&) const override {
    const std::string folder = ask_tool({{"pacman-conf", "DBPath"}}).out + "/local";
    Installed packages;
    for (const std::string& entry : host::is_directory(folder) ? host::list_directory(folder) : Strings()) {
      if (const Offer package = split_name(entry); !package.name.empty()) packages[package.name] = {package.version};
    }
    return packages;
  }
};

// 1.2.3a_rc1_p2-r4, as numbers to be compared in turn. Nullopt if it is not a version.
std::optional<std::vector<int64_t>> apk_key(std::string_view version, bool with_release) {
  constexpr std::string_view kSuffixes[] = {"alpha", "beta", "pre", "rc", "", "cvs", "svn", "git", "hg", "p"};
  const auto match =
      Regex(R"((\d+(?:\.\d+)*)([a-z]?)((?:_[a-z]+\d*)*)(?:~[0-9a-f]+)?(?:-r(\d+))?)").full_match(version);
  if (!match) return std::nullopt;
  std::vector<int64_t> key;
  for (const std::string_view number : split(match->group(1), "."))
    key.push_back(parse_int(number).value_or(INT64_MAX));
  key.insert(key.end(), {-1, match->group(2).empty() ? 0 : match->group(2)[0]});
  Views suffixes = split(match->group(3), "_");
  std::ranges::rotate(suffixes, suffixes.begin() + 1);  // The empty one goes last, and marks the end.
  for (const std::string_view suffix : suffixes) {
    const std::string_view word = trim_right(suffix, "0123456789");
    key.insert(key.end(), {std::ranges::find(kSuffixes, word) - std::begin(kSuffixes),
                           parse_int(suffix.substr(word.size())).value_or(0)});
  }
  if (with_release) key.push_back(parse_int(match->group(4)).value_or(0));
  return key;
}

// Not tried on the real thing.
class Apk : public CachingManager {
 public:
  std::string_view provider() const override { return "apkpkg"; }
  unsigned features() const override { return kApk; }
  std::optional<int> compare(std::string_view left, std::string_view right) const override {
    const bool with_release = contains(left, "-r") && contains(right, "-r");
    const auto mine = apk_key(left, with_release), theirs = apk_key(right, with_release);
    if (!mine || !theirs) return std::nullopt;
    return *mine < *theirs ? -1 : *mine > *theirs ? 1 : 0;
  }

  PackageFile inspect(Context&, const std::string& path) const override {
    Dict fields;
    for (const std::string& line : lines_from({"tar", "-xzOf", path, ".PKGINFO"}))
      fields.set(partition(line, " = ").before, partition(line, " = ").after);
    if (!fields.contains("pkgname")) fail(Fault::Command, "it has no .PKGINFO");
    return {path, str(fields.get("pkgname")), str(fields.get("pkgver")), str(fields.get("arch"))};
  }

  std::string owner_of(const std::string& path) const override {
    const std::string report = ask_tool({{"apk", "info", "--who-owns", "--", path}}).out;
    return split_name(partition(report, " is owned by ").after).name;
  }

  Strings files_of(const std::string& name) const override {
    Strings files;
    for (const std::string& line : lines_from({"apk", "info", "--contents", "--", name})) {
      if (!line.empty() && !line.ends_with(" contains:")) files.push_back("/" + line);
    }
    return files;
  }

  Offers offers(Context&, const Args&, const Strings& names) const override {
    Offers found;
    for (const std::string& line : lines_from(Strings{"apk", "search", "--all", "--exact", "--"} + names)) {
      if (Offer offer = split_name(line); !offer.name.empty() && matches_any(names, offer.name))
        found.push_back(std::move(offer));
    }
    return found;
  }

  Dict upgrades(Context&, const Args&) const override {
    Dict found;
    for (const std::string& line : lines_from({"apk", "version", "--limit", "<"})) {
      if (const Views words = split_words(line); words.size() > 2 && words[1] == "<")
        found.set(split_name(words[0]).name, words[2]);
    }
    return found;
  }

  Value refresh(Context& context, const Args& args) const override {
    const host::Finished done = must_run(context, args, {"apk", "update"});
    Dict fetched;
    for (const std::string_view line : split_lines(done.out)) {
      if (line.ends_with(']')) fetched.set(trim_right(partition(line, "[").after, "]"), true);
    }
    return fetched;
  }

  void install(Context& context, const Args& args, const Steps& steps) const override {
    Strings added, repaired;
    for (const Step& step : steps) {
      // "=" takes a whole version, and "~" the start of one.
      const std::string pin = step.version.empty() ? "" : (contains(step.version, "-r") ? "=" : "~") + step.version;
      if (step.kind == Step::Kind::Reinstall) repaired.push_back(step.name);
      if (step.kind != Step::Kind::Reinstall) added.push_back(step.file.empty() ? step.name + pin : step.file);
    }
    const Strings options = words_if(std::ranges::any_of(steps, &Step::is_installed), {"--upgrade"}) +
                            words_if(args.flag("skip_verify"), {"--allow-untrusted"});
    if (!added.empty()) must_run(context, args, Strings{"apk", "add"} + options + Strings{"--"} + added);
    if (!repaired.empty()) must_run(context, args, Strings{"apk", "fix", "--reinstall", "--"} + repaired);
  }

  void remove(Context& context, const Args& args, const Steps& steps, bool purge) const override {
    must_run(context, args, Strings{"apk", "del"} + words_if(purge, {"--purge"}) + Strings{"--"} + names_in(steps));
  }

  void upgrade(Context& context, const Args& args, const Strings& names) const override {
    if (args.flag("downloadonly") || args.flag("download_only"))
      Args::reject("downloadonly", "'downloadonly' is not for apkpkg");
    must_run(context, args, Strings{"apk", "upgrade", "--"} + names);
  }

 private:
  static constexpr const char* kDatabase = "/lib/apk/db/installed";

  bool is_locked(const host::Finished& done) const override {
    return contains(done.err, "Unable to lock database: temporary");
  }
  Strings database_files() const override { return {kDatabase}; }

  Installed read_database(Context&) const override {
    const std::string text = host::read_file(kDatabase);
    Installed packages;
    std::string name;
    for (const std::string_view line : split_lines(text)) {
      if (line.starts_with("P:")) name = line.substr(2);
      if (line.starts_with("V:")) packages[name].emplace_back(line.substr(2));
    }
    return packages;
  }
};

}  // namespace

const Manager& pacman_manager() {
  static const Pacman instance;
  return instance;
}

const Manager& apk_manager() {
  static const Apk instance;
  return instance;
}

}  // namespace brine::pkg
