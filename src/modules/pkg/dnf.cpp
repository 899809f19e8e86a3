// dnf and yum, for Red Hat and its relatives. dnf 4 is the one that has been tried.
#include <algorithm>

#include "base/regex.h"
#include "codec/toml.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/ini/document.h"
#include "modules/pkg/rpm.h"
#include "modules/tool.h"
#include "modules/words.h"

namespace brine::pkg {
namespace {

std::string program() {
  for (const char* name : {"dnf5", "dnf", "tdnf"}) {
    if (host::which(name)) return name;
  }
  return "yum";
}

bool is_dnf() { return program().starts_with("dnf"); }

Strings dnf(const Args& args, const Strings& words) {
  Strings argv = Strings{program(), "--quiet", "--assumeyes"} + root_option("--installroot");
  const auto add_each = [&](std::string_view parameter) {
    for (const std::string& value : comma_list(setting(args, parameter)))
      argv.push_back(fmt::format("--{}={}", parameter, value));
  };
  if (const Value only = chosen_repository(args); only.truthy()) {
    argv += {"--disablerepo=*", "--enablerepo=" + join(comma_list(only), ",")};
  } else {
    add_each("disablerepo");
    add_each("enablerepo");
  }
  for (const char* parameter : {"disableexcludes", "setopt", "exclude"}) add_each(parameter);
  if (const Value weak = setting(args, "install_recommends"); !weak.is_none())
    argv.push_back(fmt::format("--setopt=install_weak_deps={:d}", weak.truthy()));
  for (const std::string parameter : {"security", "bugfix", "cacheonly"})
    argv += words_if(setting(args, parameter).truthy(), {"--" + parameter});
  return argv + words_if(setting(args, "skip_verify").truthy(), {"--nogpgcheck"}) + words;
}

Strings download_option(const Args& args) {
  return words_if(setting(args, "downloadonly").truthy() || setting(args, "download_only").truthy(),
                  {"--downloadonly"});
}

// dnf fails if nothing matches, which is an answer too.
std::string ask_dnf(const Args& args, const Strings& words) {
  host::Finished done = ask_tool({.argv = dnf(args, words), .env = {{"LC_ALL", "C"}}});
  if (done.status != 0 && !contains(ascii_lower(done.err), "no matching"))
    fail(Fault::Command, "{}", done.err.empty() ? done.out : done.err);
  return std::move(done.out);
}

// Nullopt if the plugin is not there.
std::optional<std::string> lock_file() {
  for (const char* config : {"/etc/dnf/plugins/versionlock.conf", "/etc/yum/pluginconf.d/versionlock.conf"}) {
    const Value file = ini::Document(config).options_in("main").value_or(Dict()).get("locklist");
    if (file.truthy()) return below_root(str(file));
  }
  return std::nullopt;
}

// From NAME-EPOCH:VERSION-RELEASE.ARCH, or yum's EPOCH:NAME-VERSION-RELEASE.ARCH. Empty for an exclusion or a comment.
std::string locked_name(std::string_view line) {
  const std::optional<Regex::Match> match = Regex(R"((?:\d+:)?([^#!\s]\S*)-[^-]+-[^-]+)").full_match(trim(line));
  return match ? std::string(match->group(1)) : "";
}

class Dnf : public rpm::Manager {
 public:
  std::string_view provider() const override { return "yumpkg"; }
  unsigned features() const override { return kRpm | kDnf; }

  Offers offers(Context& context, const Args& args, const Strings& names) const override {
    return list(context, args, {"--showduplicates", is_dnf() ? "--available" : "available"}, names);
  }

  // Without --showduplicates, dnf heeds the repositories' priorities.
  Dict candidates(Context& context, const Args& args, const Strings& names) const override {
    return newest_of(list(context, args, {is_dnf() ? "--available" : "available"}, names));
  }

  Dict upgrades(Context& context, const Args& args) const override {
    return newest_of(list(context, args, {is_dnf() ? "--upgrades" : "updates"}, {}));
  }

  // dnf 4 has `download` only as a plugin, so it is asked to stop short of installing.
  Dict download(Context& context, const Args& args, const Step& package) const override {
    Step wanted = package;
    if (wanted.version.empty())
      wanted.version = str(newest_of(offers(context, args, {package.name})).get(package.name, ""));
    if (wanted.version.empty()) return {};
    const std::string folder = below_root(fmt::format("/var/cache/{}/packages", program()));
    const bool is_installed = std::ranges::count(versions_of(context, wanted.name), wanted.version) > 0;
    const Strings words = program() == "dnf5" ? Strings{"download", "--destdir=" + folder}
                                              : Strings{is_installed ? "reinstall" : "install", "--downloadonly",
                                                        "--downloaddir=" + folder};
    run(context, {dnf(args, words) + Strings{specification(wanted)}});
    for (const PackageFile& file : files_below(context, {folder})) {
      if (file.name == wanted.name && file.version == wanted.version) return {{"path", file.path}};
    }
    return {};
  }

  Value refresh(Context& context, const Args& args) const override {
    constexpr int kHasUpgrades = 100;
    run(context, {dnf(args, {"clean", "expire-cache"})});
    const int status = run(context, {dnf(args, {"check-update"})}).status;
    return status == 0 ? Value() : status == kHasUpgrades;
  }

  void install(Context& context, const Args& args, const Steps& steps) const override {
    for (const auto& [kind, verb] : {std::pair{Step::Kind::Install, "install"},
                                     {Step::Kind::Downgrade, "downgrade"},
                                     {Step::Kind::Reinstall, "reinstall"}}) {
      Strings packages;
      for (const Step& step : steps) {
        // Kernels stand side by side, so an older one is simply installed.
        const bool is_kernel = step.name == "kernel" || step.name == "kernel-core" || step.name == "kernel-devel";
        if ((is_kernel && step.kind == Step::Kind::Downgrade ? Step::Kind::Install : step.kind) == kind)
          packages.push_back(step.file.empty() ? specification(step) : step.file);
      }
      const Strings options = words_if(kind == Step::Kind::Install && is_dnf(), {"--best", "--allowerasing"});
      if (!packages.empty()) must_run(context, args, dnf(args, {verb}) + options + download_option(args) + packages);
    }
  }

  void remove(Context& context, const Args& args, const Steps& steps, bool /*purge*/) const override {
    Strings argv = dnf(args, {"remove"});
    for (const Step& step : steps) argv.push_back(specification(step));
    must_run(context, args, argv);
  }

  void upgrade(Context& context, const Args& args, const Strings& names) const override {
    Strings argv = dnf(args, {args.flag("minimal") ? "upgrade-minimal" : "upgrade"}) + download_option(args) +
                   words_if(!args.flag("obsoletes"), {"--setopt=obsoletes=0"});
    for (const auto& [option, value] : user_keywords(args.extra())) {
      if (value.truthy())
        argv.push_back(value.is_true() ? fmt::format("--{}", option) : fmt::format("--{}={}", option, value));
    }
    must_run(context, args, argv + operands("pkgs", names));
  }

  // From the plugin's own file, as asking dnf would take a second.
  Strings holds(Context&) const override {
    Dict names;
    if (program() == "dnf5") {
      const Value locks = toml::load(host::try_read_file(below_root("/etc/dnf/versionlock.toml")).value_or(""));
      for (const Value& lock : listify(locks.as_dict().get("packages"))) names.set(lock.as_dict().get("name"), true);
    }
    const std::string text = host::try_read_file(lock_file().value_or("")).value_or("");
    for (const std::string_view line : split_lines(text)) names.set(locked_name(line), true);
    names.erase("");
    return to_strings(names.keys());
  }

  void set_holds(Context& context, const Strings& names, bool hold) const override {
    if (program() == "dnf5") {
      const host::Finished done = run(context, {Strings{"dnf5", "versionlock", hold ? "add" : "delete"} +
                                                root_option("--installroot") + operands("name", names)});
      if (done.status != 0) fail(Fault::Command, "{}", done.err);
      return;
    }
    const std::optional<std::string> file = lock_file();
    if (!file)
      fail(Fault::Invocation, "Cannot proceed, {}-plugin-versionlock is not installed.",
           is_dnf() ? "python3-dnf" : "yum");
    const std::string old = host::try_read_file(*file).value_or("");
    std::string text;
    for (const std::string_view line : split_lines(old)) {
      if (std::ranges::count(names, locked_name(line)) == 0) text.append(line) += '\n';
    }
    for (const std::string& name : hold ? names : Strings()) {
      for (const std::string& version : versions_of(context, name))
        text += lock_line(split_architecture(name).before, version);
    }
    host::write_file(*file, text);
  }

  Dict patches(Context&, const Args& args) const override {
    const std::string listing = ask_dnf(args, {"updateinfo", "list", is_dnf() ? "--all" : "all"});
    Dict found;
    Regex(R"(^(i?) +(\S+) +\S+ +(\S+)$)", Regex::kMultiline).for_each(listing, [&](const Regex::Match& match) {
      Dict& patch = found.ensure(match.group(2), Dict{{"installed", true}, {"summary", List()}}).as_dict();
      if (match.group(1).empty()) patch.set("installed", false);
      patch.at("summary").as_list().emplace_back(match.group(3));
      return true;
    });
    return found;
  }

  void install_patches(Context& context, const Args& args, const Strings& ids) const override {
    must_run(context, args, dnf(args, {"upgrade", "--advisory=" + join(ids, ",")}) + download_option(args));
  }

  Dict groups(Context&, const Args& args) const override {
    const std::string listing = ask_dnf(args, {"group", "list", is_dnf() ? "--hidden" : "hidden"});
    Dict found{{"installed", List()},
               {"available", List()},
               {"installed environments", List()},
               {"available environments", List()},
               {"available languages", Dict()}};
    Value section;
    for (const std::string_view line : split_lines(listing)) {
      const Views words = split_words(line);
      if (line.ends_with("Groups:")) {
        section = found.get(ascii_lower(words[0]) + (words.size() > 2 ? " " + ascii_lower(words[1]) + "s" : ""));
      } else if (line.starts_with(' ') && section.is_list()) {
        section.as_list().emplace_back(trim(line));
      } else if (words.size() > 2 && (words.back() == "yes" || words.back() == "no")) {  // dnf 5 has a table.
        found.at(words.back() == "yes" ? "installed" : "available").as_list().emplace_back(words[0]);
      }
    }
    return found;
  }

  // dnf 4 lists members below a heading, and dnf 5 after a colon on each line.
  Dict group(Context&, const Args& args, const std::string& name) const override {
    const std::string listing = ask_dnf(args, Strings{"group", "info"} + operands("name", {name}));
    Dict found;
    Value members;
    for (const std::string_view line : split_lines(listing)) {
      const Partition field = partition(line, ":");
      const std::string key = ascii_lower(trim(field.before));
      const bool is_member = line.starts_with("  ") && members.is_list();
      if (!is_member && (key.ends_with(" packages") || key.ends_with(" groups"))) {
        members = found.ensure(partition(key, " ").before, List());
      } else if (key == "group" || key == "name" || key == "environment group") {
        if (found.contains("group")) break;
        found.update({{"group", trim(field.after)}, {"type", key == "environment group" ? key : "package group"}});
      } else if (key == "id" || key.ends_with("-id") || key == "description") {
        found.set(key == "description" ? key : "id", trim(field.after));
      }
      const std::string_view member = trim(field.found && program() == "dnf5" ? field.after
                                           : is_member                        ? line
                                                                              : "",
                                           " =+-");
      if (members.is_list() && !member.empty()) members.as_list().emplace_back(member);
    }
    return found.contains("group") ? found : Dict();
  }

 private:
  Strings cache_folders() const override {
    return {"/var/cache/dnf", "/var/cache/libdnf5", "/var/cache/yum", "/var/cache/tdnf"};
  }

  // yum wraps long lines, so the three columns may be parted by any space.
  Offers list(Context& context, const Args& args, const Strings& options, const Strings& names) const {
    const std::string listing = ask_dnf(args, Strings{"list"} + options + operands("name", names));
    Offers found;
    Regex(R"(^(\S+)\.(\w+)\s+(?:0:)?(\S+-\S+)\s+@?(\S+))", Regex::kMultiline)
        .for_each(listing, [&](const Regex::Match& match) {
          if (match.group(2) != "src")
            found.push_back({name_of(context, match.group(1), match.group(2)), std::string(match.group(3)),
                             std::string(match.group(4))});
          return true;
        });
    return found;
  }

  std::string specification(const Step& step) const {
    const Partition name = split_architecture(step.name);
    if (step.version.empty()) return operand("name", step.name);
    return operand("name", fmt::format("{}-{}{}{}", name.before, step.version, name.found ? "." : "", name.after));
  }

  static std::string lock_line(std::string_view name, const std::string& version) {
    const Partition epoch = contains(version, ":") ? partition(version, ":") : Partition{"0", version};
    return is_dnf() ? fmt::format("{}-{}:{}.*\n", name, epoch.before, epoch.after)
                    : fmt::format("{}:{}-{}.*\n", epoch.before, name, epoch.after);
  }
};

}  // namespace

const Manager& dnf_manager() {
  static const Dnf instance;
  return instance;
}

}  // namespace brine::pkg
