// The pip and virtualenv states.
#include "modules/pip/pip.h"

#include <algorithm>

#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "host/url.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/pip/requirement.h"
#include "modules/words.h"

namespace brine {
namespace pip {
namespace {

using Requirements = std::vector<Requirement>;

// Those of the arguments that were given, as keywords.
Dict picked(const Args& args, std::initializer_list<std::string_view> parameters) {
  const Dict given = args.keywords();
  Dict keywords;
  for (const std::string_view parameter : parameters) {
    if (given.contains(parameter)) keywords.set(parameter, given.at(parameter));
  }
  return keywords;
}

// For a message. The @ of git+https://host/project@tag is not that of a password.
std::string shown(const std::string& text) {
  return Url::parse(text).credentials.empty() || contains(text, "ssh://") ? text : redact_url(text);
}

std::string error_in(const Value& report) {
  const Dict& fields = report.as_dict();
  return fields.contains("stdout") ? fmt::format("Error: {} {}", fields.get("stdout"), fields.get("stderr"))
                                   : fmt::format("Error: {}", fields.get("comment"));
}

class Installation {
 public:
  Installation(Context& context, const Args& args)
      : context_(context), args_(args), bin_env_(args[args.flag("bin_env") ? "bin_env" : "pip_bin"]) {}

  Plan plan() {
    if (args_.flag("pkgs") && !args_["pkgs"].is_list())
      return failed("pkgs argument must be formatted as a list").blame("pkgs");
    try {
      installed_ = installed_versions();
    } catch (const Error& error) {
      if (args_.flag("user") && !host::user_named(args_.text("user")))
        return failed("User {} does not exist", args_["user"]).blame("user");
      return failed("Error installing '{}': {}", shown(args_.text("name")), error.message()).blame(error.argument());
    }
    if (std::optional<Outcome> refusal = refuse_wheel_options(context_, args_, bin_env_)) return *refusal;
    if (args_.flag("requirements") || args_.flag("editable"))
      return {preview_files(), [self = *this] { return self.install_files(); }};
    for (Requirement& requirement : wanted()) {
      if (std::optional<std::string> remark = remark_if_satisfied(requirement)) {
        remarks_ += *remark + "\n";
      } else {
        missing_.push_back(std::move(requirement));
      }
    }
    if (missing_.empty())
      return ok("{}All specified packages are already installed{}", remarks_,
                args_.flag("upgrade") ? " and up-to-date" : "");
    const Strings all = lines_wanted();
    return {all.size() > 1 ? would("Python package(s) set to be installed:\n{}", describe_missing("\n"))
                           : would("Python package {} is set to be installed", describe_missing("")),
            [self = *this] { return self.install_packages(); }};
  }

 private:
  Strings lines_wanted() const {
    Strings lines;
    for (const Value& item : listify(args_[args_.flag("pkgs") ? "pkgs" : "name"])) {
      if (!item.is_dict()) lines.push_back(str(item));
      for (const auto& [name, condition] : item.is_dict() ? item.as_dict() : Dict())
        lines.push_back(fmt::format("{} {}", name, condition));
    }
    return lines;
  }

  Requirements wanted() const {
    Requirements requirements;
    try {
      for (const std::string& line : lines_wanted()) requirements.push_back(Requirement::parse(line));
    } catch (const Error& error) {
      Args::reject(args_.flag("pkgs") ? "pkgs" : "name", error.message());
    }
    return requirements;
  }

  std::string describe_missing(std::string_view separator) const {
    Strings texts;
    for (const Requirement& requirement : missing_) texts.push_back(shown(requirement.text));
    return join(texts, separator);
  }

  Value call(std::string_view function, Dict keywords) const {
    keywords.update(picked(args_, {"user", "cwd", "env_vars"}));
    keywords.set("bin_env", bin_env_);
    return context_.call(function, {}, std::move(keywords));
  }

  Dict installed_versions() const {
    if (args_.flag("target")) return distributions_in(args_.text("target")).value_or(Dict());
    return call("pip.list", {}).as_dict();
  }

  std::optional<std::string> newest_offered(const Requirement& requirement) const {
    Dict keywords =
        picked(args_, {"index_url", "extra_index_url", "find_links", "no_index", "trusted_host", "cert", "proxy"});
    const bool early = args_.flag("pre_releases") || requirement.names_prerelease();
    keywords.update(
        {{"pkg", requirement.name}, {"include_alpha", early}, {"include_beta", early}, {"include_rc", early}});
    const Strings offered = to_strings(call("pip.list_all_versions", std::move(keywords)));
    const auto newest = std::find_if(offered.rbegin(), offered.rend(),
                                     [&](const std::string& version) { return requirement.accepts(version); });
    return newest == offered.rend() ? std::nullopt : std::optional(*newest);
  }

  std::optional<std::string> remark_if_satisfied(const Requirement& requirement) const {
    const Value version = installed_.get(requirement.name);
    if (version.is_none() || !requirement.accepts(str(version))) return std::nullopt;
    if (args_.flag("ignore_installed") || args_.flag("force_reinstall")) return std::nullopt;
    if (args_.flag("upgrade")) {
      if (contains(requirement.text, "/")) return std::nullopt;  // Only pip can tell what is at a URL.
      const std::optional<std::string> newest = newest_offered(requirement);
      if (!newest) {
        return fmt::format(
            "Python package {} was already installed and\nthe available upgrade doesn't fulfills the version "
            "requirements",
            requirement.name);
      }
      if (Version::parse(*newest) > Version::parse(str(version))) return std::nullopt;
    }
    return fmt::format("Python package {} was already installed", shown(requirement.text));
  }

  Value run_pip(const List& packages) const {
    Dict keywords = args_.keywords();
    for (const Dict::Entry& stray : args_.extra()) keywords.erase(stray.key);
    for (const char* own : {"name", "pip_bin", "repo"}) keywords.erase(own);
    keywords.update({{"pkgs", packages}, {"saltenv", context_.saltenv()}, {"disable_version_check", true}});
    return call("pip.install", std::move(keywords));
  }

  Outcome install_packages() const {
    List lines;
    for (const Requirement& requirement : missing_) lines.emplace_back(requirement.text);
    const Value report = run_pip(lines);
    if (!succeeded(report))
      return failed("{}Failed to install packages: {}. {}", remarks_, describe_missing(", "), error_in(report));
    const Dict now = installed_versions();
    Dict changes;
    for (const Requirement& requirement : installed_something(report) ? missing_ : Requirements()) {
      const Value version = now.get(requirement.name);
      changes.set(
          version.is_none() ? shown(requirement.text) + "==???" : fmt::format("{}=={}", requirement.name, version),
          "Installed");
    }
    return ok("{}All packages were successfully installed", remarks_).with_changes(changes);
  }

  Outcome preview_files() const {
    Strings sentences;
    if (args_.flag("requirements"))
      sentences.push_back(fmt::format("Requirements file '{}' will be processed.", args_["requirements"]));
    if (args_.flag("editable")) {
      sentences.push_back(
          fmt::format(R"(Package will be installed in editable mode (i.e. setuptools "develop mode") from {}.)",
                      shown(str(args_["editable"]))));
    }
    return would("{}", join(sentences, " "));
  }

  Outcome install_files() const {
    const Value report = run_pip({});
    const Value& files = args_["requirements"];
    const std::string project = shown(str(args_["editable"]));
    Strings sentences;
    Dict changes;
    if (!succeeded(report)) {
      if (files.truthy()) sentences.push_back(fmt::format(R"(Unable to process requirements file "{}")", files));
      if (args_.flag("editable")) sentences.push_back(fmt::format("Unable to install from VCS checkout {}.", project));
      return failed("{} {}", join(sentences, " "), error_in(report));
    }
    if (files.truthy() && installed_something(report)) {
      changes.set("requirements", true);
      sentences.push_back(fmt::format("Successfully processed requirements file {}.", files));
    } else if (files.truthy()) {
      sentences.emplace_back("Requirements were already installed.");
    }
    if (args_.flag("editable")) {
      changes.set("editable", true);
      sentences.push_back(fmt::format("Package successfully installed from VCS checkout {}.", project));
    }
    return ok("{}", join(sentences, " ")).with_changes(changes);
  }

  Context& context_;
  const Args& args_;
  Value bin_env_;
  Dict installed_;
  Requirements missing_;
  std::string remarks_;  // A line for each requirement that is met.
};

Plan plan_installed(Context& context, const Args& args) {
  const Plan plan = Installation(context, args).plan();
  const auto named = [&args](Outcome outcome) {
    if (args["pkgs"].is_list() && args.flag("pkgs")) outcome.extra.set("name", join(to_strings(args["pkgs"]), ";"));
    return outcome;
  };
  if (plan.is_settled()) return named(plan.preview());
  return {named(plan.preview()), [=] { return named(plan.apply()); }};
}

Plan plan_removed(Context& context, const Args& args) {
  const Value& name = args["name"];
  const auto is_installed = [&] {
    const Value installed = context.call("pip.list", {}, picked(args, {"bin_env", "user", "cwd"}));
    return installed.as_dict().contains(normalize(args.text("name")));
  };
  try {
    if (!is_installed()) return ok("Package is not installed.");
  } catch (const Error& error) {
    return failed("Error uninstalling '{}': {}", name, error.message()).blame(error.argument());
  }
  return {would("Package {} is set to be removed", name), [&context, &args, &name, is_installed]() -> Outcome {
            Dict keywords = picked(args, {"requirements", "bin_env", "log", "proxy", "timeout", "user", "cwd"});
            keywords.set("saltenv", context.saltenv());
            const Value report = context.call("pip.uninstall", {List{name}}, std::move(keywords));
            // pip passes over a package that belongs to the system, and still succeeds.
            if (!succeeded(report) || is_installed()) return failed("Could not remove package. {}", error_in(report));
            return ok("Package was successfully removed.").with_change(name, "Removed");
          }};
}

Plan plan_uptodate(Context& context, const Args& args) {
  const Dict where = picked(args, {"bin_env", "user", "cwd"});
  try {
    if (!context.call("pip.list_upgrades", {}, where).truthy()) return ok("System is already up-to-date.");
  } catch (const Error& error) {
    return failed("{}", error.message()).blame(error.argument());
  }
  return {would("System update will be performed"), [&context, where]() -> Outcome {
            const Value report = context.call("pip.upgrade", {}, where);
            const Dict& fields = report.as_dict();
            if (fields.get("result").is_false()) return {false, fields.get("comment"), fields.get("changes")};
            return ok("Upgrade successful.").with_changes(report);
          }};
}

// Lines of a requirements file for all that is in a virtualenv.
Strings frozen(Context& context, const Args& args) {
  return to_strings(context.call("pip.freeze", {args["name"], args["user"]}));
}

Value only_in(Strings some, const Strings& others) {
  std::erase_if(some, [&](const std::string& line) { return std::ranges::count(others, line) > 0; });
  return some.empty() ? "" : Value::list_of(some);
}

// Whether pip would have nothing to do, as far as can be told without starting it.
bool has_all_packages(const Args& args) {
  if (args.flag("requirements") || args.flag("pip_upgrade") || args.flag("pip_ignore_installed")) return false;
  if (!args.flag("pip_pkgs")) return true;
  const std::optional<std::string> folder = isolated_site_packages(args.text("name"));
  const Dict installed = (folder ? distributions_in(*folder) : std::nullopt).value_or(Dict());
  return std::ranges::all_of(comma_list(args["pip_pkgs"]), [&](const std::string& line) {
    if (line.find_first_of("[;/@") != std::string::npos) return false;
    const Requirement requirement = Requirement::parse(line);
    return installed.contains(requirement.name) && requirement.accepts(str(installed.at(requirement.name)));
  });
}

Outcome fill_virtualenv(Context& context, const Args& args, Outcome outcome) {
  Dict keywords =
      picked(args, {"requirements", "process_dependency_links", "use_wheel", "no_use_wheel", "no_binary", "user", "cwd",
                    "index_url", "extra_index_url", "pre_releases", "no_deps", "proxy", "env_vars", "env"});
  for (const char* name : {"pkgs", "download", "download_cache", "exists_action", "ignore_installed", "upgrade",
                           "no_cache_dir", "cache_dir"})
    keywords.set(name, args[std::string("pip_") + name]);
  keywords.update(args.extra());
  keywords.update({{"bin_env", args["name"]}, {"saltenv", context.saltenv()}, {"disable_version_check", true}});
  const Strings before = frozen(context, args);
  const Value report = context.call("pip.install", {}, std::move(keywords));
  if (!succeeded(report)) {
    outcome.result = false;
    outcome.comment =
        fmt::format("{}\n{}\n{}", outcome.comment, report.as_dict().get("stdout"), report.as_dict().get("stderr"));
  }
  const Strings after = succeeded(report) && !installed_something(report) ? before : frozen(context, args);
  if (after == before) return outcome;
  return std::move(outcome).with_change("packages",
                                        Dict{{"new", only_in(after, before)}, {"old", only_in(before, after)}});
}

std::string python_of(const Args& args) { return path::join(args.text("name"), "bin/python"); }
std::string python_version(Context& context, const Args& args) {
  return run_user_tool(context, {python_of(args), "-V"}, {{"runas", args["user"]}, {"redirect_stderr", true}}).out;
}

Outcome manage_virtualenv(Context& context, const Args& args, bool creates, const Dict& cleared) {
  Outcome outcome = ok("virtualenv exists").with_changes(cleared);
  if (creates) {
    const Value report =
        context.call("virtualenv.create", {args["name"]},
                     picked(args, {"venv_bin", "system_site_packages", "clear", "python", "extra_search_dir",
                                   "never_download", "prompt", "user", "env", "pip", "symlinks"}));
    if (!succeeded(report)) return failed("{}{}", report.as_dict().get("stdout"), report.as_dict().get("stderr"));
    outcome.comment = args.flag("clear") ? "Cleared existing virtualenv" : "Created new virtualenv";
    outcome.changes.as_dict().set("new", python_version(context, args));
  }
  if (std::optional<Outcome> refusal = refuse_wheel_options(context, args, args["name"]))
    return std::move(*refusal).with_changes(outcome.changes);
  if (!args.flag("requirements") && !args.flag("pip_pkgs")) return outcome;
  return fill_virtualenv(context, args, std::move(outcome));
}

Plan plan_virtualenv(Context& context, const Args& args) {
  for (const std::string& source : comma_list(args["requirements"])) {
    if (source.starts_with("salt://") && !file::fetch(context, source, context.saltenv()))
      return failed("pip requirements file '{}' not found", source).blame("requirements");
  }
  const bool exists = host::exists(python_of(args)), clears = exists && args.flag("clear");
  Outcome preview = clears   ? would("Virtualenv {} is set to be cleared", args["name"])
                    : exists ? ok("Virtualenv {} is already created", args["name"])
                             : would("Virtualenv {} is set to be created", args["name"]);
  if (exists && !clears && has_all_packages(args)) return Plan::settled(preview, ok("virtualenv exists"));
  Dict cleared;
  if (clears)
    cleared = {{"cleared_packages", Value::list_of(frozen(context, args))}, {"old", python_version(context, args)}};
  return {std::move(preview).with_changes(cleared),
          [=, &context, &args] { return manage_virtualenv(context, args, !exists || clears, cleared); }};
}

// clang-format off
constexpr std::initializer_list<Param> kVirtualenvParams = {
    {"name", "Its folder."}, kVenvBin, kRequirements, kSystemSitePackages, kDistribute, kUseWheel, kClear, kPython,
    kExtraSearchDir, kNeverDownload, kPrompt, kUser, kCwd, kIndexUrl, kExtraIndexUrl, kPreReleases, kNoDeps,
    {"pip_download=None", "As `download` of pip.install."}, {"pip_download_cache=None", "As `pip_cache_dir`."},
    {"pip_exists_action=None", "As `exists_action` of pip.install."},
    {"pip_ignore_installed=False", "Install over what is there."}, kProxy, kUseVt, kEnvVars, kNoUseWheel,
    {"pip_upgrade=False", "Install the newest versions."}, {"pip_pkgs=None", "Packages to install."},
    {"pip_no_cache_dir=False", "Use no cache."}, {"pip_cache_dir=None", "The folder for pip's cache."},
    kDependencyLinks, kNoBinary, {"**kwargs", "Further options of pip.install."}};

constexpr StateDef kStates[] = {
    {"pip.installed", "Install Python packages that are missing or at the wrong version.",
     {{"name", "A requirement, such as `django >= 4, < 5`, a URL or a path."},
      {"pkgs=None", "A list of such, instead of `name`."}, {"pip_bin=None", "An older name for `bin_env`."},
      kRequirements, kBinEnv, kUseWheel, kNoUseWheel, kLog, kProxy, kTimeout,
      {"repo=None", "Salt no longer reads it.", Support::NoEffect}, kEditable, kFindLinks, kIndexUrl, kExtraIndexUrl,
      kNoIndex, kMirrors, kBuild, kTarget, kDownload, kDownloadCache, kSource, kUpgrade, kForceReinstall,
      kIgnoreInstalled, kExistsAction, kNoDeps, kNoInstall, kNoDownload, kInstallOptions, kGlobalOptions, kUser, kCwd,
      kPreReleases, kCert, kAllowAllExternal, kAllowExternal, kAllowUnverified, kDependencyLinks, kEnvVars, kUseVt,
      kTrustedHost, kNoCacheDir, kCacheDir, kNoBinary, kExtraArgs, kEnv},
     plan_installed},
    {"pip.removed", "Remove a Python package.",
     {{"name", "The package."}, kRequirements, kBinEnv, kLog, kProxy, kTimeout, kUser, kCwd, kUseVt}, plan_removed},
    {"pip.uptodate", "Upgrade every Python package.", {{"name", "Any text."}, kBinEnv, kUser, kCwd, kUseVt},
     plan_uptodate},
    {"virtualenv.managed", "Create a virtualenv, and install packages into it.", kVirtualenvParams, plan_virtualenv},
    {"virtualenv.manage", "The same as virtualenv.managed.", kVirtualenvParams, plan_virtualenv},
};
// clang-format on

}  // namespace
}  // namespace pip

void add_pip_states(Registry& registry) { registry.add(pip::kStates); }

}  // namespace brine
