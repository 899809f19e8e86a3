// The pip execution module.
#include "modules/pip/pip.h"

#include <unistd.h>

#include <algorithm>
#include <deque>

#include "base/log.h"
#include "base/regex.h"
#include "codec/json.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "host/url.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/pip/requirement.h"
#include "modules/setting.h"
#include "modules/words.h"

namespace brine {
namespace pip {
namespace {

constexpr const char* kNoVersionCheck = "--disable-pip-version-check";

// Without `bin_env`, Salt installs into its own Python, for its modules to import, and leaves the system's alone. This
// folder stands for that. python/start.py has it too.
constexpr const char* kOwnPackages = "/var/lib/brine/python";

bool is_program(const std::string& file) { return host::is_file(file) && access(file.c_str(), X_OK) == 0; }

Strings program_for(const Context& context, const Value& bin_env) {
  const std::string given = bin_env.truthy() ? str(bin_env) : str(context.option("python_executable"));
  if (host::is_directory(given)) {
    for (const char* name : {"python", "bin/python", "bin/python3"}) {
      if (const std::string python = path::join(given, name); is_program(python)) return {python, "-m", "pip"};
    }
    fail_for("bin_env", "Could not find a pip binary in virtualenv " + given);
  }
  if (!is_program(given)) fail_for("bin_env", fmt::format("Access denied to {}, could not find a pip binary", given));
  return contains(path::basename(given), "python") ? Strings{given, "-m", "pip"} : Strings{given};
}

// The text of a requirements file, with that of the files that it includes in their places.
std::string flattened(const std::string& file, int depth = 0) {
  constexpr int kMostDepth = 32;
  if (depth > kMostDepth) fail_for("requirements", fmt::format("{} includes itself", file));
  const Regex reference(R"(\s*(-r|--requirement|-c|--constraint)[=\s]*([^\s:]+)\s*(?:#.*)?)");
  const std::string original = host::read_file(file);
  std::string text;
  for (const std::string_view line : split_lines(original)) {
    const std::optional<Regex::Match> match = reference.full_match(line);
    const std::string other = match ? path::join(path::dirname(file), match->group(2)) : "";
    text += !match ? std::string(line) : contains(match->group(1), "-r") ? flattened(other, depth + 1) : "-c " + other;
    text += '\n';
  }
  return text;
}

// One run of pip, built up from those arguments that the function has.
class Pip {
 public:
  Pip(Context& context, const Args& args, const Strings& words)
      : context_(context), args_(args), argv_(program_for(context, args["bin_env"]) + words) {
    if (host::is_directory(str(args["bin_env"]))) variables_.set("VIRTUAL_ENV", args["bin_env"]);
    if (uses_own_packages()) variables_.update({{"PYTHONUSERBASE", kOwnPackages}, {"PIP_BREAK_SYSTEM_PACKAGES", "1"}});
    if (uses_own_packages() && words[0] == "install" && !setting(args_, "target").truthy())
      argv_.emplace_back("--user");
    for (const char* parameter : {"env", "env_vars"}) {
      for (const auto& [name, value] : variables_in(setting(args_, parameter))) variables_.set(name, value);
    }
  }

  Pip& add(const Strings& words) {
    argv_ += words;
    return *this;
  }

  Pip& add_each(std::string_view parameter, const std::string& option) {
    for (const std::string& item :
         setting(args_, parameter).truthy() ? comma_list(setting(args_, parameter)) : Strings())
      argv_ += {option, item};
    return *this;
  }

  Pip& add_indexes() {
    const bool has_index = setting(args_, "index_url").truthy() || setting(args_, "extra_index_url").truthy();
    if (has_index && setting(args_, "no_index").truthy())
      fail_for("no_index", "'no_index' and ('index_url' or 'extra_index_url') are mutually exclusive.");
    for (const char* parameter : {"index_url", "extra_index_url"}) {
      for (const std::string& url :
           setting(args_, parameter).truthy() ? to_strings(setting(args_, parameter)) : Strings()) {
        if (!contains(url, "://")) fail_for(parameter, fmt::format("'{}' is not a valid URL", redact_url(url)));
        add_url(parameter, url);
      }
    }
    return add_each("find_links", "--find-links")
        .add_each("trusted_host", "--trusted-host")
        .add_each("cert", "--cert")
        .add(words_if(setting(args_, "no_index").truthy(), {"--no-index"}))
        .add_proxy();
  }

  Pip& add_proxy() {
    const auto option = [&](std::string_view name) { return str(context_.option(name)); };
    const Value proxy = setting(args_, "proxy");
    if (proxy.truthy()) {
      add_url("proxy", str(proxy));
    } else if (!proxy.is_false() && context_.option("proxy_host").truthy() && context_.option("proxy_port").truthy()) {
      const std::string login =
          context_.option("proxy_username").truthy()
              ? percent_encode(option("proxy_username")) + ":" + percent_encode(option("proxy_password")) + "@"
              : "";
      add_url("proxy", fmt::format("http://{}{}:{}", login, option("proxy_host"), option("proxy_port")));
    }
    return *this;
  }

  // `log`, `timeout`, `requirements` and `extra_args`, which install and uninstall share. Returns a missing file.
  std::optional<std::string> add_common_options() {
    add(option_from(args_, "log", "--log"));
    if (args_.flag("timeout")) add({"--timeout", std::to_string(args_.integer("timeout"))});
    for (const Value& item : listify(args_["extra_args"])) {
      if (!item.is_dict()) argv_.push_back(str(item));
      for (const auto& [option, value] : item.is_dict() ? item.as_dict() : Dict()) {
        if (value.is_dict() || value.is_sequence()) Args::reject("extra_args", "Too many levels in: " + str(option));
        add({str(option), str(value)});
      }
    }
    for (const std::string& source : comma_list(args_["requirements"])) {
      const auto file = source.starts_with("salt://") ? file::fetch(context_, source, args_.text("saltenv")) : source;
      if (!file) return source;
      add({"--requirement", args_.flag("user") && !contains(*file, "://") ? copy_for_user(*file) : *file});
    }
    return std::nullopt;
  }

  ToolOutput change() const { return change_with_user_tool(context_, argv_, options()); }
  ToolOutput probe() const {
    Dict quiet = options();
    quiet.set("ignore_retcode", true);
    return ask_user_tool(context_, argv_, quiet);
  }
  std::string ask() const {
    const ToolOutput done = probe();
    if (!done.ok()) fail(Fault::Command, "{}", done.err);
    return done.out;
  }

 private:
  bool uses_own_packages() const {
    const bool is_virtualenv = host::exists(path::join(path::dirname(path::dirname(argv_[0])), "pyvenv.cfg"));
    return !args_.flag("bin_env") && !is_virtualenv && geteuid() == 0 &&
           (!args_.flag("user") || args_["user"] == "root");
  }

  Dict options() const {
    Dict all = user_keywords(args_.extra());
    all.update({{"runas", setting(args_, "user")}, {"cwd", setting(args_, "cwd")}, {"env", variables_}});
    return all;
  }

  // One with a password goes through the environment, where other users cannot see it.
  void add_url(std::string_view parameter, const std::string& url) {
    if (!contains(url, "@")) {
      argv_ += {"--" + replace_all(parameter, "_", "-"), url};
      return;
    }
    const std::string variable = "PIP_" + ascii_upper(parameter);
    variables_.set(variable, trim(fmt::format("{} {}", variables_.get(variable, ""), url)));
  }

  // The user may not be able to read the original.
  std::string copy_for_user(const std::string& file) {
    const std::optional<host::User> user = host::user_named(args_.text("user"));
    if (!user) fail_for("user", fmt::format("User '{}' is not available", args_["user"]));
    const std::string& copy = copies_.emplace_back("", ".txt").path();
    const std::string folder = args_.optional_text("cwd").value_or("");
    host::write_file(copy, flattened(path::absolute(path::join(folder, file))), {.uid = user->uid});
    return copy;
  }

  Context& context_;
  const Args& args_;
  Strings argv_;
  Dict variables_;
  std::deque<host::TemporaryFile> copies_;
};

// In text, commas part the packages, so a semicolon stands for a comma between conditions.
Strings packages_in(const Args& args) {
  Strings packages = args.flag("pkgs") ? comma_list(args["pkgs"]) : Strings();
  for (std::string& package : packages) package = Regex(R"(;(?=\s*[<>=!~]))").substitute(package, ",").text;
  return packages;
}

Value not_found(const std::string& source) {
  return Dict{{"result", false}, {"comment", fmt::format("pip requirements file '{}' not found", source)}};
}

// Parameters that are pip's options of the same name.
constexpr const char* kSwitches[] = {"upgrade",      "force_reinstall",    "ignore_installed",
                                     "no_deps",      "no_install",         "no_download",
                                     "no_cache_dir", "allow_all_external", "process_dependency_links"};
constexpr const char* kSettings[] = {"build", "target", "download", "source", "exists_action"};
constexpr std::pair<const char*, const char*> kLists[] = {
    {"no_binary", "--no-binary"}, {"global_options", "--global-option"},  {"install_options", "--install-option"},
    {"editable", "--editable"},   {"allow_external", "--allow-external"}, {"allow_unverified", "--allow-unverified"},
    {"mirrors", "--mirrors"}};

Value install(Context& context, const Args& args) {
  const Strings packages = packages_in(args);
  if (packages.empty() && !args.flag("requirements") && !args.flag("editable"))
    return Dict{{"retcode", 0}, {"stdout", "No packages to install."}};
  Pip pip(context, args, {"install"});
  if (const std::optional<std::string> missing = pip.add_common_options()) return not_found(*missing);
  const auto option = [](std::string_view parameter) { return "--" + replace_all(parameter, "_", "-"); };
  if (const std::optional<Outcome> refusal = refuse_wheel_options(context, args, args["bin_env"])) {
    log::error("{} This option will be ignored.", refusal->comment);
  } else {
    for (const char* name : {"use_wheel", "no_use_wheel"}) pip.add(words_if(args.flag(name), {option(name)}));
  }
  for (const char* name : kSwitches) pip.add(words_if(args.flag(name), {option(name)}));
  for (const char* name : kSettings) pip.add(option_from(args, name, option(name)));
  for (const auto& [name, its_option] : kLists) pip.add_each(name, its_option);
  return pip.add_indexes()
      .add(option_from(args, args.flag("download_cache") ? "download_cache" : "cache_dir", "--cache-dir"))
      .add(words_if(args.flag("pre_releases"), {"--pre"}))
      .add(words_if(args.flag("disable_version_check"), {kNoVersionCheck}))
      .add(Strings{"--"} + packages)
      .change()
      .record;
}

Value uninstall(Context& context, const Args& args) {
  Pip pip(context, args, {"uninstall", "-y"});
  if (const std::optional<std::string> missing = pip.add_common_options()) return not_found(*missing);
  return pip.add_proxy().add(Strings{"--"} + packages_in(args)).change().record;
}

Value freeze(Context& context, const Args& args) {
  const std::string listing = Pip(context, args, {"freeze", "--all", kNoVersionCheck}).ask();
  return Value::list_of(split_lines(listing));
}

// Starting pip takes the better part of a second, and a virtualenv's folders say the same at once.
Dict installed_versions(Context& context, const Args& args) {
  const bool is_plain = args.flag("bin_env") && !setting(args, "env_vars").truthy();
  if (const auto folder = is_plain ? isolated_site_packages(args.text("bin_env")) : std::nullopt) {
    if (std::optional<Dict> versions = distributions_in(*folder)) return *versions;
  }
  const Value listing = json::load(Pip(context, args, {"list", "--format=json", kNoVersionCheck}).ask());
  Dict versions;
  for (const Value& entry : listing.as_list())
    versions.set(normalize(entry.as_dict().at("name").as_str()), entry.as_dict().at("version"));
  return versions;
}

Value list(Context& context, const Args& args) {
  const std::string prefix = normalize(args.optional_text("prefix").value_or(""));
  Dict matching;
  for (const auto& [name, version] : installed_versions(context, args)) {
    if (name.as_str().starts_with(prefix)) matching.set(name, version);
  }
  return matching;
}

Value version(Context& context, const Args& args) {
  const ToolOutput done = Pip(context, args, {"--version"}).probe();
  if (!done.ok()) fail_for("bin_env", "Could not find a `pip` binary: " + done.err);
  const std::optional<Regex::Match> match = Regex(R"(pip (\S+))").match(done.out);
  return match ? Value(match->group(1)) : Value();
}

Value list_upgrades(Context& context, const Args& args) {
  const Value listing =
      json::load(Pip(context, args, {"list", "--outdated", "--format=json", kNoVersionCheck}).add_proxy().ask());
  Dict upgrades;
  for (const Value& item : listing.as_list()) {
    const Dict& entry = item.as_dict();
    upgrades.set(entry.at("name"), fmt::format("{} [{}]", entry.at("latest_version"), entry.at("latest_filetype")));
  }
  return upgrades;
}

Value is_installed(Context& context, const Args& args) {
  return installed_versions(context, args).contains(normalize(args.text("pkgname")));
}

Value upgrade_available(Context& context, const Args& args) {
  return std::ranges::any_of(list_upgrades(context, args).as_dict().keys(), [&](const Value& name) {
    return normalize(name.as_str()) == normalize(args.text("pkg"));
  });
}

Value upgrade(Context& context, const Args& args) {
  const Dict before = installed_versions(context, args);
  bool all_succeeded = true;
  std::string complaints;
  const Value upgrades = list_upgrades(context, args);
  for (const Dict::Entry& entry : upgrades.as_dict()) {
    const ToolOutput done =
        Pip(context, args, {"install", "--upgrade", kNoVersionCheck}).add_proxy().add({"--", str(entry.key)}).change();
    all_succeeded &= done.ok();
    complaints += done.err;
  }
  Dict changes;
  for (const auto& [name, now] : installed_versions(context, args)) {
    if (now != before.get(name)) changes.set(name, Dict{{"old", before.get(name, "")}, {"new", now}});
  }
  return Dict{{"changes", changes}, {"result", all_succeeded}, {"comment", complaints}};
}

Value list_all_versions(Context& context, const Args& args) {
  const std::string package = operand("pkg", args.text("pkg"));
  ToolOutput done = Pip(context, args, {"index", "versions", "--pre", kNoVersionCheck, package}).add_indexes().probe();
  // Before 21.2, pip only lists versions when it is asked for one that does not exist.
  if (contains(done.err, "unknown command"))
    done = Pip(context, args, {"install", kNoVersionCheck, package + "==9999999"}).add_indexes().probe();
  const std::string report = done.out + "\n" + done.err;
  const auto listing = Regex(R"((?:Available|from) versions: ([^)\n]*))").search(report);
  const Dict wanted_phases{{"a", args["include_alpha"]}, {"b", args["include_beta"]}, {"rc", args["include_rc"]}};
  std::map<Version, std::string_view> in_order;
  for (const std::string_view text : split(listing ? listing->group(1) : "", ", ")) {
    const std::optional<Version> offered = Version::parse(text);
    if (offered && (!offered->is_prerelease() || wanted_phases.get(offered->phase()).truthy()))
      in_order.emplace(*offered, text);
  }
  List versions;
  for (const auto& [offered, text] : in_order) versions.emplace_back(text);
  return versions.empty() ? Value() : versions;
}

constexpr Param kPkgs{"pkgs=None", "Packages, as a list or with commas between them."};
constexpr Param kPkg{"pkg", "The package."};
constexpr Param kSaltenv{"saltenv='base'", "The environment of salt:// URLs."};
constexpr Param kForCmd{"**kwargs", "Options of cmd.run_all."};
constexpr Param kWhere[] = {kBinEnv, kUser, kCwd};
constexpr std::initializer_list<Param> kListParams = {
    {"prefix=None", "Only names that start with this."}, kBinEnv, kUser, kCwd, kEnvVars, kForCmd};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"pip.install", "Install packages, and return pip's status and output.",
     {kPkgs, kRequirements, kBinEnv, kUseWheel, kNoUseWheel, kLog, kProxy, kTimeout, kEditable, kFindLinks, kIndexUrl,
      kExtraIndexUrl, kNoIndex, kMirrors, kBuild, kTarget, kDownload, kDownloadCache, kSource, kUpgrade,
      kForceReinstall, kIgnoreInstalled, kExistsAction, kNoDeps, kNoInstall, kNoDownload, kGlobalOptions,
      kInstallOptions, kUser, kCwd, kPreReleases, kCert, kAllowAllExternal, kAllowExternal, kAllowUnverified,
      kDependencyLinks, kSaltenv, kEnvVars, kUseVt, kTrustedHost, kNoCacheDir, kExtraArgs, kCacheDir, kNoBinary,
      {"disable_version_check=False", "Do not look for a newer pip."}, kForCmd},
     install},
    {"pip.uninstall", "Remove packages, and return pip's status and output.",
     {kPkgs, kRequirements, kBinEnv, kLog, kProxy, kTimeout, kUser, kCwd, kSaltenv, kUseVt, kExtraArgs}, uninstall},
    {"pip.freeze", "The installed packages, as lines of a requirements file.",
     {kBinEnv, kUser, kCwd, kUseVt, kEnvVars, kForCmd}, freeze},
    {"pip.list", "The installed packages, with their versions.", kListParams, list},
    {"pip.list_freeze_parse", "The same as pip.list.", kListParams, list},
    {"pip.version", "The version of pip.", {kBinEnv, kCwd, kUser}, version},
    {"pip.normalize", "A package's name in lower case and with single dashes.", {{"name", "The name."}},
     [](Context&, const Args& args) { return Value(normalize(args.text("name"))); }},
    {"pip.list_upgrades", "The packages that have newer versions, with those.", {}, list_upgrades, kWhere},
    {"pip.is_installed", "Whether a package is installed.", {{"pkgname", "The package."}}, is_installed, kWhere},
    {"pip.upgrade_available", "Whether a package has a newer version.", {kPkg}, upgrade_available, kWhere},
    {"pip.upgrade", "Upgrade every package, and return what changed.", {kBinEnv, kUser, kCwd, kUseVt}, upgrade},
    {"pip.list_all_versions", "The versions of a package that are on offer, oldest first, or None.",
     {kPkg, kBinEnv, {"include_alpha=False", "With alpha versions."}, {"include_beta=False", "With beta versions."},
      {"include_rc=False", "With release candidates."}, kUser, kCwd, kIndexUrl, kExtraIndexUrl, kForCmd, kFindLinks,
      kNoIndex, kTrustedHost, kCert, kProxy, kEnvVars},
     list_all_versions},
};
// clang-format on

}  // namespace

std::optional<Dict> distributions_in(const std::string& folder) {
  Dict versions;
  for (const std::string& entry : host::is_directory(folder) ? host::list_directory(folder) : Strings()) {
    const std::string suffix = path::extension(entry);
    if (suffix.starts_with(".egg")) return std::nullopt;
    if (suffix != ".dist-info" || entry.starts_with('~')) continue;  // pip marks the remains of a failure with a tilde.
    const std::string stem = entry.substr(0, entry.size() - suffix.size());
    const size_t dash = stem.rfind('-');
    if (dash == std::string::npos || stem.find('_', dash) != std::string::npos) return std::nullopt;
    versions.set(normalize(stem.substr(0, dash)), stem.substr(dash + 1));
  }
  return versions;
}

std::optional<std::string> isolated_site_packages(const std::string& virtualenv) {
  const std::string settings = host::try_read_file(path::join(virtualenv, "pyvenv.cfg")).value_or("");
  if (!contains(settings, "include-system-site-packages = false") || is_glob(virtualenv)) return std::nullopt;
  const Strings folders = host::glob(path::join(virtualenv, "lib/python*/site-packages"));
  const std::string other = path::join(virtualenv, "lib64");
  if (folders.size() != 1 || (host::exists(other) && !host::is_symlink(other))) return std::nullopt;
  return folders[0];
}

std::optional<Outcome> refuse_wheel_options(Context& context, const Args& args, const Value& bin_env) {
  for (const char* parameter : {"use_wheel", "no_use_wheel"}) {
    if (!args.flag(parameter)) continue;
    const Value found = context.call("pip.version", {bin_env});
    if (Requirement::parse("pip>=1.4,<=9.0.3").accepts(str(found))) continue;
    return failed("The '{}' option is only supported in pip between 1.4 and 9.0.3. The version of pip detected was {}.",
                  parameter, found)
        .blame(parameter);
  }
  return std::nullopt;
}

}  // namespace pip

void add_pip_functions(Registry& registry) { registry.add(pip::kFunctions); }

}  // namespace brine
